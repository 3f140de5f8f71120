package embedded

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"net/url"
	"reflect"

	"github.com/jmoiron/sqlx"
	"go.temporal.io/server/common/config"
	"go.temporal.io/server/common/log"
	"go.temporal.io/server/common/metrics"
	temporalsql "go.temporal.io/server/common/persistence/sql"
	"go.temporal.io/server/common/persistence/sql/sqlplugin"
	"go.temporal.io/server/common/resolver"
	"modernc.org/sqlite"
)

// keepStatements makes SQLite parse each of Temporal's statements once, and not at every use.
// Temporal has no option for that or for the driver. So this replaces the pool of connections
// that all its services share, which it can reach only by reflection.
func keepStatements(database *config.SQL) error {
	db, err := temporalsql.NewSQLDB(sqlplugin.DbKindMain, database, resolver.NewNoopResolver(), log.NewNoopLogger(), metrics.NoopMetricsHandler)
	if err != nil {
		return err
	}
	field := reflect.ValueOf(db).Elem().FieldByName("db")
	if !field.IsValid() || field.Type() != reflect.TypeFor[*sqlx.DB]() {
		return errors.New("this version of Temporal keeps its SQLite connections where assay cannot find them")
	}
	shared := (*sqlx.DB)(field.UnsafePointer())
	replaced := shared.DB
	shared.DB = sql.OpenDB(keepingConnector{dataSource(database)})
	shared.SetMaxOpenConns(1) // SQLite has one writer
	return errors.Join(replaced.Close(), db.Close())
}

// dataSource opens a database as Temporal does. The time format is part of the stored data.
func dataSource(database *config.SQL) string {
	query := url.Values{"_time_format": {"sqlite"}}
	for name, value := range database.ConnectAttributes {
		if name == "mode" {
			query.Set(name, value)
		} else {
			query.Add("_pragma", name+"="+value)
		}
	}
	return "file:" + database.DatabaseName + "?" + query.Encode()
}

type keepingConnector struct{ dataSource string }

func (keepingConnector) Driver() driver.Driver { return &sqlite.Driver{} }

func (k keepingConnector) Connect(context.Context) (driver.Conn, error) {
	conn, err := k.Driver().Open(k.dataSource)
	if err != nil {
		return nil, err
	}
	return &keepingConn{conn, map[string]statement{}}, nil
}

// keepingConn does not interrupt a statement whose context ends. Each takes less time than the
// goroutine that would watch the context.
type keepingConn struct {
	driver.Conn
	// idle holds the statements that are not in use, by their text.
	idle map[string]statement
}

type statement interface {
	driver.Stmt
	driver.StmtExecContext
	driver.StmtQueryContext
}

// An insert has another text for each number of rows, so the texts have no end.
const mostStatements = 512

func (c *keepingConn) take(query string) (statement, error) {
	if kept, found := c.idle[query]; found {
		delete(c.idle, query)
		return kept, nil
	}
	prepared, err := c.Prepare(query)
	if err != nil {
		return nil, err
	}
	return prepared.(statement), nil
}

func (c *keepingConn) keep(query string, s statement) {
	if _, twice := c.idle[query]; twice || len(c.idle) >= mostStatements {
		c.closeStatements()
	}
	c.idle[query] = s
}

func (c *keepingConn) closeStatements() {
	for _, s := range c.idle {
		_ = s.Close()
	}
	clear(c.idle)
}

func (c *keepingConn) Close() error {
	c.closeStatements()
	return c.Conn.Close()
}

func (c *keepingConn) ExecContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Result, error) {
	s, err := c.take(query)
	if err != nil {
		return nil, err
	}
	defer c.keep(query, s)
	return s.ExecContext(context.WithoutCancel(ctx), args)
}

func (c *keepingConn) QueryContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Rows, error) {
	s, err := c.take(query)
	if err != nil {
		return nil, err
	}
	rows, err := s.QueryContext(context.WithoutCancel(ctx), args)
	if err != nil {
		c.keep(query, s)
		return nil, err
	}
	return keptRows{rows, func() { c.keep(query, s) }}, nil
}

// keptRows gives its statement back once it has been read.
type keptRows struct {
	driver.Rows
	closed func()
}

func (r keptRows) Close() error {
	defer r.closed()
	return r.Rows.Close()
}
