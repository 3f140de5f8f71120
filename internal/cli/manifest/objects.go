package manifest

import (
	"cmp"
	"encoding/json"
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/assay/assay/api/v1alpha1"
	"github.com/assay/assay/internal/analysis/plan"
	"github.com/assay/assay/internal/text/spelling"
)

// KindSecret is the one kind beside Argo's that is read.
const KindSecret = "Secret"

var argoKinds = []string{v1alpha1.KindAnalysisRun, v1alpha1.KindAnalysisTemplate, v1alpha1.KindClusterAnalysisTemplate, v1alpha1.KindRollout, v1alpha1.KindExperiment}

// add adds one document to the set. The items of a typed list, such as an AnalysisRunList, may omit their kind
// and apiVersion.
func (s *Set) add(file string, root *node, listVersion, itemKind string) {
	version, kind := cmp.Or(root.get("apiVersion").text, listVersion), cmp.Or(root.get("kind").text, itemKind)
	items := root.get("items").items
	if root.kind == yaml.SequenceNode {
		items = root.items
	}
	// As for kubectl, whatever has items is a list.
	if len(items) > 0 && !slices.Contains(argoKinds, kind) {
		itemKind, typed := strings.CutSuffix(kind, "List")
		if !typed || itemKind == "" {
			version, itemKind = "", ""
		}
		for _, item := range items {
			s.add(file, item, version, itemKind)
		}
		return
	}
	metadata := root.get("metadata")
	d := &decoder{set: s, object: &Object{
		File: file, Kind: kind, Namespace: metadata.get("namespace").text, Name: metadata.get("name").text,
		lines: map[string]int{"": root.line},
	}}
	if s.read[file] > maxObjects || !d.recognise(root, version) {
		return
	}
	if s.read[file]++; s.read[file] > maxObjects {
		s.refuse(file, root.line, "the file is over the limit of %d objects; split it", maxObjects)
		return
	}
	if root.weight > maxObjectWeight {
		d.refuse(root.line, "", "the %s is over the limit of %d MiB or about 250,000 keys and values; split it", kind, maxObjectWeight>>20)
		return
	}
	d.addObject(root)
}

// recognise reports whether an object is of a kind that assay reads. It reports a problem if the object was
// clearly meant to be one, as with a misspelt kind.
func (d *decoder) recognise(root *node, version string) bool {
	kind := d.object.Kind
	group, _, _ := strings.Cut(version, "/")
	nearest := spelling.Nearest(kind, argoKinds)
	misspelt := group == v1alpha1.GroupVersion.Group && spelling.IsSlip(kind, nearest)
	if version == "v1" && spelling.IsSlip(kind, KindSecret) {
		nearest, misspelt = KindSecret, true
	}
	// Other projects have kinds of these two names.
	foreign := (kind == v1alpha1.KindRollout || kind == v1alpha1.KindExperiment) && version != "" && !spelling.IsSlip(group, v1alpha1.GroupVersion.Group)
	switch {
	case kind == KindSecret:
		return version == "v1" || version == ""
	case kind == "" && (group == v1alpha1.GroupVersion.Group || root.get("spec").get("metrics").items != nil && version == ""):
		d.refuse(root.line, "kind", "the object has no kind; add one, such as kind: %s", v1alpha1.KindAnalysisTemplate)
		return false
	case kind != nearest && misspelt:
		d.refuse(root.get("kind").line, "kind", "unknown kind %q; the nearest is %q", kind, nearest)
		return false
	case !slices.Contains(argoKinds, kind) || foreign:
		d.checkSeparators(root)
		return false
	case version != v1alpha1.GroupVersion.String():
		d.refuse(root.get("apiVersion").line, "apiVersion", "the apiVersion of the %s is %q; write %s", kind, version, v1alpha1.GroupVersion)
	}
	return true
}

// checkSeparators finds one of our objects that a missing --- has hidden in an unrelated one.
func (d *decoder) checkSeparators(root *node) {
	for _, e := range root.entries {
		if kind := e.value.text; e.key.text == "kind" && kind != d.object.Kind && slices.Contains(argoKinds, kind) {
			d.refuse(root.get("kind").line, "kind", "the key is also on line %d; put a line of --- between objects", e.key.line)
		}
	}
}

func (d *decoder) addObject(root *node) {
	s, object := d.set, d.object
	switch object.Kind {
	case KindSecret:
		s.Secrets = append(s.Secrets, d.secret(root))
		return
	case v1alpha1.KindAnalysisRun:
		run := &RunManifest{Object: object, started: root.get("status").get("phase").text != ""}
		d.decode(root, &run.Value)
		s.Runs = append(s.Runs, run)
	case v1alpha1.KindRollout:
		var whole struct {
			metav1.TypeMeta
			v1alpha1.Rollout
		}
		d.decode(root, &whole)
		s.Rollouts = append(s.Rollouts, &Rollout{Object: object, Value: whole.Rollout, Experiments: experimentSteps(object)})
	case v1alpha1.KindExperiment:
		var whole experimentObject
		d.decode(root, &whole)
		s.Experiments = append(s.Experiments, &Experiment{Object: object, Spec: whole.Spec})
	default:
		var template v1alpha1.AnalysisTemplate
		d.decode(root, &template)
		s.Templates = append(s.Templates, &Template{Object: object, Spec: template.Spec})
	}
	object.Mentions = mentions(root.get("spec"), nil)
	d.checkNames(root.get("metadata"))
}

func (d *decoder) checkNames(metadata *node) {
	object := d.object
	if object.Name == "" && metadata.get("generateName").text == "" {
		d.report(Tolerated, object.Line("metadata"), "metadata.name", "the %s has no name; add metadata.name", object.Kind)
	}
	if object.Name != "" && len(validation.IsDNS1123Subdomain(object.Name)) > 0 {
		d.report(Tolerated, object.Line("metadata.name"), "metadata.name",
			"a cluster refuses this name; use up to 253 of a-z, 0-9, '-' and '.', with a letter or digit at each end")
	}
	if object.Namespace != "" && len(validation.IsDNS1123Label(object.Namespace)) > 0 {
		d.report(Tolerated, object.Line("metadata.namespace"), "metadata.namespace",
			"a cluster refuses this namespace; use up to 63 of a-z, 0-9 and '-', with a letter or digit at each end")
	}
}

func mentions(n *node, found []string) []string {
	found = append(found, plan.References(n.text+unquotedTag(n))...)
	for _, item := range n.items {
		found = mentions(item, found)
	}
	for _, e := range n.entries {
		found = mentions(e.value, mentions(e.key, found))
	}
	return found
}

func (d *decoder) secret(root *node) corev1.Secret {
	var secret corev1.Secret
	d.decode(root, &secret)
	d.object.Content = nil // a Problem points to the object
	if secret.Data == nil {
		secret.Data = map[string][]byte{}
	}
	for key, value := range secret.StringData {
		secret.Data[key] = []byte(value)
	}
	secret.StringData = nil
	return secret
}

// decode fills a typed object with every field that fits it.
func (d *decoder) decode(root *node, into any) {
	d.object.Content = d.structure(root, reflect.TypeOf(into).Elem(), "")
	encoded, err := json.Marshal(d.object.Content)
	if err == nil {
		err = json.Unmarshal(encoded, into)
	}
	if err != nil {
		d.refuse(root.line, "", "the %s cannot be decoded: %v", d.object.Kind, err)
	}
}
