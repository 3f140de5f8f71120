package hold

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"

	"github.com/assay/assay/api/v1alpha1"
	"github.com/assay/assay/internal/analysis/plan"
	"github.com/assay/assay/internal/analysis/rollout"
	"github.com/assay/assay/internal/analysis/run"
	"github.com/assay/assay/internal/kube"
	"github.com/assay/assay/internal/temporal/contract"
	"github.com/assay/assay/internal/temporal/runs"
	"github.com/assay/assay/starter/internal/cached"
	"github.com/assay/assay/starter/internal/control"
)

// stallDetector finds the background runs whose status lacks a measurement that is overdue. It
// need not know the cause, which may be a stuck workflow, a Secret that cannot be read, a rate
// limit, or an outage that has only just ended.
type stallDetector struct {
	*control.Process
	runs cache.SharedIndexInformer
	due  map[types.UID]dueTime
}

// dueTime is when a run's next measurement was due, according to one version of the object.
type dueTime struct {
	resourceVersion string
	// at is zero if none was.
	at time.Time
	// readAt is when that version was read.
	readAt time.Time
}

// rollouts returns the UIDs of the Rollouts whose run is later than the tolerance allows.
func (d *stallDetector) rollouts(ctx context.Context, now time.Time, tolerance time.Duration) ([]string, error) {
	var stalled []string
	known := map[types.UID]dueTime{}
	for _, entry := range cached.All[cached.AnalysisRun](d.runs) {
		owner := control.RolloutOf(entry)
		if owner == nil || rollout.KindOf(entry) != rollout.Background || entry.Status.Phase != v1alpha1.PhaseRunning || entry.Spec.Terminate {
			continue
		}
		// To spare the API server, a run that keeps changing is read again only when the last reading is too old.
		due, seen := d.due[entry.UID]
		outdated := due.resourceVersion != entry.ResourceVersion && (due.at.IsZero() || now.Sub(due.at) > tolerance || now.Sub(due.readAt) > tolerance)
		if !seen || outdated {
			var err error
			if due, err = d.read(ctx, entry, now); err != nil {
				return nil, fmt.Errorf("read the run %s/%s: %w", entry.Namespace, entry.Name, err)
			}
		}
		known[entry.UID] = due
		if !due.at.IsZero() && now.Sub(due.at) > tolerance {
			stalled = append(stalled, string(owner.UID))
		}
	}
	d.due = known
	slices.Sort(stalled)
	return stalled, nil
}

func (d *stallDetector) read(ctx context.Context, entry *cached.AnalysisRun, now time.Time) (dueTime, error) {
	due := dueTime{resourceVersion: entry.ResourceVersion, readAt: now}
	live, err := d.Cluster.GetRun(ctx, contract.RunRef{Namespace: entry.Namespace, Name: entry.Name, UID: string(entry.UID)})
	if errors.Is(err, kube.ErrGone) {
		return due, nil
	}
	if err != nil {
		return due, err
	}
	fieldArgs, _ := kube.PinnedFieldArgs(live)
	planned, _, invalid := plan.New(live.Spec, plan.Options{
		Rules: rulesOf(live), Defaults: d.Config.Defaults, Enforced: d.Config.EnforcedIn(live.Namespace),
		Resumed: true, Background: true, FieldArgs: fieldArgs,
	})
	// A run that cannot be planned has no schedule to miss.
	if invalid == nil {
		due.at = run.Resume(planned, live.Status, now).NextMeasurement()
	}
	return due, nil
}

func rulesOf(live *v1alpha1.AnalysisRun) plan.Rules {
	if rules, started := runs.StartedUnder(live); started {
		return min(rules, plan.LatestRules)
	}
	return plan.LatestRules
}
