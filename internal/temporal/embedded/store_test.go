package embedded

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
	"go.temporal.io/server/common/log"
	"go.temporal.io/server/common/metrics"
	"go.temporal.io/server/common/persistence/sql"
	"go.temporal.io/server/common/persistence/sql/sqlplugin"
	"go.temporal.io/server/common/resolver"
)

// SQLite ignores a pragma that it cannot read, so this asks the connection that the server would get.
func TestEachCommitIsSynced(t *testing.T) {
	path := filepath.Join(t.TempDir(), "history.db")
	require.NoError(t, createDatabase(path))
	db, err := sql.NewSQLAdminDB(sqlplugin.DbKindMain, onDisk(path), resolver.NewNoopResolver(), log.NewNoopLogger(), metrics.NoopMetricsHandler)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, db.Close()) })
	// The plugin returns no rows, so a constraint does the comparing. Level 2 is FULL.
	require.NoError(t, db.Exec(`CREATE TEMP TABLE durability (level CHECK (level >= 2))`))
	require.NoError(t, db.Exec(`INSERT INTO durability SELECT synchronous FROM pragma_synchronous`))
}
