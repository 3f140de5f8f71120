package main

import (
	"context"
	"fmt"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/assay/assay/api/v1alpha1"
	"github.com/assay/assay/internal/analysis/rollout"
	"github.com/assay/assay/internal/kube"
	"github.com/assay/assay/tests/testenv"
)

const (
	verifyTrial = "verify"
	// Each pod logs ten lines a second, one of them an error.
	verifyPods     = 100
	verifyInterval = 30 * time.Second
	verifyScript   = `while sleep 1; do for level in info info info info info info info info info error; do ` +
		`echo '{"level":"'$level'","msg":"request '$RANDOM' ended","path":"/cart/'$RANDOM'","trace":"4bf92f3577b34da6a3ce929d0e0e4736","ms":'$RANDOM'}'; done; done`
)

// verify judges a large Rollout with the chart's assay-verify, in a worker of the external image that does nothing else.
func (l *lab) verify() figures {
	server := testenv.Dev(l.t, "--ui-port", "0")
	flags := []string{"--temporal-address", server.Address, "--temporal-task-queue", verifyTrial}
	worker := testenv.Assay(testenv.ExternalBinary(l.t)).Serve(l.t, "worker", flags...)
	testenv.Serve(l.t, "watch", flags...)
	testenv.Argo(l.t, namespace, "--analysis-threads=0", "--loglevel=warn")
	testenv.Apply(l.t, l.cluster, namespace, testenv.Output(l.t, testenv.Command(testenv.Need(l.t, "helm"), "template", "assay", testenv.Root(l.t)+"/deploy/chart",
		"--namespace", namespace, "--set", "namespaced=true", "--show-only", "templates/verify.yaml")))
	idle := worker.PeakMiB()
	for revision := 1; revision <= 2; revision++ {
		testenv.Apply(l.t, l.cluster, namespace, "---\n"+strings.ReplaceAll(fmt.Sprintf(`{apiVersion: argoproj.io/v1alpha1, kind: Rollout, metadata: {name: shop},
			spec: {replicas: %d, selector: {matchLabels: {app: shop}}, strategy: {canary: {maxSurge: 5, steps: [{setWeight: 10},
				{analysis: {templates: [{templateName: assay-verify}], args: [{name: verify-count, value: "4"}]}}, {pause: {}}]}},
			template: {metadata: {labels: {app: shop}}, spec: {terminationGracePeriodSeconds: 0, automountServiceAccountToken: false,
				containers: [{name: app, image: "busybox:%d", command: [sh, -c, %q]}]}}}}`, verifyPods, revision, verifyScript), "\t", " "))
		l.awaitRest(revision)
	}

	list, err := l.runs().List(context.Background(), metav1.ListOptions{})
	check(l.t, err)
	run, err := kube.DecodeRun(&list.Items[0])
	check(l.t, err)
	if run.Status.Phase != v1alpha1.PhaseSuccessful {
		l.t.Fatalf("the run ended %s: %s", run.Status.Phase, run.Status.Message)
	}
	var slowest time.Duration
	for _, result := range run.Status.MetricResults {
		for _, m := range result.Measurements {
			// The status has whole seconds, so this rounds up.
			slowest = max(slowest, m.FinishedAt.Sub(m.StartedAt.Time)+time.Second)
			l.t.Logf("%s, %s: %s", result.Name, m.FinishedAt.Sub(m.StartedAt.Time), m.Message)
		}
	}
	return figures{"slowest": slowest.Seconds(), "worker memory": worker.PeakMiB(), "idle memory": idle}
}

// awaitRest waits until the Rollout has stopped at a revision. A hundred pods can take minutes to start.
func (l *lab) awaitRest(revision int) {
	check(l.t, wait.PollUntilContextTimeout(context.Background(), 2*time.Second, 20*time.Minute, false, func(ctx context.Context) (bool, error) {
		object, err := l.cluster.Dynamic.Resource(v1alpha1.Rollouts).Namespace(namespace).Get(ctx, "shop", metav1.GetOptions{})
		if err != nil {
			return false, err
		}
		r, err := rollout.Decode(object.Object)
		return err == nil && r.Revision() == fmt.Sprint(revision) && r.Status.ObservedGeneration == fmt.Sprint(r.Generation) && r.Status.Phase != "Progressing", err
	}))
}
