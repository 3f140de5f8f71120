package measure

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/assay/assay/internal/analysis/verifyspec"
	"github.com/assay/assay/internal/kube/logfollow"
	"github.com/assay/assay/internal/text/logtext"
	"github.com/assay/assay/internal/verify"
	"github.com/assay/assay/internal/verify/logs"
	"github.com/assay/assay/internal/verify/logs/tally"
)

// logTimeout bounds one read of a log, so that a silent node cannot hold up a verdict.
const logTimeout = 20 * time.Second

func (v *verification) watchLogs(text []byte) (watch, error) {
	body, err := verifyspec.ParseLogs(text)
	source := &logSource{v: v}
	watcher := &logsWatcher{logs.New(body, source, v.Task.Metric.Settings.HideLogLines), source}
	return watch{Common: body.Common, watchers: []verify.Watcher{watcher}}, err
}

// logsWatcher gives up a look after a fault of assay's own. The watcher itself keeps account of the logs that cannot be read.
type logsWatcher struct {
	*logs.Watcher
	source *logSource
}

func (w *logsWatcher) Look(ctx context.Context, look *verify.Look) ([]verify.Report, error) {
	reports, err := w.Watcher.Look(ctx, look)
	if fault := w.source.fault.Load(); fault != nil {
		return nil, fault
	}
	return reports, err
}

// logSource is the logs.Source of one measurement.
type logSource struct {
	v     *verification
	fault atomic.Pointer[OwnFault]
}

func (s *logSource) Open(ctx context.Context, pod string, options *corev1.PodLogOptions) (io.ReadCloser, error) {
	if fault := s.fault.Load(); fault != nil {
		return nil, fault
	}
	ctx, cancel := context.WithTimeout(ctx, logTimeout)
	stream, err := s.v.Workloads.OpenLog(ctx, pod, options)
	if err != nil {
		if fault, own := errors.AsType[*OwnFault](err); own {
			s.fault.Store(fault)
		}
		cancel()
		return nil, err
	}
	return timedStream{stream, cancel}, nil
}

type timedStream struct {
	io.ReadCloser
	cancel context.CancelFunc
}

func (s timedStream) Close() error {
	defer s.cancel()
	return s.ReadCloser.Close()
}

func (s *logSource) Door(ctx context.Context, pod *corev1.Pod) (logtext.Door, error) {
	return s.v.doorOf(ctx, pod)
}

// key keeps the followers of two metrics apart, since each has its own patterns and its own place in the log.
func (s *logSource) key(at logs.Position) string {
	run, task := s.v.call.Run, s.v.Task
	return fmt.Sprintf("%s/%s/%d/%q/%s/%s/%d", run.Namespace, run.Name, task.RunStartedAt.UnixNano(), task.Metric.Name(), at.Pod.UID, at.Container, at.Restarts)
}

func (s *logSource) Follow(at logs.Position, options tally.Options) bool {
	// Another worker may take the next few measurements, so a follower waits a whole watch for its run.
	const leastLease, mostLease = time.Minute, 15 * time.Minute
	workloads, pod := s.v.Workloads, at.Pod.Name
	stream := &corev1.PodLogOptions{Container: at.Container, Follow: true, Timestamps: true, SinceTime: &metav1.Time{Time: time.Unix(at.After, 0)}}
	return s.v.Followers != nil && s.v.Followers.Follow(logfollow.Request{
		Key: s.key(at), After: at.After, Anchored: at.Anchored, Options: options,
		Lease: max(min(s.v.look.Watch, mostLease), 2*s.v.Task.Metric.Interval, leastLease),
		Open:  func(ctx context.Context) (io.ReadCloser, error) { return workloads.OpenLog(ctx, pod, stream) },
	})
}

func (s *logSource) Followed(at logs.Position) tally.Followed {
	if s.v.Followers == nil {
		return tally.Followed{}
	}
	return s.v.Followers.After(s.key(at), at.After)
}
