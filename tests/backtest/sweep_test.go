//go:build e2e

// Package backtest plays sweeps against a real Prometheus, and reads their pages in Chromium.
// `go test -artifacts` keeps the pages and their screenshots.
package backtest

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/assay/assay/tests/testenv"
	"github.com/assay/assay/tests/ui"
)

const hostile = `<img src=x>`

var start = time.Now().UTC().Add(-5 * 24 * time.Hour).Truncate(24 * time.Hour)

// version serves 1,000 requests a minute from an hour after start, of which some fail.
type version struct {
	hash, outcome           string
	hour, minutes, failures int
}

var (
	stable   = version{hash: "stable", minutes: 48 * 60, failures: 1}
	canaries = []version{
		{"forgotten", "good", -30, 0, 0},
		{"calm", "good", 2, 30, 1},
		{"noisy", "good", 4, 30, 20},
		{"mild", "bad", 6, 30, 40},
		{"rolledback", "bad", 8, 6, 300},
	}
)

func prometheus(t *testing.T) (url string) {
	var samples strings.Builder
	for _, v := range append(canaries, stable) {
		for code, rate := range map[int]int{200: 1000 - v.failures, 500: v.failures} {
			for minute := range v.minutes {
				at := start.Add(time.Duration(60*v.hour+minute-2) * time.Minute)
				fmt.Fprintf(&samples, "requests_total{hash=%q,code=\"%d\"} %d %d\n", v.hash, code, rate*minute, at.Unix())
			}
		}
	}
	data, address := t.TempDir(), testenv.FreeAddress(t)
	testenv.Output(t, testenv.Command(testenv.Need(t, "promtool"), "tsdb", "create-blocks-from", "openmetrics", "--max-block-duration", "72h",
		write(t, samples.String()+"# EOF\n"), data))
	testenv.Start(t, testenv.Need(t, "prometheus"), "--config.file", os.DevNull, "--storage.tsdb.path", data, "--web.listen-address", address).
		AwaitReady(testenv.Answers("http://" + address + "/-/ready"))
	return "http://" + address
}

func write(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "input.yaml")
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func releases(t *testing.T) string {
	var file strings.Builder
	for _, v := range canaries {
		from := start.Add(time.Duration(v.hour) * time.Hour)
		fmt.Fprintf(&file, "- {name: %s, from: %s, to: %s, outcome: %s, args: {canary-hash: %[1]s}}\n",
			v.hash, from.Format("2006-01-02 15:04:05 -0700"), from.Add(25*time.Minute).Format("2006-01-02T15:04Z"), strings.ToUpper(v.outcome))
	}
	return write(t, file.String())
}

func template(t *testing.T, query, condition string) string {
	rates := strings.NewReplacer(
		"ERRORS", `sum(rate(requests_total{hash="{{args.canary-hash}}",code="500"}[3m]))`,
		"SUCCESSES", `sum(rate(requests_total{hash="{{args.canary-hash}}",code="200"}[3m]))`,
		"REQUESTS", `sum(rate(requests_total{hash="{{args.canary-hash}}"}[3m]))`,
		"STABLE", `sum(rate(requests_total{hash="stable"}[3m]))`)
	return write(t, fmt.Sprintf(`{apiVersion: argoproj.io/v1alpha1, kind: AnalysisTemplate, metadata: {name: error-rate}, spec: {
  args: [{name: canary-hash, value: stable}, {name: limit, value: "0.05"}, {name: service, value: %q}, {name: token, valueFrom: {secretKeyRef: {name: a, key: b}}}],
  metrics: [{name: errors, interval: 1m, count: 20, failureLimit: 2, successCondition: %q, provider: {prometheus: {query: %q}}}]}}`,
		hostile, condition, rates.Replace(query)))
}

func TestSweeps(t *testing.T) {
	url := prometheus(t)
	backtest := func(t *testing.T, args ...string) string {
		output, err := testenv.Command(testenv.Binary(t), append([]string{"backtest", "--providers-prometheus-address", url, "--arg", "token=hunter2"}, args...)...).Output()
		require.NoError(t, err, "%s", output)
		return string(output)
	}

	t.Run("an early rollback is caught only by the thresholds that it broke", func(t *testing.T) {
		for _, c := range []struct{ query, condition string }{
			{"ERRORS / REQUESTS", "result[0] < {{args.limit}}"},
			{"ERRORS / REQUESTS", "len(result) > 0 && result[0] < {{args.limit}}"},
			{"scalar(ERRORS / REQUESTS)", "result < {{args.limit}}"},
			{"SUCCESSES / REQUESTS or vector(0)", "1 - result[0] < {{args.limit}}"},
			{"(SUCCESSES / REQUESTS or vector(0)) * (STABLE > bool 0)", "1 - result[0] < {{args.limit}}"},
		} {
			var review struct {
				Tallies []struct {
					Bad, Good struct{ Stopped []string }
					NoData    []string
				}
			}
			output := backtest(t, template(t, c.query, c.condition), "--releases", releases(t), "--sweep", "limit=0.01,0.1,0.99", "-o", "json")
			require.NoError(t, json.Unmarshal([]byte(output), &review))
			assert.Equal(t, "[{{[mild rolledback]} {[noisy]} [forgotten]} {{[rolledback]} {[]} [forgotten]} {{[]} {[]} [forgotten rolledback]}]",
				fmt.Sprint(review.Tallies), "%+v", c)
		}
	})

	browser, file := ui.NewBrowser(t), template(t, "ERRORS / REQUESTS", "result[0] < {{args.limit}}")
	texts := func(selector string) []string {
		return ui.Eval[[]string](browser, `[...document.querySelectorAll("`+selector+`")].map(e => e.innerText.trim().replace(/\s+/g, " "))`)
	}
	// open checks what holds for every page, and leaves it open at the width of a desktop.
	open := func(name string, args ...string) (text string) {
		page := filepath.Join(t.ArtifactDir(), name+".html")
		t.Log(backtest(t, append(args, file, "--report", page)...))
		browser.Open("file://" + page)
		for _, width := range []int64{400, 1100} {
			ui.Do(browser, chromedp.EmulateViewport(width, 1100))
			assert.LessOrEqual(t, ui.Eval[int64](browser, `document.documentElement.scrollWidth`), width, name)
			assert.LessOrEqual(t, ui.Eval[float64](browser, `Math.max(0, ...[...document.querySelectorAll(".cell, td")].map(e => e.getBoundingClientRect().right))`),
				float64(width), "%s hides a verdict", name)
			require.NoError(t, os.WriteFile(fmt.Sprintf("%s-%d.png", page, width), ui.Do(browser, chromedp.CaptureScreenshot()), 0o600))
		}
		assert.Contains(t, texts("header code"), "service="+hostile, name)
		assert.Empty(t, texts("img, script"), name)
		assert.Contains(t, texts(".verdicts dt"), "∅ NoData", name)
		text = browser.AwaitText()
		assert.NotContains(t, text, "hunter2", name)
		return text
	}

	assert.Contains(t, open("releases", "--releases", releases(t)), "canary-hash=rolledback")
	open("sweep", "--releases", releases(t), "--sweep", "limit=0.01,0.03,0.99")
	assert.Equal(t, []string{
		"0.01 2 of 2 1 of 3 1 stopped (noisy) 1 NoData (forgotten)",
		"0.03 2 of 2 2 of 3 1 NoData (forgotten)",
		"0.99 0 of 2 1 missed (mild) 1 NoData (rolledback) 2 of 3 1 NoData (forgotten)",
	}, texts(".scores tbody tr"))

	// The period begins a day before the history does.
	period := []string{"--from", start.Add(-24 * time.Hour).Format(time.RFC3339), "--to", start.Add(47 * time.Hour).Format(time.RFC3339), "--every", "1h"}
	assert.NotContains(t, strings.ToLower(open("period-sweep", append(period, "--sweep", "limit=0.0005,0.01")...)), "release")
	assert.Equal(t, []string{"0.0005 47 of 71 24 NoData", "0.01 0 of 71 47 passed 24 NoData"}, texts(".scores tbody tr"))

	assert.NotContains(t, open("period", period...), "would have stopped")
	assert.Equal(t, []string{"00:00", "03:00", "06:00", "09:00", "12:00", "15:00", "18:00", "21:00"}, texts(".tick"))
	left := func(selector string) float64 {
		return ui.Eval[float64](browser, `document.querySelector("`+selector+`").getBoundingClientRect().left`)
	}
	sixOClock := start.Add(30 * time.Hour).Format(time.RFC3339)
	assert.InDelta(t, left(".tick:nth-child(4)"), left(".cell[title^='"+sixOClock+"']"), 1, "the axis stands over its runs")
}
