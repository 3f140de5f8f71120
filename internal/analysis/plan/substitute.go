package plan

import (
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/assay/assay/api/v1alpha1"
	"github.com/assay/assay/internal/text/jsonvalue"
)

// foreignBraces are the fields that may hold another tool's {{…}}. Elsewhere it is a typo.
var foreignBraces = []string{"provider.job", "provider.web.body", "provider.web.jsonBody", "provider.plugin"}

// rewriteMetric passes every string and map key of a metric, with its field, through rewrite.
func rewriteMetric(metric v1alpha1.Metric, rewrite func(field, text string) string) (v1alpha1.Metric, error) {
	encoded, err := json.Marshal(metric)
	if err != nil {
		return metric, err
	}
	if !strings.Contains(string(encoded), "{{") {
		return metric, nil
	}
	document, err := jsonvalue.DecodeExact(encoded)
	if err != nil {
		return metric, err
	}
	rewritten, err := jsonvalue.Compact(rewriteStrings(document, "", rewrite))
	if err != nil {
		return metric, err
	}
	var result v1alpha1.Metric
	return result, json.Unmarshal([]byte(rewritten), &result)
}

// VisitTexts passes every string and map key of a metric, with its field, to visit.
func VisitTexts(metric v1alpha1.Metric, visit func(field, text string)) {
	encoded, _ := json.Marshal(metric)            // the API types always encode
	document, _ := jsonvalue.DecodeExact(encoded) // and that is JSON
	rewriteStrings(document, "", func(field, text string) string {
		visit(field, text)
		return text
	})
}

func rewriteStrings(node any, field string, rewrite func(field, text string) string) any {
	switch node := node.(type) {
	case string:
		return rewrite(field, node)
	case []any:
		for i, item := range node {
			node[i] = rewriteStrings(item, fmt.Sprintf("%s[%d]", field, i), rewrite)
		}
	case map[string]any:
		object := make(map[string]any, len(node))
		for _, key := range slices.Sorted(maps.Keys(node)) {
			inner := strings.TrimPrefix(field+"."+key, ".")
			object[rewrite(inner, key)] = rewriteStrings(node[key], inner, rewrite)
		}
		return object
	}
	return node
}

// strayTag returns a {{…}} that is no arg, in a field where it can only be a mistake.
func strayTag(field, text string) string {
	if slices.ContainsFunc(foreignBraces, func(prefix string) bool { return strings.HasPrefix(field, prefix) }) {
		return ""
	}
	return anyTag.FindString(argTag.ReplaceAllString(text, "_"))
}

// trimNumbers drops the white space around a metric's counts, limits and durations, such as the
// newline that a YAML block leaves on an arg. One that is then empty is not set.
func trimNumbers(metric v1alpha1.Metric) v1alpha1.Metric {
	for _, field := range []**intstr.IntOrString{
		&metric.Count, &metric.FailureLimit, &metric.InconclusiveLimit, &metric.ConsecutiveErrorLimit, &metric.ConsecutiveSuccessLimit,
	} {
		if *field == nil || (*field).Type != intstr.String {
			continue
		}
		text := strings.TrimSpace((*field).StrVal)
		if *field = nil; text != "" {
			*field = new(intstr.FromString(text))
		}
	}
	metric.Interval, metric.InitialDelay = strings.TrimSpace(metric.Interval), strings.TrimSpace(metric.InitialDelay)
	return metric
}

// ShortSecret is the most bytes of a Secret value that numbers often contain by chance.
const ShortSecret = 3

// wordWithTags matches letters, digits, dots and tags that have nothing between them.
var wordWithTags = regexp.MustCompile(`(?:[A-Za-z0-9.]|` + argTag.String() + `)+`)

// WithSecrets fills in the tags that a plan left for Secret args. Values are keyed by arg name.
// The scrubber learns each of them, and each part that a path reads out of one.
func WithSecrets(metric v1alpha1.Metric, values map[string]string, scrubber interface{ Add(secrets ...string) }) (v1alpha1.Metric, error) {
	if len(values) == 0 {
		return metric, nil
	}
	set, readShort := newArgSet(), false
	set.onRead = func(value string) {
		scrubber.Add(value)
		readShort = readShort || len(strings.TrimSpace(value)) <= ShortSecret
	}
	for name, value := range values {
		set.values[name], set.opaque[name] = value, true
		scrubber.Add(value)
	}
	var failure error
	fill := func(tag string) string {
		reference := References(tag)[0]
		if _, _, secret := SplitReference(reference, set.declared); !secret {
			return tag
		}
		value, err := set.read(reference)
		if err != nil && failure == nil {
			failure = err
		}
		return value
	}
	filled, err := rewriteMetric(metric, func(_, text string) string {
		return wordWithTags.ReplaceAllStringFunc(text, func(word string) string {
			readShort = false
			// The scrubber spares a short value inside a longer number or word, unless it knows that whole word.
			if word = argTag.ReplaceAllStringFunc(word, fill); readShort {
				scrubber.Add(word)
			}
			return word
		})
	})
	if failure != nil {
		return metric, failure
	}
	return filled, err
}
