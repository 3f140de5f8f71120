// Command screenshots makes docs/images from two real releases of the example service: one that
// stays healthy, and one whose errors rise. The picture of a verification is of one of the
// scorecard's simulated releases. It needs Prometheus, Chromium and tmux.
package main

import (
	_ "embed"
	"net/http"
	"os"
	"path/filepath"
	"strings"

	"github.com/chromedp/chromedp"

	"github.com/assay/assay/tests/testenv"
	"github.com/assay/assay/tests/ui"
)

//go:embed release.yaml
var release string

func main() { os.Exit(testenv.Main(shoot)) }

func shoot(t testenv.T) int {
	service := testenv.ExampleService(t, "--error-rate", "canary=0.012", "--rate", "200")
	prometheus, dev := testenv.Prometheus(t, service.Address), testenv.Dev(t)
	start := func(revision string) (page string, watcher *testenv.Process) {
		id, page := ui.Release(t, dev, strings.NewReplacer("REVISION", revision, "PROMETHEUS", prometheus.URL).Replace(release))
		return page, testenv.Start(t, testenv.Binary(t), "get", id, "--watch", "--temporal-address", dev.Address)
	}
	if _, healthy := start("6"); healthy.Wait() != 0 {
		t.Fatalf("the healthy release did not pass")
	}
	page, faulty := start("7")
	faulty.AwaitLog("#12")
	setErrorRate(t, service, "0.1")
	if faulty.Wait() != 1 {
		t.Fatalf("the faulty release did not fail")
	}

	const name = "checkout-7-1"
	target := []string{name, "-n", "shop", "--temporal-address", dev.Address}
	browser := ui.NewBrowser(t)
	capture := func(image string, width, height int64) {
		ui.Do(browser, chromedp.EmulateViewport(width, height))
		ui.Do(browser, chromedp.Evaluate[bool](`new Promise(done => setTimeout(done, 1500, true))`, chromedp.EvalAwaitPromise))
		save(t, filepath.Join(testenv.Root(t), "docs", "images", image), shrink(t, ui.Do(browser, chromedp.CaptureScreenshot())))
	}
	show := func(page string) { browser.Open("file://" + save(t, filepath.Join(t.TempDir(), "page.html"), page)) }

	terminal := ui.NewTerminal(t, 108, 60, append([]string{testenv.Binary(t), "get"}, target...)...)
	terminal.AwaitText(ui.Exited + "0")
	screen, _, _ := strings.Cut(terminal.Screen(true), ui.Exited)
	show(terminalPage("$ assay get " + name + " -n shop\n" + screen))
	capture("terminal.png", 960, ui.Eval[int64](browser, `document.querySelector("pre").offsetHeight`))

	show(testenv.Output(t, testenv.Command(testenv.Binary(t), append([]string{"report"}, target...)...)))
	ui.Do(browser, chromedp.EmulateViewport(1000, 600))
	capture("report.png", 1000, ui.Eval[int64](browser, `Math.ceil(document.querySelector(".metric").getBoundingClientRect().bottom) + 12`))

	show(verificationPage(t, "50% errors from 90 s on"))
	ui.Do(browser, chromedp.EmulateViewport(1000, 600))
	capture("verification.png", 1000, ui.Eval[int64](browser, `Math.ceil(document.querySelector(".signal").getBoundingClientRect().bottom) + 12`))

	ui.Do(browser, chromedp.EmulateViewport(1500, 1200))
	browser.Open(page + "/timeline")
	browser.AwaitText("Failed: 0.")
	capture("temporal-ui.png", 1500, 1200)
	return 0
}

func setErrorRate(t testenv.T, service *testenv.Server, rate string) {
	request, err := http.NewRequest(http.MethodPut, service.URL+"/tracks/canary?error-rate="+rate, nil)
	must(t, err)
	reply, err := http.DefaultClient.Do(request)
	must(t, err)
	must(t, reply.Body.Close())
}

func save[Content string | []byte](t testenv.T, path string, content Content) string {
	must(t, os.WriteFile(path, []byte(content), 0o644))
	return path
}

func must(t testenv.T, err error) {
	if err != nil {
		t.Fatalf("%v", err)
	}
}
