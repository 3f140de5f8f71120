//go:build e2e

// Package engine_test takes the workflow through its paths on a real cluster and a real Temporal
// server. Each history is replayed, and with -record it is stored as a replay test.
package engine_test

import (
	"bytes"
	"compress/gzip"
	"flag"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	enumspb "go.temporal.io/api/enums/v1"
	historypb "go.temporal.io/api/history/v1"
	"go.temporal.io/api/temporalproto"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/assay/assay/api/v1alpha1"
	"github.com/assay/assay/internal/kube"
	"github.com/assay/assay/internal/temporal/contract"
	"github.com/assay/assay/internal/temporal/runs"
	replaying "github.com/assay/assay/tests/replay"
	"github.com/assay/assay/tests/testenv"
)

var record = flag.String("record", "", "folder to store the histories in")

// The tests share one namespace and one assay.
var (
	cluster   *kube.Cluster
	namespace string
	dev       *testenv.DevServer
)

func TestMain(m *testing.M) {
	os.Exit(testenv.Main(func(t testenv.T) int {
		cluster = testenv.Cluster(t)
		namespace = testenv.Namespace(t, cluster)
		dev = testenv.Dev(t, "--watch", "--namespace", namespace, "--worker-child-task-queues", "team")
		return m.Run()
	}))
}

// serve returns the URL of a server that pods reach too.
func serve(t *testing.T, handler http.HandlerFunc) string {
	listener, err := net.Listen("tcp", testenv.HostIP+":0")
	require.NoError(t, err)
	server := &http.Server{Handler: handler}
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() { _ = server.Close() })
	return "http://" + listener.Addr().String()
}

// create makes an AnalysisRun, with $URL standing for the URL.
func create(t *testing.T, in, name, url, spec string) contract.RunRef {
	manifest := fmt.Sprintf("apiVersion: argoproj.io/v1alpha1\nkind: AnalysisRun\nmetadata: {name: %s}\nspec: %s", name, strings.ReplaceAll(spec, "$URL", url))
	return runs.Identify(testenv.Apply(t, cluster, in, manifest)[0], contract.Cluster)
}

func patch(t *testing.T, run contract.RunRef, body string) {
	_, err := cluster.Dynamic.Resource(v1alpha1.AnalysisRuns).Namespace(run.Namespace).
		Patch(t.Context(), run.Name, types.MergePatchType, []byte(body), metav1.PatchOptions{})
	require.NoError(t, err)
}

// metric returns a metric's result, or an empty one.
func metric(run *v1alpha1.AnalysisRun, name string) v1alpha1.MetricResult {
	for _, result := range run.Status.MetricResults {
		if result.Name == name {
			return result
		}
	}
	return v1alpha1.MetricResult{}
}

// replay waits for the workflow to close, replays each of its executions, and returns their number.
func replay(t *testing.T, server *testenv.DevServer, name, workflowID string) (executions int) {
	_ = server.Client.GetWorkflow(t.Context(), workflowID, "").Get(t.Context(), nil) // any verdict will do
	histories, err := replaying.Histories(t.Context(), server.Client, workflowID)
	require.NoError(t, err)
	for i, history := range histories {
		require.NoError(t, replaying.Check(history))
		if *record != "" && i < 2 {
			store(t, filepath.Join(*record, fmt.Sprintf("%s-%s.json.gz", name, []string{"last", "before"}[i])), history)
		}
	}
	return len(histories)
}

// These fields name the machine that ran the workflow.
var machineFields = regexp.MustCompile(`"(identity|stackTrace)":\s*"(?:[^"\\]|\\.)*"`)

func store(t *testing.T, path string, history *historypb.History) {
	for _, event := range history.Events {
		if queue := event.GetWorkflowTaskScheduledEventAttributes().GetTaskQueue(); queue.GetKind() == enumspb.TASK_QUEUE_KIND_STICKY {
			queue.Name = "sticky"
		}
	}
	text, err := temporalproto.CustomJSONMarshalOptions{}.Marshal(history)
	require.NoError(t, err)
	var zipped bytes.Buffer
	writer := gzip.NewWriter(&zipped)
	_, err = writer.Write(machineFields.ReplaceAll(text, []byte(`"$1":""`)))
	require.NoError(t, err)
	require.NoError(t, writer.Close())
	require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o755))
	require.NoError(t, os.WriteFile(path, zipped.Bytes(), 0o644))
}
