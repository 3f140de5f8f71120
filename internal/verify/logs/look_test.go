package logs_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/assay/assay/internal/analysis/verifyspec"
	"github.com/assay/assay/internal/verify/logs/logstest"
	"github.com/assay/assay/internal/verify/workload"
)

var start = time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)

func at(seconds int) time.Time { return start.Add(time.Duration(seconds) * time.Second) }

// program says what a pod logs as its nth line, at a second since the canary's start. Empty is nothing.
type program func(n, second int) string

// noisy logs a known error in one line of fifty.
func noisy(n, _ int) string {
	if n%50 == 49 {
		return fmt.Sprintf("ERROR payment %d timed out", n)
	}
	return fmt.Sprintf("INFO served request %d", n)
}

func (p program) with(text string, when func(n, second int) bool) program {
	return func(n, second int) string {
		if when(n, second) {
			return text
		}
		return p(n, second)
	}
}

func every(lines int) func(int, int) bool { return func(n, _ int) bool { return n%lines == lines/2 } }

// pods log five lines a second until second 150.
func pods(name string, count, started int, p program) (list []*logstest.Pod) {
	for i := range count {
		pod := &logstest.Pod{Name: fmt.Sprint(name, i), Started: at(started)}
		for n := range 5 * (150 - started) {
			if text := p(n, started+n/5); text != "" {
				pod.Lines = append(pod.Lines, logstest.Line{At: at(started).Add(time.Duration(n) * time.Second / 5), Text: text})
			}
		}
		list = append(list, pod)
	}
	return list
}

func release(t *testing.T, body string, canary, stable []*logstest.Pod) *logstest.Release {
	t.Helper()
	config, err := verifyspec.ParseLogs([]byte(body))
	require.NoError(t, err)
	return &logstest.Release{Config: config, Canary: canary, Stable: stable}
}

// watch measures every ten seconds until a verdict that ends the metric.
func watch(t *testing.T, r *logstest.Release) workload.Result {
	t.Helper()
	return watchFrom(t, r, 10)
}

func watchFrom(t *testing.T, r *logstest.Release, first int) (result workload.Result) {
	t.Helper()
	for second := first; second <= 150 && result.Verdict != workload.Unhealthy && result.Verdict != workload.Unknown; second += 10 {
		var err error
		result, err = r.Look(at(second))
		require.NoError(t, err)
	}
	return result
}

func word(n int) string {
	return strings.Map(func(r rune) rune { return r - '0' + 'k' }, fmt.Sprint(1000+n))
}

func TestVerdicts(t *testing.T) {
	const fresh = "ERROR cart of ann@shop.example is nil"
	base, silent := program(noisy), program(func(int, int) string { return "" })
	outage := base.with("ERROR database is down", func(n, second int) bool { return second >= 60 && second < 100 && n%3 == 0 })
	coldCache := base.with("ERROR cache is cold", func(n, _ int) bool { return n < 80 && n%5 == 0 })
	named := func(text string) program {
		return func(n, second int) string { return base.with(text+word(n), every(40))(n, second) }
	}
	for name, tc := range map[string]struct {
		body           string
		canary, stable program
		canaries       int
		fails          string
	}{
		"unchanged":   {canary: base},
		"new kind":    {canary: base.with(fresh, every(100)), fails: "pod c0 logs an error that the stable pods do not (3 of 246 canary lines, 0 of 9984 stable lines): ERROR cart of <email> is nil"},
		"stray line":  {canary: base.with(fresh, func(n, _ int) bool { return n == 300 })},
		"stray burst": {canary: base.with(fresh, func(n, _ int) bool { return n >= 300 && n < 305 })},
		"retried":     {canary: base.with(fresh, func(n, _ int) bool { return n >= 305 && n < 335 })},
		"one incident": {canary: func(n, second int) string {
			return base.with("ERROR there is no user "+word(n), func(n, _ int) bool { return n >= 305 && n < 315 })(n, second)
		}},
		"more frequent": {canary: base.with("ERROR payment 1 timed out", every(8)), fails: "times as often as the stable pods"},
		"a little more": {canary: base.with("ERROR payment 1 timed out", every(100))},
		"tolerated":     {body: `{"tolerance": "9"}`, canary: base.with("ERROR payment 1 timed out", every(8))},
		"only errors":   {canary: silent.with(fresh, every(5)), stable: silent.with(fresh, every(200)), fails: "times as often"},
		"silent stable": {canary: silent.with(fresh, every(100)), stable: silent, fails: "do not"},
		"both silent":   {canary: silent, stable: silent},
		"quieter":       {canary: silent.with("ERROR payment 1 timed out", every(50))},
		"shared outage": {canary: outage, stable: outage},
		"start-up":      {canary: coldCache, stable: coldCache},
		"retries":       {canary: base.with("ERROR waiting for the database", func(n, _ int) bool { return n < 40 })},
		"every start":   {canaries: 4, canary: base.with(fresh, func(n, _ int) bool { return n == 0 }), fails: "at start-up that the stable pods did not (4 of 4 canary pods"},
		"known names":   {canary: named("ERROR there is no user "), stable: named("ERROR there is no user z")},
		"new names":     {canary: named("ERROR there is no user "), fails: "there is no user"},
		"ignored":       {body: `{"ignore": ["", "cart of"]}`, canary: base.with(fresh, every(10))},
		"fatal":         {body: `{"fatal": ["(?i)deprecated"]}`, canary: base.with("INFO Deprecated call", func(n, _ int) bool { return n == 0 }), fails: "fatal pattern"},
	} {
		t.Run(name, func(t *testing.T) {
			if tc.stable == nil {
				tc.stable = base
			}
			if tc.body == "" {
				tc.body = "{}"
			}
			result := watch(t, release(t, tc.body, pods("c", max(tc.canaries, 1), 0, tc.canary), pods("s", 4, -450, tc.stable)))
			require.Equal(t, map[bool]workload.Verdict{true: workload.Healthy, false: workload.Unhealthy}[tc.fails == ""], result.Verdict, result.Message)
			require.Contains(t, result.Message, tc.fails)
		})
	}
}

func TestRotatedStartUpIsNotHeldAgainstTheCanary(t *testing.T) {
	coldCache := program(noisy).with("ERROR cache is cold", func(n, _ int) bool { return n < 80 && n%5 == 0 })
	stable := pods("s", 4, -450, coldCache)
	for _, pod := range stable {
		pod.Lines = pod.Lines[500:]
	}
	require.Equal(t, workload.Healthy, watch(t, release(t, "{}", pods("c", 4, 0, coldCache), stable)).Verdict)
}

func TestLinesThatWereRotatedAwayAreNotTimeWithoutErrors(t *testing.T) {
	const known = "ERROR payment 1 timed out"
	huge := "INFO " + strings.Repeat("x", 1<<20)
	worse, failing := program(noisy).with(known, every(5)), program(func(int, int) string { return "" }).with(known, every(4))
	for name, tc := range map[string]struct {
		canary, stable program
		rotated        string
		second         int
		want           workload.Verdict
	}{
		"a worse canary":          {worse, noisy, "c", 120, workload.Unhealthy},
		"one past the byte bound": {worse.with(huge, func(n, _ int) bool { return n >= 15 && n < 24 }), noisy, "c", 120, workload.Unhealthy},
		"an unchanged canary":     {failing, failing, "s", 145, workload.Healthy},
	} {
		r := release(t, "{}", pods("c", 1, 0, tc.canary), pods("s", 4, -5, tc.stable))
		for _, pod := range slices.Concat(r.Canary, r.Stable) {
			if strings.HasPrefix(pod.Name, tc.rotated) {
				pod.Rotated = at(tc.second)
			}
		}
		_, err := r.Look(at(5))
		require.NoError(t, err)
		result := watchFrom(t, r, 150)
		assert.Equal(t, tc.want, result.Verdict, "%s: %s", name, result.Message)
	}
}

func TestARotationIsNamedOnceAndARestartIsNone(t *testing.T) {
	const whole = "no new or clearly more frequent error in 2 lines of the canary and 0 of the stable pods"
	for name, tc := range map[string]struct {
		change func(*logstest.Pod)
		says   string
	}{
		"quiet":     {func(*logstest.Pod) {}, whole},
		"restarted": {func(p *logstest.Pod) { p.Previous, p.Lines, p.Started = p.Lines[:1], p.Lines[1:], at(35) }, whole},
		"rotated":   {func(p *logstest.Pod) { p.Rotated = at(35) }, whole + "; 1 read found the log rotated, and missed the last lines of the old file"},
	} {
		pod := &logstest.Pod{Name: "c", Started: start, Lines: []logstest.Line{{At: at(25), Text: "INFO served"}, {At: at(75), Text: "INFO served"}}}
		r := release(t, "{}", []*logstest.Pod{pod}, nil)
		_, err := r.Look(at(30))
		require.NoError(t, err)
		tc.change(pod)
		require.Equal(t, tc.says, watchFrom(t, r, 40).Message, name)
	}
}

// Each measurement starts from the stored state, as it does on another worker.
func TestEachLineCountsOnce(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pod := &logstest.Pod{Name: "c", Started: start}
	for now := at(2); now.Before(at(60)); now = now.Add(time.Duration(random.IntN(3)*random.IntN(300)) * time.Millisecond) {
		pod.Lines = append(pod.Lines, logstest.Line{At: now, Text: "INFO served"})
	}
	r := release(t, "{}", []*logstest.Pod{pod}, nil)
	for now := at(1); now.Before(at(50)); now = now.Add(time.Duration(random.IntN(2500)) * time.Millisecond) {
		_, err := r.Look(now)
		require.NoError(t, err)
	}
	lines := len(pod.Lines) + 1
	pod.Previous, pod.Started, pod.Lines = pod.Lines, at(61), []logstest.Line{{At: at(70), Text: "INFO again"}}
	for _, second := range []int{90, 100} {
		result, err := r.Look(at(second))
		require.NoError(t, err)
		require.Contains(t, result.Message, fmt.Sprintf(" in %d lines ", lines))
	}
}

func TestUnreadLogsNeverPass(t *testing.T) {
	r := release(t, "{}", pods("c", 2, 0, noisy), pods("s", 1, -100, noisy))
	r.Canary[1].Err = errors.New("the node is down")
	result := watch(t, r)
	require.Equal(t, workload.Waiting, result.Verdict)
	require.Equal(t, "the log of container app in pod c1 cannot be read: the node is down", result.Message)

	r.Canary[0].Err = r.Canary[1].Err
	_, err := r.Look(at(160))
	require.ErrorContains(t, err, "cannot be read")

	r.Canary[0].Err, r.Canary[1].Err = nil, nil
	result, err = r.Look(at(170))
	require.NoError(t, err)
	require.Contains(t, result.Message, "1490 lines of the canary")
}

func TestErrorsWithNoStablePodsAreInconclusive(t *testing.T) {
	require.Equal(t, workload.Unknown, watch(t, release(t, "{}", pods("c", 1, 0, noisy), nil)).Verdict)
}

func TestBoundsAreNamed(t *testing.T) {
	manyKinds := func(n, _ int) string { return "ERROR " + word(n) + " " + word(n/2) }
	r := release(t, "{}", pods("c", 1, 0, manyKinds), pods("s", 1, -450, manyKinds))
	result := watch(t, r)
	require.Equal(t, workload.Healthy, result.Verdict, result.Message)
	require.Contains(t, result.Message, "too many kinds")
	require.Less(t, len(r.Carry), 30<<10)

	huge := &logstest.Pod{Name: "c", Started: start, Lines: slices.Repeat([]logstest.Line{{At: at(5), Text: "INFO " + strings.Repeat("x", 1<<20)}}, 9)}
	require.Contains(t, watch(t, release(t, "{}", []*logstest.Pod{huge}, nil)).Message, "1 read met the bound of 8192 KiB")
}

func TestStateHoldsNoWordOfAPassingLog(t *testing.T) {
	r := release(t, "{}", pods("c", 1, 0, noisy), pods("s", 4, -450, noisy))
	require.Equal(t, workload.Healthy, watch(t, r).Verdict)
	require.NotContains(t, string(r.Carry), "payment")
}

func TestBadBodies(t *testing.T) {
	for body, says := range map[string]string{
		`{"ignor": []}`: "ignore", `{"fatal": ["("]}`: "fatal[0] is not a regular expression", `{"ignore": ["a|"]}`: "every line",
		`{"tolerance": -1}`: "from 0 to 100", `{"stable": "a=b"}`: "canary is empty", `{"canary": "a in"}`: "label selector", `[]`: "write {}",
		`{"tolerance": "2x"}`: "tolerance must be a number",
	} {
		_, err := verifyspec.ParseLogs([]byte(body))
		require.ErrorContains(t, err, says, body)
	}
}
