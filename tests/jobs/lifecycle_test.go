//go:build e2e

package jobs_test

import (
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/client-go/rest"

	"github.com/assay/assay/api/v1alpha1"
	"github.com/assay/assay/internal/analysis/plan"
	"github.com/assay/assay/internal/kube/jobs"
	"github.com/assay/assay/tests/jobs/rig"
	"github.com/assay/assay/tests/testenv"
)

func TestJobsInAnotherNamespace(t *testing.T) {
	t.Parallel()
	there := rig.NewCensus(t, lab)
	in := install(t, "job: {namespace: "+there.Namespace+", targets: [{name: closed, run-namespaces: [payments]}]}")

	t.Run("they go with a run that has long finished", func(t *testing.T) {
		t.Parallel()
		run := in.run(t, check("true"))
		require.Empty(t, jobOf(t, lab, latest(verdict(t, run, v1alpha1.PhaseSuccessful))).OwnerReferences)
		there.Expect(t, run.UID, 1, 1)
		in.Expect(t, run.UID, 0, 0)
		run.Delete(t)
		there.Expect(t, run.UID, 1, 0)
	})
	t.Run("they go with a running one", func(t *testing.T) {
		t.Parallel()
		run := in.run(t, check("sleep 600"))
		run.Await(t, measuring)
		run.Delete(t)
		there.Expect(t, run.UID, 1, 0)
	})
	t.Run("they go with a workflow that is terminated in Temporal", func(t *testing.T) {
		t.Parallel()
		run := in.run(t, check("sleep 600"))
		run.Await(t, measuring)
		require.NoError(t, temporal().Client.TerminateWorkflow(t.Context(), workflowID(run), "", "by hand"))
		verdict(t, run, v1alpha1.PhaseInconclusive)
		there.Expect(t, run.UID, 1, 0)
	})
	t.Run("trimming spares a sibling's running Job", func(t *testing.T) {
		t.Parallel()
		metrics := append(check("true", suspended), check("true")...)
		metrics[1].Name, metrics[1].Count, metrics[1].Interval = "repeated", new(intstr.FromInt32(3)), "1s"
		run := rig.Create(t, lab, in.Namespace, "", v1alpha1.AnalysisRunSpec{
			Metrics: metrics, MeasurementRetention: []v1alpha1.MeasurementRetention{{MetricName: "repeated", Limit: 1}},
		})
		there.Expect(t, run.UID, 4, 2)
		resume(t, lab, v1alpha1.Measurement{Metadata: map[string]string{plan.KeyJobNamespace: there.Namespace, plan.KeyJobName: string(run.UID) + ".check.1"}})
		verdict(t, run, v1alpha1.PhaseSuccessful)
		there.Expect(t, run.UID, 4, 2)
	})
	t.Run("one deleted by hand is an Error, and the next is taken", func(t *testing.T) {
		t.Parallel()
		run := in.run(t, check("true", suspended))
		first := latest(run.Await(t, measuring))
		require.NoError(t, lab.Core.BatchV1().Jobs(there.Namespace).Delete(t.Context(), first.Metadata[plan.KeyJobName],
			metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationBackground)}))
		resume(t, lab, latest(run.Await(t, func(run *v1alpha1.AnalysisRun) bool {
			return strings.HasSuffix(latest(run).Metadata[plan.KeyJobName], ".2")
		})))
		result := verdict(t, run, v1alpha1.PhaseSuccessful).Status.MetricResults[0]
		require.Equal(t, [2]int32{1, 1}, [2]int32{result.Error, result.Successful})
		require.Contains(t, result.Measurements[0].Message, "was deleted")
		there.Expect(t, run.UID, 2, 1)
	})
	t.Run("a long Job adds no more history than a short one", func(t *testing.T) {
		t.Parallel()
		short, long := in.run(t, check("sleep 1")), in.run(t, check("sleep 20"))
		steps := func(run rig.CreatedRun) int {
			verdict(t, run, v1alpha1.PhaseSuccessful)
			text := strings.Join(history(t, run), "\n")
			return strings.Count(text, "ACTIVITY_TASK_SCHEDULED") + strings.Count(text, "TIMER_STARTED")
		}
		require.Positive(t, steps(short))
		require.LessOrEqual(t, steps(long), steps(short)+1, "a busy server may cause one retry, but each poll would add two steps")
	})
	for target, cause := range map[string]string{"closde": `the nearest is "closed"`, "closed": "not open to runs of namespace"} {
		t.Run("the target "+target+" is refused", func(t *testing.T) {
			t.Parallel()
			run := in.run(t, check("true"), "assay.target.check="+target)
			require.Contains(t, verdict(t, run, v1alpha1.PhaseError).Status.Message, cause)
			in.Expect(t, run.UID, 0, 0)
			there.Expect(t, run.UID, 0, 0)
		})
	}
}

func TestRunDeletedWhileAssayIsStopped(t *testing.T) {
	t.Parallel()
	there := rig.NewCensus(t, lab)
	in := install(t, "job: {namespace: "+there.Namespace+"}")
	finished, running, kept := in.run(t, check("true")), in.run(t, check("sleep 600")), in.run(t, check("true"))
	verdict(t, finished, v1alpha1.PhaseSuccessful)
	measurement := latest(verdict(t, kept, v1alpha1.PhaseSuccessful))
	running.Await(t, measuring)
	in.worker.Kill()
	in.starter.Kill()
	finished.Delete(t)
	running.Delete(t)
	there.Expect(t, running.UID, 1, 1)

	in.starter.Start()
	there.Expect(t, finished.UID, 1, 0)
	there.Expect(t, running.UID, 1, 0)
	require.Nil(t, jobOf(t, lab, measurement).DeletionTimestamp)
}

func TestWorkerKilledJustAfterCreatingAJob(t *testing.T) {
	t.Parallel()
	upstream, err := url.Parse(lab.REST.Host)
	require.NoError(t, err)
	proxy := httputil.NewSingleHostReverseProxy(upstream)
	proxy.Transport, err = rest.TransportFor(lab.REST)
	require.NoError(t, err)
	// The first Job is created, but its worker never hears so.
	created, killed := make(chan struct{}), make(chan struct{})
	var once sync.Once
	proxy.ModifyResponse = func(reply *http.Response) error {
		if reply.StatusCode == http.StatusCreated {
			once.Do(func() { close(created); <-killed })
		}
		return nil
	}
	server := httptest.NewTLSServer(proxy)
	t.Cleanup(server.Close)
	authority := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	in := install(t, fmt.Sprintf("job: {kubeconfig: %q}", rig.Kubeconfig(t, &rest.Config{Host: server.URL, TLSClientConfig: rest.TLSClientConfig{CAData: authority}})))

	run := in.run(t, check("true"))
	in.Expect(t, run.UID, 1, 1)
	<-created
	in.worker.Kill()
	close(killed)
	in.worker.Start()
	result := verdict(t, run, v1alpha1.PhaseSuccessful).Status.MetricResults[0]
	require.Equal(t, [2]int32{1, 0}, [2]int32{result.Count, result.Error})
	in.Expect(t, run.UID, 1, 1)
}

func TestJobThatArgoStartedIsAdopted(t *testing.T) {
	t.Parallel()
	in := install(t, "")
	in.starter.Stop()
	argo := testenv.Argo(t, in.Namespace)
	run := in.run(t, check("true", suspended))
	measurement := latest(run.Await(t, measuring))
	argo.Kill()
	in.starter.Start()
	run.Await(t, saying("suspended"))
	resume(t, lab, measurement)
	require.Equal(t, measurement.Metadata, latest(verdict(t, run, v1alpha1.PhaseSuccessful)).Metadata)
	require.Contains(t, jobOf(t, lab, measurement).Labels, jobs.LabelInstallation)
	in.Expect(t, run.UID, 1, 1)
}

func TestArgoGoesOnWithOurJob(t *testing.T) {
	t.Parallel()
	in := install(t, "")
	run := in.run(t, check("true", suspended))
	measurement := latest(run.Await(t, measuring))
	in.worker.Kill()
	in.starter.Kill()
	testenv.Argo(t, in.Namespace)
	resume(t, lab, measurement)
	require.Zero(t, verdict(t, run, v1alpha1.PhaseSuccessful).Status.MetricResults[0].Error)
	in.Expect(t, run.UID, 1, 1)
}
