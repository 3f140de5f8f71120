//go:build e2e

package providers_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/rpc"
	"os"
	"path/filepath"
	"reflect"
	"strconv"
	"strings"
	"testing"
	"time"

	goplugin "github.com/hashicorp/go-plugin"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/assay/assay/api/v1alpha1"
	"github.com/assay/assay/internal/kube"
	"github.com/assay/assay/tests/testenv"
)

// TestMain makes the test binary a plugin when a worker starts it.
func TestMain(m *testing.M) {
	handshake := goplugin.HandshakeConfig{ProtocolVersion: 1, MagicCookieKey: "ARGO_ROLLOUTS_RPC_PLUGIN", MagicCookieValue: "metricprovider"}
	if os.Getenv(handshake.MagicCookieKey) == "" {
		m.Run()
		return
	}
	go func(worker int) { // a killed worker cannot end its plugin
		for os.Getppid() == worker {
			time.Sleep(100 * time.Millisecond)
		}
		os.Exit(0)
	}(os.Getppid())
	var plugin goplugin.Plugin = outliver{}
	if len(os.Args) == 1 {
		plugin = talker{value: "[" + strings.Repeat(`"correct-horse",`, 10_000_000/16) + "1]"}
	}
	goplugin.Serve(&goplugin.ServeConfig{HandshakeConfig: handshake, Plugins: goplugin.PluginSet{"RpcMetricProviderPlugin": plugin}})
}

// outliver is a plugin whose measurement ends only in a later process than the one that began it.
// It notes each Run in the file that is its argument.
type outliver struct{}

func (o outliver) Server(*goplugin.MuxBroker) (any, error) { return o, nil }

func (outliver) Client(*goplugin.MuxBroker, *rpc.Client) (any, error) {
	return nil, errors.ErrUnsupported
}

func (outliver) InitPlugin(any, *struct{ ErrorString string }) error { return nil }

func (outliver) GetMetadata(any, *map[string]string) error { return nil }

func (outliver) Run(_ any, m *v1alpha1.Measurement) error {
	m.Phase, m.ResumeAt = v1alpha1.PhaseRunning, &metav1.Time{Time: time.Now().Add(time.Second)}
	m.Metadata = map[string]string{"began": strconv.Itoa(os.Getpid())}
	runs, _ := os.ReadFile(os.Args[1]) // missing before the first
	return os.WriteFile(os.Args[1], append(runs, "run\n"...), 0o600)
}

func (outliver) Resume(args any, m *v1alpha1.Measurement) error {
	// The type of args is assay's own, which is linked in and registers it with gob.
	*m = reflect.ValueOf(args).Elem().FieldByName("Measurement").Interface().(v1alpha1.Measurement)
	m.ResumeAt = &metav1.Time{Time: time.Now().Add(time.Second)}
	if began := m.Metadata["began"]; began != "" && began != strconv.Itoa(os.Getpid()) {
		m.Phase, m.Value = v1alpha1.PhaseFailed, "resumed"
	}
	return nil
}

// talker is a plugin with no arguments, which answers on the next round five seconds, so that many replies come at once.
type talker struct {
	outliver
	value string
}

func (p talker) Server(*goplugin.MuxBroker) (any, error) { return p, nil }

func (p talker) Run(_ any, m *v1alpha1.Measurement) error {
	time.Sleep(time.Until(time.Now().Add(5 * time.Second).Truncate(5 * time.Second)))
	m.Phase, m.Value = v1alpha1.PhaseSuccessful, p.value
	return nil
}

// namespaceWithPlugin makes a namespace whose argo-rollouts-config lists one plugin.
func namespaceWithPlugin(t *testing.T, cluster *kube.Cluster, name, program string, args ...string) string {
	t.Helper()
	plugins, err := json.Marshal([]map[string]any{{"name": name, "location": "file://" + program, "args": args}})
	require.NoError(t, err)
	namespace := testenv.Namespace(t, cluster)
	testenv.Apply(t, cluster, namespace, fmt.Sprintf(`
apiVersion: v1
kind: ConfigMap
metadata: {name: argo-rollouts-config}
data: {metricProviderPlugins: %q}
`, plugins))
	return namespace
}

func TestLargeRepliesOfAPluginFitInTheChartsMemoryLimit(t *testing.T) {
	const runs = 40
	self, err := os.Executable()
	require.NoError(t, err)
	cluster := testenv.Cluster(t)
	namespace := namespaceWithPlugin(t, cluster, "acme/talker", self)
	testenv.Apply(t, cluster, namespace, `
apiVersion: v1
kind: Secret
metadata: {name: db}
stringData: {password: correct-horse}
`)
	server := testenv.Dev(t, "--temporal-task-queue", "elsewhere", "--ui-port", "0")
	testenv.Serve(t, "watch", "--temporal-address", server.Address, "--namespace", namespace)
	worker := testenv.Serve(t, "worker", "--temporal-address", server.Address, "--namespace", namespace, "--argo-namespace", namespace)
	for i := range runs {
		testenv.Apply(t, cluster, namespace, fmt.Sprintf(`
apiVersion: argoproj.io/v1alpha1
kind: AnalysisRun
metadata: {name: large-%d}
spec:
  args: [{name: password, valueFrom: {secretKeyRef: {name: db, key: password}}}]
  metrics: [{name: m, consecutiveErrorLimit: 0, provider: {plugin: {acme/talker: {}}}}]
`, i))
	}
	for i := range runs {
		status := testenv.AwaitRun(t, cluster, namespace, fmt.Sprint("large-", i), func(run *v1alpha1.AnalysisRun) bool {
			require.Less(t, worker.PeakMiB(), 1024.0, "the worker's peak memory in MiB") // failing stops the worker
			return testenv.Finished(run)
		}).Status
		require.Equal(t, v1alpha1.PhaseSuccessful, status.Phase, status.Message)
		require.NotContains(t, status.MetricResults[0].Measurements[0].Value, "correct-horse")
	}
	t.Logf("The peak was %.0f MiB.", worker.PeakMiB())
}

func TestAPluginsMeasurementSurvivesARestartBetweenRunAndResume(t *testing.T) {
	t.Parallel()
	self, err := os.Executable()
	require.NoError(t, err)
	runs := filepath.Join(t.TempDir(), "runs")
	cluster := testenv.Cluster(t)
	namespace := namespaceWithPlugin(t, cluster, "acme/outliver", self, runs)
	testenv.Apply(t, cluster, namespace, `
apiVersion: argoproj.io/v1alpha1
kind: AnalysisRun
metadata: {name: resumed}
spec:
  metrics: [{name: slow, provider: {plugin: {acme/outliver: {}}}}]
`)
	dev := testenv.Dev(t, "--watch", "--namespace", namespace, "--argo-namespace", namespace)
	testenv.AwaitRun(t, cluster, namespace, "resumed", func(run *v1alpha1.AnalysisRun) bool {
		return len(run.Status.MetricResults) > 0 && len(run.Status.MetricResults[0].Measurements) > 0
	})
	dev.Kill()
	dev.Start()

	status := testenv.AwaitRun(t, cluster, namespace, "resumed", testenv.Finished).Status
	require.Equal(t, v1alpha1.PhaseFailed, status.Phase, status.Message)
	require.Len(t, status.MetricResults[0].Measurements, 1)
	assert.Equal(t, "resumed", status.MetricResults[0].Measurements[0].Value)
	noted, err := os.ReadFile(runs)
	require.NoError(t, err)
	assert.Equal(t, "run\n", string(noted))
}
