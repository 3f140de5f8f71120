package main

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/assay/assay/api/v1alpha1"
	"github.com/assay/assay/internal/analysis/run"
	"github.com/assay/assay/internal/kube"
	"github.com/assay/assay/internal/kube/approval"
	"github.com/assay/assay/tests/testenv"
)

const overloadInterval = 5 * time.Second

// The engine gets the CPU that easyRuns need, and then two trains of new runs. It works more cheaply once
// tasks queue up, so the first train asks for more than twice as much.
const easyRuns, heavyRuns, extremeRuns = 100, 260, 440

// The steps of an overload, which name their figures.
const (
	stepHeavy   = "heavy"
	stepExtreme = "extreme"
	// stepTwoWorkers is the extreme load again, within the same quota.
	stepTwoWorkers = "two workers"
)

// overload gives some parts of the engine a quota, and then raises the load in steps.
func (l *lab) overload(start func(), limited ...string) figures {
	start()
	quota := l.newQuota()
	for _, part := range limited {
		quota.add(l.parts[part]...)
	}
	l.backend.restart(overloadInterval)
	l.createUrgent()
	l.createEndless("easy", easyRuns, overloadInterval, "healthy")
	l.awaitRounds(easyRuns, 2)
	easy := l.measure(*window)
	f := figures{"best": easy["rate"]}
	for _, part := range limited {
		f["quota"] += easy["cores "+part]
	}
	measure := func(step string, runs int) {
		load := l.measure(2 * *window)
		l.t.Logf("%s: %s", step, load)
		f["asked "+step], f["rate "+step] = float64(runs)/overloadInterval.Seconds(), load["rate"]
		f["median "+step], f["worst "+step] = load["p50 healthy"], load["max healthy"]
	}
	quota.set(f["quota"])
	l.addTrain(easyRuns, heavyRuns)
	measure(stepHeavy, heavyRuns)
	l.addTrain(heavyRuns, extremeRuns)
	measure(stepExtreme, extremeRuns)
	f["best"] = max(f["best"], f["rate "+stepHeavy], f["rate "+stepExtreme])
	l.timeUrgent(f)
	l.addMemory(f)
	if slices.Contains(limited, partTemporal) {
		l.spreadOverTwoWorkers(quota)
		quota.set(f["quota"])
		// In the first round the queue grows, and in the second any runs that it took by surprise replay their histories.
		before := l.readCPU()
		l.awaitRounds(extremeRuns, 2)
		f["rate after a sudden cut"] = l.between(before, l.readCPU())["rate"]
		measure(stepTwoWorkers, extremeRuns)
	}
	return f
}

// spreadOverTwoWorkers lifts the quota and replaces the worker, since one that is only added gets few of the open runs.
func (l *lab) spreadOverTwoWorkers(quota cpuQuota) {
	quota.lift()
	l.worker.Stop()
	quota.add(l.startWorker().PID(), l.startWorker().PID())
	l.backend.restart(overloadInterval)
	l.awaitRounds(extremeRuns, 0)
}

// addTrain creates many runs at once, and returns a round after all have started.
func (l *lab) addTrain(open, runs int) {
	l.createSpread(runs-open, 0, func(i int) *v1alpha1.AnalysisRun {
		name := fmt.Sprint("train-", open+i)
		return l.newRun(name, overloadInterval, 0, "/healthy/"+name)
	})
	l.awaitRounds(runs, 1)
}

// awaitRounds waits for a first measurement of each run, and then for some more rounds of them all.
func (l *lab) awaitRounds(runs, rounds int) {
	testenv.Eventually(l.t, "a first measurement of each run", func() bool { return l.backend.answered("healthy") >= runs })
	settled := l.backend.count() + rounds*runs
	testenv.Eventually(l.t, "more measurements", func() bool { return l.backend.count() >= settled })
}

// The kinds of urgent news. Each names its runs, and the figure of their slowest.
const (
	urgentFail = "fail"
	// urgentSlowFail is a failure from a backend that is too slow for a local activity.
	urgentSlowFail = "slow-fail"
	urgentAbort    = "abort"
	urgentApproval = "approval"

	urgentRunsOfEach = 3
)

var urgentKinds = []string{urgentFail, urgentSlowFail, urgentAbort, urgentApproval}

// createUrgent creates the runs that timeUrgent ends.
func (l *lab) createUrgent() {
	for _, kind := range urgentKinds {
		for i := range urgentRunsOfEach {
			name := fmt.Sprint(kind, ".", i)
			urgent := l.newRun(name, overloadInterval, 0, "/"+kind+"/"+name)
			if kind == urgentApproval {
				provider := v1alpha1.MetricProvider{Plugin: map[string]json.RawMessage{v1alpha1.PluginApproval: json.RawMessage("{}")}}
				urgent.Spec.Metrics = []v1alpha1.Metric{{Name: "sign-off", Provider: provider}}
			}
			check(l.t, l.create(urgent))
		}
	}
}

// timeUrgent times the way from a bad answer, an abort or an approval to the verdict on the AnalysisRun.
func (l *lab) timeUrgent(f figures) {
	ctx, cancel := context.WithTimeout(context.Background(), testenv.WaitLimit)
	defer cancel()
	objects, changes := l.watchRuns(ctx)
	l.backend.turnBad(urgentFail, urgentSlowFail)
	asked := map[string]time.Time{}
	for _, object := range objects {
		var err error
		switch kind, _, _ := strings.Cut(object.GetName(), "."); kind {
		case urgentAbort:
			asked[object.GetName()] = time.Now()
			_, err = l.runs().Patch(ctx, object.GetName(), types.MergePatchType, []byte(`{"spec": {"terminate": true}}`), metav1.PatchOptions{})
		case urgentApproval:
			asked[object.GetName()] = time.Now()
			err = approval.Submit(ctx, l.cluster, &object, run.Waiting(l.decode(&object).Status)[0], approval.Annotation{Approved: true, By: "bench"})
		}
		check(l.t, err)
	}
	for ended := map[string]bool{}; len(ended) < len(urgentKinds)*urgentRunsOfEach; {
		object, isRun := (<-changes).Object.(*unstructured.Unstructured)
		if !isRun {
			l.t.Fatalf("only these urgent runs ended: %v", ended)
		}
		name := object.GetName()
		if kind, _, urgent := strings.Cut(name, "."); urgent && !ended[name] && l.decode(object).Status.Phase.Final() {
			began, wasAsked := asked[name]
			if !wasAsked {
				began = l.backend.badAnswerTime("/" + kind + "/" + name)
			}
			ended[name], f[kind] = true, max(f[kind], time.Since(began).Seconds())
		}
	}
}

func (l *lab) decode(object *unstructured.Unstructured) *v1alpha1.AnalysisRun {
	decoded, err := kube.DecodeRun(object)
	check(l.t, err)
	return decoded
}
