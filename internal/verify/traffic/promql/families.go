package promql

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// family is one set of request metrics. Entries with the same name are spellings of one family.
type family struct {
	name string
	// counter counts the requests. If it is empty, the histogram's count does.
	counter, histogram string
	// served selects the requests that the workload served, without probes.
	served []matcher
	// statuses are the labels that hold a status, the most telling first. Each of faults marks a server error.
	statuses []string
	faults   [][]matcher
	// routes are the labels whose values together name a route. The first is the method, if there is one.
	routes []string
	// pods are the spellings of its labels for the namespace and the pod, if they are not the usual ones.
	pods []podLabels
	// services is set for an ingress, whose series name a Service and not the pod that answered.
	services func(namespace, service, stableService string, canary bool) [][]matcher
	// dotted is the name under which a server may keep OpenTelemetry's histogram.
	dotted []string
}

const (
	// probePaths are the usual paths of probes and scrapes.
	probePaths = `(GET )?(/api|/-|/q)?/_?(health(z|y|.?check)?(/(live(ness)?|ready|readiness|started|startup))?|live(z|ness)?|readyz?|readiness|ping|metrics)/?`
	// The gRPC statuses that OpenTelemetry counts as the server's fault. Libraries spell their names in two ways.
	grpcNumbers = `2|4|12|13|14|15`
	grpcNames   = `(?i)Unknown|Deadline_?Exceeded|Unimplemented|Internal|Unavailable|Data_?Loss`
	grpcHealth  = `/?grpc.health.*`
	serverError = `5..`
)

func notProbes(labels ...string) (matchers []matcher) {
	for _, label := range labels {
		matchers = append(matchers, matcher{label, "!~", probePaths})
	}
	return matchers
}

// anyOf is a fault for each label whose value matches.
func anyOf(pattern string, labels ...string) (faults [][]matcher) {
	for _, label := range labels {
		faults = append(faults, []matcher{{label, "=~", pattern}})
	}
	return faults
}

func (f family) withStatus(pattern string, labels ...string) family {
	f.statuses, f.faults = slices.Concat(f.statuses, labels), slices.Concat(f.faults, anyOf(pattern, labels...))
	return f
}

func spring(histogram string) family {
	return family{name: "spring", histogram: histogram, served: append(notProbes("uri"), matcher{"uri", "!~", "/actuator.*"}),
		routes: []string{"method", "uri"}}.withStatus(serverError, "status")
}

func grpcInterceptor(histogram string) family {
	return family{name: "grpc", counter: "grpc_server_handled_total", histogram: histogram, served: []matcher{{"grpc_service", "!~", grpcHealth}},
		routes: []string{"grpc_service", "grpc_method"}}.withStatus(grpcNames, "grpc_code", "code")
}

func promhttp(counter string) family {
	return family{name: "promhttp", counter: counter, histogram: "http_request_duration_seconds", served: notProbes("handler", "path", "route"),
		routes: []string{"method", "handler", "path", "route", "controller", "action"}}.withStatus(serverError, "code", "status", "status_code")
}

func spanMetrics(histogram string) family {
	return family{name: "span-metrics", histogram: histogram, served: append(notProbes("span_name"), matcher{"span_kind", "=", "SPAN_KIND_SERVER"}),
		statuses: []string{"http_response_status_code", "http_status_code"}, routes: []string{"span_name"}}.withStatus("STATUS_CODE_ERROR", "status_code")
}

// families are in the order of preference. A mesh comes first, since it also sees the requests that
// a program fails to count, and an ingress last, since it cannot tell pods apart.
var families = []family{
	// Code 0 is a request that got no response, which is how a hanging canary looks.
	family{name: "istio", counter: "istio_requests_total", histogram: "istio_request_duration_milliseconds", served: []matcher{{"reporter", "=", "destination"}}}.
		withStatus(grpcNumbers, "grpc_response_status").withStatus(serverError+"|0", "response_code"),
	family{name: "linkerd", counter: "response_total", histogram: "response_latency_ms", statuses: []string{"grpc_status", "status_code"},
		served: []matcher{{"direction", "=", "inbound"}, {"route_name", "!=", "probe"}, {"target_port", "!=", "4191"}}}.withStatus("failure", "classification"),
	{name: "opentelemetry-http", histogram: "http_server_request_duration_seconds", served: notProbes("http_route"),
		statuses: []string{"http_response_status_code", "error_type"}, routes: []string{"http_request_method", "http_route"},
		faults: append(anyOf(serverError, "http_response_status_code"), []matcher{{"http_response_status_code", "=", ""}, {"error_type", "!=", ""}}),
		dotted: []string{"http.server.request.duration_seconds", "http.server.request.duration"}},
	family{name: "opentelemetry-http", histogram: "http_server_duration_milliseconds", served: notProbes("http_route"), routes: []string{"http_method", "http_route"},
		dotted: []string{"http.server.duration_milliseconds", "http.server.duration"}}.withStatus(serverError, "http_status_code"),
	spring("http_server_requests_seconds"),
	// Micrometer sends milliseconds over OTLP.
	spring("http_server_requests_milliseconds"),
	family{name: "django", counter: "django_http_responses_total_by_status_view_method_total", histogram: "django_http_requests_latency_seconds_by_view_method",
		served: []matcher{{"view", "!~", `prometheus-django-metrics|(.*[.:])?(health(z|_?check)?(_home)?|live(z|ness)|ready|readyz|readiness|ping)`}},
		routes: []string{"method", "view"}}.withStatus(serverError, "status"),
	family{name: "flask", histogram: "flask_http_request_duration_seconds", served: notProbes("path", "url_rule"),
		routes: []string{"method", "path", "url_rule"}}.withStatus(serverError, "status"),
	family{name: "rails", counter: "rails_requests_total", histogram: "rails_request_duration_seconds", served: []matcher{{"controller", "!~", `(rails/)?health(_?checks?)?`}},
		routes: []string{"controller", "action"}}.withStatus(serverError, "status"),
	grpcInterceptor("grpc_server_handling_seconds"),
	// The Java interceptor names its histogram differently.
	grpcInterceptor("grpc_server_handled_latency_seconds"),
	family{name: "grpc", histogram: "grpc_server_call_duration_seconds", served: []matcher{{"grpc_method", "!~", grpcHealth}}, routes: []string{"grpc_method"},
		dotted: []string{"grpc.server.call.duration_seconds", "grpc.server.call.duration"}}.withStatus(grpcNames, "grpc_status"),
	family{name: "opentelemetry-rpc", histogram: "rpc_server_call_duration_seconds", served: []matcher{{"rpc_method", "!~", grpcHealth}}, routes: []string{"rpc_method"},
		dotted: []string{"rpc.server.call.duration_seconds", "rpc.server.call.duration"}}.withStatus(grpcNames, "rpc_response_status_code", "rpc_status_code"),
	family{name: "opentelemetry-rpc", histogram: "rpc_server_duration_milliseconds", served: []matcher{{"rpc_service", "!~", grpcHealth}}, routes: []string{"rpc_service", "rpc_method"},
		dotted: []string{"rpc.server.duration_milliseconds", "rpc.server.duration"}}.withStatus(grpcNumbers, "rpc_grpc_status_code"),
	promhttp("http_requests_total"),
	// express-prom-bundle and prometheus-net have only the histogram.
	promhttp(""),
	// Traces may be sampled, and Hubble counts probes, so both come after what a program counts itself.
	spanMetrics("traces_span_metrics_duration_milliseconds"),
	spanMetrics("traces_span_metrics_duration_seconds"),
	family{name: "hubble", counter: "hubble_http_requests_total", histogram: "hubble_http_request_duration_seconds", served: []matcher{{"reporter", "=", "server"}},
		pods: []podLabels{{"destination_namespace", "destination_pod"}}}.withStatus(serverError, "status"),
	family{name: "ingress-nginx", counter: "nginx_ingress_controller_requests", histogram: "nginx_ingress_controller_request_duration_seconds",
		services: nginxService}.withStatus(serverError, "status"),
	// Traefik does not read gRPC's trailers, so it gives a successful call the code 2, Unknown.
	family{name: "traefik", counter: "traefik_service_requests_total", histogram: "traefik_service_request_duration_seconds",
		services: traefikService}.withStatus(serverError+"|4|12|13|14|15", "code"),
	family{name: "kong", counter: "kong_http_requests_total", histogram: "kong_request_latency_ms", services: kongService}.withStatus(serverError, "code"),
}

// key tells the entries apart.
func (f family) key() string { return strings.TrimPrefix(f.counter+" "+f.histogram, " ") }

// perSecond is how many of the histogram's units make a second.
func (f family) perSecond() float64 {
	if strings.HasSuffix(f.histogram, "_milliseconds") || strings.HasSuffix(f.histogram, "_ms") {
		return 1000
	}
	return 1
}

// grpcStatuses are in the order of their numbers.
var grpcStatuses = strings.Fields(`OK Canceled Unknown InvalidArgument DeadlineExceeded NotFound AlreadyExists PermissionDenied ResourceExhausted
	FailedPrecondition Aborted OutOfRange Unimplemented Internal Unavailable DataLoss Unauthenticated`)

var httpStatus = regexp.MustCompile(`^[1-5](\d\d|xx)$`)

// statusOf returns a label's value as an HTTP code or as Go's name for a gRPC status, or "" if it is neither.
func statusOf(value string) string {
	if number, err := strconv.Atoi(value); err == nil && number >= 0 && number < len(grpcStatuses) {
		return grpcStatuses[number]
	}
	if httpStatus.MatchString(value) {
		return value
	}
	name := strings.Replace(strings.ReplaceAll(value, "_", ""), "CANCELLED", "Canceled", 1)
	if i := slices.IndexFunc(grpcStatuses, func(status string) bool { return strings.EqualFold(status, name) }); i >= 0 {
		return grpcStatuses[i]
	}
	return ""
}

type podLabels struct{ namespace, pod string }

// usualPodLabels are the usual spellings of the labels for a series' namespace and pod.
var usualPodLabels = []podLabels{
	{"exported_namespace", "exported_pod"}, {"namespace", "pod"}, {"kubernetes_namespace", "kubernetes_pod_name"}, {"k8s_namespace_name", "k8s_pod_name"},
}

// nginxService allows for the labels that Prometheus renames: a ServiceMonitor's target has a namespace
// and a service, and a PodMonitor's only a namespace. A backend's name ends in its port, which is
// taken to have no dash, or the Service shop would match shop-canary.
func nginxService(namespace, service, stableService string, canary bool) (spellings [][]matcher) {
	backend := matcher{"canary", "=", ""}
	if canary {
		backend = matcher{"canary", "=~", regexp.QuoteMeta(namespace+"-"+service) + "-[^-]+"}
	}
	for _, labels := range [][2]string{{"namespace", "service"}, {"exported_namespace", "exported_service"}, {"exported_namespace", "service"}} {
		spellings = append(spellings, []matcher{{labels[0], "=", namespace}, {labels[1], "=", stableService}, backend})
	}
	return spellings
}

// traefikService also matches the backends of the Gateway API, which have the protocol before the port
// in Traefik 3.3 to 3.6, and the route's name in front from 3.7.
func traefikService(namespace, service, _ string, _ bool) [][]matcher {
	return byServiceLabel(`((http|grpc)route-.+-svc-)?` + regexp.QuoteMeta(namespace+"-"+service) + `(-(https?|grpc))?-[^-]+@.+`)
}

func kongService(namespace, service, _ string, _ bool) [][]matcher {
	return byServiceLabel(regexp.QuoteMeta(namespace+"."+service+".") + `[^.]+`)
}

func byServiceLabel(pattern string) [][]matcher {
	return [][]matcher{{{"service", "=~", pattern}}, {{"exported_service", "=~", pattern}}}
}
