// Package ui looks at assay as a person does: in Chromium and in a terminal. Its tests and the
// program that makes the README's screenshots share it.
package ui

import (
	"context"
	"fmt"
	"strings"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"

	"github.com/assay/assay/tests/testenv"
)

// Browser is a tab of a headless Chromium that reaches nothing but loopback.
type Browser struct {
	t   testenv.T
	tab context.Context
}

// NewBrowser starts Chromium until the test ends.
func NewBrowser(t testenv.T) *Browser {
	t.Helper()
	options := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(testenv.Need(t, "chromium")), chromedp.NoSandbox, chromedp.DisableGPU, chromedp.WindowSize(1400, 1000),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"), chromedp.Flag("no-proxy-server", true),
		// A page that is kept for Back keeps its long polls, and six of those leave no connection.
		chromedp.Flag("disable-back-forward-cache", true),
		// The Temporal UI puts Markdown in sandboxed frames, whose text a test reads.
		chromedp.Flag("disable-site-isolation-trials", true), chromedp.Flag("disable-lcd-text", true))
	process, stop := chromedp.NewExecAllocator(context.Background(), options...)
	t.Cleanup(stop)
	tab, closeTab := chromedp.NewContext(process)
	t.Cleanup(closeTab)
	if err := chromedp.Do(tab); err != nil {
		t.Fatalf("starting Chromium: %v", err)
	}
	return &Browser{t, tab}
}

// Do runs an action that must succeed.
func Do[Result any](b *Browser, action chromedp.Action[Result]) Result {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.tab, testenv.WaitLimit)
	defer cancel()
	result, err := chromedp.Run(ctx, action)
	if err != nil {
		b.t.Fatalf("Chromium: %v", err)
	}
	return result
}

// TurnScriptsOff keeps pages from running their own scripts. Eval still works.
func (b *Browser) TurnScriptsOff() {
	b.t.Helper()
	if _, err := chromedp.Call(b.tab, emulation.SetScriptExecutionDisabled, emulation.SetScriptExecutionDisabledParams{Value: true}); err != nil {
		b.t.Fatalf("Chromium: %v", err)
	}
}

// Open loads a page.
func (b *Browser) Open(url string) {
	b.t.Helper()
	Do(b, chromedp.Navigate(url))
}

// Eval returns the value of a JavaScript expression.
func Eval[Result any](b *Browser, expression string) Result {
	b.t.Helper()
	return Do(b, chromedp.Evaluate[Result](expression))
}

// Documents is JavaScript for the page's document and those of its frames.
const Documents = `[document, ...[...document.querySelectorAll("iframe")].map(f => f.contentDocument).filter(d => d?.body)]`

// AwaitText returns the visible text of the page and its frames, once it holds all the given ones.
func (b *Browser) AwaitText(wanted ...string) (text string) {
	b.t.Helper()
	testenv.Await(b.t, func() (err error) {
		if text, err = chromedp.Run(b.tab, chromedp.Evaluate[string](Documents+`.map(d => d.body.innerText).join("\n")`)); err != nil {
			return err // the page is being replaced
		}
		return lacking(text, wanted)
	})
	return text
}

// AwaitTrue returns once a JavaScript expression holds.
func AwaitTrue(b *Browser, expression string) {
	b.t.Helper()
	testenv.Await(b.t, func() error {
		if Eval[bool](b, expression) {
			return nil
		}
		return fmt.Errorf("%s does not hold for:\n%s", expression, b.AwaitText())
	})
}

func lacking(text string, wanted []string) error {
	for _, part := range wanted {
		if !strings.Contains(text, part) {
			return fmt.Errorf("%q does not show in:\n%s", part, text)
		}
	}
	return nil
}
