package activities

import (
	"context"
	"errors"
	"fmt"

	"github.com/assay/assay/api/v1alpha1"
	"github.com/assay/assay/internal/analysis/plan"
	"github.com/assay/assay/internal/analysis/run"
	"github.com/assay/assay/internal/kube"
	"github.com/assay/assay/internal/kube/workloads"
	"github.com/assay/assay/internal/measure"
	"github.com/assay/assay/internal/temporal/contract"
	"github.com/assay/assay/internal/temporal/runs"
	"github.com/assay/assay/internal/text/plaintext"
)

// prepare freezes a run's plan. For a run with an object, the object is the source.
func (a *Activities) prepare(ctx context.Context, p contract.Preparation) (contract.Prepared, error) {
	var prepared contract.Prepared
	p.Rules = max(p.Rules, plan.Rules1)
	err := p.Rules.Check()
	if err != nil {
		return prepared, err
	}
	if p.Run.Origin == contract.Standalone {
		err = a.planSpec(ctx, &prepared, p, nil, plan.Options{})
	} else {
		err = a.planObject(ctx, &prepared, p)
	}
	if fatal, invalid := errors.AsType[measure.Fatal](err); invalid {
		prepared.Plan, prepared.Invalid = plan.Plan{}, plaintext.Cut(string(fatal), plan.MaxMessage)
		return prepared, nil
	}
	return prepared, err
}

func (a *Activities) planObject(ctx context.Context, prepared *contract.Prepared, p contract.Preparation) error {
	live, err := a.object(ctx, p.Run, workflowID(ctx))
	if errors.Is(err, kube.ErrGone) {
		prepared.Object.Gone = true
		return nil
	}
	if err != nil {
		return err
	}
	owner := a.ownerOf(ctx, live)
	// A shadow's spec has lost what is not safe to do twice. Each of its metrics is still
	// checked against the object before it gets a Secret.
	if p.Run.Origin == contract.Cluster {
		a.statuses.Saw(live)
		// A run whose workflow was lost goes on under the rules that it began with.
		if rules, started := runs.StartedUnder(live); started {
			p.Rules = min(p.Rules, rules)
		}
		p.Spec, prepared.Object, prepared.Digest = live.Spec, observationOf(live), run.Digest(live.Status)
		if live.Status.Phase.Final() {
			if !kube.WroteStatus(live) {
				a.report(p.Run, workflowID(ctx), contestedEvent)
				prepared.Audit.EndedBy = contract.EndedByOverride
			}
			return nil
		}
		if p.Rules.AtLeast(plan.Rules3) {
			prepared.Audit, prepared.Object.TerminationCause = a.auditOf(ctx, live, owner), a.terminationCause(ctx, live)
		}
	}
	if err := a.checkOpenRuns(ctx, p, live); err != nil {
		return err
	}
	if p.Run.Origin == contract.Cluster && p.Rules.AtLeast(plan.Rules4) && live.Status.StartedAt == nil {
		if prepared.Audit.Departure, err = a.departureOf(ctx, live, owner); err != nil {
			return err
		}
	}
	binding, err := a.bindOnce(ctx, p.Run, live, owner)
	if err != nil {
		return err
	}
	for _, warning := range binding.Warnings {
		prepared.Events = append(prepared.Events, run.Event{Warning: true, Reason: "RolloutArg", Message: warning})
	}
	options := plan.Options{FieldArgs: binding.FieldArgs, GoingBack: prepared.Audit.GoingBack, Experiment: workloads.ExperimentOf(live) != ""}
	if err := a.planSpec(ctx, prepared, p, live, options); err != nil {
		return err
	}
	return a.confirmApprovals(ctx, prepared, live)
}

// planSpec takes the options that the run's object gives, and adds the installation's.
func (a *Activities) planSpec(ctx context.Context, prepared *contract.Prepared, p contract.Preparation, live *v1alpha1.AnalysisRun, options plan.Options) error {
	ref := p.Run
	options.Rules, options.Defaults, options.Enforced = p.Rules, a.opts.Config.Defaults, a.opts.Config.EnforcedIn(ref.Namespace)
	options.Resumed, options.Background = prepared.Object.Status.StartedAt != nil, ref.Stage == "background"
	options.Admit = func(metric *plan.MetricPlan) error { return a.admit(ref, metric) }
	planned, warnings, err := plan.New(p.Spec, options)
	if err == nil {
		err = planned.CheckRepeated(ref.Origin == contract.Standalone)
	}
	if err != nil {
		return measure.Fatal(err.Error())
	}
	if err := a.checkSecrets(ctx, ref, planned.Secrets); err != nil {
		return err
	}
	const mostWarnings = 10
	for _, warning := range warnings[:min(len(warnings), mostWarnings)] {
		prepared.Events = append(prepared.Events, run.Event{Warning: true, Reason: "SpecWarning", Message: plaintext.Cut(warning.String(), 1024)})
	}
	prepared.Plan = planned
	a.log(ref, workflowID(ctx)).Info("Analysis started", "metrics", len(planned.Metrics))
	if err := a.findReleases(ctx, prepared, ref, live); err != nil {
		return err
	}
	return a.applyAcceptances(ctx, prepared, ref, live)
}

// checkSecrets ends a run that lacks a Secret now, not after its first delay.
func (a *Activities) checkSecrets(ctx context.Context, run contract.RunRef, secrets []plan.SecretArg) error {
	// A shadow's args have not been checked against its object yet.
	if len(secrets) == 0 || run.Origin == contract.Shadow {
		return nil
	}
	if err := a.permitStandalone(run, run.Namespace); err != nil {
		return err
	}
	_, err := measure.ReadSecretArgs(ctx, a.readSecret, run.Namespace, secrets)
	return err
}

// admit refuses a metric that this installation does not allow the run.
func (a *Activities) admit(run contract.RunRef, metric *plan.MetricPlan) error {
	switch {
	case (a.opts.Config.Shadow || run.Origin == contract.Shadow) && !metric.ReadOnly():
		return fmt.Errorf("a shadow does not take %s measurements that are unsafe to do twice", metric.Kind)
	case metric.Child != nil && !a.opts.Config.Worker.AllowsChildQueue(metric.Child.TaskQueue):
		return fmt.Errorf("task queue %q is not allowed; list it under worker.child-task-queues", metric.Child.TaskQueue)
	case metric.Settings.VerifiedApprovals && run.Origin == contract.Standalone:
		return errors.New("assay.approvals is verified, but a run with no AnalysisRun can get no verified answer")
	case metric.Kind != plan.KindJob:
		return nil
	}
	if err := a.jobs.Admit(run.Namespace, metric.Settings.Target); err != nil {
		return err
	}
	if err := a.permitStandalone(run, run.Namespace); err != nil {
		return err
	}
	return a.permitStandalone(run, a.jobs.Namespace(run.Namespace, metric.Settings.Target))
}
