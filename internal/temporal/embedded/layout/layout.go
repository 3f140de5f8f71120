// Package layout describes a Temporal server whose services share one process, on loopback, tuned
// for many short timers. The embedded server and the tests' server on PostgreSQL both use it. It
// starts nothing.
package layout

import (
	"net"
	"strconv"

	"go.temporal.io/server/common/cluster"
	"go.temporal.io/server/common/config"
	"go.temporal.io/server/common/membership/static"
	"go.temporal.io/server/common/primitives"
	"go.temporal.io/server/common/testing/freeport"
	"go.temporal.io/server/temporal"
)

const (
	// Loopback is the only address that anything listens on.
	Loopback = "127.0.0.1"
	// Cluster is the name of the Temporal cluster. Databases hold it, so it cannot change.
	Cluster = "active"
)

// Address is a port on loopback.
func Address(port int) string { return net.JoinHostPort(Loopback, strconv.Itoa(port)) }

// OneHost returns the configuration of a server that listens on port, and the options that go with it.
//
// Membership is static, so a restarted server never waits for the hosts of its previous run. Temporal's own
// worker service is left out: it runs scanners, schedules and batch jobs, and assay needs none of them.
func OneHost(port int, history, visibility *config.SQL, shards int32) (*config.Config, []temporal.ServerOption) {
	cfg := &config.Config{
		Global: config.Global{Membership: config.Membership{BroadcastAddress: Loopback}},
		Persistence: config.Persistence{
			DefaultStore:     "history",
			VisibilityStore:  "visibility",
			NumHistoryShards: shards,
			DataStores:       map[string]config.DataStore{"history": {SQL: history}, "visibility": {SQL: visibility}},
		},
		ClusterMetadata: &cluster.Config{
			FailoverVersionIncrement: 10,
			MasterClusterName:        Cluster,
			CurrentClusterName:       Cluster,
			ClusterInformation: map[string]cluster.ClusterInformation{
				Cluster: {Enabled: true, InitialFailoverVersion: 1, RPCAddress: Address(port)},
			},
		},
		DCRedirectionPolicy: config.DCRedirectionPolicy{Policy: "noop"},
		PublicClient:        config.PublicClient{HostPort: Address(port)},
		Services:            map[string]config.Service{},
	}
	var names []string
	// The worker service must have an address, though nothing calls it.
	hosts := map[primitives.ServiceName]static.Hosts{primitives.WorkerService: static.SingleLocalHost(Address(0))}
	for service, port := range map[primitives.ServiceName]int{
		primitives.FrontendService: port,
		primitives.HistoryService:  freeport.MustGetFreePort(),
		primitives.MatchingService: freeport.MustGetFreePort(),
	} {
		names = append(names, string(service))
		hosts[service] = static.SingleLocalHost(Address(port))
		cfg.Services[string(service)] = config.Service{RPC: config.RPC{GRPCPort: port, BindOnIP: Loopback}}
	}
	return cfg, []temporal.ServerOption{
		temporal.ForServices(names),
		temporal.WithStaticHosts(hosts),
		temporal.WithDynamicConfigClient(tuning()),
	}
}
