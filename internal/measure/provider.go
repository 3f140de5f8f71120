package measure

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/assay/assay/api/v1alpha1"
	"github.com/assay/assay/internal/analysis/plan"
	"github.com/assay/assay/internal/analysis/run"
	"github.com/assay/assay/internal/measure/providers"
)

// CallProvider is the Work of any metric that a provider serves.
func (t *Measurer) CallProvider(ctx context.Context, a *Attempt) (measurement v1alpha1.Measurement, err error) {
	kind := a.Task.Metric.Kind
	if kind.Verifies() {
		return a.verify(ctx)
	}
	if kind == plan.KindCompare {
		measurement, a.carry, err = a.takeComparison(ctx)
		return measurement, err
	}
	if a.Task.Op == run.OpStart && a.Task.Number == 1 {
		a.resultMetadata = t.providers.Metadata(ctx, kind, a.call)
	}
	if kind == plan.KindKayenta || kind == plan.KindPlugin {
		return t.delegate(ctx, a)
	}
	reading, err := a.fetch(ctx, kind, a.call)
	if errors.Is(err, providers.ErrNoData) && a.Task.Metric.Settings.NoData != "" {
		reading.NoData, err = true, nil
	}
	if err != nil {
		return v1alpha1.Measurement{Metadata: reading.Metadata}, err
	}
	return a.Judge(reading), nil
}

// delegate serves the providers that judge for themselves.
func (t *Measurer) delegate(ctx context.Context, a *Attempt) (m v1alpha1.Measurement, err error) {
	kind := a.Task.Metric.Kind
	switch {
	case a.Task.Current == nil:
		m, err = t.providers.Start(ctx, kind, a.call)
	case a.Task.Op == run.OpStop:
		m, err = t.providers.Stop(ctx, kind, a.call, *a.Task.Current)
	default:
		m, err = t.providers.Resume(ctx, kind, a.call, *a.Task.Current)
	}
	if state, _ := json.Marshal(m.Metadata); len(state) > a.Task.Metric.MaxMetadata() {
		return v1alpha1.Measurement{}, fmt.Errorf("the measurement's metadata takes %d bytes, over the limit of %d", len(state), a.Task.Metric.MaxMetadata())
	}
	if err == nil && !m.Phase.Final() && m.FinishedAt != nil {
		return m, fmt.Errorf("the measurement is finished, but its phase is %q", m.Phase)
	}
	if !m.Phase.Final() {
		m.Phase = v1alpha1.PhaseRunning
	}
	return m, err
}

// Collect tells a plugin that its metric's history is being trimmed.
func (t *Measurer) Collect(ctx context.Context, request Input) error {
	attempt, err := t.begin(ctx, request, request.Now)
	if err == nil {
		err = t.providers.Collect(ctx, attempt.call, request.Task.Metric.Retention)
	}
	if err != nil {
		return errors.New(attempt.Scrubber.Excerpt(err.Error(), plan.MaxMessage))
	}
	return nil
}
