// Command temporalserver is a Temporal server on PostgreSQL, for tests. It creates its databases
// at the first start, and runs until it is killed.
package main

import (
	"errors"
	"flag"
	"io/fs"
	"log"

	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/server/common/config"
	serverlog "go.temporal.io/server/common/log"
	"go.temporal.io/server/common/metrics"
	"go.temporal.io/server/common/persistence/sql"
	"go.temporal.io/server/common/persistence/sql/sqlplugin"
	"go.temporal.io/server/common/persistence/sql/sqlplugin/postgresql"
	"go.temporal.io/server/common/resolver"
	"go.temporal.io/server/schema"
	versions "go.temporal.io/server/schema/postgresql/v12"
	"go.temporal.io/server/schema/sqlite"
	"go.temporal.io/server/temporal"

	"github.com/assay/assay/internal/temporal/connect"
	"github.com/assay/assay/internal/temporal/embedded/layout"
)

var (
	port     = flag.Int("port", 7233, "port to serve on, on loopback")
	postgres = flag.String("postgres", "127.0.0.1:5432", "host:port of a PostgreSQL that trusts the user temporal")
	shards   = flag.Int("shards", 4, "history shards")
	indexed  = flag.Bool("attributes", true, "register assay's search attributes")
)

func main() {
	flag.Parse()
	if err := serve(); err != nil {
		log.Fatal(err)
	}
}

func serve() error {
	if err := errors.Join(create("temporal", versions.Version), create("visibility", versions.VisibilityVersion)); err != nil {
		return err
	}
	var attributes map[string]enumspb.IndexedValueType
	if *indexed {
		attributes = connect.Attributes()
	}
	// Despite their package, these two work on any SQL database.
	namespace, err := sqlite.NewNamespaceConfig(layout.Cluster, "default", false, attributes)
	if err != nil {
		return err
	}
	if err := sqlite.CreateNamespaces(database("temporal"), namespace); err != nil {
		return err
	}
	cfg, options := layout.OneHost(*port, database("temporal"), database("visibility"), int32(*shards))
	server, err := temporal.NewServer(append(options,
		temporal.WithConfig(cfg),
		temporal.WithLogger(serverlog.NewZapLogger(serverlog.BuildZapLogger(serverlog.Config{Level: "error"}))),
		temporal.WithCustomMetricsHandler(metrics.NoopMetricsHandler),
		temporal.InterruptOn(temporal.InterruptCh()),
	)...)
	if err != nil {
		return err
	}
	return server.Start()
}

func database(name string) *config.SQL {
	return &config.SQL{
		PluginName: postgresql.PluginNamePGX, User: "temporal", DatabaseName: name,
		ConnectAddr: *postgres, ConnectProtocol: "tcp", MaxConns: 10, MaxIdleConns: 10,
	}
}

func administer(name string) (sqlplugin.AdminDB, error) {
	return sql.NewSQLAdminDB(sqlplugin.DbKindUnknown, database(name), resolver.NewNoopResolver(), serverlog.NewNoopLogger(), metrics.NoopMetricsHandler)
}

func create(name, version string) error {
	server, err := administer("postgres")
	if err != nil {
		return err
	}
	if err := errors.Join(server.CreateDatabase(name), server.Close()); err != nil {
		return err
	}
	db, err := administer(name)
	if err != nil {
		return err
	}
	defer db.Close()
	if tables, err := db.ListTables(name); err != nil || len(tables) > 0 {
		return err
	}
	statements, err := fs.ReadFile(schema.Assets(), "postgresql/v12/"+name+"/schema.sql")
	if err != nil {
		return err
	}
	return errors.Join(db.Exec(string(statements)), db.CreateSchemaVersionTables(), db.UpdateSchemaVersion(name, version, version))
}
