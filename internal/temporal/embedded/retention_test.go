package embedded_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.temporal.io/api/workflowservice/v1"

	"github.com/assay/assay/internal/temporal/embedded"
)

func TestRetentionIsChangedOnlyWhenItIsSet(t *testing.T) {
	const day = 24 * time.Hour
	dir := t.TempDir()
	for _, step := range []struct{ set, want time.Duration }{{0, 30 * day}, {400 * day, 400 * day}, {0, 400 * day}} {
		server, connection := start(t, embedded.Options{DataDir: dir, Retention: step.set})
		namespace, err := connection.Client.WorkflowService().DescribeNamespace(t.Context(), &workflowservice.DescribeNamespaceRequest{Namespace: "default"})
		require.NoError(t, err)
		require.Equal(t, step.want, namespace.GetConfig().GetWorkflowExecutionRetentionTtl().AsDuration())
		server.Stop()
	}
}
