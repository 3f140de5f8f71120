//go:build unix

package logfollow_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/assay/assay/internal/analysis/verifyspec"
	"github.com/assay/assay/internal/kube/logfollow"
	"github.com/assay/assay/internal/text/logtext"
	"github.com/assay/assay/internal/verify"
	"github.com/assay/assay/internal/verify/logs"
	"github.com/assay/assay/internal/verify/logs/logstest"
	"github.com/assay/assay/internal/verify/logs/tally"
)

const linesPerSecond, interval, began = 1000, 30, 1_800_000_000

// fleet is pods that each log 1,000 lines of JSON a second, of which 1% are errors, on a virtual clock.
type fleet struct {
	followers *logfollow.Followers
	// lines are those of one second, after its time.
	lines []string

	mu      sync.Mutex
	changed *sync.Cond
	now     int64
	// waiting counts the followers that have reached the present.
	waiting     int
	stableLines atomic.Int64
}

type stream struct {
	*fleet
	follow, stable bool
	second         int64
	line           int
}

func (s *stream) Read(into []byte) (n int, err error) {
	s.mu.Lock()
	if s.follow && s.second >= s.now {
		s.waiting++
		s.changed.Broadcast()
		for now := s.now; s.now == now; {
			s.changed.Wait()
		}
	}
	ended := s.second >= s.now
	s.mu.Unlock()
	stamp := time.Unix(s.second, 0).UTC().Format("2006-01-02T15:04:05")
	if ended {
		return 0, io.EOF
	}
	if len(into) < len(stamp)+len(s.lines[s.line]) {
		return copy(into, stamp+s.lines[s.line]), nil // the read's bound falls inside this line
	}
	for ; s.line < linesPerSecond && len(into)-n >= len(stamp)+len(s.lines[s.line]); s.line++ {
		n += copy(into[n:], stamp)
		if n += copy(into[n:], s.lines[s.line]); s.stable {
			s.stableLines.Add(1)
		}
	}
	if s.line == linesPerSecond {
		s.second, s.line = s.second+1, 0
	}
	return n, nil
}

func (f *fleet) Open(_ context.Context, pod string, options *corev1.PodLogOptions) (io.ReadCloser, error) {
	s := &stream{fleet: f, stable: strings.HasPrefix(pod, "stable"), second: began}
	if options.SinceTime != nil {
		s.second = max(s.second, options.SinceTime.Unix())
	}
	if options.TailLines != nil {
		s.second = max(s.second, f.now-(*options.TailLines+linesPerSecond-1)/linesPerSecond)
	}
	return io.NopCloser(s), nil
}

func (*fleet) Door(context.Context, *corev1.Pod) (logtext.Door, error) {
	return logtext.NewDoor(func(text string) string { return text }), nil
}

func (f *fleet) Follow(at logs.Position, options tally.Options) bool {
	return f.followers.Follow(logfollow.Request{Key: at.Pod.Name, After: at.After, Anchored: at.Anchored, Options: options, Lease: time.Hour,
		Open: func(context.Context) (io.ReadCloser, error) {
			return io.NopCloser(&stream{fleet: f, follow: true, second: max(at.After, began)}), nil
		}})
}

func (f *fleet) Followed(at logs.Position) tally.Followed {
	return f.followers.After(at.Pod.Name, at.After)
}

// advance lets an interval pass, and waits until the followers have read it.
func (f *fleet) advance(followers int) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.now, f.waiting = f.now+interval, 0
	for f.changed.Broadcast(); f.waiting < followers; {
		f.changed.Wait()
	}
}

func cpuSeconds() float64 {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // it fails only for a bad argument
	return float64(usage.Utime.Nano()+usage.Stime.Nano()) / 1e9
}

// One operation is an interval of 30 s with its measurement. The logs come from memory, so the cost of TLS is left out.
func BenchmarkAHundredBusyPods(b *testing.B) {
	for _, canaries := range []int{20, 90} {
		b.Run(fmt.Sprint(canaries, " canaries"), func(b *testing.B) {
			f := &fleet{followers: logfollow.New(b.Context()), now: began + 2}
			f.changed = sync.NewCond(&f.mu)
			for i := range linesPerSecond {
				level := map[bool]string{true: "error", false: "info"}[i%100 == 0]
				f.lines = append(f.lines, fmt.Sprintf(`.%03d000000Z {"time":"2026-01-01T10:00:00.000Z","level":%q,"msg":"handled order %d","method":"GET",`+
					`"path":"/api/orders/%[3]d","duration_ms":12.5,"trace_id":"4bf92f3577b34da6a3ce929d0e0e4736"}`+"\n", i, level, i))
			}
			look := verify.Look{Watch: 10 * interval * time.Second, Budget: 80 << 10}
			for i := range 100 {
				name := fmt.Sprint(map[bool]string{true: "canary", false: "stable"}[i < canaries], i)
				if pod := (&logstest.Pod{Name: name, Started: time.Unix(began, 0)}).Object(); i < canaries {
					look.Canary = append(look.Canary, pod)
				} else {
					look.Stable = append(look.Stable, pod)
				}
			}
			config, err := verifyspec.ParseLogs([]byte(`{"fatal": ["data corruption"]}`))
			require.NoError(b, err)
			memory, summary := []byte("{}"), ""
			measure := func() {
				watcher := logs.New(config, f, false)
				require.NoError(b, json.Unmarshal(memory, watcher))
				look.Now = time.Unix(f.now, 0)
				reports, err := watcher.Look(b.Context(), &look)
				require.NoError(b, err)
				require.False(b, reports[0].Accuses(), reports[0].Says())
				require.Zero(b, watcher.Missed)
				memory, err = json.Marshal(watcher)
				require.NoError(b, err)
				summary = reports[0].Summary
			}
			measure()
			for f.mu.Lock(); f.waiting < canaries; {
				f.changed.Wait()
			}
			f.mu.Unlock()

			cpu, stableLines := cpuSeconds(), f.stableLines.Load()
			for b.Loop() {
				f.advance(canaries)
				measure()
			}
			var stats runtime.MemStats
			runtime.ReadMemStats(&stats)
			b.Log(summary)
			b.ReportMetric((cpuSeconds()-cpu)/float64(b.N), "cpu-s/op")
			b.ReportMetric(float64(stats.Sys)/(1<<20), "process-MiB")
			b.ReportMetric(float64(len(memory))/(1<<10), "memory-KiB")
			b.ReportMetric(100*float64(f.stableLines.Load()-stableLines)/float64(b.N*interval*linesPerSecond*(100-canaries)), "stable-%-read")
		})
	}
}
