package connect

import (
	"net/http"
	"net/url"
	"slices"
	"strings"

	"go.temporal.io/sdk/converter"
)

const largestCodecRequest = 16 << 20

// Endpoint serves /encode and /decode for the Temporal UI and CLI. Of web pages it answers only
// those at the origins of the given URLs. It authenticates nobody.
func (k Keys) Endpoint(uiURLs ...string) http.Handler {
	var origins []string
	for _, text := range uiURLs {
		if ui, err := url.Parse(text); err == nil && ui.Host != "" {
			origins = append(origins, strings.ToLower(ui.Scheme+"://"+ui.Host))
		}
	}
	codec := http.MaxBytesHandler(converter.NewPayloadCodecHTTPHandler(k), largestCodecRequest)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Vary", "Origin")
		if origin := r.Header.Get("Origin"); origin != "" {
			if !slices.Contains(origins, origin) {
				http.Error(w, "this page is not the Temporal UI that --ui-url names", http.StatusForbidden)
				return
			}
			w.Header().Set("Access-Control-Allow-Origin", origin)
			w.Header().Set("Access-Control-Allow-Credentials", "true")
			w.Header().Set("Access-Control-Allow-Headers", "Authorization, Authorization-Extras, Content-Type, X-Namespace")
		}
		if r.Method != http.MethodOptions {
			codec.ServeHTTP(w, r)
		}
	})
}
