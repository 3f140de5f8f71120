package podlog

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/yaml"
)

func TestOnlyTheLastBytesAreKept(t *testing.T) {
	window := lastBytes{keep: windowBytes}
	for range 1000 {
		_, _ = window.Write([]byte(strings.Repeat("é\xff", 1000)))
	}
	_, _ = window.Write([]byte("end"))
	require.LessOrEqual(t, len(window.data), 2*windowBytes)
	require.True(t, strings.HasSuffix(string(window.data), "end"))
}

func TestTheKubeletsExcuseIsNoLog(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, "unable to retrieve container logs for containerd://595f9785")
	}))
	t.Cleanup(server.Close)
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "smoke"}}
	text, err := End(t.Context(), kubernetes.NewForConfigOrDie(&rest.Config{Host: server.URL}), pod, "main", true)
	require.ErrorIs(t, err, ErrRemoved)
	require.Zero(t, text.Len())
}

func TestSecretUses(t *testing.T) {
	var pod corev1.Pod
	require.NoError(t, yaml.UnmarshalStrict([]byte(`{spec: {
		initContainers: [{envFrom: [{secretRef: {name: init}}, {configMapRef: {name: plain}}]}],
		containers: [{env: [{value: x}, {valueFrom: {secretKeyRef: {name: env, key: k}}}]}],
		volumes: [{secret: {secretName: volume}}, {projected: {sources: [{secret: {name: projected}}, {configMap: {name: plain}}]}}]}}`), &pod))
	require.ElementsMatch(t, []secretUse{{name: "init"}, {name: "env", key: "k"}, {name: "volume"}, {name: "projected"}}, secretUses(&pod))
}
