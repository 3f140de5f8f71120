//go:build e2e

// Package chaos_test holds runs with known verdicts while it kills every part of an installation.
package chaos_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/api/workflowservice/v1"

	"github.com/assay/assay/internal/kube"
	"github.com/assay/assay/tests/jobs/rig"
	"github.com/assay/assay/tests/testenv"
)

var (
	full = flag.Bool("full", false, "hold 200 runs and cut the API server off for a minute")
	seed = flag.Uint64("seed", 1, "seed of the runs and of the schedule of faults")
)

// scale is the size of an experiment.
type scale struct {
	runs int
	// interval and count make a run last about as long as the faults do.
	interval time.Duration
	count    int
	// rounds is how often each process is killed.
	rounds int
	outage time.Duration
}

var (
	shortScale = scale{runs: len(mix), interval: 4 * time.Second, count: 8, rounds: 1, outage: 5 * time.Second}
	fullScale  = scale{runs: 200, interval: 30 * time.Second, count: 10, rounds: 3, outage: time.Minute}
)

// resumeLimit is how soon measurements must go on after a worker is lost.
const resumeLimit = 15 * time.Second

// experiment is an installation, its runs, and those who watch them. The watchers reach the API
// server directly, so they miss nothing while assay is cut off.
type experiment struct {
	t *testing.T
	scale
	// random draws the faults. The runs have a source of their own, since their number depends on timing.
	random, variety *rand.Rand
	cluster         *kube.Cluster

	temporal          *testenv.TemporalServer
	apiServer         *rig.Proxy
	workers, starters []*testenv.Daemon

	// home holds the runs. Jobs in target have no owner, so only assay can remove them.
	home, target *rig.Census
	backend      *backend
	witness      *witness

	subjects                []*subject
	probes, webMeasurements int
	// slowestResume is the longest that a probe went unmeasured after a worker's loss.
	slowestResume time.Duration
}

func setUp(t *testing.T, size scale) *experiment {
	cluster := testenv.Cluster(t)
	e := &experiment{
		t: t, scale: size, cluster: cluster, random: rand.New(rand.NewPCG(*seed, 0)), variety: rand.New(rand.NewPCG(*seed, 1)),
		home: rig.NewCensus(t, cluster), target: rig.NewCensus(t, cluster), backend: newBackend(t),
		temporal: testenv.TemporalOnPostgres(t, "--shards", "16"), apiServer: rig.ProxyTo(t, cluster.REST),
	}
	e.witness = newWitness(t, cluster, e.home.Namespace)
	file := filepath.Join(t.TempDir(), "assay.yaml")
	require.NoError(t, os.WriteFile(file, fmt.Appendf(nil, `
kubeconfig: %q
namespace: %[2]s
argo-namespace: %[2]s
temporal: {address: %[3]q}
job:
  sweep-interval: 5s
  targets: [{name: away, namespace: %[4]s, run-namespaces: ["*"]}]
`, rig.Kubeconfig(t, e.apiServer.Through(cluster.REST)), e.home.Namespace, e.temporal.Address, e.target.Namespace), 0o600))
	for range 2 {
		e.workers = append(e.workers, testenv.Serve(t, "worker", "--config", file))
		e.starters = append(e.starters, testenv.Serve(t, "watch", "--config", file))
	}
	return e
}

func TestChaos(t *testing.T) {
	size := shortScale
	if *full {
		size = fullScale
	}
	e := setUp(t, size)
	began := time.Now()
	for i := range e.runs {
		e.add(mix[i%len(mix)], e.count)
		if i%10 == 9 { // the experiment is about faults, not about how a small machine takes a burst
			e.subjects[i].Await(t, measured)
		}
	}
	e.awaitProbes()

	faults := e.schedule()
	for _, fault := range faults {
		time.Sleep(time.Duration(e.random.Int64N(int64(time.Second))))
		if *full {
			e.replenish()
		}
		t.Logf("%3.0f s, %d runs in flight: %s", time.Since(began).Seconds(), e.witness.inFlight(), fault.name)
		fault.inflict()
		e.awaitProbes()
	}

	for _, s := range e.subjects {
		if s.endless {
			s.Await(t, measured)
			s.Terminate(t)
		}
	}
	measurements, jobs := 0, 0
	for _, s := range e.subjects {
		measurements += e.checkVerdict(s)
		jobs += s.jobs
	}
	t.Logf("%3.0f s: all verdicts are in", time.Since(began).Seconds())
	e.checkNothingIsLeft()
	assert.Empty(t, append(e.home.Repeated(), e.target.Repeated()...), "Jobs that ran twice")
	assert.Empty(t, e.witness.testimony(), "statuses that went backwards")
	if *full { // the short one shares its machine with other tests
		assert.LessOrEqual(t, e.slowestResume, resumeLimit)
	}
	t.Logf("seed %d: %d faults, %d runs, %d measurements, %d Jobs, %d versions of a status; %d web requests repeated; measuring resumed within %.1f s",
		*seed, len(faults), len(e.subjects), measurements, jobs, e.witness.versions(), e.backend.total()-e.webMeasurements, e.slowestResume.Seconds())
}

// replenish replaces the runs that have ended with shorter ones, so that every fault meets as many.
func (e *experiment) replenish() {
	for i := 0; e.witness.inFlight() < e.runs; i++ {
		e.add(finite[i%len(finite)], e.count/3)
		added := e.subjects[len(e.subjects)-1]
		testenv.Eventually(e.t, "a new run to be seen", func() bool { return e.witness.knows(added.Name) })
	}
}

func (e *experiment) checkNothingIsLeft() {
	for _, s := range e.subjects {
		s.census.Expect(e.t, s.UID, s.jobs, s.jobsKept)
	}
	testenv.Await(e.t, e.noOpenWorkflow)
	for _, s := range e.subjects {
		s.Delete(e.t)
	}
	e.home.AwaitEmpty(e.t)
	e.target.AwaitEmpty(e.t)
}

// noOpenWorkflow says what an open workflow waits for, since a rare fault may not come again.
func (e *experiment) noOpenWorkflow() error {
	ctx, temporal := e.t.Context(), e.temporal.Client
	open, err := temporal.ListWorkflow(ctx, &workflowservice.ListWorkflowExecutionsRequest{Query: "ExecutionStatus = 'Running'"})
	if len(open.GetExecutions()) == 0 {
		return err
	}
	first := open.Executions[0].Execution
	described, err := temporal.DescribeWorkflowExecution(ctx, first.WorkflowId, first.RunId)
	if err != nil {
		return err
	}
	var history []string
	for events := temporal.GetWorkflowHistory(ctx, first.WorkflowId, first.RunId, false, enumspb.HISTORY_EVENT_FILTER_TYPE_ALL_EVENT); events.HasNext(); {
		event, err := events.Next()
		if err != nil {
			return err
		}
		history = append(history, fmt.Sprintf("%s %s", event.EventTime.AsTime().Format("15:04:05.000"), event.EventType))
	}
	return fmt.Errorf("%d workflows are listed as open. %s is %s, with the task {%v} and the activities %v, after:\n%s", len(open.Executions),
		first.WorkflowId, described.WorkflowExecutionInfo.Status, described.PendingWorkflowTask, described.PendingActivities, strings.Join(history, "\n"))
}
