package jobs

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/pem"
	"fmt"
	"maps"
	"net/url"
	"regexp"
	"strconv"
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/rest"

	"github.com/assay/assay/api/v1alpha1"
	"github.com/assay/assay/config"
	"github.com/assay/assay/internal/kube"
	"github.com/assay/assay/internal/temporal/contract"
)

// Argo's labels and annotations, which let either engine take over the other's Job.
const (
	LabelRunUID            = "analysisrun.argoproj.io/uid"
	annotationRunName      = "analysisrun.argoproj.io/name"
	annotationRunNamespace = "analysisrun.argoproj.io/namespace"
	annotationMetric       = "analysisrun.argoproj.io/metric-name"
)

// assay's own labels and annotations.
const (
	LabelInstallation = "assay/installation"
	labelStandalone   = "assay/standalone"
	// annotationTTL stores ttlSecondsAfterFinished until the result is recorded, so that the Job is not deleted earlier.
	annotationTTL = "assay/ttl-seconds-after-finished"
)

// installationMark is the label value that identifies this installation's Jobs. The certificate authority
// identifies the cluster, and every process knows it without a request or a permission. The task queue
// identifies an installation within the cluster.
func installationMark(cfg config.Config, home *kube.Cluster) (string, error) {
	if cfg.Job.Installation != "" {
		return cfg.Job.Installation, nil
	}
	if home == nil {
		return digest(cfg.Temporal.TaskQueue), nil
	}
	restConfig := rest.CopyConfig(home.REST)
	if err := rest.LoadTLSFiles(restConfig); err != nil {
		return "", fmt.Errorf("kubeconfig: %w", err)
	}
	authority, _ := pem.Decode(restConfig.CAData)
	if authority == nil {
		return digest(cfg.Temporal.TaskQueue, restConfig.Host), nil
	}
	// A gateway serves many clusters under one authority, each at its own path.
	path := ""
	if server, err := url.Parse(restConfig.Host); err == nil {
		path = strings.Trim(server.Path, "/")
	}
	return digest(cfg.Temporal.TaskQueue, string(authority.Bytes), path), nil
}

func digest(parts ...string) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", parts))
	return hex.EncodeToString(sum[:8])
}

// uidLabel is the run's UID as a label value. A standalone run chooses its own UID, which may not fit a label.
func uidLabel(run contract.RunRef) string {
	if run.UID == "" || len(validation.IsValidLabelValue(run.UID)) > 0 {
		return digest(run.Namespace, run.Name, run.UID)
	}
	return run.UID
}

// belongsTo reports whether the Job is the run's. A standalone run can claim any UID, so it never matches the
// Job of a cluster run.
func belongsTo(job *batchv1.Job, run contract.RunRef) bool {
	namespace, annotated := job.Annotations[annotationRunNamespace]
	_, standalone := job.Labels[labelStandalone]
	return job.Labels[LabelRunUID] == uidLabel(run) && standalone == (run.Origin == contract.Standalone) &&
		(!annotated || namespace == run.Namespace)
}

// argoName is the name that Argo gives the Job, or "" if Kubernetes would refuse it. whole is false if the
// metric's name was cut to fit, so that another metric may get the same name.
func argoName(req Assignment) (name string, whole bool) {
	prefix, suffix := req.Run.UID+".", "."+strconv.Itoa(req.Number)
	room := max(validation.DNS1123LabelMaxLength-len(prefix)-len(suffix), 0)
	name = prefix + req.Metric[:min(len(req.Metric), room)] + suffix
	// An indexed Job's name is part of its pods' host names, which may not contain a dot.
	if mode := req.Job.Spec.CompletionMode; (mode != nil && *mode == batchv1.IndexedCompletion) || len(validation.IsDNS1123Subdomain(name)) > 0 {
		return "", false
	}
	return name, len(req.Metric) <= room
}

var notInName = regexp.MustCompile(`[^a-z0-9]+`)

// ownName is the name for a Job that cannot have Argo's. It is valid and unique for any metric, and leaves
// room for a pod's index.
func ownName(req Assignment) string {
	const longestHint = 28
	hint := notInName.ReplaceAllString(strings.ToLower(req.Metric), "-")
	name := fmt.Sprintf("%s-%s-%d", strings.Trim(hint[:min(len(hint), longestHint)], "-"), digest(uidLabel(req.Run), req.Metric), req.Number)
	return strings.TrimPrefix(name, "-")
}

// numberOf reads the measurement's number from the end of either kind of name.
func numberOf(job *batchv1.Job) (int, error) {
	return strconv.Atoi(job.Name[strings.LastIndexAny(job.Name, ".-")+1:])
}

// build returns the Job of a measurement, as yet without a name.
func (m *Manager) build(req Assignment, namespace string) *batchv1.Job {
	job := &batchv1.Job{Spec: *req.Job.Spec.DeepCopy()}
	job.Namespace, job.Labels, job.Annotations = namespace, maps.Clone(req.Job.Metadata.Labels), maps.Clone(req.Job.Metadata.Annotations)
	metav1.SetMetaDataLabel(&job.Spec.Template.ObjectMeta, LabelRunUID, uidLabel(req.Run))
	metav1.SetMetaDataLabel(&job.ObjectMeta, LabelRunUID, uidLabel(req.Run))
	metav1.SetMetaDataAnnotation(&job.ObjectMeta, annotationRunName, req.Run.Name)
	job.Annotations[annotationRunNamespace] = req.Run.Namespace
	job.Annotations[annotationMetric] = req.Metric
	job.Labels[LabelInstallation] = m.installation
	delete(job.Labels, labelStandalone)
	if ttl := job.Spec.TTLSecondsAfterFinished; ttl != nil && *ttl >= 0 {
		job.Annotations[annotationTTL], job.Spec.TTLSecondsAfterFinished = strconv.Itoa(int(*ttl)), nil
	}
	switch {
	case req.Run.Origin == contract.Standalone:
		job.Labels[labelStandalone] = "true"
	case m.targets[req.Settings.Target].local && namespace == req.Run.Namespace:
		// blockOwnerDeletion is left unset, because some clusters allow it only with permission on the run's finalizers.
		job.OwnerReferences = []metav1.OwnerReference{{
			APIVersion: v1alpha1.GroupVersion.String(), Kind: v1alpha1.KindAnalysisRun,
			Name: req.Run.Name, UID: types.UID(req.Run.UID), Controller: new(true),
		}}
	}
	return job
}
