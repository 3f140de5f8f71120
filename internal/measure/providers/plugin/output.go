package plugin

import (
	"bytes"
	"context"
	"io"
	"log/slog"
	"strings"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/assay/assay/internal/analysis/judge"
	"github.com/assay/assay/internal/analysis/plan"
	"github.com/assay/assay/internal/text/plaintext"
)

const longestLine = 64 << 10

// output logs what a plugin prints. A line does not say which run it is about, so it is scrubbed of the
// Secrets of every metric that the plugin has served recently.
type output struct {
	logger    *slog.Logger
	scrubbers *lru.Cache[[4]string, *judge.Scrubber]
}

func newOutput(logger *slog.Logger) *output {
	scrubbers, _ := lru.New[[4]string, *judge.Scrubber](4096) // only a size below one fails
	return &output{logger: logger, scrubbers: scrubbers}
}

func (o *output) learn(call Call, method string) {
	o.scrubbers.Add([4]string{call.Run.Namespace, call.Run.Name, call.Metric.Name, method}, call.Scrubber)
}

func (o *output) log(line string) {
	level := slog.LevelDebug
	if strings.HasPrefix(line, "panic:") || strings.HasPrefix(line, "fatal error:") || strings.Contains(line, "level=fatal") {
		level = slog.LevelError
	}
	if line == "" || !o.logger.Enabled(context.Background(), level) {
		return
	}
	for _, scrubber := range o.scrubbers.Values() {
		line = scrubber.Scrub(line)
	}
	o.logger.Log(context.Background(), level, "plugin output", "line", plaintext.Cut(line, plan.MaxMessage))
}

func (o *output) stream() io.Writer { return &lineWriter{emit: o.log} }

// lineWriter emits whole lines, since a Secret split between two writes could not be scrubbed.
type lineWriter struct {
	emit func(string)
	line []byte
}

func (w *lineWriter) Write(text []byte) (int, error) {
	for part := range bytes.Lines(text) {
		w.line = append(w.line, part[:min(len(part), longestLine-len(w.line))]...)
		if bytes.HasSuffix(part, []byte("\n")) {
			w.emit(string(bytes.TrimSpace(w.line)))
			w.line = w.line[:0]
		}
	}
	return len(text), nil
}
