package config

import (
	"strings"
	"time"

	"github.com/spf13/pflag"
)

// Group selects the flags that a command offers. Every key is read from the environment and
// the file whatever the command.
type Group uint

// The groups of flags.
const (
	// Common is the file, the log, the cluster and Temporal.
	Common Group = 1 << iota
	// Measuring is what a worker needs: Jobs, providers and its own size.
	Measuring
	// Watching is how the starter attaches to the cluster.
	Watching
	// Serving is what a long-lived process exposes.
	Serving
	// Embedding is the embedded Temporal server.
	Embedding
)

type option struct {
	key      string
	groups   Group
	fallback any // its type is the flag's type
	usage    string
}

var noStrings = []string{}

var options = []option{
	{"kubeconfig", Common, "", "kubeconfig file (default: $KUBECONFIG, ~/.kube/config, then the pod's own)"},
	{"context", Common, "", "kubeconfig context"},
	{"namespace", Common, "", "Kubernetes namespace; a worker or starter serves only this one"},
	{"log.level", Common, "info", "debug, info, warn or error"},
	{"log.format", Common, "text", "text or json"},
	{"temporal.address", Common, "", "Temporal's host:port (default: $TEMPORAL_ADDRESS, the profile, then 127.0.0.1:7233)"},
	{"temporal.namespace", Common, "", "Temporal namespace (default: $TEMPORAL_NAMESPACE, the profile, then default)"},
	{"temporal.profile", Common, "", "profile in Temporal's own configuration file"},
	{"temporal.task-queue", Common, "assay", "task queue of this installation; one per cluster"},
	{"temporal.key-files", Common, noStrings, "files with payload keys; the first encrypts, all decrypt"},
	{"temporal.decrypt-only", Common, false, "decrypt with the key files but do not encrypt yet; the first step in turning keys on"},
	{"ui-url", Common, "", "base URL of the Temporal UI, for links"},

	{"kube-qps", Measuring | Watching, 200.0, "most requests a second to an API server"},
	{"argo-namespace", Measuring, "argo-rollouts", "namespace of provider Secrets and argo-rollouts-config"},
	{"job.kubeconfig", Measuring | Watching, "", "cluster for Jobs: a kubeconfig path or " + InCluster},
	{"job.namespace", Measuring | Watching, "", "namespace for Jobs (default: the run's)"},
	{"job.installation", Measuring | Watching, "", "name that marks this installation's Jobs (default: derived from the cluster)"},
	{"job.sweep-interval", Watching, time.Minute, "how often leftover Jobs are looked for"},
	{"worker.cache-size", Measuring, 2500, "workflows kept in memory"},
	{"worker.status-rate", Measuring, 20.0, "status writes a second for routine progress"},
	{"worker.stop-timeout", Measuring, 20 * time.Second, "how long measurements may finish after SIGTERM"},
	{"worker.standalone-namespaces", Measuring, noStrings, "namespaces where runs with no cluster object get Secrets and Jobs; takes * patterns"},
	{"worker.child-task-queues", Measuring, noStrings, "task queues that assay/workflow may name; takes * patterns"},
	{"providers.ca-file", Measuring, "", "further CA certificates for metric backends"},
	{"providers.cert-file", Measuring, "", "client certificate for metric backends"},
	{"providers.key-file", Measuring, "", "key of the client certificate"},
	{"providers.allow-hosts", Measuring, noStrings, "the only hosts that templates may name (default: any)"},
	{"providers.allow-link-local", Measuring, false, "let templates name link-local addresses"},
	{"providers.rate-limit", Measuring, 0.0, "most requests a second to one host (0: no limit)"},
	{"providers.rate-limit-wait", Measuring, 5 * time.Minute, "how long 429 replies are waited out"},
	{"providers.prometheus-address", Measuring, "", "Prometheus for metrics that name none, such as assay/traffic"},
	{"providers.plugin-dir", Measuring, "", "folder for plugin binaries (default: a temporary one)"},
	{"providers.plugin-timeout", Measuring, time.Minute, "deadline of one plugin call"},

	{"instance-id", Watching, "", "serve only runs labelled with this controller instance id"},
	{"create-runs", Watching, false, "create runs for Rollouts and steer them, with no Argo controller"},
	{"shadow", Watching | Serving, false, "measure beside Argo Rollouts and write nothing to the cluster"},
	{"observe", Watching, noStrings, "namespaces in which every Rollout's releases are judged, and never stopped; takes * patterns"},
	{"reconcile-interval", Watching, 15 * time.Second, "how often the cluster is compared with Temporal"},

	{"admission.name", Watching, "", "start of the names of the admission policies and the heartbeat (default: assay, and any instance id)"},
	{"admission.namespace", Watching, "", "namespace of the hold's heartbeat (default: the served namespace, or default)"},
	{"admission.hold", Watching, true, "keep the hold's heartbeat fresh and report held Rollouts, where the hold is installed"},
	{"admission.approvals", Watching, true, "have 'assay admission' print the policy that verifies approvals"},
	{"admission.hold-after", Watching, time.Minute, "how long assay may be unable to measure before canaries are held"},

	{"metrics-address", Serving, "", "host:port for /metrics, /healthz and /readyz (default: off)"},

	{"pages.address", Watching, "", "host:port for the read-only page of each run (default: off)"},
	{"pages.url", Measuring | Watching, "", "public base URL of the pages, for links (default in dev: that of --pages-address)"},
	{"pages.key-file", Measuring | Watching, "", "file with the key that signs the links (default in dev: one in --data-dir)"},
	{"pages.logs-token-file", Watching, "", "file with the token with which Kargo reads Job logs (default: no such route)"},

	{"dev.watch", Embedding, false, "also start workflows for the AnalysisRuns of the current kubeconfig"},
	{"dev.data-dir", Embedding, "", "folder of the database (default: assay under $XDG_DATA_HOME or ~/.local/share)"},
	{"dev.port", Embedding, 7233, "port of the Temporal server, on loopback"},
	{"dev.ui-port", Embedding, 8233, "port of the Temporal UI, on loopback (0: no UI)"},
	{"dev.retention", Embedding, time.Duration(0), "how long a finished run is kept, such as 2160h (default: as before, at first 720h)"},
}

// argoVariables are read after the ASSAY_* variable of the same key.
var argoVariables = map[string]string{
	"job.kubeconfig": "ARGO_ROLLOUTS_ANALYSIS_JOB_KUBECONFIG",
	"job.namespace":  "ARGO_ROLLOUTS_ANALYSIS_JOB_NAMESPACE",
}

const fileFlag = "config"

// The flag of a dev key drops the prefix "dev.", but its variable keeps it. Otherwise dev.port would be
// ASSAY_PORT, which Kubernetes sets for a Service named assay.
func (o option) flag() string {
	return strings.ReplaceAll(strings.TrimPrefix(o.key, "dev."), ".", "-")
}

func (o option) variable() string {
	return "ASSAY_" + strings.ToUpper(strings.NewReplacer(".", "_", "-", "_").Replace(o.key))
}

// AddFlags defines the flags of the given groups. Load reads them back.
func AddFlags(flags *pflag.FlagSet, groups Group) {
	if groups&Common != 0 {
		flags.String(fileFlag, "", "configuration file (default: $ASSAY_CONFIG)")
	}
	for _, o := range options {
		if o.groups&groups == 0 {
			continue
		}
		switch fallback := o.fallback.(type) {
		case string:
			shorthand := ""
			if o.key == "namespace" {
				shorthand = "n"
			}
			flags.StringP(o.flag(), shorthand, fallback, o.usage)
		case bool:
			flags.Bool(o.flag(), fallback, o.usage)
		case int:
			flags.Int(o.flag(), fallback, o.usage)
		case float64:
			flags.Float64(o.flag(), fallback, o.usage)
		case time.Duration:
			flags.Duration(o.flag(), fallback, o.usage)
		case []string:
			flags.StringSlice(o.flag(), fallback, o.usage)
		}
		flags.Lookup(o.flag()).Annotations = map[string][]string{keyAnnotation: {o.key}}
	}
}

// keyAnnotation marks the flags that set a configuration key, because a command may have its own flag of the same name.
const keyAnnotation = "assay/key"
