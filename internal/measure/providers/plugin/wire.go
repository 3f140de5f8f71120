package plugin

import (
	"encoding/gob"
	"encoding/json"
	"errors"
	"net/rpc"

	goplugin "github.com/hashicorp/go-plugin"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/assay/assay/api/v1alpha1"
)

// gob matches fields by their Go names, and fails if a field's type differs, even when the field is empty. A
// plugin may be built with any version of Kubernetes' types. So these types leave out the parts that change
// between versions: managed fields, and the other providers with their Job specs.

const serviceName = "RpcMetricProviderPlugin"

var handshake = goplugin.HandshakeConfig{ProtocolVersion: 1, MagicCookieKey: "ARGO_ROLLOUTS_RPC_PLUGIN", MagicCookieValue: "metricprovider"}

func init() {
	gob.RegisterName("RunArgs", new(runArgs))
	gob.RegisterName("TerminateAndResumeArgs", new(continueArgs))
	gob.RegisterName("GarbageCollectArgs", new(collectArgs))
	gob.RegisterName("GetMetadataArgs", new(metadataArgs))
	gob.RegisterName("RpcError", new(rpcError))
}

type runArgs struct {
	AnalysisRun *run
	Metric      metric
}

type continueArgs struct {
	AnalysisRun *run
	Metric      metric
	Measurement v1alpha1.Measurement
}

type collectArgs struct {
	AnalysisRun *run
	Metric      metric
	Limit       int
}

type metadataArgs struct{ Metric metric }

type rpcError struct{ ErrorString string }

type run struct {
	TypeMeta   metav1.TypeMeta
	ObjectMeta objectMeta
	Spec       runSpec
	Status     v1alpha1.AnalysisRunStatus
}

type objectMeta struct {
	Name, Namespace, UID string
	CreationTimestamp    metav1.Time
	Labels, Annotations  map[string]string
	OwnerReferences      []metav1.OwnerReference
}

type runSpec struct {
	Metrics              []metric
	Args                 []v1alpha1.Argument
	Terminate            bool
	DryRun               []v1alpha1.DryRun
	MeasurementRetention []v1alpha1.MeasurementRetention
	TTLStrategy          *v1alpha1.TTLStrategy
}

type metric struct {
	Name, Interval, InitialDelay                   string
	SuccessCondition, FailureCondition             string
	Count, FailureLimit, InconclusiveLimit         *intstr.IntOrString
	ConsecutiveErrorLimit, ConsecutiveSuccessLimit *intstr.IntOrString
	Provider                                       provider
}

type provider struct{ Plugin map[string]json.RawMessage }

func wireRun(r *v1alpha1.AnalysisRun) *run {
	spec := runSpec{
		Args: r.Spec.Args, Terminate: r.Spec.Terminate, DryRun: r.Spec.DryRun,
		MeasurementRetention: r.Spec.MeasurementRetention, TTLStrategy: r.Spec.TTLStrategy,
	}
	for _, m := range r.Spec.Metrics {
		spec.Metrics = append(spec.Metrics, wireMetric(m))
	}
	return &run{TypeMeta: r.TypeMeta, Spec: spec, Status: r.Status, ObjectMeta: objectMeta{
		Name: r.Name, Namespace: r.Namespace, UID: string(r.UID), CreationTimestamp: r.CreationTimestamp,
		Labels: r.Labels, Annotations: r.Annotations, OwnerReferences: r.OwnerReferences,
	}}
}

func wireMetric(m v1alpha1.Metric) metric {
	return metric{
		Name: m.Name, Interval: m.Interval, InitialDelay: m.InitialDelay,
		SuccessCondition: m.SuccessCondition, FailureCondition: m.FailureCondition,
		Count: m.Count, FailureLimit: m.FailureLimit, InconclusiveLimit: m.InconclusiveLimit,
		ConsecutiveErrorLimit: m.ConsecutiveErrorLimit, ConsecutiveSuccessLimit: m.ConsecutiveSuccessLimit,
		Provider: provider{Plugin: m.Provider.Plugin},
	}
}

// bareClient makes go-plugin hand over its net/rpc client as it is.
type bareClient struct{}

func (bareClient) Server(*goplugin.MuxBroker) (any, error) { return nil, errors.ErrUnsupported }

func (bareClient) Client(_ *goplugin.MuxBroker, client *rpc.Client) (any, error) { return client, nil }
