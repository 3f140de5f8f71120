package embedded

import (
	"database/sql"
	"fmt"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestKeptStatementsAnswerAsNewOnesDo(t *testing.T) {
	db := sql.OpenDB(keepingConnector{"file:" + filepath.Join(t.TempDir(), "db")})
	defer db.Close()
	tx, err := db.BeginTx(t.Context(), nil)
	require.NoError(t, err)
	insert := func(n int) error {
		_, err := tx.ExecContext(t.Context(), "INSERT INTO numbers VALUES (?)", n)
		return err
	}
	_, err = tx.ExecContext(t.Context(), "CREATE TABLE numbers (n INTEGER PRIMARY KEY)")
	require.NoError(t, err)
	require.NoError(t, insert(1))
	require.ErrorContains(t, insert(1), "UNIQUE")
	require.NoError(t, insert(2), "a statement that failed must be usable again")

	const above = "SELECT n FROM numbers WHERE n > ? ORDER BY n"
	first := func(query string, args ...any) (n int) {
		require.NoError(t, tx.QueryRowContext(t.Context(), query, args...).Scan(&n))
		return n
	}
	require.Equal(t, 1, first(above, 0))
	open, err := tx.QueryContext(t.Context(), above, 0)
	require.NoError(t, err)
	defer open.Close()
	var read []int
	for n := 0; open.Next(); read = append(read, n) {
		require.NoError(t, open.Scan(&n))
		require.Equal(t, 2, first(above, 1), "the same text must not disturb rows that are being read")
		for i := range mostStatements + 1 {
			require.Equal(t, i, first(fmt.Sprint("SELECT ", i)), "nor must making room")
		}
	}
	require.NoError(t, open.Err())
	require.Equal(t, []int{1, 2}, read)
	require.NoError(t, tx.Commit())
}
