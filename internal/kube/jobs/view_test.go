package jobs

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/assay/assay/api/v1alpha1"
	"github.com/assay/assay/internal/analysis/plan"
)

func parse[T any](t *testing.T, text string) (value T) {
	t.Helper()
	text = strings.NewReplacer("EARLY", `"2026-01-01T10:00:00Z"`, "LATE", `"2026-01-01T11:00:00Z"`).Replace(text)
	require.NoError(t, yaml.UnmarshalStrict([]byte(text), &value))
	return value
}

func TestEnding(t *testing.T) {
	for job, ended := range map[string]bool{
		`{status: {conditions: [{type: Complete, status: "True"}]}}`:                                                               true,
		`{status: {conditions: [{type: FailureTarget, status: "True"}]}}`:                                                          true,
		`{status: {conditions: [{type: Failed, status: "False"}, {type: Suspended, status: "True"}]}}`:                             false,
		`{metadata: {deletionTimestamp: LATE}, status: {conditions: [{type: Failed, status: "True", lastTransitionTime: EARLY}]}}`: true,
		`{metadata: {deletionTimestamp: EARLY}, status: {conditions: [{type: Failed, status: "True", lastTransitionTime: LATE}]}}`: false,
	} {
		require.Equal(t, ended, ending(parse[*batchv1.Job](t, job)) != nil, job)
	}
}

func TestObstacle(t *testing.T) {
	const (
		refused  = `[{reason: FailedCreate, lastTimestamp: EARLY, involvedObject: {uid: job}}]`
		mounting = `[{reason: FailedMount, involvedObject: {uid: pod}}]`
	)
	for name, tc := range map[string]struct {
		pods, warnings, reason string
		started                bool
	}{
		"a refusal with no pod":        {`[]`, refused, "FailedCreate", false},
		"a refusal that was overcome":  {`[{metadata: {creationTimestamp: LATE}, status: {phase: Succeeded}}]`, refused, "", true},
		"a quota that only slows":      {`[{status: {phase: Running}}]`, refused, "", true},
		"a volume":                     {`[{metadata: {uid: pod}, status: {phase: Pending}}]`, mounting, "FailedMount", false},
		"a volume that is mounted now": {`[{metadata: {uid: pod}, status: {phase: Pending, conditions: [{type: PodReadyToStartContainers, status: "True"}]}}]`, mounting, "", false},
		"a long init container":        {`[{status: {phase: Pending, initContainerStatuses: [{state: {running: {}}}]}}]`, `[]`, "", true},
		"a crash is not being stuck":   {`[{status: {phase: Running, containerStatuses: [{state: {waiting: {reason: CrashLoopBackOff}}}]}}]`, `[]`, "", true},
		"stuck after an init container": {`[{status: {phase: Pending, initContainerStatuses: [{state: {terminated: {}}}],
			containerStatuses: [{state: {waiting: {reason: CreateContainerConfigError}}}]}}]`, `[]`, "CreateContainerConfigError", false},
		"a failed pull comes first": {`[{status: {conditions: [{type: PodScheduled, status: "False"}]}},
			{status: {initContainerStatuses: [{state: {waiting: {reason: ErrImagePull}}}]}}]`, `[]`, "ErrImagePull", false},
	} {
		v := view{job: parse[*batchv1.Job](t, `{metadata: {uid: job}}`), pods: parse[[]*corev1.Pod](t, tc.pods), warnings: parse[[]*corev1.Event](t, tc.warnings)}
		require.Equal(t, tc.reason, v.obstacle().reason, name)
		require.Equal(t, tc.started, v.started(), name)
	}
}

func TestOnlyANewCauseIsNews(t *testing.T) {
	s := newSubject(Assignment{Metric: "smoke"}, place{}, v1alpha1.Measurement{Metadata: map[string]string{plan.KeyJobName: "job"}})
	s.Scrubber.Add("hush")
	news := func(complete bool, pods string) bool {
		report, err := s.assess(t.Context(), view{job: &batchv1.Job{}, complete: complete, pods: parse[[]*corev1.Pod](t, pods)}, time.Now())
		require.NoError(t, err)
		if report != nil {
			s.current = report.Measurement
			s.current.Message = s.Scrubber.Scrub(s.current.Message)
		}
		return report != nil
	}
	unscheduled := func(message string) string {
		return `[{status: {conditions: [{type: PodScheduled, status: "False", message: ` + message + `}]}}]`
	}
	lacking := func(message string) string {
		return `[{status: {containerStatuses: [{state: {waiting: {reason: CreateContainerConfigError, message: ` + message + `}}}]}}]`
	}
	require.True(t, news(true, unscheduled("0/3 nodes")))
	require.False(t, news(true, unscheduled("0/4 nodes")), "an autoscaler must not fill the history")
	require.False(t, news(false, `[]`), "a watch that is still loading knows nothing")
	require.True(t, news(true, lacking("configmap a")))
	require.True(t, news(true, lacking("secret hush")))
	require.False(t, news(true, lacking("secret hush")), "the stored message is scrubbed")
	require.True(t, news(true, `[{status: {phase: Running}}]`))
	require.Empty(t, s.current.Message)

	s.Settings.JobStartTimeout = time.Nanosecond
	s.current.StartedAt.Time = time.Now().Add(-time.Hour)
	require.False(t, news(true, `[{status: {phase: Running}}]`), "the start timeout spares a Job that has started")
}

func TestCulprit(t *testing.T) {
	const retried = `[{metadata: {name: first}, status: {containerStatuses: [{name: a, state: {terminated: {exitCode: 2}}}]}},
		{metadata: {name: second}, status: {containerStatuses: [{name: a, state: {running: {}}}]}}]`
	for _, tc := range []struct {
		pods     string
		timedOut bool
		want     string
	}{
		{retried, false, "container a of pod first exited with code 2"},
		{retried, true, "container a of pod second was still running"},
		{`[{metadata: {name: p}, status: {initContainerStatuses: [{name: proxy, state: {terminated: {exitCode: 143}}}],
			containerStatuses: [{name: fine, state: {terminated: {}}}, {name: load, state: {terminated: {exitCode: 137, reason: OOMKilled}}}]}}]`,
			false, "container load of pod p exited with code 137 (OOMKilled)"},
		{`[{metadata: {name: p}, status: {containerStatuses: [{name: a, state: {waiting: {}}, lastState: {terminated: {exitCode: 9}}}]}}]`,
			false, "container a of pod p exited with code 9"},
	} {
		c, found := findCulprit(parse[[]*corev1.Pod](t, tc.pods), tc.timedOut)
		require.True(t, found)
		require.Equal(t, tc.want, c.String())
	}
	_, found := findCulprit(parse[[]*corev1.Pod](t, `[{status: {containerStatuses: [{state: {terminated: {exitCode: 137, reason: ContainerStatusUnknown}}}]}}]`), true)
	require.False(t, found, "a container that never ran has no exit code")
}

func TestResultOf(t *testing.T) {
	pod := func(index string, messages ...string) string {
		for i, message := range messages {
			messages[i] = `{name: c, state: {terminated: {message: "` + message + `"}}}`
		}
		return `{metadata: {annotations: {batch.kubernetes.io/job-completion-index: "` + index + `"}}, status: {containerStatuses: [` + strings.Join(messages, ",") + `]}}`
	}
	const one, two = `{status: {succeeded: 1}}`, `{spec: {completions: 2}, status: {succeeded: 2}}`
	for _, tc := range []struct{ job, pods, want, problem string }{
		{job: one, pods: pod("0", "", ` 42\n`), want: "42"},
		{job: one, pods: pod("0", "1", "2"), problem: "only one may"},
		{job: one, pods: pod("0", `\n`), problem: "no termination message"},
		{job: one, problem: "was deleted"},
		{job: two, pods: pod("10", "slow") + "," + pod("9", "1.5"), want: `[1.5,"slow"]`},
		{job: two, pods: pod("0", "1"), problem: "was deleted"},
		{job: two, pods: pod("0", "1") + "," + pod("1", ""), problem: "no termination message"},
	} {
		got, err := resultOf(parse[*batchv1.Job](t, tc.job), parse[[]*corev1.Pod](t, "["+tc.pods+"]"))
		require.Equal(t, tc.want, got)
		if tc.problem != "" {
			require.ErrorContains(t, err, tc.problem)
		}
	}
}
