//go:build e2e

package verify_test

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	prom "github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/contrib/instrumentation/google.golang.org/grpc/otelgrpc"
	"go.opentelemetry.io/contrib/instrumentation/net/http/otelhttp"
	otelprom "go.opentelemetry.io/otel/exporters/prometheus"
	"go.opentelemetry.io/otel/sdk/metric"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	testpb "google.golang.org/grpc/interop/grpc_testing"
	"google.golang.org/grpc/status"

	"github.com/assay/assay/api/v1alpha1"
	"github.com/assay/assay/internal/analysis/compare"
	"github.com/assay/assay/internal/verify/traffic"
	"github.com/assay/assay/tests/testenv"
)

// faults fails every nth request, or none.
type faults struct {
	every int64
	seen  atomic.Int64
}

func (f *faults) next() bool { return f.every > 0 && f.seen.Add(1)%f.every == 0 }

func (f *faults) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	if request.URL.Path == "/healthz" || f.next() {
		w.WriteHeader(http.StatusInternalServerError)
	}
}

type rpcFaults struct {
	testpb.UnimplementedTestServiceServer
	*faults
}

func (f rpcFaults) EmptyCall(context.Context, *testpb.Empty) (*testpb.Empty, error) {
	if f.next() {
		return nil, status.Error(codes.Unavailable, "no")
	}
	return &testpb.Empty{}, nil
}

// instrumented returns a function that makes one request of a server whose metrics are in the registry.
type instrumented func(t *testing.T, registry *prom.Registry, f *faults) func()

func get(handler http.Handler, path string) {
	handler.ServeHTTP(httptest.NewRecorder(), httptest.NewRequest(http.MethodGet, path, nil))
}

func meters(t *testing.T, registry *prom.Registry) *metric.MeterProvider {
	exporter, err := otelprom.New(otelprom.WithRegisterer(registry))
	require.NoError(t, err)
	return metric.NewMeterProvider(metric.WithReader(exporter))
}

// byHand gives the series of a program that does not run here. Its probes always fail, so they must be left out.
func byHand(counter, histogram string, native bool, good, bad, probe prom.Labels) instrumented {
	return func(_ *testing.T, registry *prom.Registry, f *faults) func() {
		var names []string
		for name := range good {
			names = append(names, name)
		}
		var record []func(prom.Labels)
		if counter != "" {
			requests := promauto.With(registry).NewCounterVec(prom.CounterOpts{Name: counter}, names)
			record = append(record, func(labels prom.Labels) { requests.With(labels).Inc() })
		}
		if histogram != "" {
			options := prom.HistogramOpts{Name: histogram}
			if native {
				options.NativeHistogramBucketFactor = 1.1
			}
			durations := promauto.With(registry).NewHistogramVec(options, names)
			record = append(record, func(labels prom.Labels) { durations.With(labels).Observe(0.02) })
		}
		return func() {
			labels := map[bool]prom.Labels{false: good, true: bad}[f.next()]
			for _, add := range record {
				if add(labels); f.every > 0 {
					add(probe)
				}
			}
		}
	}
}

func labels(pairs ...string) prom.Labels {
	set := prom.Labels{}
	for _, pair := range pairs {
		name, value, _ := strings.Cut(pair, "=")
		set[name] = value
	}
	return set
}

var instruments = map[string]struct {
	family string
	start  instrumented
}{
	"promhttp": {"promhttp", func(_ *testing.T, registry *prom.Registry, f *faults) func() {
		requests := promauto.With(registry).NewCounterVec(prom.CounterOpts{Name: "http_requests_total"}, []string{"code", "handler"})
		durations := promauto.With(registry).NewHistogramVec(prom.HistogramOpts{Name: "http_request_duration_seconds"}, []string{"handler"})
		mux := http.NewServeMux()
		for _, path := range []string{"/cart", "/healthz"} {
			route := labels("handler=" + path)
			mux.Handle(path, promhttp.InstrumentHandlerDuration(durations.MustCurryWith(route), promhttp.InstrumentHandlerCounter(requests.MustCurryWith(route), f)))
		}
		return func() {
			if get(mux, "/cart"); f.every > 0 {
				get(mux, "/healthz")
			}
		}
	}},
	"otelhttp": {"opentelemetry-http", func(t *testing.T, registry *prom.Registry, f *faults) func() {
		handler := otelhttp.NewHandler(f, "cart", otelhttp.WithMeterProvider(meters(t, registry)))
		return func() { get(handler, "/cart") }
	}},
	"otelgrpc": {"opentelemetry-rpc", func(t *testing.T, registry *prom.Registry, f *faults) func() {
		server := grpc.NewServer(grpc.StatsHandler(otelgrpc.NewServerHandler(otelgrpc.WithMeterProvider(meters(t, registry)))))
		testpb.RegisterTestServiceServer(server, rpcFaults{faults: f})
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		require.NoError(t, err)
		go func() { _ = server.Serve(listener) }()
		t.Cleanup(server.Stop)
		connection, err := grpc.NewClient(listener.Addr().String(), grpc.WithTransportCredentials(insecure.NewCredentials()))
		require.NoError(t, err)
		t.Cleanup(func() { _ = connection.Close() })
		return func() { _, _ = testpb.NewTestServiceClient(connection).EmptyCall(ctx, &testpb.Empty{}) }
	}},
	"istio": {"istio", byHand("istio_requests_total", "istio_request_duration_milliseconds", false,
		labels("reporter=destination", "response_code=200", "grpc_response_status=0"), labels("reporter=destination", "response_code=200", "grpc_response_status=14"),
		labels("reporter=source", "response_code=503", "grpc_response_status="))},
	"linkerd": {"linkerd", byHand("response_total", "response_latency_ms", false,
		labels("direction=inbound", "classification=success", "target_port=80"), labels("direction=inbound", "classification=failure", "target_port=80"),
		labels("direction=inbound", "classification=failure", "target_port=4191"))},
	"native": {"opentelemetry-http", byHand("", "http_server_request_duration_seconds", true,
		labels("http_route=/cart", "http_response_status_code=200"), labels("http_route=/cart", "http_response_status_code=500"),
		labels("http_route=/readyz", "http_response_status_code=503"))},
	"spring": {"spring", byHand("http_server_requests_seconds_count", "", false,
		labels("uri=/cart", "status=200"), labels("uri=/cart", "status=500"), labels("uri=/actuator/health", "status=503"))},
	"otlp": {"spring", byHand("", "http_server_requests_milliseconds", false,
		labels("uri=/cart", "status=200"), labels("uri=/cart", "status=500"), labels("uri=/actuator/health", "status=503"))},
	"bundle": {"promhttp", byHand("", "http_request_duration_seconds", false,
		labels("path=/live/#val", "status_code=200"), labels("path=/live/#val", "status_code=500"), labels("path=/live", "status_code=503"))},
	"django": {"django", byHand("django_http_responses_total_by_status_view_method_total", "django_http_requests_latency_seconds_by_view_method", false,
		labels("view=cart", "status=200"), labels("view=cart", "status=500"), labels("view=prometheus-django-metrics", "status=500"))},
	"flask": {"flask", byHand("", "flask_http_request_duration_seconds", false,
		labels("path=/cart", "status=200"), labels("path=/cart", "status=500"), labels("path=/healthz", "status=503"))},
	"rails": {"rails", byHand("rails_requests_total", "rails_request_duration_seconds", false,
		labels("controller=carts", "status=200"), labels("controller=carts", "status=500"), labels("controller=rails/health", "status=500"))},
	"spans": {"span-metrics", byHand("", "traces_span_metrics_duration_milliseconds", false,
		labels("span_kind=SPAN_KIND_SERVER", "status_code=STATUS_CODE_UNSET"), labels("span_kind=SPAN_KIND_SERVER", "status_code=STATUS_CODE_ERROR"),
		labels("span_kind=SPAN_KIND_CLIENT", "status_code=STATUS_CODE_ERROR"))},
	"java": {"grpc", byHand("grpc_server_handled_total", "grpc_server_handled_latency_seconds", false,
		labels("grpc_service=Cart", "grpc_code=OK"), labels("grpc_service=Cart", "grpc_code=DEADLINE_EXCEEDED"), labels("grpc_service=grpc.health.v1.Health", "grpc_code=INTERNAL"))},
	"middleware": {"grpc", byHand("grpc_server_handled_total", "", false,
		labels("grpc_service=Cart", "grpc_code=NotFound"), labels("grpc_service=Cart", "grpc_code=Internal"), labels("grpc_service=grpc.health.v1.Health", "grpc_code=Internal"))},
}

// The versions of each workload. The good one fails one request in a million, and all of its probes.
var faultEvery = map[string]int64{"stable": 0, "good": 1_000_000, "bad": 4}

// load calls request 100 times a second until the test ends.
func load(t *testing.T, request func()) {
	ended := make(chan struct{})
	t.Cleanup(func() { <-ended })
	go func() {
		defer close(ended)
		for t.Context().Err() == nil {
			for range 20 {
				request()
			}
			time.Sleep(200 * time.Millisecond)
		}
	}()
}

// traefik routes to each version, under the names that its Kubernetes provider gives to services. It returns the address of its metrics.
func traefik(t *testing.T) string {
	var routers, services []string
	for version, every := range faultEvery {
		backend := httptest.NewServer(&faults{every: every})
		t.Cleanup(backend.Close)
		routers = append(routers, fmt.Sprintf(`%[1]s: {rule: 'Path("/%[1]s")', service: shop-%[1]s-80, entryPoints: [web]}`, version))
		services = append(services, fmt.Sprintf(`shop-%s-80: {loadBalancer: {servers: [{url: %q}]}}`, version, backend.URL))
	}
	web, metrics := testenv.FreeAddress(t), testenv.FreeAddress(t)
	routes := file(t, "routes.yaml", `http: {routers: {%s}, services: {%s}}`, strings.Join(routers, ", "), strings.Join(services, ", "))
	testenv.Start(t, testenv.Need(t, "traefik"), "--global.checkNewVersion=false", "--entryPoints.web.address="+web, "--entryPoints.metrics.address="+metrics,
		"--metrics.prometheus.entryPoint=metrics", "--providers.file.filename="+routes).AwaitReady(testenv.Answers("http://" + web + "/stable"))
	for version := range faultEvery {
		load(t, func() {
			if reply, err := http.Get("http://" + web + "/" + version); err == nil {
				_, _ = io.Copy(io.Discard, reply.Body)
				_ = reply.Body.Close()
			}
		})
	}
	return metrics
}

func TestTrafficFamilies(t *testing.T) {
	spellings := [][2]string{{"namespace", "pod"}, {"kubernetes_namespace", "kubernetes_pod_name"}, {"k8s_namespace_name", "k8s_pod_name"}}
	targets := []target{{Targets: []string{traefik(t)}}}
	bodies, families := map[string]string{}, map[string]string{"traefik": "traefik", "nginx": "ingress-nginx"}
	for version, every := range faultEvery {
		// The series of ingress-nginx, as a ServiceMonitor leaves them.
		registry, canary := prom.NewRegistry(), map[bool]string{true: "shop-nginx-" + version + "-80"}[version != "stable"]
		series := func(status string) prom.Labels {
			return labels("exported_namespace=shop", "exported_service=nginx", "canary="+canary, "status="+status)
		}
		load(t, byHand("nginx_ingress_controller_requests", "nginx_ingress_controller_request_duration_seconds", false,
			series("200"), series("502"), series("204"))(t, registry, &faults{every: every}))
		server := httptest.NewServer(promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))
		t.Cleanup(server.Close)
		targets = append(targets, target{Targets: []string{server.Listener.Addr().String()}})
		bodies["nginx-"+version] = "canaryPods: a, stablePods: b, stableService: nginx, canaryService: nginx-" + version
	}
	for name, instrument := range instruments {
		families[name] = instrument.family
		for version, every := range faultEvery {
			registry := prom.NewRegistry()
			load(t, instrument.start(t, registry, &faults{every: every}))
			server := httptest.NewServer(promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))
			t.Cleanup(server.Close)
			spelling := spellings[len(name)%len(spellings)]
			targets = append(targets, target{[]string{server.Listener.Addr().String()}, map[string]string{spelling[0]: "shop", spelling[1]: name + "-" + version}})
			bodies[name+"-"+version] = fmt.Sprintf("canaryPods: %[1]s-%[2]s, stablePods: %[1]s-stable", name, version)
			bodies["traefik-"+version] = "canaryPods: a, stablePods: b, stableService: stable, canaryService: " + version
		}
	}
	metrics := []string{`{name: none, interval: 1s, count: 5, provider: {plugin: {assay/traffic: {canaryPods: a, stablePods: b}}}}`}
	for name, body := range bodies {
		if !strings.HasSuffix(name, "-stable") {
			metrics = append(metrics, fmt.Sprintf(`{name: %s, interval: 2s, count: 60, provider: {plugin: {assay/traffic: {%s, passes: 5, signals: {latency: 100}}}}}`, name, body))
		}
	}
	// As dry runs, the metrics that fail do not end the others.
	run := file(t, "run.yaml", `{apiVersion: argoproj.io/v1alpha1, kind: AnalysisRun, metadata: {name: families, namespace: shop},
		spec: {dryRun: [{metricName: ".*"}], metrics: [%s]}}`, strings.Join(metrics, ", "))
	address := prometheus(t, func() []target { return targets })
	testenv.Eventually(t, "two scrapes of each target", func() bool {
		reply, err := ask(address)(ctx, `count_over_time(up[1m]) > 1`, time.Now())
		return err == nil && len(reply) == len(targets)
	})
	results := assayRun(t, run, "--providers-prometheus-address", address).MetricResults

	require.Len(t, results, len(metrics))
	for _, result := range results {
		last := lastOf(result)
		t.Logf("%s: %s after %d: %s", result.Name, result.Phase, result.Count, last.Message)
		name, version, _ := strings.Cut(result.Name, "-")
		assert.Equal(t, families[name], last.Metadata[traffic.KeyFamily], result.Name)
		assert.Equal(t, map[string]v1alpha1.Phase{"good": v1alpha1.PhaseSuccessful, "bad": v1alpha1.PhaseFailed, "": v1alpha1.PhaseSuccessful}[version], result.Phase, result.Name)
		for _, recorded := range []string{last.Metadata[traffic.KeyErrors], last.Metadata[traffic.KeyLatency]} {
			if name != "none" {
				config, err := compare.Parse([]byte(recorded))
				require.NoError(t, err, "the recorded queries are a body for assay/compare: %s", recorded)
				_, err = ask(address)(ctx, config.Queries(compare.Clock{})[0].Metric.Query, time.Now())
				assert.NoError(t, err, recorded)
			}
		}
		switch {
		case name == "none":
			assert.Contains(t, last.Message, "neither side has request metrics")
			assert.Contains(t, last.Metadata[traffic.KeySearch], "istio_requests_total, response_total")
		case version == "bad":
			assert.Contains(t, last.Message, "with server errors")
		default:
			assert.Equal(t, name == "spring" || name == "middleware", strings.Contains(last.Message, "hold no durations"), result.Name)
		}
	}
}
