package manifest

import (
	"fmt"

	"github.com/assay/assay/internal/text/plaintext"
)

// Severity says which commands a problem stops.
type Severity int

// The severities.
const (
	// Error stops a run, and is an error for lint.
	Error Severity = iota
	// Tolerated is a mistake whose meaning is clear, so a local run goes on. A cluster would refuse it, so it is
	// an error for lint.
	Tolerated
	// Warning stops nothing.
	Warning
)

// Problem is one thing that is wrong in a file. It never quotes a Secret's value.
type Problem struct {
	Severity Severity
	File     string
	// Line is 0, Object nil and Field empty where the problem has none.
	Line   int
	Object *Object
	Field  string
	// Cause names the fault and then, after a semicolon, the fix.
	Cause string
}

// Place returns file:line.
func (p Problem) Place() string {
	if p.Line == 0 {
		return p.File
	}
	return fmt.Sprintf("%s:%d", p.File, p.Line)
}

// Error gives the problem as one line that is safe to print.
func (p Problem) Error() string {
	if p.Field == "" {
		return plaintext.Line(p.Place() + ": " + p.Cause)
	}
	return plaintext.Line(p.Place() + ": " + p.Field + ": " + p.Cause)
}
