package embedded

import (
	uiserver "github.com/temporalio/ui-server/v2/server"
	uiconfig "github.com/temporalio/ui-server/v2/server/config"
	uioptions "github.com/temporalio/ui-server/v2/server/server_options"
	"go.temporal.io/sdk/client"

	"github.com/assay/assay/internal/temporal/embedded/layout"
)

func startUI(serverAddress string, options Options) (stop func()) {
	ui := uiserver.NewServer(uioptions.WithConfigProvider(&uiconfig.Config{
		TemporalGRPCAddress:  serverAddress,
		Host:                 layout.Loopback,
		Port:                 options.UIPort,
		EnableUI:             true,
		DefaultNamespace:     client.DefaultNamespace,
		Codec:                uiconfig.Codec{Endpoint: options.CodecURL},
		CORS:                 uiconfig.CORS{CookieInsecure: true}, // there is no TLS on loopback
		BatchActionsDisabled: true,
		DisableNewsFetch:     true,
		HideLogs:             true,
	}))
	go func() { _ = ui.Start() }() // it ends the process rather than return an error
	return ui.Stop
}
