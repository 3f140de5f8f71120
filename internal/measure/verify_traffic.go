package measure

import (
	"cmp"
	"context"
	"encoding/json"
	"regexp"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/assay/assay/internal/analysis/compare"
	"github.com/assay/assay/internal/analysis/verifyspec"
	"github.com/assay/assay/internal/verify"
	"github.com/assay/assay/internal/verify/traffic"
	"github.com/assay/assay/internal/verify/workload"
)

// detectionWait is how long a workload may show no request metrics at all. It allows for a few scrapes.
const detectionWait = 2 * time.Minute

func (v *verification) watchTraffic(text []byte) (watch, error) {
	body, err := verifyspec.ParseTraffic(text, false)
	return watch{Common: body.Common, namedPods: body.CanaryPods != "", watchers: []verify.Watcher{&trafficWatcher{v: v, body: body}}}, err
}

// trafficWatcher remembers the family that was chosen, and the carry of each of its comparisons.
type trafficWatcher struct {
	Choice  traffic.Choice             `json:"choice"`
	Carries map[string]json.RawMessage `json:"carries"`
	v       *verification
	body    verifyspec.Traffic
}

func (*trafficWatcher) Signals() []verifyspec.Signal { return []verifyspec.Signal{verifyspec.Errors} }

func (w *trafficWatcher) Look(ctx context.Context, l *verify.Look) ([]verify.Report, error) {
	result, err := w.look(ctx, l)
	return reportOf(verifyspec.Errors, result), err
}

func (w *trafficWatcher) look(ctx context.Context, l *verify.Look) (workload.Result, error) {
	v, body := w.v, w.body
	target, err := findTarget(l, body)
	if err != nil {
		return workload.Result{}, err
	}
	metadata := map[string]string{}
	if w.Carries == nil {
		query := compare.Query{Metric: body.Prometheus, At: v.call.Now}
		if query.Metric.Query = traffic.DetectionQuery(body, target); query.Metric.Query == "" {
			return workload.Result{Message: "there are no canary pods, or the family is an ingress's and no Services are named"}, nil
		}
		samples, err := v.fetchSamples(ctx, []compare.Query{query}, false, metadata)
		if err != nil {
			return workload.Result{}, err
		}
		choice, missing, anyFound := traffic.Detect(body, target, samples)
		if choice.Family == "" {
			result := workload.Result{Message: missing}
			if !anyFound && l.Now.Sub(l.RunStartedAt) >= detectionWait {
				result.Verdict = workload.Unknown
			}
			return result, nil
		}
		w.Choice, w.Carries = choice, map[string]json.RawMessage{}
	}

	comparisons, options := w.Choice.Comparisons(body, target), v.Task.Metric.CompareOptions()
	// The plan counted two comparisons for this metric.
	options.SharedBy = max(options.SharedBy, 2) - 2 + len(comparisons)
	var results []compare.Result
	for _, comparison := range comparisons {
		config, err := comparison.Config(body, options)
		if err != nil {
			return workload.Result{}, err
		}
		look, err := v.Compare(ctx, config, w.Carries[comparison.Key], l.Budget/len(comparisons))
		if err != nil {
			return workload.Result{}, err
		}
		results, w.Carries[comparison.Key], metadata[comparison.Key] = append(results, look.Result), look.Carry, comparison.String()
	}
	result := w.Choice.Judge(results)
	metadata[traffic.KeyFamily], result.Metadata = w.Choice.Family, metadata
	return result, nil
}

func findTarget(l *verify.Look, body verifyspec.Traffic) (traffic.Target, error) {
	release := l.Release
	target := traffic.Target{Namespace: l.Namespace, CanaryPods: body.CanaryPods, StablePods: body.StablePods, Offset: body.BaselineOffset}
	if body.CanaryPods == "" {
		target.CanaryPods, target.StablePods = cmp.Or(traffic.PodsOf(release.CanarySet), namesOf(l.Canary)), cmp.Or(traffic.PodsOf(release.StableSet), namesOf(l.Stable))
		if release.Promoted {
			target.Offset = cmp.Or(target.Offset, "beforeRun") // the old version gets no requests any more
		}
	}
	if body.StablePods+release.Stable+release.StableSet == "" {
		if target.Offset == "" {
			return target, Fatal("assay/traffic: there is nothing to compare the canary with; name the stable pods, or set baselineOffset")
		}
		target.StablePods = target.CanaryPods
	}
	target.StablePods = cmp.Or(target.StablePods, "-") // no pod has this name, whereas "" would select series without a pod
	target.CanaryService, target.StableService = cmp.Or(body.CanaryService, release.CanaryService), cmp.Or(body.StableService, release.StableService)
	return target, nil
}

func namesOf(pods []corev1.Pod) string {
	names := make([]string, len(pods))
	for i := range pods {
		names[i] = regexp.QuoteMeta(pods[i].Name)
	}
	return strings.Join(names, "|")
}
