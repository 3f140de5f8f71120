package alerts

import (
	"context"
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/assay/assay/internal/analysis/verifyspec"
	"github.com/assay/assay/internal/verify"
	"github.com/assay/assay/internal/verify/workload"
)

var start = time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)

const never = 999

// episode is an alert that is pending, firing and over from some minutes after the canary's start.
type episode struct {
	labels                string
	pending, firing, over float64
	recurring             bool
}

type rules []episode

func (e episode) alert(firing bool) Alert {
	labels := map[string]string{"alertname": "Errors"}
	for pair := range strings.SplitSeq(e.labels, ",") {
		name, value, _ := strings.Cut(pair, "=")
		labels[name] = value
	}
	return Alert{Labels: labels, Firing: firing}
}

func (r rules) Active(_ context.Context, _ Subject, at time.Time) (alerts []Alert, _ error) {
	for _, e := range r {
		if minute := at.Sub(start).Minutes(); minute >= e.pending && minute < e.over {
			alerts = append(alerts, e.alert(minute >= e.firing))
		}
	}
	return alerts, nil
}

func (r rules) Recurring(context.Context, Subject, time.Time) (alerts []Alert, _ error) {
	for _, e := range r {
		if e.recurring {
			alerts = append(alerts, e.alert(true))
		}
	}
	return alerts, nil
}

func pod(hash, suffix, address string) corev1.Pod {
	return corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: "cart-" + hash + "-" + suffix, CreationTimestamp: metav1.NewTime(start), Labels: map[string]string{"app": "store", "rollouts-pod-template-hash": hash}},
		Status:     corev1.PodStatus{PodIP: address, ContainerStatuses: []corev1.ContainerStatus{{State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{}}}}},
	}
}

// play looks once a minute, and spells the outcomes by their first letters, with a dot for Skipped.
func (r rules) play(t *testing.T, looks int, signals verifyspec.Adjustments, accepted ...verifyspec.Acceptance) (outcomes, said string) {
	memory := []byte("{}")
	for minute := 1; minute <= looks; minute++ {
		watcher := Watcher{Source: r}
		require.NoError(t, json.Unmarshal(memory, &watcher))
		reports, err := watcher.Look(t.Context(), &verify.Look{
			Now: start.Add(time.Duration(minute) * time.Minute), RunStartedAt: start, Watch: 5 * time.Minute, Namespace: "shop", Signals: signals, Accepted: accepted,
			Release: workload.Release{Name: "cart", CanarySet: "cart-new", StableSet: "cart-old", CanaryService: "cart-canary", StableService: "cart-stable"},
			Canary:  []corev1.Pod{pod("new", "a", "10.0.0.1")},
			Stable:  []corev1.Pod{pod("old", "a", "10.0.0.2"), pod("old", "b", "10.0.0.3"), pod("old", "c", "10.0.0.4")},
		})
		require.NoError(t, err)
		memory, err = json.Marshal(watcher)
		require.NoError(t, err)
		outcomes, said = outcomes+strings.Replace(string(reports[0].Outcome), "skipped", ".", 1)[:1], said+reports[0].Says()+"\n"
	}
	return outcomes, said
}

func TestWhatAnAlertIsAbout(t *testing.T) {
	for set, outcome := range map[string]string{
		"namespace=shop,pod=cart-new-a":                                       "h",
		"service=cart":                                                        "h",
		"namespace=shop,job=cart-canary,severity=warning":                     "h",
		"namespace=argo,pod=controller,exported_namespace=shop,rollout=cart":  "h",
		"namespace=nginx,pod=controller,exported_namespace=shop,service=cart": "h",
		"destination_workload=cart,destination_workload_namespace=shop":       "h",

		"namespace=shop,pod=cart-old-a,service=cart":  "c",
		"job=cart,instance=10.0.0.2:8080":             "c",
		"service=cart-stable":                         "c",
		"app=store,rollouts_pod_template_hash=old":    "c",
		"namespace=shop,replicaset=cart-old":          "c",
		"namespace=shop":                              ".",
		"namespace=other,service=cart":                ".",
		"namespace=shop,service=cart-worker":          ".",
		"namespace=shop,app=store,pod=cart-worker-xy": ".",
		"service=cart,severity=Info":                  ".",
		"rollout=cart,alertname=AssayReleaseHeld":     ".",
	} {
		got, _ := rules{{set, 0.5, 0.5, never, false}}.play(t, 1, nil)
		require.Equal(t, outcome, got, set)
	}
}

func TestWhenAnAlertCounts(t *testing.T) {
	const all, canary, stableA, stableB = "service=cart", "pod=cart-new-a", "pod=cart-old-a", "pod=cart-old-b"
	for name, tc := range map[string]struct {
		rules
		outcomes, says string
	}{
		"fails once":                {rules{{canary + ",severity=page", 2, 4, never, false}}, ".eehcc", "the alert Errors (page) began to fire for pod cart-new-a after the canary started"},
		"fires again":               {rules{{all, 1, 1, 2, false}, {all, 3, 3, never, false}}, "hch", ""},
		"was firing, and returns":   {rules{{all, -9, -5, 2, false}, {all, 3, 3, never, false}}, "cccc", ""},
		"was pending":               {rules{{all, -1, 2, never, false}}, "ccc", ""},
		"was pending, and returns":  {rules{{all, -1, never, 2, false}, {all, 3, 3, never, false}}, "cch", ""},
		"comes and goes":            {rules{{all, 2, 2, never, true}}, "ccc", ""},
		"pending, and over":         {rules{{all, 4, never, 7, false}}, "...eeec", "the alert Errors is pending"},
		"pending for ten minutes":   {rules{{all, 1, 11, never, false}}, "eeeeeeeeeeh", ""},
		"pending for an hour":       {rules{{all, 1, 61, never, false}}, "eeeeeeeeeeeecc", "none has begun to fire, though the alert Errors is pending"},
		"every pod always has it":   {rules{{stableA, -9, -9, never, false}, {stableB, -9, -9, never, false}, {canary, 2, 2, never, false}}, "ccc", ""},
		"one sick stable pod":       {rules{{stableA, -9, -9, never, false}, {canary, 2, 2, never, false}}, "ch", ""},
		"an outage on both sides":   {rules{{stableA, 2, 2, 4, false}, {stableB, 2, 2, 4, false}, {canary, 2, 2, 4, false}}, ".ssc", "and for the stable pods too"},
		"the stable pods recovered": {rules{{stableA, 2, 2, 4, false}, {stableB, 2, 2, 4, false}, {canary, 2, 2, never, false}}, ".sssh", ""},
		"it recovers last":          {rules{{stableA, 2, 2, 4, false}, {stableB, 2, 2, 4, false}, {canary, 2, 2, 5, false}}, ".sssc", ""},
	} {
		t.Run(name, func(t *testing.T) {
			outcomes, said := tc.play(t, len(tc.outcomes), nil)
			require.Equal(t, tc.outcomes, outcomes, said)
			require.Contains(t, said, tc.says)
		})
	}

	outcomes, _ := rules{{all, 1, 1, never, false}}.play(t, 3, verifyspec.Adjustments{verifyspec.Alerts: []byte("3")})
	require.Equal(t, "ssh", outcomes, "a loosened alert must fire for longer")
}

func TestAnAcceptedAlertHidesNoOther(t *testing.T) {
	two := rules{{"service=cart", 1, 2, never, false}, {"service=cart,alertname=Slow", 4, 4, never, false}}
	outcomes, said := two.play(t, 4, nil, verifyspec.Acceptance{Signal: verifyspec.Alerts, Subject: "Errors"})
	require.Equal(t, "ccch", outcomes)
	require.NotContains(t, said, "Errors")
}
