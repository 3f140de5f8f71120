package workloads_test

import (
	"encoding/json"
	"errors"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	metrics "k8s.io/metrics/pkg/apis/metrics/v1beta1"

	"github.com/assay/assay/internal/kube"
	"github.com/assay/assay/internal/kube/workloads"
	"github.com/assay/assay/internal/verify/usage"
)

func TestMetricsAPI(t *testing.T) {
	now := time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)
	sample := func(name string, age time.Duration) metrics.PodMetrics {
		return metrics.PodMetrics{ObjectMeta: metav1.ObjectMeta{Name: name}, Timestamp: metav1.NewTime(now.Add(-age)), Window: metav1.Duration{Duration: 15 * time.Second},
			Containers: []metrics.ContainerMetrics{{Name: "app", Usage: corev1.ResourceList{
				corev1.ResourceCPU: resource.MustParse("250000001n"), corev1.ResourceMemory: resource.MustParse("2048Ki"),
			}}}}
	}
	read := func(status int) ([]usage.Sample, error) {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			assert.Equal(t, "/apis/metrics.k8s.io/v1beta1/namespaces/shop/pods", r.URL.Path)
			assert.Equal(t, "app=cart", r.URL.Query().Get("labelSelector"))
			w.Header().Set("Content-Type", "application/json")
			w.WriteHeader(status)
			assert.NoError(t, json.NewEncoder(w).Encode(metrics.PodMetricsList{
				TypeMeta: metav1.TypeMeta{APIVersion: metrics.SchemeGroupVersion.String(), Kind: "PodMetricsList"},
				Items:    []metrics.PodMetrics{sample("fresh", time.Minute), sample("stale", time.Hour), sample("later", -time.Minute)},
			}))
		}))
		defer server.Close()
		pod := func(hash string) *corev1.Pod {
			return &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{"app": "cart", "hash": hash}}}
		}
		reader := workloads.Reader{Cluster: &kube.Cluster{Dynamic: dynamic.NewForConfigOrDie(&rest.Config{Host: server.URL})}, Namespace: "shop"}
		return reader.Usage(t.Context(), []*corev1.Pod{pod("a"), pod("b")}, now)
	}

	samples, err := read(http.StatusOK)
	require.NoError(t, err)
	require.Len(t, samples, 1)
	require.Equal(t, usage.Sample{Pod: "fresh", Container: "app", Memory: new(float64(2 << 20)), CPU: samples[0].CPU}, samples[0])
	require.InDelta(t, 0.25, *samples[0].CPU, 1e-6)

	for status, absent := range map[int]bool{http.StatusNotFound: true, http.StatusForbidden: true, http.StatusServiceUnavailable: true, http.StatusInternalServerError: false} {
		_, err := read(status)
		require.Error(t, err)
		require.Equal(t, absent, errors.Is(err, usage.ErrAbsent), err)
	}
}
