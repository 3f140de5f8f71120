package starter

import (
	"cmp"
	"context"
	"errors"
	"time"

	"go.temporal.io/api/serviceerror"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/assay/assay/api/v1alpha1"
	"github.com/assay/assay/internal/analysis/plan"
	"github.com/assay/assay/internal/analysis/run"
	"github.com/assay/assay/internal/kube"
	"github.com/assay/assay/internal/kube/jobs"
	"github.com/assay/assay/internal/temporal/contract"
	"github.com/assay/assay/internal/temporal/runs"
	"github.com/assay/assay/internal/temporal/throttle"
	"github.com/assay/assay/starter/internal/cached"
	"github.com/assay/assay/starter/internal/control"
	"github.com/assay/assay/starter/internal/deployments"
	"github.com/assay/assay/starter/internal/hold"
	"github.com/assay/assay/starter/internal/notify"
	"github.com/assay/assay/starter/internal/tracker"
)

// executor is the usual tracker.Role: assay's workflows decide the runs.
type executor struct {
	*tracker.Tracker
	recorder *kube.Recorder
	writer   *kube.StatusWriter
	notifier *notify.Notifier
	sweep    control.Trigger
}

// newExecutor also starts the executor's background tasks, which end with the context.
func newExecutor(ctx context.Context, t *tracker.Tracker) (*executor, error) {
	manager, err := jobs.New(ctx, jobs.Options{Config: t.Config, Cluster: t.Cluster, Logger: t.Logger})
	if err != nil {
		return nil, err
	}
	e := &executor{
		Tracker:  t,
		recorder: kube.NewRecorder(t.Cluster),
		writer:   kube.NewStatusWriter(t.Cluster),
		sweep:    control.NewTrigger(),
	}
	context.AfterFunc(ctx, e.recorder.Close)
	t.Tasks.Go(func() {
		e.sweep.Every(ctx, t.Config.Job.SweepInterval, func(ctx context.Context) {
			if err := manager.Sweep(ctx); err != nil && ctx.Err() == nil {
				t.Logger.Warn("cannot sweep leftover Jobs", "error", err)
			}
		})
	})
	e.forwardAnswers(ctx)
	deployments.Watch(ctx, t.Process, e.recorder, t.Runs)
	return e, errors.Join(e.startNotifier(ctx), e.watchForStuckWorkflows(ctx), hold.Start(ctx, t.Process, e.recorder, t.Runs, e.notifyHeld))
}

func (e *executor) WorkflowID(run contract.RunRef) string { return runs.WorkflowID(run) }

func (e *executor) RunRemoved() { e.sweep.Fire() }

func (e *executor) Overruled(live *v1alpha1.AnalysisRun) bool {
	return e.Serves(live) && live.Status.Phase.Final() && !kube.WroteStatus(live)
}

func (e *executor) StartDelayed(ref contract.RunRef, cause error) {
	reason := "TemporalUnreachable"
	if errors.Is(cause, throttle.ErrBusy) {
		reason = "TemporalBusy"
	}
	e.recorder.Record(kube.RunReference(ref), run.Event{Warning: true, Reason: reason,
		Message: "The run waits, because its workflow cannot be started in Temporal: " + cause.Error()})
}

// StartWorkflow starts from the latest status, so that a run that Argo began is carried on.
func (e *executor) StartWorkflow(ctx context.Context, _, object *unstructured.Unstructured) error {
	analysisRun, decodeErr := kube.DecodeRun(object)
	if analysisRun == nil {
		return decodeErr
	}
	// A refusal ends the run too, so it must wait as well.
	if early, err := hold.AwaitsNaming(ctx, e.Process, analysisRun); err != nil || early {
		return cmp.Or(err, tracker.ErrTooEarly)
	}
	if decodeErr != nil {
		return e.refuse(ctx, analysisRun, plan.SpecPrefix+decodeErr.Error())
	}
	input, err := e.inputOf(ctx, analysisRun)
	if err != nil {
		return err
	}
	_, err = e.Launcher.Start(ctx, input)
	if _, rejected := errors.AsType[*serviceerror.InvalidArgument](err); rejected {
		// Temporal refuses a very large spec. Our own validation has a lower limit, and a clearer message.
		if _, _, invalid := plan.New(analysisRun.Spec, plan.Options{Open: true}); invalid != nil {
			return e.refuse(ctx, analysisRun, invalid.Error())
		}
	}
	if err != nil && !runs.IsAlreadyStarted(err) {
		return err
	}
	// Announce an existing workflow too: an earlier attempt may have started it and lost the reply.
	e.announceStart(ctx, analysisRun)
	if err != nil {
		return nil
	}
	e.Log(input.Run).Info("started the workflow")
	if analysisRun.Annotations[contract.AnnotationWorkflowID] != "" {
		e.recorder.Record(kube.RunReference(input.Run), run.Event{Warning: true, Reason: "WorkflowRestarted",
			Message: "Temporal no longer has the run's workflow. A new one goes on from the run's status."})
	}
	return nil
}

func (e *executor) inputOf(ctx context.Context, analysisRun *v1alpha1.AnalysisRun) (contract.Input, error) {
	ref, err := e.Identify(ctx, analysisRun, contract.Cluster)
	return contract.Input{Run: ref, Spec: analysisRun.Spec, Status: analysisRun.Status, Sequence: kube.Sequence(analysisRun)}, err
}

// refuse ends a run as Error when no workflow can be started from it.
func (e *executor) refuse(ctx context.Context, analysisRun *v1alpha1.AnalysisRun, message string) error {
	return e.writeVerdict(ctx, analysisRun, run.Close(analysisRun.Status, v1alpha1.PhaseError, message, time.Now()), nil)
}

// writeVerdict ends a run that has no workflow to do so.
func (e *executor) writeVerdict(ctx context.Context, analysisRun *v1alpha1.AnalysisRun, verdict v1alpha1.AnalysisRunStatus, annotations map[string]string) error {
	key := e.Ref(analysisRun)
	receipt, _, err := e.writer.Write(ctx, contract.Publication{
		Run: key, Status: verdict, Sequence: kube.Sequence(analysisRun) + 1, Base: run.Digest(analysisRun.Status),
	}, annotations)
	switch {
	case err != nil:
		return err
	case receipt.Result == contract.Contested:
		return errors.New("another engine changed the status meanwhile")
	case receipt.Result == contract.Landed:
		e.Log(key).Warn("ended the run with no workflow", "phase", verdict.Phase, "message", verdict.Message)
		e.recorder.Record(kube.RunReference(key), run.VerdictEvents(verdict)...)
		e.sweep.Fire()
	}
	return nil
}

func (e *executor) RunFinished(ctx context.Context, entry *cached.AnalysisRun, state *tracker.State) error {
	var cancelErr error
	if state != nil && entry.ForeignVerdict {
		_, cancelErr = e.CancelIfObsolete(ctx, e.Ref(entry))
	}
	if err := errors.Join(e.announceEnd(ctx, entry), e.expire(ctx, entry)); err != nil {
		return err
	}
	return cancelErr
}

// expire applies the TTL of a final run.
func (e *executor) expire(ctx context.Context, entry *cached.AnalysisRun) error {
	expiry, expires := run.Expiry(entry.Spec.TTLStrategy, entry.Status)
	if !expires {
		return nil
	}
	if wait := time.Until(expiry); wait > 0 {
		e.RequeueAfter(e.Ref(entry), wait)
		return nil
	}
	return e.DeleteRun(ctx, entry, "its ttlStrategy has run out")
}
