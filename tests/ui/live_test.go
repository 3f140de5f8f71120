//go:build e2e

package ui_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"sync/atomic"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/assay/assay/internal/temporal/contract"
	"github.com/assay/assay/tests/ui"
)

const timedGate = `{name: gate, provider: {plugin: {assay/approval: {prompt: "Is p99 < 300 ms on the dashboard?", timeout: 1h}}}}`

// faultyProxy passes a link on while status is zero, and else answers with that status itself.
func faultyProxy(t *testing.T, link string) (proxied string, status *atomic.Int64) {
	target, err := url.Parse(link)
	require.NoError(t, err)
	status = &atomic.Int64{}
	behind := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: target.Scheme, Host: target.Host})
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if code := status.Load(); code != 0 {
			http.Error(w, "<h1>The proxy's own page</h1>", int(code))
		} else {
			behind.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(proxy.Close)
	return proxy.URL + target.Path, status
}

func TestALivePageKeepsItsReadersPlaceAndOutlastsFaults(t *testing.T) {
	t.Parallel()
	id, _ := ui.Release(t, dev, release("live", 1, `{name: ticking, interval: 1s, successCondition: result < 1, provider: {web: {url: BACKEND/steady}}}`, timedGate))
	link, status := faultyProxy(t, pages.Link(id))
	browser := ui.NewBrowser(t)
	browser.Open(link)
	text := browser.AwaitText("Is p99 < 300 ms on the dashboard?", "assay approve "+id, "assay reject "+id, "Succeeds if", "Measurements:")
	assert.Regexp(t, `With no answer by \d{4}-\d\d-\d\d \d\d:\d\d:\d\d UTC, it ends Inconclusive`, text)
	ui.AwaitTrue(browser, `document.querySelector(".rows code")?.textContent == "0.01"`)
	assertReadable(t, browser)
	assert.False(t, ui.Eval[bool](browser, `document.body.append(Object.assign(document.createElement("script"), {text: "window.ran = true"})); "ran" in window`),
		"the policy allows no other script")

	ui.Do(browser, chromedp.EmulateViewport(360, 400))
	const place = `JSON.stringify([opened.isConnected, opened.open, document.activeElement.parentNode == opened, String(getSelection()),
		Math.round(opened.getBoundingClientRect().top), opened.querySelector(".scroll").scrollLeft])`
	before := ui.Eval[string](browser, `
		window.opened = document.querySelector(".measurements");
		opened.querySelector("summary").focus();
		getSelection().selectAllChildren(opened.querySelector(".rows code"));
		opened.querySelector(".scroll").scrollLeft = 50;
		opened.scrollIntoView();`+place)
	require.Regexp(t, `^\[true,true,true,"0.01",-?\d+,50\]$`, before)
	awaitMoreRows := func() {
		const rows = `opened.querySelectorAll("tr").length`
		ui.AwaitTrue(browser, fmt.Sprint(rows, " > ", ui.Eval[int](browser, rows), ` && document.getElementById("stale").hidden`))
	}
	awaitMoreRows()
	assert.Equal(t, before, ui.Eval[string](browser, place))

	for _, fault := range []struct {
		status int64
		says   string
	}{{http.StatusBadGateway, "502"}, {http.StatusTooManyRequests, "429"}, {http.StatusOK, "such as a login"}} {
		status.Store(fault.status)
		ui.AwaitTrue(browser, fmt.Sprintf(`!stale.hidden && stale.innerText.includes(%q)`, fault.says))
	}
	status.Store(0)
	awaitMoreRows()
	assert.Equal(t, before, ui.Eval[string](browser, place))

	// The verdict moves the failed metric to the top, and ends the updates.
	require.NoError(t, dev.Client.SignalWorkflow(t.Context(), id, "", contract.SignalReject, contract.Decision{By: "release-team"}))
	ui.AwaitTrue(browser, `document.title == "Failed: shop/live-1-1" && !document.querySelector("[data-live]")`)
	assert.True(t, ui.Eval[bool](browser, `opened.isConnected && opened.open && document.activeElement.parentNode == opened`))
	const content = `document.querySelector("main").innerHTML.replaceAll(' open=""', "")`
	updated := ui.Eval[string](browser, content)
	browser.Open(link)
	assert.Equal(t, ui.Eval[string](browser, content), updated, "the updates add up to what a fresh page shows")
}

func TestAPageKeepsCurrentWithoutItsScript(t *testing.T) {
	t.Parallel()
	id, _ := ui.Release(t, dev, release("scriptless", 1, timedGate))
	browser := ui.NewBrowser(t)
	browser.TurnScriptsOff()
	browser.Open(pages.Link(id))
	browser.AwaitText("waits for a decision")
	require.True(t, ui.Eval[bool](browser, `document.querySelector("noscript meta") != null`), "scripts are off")
	require.NoError(t, dev.Client.SignalWorkflow(t.Context(), id, "", contract.SignalApprove, nil))
	browser.AwaitText("1 metric passed")
}
