//go:build e2e

package ui_test

import (
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/assay/assay/internal/temporal/contract"
	"github.com/assay/assay/internal/temporal/runs"
	"github.com/assay/assay/tests/testenv"
	"github.com/assay/assay/tests/ui"
)

// planted counts what the hostile text has made, in the page and its frames.
const planted = ui.Documents + `.flatMap(d => [...d.querySelectorAll("[src$=planted], a[href$='/planted'], [onerror], strong")])
	.filter(e => e.tagName != "STRONG" || e.innerText == "planted").length`

func TestANewcomerReadsARunInTheTemporalUI(t *testing.T) {
	t.Parallel()
	const steady = `{name: error-rate, interval: 1h, count: 5, failureLimit: 2, successCondition: result < 0.05, provider: {web: {url: BACKEND/steady}}}`
	const question = "Have you looked at the checkout dashboard, and is the support queue as quiet as usual?"
	passed, _ := ui.Release(t, dev, release("shown", 1, `{name: up, provider: {web: {url: BACKEND/steady}}}`))
	other, _ := ui.Release(t, dev, release("other", 1, `{name: up, successCondition: result > 1, provider: {web: {url: BACKEND/steady}}}`))
	id, page := ui.Release(t, dev, release("shown", 2, steady,
		`{name: HOSTILE, provider: {web: {url: BACKEND/hostile}}}`, `{name: gate, provider: {plugin: {assay/approval: {prompt: "`+question+`"}}}}`))
	require.Equal(t, []int{0, 1}, []int{verdict(t, passed), verdict(t, other)})
	testenv.Start(t, testenv.Binary(t), "get", id, "--watch", "--temporal-address", dev.Address).AwaitLog("Successful    0.01")
	browser := ui.NewBrowser(t)
	ui.Do(browser, chromedp.EmulateViewport(1400, 2400)) // the history draws only the rows in sight

	// While it runs: which release it is, and where each metric stands.
	browser.Open(page + "/user-metadata")
	text := browser.AwaitText("Rollout shop/shown, revision 2, step 1", "Last value", hostile, question)
	row := regexp.MustCompile(`(?m)^error-rate\t.*`).FindString(text)
	for _, cell := range []string{"Running", "1 of 5", `0 failed \(\w+ 2\)`, `0\.01`, `\d\d:\d\d:\d\d`} {
		assert.Regexp(t, cell, row, text)
	}
	assert.Zero(t, ui.Eval[int](browser, planted))

	// Once it has failed, the link on its AnalysisRun leads to the cause.
	require.NoError(t, dev.Client.SignalWorkflow(t.Context(), id, "", contract.SignalReject, contract.Decision{By: "release-team", Reason: hostile}))
	require.Equal(t, 1, verdict(t, id))
	browser.Open(runs.Link(dev.UIURL, dev.Connection.Namespace, id))
	browser.AwaitText("assessed Failed due to a rejection: rejected by release-team")
	browser.Open(page + "/user-metadata")
	browser.AwaitText("rejected by release-team: " + hostile)
	assert.Zero(t, ui.Eval[int](browser, planted))

	// The history names the metric of each activity and timer.
	browser.Open(page + "/history")
	browser.AwaitText("Timer Started")
	ui.AwaitTrue(browser, `["Timer Started", "Activity Task Scheduled|Local Activity"].every(kind =>
		[...document.querySelectorAll("tr")].some(row => new RegExp(kind).test(row.innerText) && row.querySelector("iframe")?.contentDocument?.body?.innerText.includes("error-rate")))`)
	ui.AwaitTrue(browser, ui.Documents+`.slice(1).some(d => d.body.innerText.includes("planted"))`)
	assert.Zero(t, ui.Eval[int](browser, planted))

	// The list tells failed from passed, and filters.
	list := func(query string, wanted ...string) string {
		browser.Open(dev.UIURL + "/namespaces/default/workflows?query=" + url.QueryEscape(query))
		return browser.AwaitText(wanted...)
	}
	text = list(`AssayNamespace="shop" AND AssayRollout="shown"`, id, passed)
	assert.Regexp(t, `(?i)Failed\s+`+id, text)
	assert.Regexp(t, `(?i)Completed\s+`+passed, text)
	assert.NotContains(t, text, other)
	assert.NotContains(t, list(`AssayPhase="Failed"`, id, other), passed)
}

func TestEachMeasurementShowsItsOutcomeOnTheTimeline(t *testing.T) {
	t.Parallel()
	file := filepath.Join(t.TempDir(), "release.yaml")
	require.NoError(t, os.WriteFile(file, []byte(release("timeline", 1, `{name: latency, interval: 500ms, failureLimit: 2,
		successCondition: result.p99 < 500, provider: `+replying(t, `{"errorRate":0.01,"p99":950}`)+`}`)), 0o600))
	run := testenv.Start(t, testenv.Binary(t), "run", file, "--remote", "--temporal-address", dev.Address, "--ui-url", dev.UIURL)
	require.Equal(t, 1, run.Wait(), run.Log())

	browser := ui.NewBrowser(t)
	ui.Do(browser, chromedp.EmulateViewport(1400, 1600)) // the timeline draws only the rows in sight
	browser.Open(regexp.MustCompile(regexp.QuoteMeta(dev.UIURL) + `\S+`).FindString(run.Log()))
	browser.AwaitText("latency #1 Failed: p99: 950", "latency #2 Failed: p99: 950", "latency #3 Failed: p99: 950")
	keepPicture(t, browser, "timeline")

	// The command has ended, as in the demo. The server's own worker still gives the table.
	browser.Open(ui.Eval[string](browser, `document.querySelector("a[href*=user-metadata]").href`))
	assert.Regexp(t, `(?m)^latency\tFailed\tp99: 950\t3\t`, browser.AwaitText("Last value"))
	keepPicture(t, browser, "table")
}
