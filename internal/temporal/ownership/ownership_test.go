package ownership

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path"
	"reflect"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	enumspb "go.temporal.io/api/enums/v1"
	taskqueuepb "go.temporal.io/api/taskqueue/v1"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"
	"google.golang.org/protobuf/types/known/timestamppb"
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

type polledBy struct {
	client.Client
	identities []string
}

func (p polledBy) DescribeTaskQueue(context.Context, string, enumspb.TaskQueueType) (*workflowservice.DescribeTaskQueueResponse, error) {
	response := &workflowservice.DescribeTaskQueueResponse{}
	for _, identity := range p.identities {
		response.Pollers = append(response.Pollers, &taskqueuepb.PollerInfo{Identity: identity, LastAccessTime: timestamppb.Now()})
	}
	return response, nil
}

func TestWhichRunsAWorkerTakes(t *testing.T) {
	const ours, theirs, released = "1@a@ rules=2 cluster=kube-system/here", "1@b@ rules=2 cluster=kube-system/there", "1@c@"
	type objects = map[string]string
	home := objects{"kube-system": "here"}
	for name, test := range map[string]struct {
		mark    string
		objects objects
		pollers []string
		want    error
	}{
		"ours, deleted":                           {"kube-system/here", home, []string{ours, theirs}, nil},
		"theirs":                                  {"kube-system/there", home, []string{ours}, ErrOtherCluster},
		"theirs, with a run of that name here":    {"kube-system/there", objects{"kube-system": "here", "cart": "other"}, nil, ErrOtherCluster},
		"theirs, in a namespace closed to us":     {"kube-system/there", objects{"kube-system": "here", "cart": "403"}, nil, ErrOtherCluster},
		"theirs, marked by a namespace we lack":   {"team/there", home, nil, ErrOtherCluster},
		"ours, marked by a namespace":             {"shop/n", objects{"kube-system": "403", "shop": "n"}, nil, nil},
		"ours, with the mark of an old namespace": {"shop/old", objects{"shop": "n", "cart": "u"}, nil, nil},
		"a mark that we may not check":            {"kube-system/here", objects{"kube-system": "403"}, nil, ErrUnsure},
		"that mark, on a run that is here":        {"kube-system/here", objects{"kube-system": "403", "cart": "u"}, nil, nil},
		"unmarked and here":                       {"", objects{"kube-system": "here", "cart": "u"}, []string{theirs}, nil},
		"unmarked, missing, one cluster":          {"", home, []string{ours}, nil},
		"unmarked, missing, two clusters":         {"", home, []string{ours, theirs}, ErrUnsure},
		"unmarked, missing, a worker of 0.1.0":    {"", home, []string{ours, released}, ErrUnsure},
		"unmarked, missing, no worker":            {"", home, nil, ErrUnsure},
		"unmarked, missing, no ID of our own":     {"", objects{"kube-system": "403", "shop": "403"}, []string{released}, nil},
	} {
		t.Run(name, func(t *testing.T) {
			guard := NewGuard(&Checker{Cluster: answering(t, test.objects), Namespace: "shop", Client: polledBy{identities: test.pollers}})
			run := contract.RunRef{Origin: contract.Cluster, Namespace: "shop", Name: "cart", UID: "u", ClusterID: test.mark}
			assert.ErrorIs(t, guard.admit(t.Context(), run), test.want)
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
	assert.NoError(t, NewGuard(checker).admit(t.Context(), run))
	run.ClusterID = "kube-system/there"
	assert.ErrorContains(t, NewGuard(checker).admit(t.Context(), run), "identify the cluster")
}

func TestTheGuardFindsTheRunInEachInput(t *testing.T) {
	run := contract.RunRef{Name: "cart"}
	for _, input := range []any{
		run, contract.Preparation{Run: run}, contract.MeasurementRequest{Run: run}, contract.Publication{Run: run},
		contract.Progress{Publication: contract.Publication{Run: run}}, contract.CleanUp{Request: contract.MeasurementRequest{Run: run}},
	} {
		found, _ := runOf(reflect.ValueOf(input))
		assert.Equal(t, run, found, "%T", input)
	}
	_, found := runOf(reflect.ValueOf(nil))
	assert.False(t, found)
}
