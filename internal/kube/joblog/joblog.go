// Package joblog packs a Job's whole log for Temporal's history, and unpacks it for a page.
package joblog

import (
	"bytes"
	"compress/gzip"
	"io"
	"strings"
)

const (
	// MaxText is the most of a log that is kept. A longer one loses its start.
	MaxText = 1 << 20
	// maxPacked bounds one log in a history, and maxPackedPerRound those of all of a run's metrics,
	// whose Jobs may end together. Both leave room under Temporal's limits.
	maxPacked         = 256 << 10
	maxPackedPerRound = 2 << 20
)

// CutNote stands where the start of a log was.
const CutNote = "[the start of this log was not kept]\n"

// Budget returns how many packed bytes each log of a run with so many Job metrics may take.
func Budget(jobMetrics int) int { return min(maxPacked, maxPackedPerRound/max(jobMetrics, 1)) }

// End returns the last bytes of a text, after CutNote if that is not all of it.
func End(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return CutNote + strings.ToValidUTF8(text[len(text)-limit:], "")
}

// Pack compresses as much of a log's end as fits the budget.
func Pack(text string, budget int) []byte {
	for limit := min(len(text), MaxText); limit > 0; limit = limit * 2 / 3 {
		var packed bytes.Buffer
		writer := gzip.NewWriter(&packed)
		_, _ = io.WriteString(writer, End(text, limit)) // a buffer takes all
		_ = writer.Close()
		if packed.Len() <= budget {
			return packed.Bytes()
		}
	}
	return nil
}

// Unpack returns the text of a packed log, or as much as can be read of a damaged one.
func Unpack(packed []byte) string {
	reader, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		return ""
	}
	text, _ := io.ReadAll(io.LimitReader(reader, int64(MaxText+len(CutNote))))
	return string(text)
}
