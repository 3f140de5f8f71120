// Package traffic tests a canary's requests for harm: server errors, latency, single routes, the mix
// of statuses, and its share of the work. It reads them from a Source, and reads no clock.
package traffic

import (
	"context"
	"time"

	"github.com/assay/assay/internal/analysis/verifyspec"
)

// Keys of a measurement's metadata.
const (
	KeyFamily = "assay/family"
	// KeyErrors and KeyLatency hold a body of assay/compare, less its prometheus, that reads the same series.
	KeyErrors  = "assay/compare-errors"
	KeyLatency = "assay/compare-latency"
	// KeySearch says what was looked for, if nothing was found.
	KeySearch = "assay/looked-for"
)

// Source reads request metrics.
type Source interface {
	// Find returns the kinds of series that have counted requests of a side, the most trusted first.
	// If family is not empty, it looks for no other.
	Find(ctx context.Context, side Side, family string, at time.Time) ([]Found, error)
	// Read returns the requests that were counted within a window of time.
	Read(ctx context.Context, query Query) (Reading, error)
	// Describe returns the metadata that tells a user what is read. With no series, it tells what was looked for.
	Describe(body verifyspec.Traffic, canary, stable Query) map[string]string
}

// Side says how the series of one version are recognised.
type Side struct {
	Canary    bool
	Namespace string
	// Pods is a regular expression for the names of its pods. Sample is one for a few of them, whose
	// routes and latency are read, since those take many series.
	Pods, Sample string
	// Service is its own Service, and StableService that of the stable version. An ingress names only these.
	Service, StableService string
}

// Series names one kind of request metrics.
type Series struct {
	Family string `json:"family"`
	// Metric and Spelling, which stands for the names of its labels, mean something to the source alone.
	Metric   string `json:"metric,omitempty"`
	Spelling int    `json:"spelling,omitempty"`
	// Native says that it is a native histogram, and Dotted that its names keep OpenTelemetry's dots.
	Native bool `json:"native,omitempty"`
	Dotted bool `json:"dotted,omitempty"`
	// ByService says that it cannot tell pods apart, and HasRoutes that it can tell routes apart.
	ByService bool `json:"byService,omitempty"`
	HasRoutes bool `json:"hasRoutes,omitempty"`
}

// Found is a kind of series, with the requests that it has counted in its lifetime.
type Found struct {
	Series
	Requests float64
}

// Choice is the series that are read for one side. Routes differs from Totals where a mesh, which
// knows no routes, counts the totals.
type Choice struct {
	Totals Series `json:"totals,omitzero"`
	Routes Series `json:"routes,omitzero"`
}

// Query asks for the requests of one side after From and up to To.
type Query struct {
	Side
	Choice
	From, To   time.Time
	TotalsOnly bool
}

// Reading is the requests of one window, without probes. A series that was born or reset within
// the window counts from zero. Pod is empty throughout if the series name a Service.
type Reading struct {
	// Totals are by pod and status, and Routes by route as well.
	Totals, Routes []Count
	Timings        []Timing
	Buckets        []Bucket
	// Until is the time of the newest sample, or zero if there is none. The next window starts there,
	// so that nothing is lost on a server whose samples arrive late.
	Until time.Time
}

// Count is a number of requests with one status.
type Count struct {
	Pod, Route string
	// Status is an HTTP code or the name of a gRPC status. Failed says that it is the server's fault.
	Status   string
	Failed   bool
	Requests float64
}

// Timing is how long a number of requests took together.
type Timing struct {
	Pod, Route        string
	Requests, Seconds float64
}

// Bucket is the number of a pod's requests that took up to a time, which may be infinite.
type Bucket struct {
	Pod            string
	UpTo, Requests float64
}
