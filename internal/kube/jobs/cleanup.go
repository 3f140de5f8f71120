package jobs

import (
	"context"
	"errors"
	"fmt"
	"strconv"

	batchv1 "k8s.io/api/batch/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/assay/assay/api/v1alpha1"
	"github.com/assay/assay/internal/analysis/plan"
	"github.com/assay/assay/internal/analysis/run"
	"github.com/assay/assay/internal/kube"
	"github.com/assay/assay/internal/temporal/contract"
)

// Stop deletes an unfinished Job, which makes its measurement Inconclusive. A Job that has already ended keeps
// its own result. current is nil if the start was never confirmed. If that start made no Job, the report's
// measurement has no phase.
func (m *Manager) Stop(ctx context.Context, req Assignment, current *v1alpha1.Measurement) (Report, error) {
	if current == nil {
		at, err := m.placeFor(req.Run, req.Settings.Target)
		if err != nil {
			return Report{}, nil //nolint:nilerr // Start was refused in the same way
		}
		job, err := at.find(ctx, req)
		if isRefusal(err) {
			return Report{}, nil
		}
		if job == nil {
			return Report{}, err
		}
		current = new(running(req, job))
	}
	at, job, err := m.jobOf(ctx, req.Run, *current)
	if err != nil {
		return Report{}, err
	}
	if job != nil && ending(job) != nil {
		return newSubject(req, at, *current).conclude(ctx, job)
	}
	report := finished(*current, v1alpha1.PhaseInconclusive, run.MessageTerminated)
	if job != nil {
		report.Log = newSubject(req, at, *current).wholeLog(ctx, job)
		err = at.delete(ctx, job)
	}
	if apierrors.IsConflict(err) {
		return m.Stop(ctx, req, current) // it may just have ended
	}
	return report, err
}

// Release is called once a Job's measurement is in the history. It sets the Job's ttlSecondsAfterFinished, or
// deletes the Job if it did not start in time or a sidecar holds it open.
func (m *Manager) Release(ctx context.Context, req Assignment, recorded v1alpha1.Measurement) error {
	at, job, err := m.jobOf(ctx, req.Run, recorded)
	if job == nil {
		return err
	}
	return at.apply(ctx, job, actionOnceRecorded(job, recorded))
}

// Delete removes the Jobs of measurements that status no longer shows.
func (m *Manager) Delete(ctx context.Context, req Assignment, trimmed []v1alpha1.Measurement) error {
	var problems []error
	for _, measurement := range trimmed {
		at, job, err := m.jobOf(ctx, req.Run, measurement)
		if job != nil {
			err = at.delete(ctx, job)
		}
		problems = append(problems, err)
	}
	return errors.Join(problems...)
}

// DeleteAll removes the Jobs of a standalone run, which no AnalysisRun owns. It looks on the named targets. If
// none is named, it looks on every target that the run could have used.
func (m *Manager) DeleteAll(ctx context.Context, run contract.RunRef, targets ...string) error {
	if len(targets) == 0 {
		for name := range m.targets {
			targets = append(targets, name)
		}
	}
	var problems []error
	for _, target := range targets {
		at, err := m.placeFor(run, target)
		if err != nil {
			continue
		}
		jobs, err := at.list(ctx, LabelRunUID+"="+uidLabel(run))
		if !isRefusal(err) { // where it may not look, it has made no Job
			problems = append(problems, err)
		}
		for i := range jobs {
			if belongsTo(&jobs[i], run) {
				problems = append(problems, at.delete(ctx, &jobs[i]))
			}
		}
	}
	return errors.Join(problems...)
}

// jobOf reads a measurement's Job. It returns nil if the Job is gone or was never made, or if its target is no
// longer configured.
func (m *Manager) jobOf(ctx context.Context, run contract.RunRef, measurement v1alpha1.Measurement) (place, *batchv1.Job, error) {
	at, name, err := m.locate(run, measurement)
	if err != nil {
		return at, nil, nil //nolint:nilerr // no retry would find it
	}
	job, err := at.get(ctx, run, name)
	return at, job, err
}

// cleanUpAction is what clean-up does with a Job.
type cleanUpAction int

const (
	keep cleanUpAction = iota
	// expire sets the Job's ttlSecondsAfterFinished, so that Kubernetes deletes it.
	expire
	remove
)

func actionOnceRecorded(job *batchv1.Job, recorded v1alpha1.Measurement) cleanUpAction {
	switch {
	case recorded.FinishedAt == nil:
		return keep
	case ending(job) == nil && !isPullFailure(recorded.Metadata[plan.KeyJobStuck]):
		return remove
	}
	return expire
}

func (p place) apply(ctx context.Context, job *batchv1.Job, f cleanUpAction) error {
	if f == remove {
		return p.delete(ctx, job)
	}
	ttl, err := strconv.ParseUint(job.Annotations[annotationTTL], 10, 31)
	if f == keep || err != nil {
		return nil //nolint:nilerr // nothing was held back
	}
	return p.patch(ctx, job, fmt.Sprintf(`{"metadata":{"uid":%q,"annotations":{%q:null}},"spec":{"ttlSecondsAfterFinished":%d}}`, job.UID, annotationTTL, ttl))
}

// adopt marks a Job that Argo started for a run that assay has taken over, so that it is cleaned up with that run.
func (m *Manager) adopt(ctx context.Context, at place, job *batchv1.Job) {
	err := at.patch(ctx, job, fmt.Sprintf(`{"metadata":{"uid":%q,"labels":{%q:%q}}}`, job.UID, LabelInstallation, m.installation))
	if err != nil {
		m.logger.Warn("the sweep will not see an adopted Job", "error", err)
	}
}

func (p place) patch(ctx context.Context, job *batchv1.Job, patch string) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	_, err := p.jobs().Patch(ctx, job.Name, types.MergePatchType, []byte(patch), metav1.PatchOptions{FieldManager: kube.FieldManager})
	if err != nil && !apierrors.IsNotFound(err) {
		return fmt.Errorf("patching Job %s/%s: %w", job.Namespace, job.Name, err)
	}
	return nil
}

// delete removes a Job and its pods. It fails with a conflict if the Job has changed since it was read,
// because the caller may have chosen to delete it only for being unfinished.
func (p place) delete(ctx context.Context, job *batchv1.Job) error {
	if job.DeletionTimestamp != nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	err := p.jobs().Delete(ctx, job.Name, metav1.DeleteOptions{
		PropagationPolicy: new(metav1.DeletePropagationForeground),
		Preconditions:     &metav1.Preconditions{UID: &job.UID, ResourceVersion: &job.ResourceVersion},
	})
	if err != nil && !apierrors.IsNotFound(err) {
		return fmt.Errorf("deleting Job %s/%s: %w", job.Namespace, job.Name, err)
	}
	return nil
}
