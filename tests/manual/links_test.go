// Package manual checks that the manual holds together: its links resolve, and its index reaches every page.
package manual

import (
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var (
	repository = os.DirFS("../..")

	codeBlock = regexp.MustCompile("(?ms)^ *```.*?^ *```")
	codeSpan  = regexp.MustCompile("`[^`\n]*`")
	link      = regexp.MustCompile(`\]\(([^)\s]+)\)`)
	heading   = regexp.MustCompile(`(?m)^#+ (.*)$`)
	// mention is a page that a comment, a message or the chart names by its path from the root.
	mention = regexp.MustCompile(`(?:^|[\s"'(\[]|\.\./|/blob/main/)(docs/[\w/-]+\.md(?:#[\w-]+)?)`)
	// notInAnchor is what GitHub drops from a heading to make its anchor.
	notInAnchor = regexp.MustCompile(`[^\pL\pN _-]`)
)

func TestEveryLinkResolves(t *testing.T) {
	assert.Empty(t, brokenLinks(t, repository))
}

func TestBrokenLinksAreFound(t *testing.T) {
	const folder = "docs/" // apart from the names, so that this file mentions no such page
	files := fstest.MapFS{
		folder + "a.md": {Data: []byte("# The `assay.*` args\n[ok](#the-assay-args) [ok](../main.go) [ok](https://example.com) `[code](span)`\n" +
			"```\n# comment\n[code](block)\n```\n[bad](#comment) [bad](b.md)\n")},
		"main.go": {Data: []byte("// See " + folder + "a.md#the-assay-args and " + folder + "gone.md.")},
	}
	assert.Equal(t, []string{folder + "a.md: #comment", folder + "a.md: b.md", "main.go: " + folder + "gone.md"}, brokenLinks(t, files))
}

func TestTheIndexListsEveryPage(t *testing.T) {
	listed := links(read(t, repository, "docs/README.md"))
	for _, name := range textFiles(t, repository) {
		if page, inManual := strings.CutPrefix(name, "docs/"); inManual && page != "README.md" {
			assert.Contains(t, listed, page)
		}
	}
}

func brokenLinks(t *testing.T, files fs.FS) (broken []string) {
	for _, name := range textFiles(t, files) {
		content := read(t, files, name)
		if path.Ext(name) != ".md" {
			for _, match := range mention.FindAllStringSubmatch(content, -1) {
				if !resolves(t, files, match[1]) {
					broken = append(broken, name+": "+match[1])
				}
			}
			continue
		}
		for _, target := range links(content) {
			fromRoot := path.Join(path.Dir(name), target)
			if strings.HasPrefix(target, "#") {
				fromRoot = name + target
			}
			if !strings.Contains(target, "://") && !resolves(t, files, fromRoot) {
				broken = append(broken, name+": "+target)
			}
		}
	}
	return broken
}

func links(page string) (targets []string) {
	prose := codeSpan.ReplaceAllString(codeBlock.ReplaceAllString(page, ""), "")
	for _, match := range link.FindAllStringSubmatch(prose, -1) {
		targets = append(targets, match[1])
	}
	return targets
}

func resolves(t *testing.T, files fs.FS, target string) bool {
	name, anchor, hasAnchor := strings.Cut(target, "#")
	if _, err := fs.Stat(files, name); err != nil {
		return false
	}
	if !hasAnchor {
		return true
	}
	headings := heading.FindAllStringSubmatch(codeBlock.ReplaceAllString(read(t, files, name), ""), -1)
	return slices.ContainsFunc(headings, func(match []string) bool {
		return strings.ReplaceAll(notInAnchor.ReplaceAllString(strings.ToLower(match[1]), ""), " ", "-") == anchor
	})
}

// textFiles lists the files that may name a page.
func textFiles(t *testing.T, files fs.FS) (names []string) {
	extensions := []string{"", ".go", ".json", ".md", ".tmpl", ".tpl", ".txt", ".txtar", ".yaml", ".yml"}
	require.NoError(t, fs.WalkDir(files, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && slices.Contains([]string{".git", "bin", "dist"}, name):
			return fs.SkipDir
		case entry.Type().IsRegular() && slices.Contains(extensions, path.Ext(name)):
			names = append(names, name)
		}
		return nil
	}))
	return names
}

func read(t *testing.T, files fs.FS, name string) string {
	content, err := fs.ReadFile(files, name)
	require.NoError(t, err)
	return string(content)
}
