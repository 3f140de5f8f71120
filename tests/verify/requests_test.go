//go:build e2e

package verify_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/api"
	promv1 "github.com/prometheus/client_golang/api/prometheus/v1"
	"github.com/prometheus/common/model"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/assay/assay/internal/analysis/judge"
	"github.com/assay/assay/internal/verify/traffic"
	"github.com/assay/assay/internal/verify/traffic/promql"
	"github.com/assay/assay/tests/testenv"
)

// ask sends instant queries to a server.
func ask(address string) promql.Source {
	return func(ctx context.Context, query string, at time.Time) (series []judge.Series, err error) {
		client, err := api.NewClient(api.Config{Address: address})
		if err != nil {
			return nil, err
		}
		value, _, _, err := promv1.NewAPI(client).Query(ctx, query, at)
		vector, _ := value.(model.Vector)
		for _, sample := range vector {
			labels := map[string]string{}
			for name, value := range sample.Metric {
				labels[string(name)] = string(value)
			}
			series = append(series, judge.Series{Labels: labels, Value: float64(sample.Value)})
		}
		return series, err
	}
}

// scraped holds a series on each line, and its value at each of nine scrapes. A dash is none.
const scraped = `
http_requests_total{pod="born",code="200"}                       10 20 30 40 50 60 70 80 90
http_requests_total{pod="born",code="500"}                       - - - 1 1 1 3 3 3
http_requests_total{pod="reset",code="200"}                      100 110 120 5 15 25 35 45 55
http_requests_total{pod="gap",code="200"}                        900 910 - - - 950 960 970 980
http_requests_total{pod="dip",code="200"}                        900 910 908 908 908 908 908 908 908
http_requests_total{pod="swap-1",code="200"}                     500 510 520 530 - - - - -
http_requests_total{pod="swap-2",code="200"}                     - - - - 10 20 30 40 50
http_requests_total{pod="twice",code="200",service="all"}        700 710 720 730 740 750 760 770 780
http_requests_total{pod="twice",code="200",service="stable"}     - - - - 740 750 760 770 780
http_requests_total{pod="probed",code="200",path="/cart"}        0 1 2 3 4 5 6 7 8
http_requests_total{pod="probed",code="200",path="/shop"}        0 1 2 3 4 5 6 7 8
http_requests_total{pod="probed",code="503",path="/readyz"}      0 1 2 3 4 5 6 7 8
response_total{pod="linkerd",direction="inbound",classification="success",status_code="200"} 1000 1010 1020 1030 1040 1050 1060 1070 1080
response_total{pod="linkerd",direction="inbound",classification="failure",status_code="500"} 400 400 400 - - - - 2 2
grpc_server_handled_total{pod="idle",grpc_code="OK"}             0 0 0 0 0 0 0 0 1
http_requests_total{pod="idle",code="404"}                       100 110 120 130 140 150 160 170 180
istio_requests_total{pod="mesh",reporter="destination",response_code="200",grpc_response_status="16"} 0 1 2 3 4 5 6 7 8
istio_request_duration_milliseconds_bucket{pod="mesh",reporter="destination",le="250.0"} 0 1 2 3 4 5 6 6 6
istio_request_duration_milliseconds_bucket{pod="mesh",reporter="destination",le="+Inf"} 0 1 2 3 4 5 6 7 8
http_server_requests_seconds_count{pod="mesh",method="GET",uri="/live/{id}",status="401"} 0 1 2 3 4 5 6 7 8
http_server_requests_seconds_sum{pod="mesh",method="GET",uri="/live/{id}",status="401"} 0 2 4 6 8 10 12 14 16
http_server_requests_seconds_count{pod="mesh",method="GET",uri="/live",status="503"} 0 1 2 3 4 5 6 7 8
hubble_http_requests_total{pod="cilium",destination_namespace="shop",destination_pod="hubble",reporter="server",status="503"} 0 1 2 3 4 5 6 7 8
hubble_http_requests_total{pod="cilium",destination_namespace="shop",destination_pod="hubble",reporter="client",status="200"} 0 1 2 3 4 5 6 7 8
nginx_ingress_controller_requests{exported_namespace="shop",service="stable",canary="shop-nginx-80",status="502"} 0 1 2 3 4 5 6 7 8
traefik_service_requests_total{service="shop-old-http-80@kubernetesgateway",protocol="grpc",code="2"} 0 1 2 3 4 5 6 7 8
traefik_service_requests_total{service="httproute-shop-web-gw-a-b-ep-web-0-1f-svc-shop-new-1@kubernetesgateway",protocol="grpc-web",code="14"} 0 1 2 3 4 5 6 7 8
traefik_service_requests_total{service="shop-new-canary-80@kubernetescrd",protocol="http",code="200"} 0 1 2 3 4 5 6 7 8
kong_http_requests_total{exported_service="shop.kong.80",code="429"} 0 1 2 3 4 5 6 7 8
`

const (
	scrapeInterval = 15 * time.Second
	// manyRoutes is more than a reading keeps.
	manyRoutes = 2100
)

type badRequestError struct{ error }

func (badRequestError) StatusCode() int { return http.StatusBadRequest }

// withoutPatterns gives no series for a pattern of names, as some hosted servers do.
func withoutPatterns(source promql.Source, answer error) promql.Source {
	return func(ctx context.Context, query string, at time.Time) ([]judge.Series, error) {
		if strings.Contains(query, "__name__=~") {
			return nil, answer
		}
		return source(ctx, query, at)
	}
}

// exposition writes the samples, with times in a unit.
func exposition(start time.Time, unit time.Duration) string {
	var text, wide strings.Builder
	for route := range manyRoutes {
		fmt.Fprintf(&wide, "http_requests_total{pod=\"wide\",code=\"200\",path=\"/item/%d\"} - - - - - - - - 1\n", route)
	}
	for line := range strings.Lines(wide.String() + strings.TrimSpace(scraped)) {
		fields := strings.Fields(line)
		for i, value := range fields[1:] {
			if value != "-" {
				fmt.Fprintf(&text, "%s,namespace=\"shop\"} %s %d\n", strings.TrimSuffix(fields[0], "}"), value, start.Add(time.Duration(i)*scrapeInterval).UnixNano()/int64(unit))
			}
		}
	}
	return text.String()
}

var historyServers = map[string]func(t *testing.T, start time.Time) string{
	"Prometheus": func(t *testing.T, start time.Time) string {
		address, data := testenv.FreeAddress(t), filepath.Join(t.TempDir(), "data")
		history := filepath.Join(t.TempDir(), "history.txt")
		require.NoError(t, os.WriteFile(history, []byte(exposition(start, time.Second)+"# EOF\n"), 0o600))
		testenv.Output(t, testenv.Command(testenv.Need(t, "promtool"), "tsdb", "create-blocks-from", "openmetrics", history, data))
		testenv.Start(t, testenv.Need(t, "prometheus"), "--config.file", os.DevNull, "--storage.tsdb.path", data, "--web.listen-address", address).
			AwaitReady(testenv.Answers("http://" + address + "/-/ready"))
		return "http://" + address
	},
	"VictoriaMetrics": func(t *testing.T, start time.Time) string {
		address := testenv.VictoriaMetrics(t).URL
		reply, err := http.Post(address+"/api/v1/import/prometheus", "text/plain", strings.NewReader(exposition(start, time.Millisecond)))
		require.NoError(t, err)
		require.NoError(t, reply.Body.Close())
		testenv.Eventually(t, "the imported series", func() bool {
			series, _ := ask(address)(ctx, "kong_http_requests_total", start.Add(time.Minute))
			return len(series) > 0
		})
		return address
	},
}

func TestEachRequestCountsOnce(t *testing.T) {
	t.Parallel()
	start := time.Now().Add(-time.Hour).Truncate(time.Minute)
	end := start.Add(8*scrapeInterval + 7*time.Second)
	for server, serve := range historyServers {
		t.Run(server, func(t *testing.T) {
			t.Parallel()
			source := ask(serve(t, start))
			queryOf := func(side traffic.Side) traffic.Query {
				side.Canary, side.Namespace, side.Sample, side.StableService = true, "shop", side.Pods, "stable"
				found, err := source.Find(ctx, side, "", end)
				require.NoError(t, err)
				require.NotEmpty(t, found, side)
				for _, answer := range []error{nil, badRequestError{errors.New("a name takes no pattern")}} {
					byName, err := withoutPatterns(source, answer).Find(ctx, side, "", end)
					require.NoError(t, err)
					assert.Equal(t, found, byName, side)
				}
				return traffic.Query{Side: side, Choice: traffic.Choose(found, traffic.Choice{}), From: start, To: end}
			}
			for side, want := range map[traffic.Side]string{
				{Pods: "born"}:     "promhttp map[200:80 500 failed:3]",
				{Pods: "reset"}:    "promhttp map[200:75]",
				{Pods: "gap"}:      "promhttp map[200:80]",
				{Pods: "dip"}:      "promhttp map[200:10]",
				{Pods: "swap-.*"}:  "promhttp map[200:80]",
				{Pods: "twice"}:    "promhttp map[200:80]",
				{Pods: "probed"}:   "promhttp map[200:16]",
				{Pods: "linkerd"}:  "linkerd map[200:80 500 failed:2]",
				{Pods: "wide"}:     fmt.Sprintf("promhttp map[200:%d]", manyRoutes),
				{Pods: "idle"}:     "promhttp map[404:80]",
				{Pods: "mesh"}:     "istio map[Unauthenticated:8]",
				{Pods: "hubble"}:   "hubble map[503 failed:8]",
				{Service: "nginx"}: "ingress-nginx map[502 failed:8]",
				{Service: "old"}:   "traefik map[OK:8]",
				{Service: "new"}:   "traefik map[Unavailable failed:8]",
				{Service: "kong"}:  "kong map[429:8]",
			} {
				// Looks come more often than scrapes, and at other moments.
				query, counted := queryOf(side), map[string]float64{}
				for query.To = start.Add(7 * time.Second); !query.To.After(end); query.To = query.To.Add(10 * time.Second) {
					reading, err := source.Read(ctx, query)
					require.NoError(t, err)
					for _, count := range reading.Totals {
						counted[count.Status+map[bool]string{true: " failed"}[count.Failed]] += count.Requests
					}
					if reading.Until.After(query.From) {
						query.From = reading.Until
					}
				}
				assert.Equal(t, want, fmt.Sprint(query.Totals.Family, " ", counted), side)
			}

			reading, err := source.Read(ctx, queryOf(traffic.Side{Pods: "mesh"}))
			require.NoError(t, err)
			assert.Equal(t, []traffic.Count{{Pod: "mesh", Route: "GET /live/{id}", Status: "401", Requests: 8}}, reading.Routes, "the program names the routes that the mesh lacks")
			assert.Equal(t, []traffic.Timing{{Pod: "mesh", Route: "GET /live/{id}", Requests: 8, Seconds: 16}}, reading.Timings)
			assert.ElementsMatch(t, []traffic.Bucket{{Pod: "mesh", UpTo: 0.25, Requests: 6}, {Pod: "mesh", UpTo: math.Inf(1), Requests: 8}}, reading.Buckets)
			assert.True(t, reading.Until.Equal(start.Add(8*scrapeInterval)), "the newest sample is of %s", reading.Until)
		})
	}
}
