package analysis_test

import (
	"go/parser"
	"go/token"
	"io/fs"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// The engine, lint and backtest share the rules, so the rules may depend on none of them.
func TestTheRulesImportNoOtherSubject(t *testing.T) {
	const module = `"github.com/assay/assay/`
	checked := 0
	require.NoError(t, filepath.WalkDir(".", func(path string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") {
			return err
		}
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.ImportsOnly)
		if err != nil {
			return err
		}
		for _, imported := range file.Imports {
			if own, isOwn := strings.CutPrefix(imported.Path.Value, module); isOwn {
				checked++
				assert.Regexp(t, `^(api|internal/analysis|internal/text)/`, own, path)
			}
		}
		return nil
	}))
	assert.Positive(t, checked)
}
