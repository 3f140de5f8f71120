package backtest

import (
	"context"
	"encoding/json"
	"maps"

	"github.com/assay/assay/internal/analysis/judge"
	"github.com/assay/assay/internal/analysis/plan"
	"github.com/assay/assay/internal/measure/providers"
)

// replies fetches the queries of one release, or of one run of a period. In a sweep it keeps the answers, so that the next value
// sends none of them again. One goroutine uses it.
type replies struct {
	client *providers.Client
	// kept is nil without a sweep.
	kept map[replyKey]judge.Reading
}

type replyKey struct {
	provider      string
	at            int64
	nativeBuckets bool
}

func newReplies(client *providers.Client, keep bool) *replies {
	if keep {
		return &replies{client: client, kept: map[replyKey]judge.Reading{}}
	}
	return &replies{client: client}
}

func (r *replies) fetch(ctx context.Context, kind plan.Kind, call providers.Call) (judge.Reading, error) {
	provider, _ := json.Marshal(call.Metric.Provider) // it was decoded from JSON
	key := replyKey{string(provider), call.Now.UnixNano(), call.NativeBuckets}
	reading, known := r.kept[key]
	if !known {
		var err error
		// A failure is not kept, since it may pass.
		if reading, err = r.client.Fetch(ctx, kind, call); err != nil || r.kept == nil {
			return reading, err
		}
		r.kept[key] = reading
	}
	reading.Metadata = maps.Clone(reading.Metadata)
	return reading, nil
}
