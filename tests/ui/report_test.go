//go:build e2e

package ui_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/assay/assay/tests/testenv"
	"github.com/assay/assay/tests/ui"
)

func TestTheReportInABrowser(t *testing.T) {
	t.Parallel()
	errorRate := `{name: error-rate, interval: 200ms, count: 4, failureLimit: 1, successCondition: result < 0.05, provider: {web: {url: BACKEND/PATH}}}`
	before, _ := ui.Release(t, dev, release("reported", 1, strings.Replace(errorRate, "PATH", "steady", 1)))
	require.Zero(t, verdict(t, before))
	id, _ := ui.Release(t, dev, release("reported", 2,
		`{name: HOSTILE, interval: 1h, failureLimit: 9, successCondition: 'result == "fine"', provider: {web: {url: BACKEND/hostile, jsonPath: "{$}"}}}`,
		`{name: plain, provider: {web: {url: BACKEND/hostile}}}`,
		strings.Replace(errorRate, "PATH", "rising", 1)))
	require.Equal(t, 1, verdict(t, id))
	var page string
	testenv.Eventually(t, "the previous run in the report", func() bool {
		page = testenv.Output(t, testenv.Command(testenv.Binary(t), "report", id, "--temporal-address", dev.Address))
		return strings.Contains(page, "Previous run")
	})
	file := filepath.Join(t.TempDir(), "report.html")
	require.NoError(t, os.WriteFile(file, []byte(page), 0o600))

	browser := ui.NewBrowser(t)
	browser.Open("file://" + file)
	top := func(selector string) []float64 {
		return ui.Eval[[]float64](browser, `[...document.querySelector(".metric").querySelectorAll("`+selector+`")].map(e => e.getBoundingClientRect()).map(r => (r.top + r.bottom) / 2)`)
	}

	assert.Contains(t, ui.Eval[string](browser, `document.querySelector("header").innerText`), "measured 0.08, so successCondition (result < 0.05) is false")
	assert.Equal(t, "error-rate", ui.Eval[string](browser, `document.querySelector(".metric .name").innerText`), "the cause comes first")
	threshold, failed, passed, previous := top(".threshold line"), top(".mark.Failed circle"), top(".mark.Successful circle"), top(".before")
	require.Equal(t, []int{1, 2, 2, 1}, []int{len(threshold), len(failed), len(passed), len(previous)})
	assert.IsIncreasing(t, []float64{failed[1], failed[0], threshold[0], passed[1], passed[0], previous[0]}, "0.08, 0.06, 0.05, 0.04, 0.02 and 0.01, from the top down")

	assert.Contains(t, ui.Eval[[]string](browser, `[...document.querySelectorAll(".metric .name")].map(e => e.innerText)`), hostile)
	assert.Contains(t, ui.Eval[[]string](browser, `[...document.querySelectorAll("details code")].map(e => e.textContent)`), hostile)
	assert.Zero(t, ui.Eval[int](browser, `document.querySelectorAll("img, script, link, [src], [onerror]").length`), "nothing is planted, and nothing fetched")
	assert.Equal(t, "Failed: shop/reported-2-1", ui.Do(browser, chromedp.Title()))

	ui.Do(browser, chromedp.EmulateViewport(400, 800))
	assert.LessOrEqual(t, ui.Eval[int](browser, `document.documentElement.scrollWidth`), 400, "it fits a phone")
}

func TestThePageNamesTheValueThatDecided(t *testing.T) {
	t.Parallel()
	health := `{"checks":[` + strings.Repeat(`{"name":"db","status":"UP"},`, 700) + `{"name":"a<b"}],"status":"DOWN"}`
	for name, c := range map[string]struct {
		condition, reply, last string
		// threshold labels the line that the cross must lie beyond, and above says on which side.
		threshold string
		above     bool
	}{
		"text":     {condition: `result.status == "UP"`, reply: health, last: `status: "DOWN"`},
		"fields":   {`result.errorRate < 0.05 && result.p99 < 500`, `{"errorRate":0.01,"p99":950}`, "p99: 950", "succeeds < 500", true},
		"items":    {`all(result, # < 500 && # > 1)`, `[300,0.5,400]`, "result[1]: 0.5", "succeeds > 1", false},
		"rounding": {`result >= 0.99999`, `0.99996`, "0.99996", "succeeds >= 0.99999", false},
	} {
		t.Run(name, func(t *testing.T) {
			id, _ := ui.Release(t, dev, release("decided-"+name, 1,
				fmt.Sprintf(`{name: check, successCondition: %q, provider: %s}`, c.condition, replying(t, c.reply))))
			require.Equal(t, 1, verdict(t, id))
			assert.Contains(t, testenv.Output(t, testenv.Command(testenv.Binary(t), "get", id, "--temporal-address", dev.Address)), "  "+c.last+"  ")

			browser := ui.NewBrowser(t)
			browser.Open(pages.Link(id))
			assertReadable(t, browser)
			assert.Equal(t, c.last, ui.Eval[string](browser, `document.querySelector(".summary code").innerText`))
			assert.NotContains(t, browser.AwaitText(), `\u003c`)
			require.Equal(t, 1, ui.Eval[int](browser, `document.querySelectorAll(".mark.Failed").length`), "only the value that decided has a cross")
			if c.threshold != "" {
				above := ui.Eval[float64](browser, fmt.Sprintf(`{
					const cross = document.querySelector(".mark.Failed");
					const threshold = [...cross.closest("figure").querySelectorAll(".threshold")].find(e => e.textContent == %q);
					threshold.querySelector("line").y1.baseVal.value - cross.y.baseVal.value
				}`, c.threshold))
				assert.NotZero(t, above)
				assert.Equal(t, c.above, above > 0)
			}
		})
	}
}
