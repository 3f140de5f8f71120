package backtest

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/assay/assay/api/v1alpha1"
	"github.com/assay/assay/config"
	"github.com/assay/assay/internal/analysis/plan"
	"github.com/assay/assay/internal/inspect/history"
	"github.com/assay/assay/internal/temporal/contract"
)

// LeftOut is a metric that cannot look back.
type LeftOut struct {
	Metric   string    `json:"metric"`
	Provider plan.Kind `json:"provider"`
	DryRun   bool      `json:"dryRun,omitempty"`
}

func (l LeftOut) String() string { return fmt.Sprintf("%q (%s)", l.Metric, l.Provider) }

// script is the part of a run's plan that can be played.
type script struct {
	run         v1alpha1.AnalysisRun
	whole, plan plan.Plan
	leftOut     []LeftOut
	warnings    []string
}

func newScript(run *v1alpha1.AnalysisRun, cfg config.Config, background bool) (*script, error) {
	whole, problems, err := plan.New(run.Spec, plan.Options{Defaults: cfg.Defaults, Enforced: cfg.EnforcedIn(run.Namespace), Background: background})
	if err != nil {
		return nil, err
	}
	// No object has to hold the status, so it keeps every measurement.
	s := &script{run: *run, whole: whole, plan: plan.Plan{Rules: whole.Rules, Background: whole.Background, Args: whole.Args, StatusBudget: math.MaxInt32}}
	for _, problem := range problems {
		s.warnings = append(s.warnings, problem.String())
	}
	for _, metric := range whole.Metrics {
		if metric.Kind != plan.KindPrometheus && metric.Kind != plan.KindCompare && metric.Kind != plan.KindTraffic {
			s.leftOut = append(s.leftOut, LeftOut{Metric: metric.Name(), Provider: metric.Kind, DryRun: metric.DryRun})
			continue
		}
		metric.Retention = math.MaxInt32
		s.plan.Metrics = append(s.plan.Metrics, metric)
	}
	if len(s.plan.Metrics) == 0 {
		return nil, errors.New("nothing can be played, since only prometheus, assay/compare and assay/traffic metrics look back; this has " + list(s.leftOut))
	}
	for i := range s.plan.Metrics {
		s.skipWaits(&s.plan.Metrics[i])
	}
	// A Secret that only a Job needs must not be asked for.
	played, _ := json.Marshal(s.plan.Metrics) // a plan always encodes
	references := plan.References(string(played))
	s.plan.Secrets = slices.DeleteFunc(slices.Clone(whole.Secrets), func(secret plan.SecretArg) bool {
		return !slices.ContainsFunc(references, func(reference string) bool { return strings.HasPrefix(reference, secret.Arg) })
	})
	return s, nil
}

// skipWaits lets a metric start without those that it follows and that were left out.
func (s *script) skipWaits(metric *plan.MetricPlan) {
	metric.Settings.After = slices.DeleteFunc(slices.Clone(metric.Settings.After), func(name string) bool {
		missing := slices.ContainsFunc(s.leftOut, func(l LeftOut) bool { return l.Metric == name })
		if missing {
			s.warnings = append(s.warnings, fmt.Sprintf("%q does not wait for %q, which is left out, so it starts earlier than it would live", metric.Name(), name))
		}
		return missing
	})
}

func list(leftOut []LeftOut) string {
	names := make([]string, len(leftOut))
	for i, l := range leftOut {
		names[i] = l.String()
	}
	return strings.Join(names, ", ")
}

// mostQueries estimates the queries of a run that lasts at most so long, and whose endless metrics do.
func (s *script) mostQueries(length, endlessLength time.Duration) (queries float64) {
	for i := range s.plan.Metrics {
		metric, lasts := &s.plan.Metrics[i], length
		if metric.Endless() {
			lasts = endlessLength
		}
		if deadline := metric.Settings.Deadline; deadline > 0 {
			lasts = min(lasts, deadline)
		}
		fit := float64(lasts/max(metric.Interval, plan.MinInterval)) + 1
		if metric.Count > 0 {
			fit = min(fit, float64(metric.Count))
		}
		queries += fit
	}
	return queries
}

// conclude adds the metrics that were left out to a played run's status, and returns its verdict.
func (s *script) conclude(status *v1alpha1.AnalysisRunStatus) Verdict {
	var missed []LeftOut
	for _, l := range s.leftOut {
		status.MetricResults = append(status.MetricResults, v1alpha1.MetricResult{
			Name: l.Metric, Phase: v1alpha1.PhaseInconclusive, DryRun: l.DryRun,
			Message: fmt.Sprintf("left out, since a %s metric cannot look back", l.Provider),
		})
		if !l.DryRun {
			missed = append(missed, l)
		}
	}
	if status.Phase != v1alpha1.PhaseSuccessful || len(missed) == 0 {
		return Verdict(status.Phase)
	}
	status.Phase = Partial.Phase()
	status.Message = "Partial: the metrics that can look back passed, but the verdict also rests on " + list(missed)
	return Partial
}

func (s *script) record(status v1alpha1.AnalysisRunStatus) *history.Record {
	return history.FromStatus(contract.RunRef{Name: s.run.Name + " (backtest)"}, s.whole, status)
}
