package providers

import (
	"math"
	"strconv"

	"github.com/prometheus/common/model"
)

// withClassicBuckets replaces each native histogram by the series of a classic one. Native buckets
// have gaps between them, so both ends of each become bounds.
func withClassicBuckets(vector model.Vector) (classic model.Vector) {
	for _, sample := range vector {
		if sample.Histogram == nil {
			classic = append(classic, sample)
			continue
		}
		last := math.Inf(-1)
		add := func(bound, count model.FloatString) {
			if float64(bound) > last {
				labels := sample.Metric.Clone()
				labels[model.BucketLabel] = model.LabelValue(strconv.FormatFloat(float64(bound), 'g', -1, 64))
				classic, last = append(classic, &model.Sample{Metric: labels, Value: model.SampleValue(count)}), float64(bound)
			}
		}
		var below model.FloatString
		for _, bucket := range sample.Histogram.Buckets {
			add(bucket.Lower, below)
			below += bucket.Count
			add(bucket.Upper, below)
		}
		add(model.FloatString(math.Inf(1)), below)
	}
	return classic
}
