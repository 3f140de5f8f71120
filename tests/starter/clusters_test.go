//go:build e2e

package starter_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/assay/assay/api/v1alpha1"
	"github.com/assay/assay/config"
	"github.com/assay/assay/internal/kube"
	"github.com/assay/assay/internal/temporal/contract"
	"github.com/assay/assay/internal/temporal/runs"
	"github.com/assay/assay/tests/testenv"
)

// secondCluster starts another API server, with a part of the lab's etcd to itself. It has the
// CRDs and nothing else. It returns the kubeconfig.
func secondCluster(t *testing.T) string {
	lab, port := filepath.Dir(testenv.Kubeconfig(t)), strconv.Itoa(testenv.FreePort(t))
	testenv.Start(t, testenv.Need(t, "kube-apiserver"), "--etcd-servers=http://127.0.0.1:2379", "--etcd-prefix=/second-"+port,
		"--secure-port="+port, "--advertise-address=10.96.0.1", "--service-cluster-ip-range=10.97.0.0/24", "--feature-gates=WatchList=false",
		"--tls-cert-file="+lab+"/tls.crt", "--tls-private-key-file="+lab+"/tls.key", "--token-auth-file="+lab+"/tokens.csv",
		"--authorization-mode=RBAC", "--service-account-issuer=https://second",
		"--service-account-key-file="+lab+"/sa.key", "--service-account-signing-key-file="+lab+"/sa.key")
	kubeconfig, err := clientcmd.LoadFromFile(testenv.Kubeconfig(t))
	require.NoError(t, err)
	kubeconfig.Clusters[kubeconfig.Contexts[kubeconfig.CurrentContext].Cluster].Server = "https://127.0.0.1:" + port
	text, err := clientcmd.Write(*kubeconfig)
	require.NoError(t, err)
	path := filepath.Join(t.TempDir(), "kubeconfig")
	require.NoError(t, os.WriteFile(path, text, 0o600))

	second, err := kube.Connect(config.Config{Kubeconfig: path, KubeQPS: 50})
	require.NoError(t, err)
	testenv.Eventually(t, "the second cluster", func() bool {
		id, _ := second.ID(ctx, "")
		return id != ""
	})
	crds := schema.GroupVersionResource{Group: "apiextensions.k8s.io", Version: "v1", Resource: "customresourcedefinitions"}
	for _, resource := range []schema.GroupVersionResource{v1alpha1.AnalysisRuns, v1alpha1.AnalysisTemplates} {
		crd, err := cluster.Dynamic.Resource(crds).Get(ctx, resource.GroupResource().String(), metav1.GetOptions{})
		require.NoError(t, err)
		crd.SetResourceVersion("")
		_, err = second.Dynamic.Resource(crds).Create(ctx, crd, metav1.CreateOptions{})
		require.NoError(t, err)
		testenv.Await(t, func() error {
			_, err := second.Metadata.Resource(resource).List(ctx, metav1.ListOptions{})
			return err
		})
	}
	return path
}

// startUnmarked starts a run's workflow as a starter does that may not identify its cluster.
func (q ownQueue) startUnmarked(name string) string {
	run := q.awaitRun(name, exists)
	started, err := (&runs.Launcher{Client: temporal.Client, TaskQueue: q.namespace}).Start(ctx, contract.Input{Run: runs.Identify(run, contract.Cluster), Spec: run.Spec})
	require.NoError(q, err)
	return started.GetID()
}

func TestASecondClusterOnTheQueueLeavesOurRunsAlone(t *testing.T) {
	q := newOwnQueue(t)
	second := q.queueFlags("--kubeconfig", secondCluster(t))
	q.gatedRun("marked")
	q.awaitRun("marked", measured)
	q.awaitOutput("doctor", q.queueFlags(), "ok Queue no cluster but this one")

	// For a while the second cluster's worker is the only one, and gets new runs from their start.
	q.worker.Stop()
	otherWorker := testenv.Serve(t, "worker", second...)
	otherStarter := testenv.Serve(t, "watch", append(second, "--reconcile-interval", "1s", "--log-level", "debug")...)
	q.gatedRun("new")
	names := []string{"marked", "new"}
	for _, name := range names {
		q.set(name, pass)
	}
	otherWorker.AwaitLog("belongs to another Kubernetes cluster")
	otherStarter.AwaitLog("belongs to another Kubernetes cluster")

	assert.Equal(t, 1, q.awaitOutput("doctor", q.queueFlags(), "FAIL Queue the worker", "of another cluster", "its own --temporal-task-queue"))
	assert.Equal(t, 1, q.awaitOutput("doctor", second, fmt.Sprintf("FAIL Queue workflow %s belongs to another cluster", workflowID(q.awaitRun("marked", exists)))))
	for _, name := range names {
		assert.True(t, q.workflowOpen(workflowID(q.awaitRun(name, exists))), name)
	}

	q.worker.Start()
	for _, name := range names {
		q.awaitVerdict(name, v1alpha1.PhaseSuccessful)
	}
	assert.NotContains(t, otherStarter.Log(), "cancelled the workflow")
}

func TestAnUnmarkedWorkflowEndsWithItsRunWhereThereIsOneCluster(t *testing.T) {
	q := newOwnQueue(t)
	q.starter.Stop()
	q.createRun("orphan", "", "metrics: [{name: ask, provider: {plugin: {assay/approval: {}}}}]")
	id := q.startUnmarked("orphan")
	q.awaitRun("orphan", measured)
	q.worker.Stop()
	q.deleteRun("orphan")
	// Neither process has seen the run.
	q.worker.Start()
	q.starter.Start()
	q.awaitClosed(id)
}
