//go:build e2e

package ui_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/assay/assay/internal/inspect/pagelink"
	"github.com/assay/assay/tests/testenv"
)

// hostile would become markup in HTML, SVG or Markdown if it were not kept as text. What it
// makes carries the word "planted".
const hostile = `</title></svg></code><img src=planted onerror=document.title='planted'> **planted** [x](/planted) ![x](/planted)`

var (
	dev     *testenv.DevServer
	backend *httptest.Server
	replies sync.Map
	// pages makes the links to the pages that dev serves.
	pages *pagelink.Signer
)

func TestMain(m *testing.M) {
	os.Exit(testenv.Main(func(t testenv.T) int {
		mux := http.NewServeMux()
		mux.HandleFunc("/hostile", func(w http.ResponseWriter, _ *http.Request) { _, _ = fmt.Fprint(w, hostile) })
		mux.HandleFunc("/steady", func(w http.ResponseWriter, _ *http.Request) { _, _ = fmt.Fprint(w, 0.01) })
		mux.HandleFunc("/replies/", func(w http.ResponseWriter, r *http.Request) {
			reply, _ := replies.Load(r.URL.Path)
			_, _ = fmt.Fprint(w, reply)
		})
		var calls atomic.Int64
		mux.HandleFunc("/rising", func(w http.ResponseWriter, _ *http.Request) { _, _ = fmt.Fprint(w, float64(2*calls.Add(1))/100) })
		backend = httptest.NewServer(mux)
		t.Cleanup(backend.Close)
		address, key := testenv.FreeAddress(t), secretFile(t, strings.Repeat("k", 32))
		dev = testenv.Dev(t, "--pages-address", address, "--pages-key-file", key)
		var err error
		if pages, err = pagelink.New("http://"+address, key); err != nil {
			t.Fatalf("%v", err)
		}
		return m.Run()
	}))
}

// replying returns a web provider that gets the reply.
func replying(t *testing.T, reply string) string {
	path := "/replies/" + t.Name()
	replies.Store(path, reply)
	return "{web: {url: BACKEND" + path + "}}"
}

// release is a Rollout whose step 1 has the given metrics, each in YAML's flow style.
func release(name string, revision int, metrics ...string) string {
	quoted, _ := json.Marshal(hostile)
	return strings.NewReplacer("NAME", name, "REVISION", strconv.Itoa(revision), "BACKEND", backend.URL, "HOSTILE", string(quoted)).Replace(`
apiVersion: argoproj.io/v1alpha1
kind: Rollout
metadata: {name: NAME, namespace: shop, annotations: {rollout.argoproj.io/revision: "REVISION"}}
spec: {strategy: {canary: {steps: [{setWeight: 10}, {analysis: {templates: [{templateName: health}]}}]}}}
---
apiVersion: argoproj.io/v1alpha1
kind: AnalysisTemplate
metadata: {name: health}
spec: {args: [{name: note, value: HOSTILE}], metrics: [` + strings.Join(metrics, ", ") + "]}")
}

// verdict waits for a run's end, and returns the exit code for it.
func verdict(t *testing.T, workflowID string) int {
	return testenv.Start(t, testenv.Binary(t), "get", workflowID, "--watch", "--temporal-address", dev.Address).Wait()
}

func secretFile(t testenv.T, text string) string {
	file := filepath.Join(t.TempDir(), "secret")
	if err := os.WriteFile(file, []byte(text+"\n"), 0o600); err != nil {
		t.Fatalf("%v", err)
	}
	return file
}
