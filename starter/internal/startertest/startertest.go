// Package startertest gives unit tests a starter's process with a cluster in memory.
package startertest

import (
	"log/slog"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/dynamic/fake"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/assay/assay/api/v1alpha1"
	"github.com/assay/assay/internal/analysis/rollout"
	"github.com/assay/assay/internal/kube"
	"github.com/assay/assay/internal/temporal/ownership"
	"github.com/assay/assay/starter/internal/control"
)

// Namespace holds every object.
const Namespace = "shop"

// Object parses the fields of one of Argo's objects.
func Object(t *testing.T, kind, fields string) *unstructured.Unstructured {
	t.Helper()
	object := &unstructured.Unstructured{}
	require.NoError(t, yaml.Unmarshal([]byte("---\n{"+fields+"}"), &object.Object))
	object.SetGroupVersionKind(v1alpha1.GroupVersion.WithKind(kind))
	object.SetNamespace(Namespace)
	return object
}

// Process returns a process whose cluster has these objects, and none of Kubernetes' own kinds.
func Process(t *testing.T, objects ...runtime.Object) (*control.Process, *fake.FakeDynamicClient) {
	server := httptest.NewServer(http.NotFoundHandler())
	t.Cleanup(server.Close)
	core, err := kubernetes.NewForConfig(&rest.Config{Host: server.URL})
	require.NoError(t, err)
	dynamic := fake.NewSimpleDynamicClient(runtime.NewScheme(), objects...)
	cluster := &kube.Cluster{Core: core, Dynamic: dynamic}
	return &control.Process{Cluster: cluster, Ownership: &ownership.Checker{Cluster: cluster}, Logger: slog.New(slog.DiscardHandler)}, dynamic
}

// Rollout reads a Rollout from the process's cluster.
func Rollout(t *testing.T, p *control.Process, name string) *rollout.Rollout {
	t.Helper()
	object, err := p.Cluster.Dynamic.Resource(v1alpha1.Rollouts).Namespace(Namespace).Get(t.Context(), name, metav1.GetOptions{})
	require.NoError(t, err)
	decoded, err := rollout.Decode(object.Object)
	require.NoError(t, err)
	return decoded
}
