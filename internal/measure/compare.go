package measure

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"

	"github.com/assay/assay/api/v1alpha1"
	"github.com/assay/assay/internal/analysis/compare"
	"github.com/assay/assay/internal/analysis/plan"
)

// Look is one look of a comparison.
type Look struct {
	compare.Result
	// Metadata holds the server's warnings.
	Metadata map[string]string
}

// takeComparison takes the measurement of an assay/compare metric. After an error there is no carry,
// so the next look goes on from the last one that was recorded.
func (a *Attempt) takeComparison(ctx context.Context) (v1alpha1.Measurement, json.RawMessage, error) {
	metric := a.Task.Metric
	config, err := compare.ParseWith(metric.Spec.Provider.Plugin[v1alpha1.PluginCompare], metric.CompareOptions())
	if err != nil {
		return v1alpha1.Measurement{}, nil, fmt.Errorf("%s: %w", plan.KindCompare, err)
	}
	look, err := a.Compare(ctx, config, a.Task.Carry, metric.MemoryBudget)
	if err != nil {
		return v1alpha1.Measurement{}, nil, err
	}
	if len(a.Task.Carry) == 0 && a.Task.Number > 1 {
		look.Message = "the comparison starts again, since no counts were kept from earlier measurements: " + look.Message
	}
	return look.Measurement(), look.Carry, nil
}

// Compare reads a comparison's series at the attempt's time and takes one look. The carry is that of
// the last look, or empty for the first. The new one takes at most budget bytes.
func (a *Attempt) Compare(ctx context.Context, config compare.Config, carry json.RawMessage, budget int) (Look, error) {
	metric := a.Task.Metric
	clock := compare.Clock{
		Now: a.call.Now, RunStartedAt: a.Task.RunStartedAt, Number: a.Task.Number, Count: int(metric.Count), Interval: metric.Interval,
	}
	if deadline := metric.Settings.Deadline; clock.Count == 0 && deadline > 0 && metric.Interval > 0 {
		clock.Count = int(deadline/metric.Interval) + 1
	}
	look := Look{Metadata: map[string]string{}}
	samples, err := a.fetchSamples(ctx, config.Queries(clock), !config.Rules1, look.Metadata)
	if err != nil {
		return Look{}, err
	}
	if look.Result, err = compare.Look(config, carry, samples, budget); err != nil {
		return Look{}, fmt.Errorf("%s: %w", plan.KindCompare, err)
	}
	decided := look.Verdict != compare.Undecided
	if passed := look.Verdict == compare.Within || a.Task.Successes > 0; passed && metric.Kind == plan.KindCompare && metric.Rules.AtLeast(plan.Rules4) {
		if look.Result, err = compare.Watch(config, look.Result, samples, budget); err != nil {
			return Look{}, fmt.Errorf("%s: %w", plan.KindCompare, err)
		}
	}
	if !decided {
		if config.BaselineExhausted(clock) {
			look.Message += "; the baseline has been read up to the start of the run and has no more requests, so set a longer baseline.offset"
		}
		return look, nil
	}
	if samples, err = a.fetchSamples(ctx, config.LabelQueries(clock, samples), false, look.Metadata); err != nil {
		return Look{}, err
	}
	if err := config.CheckLabels(samples); err != nil {
		return Look{}, fmt.Errorf("%s: %w", plan.KindCompare, err)
	}
	return look, nil
}

// fetchSamples sends the queries, and adds the server's warnings to metadata.
func (a *Attempt) fetchSamples(ctx context.Context, queries []compare.Query, nativeBuckets bool, metadata map[string]string) (samples []compare.Sample, err error) {
	for _, query := range queries {
		call := a.call
		call.Metric.Provider, call.Now, call.NativeBuckets = v1alpha1.MetricProvider{Prometheus: &query.Metric}, query.At, nativeBuckets
		reading, err := a.fetch(ctx, plan.KindPrometheus, call)
		if err != nil {
			return nil, err
		}
		maps.Copy(metadata, reading.Metadata)
		for _, series := range reading.Series {
			samples = append(samples, query.Sample(series.Labels, series.Value))
		}
	}
	return samples, nil
}

// Measurement returns the look as a measurement. An undecided one is Inconclusive, and marked as undecided.
func (l Look) Measurement() v1alpha1.Measurement {
	measurement := v1alpha1.Measurement{Value: l.Value.String(), Message: l.Message, Metadata: maps.Collect(maps.All(l.Metadata))}
	switch l.Verdict {
	case compare.Worse:
		measurement.Phase = v1alpha1.PhaseFailed
	case compare.Within:
		measurement.Phase = v1alpha1.PhaseSuccessful
	case compare.Undecided:
		measurement.Phase = v1alpha1.PhaseInconclusive
		measurement.Metadata[plan.KeyUndecided] = "true"
	}
	return measurement
}
