package backtest

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/assay/assay/api/v1alpha1"
	"github.com/assay/assay/internal/cli/backtest/past"
	"github.com/assay/assay/internal/inspect/view"
	"github.com/assay/assay/internal/measure/providers"
)

// releaseServer answers with the error rate of the hash in the query, and counts the queries. It has no series of
// the hash "gone", for which a query with vector(0) still gives a number.
type releaseServer struct {
	sync.Mutex
	asked map[string]int
	// downFor is a hash whose queries get a 503.
	downFor string
}

func (s *releaseServer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	query, series := r.FormValue("query"), ""
	s.Lock()
	defer s.Unlock()
	s.asked[query+r.FormValue("time")]++
	if s.downFor != "" && strings.Contains(query, s.downFor) {
		w.WriteHeader(http.StatusServiceUnavailable)
		return
	}
	for hash, rate := range map[string]float64{"calm": 0.001, "noisy": 0.02, "mild": 0.04, "broken": 0.3} {
		if strings.Contains(query, hash) {
			series = fmt.Sprintf(`{"metric":{},"value":[0,"%g"]}`, rate)
		}
	}
	if series == "" && strings.Contains(query, "vector(0)") {
		series = `{"metric":{},"value":[0,"0"]}`
	}
	_, _ = fmt.Fprintf(w, `{"status":"success","data":{"resultType":"vector","result":[%s]}}`, series)
}

func reviewOptions(t *testing.T, sweep Sweep) (ReviewOptions, *releaseServer) {
	const metrics = `
- {name: errors, interval: 1m, count: 10, successCondition: "result[0] < {{args.limit}}",
   provider: {prometheus: {address: ADDRESS, query: 'sum(errors{hash="{{args.hash}}"}) or vector(0)'}}}
args: [{name: hash, value: calm}, {name: limit, value: "0.05"}]`
	server := &releaseServer{asked: map[string]int{}}
	options := ReviewOptions{Options: optionsFor(t, server.ServeHTTP, metrics, Period{From: at(0), To: at(24)}), Sweep: sweep}
	options.Build = func(args map[string]string) (*v1alpha1.AnalysisRun, providers.SecretReader, error) {
		run := options.Run.DeepCopy()
		for name, value := range args {
			run.Spec.Args = append(run.Spec.Args, v1alpha1.Argument{Name: name, Value: &value})
		}
		return run, options.Secrets, nil
	}
	for i, release := range [][2]string{{"gone", "good"}, {"calm", "good"}, {"noisy", "good"}, {"mild", "bad"}, {"broken", "bad"}} {
		options.Releases = append(options.Releases, past.Release{
			Name: release[0], From: at(float64(i)), To: at(float64(i) + 0.5), Outcome: past.Outcome(release[1]), Args: map[string]string{"hash": release[0]},
		})
	}
	return options, server
}

func review(t *testing.T, options ReviewOptions) (*Review, string) {
	review, err := PlayReleases(t.Context(), options)
	require.NoError(t, err)
	var text strings.Builder
	require.NoError(t, review.WriteText(&text, view.Style{}))
	return review, text.String()
}

func TestEachReleaseIsSetBesideWhatHappened(t *testing.T) {
	options, _ := reviewOptions(t, Sweep{})
	options.Releases[2].To = options.Releases[2].From.Add(3 * time.Minute)
	result, text := review(t, options)
	require.Equal(t, []Tally{{
		Good:   Fates{Passed: []string{"calm"}, Undecided: []string{"noisy"}},
		Bad:    Fates{Passed: []string{"mild"}, Stopped: []string{"broken"}},
		NoData: []string{"gone"},
	}}, result.Tallies)
	require.Regexp(t, `gone +\S+ +good +∅ NoData\n`, text)
	require.Regexp(t, `mild +2026-03-17T03:00:00Z +bad +✔ Successful +missed\n`, text)
	require.Contains(t, text, "✖ broken  Metric \"errors\" assessed Failed")
	require.Contains(t, text, "∅ gone  Prometheus has no series")
	require.Regexp(t, `1 of 2 +1 missed \(mild\) +1 of 3 +1 NoData \(gone\), 1 Unfinished \(noisy\)\n`, text)
	require.Equal(t, Args{"limit": "0.05"}, result.Args)
	require.Equal(t, Args{"hash": "mild"}, result.Releases[3].Args)
}

func TestASweepFetchesEachQueryOnce(t *testing.T) {
	options, server := reviewOptions(t, Sweep{Arg: "limit", Values: []string{"0.01", "0.03", "0.05", "0.5"}})
	_, text := review(t, options)
	require.Contains(t, text, `
  limit  Bad caught  Not caught               Good passed  Not passed
  0.01   2 of 2                               1 of 3       1 stopped (noisy), 1 NoData (gone)
  0.03   2 of 2                               2 of 3       1 NoData (gone)
  0.05   1 of 2      1 missed (mild)          2 of 3       1 NoData (gone)
  0.5    0 of 2      2 missed (mild, broken)  2 of 3       1 NoData (gone)
`)
	require.GreaterOrEqual(t, len(server.asked), 50)
	for query, times := range server.asked {
		require.Equal(t, 1, times, query)
	}
}

func TestATemplateThatOutlastsItsReleasesCatchesNone(t *testing.T) {
	options, _ := reviewOptions(t, Sweep{Arg: "limit", Values: []string{"0.5"}})
	for i := range options.Releases {
		options.Releases[i].To = options.Releases[i].From.Add(3 * time.Minute)
	}
	_, text := review(t, options)
	require.Regexp(t, `0.5 +0 of 2 +2 Unfinished \(mild, broken\) +0 of 3 `, text)
	require.Contains(t, text, "The template takes longer than some releases lasted")
}

func TestBackgroundAnalysisEndsWithItsRelease(t *testing.T) {
	options, _ := reviewOptions(t, Sweep{Arg: "limit", Values: []string{"0.5"}})
	for i := range options.Releases {
		options.Releases[i].To, options.Releases[i].Background = options.Releases[i].From.Add(3*time.Minute), true
	}
	result, _ := review(t, options)
	require.Equal(t, Fates{Passed: []string{"mild", "broken"}}, result.Tallies[0].Bad)
}

func TestAnOutageOfPrometheusIsNoCatch(t *testing.T) {
	options, server := reviewOptions(t, Sweep{})
	server.downFor = "mild"
	result, text := review(t, options)
	require.Equal(t, Fates{Stopped: []string{"broken"}, Undecided: []string{"mild"}}, result.Tallies[0].Bad)
	require.Regexp(t, `1 of 2 +1 Error \(mild\)`, text)
}

func TestASweepOfAPeriod(t *testing.T) {
	options, _ := reviewOptions(t, Sweep{Arg: "limit", Values: []string{"0.0001", "0.01"}})
	options.Releases, options.Period.Every = nil, 6*time.Hour
	_, text := review(t, options)
	require.Regexp(t, `limit +Stopped +Not stopped\n +0.0001 +4 of 4\n +0.01 +0 of 4 +4 passed\n`, text)
	require.NotContains(t, strings.ToLower(text), "release")
}

func TestTheReportsOfASweep(t *testing.T) {
	options, _ := reviewOptions(t, Sweep{Arg: "limit", Values: []string{"0.01", "0.5"}})
	options.Releases[2].Name = "<b>noisy\x1b[2J"
	result, _ := review(t, options)
	for name, want := range map[string]string{"r.html": `<div class="wrong" style="flex: 2">`, "r.md": "2 missed (mild, broken)", "r.xml": "backtest of mild with limit=0.5"} {
		path := filepath.Join(t.TempDir(), name)
		require.NoError(t, result.WriteReport(path))
		content, err := os.ReadFile(path)
		require.NoError(t, err)
		require.Contains(t, string(content), want)
		require.Contains(t, string(content), "A run with NoData counts as neither")
		require.NotContains(t, string(content), "\x1b")
		require.Equal(t, name == "r.md", strings.Contains(string(content), "<b>noisy"), name)
	}
}

func TestParseSweep(t *testing.T) {
	sweep, err := ParseSweep("limit=0.1, 0.2,0.1,")
	require.NoError(t, err)
	require.Equal(t, Sweep{Arg: "limit", Values: []string{"0.1", "0.2"}}, sweep)
	for _, text := range []string{"", "limit", "limit=", "=1,2"} {
		_, err := ParseSweep(text)
		require.ErrorContains(t, err, "--sweep takes", text)
	}
}
