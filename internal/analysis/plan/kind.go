package plan

import (
	"errors"
	"slices"
	"strings"

	"github.com/assay/assay/api/v1alpha1"
)

// Kind is the provider of a metric, spelt as in a template.
type Kind string

// The kinds. KindPlugin is any plugin binary; those after it are built in.
const (
	KindPrometheus Kind = "prometheus"
	KindWeb        Kind = "web"
	KindJob        Kind = "job"
	KindDatadog    Kind = "datadog"
	KindNewRelic   Kind = "newRelic"
	KindCloudWatch Kind = "cloudWatch"
	KindGraphite   Kind = "graphite"
	KindInfluxdb   Kind = "influxdb"
	KindWavefront  Kind = "wavefront"
	KindSkyWalking Kind = "skywalking"
	KindKayenta    Kind = "kayenta"
	KindPlugin     Kind = "plugin"
	KindCompare    Kind = v1alpha1.PluginCompare
	KindApproval   Kind = v1alpha1.PluginApproval
	KindWorkflow   Kind = v1alpha1.PluginWorkflow
	KindPods       Kind = "assay/pods"
	KindLogs       Kind = "assay/logs"
	KindTraffic    Kind = "assay/traffic"
)

// KindOf returns the one provider that a metric names.
func KindOf(p v1alpha1.MetricProvider) (Kind, error) {
	var kinds []Kind
	for _, candidate := range []struct {
		kind Kind
		set  bool
	}{
		{KindPrometheus, p.Prometheus != nil}, {KindWeb, p.Web != nil}, {KindJob, p.Job != nil},
		{KindDatadog, p.Datadog != nil}, {KindNewRelic, p.NewRelic != nil}, {KindCloudWatch, p.CloudWatch != nil},
		{KindGraphite, p.Graphite != nil}, {KindInfluxdb, p.Influxdb != nil}, {KindWavefront, p.Wavefront != nil},
		{KindSkyWalking, p.SkyWalking != nil}, {KindKayenta, p.Kayenta != nil},
	} {
		if candidate.set {
			kinds = append(kinds, candidate.kind)
		}
	}
	for name := range p.Plugin {
		if kind := Kind(name); kind.BuiltIn() {
			kinds = append(kinds, kind)
		} else {
			kinds = append(kinds, KindPlugin)
		}
	}
	switch len(kinds) {
	case 0:
		return "", errors.New("no provider specified")
	case 1:
		return kinds[0], nil
	default:
		return "", errors.New("multiple providers specified")
	}
}

// BuiltIn reports whether only assay can measure the kind. Argo would look for a plugin of that name.
func (k Kind) BuiltIn() bool {
	return k == KindCompare || k == KindApproval || k == KindWorkflow || k.Verifies()
}

// BuiltInKinds lists the kinds among the metrics that only assay can measure, or returns "" if there is none.
func BuiltInKinds(metrics []v1alpha1.Metric) string {
	var names []string
	for _, metric := range metrics {
		if kind, _ := KindOf(metric.Provider); kind.BuiltIn() && !slices.Contains(names, string(kind)) {
			names = append(names, string(kind))
		}
	}
	return strings.Join(names, ", ")
}

// Awaited reports whether a measurement in flight is waited for, rather than polled on a timer.
func (k Kind) Awaited() bool { return k == KindJob || k == KindWorkflow }

// Asynchronous kinds never finish in the call that starts them. A plugin usually does.
func (k Kind) Asynchronous() bool { return k.Awaited() || k == KindKayenta || k == KindApproval }

// Decisive reports whether the metric ends with its first decided measurement, whatever the limits say.
func (m *MetricPlan) Decisive() bool { return m.Compares() || m.Kind == KindApproval }

// Compares reports whether the metric adds up requests until a statistical test decides.
func (m *MetricPlan) Compares() bool {
	return m.Kind == KindCompare || (m.Kind == KindTraffic && !m.Rules.AtLeast(Rules4))
}

// Verifies reports whether the kind finds a release's pods and judges them with no query or condition.
func (k Kind) Verifies() bool { return k == KindPods || k == KindLogs || k == KindTraffic }
