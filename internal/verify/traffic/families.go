package traffic

import "slices"

// family is one set of request metrics. Entries with the same name are spellings of one family.
type family struct {
	name string
	// requests is the counter of requests. If it is empty, the histogram's count is.
	requests  string
	histogram string
	// served selects the requests that the workload served, without probes.
	served string
	// errors holds matchers, any of which marks a server error. Each starts with a label that holds a status.
	errors []string
	// byService is set for an ingress, whose series name a Service and not the pod that answered.
	byService func(namespace, canary, stable string) []sides
}

// sides holds the matchers of the canary and of the stable version.
type sides struct{ canary, stable string }

const (
	// probePaths are the usual paths of probes and scrapes.
	probePaths = `"(GET )?(/api|/-)?/_?(health(z|y|.?check)?|live(z|ness)?|readyz?|readiness|ping|metrics)(/.*)?"`
	// The gRPC statuses that OpenTelemetry counts as the server's fault, in their three spellings.
	grpcNumbers  = `"2|4|12|13|14|15"`
	grpcNames    = `"Unknown|DeadlineExceeded|Unimplemented|Internal|Unavailable|DataLoss"`
	grpcCapitals = `"UNKNOWN|DEADLINE_EXCEEDED|UNIMPLEMENTED|INTERNAL|UNAVAILABLE|DATA_LOSS"`

	promhttpServed = `handler!~` + probePaths + `,path!~` + probePaths + `,route!~` + probePaths
)

// families are in the order of preference. A mesh comes first, since it also sees the requests that
// a program fails to count, and an ingress last, since it cannot tell pods apart.
var families = []family{
	{name: "istio", requests: "istio_requests_total", histogram: "istio_request_duration_milliseconds", served: `reporter="destination"`,
		// Code 0 is a request that got no response, which is how a hanging canary looks.
		errors: []string{`response_code=~"5..|0"`, `grpc_response_status=~` + grpcNumbers}},
	{name: "linkerd", requests: "response_total", histogram: "response_latency_ms", served: `direction="inbound",route_name!="probe",target_port!="4191"`,
		errors: []string{`classification="failure"`}},
	{name: "opentelemetry-http", histogram: "http_server_request_duration_seconds", served: `http_route!~` + probePaths,
		errors: []string{`http_response_status_code=~"5.."`, `http_response_status_code="",error_type!=""`}},
	{name: "opentelemetry-http", histogram: "http_server_duration_milliseconds", served: `http_route!~` + probePaths,
		errors: []string{`http_status_code=~"5.."`}},
	{name: "spring", histogram: "http_server_requests_seconds", served: `uri!~"/actuator.*",uri!~` + probePaths,
		errors: []string{`status=~"5.."`}},
	{name: "grpc", requests: "grpc_server_handled_total", histogram: "grpc_server_handling_seconds", served: `grpc_service!="grpc.health.v1.Health"`,
		errors: []string{`grpc_code=~` + grpcNames}},
	{name: "grpc", histogram: "grpc_server_call_duration_seconds", served: `grpc_method!~"grpc.health.*"`,
		errors: []string{`grpc_status=~` + grpcCapitals}},
	{name: "opentelemetry-rpc", histogram: "rpc_server_call_duration_seconds", served: `rpc_method!~"grpc.health.*"`,
		errors: []string{`rpc_response_status_code=~` + grpcCapitals, `rpc_status_code=~` + grpcCapitals}},
	{name: "opentelemetry-rpc", histogram: "rpc_server_duration_milliseconds", served: `rpc_service!="grpc.health.v1.Health"`,
		errors: []string{`rpc_grpc_status_code=~` + grpcNumbers}},
	{name: "promhttp", requests: "http_requests_total", histogram: "http_request_duration_seconds", served: promhttpServed, errors: []string{`code=~"5.."`}},
	{name: "promhttp", requests: "http_requests_total", histogram: "http_request_duration_seconds", served: promhttpServed, errors: []string{`status=~"5.."`}},
	{name: "promhttp", requests: "http_requests_total", histogram: "http_request_duration_seconds", served: promhttpServed, errors: []string{`status_code=~"5.."`}},
	{name: "ingress-nginx", requests: "nginx_ingress_controller_requests", histogram: "nginx_ingress_controller_request_duration_seconds",
		errors: []string{`status=~"5.."`}, byService: nginxSides},
	{name: "traefik", requests: "traefik_service_requests_total", histogram: "traefik_service_request_duration_seconds",
		errors: []string{`code=~"5.."`, `code=~` + grpcNumbers + `,protocol="grpc"`}, byService: traefikSides},
}

// FamilyNames returns the values of the field family.
func FamilyNames() (names []string) {
	for _, f := range families {
		names = append(names, f.name)
	}
	return slices.Compact(names)
}

// podLabels are the usual spellings of the labels for a series' namespace and pod.
var podLabels = []struct{ namespace, pod string }{
	{"exported_namespace", "exported_pod"}, {"namespace", "pod"}, {"kubernetes_namespace", "kubernetes_pod_name"}, {"k8s_namespace_name", "k8s_pod_name"},
}

// exportedPrefixes covers the labels that Prometheus renames when a scrape target has them too.
var exportedPrefixes = []string{"", "exported_"}

// A backend's name ends in its port, which is taken to have no dash. Otherwise the Service shop would match shop-canary.

func nginxSides(namespace, canary, stable string) (spellings []sides) {
	for _, prefix := range exportedPrefixes {
		spellings = append(spellings, sides{
			canary: matches("canary", namespace+"-"+canary+"-[^-]+"),
			stable: equals(prefix+"namespace", namespace) + "," + equals(prefix+"service", stable) + `,canary=""`,
		})
	}
	return spellings
}

func traefikSides(namespace, canary, stable string) (spellings []sides) {
	for _, prefix := range exportedPrefixes {
		spellings = append(spellings, sides{
			canary: matches(prefix+"service", namespace+"-"+canary+"-[^-]+@.+"),
			stable: matches(prefix+"service", namespace+"-"+stable+"-[^-]+@.+"),
		})
	}
	return spellings
}
