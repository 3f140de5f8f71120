package releases

import (
	"math/rand/v2"
	"slices"
	"sort"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
)

type line struct {
	at   time.Time
	text string
}

// stream is one kind of entry in a pod's log. It comes at set times, or at random with the pod's work.
type stream struct {
	level level
	// message has # in place of an id.
	message string
	trace   bool
	times   []time.Time
	// rate is in entries a second at the usual load.
	rate   float64
	during span
}

// rareErrors are the long tail that every version has. A pod logs one of them about twice an hour,
// so a good canary sometimes logs one that no stable pod has.
var rareErrors = []string{
	"client closed the connection", "lock on order # expired", "deadlock detected, transaction rolled back", "cannot parse the header Accept-Language",
	"cache node did not answer", "stock of item # went negative", "webhook # was refused", "token refresh raced with logout",
	"image # is corrupt", "currency table is stale", "duplicate key in ledger", "mail server deferred message #",
}

func (w *World) usualStreams(p *Pod) []stream {
	always, started := since(p.Created), []time.Time{p.lastRun().started.Add(time.Second)}
	streams := []stream{
		{message: "listening on port 8080", times: started},
		{message: "handled order # in 12 ms", rate: w.Service.Lines, during: always},
		{level: warning, message: "slow query for customer #", rate: 0.005, during: always},
		{level: failure, message: "payment # timed out", rate: 0.008 * p.errors, during: always},
	}
	for rank, message := range rareErrors {
		streams = append(streams, stream{level: failure, message: message, trace: rank%3 == 2, rate: 1.0 / 1800 / 3.1 / float64(rank+1), during: always})
	}
	if w.coldCache {
		streams = append(streams, stream{level: failure, message: "cache is cold, loading from the database", times: started})
	}
	return streams
}

func addStream(pods []*Pod, s stream) {
	for _, pod := range pods {
		pod.streams = append(pod.streams, s)
	}
}

// writeLog brings the pod's log up to a time, a minute at once.
func (p *Pod) writeLog(until time.Time) {
	for p.logged = later(p.logged, later(p.Created, p.rotated)); !p.logged.After(until); p.logged = p.logged.Add(time.Minute) {
		minute, random := span{p.logged, p.logged.Add(time.Minute)}, p.randomFor("log", p.logged)
		var entries []line
		for _, s := range p.streams {
			for _, at := range p.timesOf(s, minute, random) {
				message := strings.Replace(s.message, "#", strconv.Itoa(10000+random.IntN(90000)), 1)
				entries = append(entries, line{at, p.world.Service.Format(s.level, message, s.trace)})
			}
		}
		for _, run := range p.runs {
			if at := run.ended.Add(-time.Millisecond); minute.has(at) && run.lastWords != "" {
				entries = append(entries, line{at, p.world.Service.Format(failure, run.lastWords, true)})
			}
		}
		slices.SortStableFunc(entries, func(a, b line) int { return a.at.Compare(b.at) })
		for _, entry := range entries {
			for text := range strings.SplitSeq(entry.text, "\n") {
				p.log = append(p.log, line{entry.at, entry.at.Format("2006-01-02T15:04:05.000000000Z ") + text + "\n"})
			}
		}
	}
}

func (p *Pod) timesOf(s stream, minute span, random *rand.Rand) (times []time.Time) {
	for _, at := range s.times {
		if minute.has(at) && p.Running(at) {
			times = append(times, at)
		}
	}
	// Entries are drawn at the highest load, and thinned to the load at their time.
	const highestLoad = 1.2
	for range poisson(s.rate*highestLoad*time.Minute.Seconds(), random) {
		at := minute.from.Add(time.Duration(random.Int64N(int64(time.Minute))))
		if s.during.has(at) && random.Float64()*highestLoad < p.load(at) {
			times = append(times, at)
		}
	}
	return times
}

// serveLog answers as the kubelet does.
func (p *Pod) serveLog(options *corev1.PodLogOptions, now time.Time) string {
	p.writeLog(now)
	restarts := p.restarts(now)
	if options.Previous && p.Running(now) {
		restarts--
	}
	if restarts < 0 {
		return ""
	}
	run := p.runs[restarts]
	from := func(t time.Time) int {
		return sort.Search(len(p.log), func(i int) bool { return !p.log[i].at.Before(t) })
	}
	end := min(from(run.ended), from(now))
	start := from(run.started)
	if options.TailLines != nil {
		start = max(start, end-int(*options.TailLines))
	}
	if options.SinceTime != nil {
		start = max(start, from(options.SinceTime.Time))
	}
	var text strings.Builder
	for _, line := range p.log[min(start, end):end] {
		if !options.Timestamps {
			_, line.text, _ = strings.Cut(line.text, " ")
		}
		if text.WriteString(line.text); options.LimitBytes != nil && int64(text.Len()) >= *options.LimitBytes {
			return text.String()[:*options.LimitBytes]
		}
	}
	return text.String()
}
