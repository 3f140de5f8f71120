//go:build e2e

package ui_test

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/assay/assay/tests/ui"
)

// layoutFaults lists the numbers and names in tables that break across lines, and the labels of charts that overlap or leave the screen.
const layoutFaults = `{
	const faults = [];
	for (const cell of document.querySelectorAll("td")) {
		for (const texts = document.createTreeWalker(cell, NodeFilter.SHOW_TEXT); texts.nextNode();) {
			const pattern = cell.matches(".summary td:first-child") ? /^\S{1,30}$/g : /(?<!\S)[\d.]+(?!\S)/g;
			for (const word of texts.currentNode.data.matchAll(pattern)) {
				const range = new Range();
				range.setStart(texts.currentNode, word.index);
				range.setEnd(texts.currentNode, word.index + word[0].length);
				if (range.getClientRects().length > 1) faults.push("broken: " + word[0]);
			}
		}
	}
	const labels = [...document.querySelectorAll("svg text:not(.mark text)")].map(e => [e.textContent, e.getBoundingClientRect()]).filter(([, box]) => box.width);
	labels.forEach(([text, a], i) => {
		if (a.left < 0 || a.right > innerWidth) faults.push("off the screen: " + text);
		for (const [other, b] of labels.slice(i + 1)) {
			if (a.left < b.right && b.left < a.right && a.top + 2 < b.bottom && b.top + 2 < a.bottom) faults.push("overlap: " + text + ", " + other);
		}
	});
	faults
}`

// assertReadable expands the page and checks it on a phone and on a desktop.
func assertReadable(t *testing.T, browser *ui.Browser) {
	t.Helper()
	for _, width := range []int64{360, 1100} {
		ui.Do(browser, chromedp.EmulateViewport(width, 800))
		ui.Eval[int](browser, `[...document.querySelectorAll("details")].map(d => d.open = false).length`)
		keepPicture(t, browser, fmt.Sprint(width))
		ui.Eval[int](browser, `[...document.querySelectorAll("details")].map(d => d.open = true).length`)
		assert.Empty(t, ui.Eval[[]string](browser, layoutFaults), "%d pixels wide", width)
		assert.LessOrEqual(t, ui.Eval[int64](browser, `document.documentElement.scrollWidth`), width)
	}
}

// keepPicture leaves a screenshot for whoever runs the test with -artifacts.
func keepPicture(t *testing.T, browser *ui.Browser, name string) {
	require.NoError(t, os.WriteFile(filepath.Join(t.ArtifactDir(), name+".png"), ui.Do(browser, chromedp.FullScreenshot(100)), 0o600))
}
