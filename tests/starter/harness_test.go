//go:build e2e

// Package starter_test runs `assay watch` on the lab cluster, alone and with the released Argo
// Rollouts controller. The tests share one Temporal server and worker, and each has a namespace.
package starter_test

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
	enumspb "go.temporal.io/api/enums/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"github.com/assay/assay/api/v1alpha1"
	"github.com/assay/assay/internal/kube"
	"github.com/assay/assay/internal/temporal/contract"
	"github.com/assay/assay/internal/temporal/runs"
	"github.com/assay/assay/tests/testenv"
)

var (
	cluster  *kube.Cluster
	temporal *testenv.DevServer
	ctx      = context.Background()
)

func TestMain(m *testing.M) {
	_ = flag.Set("test.parallel", "12") // these tests mostly wait
	os.Exit(testenv.Main(func(t testenv.T) int {
		cluster, temporal = testenv.Cluster(t), testenv.Dev(t, "--ui-port", "0")
		return m.Run()
	}))
}

// What a gate answers. While it holds, measurements are errors, which decide nothing.
const hold, pass, fail, inconclusive = "", "pass", "fail", "doubt"

// world is a namespace, and a backend with one gate for each name.
type world struct {
	*testing.T
	namespace, backend string
	gates              *sync.Map
}

func newWorld(t *testing.T) world {
	t.Parallel()
	w := world{T: t, namespace: testenv.Namespace(t, cluster), gates: &sync.Map{}}
	backend := httptest.NewServer(http.HandlerFunc(func(reply http.ResponseWriter, request *http.Request) {
		answer, _ := w.gates.LoadOrStore(request.URL.Path[1:], hold)
		if answer == hold {
			reply.WriteHeader(http.StatusServiceUnavailable)
		}
		_ = json.NewEncoder(reply).Encode(map[string]any{"gate": answer})
	}))
	t.Cleanup(backend.Close)
	w.backend = backend.URL
	return w
}

// scene runs a parallel subtest in the same world. Its name suits objects and gates.
func (w world) scene(name string, test func(w world, name string)) {
	w.Run(name, func(t *testing.T) {
		t.Parallel()
		test(world{t, w.namespace, w.backend, w.gates}, name)
	})
}

func (w world) set(gate, answer string) { w.gates.Store(gate, answer) }

// gateMetric ends with the first answer of its gate.
func (w world) gateMetric(name, gate string) string {
	return fmt.Sprintf(`{name: %s, interval: 1s, count: 1, consecutiveErrorLimit: 1000, successCondition: 'result == "pass"',
		failureCondition: 'result == "fail"', provider: {web: {url: "%s/%s", jsonPath: "{$.gate}"}}}`, name, w.backend, gate)
}

func jobMetric(name, script string) string {
	return fmt.Sprintf(`{name: %s, provider: {job: {spec: {backoffLimit: 0, template: {spec: {restartPolicy: Never,
		terminationGracePeriodSeconds: 0, containers: [{name: check, image: "busybox:1", command: [sh, -c, %q]}]}}}}}}`, name, script)
}

// watch starts `assay watch` for the world's namespace.
func (w world) watch(args ...string) *testenv.Daemon {
	return testenv.Serve(w, "watch", w.flags(args...)...)
}

func (w world) flags(args ...string) []string {
	return append([]string{"--namespace", w.namespace, "--temporal-address", temporal.Address, "--ui-url", "http://ui.test"}, args...)
}

// apply takes YAML whose tabs are only the indentation of Go source.
func (w world) apply(format string, args ...any) {
	w.Helper()
	testenv.Apply(w, cluster, w.namespace, "---\n"+strings.ReplaceAll(fmt.Sprintf(format, args...), "\t", " "))
}

func (w world) createRun(name, metadata, spec string) {
	w.Helper()
	w.apply(`{apiVersion: argoproj.io/v1alpha1, kind: AnalysisRun, metadata: {name: %s, %s}, spec: {%s}}`, name, metadata, spec)
}

// gatedRun creates a run on the gate of its own name.
func (w world) gatedRun(name string) {
	w.Helper()
	w.createRun(name, "", "metrics: ["+w.gateMetric("gate", name)+"]")
}

func (w world) patch(resource schema.GroupVersionResource, name, patch string, subresource ...string) {
	w.Helper()
	_, err := cluster.Dynamic.Resource(resource).Namespace(w.namespace).Patch(ctx, name, types.MergePatchType, []byte(patch), metav1.PatchOptions{}, subresource...)
	require.NoError(w, err)
}

func (w world) deleteRun(name string) {
	w.Helper()
	require.NoError(w, cluster.Dynamic.Resource(v1alpha1.AnalysisRuns).Namespace(w.namespace).Delete(ctx, name, metav1.DeleteOptions{}))
}

// runNames lists the runs whose name starts with the prefix.
func (w world) runNames(prefix string) (names []string) {
	list, err := cluster.Metadata.Resource(v1alpha1.AnalysisRuns).Namespace(w.namespace).List(ctx, metav1.ListOptions{})
	require.NoError(w, err)
	for _, run := range list.Items {
		if strings.HasPrefix(run.Name, prefix) {
			names = append(names, run.Name)
		}
	}
	return names
}

func (w world) awaitRun(name string, conditions ...func(*v1alpha1.AnalysisRun) bool) *v1alpha1.AnalysisRun {
	w.Helper()
	return testenv.AwaitRun(w, cluster, w.namespace, name, conditions...)
}

func (w world) awaitVerdict(name string, phase v1alpha1.Phase) *v1alpha1.AnalysisRun {
	w.Helper()
	run := w.awaitRun(name)
	require.Equal(w, phase, run.Status.Phase, run.Status.Message)
	return run
}

func exists(*v1alpha1.AnalysisRun) bool { return true }

func measured(run *v1alpha1.AnalysisRun) bool { return len(run.Status.MetricResults) > 0 }

func workflowID(run *v1alpha1.AnalysisRun) string {
	return runs.WorkflowID(runs.Identify(run, contract.Cluster))
}

func (w world) workflowOpen(id string) bool {
	workflow, err := temporal.Client.DescribeWorkflow(ctx, id, "")
	require.NoError(w, err)
	return workflow.Status == enumspb.WORKFLOW_EXECUTION_STATUS_RUNNING
}

func (w world) awaitClosed(id string) {
	w.Helper()
	testenv.Eventually(w, "the end of workflow "+id, func() bool { return !w.workflowOpen(id) })
}

// awaitEvents returns an object's Events of a reason, once one of them holds the text.
func (w world) awaitEvents(object, reason, text string) (events []corev1.Event) {
	w.Helper()
	testenv.Await(w, func() error {
		list, err := cluster.Core.CoreV1().Events(w.namespace).List(ctx, metav1.ListOptions{FieldSelector: "involvedObject.name=" + object + ",reason=" + reason})
		require.NoError(w, err)
		if events = list.Items; !slices.ContainsFunc(events, func(e corev1.Event) bool { return strings.Contains(e.Message, text) }) {
			return fmt.Errorf("%s has no Event %s with %q among %v", object, reason, text, events)
		}
		return nil
	})
	return events
}

func (w world) awaitSeries(daemon *testenv.Daemon, lines ...string) {
	w.Helper()
	testenv.Await(w, func() error {
		page, err := testenv.Get(daemon.MetricsURL + "/metrics")
		for _, line := range lines {
			if line = strings.ReplaceAll(line, "NS", w.namespace); err == nil && !strings.Contains(page, "\n"+line+"\n") {
				err = fmt.Errorf("/metrics lacks %s", line)
			}
		}
		return err
	})
}

func (w world) jobUIDs(run *v1alpha1.AnalysisRun) (uids []types.UID) {
	jobs, err := cluster.Core.BatchV1().Jobs(w.namespace).List(ctx, metav1.ListOptions{LabelSelector: "analysisrun.argoproj.io/uid=" + string(run.UID)})
	require.NoError(w, err)
	for _, job := range jobs.Items {
		uids = append(uids, job.UID)
	}
	return uids
}

// gateway returns a kubeconfig for the lab that passes on only the requests that admit allows.
// The others get a 404.
func (w world) gateway(admit func(*http.Request) bool) string {
	target, err := url.Parse(cluster.REST.Host)
	require.NoError(w, err)
	proxy := httputil.NewSingleHostReverseProxy(target)
	proxy.ErrorHandler = func(reply http.ResponseWriter, _ *http.Request, _ error) { reply.WriteHeader(http.StatusBadGateway) }
	proxy.Transport, err = rest.TransportFor(cluster.REST)
	require.NoError(w, err)
	server := httptest.NewServer(http.HandlerFunc(func(reply http.ResponseWriter, request *http.Request) {
		if admit(request) {
			proxy.ServeHTTP(reply, request)
		} else {
			http.NotFound(reply, request)
		}
	}))
	w.Cleanup(server.Close)
	path := filepath.Join(w.TempDir(), "kubeconfig")
	require.NoError(w, os.WriteFile(path, fmt.Appendf(nil, `{"current-context": "lab", "clusters": [{"name": "lab", "cluster": {"server": %q}}],
		"contexts": [{"name": "lab", "context": {"cluster": "lab"}}]}`, server.URL), 0o600))
	return path
}
