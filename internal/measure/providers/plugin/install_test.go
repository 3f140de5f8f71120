package plugin

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestLoad(t *testing.T) {
	const content = "a binary"
	releases := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer token" {
			w.WriteHeader(http.StatusForbidden)
		}
		_, _ = io.WriteString(w, content)
	}))
	defer releases.Close()
	t.Chdir(t.TempDir())
	require.NoError(t, os.WriteFile("local", []byte(content), 0o600))
	secrets := func(name string) (map[string][]byte, error) {
		return map[string][]byte{"Authorization": []byte("Bearer " + name + "\n")}, nil
	}
	expand := strings.NewReplacer("$URL", releases.URL, "$SUM", fmt.Sprintf("%x", sha256.Sum256([]byte(content))), "$WRONG", strings.Repeat("a", 64))

	for entries, want := range map[string]string{
		`{name: a/b, location: "file://./local", sha256: $SUM, disabled: true}`:                  "",
		`{name: a/b, location: "$URL", sha256: $SUM, headersFrom: [{secretRef: {name: token}}]}`: "",
		`{name: a/b, location: "$URL/?signature=hunter2"}`:                                       "HTTP 403 Forbidden",
		`{name: a/b, location: "file://./local", sha256: $WRONG}`:                                "its sha256 is",
		`{name: a/b, location: "file://./local", sha256: abc123}`:                                "not 64 hexadecimal digits; it has 6",
		`{name: a/b, location: "file://./absent"}`:                                               "no such file",
		`{name: a/b, location: "oci://image"}`:                                                   "location is not a URL",
		`{name: ../b, location: "file://./local"}`:                                               "not a plugin's name",
		`{name: a/.., location: "file://./local"}`:                                               "not a plugin's name",
		`{name: a/b}, {name: a/b}`:                                                               "listed twice",
		`a/b`:                                                                                    "not a YAML list",
	} {
		t.Run(cmp.Or(want, "installed"), func(t *testing.T) {
			dir := t.TempDir()
			host := NewHost(Options{Dir: dir, Transport: releases.Client().Transport, Logger: slog.New(slog.DiscardHandler)})
			defer host.Close()
			err := host.Load(t.Context(), listing(expand.Replace(entries)), secrets)
			files, _ := filepath.Glob(filepath.Join(dir, "a", "*"))
			if want != "" {
				require.ErrorContains(t, err, want)
				assert.NotContains(t, err.Error(), "hunter2")
				assert.Empty(t, files)
				return
			}
			require.NoError(t, err)
			require.Equal(t, []string{filepath.Join(dir, "a", "b")}, files)
			info, err := os.Stat(files[0])
			require.NoError(t, err)
			assert.Equal(t, os.FileMode(0o700), info.Mode())
			assert.EqualValues(t, len(content), info.Size())
		})
	}
}
