package judge

import (
	"github.com/assay/assay/api/v1alpha1"
	"github.com/assay/assay/internal/analysis/plan"
	"github.com/assay/assay/internal/text/jsonvalue"
	"github.com/assay/assay/internal/text/plaintext"
)

// Sanitize scrubs and bounds a measurement, so that it may be stored.
func Sanitize(kind plan.Kind, m v1alpha1.Measurement, scrubber *Scrubber) v1alpha1.Measurement {
	m.Value = jsonvalue.Cut(scrubber.ScrubValue(m.Value), plan.MaxValue)
	m.Message = plaintext.Cut(scrubber.Scrub(m.Message), plan.MaxMessage)
	limit := plan.MaxValue
	if kind == plan.KindPlugin {
		limit = plan.MaxInput // a plugin keeps its state there
	}
	m.Metadata = SanitizeMetadata(m.Metadata, limit, scrubber)
	return m
}

// SanitizeMetadata returns a scrubbed copy, with each value cut to the limit.
func SanitizeMetadata(metadata map[string]string, limit int, scrubber *Scrubber) map[string]string {
	return plan.MapMetadata(metadata, func(value string) string { return jsonvalue.Cut(scrubber.ScrubValue(value), limit) })
}
