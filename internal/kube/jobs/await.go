package jobs

import (
	"cmp"
	"context"
	"fmt"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/assay/assay/api/v1alpha1"
	"github.com/assay/assay/internal/analysis/judge"
	"github.com/assay/assay/internal/analysis/plan"
	"github.com/assay/assay/internal/analysis/run"
)

// ReasonStuck is the reason of the Event that reports a stuck Job.
const ReasonStuck = "JobStuck"

// unseenRecheck is how often a Job is read from the API server while the watch's cache lacks it.
const unseenRecheck = 2 * time.Second

// Await blocks until the Job ends, or until it is stuck for another reason than the current measurement gives,
// or is stuck no more.
func (m *Manager) Await(ctx context.Context, req Assignment, current v1alpha1.Measurement) (Report, error) {
	at, name, err := m.locate(req.Run, current)
	if err != nil {
		return finished(current, v1alpha1.PhaseError, err.Error()), nil
	}
	job, err := at.get(ctx, req.Run, name)
	if err != nil {
		return Report{}, err
	}
	if job != nil && job.Labels[LabelInstallation] == "" {
		m.adopt(ctx, at, job)
	}
	w, news, leave := m.watches.follow(at, name)
	defer leave()
	s := newSubject(req, at, current)
	var overdue <-chan time.Time
	if req.Settings.JobStartTimeout > 0 {
		overdue = time.After(time.Until(s.startDeadline()))
	}
	for {
		if job == nil || (job.DeletionTimestamp != nil && ending(job) == nil) {
			return finished(current, v1alpha1.PhaseError, fmt.Sprintf("the Job %s/%s was deleted before its result was read", at.namespace, name)), nil
		}
		seen, now := w.view(job), time.Now()
		if report, err := s.assess(ctx, seen, now); report != nil || err != nil {
			return *cmp.Or(report, &Report{}), err
		}
		// The watch never reports a Job that is deleted before its first list, so poll until it has this one.
		var recheck <-chan time.Time
		if w.cached(job) == nil {
			recheck = time.After(unseenRecheck)
		}
		var graceOver <-chan time.Time
		if l, _ := s.lingering(seen); !l.nextChange(now).IsZero() {
			graceOver = time.After(time.Until(l.nextChange(now)))
		}
		select {
		case <-news:
		case <-graceOver:
		case <-overdue:
		case <-recheck:
		case <-w.ctx.Done():
			return Report{}, context.Cause(w.ctx)
		case <-ctx.Done():
			return Report{}, ctx.Err()
		}
		if job = w.cached(job); job == nil {
			if job, err = at.get(ctx, req.Run, name); err != nil {
				return Report{}, err
			}
		}
	}
}

// subject is a Job measurement that has not finished yet.
type subject struct {
	Assignment
	at      place
	current v1alpha1.Measurement
	// lastPods are the pods as last seen. Kubernetes deletes them when a Job runs out of time or of restarts.
	lastPods []*corev1.Pod
}

func newSubject(req Assignment, at place, current v1alpha1.Measurement) *subject {
	req.Scrubber = cmp.Or(req.Scrubber, &judge.Scrubber{})
	current.StartedAt = cmp.Or(current.StartedAt, run.Stamp(time.Now()))
	return &subject{Assignment: req, at: at, current: current}
}

// startDeadline adds a second, because startedAt is rounded down.
func (s *subject) startDeadline() time.Time {
	return s.current.StartedAt.Add(s.Settings.JobStartTimeout + time.Second)
}

// assess returns a report if the Job has ended or its state has changed, and nil otherwise.
func (s *subject) assess(ctx context.Context, v view, now time.Time) (*Report, error) {
	if len(v.pods) > 0 {
		s.lastPods = v.pods
	}
	if ending(v.job) != nil {
		report, err := s.conclude(ctx, v.job)
		return &report, err
	}
	stuck := v.obstacle()
	if l, lingers := s.lingering(v); lingers && s.hasFailed(l, now) {
		return s.failLingering(ctx, v, l)
	} else if lingers && stuck.reason == "" && !now.Before(l.noticeAt) {
		stuck = l.obstacle()
	}
	if isPullFailure(stuck.reason) {
		return s.stuckReport(finished(s.current, v1alpha1.PhaseInconclusive, stuck.message), stuck), nil
	}
	if s.Settings.JobStartTimeout > 0 && !now.Before(s.startDeadline()) && !v.started() {
		if report, err := s.timeOut(ctx, v); report != nil || err != nil {
			return report, err
		}
	}
	known := s.current.Metadata[plan.KeyJobStuck]
	next := Report{Measurement: *s.current.DeepCopy()}
	next.Measurement.Message = stuck.message
	switch {
	case stuck.reason == "" && known != "" && (v.complete || (v.started() && known != reasonSidecarRunning)):
		delete(next.Measurement.Metadata, plan.KeyJobStuck)
		return &next, nil
	case stuck.reason == "":
	case stuck.reason != known, stuck.steady && !s.says(stuck.message):
		return s.stuckReport(next, stuck), nil
	}
	return nil, nil
}

// says reports whether the measurement already has this message. The stored one is scrubbed.
func (s *subject) says(message string) bool {
	stored := judge.Sanitize(plan.KindJob, v1alpha1.Measurement{Message: message}, s.Scrubber)
	return s.current.Message == message || s.current.Message == stored.Message
}

// timeOut ends a Job that has not started, once the API server has confirmed what the watch says.
func (s *subject) timeOut(ctx context.Context, v view) (*Report, error) {
	job, err := s.at.get(ctx, s.Run, v.job.Name)
	if err != nil || job == nil {
		return nil, err
	}
	v.job = job
	if v.pods, err = s.at.pods(ctx, job); err != nil && !isRefusal(err) {
		return nil, err
	}
	if ending(job) != nil || v.started() {
		return nil, nil
	}
	stuck := v.obstacle()
	if stuck.reason == "" && !v.complete {
		stuck = obstacle{reason: s.current.Metadata[plan.KeyJobStuck], message: s.current.Message}
	}
	if stuck.reason == "" {
		stuck = obstacle{reason: "Pending", message: "Kubernetes reports no cause; its pod may still be pulling an image"}
	}
	stuck.message = fmt.Sprintf("the Job did not start within %s (assay.jobStartTimeout): %s", s.Settings.JobStartTimeout, stuck.message)
	return s.stuckReport(finished(s.current, v1alpha1.PhaseInconclusive, stuck.message), stuck), nil
}

func (s *subject) stuckReport(report Report, stuck obstacle) *Report {
	report.Measurement.Metadata[plan.KeyJobStuck] = stuck.reason
	report.Event = &run.Event{Warning: true, Reason: ReasonStuck, Message: s.Scrubber.Scrub(fmt.Sprintf("Metric '%s': %s", s.Metric, stuck.message))}
	return &report
}

// conclude reports a Job that has ended.
func (s *subject) conclude(ctx context.Context, job *batchv1.Job) (Report, error) {
	// Both at once, since the pod of a Job that ran out of time is being deleted.
	log := make(chan []byte, 1)
	go func() { log <- s.wholeLog(ctx, job) }()
	report, err := s.judgeEnd(ctx, job)
	report.Log = <-log
	return report, err
}

func (s *subject) judgeEnd(ctx context.Context, job *batchv1.Job) (Report, error) {
	end := ending(job)
	if end.Type == batchv1.JobComplete && !s.Settings.JobResult {
		return finished(s.current, v1alpha1.PhaseSuccessful, ""), nil
	}
	// Read the pods from the API server, because their watch may lag behind the Job's.
	pods, err := s.at.pods(ctx, job)
	switch {
	case err != nil && !isRefusal(err):
		return Report{}, err
	case end.Type != batchv1.JobComplete:
		return s.explain(ctx, end, pods)
	case err != nil:
		return finished(s.current, v1alpha1.PhaseError, "the Job's result cannot be read: "+err.Error()), nil
	}
	return s.result(ctx, job, pods)
}
