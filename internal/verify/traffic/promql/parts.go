package promql

import (
	"context"
	"fmt"
	"time"

	"github.com/assay/assay/internal/analysis/judge"
)

// partLabel marks each series of a reply with the part of the query that it answers.
const partLabel = "assay_part"

func marked(part, query string) string {
	return fmt.Sprintf(`label_replace(%s, %q, %q, "", "")`, query, partLabel, part)
}

// askAll returns the series of all parts. It sends them as one query if they fit.
func (s Source) askAll(ctx context.Context, parts []string, at time.Time) (reply []judge.Series, err error) {
	for _, query := range joined(parts) {
		more, err := s(ctx, query, at)
		if err != nil {
			return nil, err
		}
		reply = append(reply, more...)
	}
	return reply, nil
}

// longestQuery is what VictoriaMetrics accepts by default.
const longestQuery = 16 << 10

// joined makes as few queries of the parts as that length allows.
func joined(parts []string) (queries []string) {
	const joint = len(" or ()")
	for len(parts) > 0 {
		fit, length := 1, len(parts[0])
		for ; fit < len(parts) && length+joint+len(parts[fit]) <= longestQuery; fit++ {
			length += joint + len(parts[fit])
		}
		queries, parts = append(queries, union(parts[:fit])), parts[fit:]
	}
	return queries
}

// union nests the parts in halves. Prometheus prints each operand as it evaluates it, so a long chain costs the square of its length.
func union(parts []string) string {
	half := len(parts) / 2
	if half == 0 {
		return parts[0]
	}
	return union(parts[:half]) + " or (" + union(parts[half:]) + ")"
}
