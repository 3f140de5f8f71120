package providers

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/assay/assay/api/v1alpha1"
	"github.com/assay/assay/internal/analysis/plan"
	"github.com/assay/assay/internal/measure/providers/plugin"
)

// pluginPollGap is for a plugin that does not say when to resume it.
const pluginPollGap = 10 * time.Second

// LoadPlugins installs the metric plugins that the data of argo-rollouts-config lists.
// Their processes start on first use.
func (c *Client) LoadPlugins(ctx context.Context, configMapData map[string]string, secrets SecretReader) error {
	return c.plugins.Load(ctx, configMapData, func(name string) (map[string][]byte, error) {
		found, err := readSecret(ctx, secrets, c.argoNamespace, name)
		return found.data, err
	})
}

// Collect tells a plugin that its metric's measurements are about to be trimmed to the limit.
func (c *Client) Collect(ctx context.Context, call Call, limit int) error {
	return failure(ctx, plan.KindPlugin, c.plugins.GarbageCollect(ctx, pluginCall(call.withDefaults()), limit))
}

func checkPlugin(metric v1alpha1.Metric) error {
	if len(metric.Provider.Plugin) != 1 {
		return errors.New("name exactly one plugin")
	}
	if name := plugin.NameOf(metric); !deferred(name) {
		return plugin.CheckName(name)
	}
	return nil
}

func pluginCall(call Call) plugin.Call {
	return plugin.Call{Run: call.Run, Metric: call.Metric, Scrubber: call.Scrubber}
}

func (c *Client) describePlugin(ctx context.Context, call Call) map[string]string {
	metadata, err := c.plugins.Metadata(ctx, pluginCall(call))
	if err != nil {
		return map[string]string{"error": err.Error()}
	}
	return metadata
}

func (c *Client) startPlugin(ctx context.Context, call Call) (v1alpha1.Measurement, error) {
	returned, err := c.plugins.Run(ctx, pluginCall(call))
	if err != nil {
		return v1alpha1.Measurement{}, err
	}
	return settle("run", returned, &metav1.Time{Time: call.Now}, call.Now)
}

func (c *Client) resumePlugin(ctx context.Context, call Call, current v1alpha1.Measurement) (v1alpha1.Measurement, error) {
	returned, err := c.plugins.Resume(ctx, pluginCall(call), current)
	if err != nil {
		return current, err
	}
	return settle("resume", returned, current.StartedAt, call.Now)
}

func (c *Client) stopPlugin(ctx context.Context, call Call, current v1alpha1.Measurement) (v1alpha1.Measurement, error) {
	returned, err := c.plugins.Terminate(ctx, pluginCall(call), current)
	if err != nil {
		return current, err
	}
	if !returned.Phase.Final() {
		return terminated(current), nil
	}
	return settle("terminate", returned, current.StartedAt, call.Now)
}

// settle makes a plugin's measurement either finished with a verdict or due to be resumed.
func settle(verb string, m v1alpha1.Measurement, started *metav1.Time, called time.Time) (v1alpha1.Measurement, error) {
	m.StartedAt = cmp.Or(m.StartedAt, started)
	if m.Phase == v1alpha1.PhaseError {
		m.Message = fmt.Sprintf("failed to %s via plugin: %s", verb, m.Message)
	}
	switch {
	case m.Phase.Final():
		return finished(m, m.Phase), nil
	case m.FinishedAt != nil || (m.Phase != v1alpha1.PhaseRunning && m.Phase != v1alpha1.PhasePending):
		return v1alpha1.Measurement{}, fmt.Errorf("the measurement is not in flight, and its phase %q is no verdict", m.Phase)
	case m.ResumeAt == nil || !m.ResumeAt.After(called): // a time left over from the last poll would spin
		return running(m, pluginPollGap), nil
	}
	m.Phase = v1alpha1.PhaseRunning
	return m, nil
}
