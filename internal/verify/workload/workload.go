// Package workload holds what assay/pods, assay/logs and assay/traffic share: how a metric names
// the canary and the stable pods, and the form of a result. It does no I/O and reads no clock.
package workload

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strings"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/assay/assay/internal/text/spelling"
)

// Selectors name the pods of the two sides, as `kubectl get pods --selector` does.
// With neither, the run's Rollout names them.
type Selectors struct {
	Canary string `json:"canary,omitempty"`
	Stable string `json:"stable,omitempty"`
}

// Check validates the selectors.
func (s Selectors) Check() error {
	if strings.TrimSpace(s.Canary) == "" && s.Canary+s.Stable != "" {
		return errors.New("canary is empty; give both selectors, or leave both out to take the pods from the run's Rollout")
	}
	for _, side := range [][2]string{{"canary", s.Canary}, {"stable", s.Stable}} {
		if _, err := labels.Parse(side[1]); err != nil {
			return fmt.Errorf("%s must be a label selector such as app=shop,track=%[1]s: %w", side[0], err)
		}
	}
	return nil
}

// Verdict is what one measurement has shown of the canary.
type Verdict int

// The verdicts.
const (
	// Waiting means that there is nothing to judge yet.
	Waiting Verdict = iota
	Healthy
	Unhealthy
	// Unknown means that waiting longer will not help.
	Unknown
)

// Result is the outcome of one measurement.
type Result struct {
	Verdict Verdict
	// Value is one number, since the dashboards of Argo and Kargo cannot show an object.
	Value    float64
	Message  string
	Metadata map[string]string
}

// Keys of a measurement's metadata.
const (
	// KeyFindings lists what was found against the canary, one finding on each line.
	KeyFindings = "assay/findings"
	// KeyLog quotes the log of the pod that the message names.
	KeyLog = "assay/log"
	// KeyCanary and KeyStable are the label selectors that were used.
	KeyCanary = "assay/canary-pods"
	KeyStable = "assay/stable-pods"
)

// Decode reads a metric's body into a pointer to a struct, and names the field that does not fit.
func Decode(body []byte, into any) error {
	decoder := json.NewDecoder(bytes.NewReader(body))
	decoder.DisallowUnknownFields()
	err := decoder.Decode(into)
	if err == nil {
		return nil
	}
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		if mismatch.Field == "" {
			return errors.New("the body must be an object; write {} for the defaults")
		}
		return fmt.Errorf("%s cannot be of type %s", strings.TrimPrefix(mismatch.Field, "Selectors."), mismatch.Value)
	}
	var given map[string]json.RawMessage
	_ = json.Unmarshal(body, &given) // err says what is wrong with it
	var known []string
	for _, field := range reflect.VisibleFields(reflect.TypeOf(into).Elem()) {
		key, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		if value := given[key]; value != nil && field.Type == reflect.TypeFor[json.Number]() && json.Unmarshal(value, new(json.Number)) != nil {
			return fmt.Errorf("%s must be a number, not %.40s", key, value)
		}
		if key != "" {
			known = append(known, key)
		}
	}
	text := strings.TrimPrefix(err.Error(), "json: ")
	if name, unknown := strings.CutPrefix(text, "unknown field "); unknown {
		text += spelling.Suggest(strings.Trim(name, `"`), known)
	}
	return errors.New(text)
}

// Count writes a number with its noun, such as "1 pod" or "3 pods".
func Count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
