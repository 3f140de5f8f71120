package embedded

import (
	"context"
	"net"

	"go.temporal.io/server/common"
	"go.temporal.io/server/common/primitives"
	"go.temporal.io/server/service/frontend"
	"go.temporal.io/server/service/history"
	"go.temporal.io/server/service/history/replication"
	"go.temporal.io/server/service/matching"
	"go.temporal.io/server/temporal"
	"go.uber.org/fx"
	"google.golang.org/grpc"
	"google.golang.org/grpc/test/bufconn"
)

// newServer is temporal.NewServer, except that the services call each other through memory. That
// costs less than loopback, and leaves the frontend's as the only port.
func newServer(frontendInterceptor grpc.UnaryServerInterceptor, options ...temporal.ServerOption) (temporal.Server, error) {
	const buffer = 256 << 10
	pipes := pipes{primitives.HistoryService: bufconn.Listen(buffer), primitives.MatchingService: bufconn.Listen(buffer)}
	services := fx.Provide(
		pipes.service(primitives.FrontendService, frontend.Module, fx.Supply([]grpc.UnaryServerInterceptor{frontendInterceptor})),
		pipes.service(primitives.HistoryService, history.QueueModule, history.Module, replication.Module),
		pipes.service(primitives.MatchingService, matching.Module),
	)
	// Temporal must not build these services too.
	return temporal.NewServerFx(fx.Options(temporal.TopLevelModule, services), append(options, temporal.ForServices(nil))...)
}

// pipes holds what the internal services listen on.
type pipes map[primitives.ServiceName]*bufconn.Listener

type dialOptions = map[primitives.ServiceName][]grpc.DialOption

func (p pipes) service(name primitives.ServiceName, modules ...fx.Option) func(temporal.ServiceProviderParamsCommon) (temporal.ServicesGroupOut, error) {
	return func(params temporal.ServiceProviderParamsCommon) (temporal.ServicesGroupOut, error) {
		app := fx.New(
			params.GetCommonServiceOptions(name),
			fx.Options(modules...),
			fx.Decorate(p.dial, func(factory common.RPCFactory) common.RPCFactory { return transport{factory, p[name]} }),
		)
		return temporal.NewService(app, name, params.Logger), app.Err()
	}
}

func (p pipes) dial(options dialOptions) dialOptions {
	for name, pipe := range p {
		options[name] = append(options[name], grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) {
			return pipe.DialContext(ctx)
		}))
	}
	return options
}

// transport is how one service takes calls.
type transport struct {
	common.RPCFactory
	// pipe is nil for the frontend.
	pipe *bufconn.Listener
}

func (t transport) GetGRPCListener() net.Listener {
	if t.pipe == nil {
		return t.RPCFactory.GetGRPCListener()
	}
	return t.pipe
}

func (t transport) GetFrontendGRPCServerOptions() ([]grpc.ServerOption, error) {
	options, err := t.RPCFactory.GetFrontendGRPCServerOptions()
	return append(options, keptGoroutines), err
}

func (t transport) GetInternodeGRPCServerOptions() ([]grpc.ServerOption, error) {
	options, err := t.RPCFactory.GetInternodeGRPCServerOptions()
	return append(options, keptGoroutines), err
}

// A new goroutine for each call would grow its stack several times, since Temporal's calls go deep.
// Long polls occupy most of these. When all are busy, gRPC starts more.
var keptGoroutines = grpc.NumStreamWorkers(96)
