package measure

import (
	"context"
	"errors"
	"io"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"

	"github.com/assay/assay/internal/analysis/verifyspec"
	"github.com/assay/assay/internal/text/logtext"
	"github.com/assay/assay/internal/verify"
	"github.com/assay/assay/internal/verify/logs"
)

const (
	// logReaders is how many logs one measurement reads at a time.
	logReaders = 8
	// logTimeout bounds the reading of one container, so that a silent node cannot hold up a verdict.
	logTimeout = 20 * time.Second
)

func (v *verification) watchLogs(text []byte) (watch, error) {
	body, err := verifyspec.ParseLogs(text)
	return watch{Common: body.Common, watchers: []verify.Watcher{&logsWatcher{v: v, body: body}}}, err
}

type logsWatcher struct {
	logs.State
	v    *verification
	body verifyspec.Logs
}

func (*logsWatcher) Signals() []verifyspec.Signal { return []verifyspec.Signal{verifyspec.LogErrors} }

func (w *logsWatcher) Look(ctx context.Context, l *verify.Look) ([]verify.Report, error) {
	v, look := w.v, w.Begin(w.body, l.Canary, l.Stable, l.Now)
	for _, sources := range [][]*logs.Source{look.Stable, look.Canary} {
		if err := v.read(ctx, sources); err != nil {
			return nil, err
		}
	}
	result, err := look.Finish(func(name, text string) (string, error) {
		door, err := v.doorOf(ctx, v.canaryPod(name))
		if err != nil {
			return "", err
		}
		return door.Shape(logtext.New(text), nil).String(), nil
	})
	w.Fit(l.Budget)
	return reportOf(verifyspec.LogErrors, result), err
}

// read returns only a fault of assay's own. The look keeps account of the logs that cannot be read.
func (v *verification) read(ctx context.Context, sources []*logs.Source) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(logReaders)
	for _, source := range sources {
		group.Go(func() error {
			ctx, cancel := context.WithTimeout(ctx, logTimeout)
			defer cancel()
			err := source.Read(func(pod string, options *corev1.PodLogOptions) (io.ReadCloser, error) {
				return v.Workloads.OpenLog(ctx, pod, options)
			})
			if _, ownFault := errors.AsType[*OwnFault](err); ownFault {
				return err
			}
			return nil
		})
	}
	return group.Wait()
}
