package providers

import (
	"encoding/json"
	"strconv"
	"strings"

	"github.com/assay/assay/internal/analysis/judge"
)

// Keys of a measurement's metadata that several providers write.
const (
	keyDroppedSeries = "droppedSeries"
	keyWarnings      = "warnings"
	keyMessages      = "messages"
)

// jsonReading stores decoded JSON as Argo Rollouts does: compact, with sorted keys.
func jsonReading(result any) (judge.Reading, error) {
	value, err := json.Marshal(result)
	return judge.Reading{Result: result, Value: string(value)}, err
}

// note records something beside a reading, unless the text is empty.
func note(reading *judge.Reading, key, text string) {
	if text == "" {
		return
	}
	if reading.Metadata == nil {
		reading.Metadata = map[string]string{}
	}
	reading.Metadata[key] = text
}

// noteDropped records how many series or matches came after the one that is judged.
func noteDropped(reading *judge.Reading, total int) {
	if total > 1 {
		note(reading, keyDroppedSeries, strconv.Itoa(total-1))
	}
}

// fixedList writes numbers with a fixed count of decimals, such as [0.95,1.00].
func fixedList(numbers []float64, decimals int) string {
	texts := make([]string, len(numbers))
	for i, number := range numbers {
		texts[i] = strconv.FormatFloat(number, 'f', decimals, 64)
	}
	return "[" + strings.Join(texts, ",") + "]"
}
