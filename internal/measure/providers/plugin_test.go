package providers

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/assay/assay/api/v1alpha1"
	"github.com/assay/assay/config"
	"github.com/assay/assay/internal/analysis/plan"
)

func TestAPluginsMeasurementIsFinishedOrDue(t *testing.T) {
	now := time.Now()
	started, soon, past := &metav1.Time{Time: noon}, &metav1.Time{Time: now.Add(time.Second)}, &metav1.Time{Time: now.Add(-time.Second)}
	settled := func(m v1alpha1.Measurement) v1alpha1.Measurement {
		m, err := settle("resume", m, started, now)
		require.NoError(t, err)
		assert.Equal(t, started, m.StartedAt)
		assert.Equal(t, m.Phase.Final(), m.FinishedAt != nil)
		assert.Equal(t, m.Phase.Final(), m.ResumeAt == nil)
		return m
	}
	assert.Equal(t, "failed to resume via plugin: no luck", settled(v1alpha1.Measurement{Phase: "Error", Message: "no luck", ResumeAt: soon}).Message)
	assert.Equal(t, soon, settled(v1alpha1.Measurement{Phase: "Running", ResumeAt: soon}).ResumeAt)
	for _, unusable := range []*metav1.Time{nil, past} {
		assert.GreaterOrEqual(t, settled(v1alpha1.Measurement{Phase: "Running", ResumeAt: unusable}).ResumeAt.Sub(now), 10*time.Second)
	}
	for _, senseless := range []v1alpha1.Measurement{{}, {Phase: "Great"}, {Phase: "Running", FinishedAt: past}} {
		_, err := settle("run", senseless, started, now)
		assert.ErrorContains(t, err, "is no verdict")
	}
}

func TestAnUnlistedPluginIsExplained(t *testing.T) {
	client, call := newClient(t, config.Providers{}), callOf(t, `plugin: {acme/check: {}}`, "", nil)
	require.NoError(t, client.LoadPlugins(t.Context(), nil, nil))
	const want = "acme/check is not listed under metricProviderPlugins"
	_, err := client.Start(t.Context(), plan.KindPlugin, call)
	assert.ErrorContains(t, err, want)
	assert.Contains(t, client.Metadata(t.Context(), plan.KindPlugin, call)["error"], want)
}
