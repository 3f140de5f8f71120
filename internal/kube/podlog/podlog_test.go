package podlog

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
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

func TestSecretUses(t *testing.T) {
	var pod corev1.Pod
	require.NoError(t, yaml.UnmarshalStrict([]byte(`{spec: {
		initContainers: [{envFrom: [{secretRef: {name: init}}, {configMapRef: {name: plain}}]}],
		containers: [{env: [{value: x}, {valueFrom: {secretKeyRef: {name: env, key: k}}}]}],
		volumes: [{secret: {secretName: volume}}, {projected: {sources: [{secret: {name: projected}}, {configMap: {name: plain}}]}}]}}`), &pod))
	require.ElementsMatch(t, []secretUse{{name: "init"}, {name: "env", key: "k"}, {name: "volume"}, {name: "projected"}}, secretUses(&pod))
}
