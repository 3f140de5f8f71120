package ownership

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"path"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/rest"

	"github.com/assay/assay/internal/kube"
	"github.com/assay/assay/internal/temporal/contract"
)

// answering is an API server that gives the object of each name a UID, or an HTTP status instead.
func answering(t *testing.T, objects map[string]string) *kube.Cluster {
	server := httptest.NewServer(http.HandlerFunc(func(reply http.ResponseWriter, request *http.Request) {
		answer, exists := objects[path.Base(request.URL.Path)]
		if !exists {
			answer = "404"
		}
		if status, err := strconv.Atoi(answer); err == nil {
			reply.WriteHeader(status)
			return
		}
		kind := `"apiVersion": "v1", "kind": "Namespace"`
		if strings.Contains(request.URL.Path, "analysisruns") {
			kind = `"apiVersion": "argoproj.io/v1alpha1", "kind": "AnalysisRun"`
		}
		reply.Header().Set("Content-Type", "application/json")
		_, _ = fmt.Fprintf(reply, `{%s, "metadata": {"uid": %q}}`, kind, answer)
	}))
	t.Cleanup(server.Close)
	cluster, err := kube.NewCluster(&rest.Config{Host: server.URL}, "", 1000)
	require.NoError(t, err)
	return cluster
}

func TestWhichRunsAWorkerTakes(t *testing.T) {
	type objects = map[string]string
	home := objects{"kube-system": "here"}
	for name, test := range map[string]struct {
		mark    string
		objects objects
		want    error
	}{
		"ours, deleted":                           {"kube-system/here", home, nil},
		"theirs":                                  {"kube-system/there", home, ErrOtherCluster},
		"theirs, with a run of that name here":    {"kube-system/there", objects{"kube-system": "here", "cart": "other"}, ErrOtherCluster},
		"theirs, in a namespace closed to us":     {"kube-system/there", objects{"kube-system": "here", "cart": "403"}, ErrOtherCluster},
		"theirs, marked by a namespace we lack":   {"team/there", home, ErrOtherCluster},
		"ours, marked by a namespace":             {"shop/n", objects{"kube-system": "403", "shop": "n"}, nil},
		"ours, with the mark of an old namespace": {"shop/old", objects{"shop": "n", "cart": "u"}, nil},
		"unmarked":                         {"", home, nil},
		"a mark that we may not check":     {"kube-system/here", objects{"kube-system": "403"}, ErrUnsure},
		"that mark, on a run that is here": {"kube-system/here", objects{"kube-system": "403", "cart": "u"}, nil},
	} {
		t.Run(name, func(t *testing.T) {
			checker := &Checker{Cluster: answering(t, test.objects), Namespace: "shop"}
			run := contract.RunRef{Origin: contract.Cluster, Namespace: "shop", Name: "cart", UID: "u", ClusterID: test.mark}
			assert.ErrorIs(t, checker.Check(t.Context(), run), test.want)
		})
	}
}

func TestAWorkerThatKnowsItsClusterNeedsNoAPIServer(t *testing.T) {
	objects := map[string]string{"kube-system": "here"}
	checker := &Checker{Cluster: answering(t, objects)}
	id, err := checker.ID(t.Context())
	require.NoError(t, err)
	objects["kube-system"], objects["cart"] = "500", "500"
	run := contract.RunRef{Origin: contract.Cluster, Namespace: "shop", Name: "cart", UID: "u", ClusterID: id}
	assert.NoError(t, checker.Check(t.Context(), run))
	run.ClusterID = "kube-system/there"
	assert.ErrorContains(t, checker.Check(t.Context(), run), "identify the cluster")
}
