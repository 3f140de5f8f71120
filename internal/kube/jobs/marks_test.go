package jobs

import (
	"encoding/pem"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	batchv1 "k8s.io/api/batch/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/rest"

	"github.com/assay/assay/api/v1alpha1"
	"github.com/assay/assay/config"
	"github.com/assay/assay/internal/kube"
	"github.com/assay/assay/internal/temporal/contract"
)

const uid = "0b7e9c2a-51d3-4f6e-8a90-3c1d2e4f5a6b"

var clusterRun = contract.RunRef{Origin: contract.Cluster, Namespace: "shop", Name: "canary", UID: uid}

func TestArgoName(t *testing.T) {
	long := strings.Repeat("abcdef", 4)
	for _, tc := range []struct {
		metric string
		number int
		want   string
		whole  bool
	}{
		{"smoke", 3, uid + ".smoke.3", true},
		{long, 9, uid + "." + long + ".9", true},
		{long, 10, uid + "." + long[:23] + ".10", false},
		{"Smoke Test", 1, "", false},
		{"ends-with-", 1, "", false},
	} {
		name, whole := argoName(Assignment{Run: clusterRun, Metric: tc.metric, Number: tc.number})
		require.Equal(t, tc.want, name)
		require.Equal(t, tc.whole, whole, tc.metric)
	}
	indexed := v1alpha1.JobMetric{Spec: batchv1.JobSpec{CompletionMode: new(batchv1.IndexedCompletion)}}
	name, _ := argoName(Assignment{Run: clusterRun, Metric: "smoke", Number: 1, Job: indexed})
	require.Empty(t, name)
}

func TestOwnNamesAreValidAndDistinct(t *testing.T) {
	long := strings.Repeat("checkout-", 30)
	seen := map[string]bool{}
	for _, runUID := range []string{uid, "", "not a label!"} {
		for _, metric := range []string{"Smoke Test", "smoke test", "smoke-test", "結帳", "---", "a.1", "a", long + "a", long + "b"} {
			for _, number := range []int{1, 11, 2_000_000_000} {
				req := Assignment{Run: contract.RunRef{UID: runUID}, Metric: metric, Number: number}
				name := ownName(req)
				require.Empty(t, validation.IsDNS1123Label(name+"-99999"), "the host name of an indexed pod")
				require.Empty(t, validation.IsValidLabelValue(uidLabel(req.Run)))
				require.False(t, seen[name], name)
				seen[name] = true
				got, err := numberOf(&batchv1.Job{ObjectMeta: metav1.ObjectMeta{Name: name}})
				require.NoError(t, err)
				require.Equal(t, number, got)
			}
		}
	}
}

func TestInstallationMark(t *testing.T) {
	authority := func(text string) []byte {
		return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: []byte(text)})
	}
	mark := func(queue, host string, tls rest.TLSClientConfig) string {
		mark, err := installationMark(config.Config{Temporal: config.Temporal{TaskQueue: queue}}, &kube.Cluster{REST: &rest.Config{Host: host, TLSClientConfig: tls}})
		require.NoError(t, err)
		return mark
	}
	file := filepath.Join(t.TempDir(), "ca.crt")
	require.NoError(t, os.WriteFile(file, append(authority("east"), authority("extra")...), 0o600))
	east, west := rest.TLSClientConfig{CAData: authority("east")}, rest.TLSClientConfig{CAData: authority("west")}

	base := mark("assay", "https://east.example", east)
	require.Equal(t, base, mark("assay", "https://inside.example:443/", rest.TLSClientConfig{CAFile: file}), "the same cluster, seen from a pod")
	require.NotEqual(t, base, mark("assay", "https://east.example", west), "another cluster at the same address")
	require.NotEqual(t, base, mark("other", "https://east.example", east), "another installation")
	require.NotEqual(t, base, mark("assay", "https://east.example/clusters/b", east), "another cluster behind a gateway")
	require.NotEqual(t, mark("assay", "https://a.example", rest.TLSClientConfig{}), mark("assay", "https://b.example", rest.TLSClientConfig{}))
}

func TestBuild(t *testing.T) {
	m := &Manager{installation: "ours", targets: map[string]*target{"": {local: true}, "far": {}}}
	req := Assignment{Run: clusterRun, Metric: "smoke", Job: v1alpha1.JobMetric{
		Metadata: v1alpha1.Metadata{Labels: map[string]string{"team": "shop", LabelInstallation: "theirs", labelStandalone: "true"}},
		Spec:     batchv1.JobSpec{TTLSecondsAfterFinished: new(int32(0))},
	}}
	job := m.build(req, "shop")
	require.Equal(t, map[string]string{"team": "shop", LabelInstallation: "ours", LabelRunUID: uid}, job.Labels)
	require.Equal(t, uid, job.Spec.Template.Labels[LabelRunUID])
	require.Nil(t, job.Spec.TTLSecondsAfterFinished)
	require.Equal(t, "0", job.Annotations[annotationTTL])
	require.EqualValues(t, uid, metav1.GetControllerOf(job).UID)
	require.NotNil(t, req.Job.Spec.TTLSecondsAfterFinished, "the request is left as it was")

	require.Empty(t, m.build(req, "elsewhere").OwnerReferences)
	req.Settings.Target = "far"
	require.Empty(t, m.build(req, "shop").OwnerReferences, "in another cluster an owner would be missing, and the Job collected at once")
	req.Settings.Target, req.Run.Origin = "", contract.Standalone
	require.Empty(t, m.build(req, "shop").OwnerReferences)
}
