package releases

import (
	"fmt"
	"strconv"
	"strings"
)

type level int

const (
	info level = iota
	warning
	failure
)

// Format writes one entry as a logging library does. An entry with a trace can take several lines.
type Format func(l level, message string, trace bool) string

// stamp stands in for each library's own time, which the rules must not rely on.
const stamp, isoStamp = "2026-03-04 12:00:00", "2026-03-04T12:00:00.000Z"

func frames(trace bool, format string) string {
	if !trace {
		return ""
	}
	var text strings.Builder
	for i := range 6 {
		fmt.Fprintf(&text, format, 40+7*i)
	}
	return text.String()
}

func jsonField(name, value string) string {
	if value == "" {
		return ""
	}
	return `,"` + name + `":` + strconv.Quote(value)
}

const goFrame = "\nmain.(*Cart).total(...)\n\t/src/cart.go:%d +0x1d"

func logfmt(l level, message string, trace bool) string {
	return "time=" + isoStamp + " level=" + [...]string{"info", "warn", "error"}[l] + ` msg="` + message + `"` + frames(trace, goFrame)
}

func slogJSON(l level, message string, trace bool) string {
	return `{"time":"` + isoStamp + `","level":"` + [...]string{"INFO", "WARN", "ERROR"}[l] + `","msg":"` + message + `"` + jsonField("stack", frames(trace, goFrame)) + "}"
}

func pino(l level, message string, trace bool) string {
	return `{"level":` + [...]string{"30", "40", "50"}[l] + `,"time":1772625600000,"msg":"` + message + `"` +
		jsonField("stack", frames(trace, "\n    at Cart.total (/app/cart.js:%d:11)")) + "}"
}

func python(l level, message string, trace bool) string {
	text := stamp + ",000 " + [...]string{"INFO", "WARNING", "ERROR"}[l] + " worker: " + message
	if trace {
		text += "\nTraceback (most recent call last):" + frames(trace, "\n  File \"/app/cart.py\", line %d, in total\n    return price(item)") + "\nKeyError: 'currency'"
	}
	return text
}

func logback(l level, message string, trace bool) string {
	text := isoStamp + [...]string{"  INFO", "  WARN", " ERROR"}[l] + " 1 --- [nio-8080-exec-1] shop.Checkout : " + message
	if trace {
		text += "\njava.lang.NullPointerException: currency is null" + frames(trace, "\n\tat shop.Cart.total(Cart.java:%d)")
	}
	return text
}

// logr has no warnings. It puts a verbosity in level, and gives an error none.
func logr(l level, message string, trace bool) string {
	if l == failure {
		return `{"logger":"shop","msg":"` + message + `","error":"internal"` + jsonField("stacktrace", frames(trace, goFrame)) + "}"
	}
	return `{"logger":"shop","level":1,"msg":"` + message + `"}`
}

func monolog(l level, message string, trace bool) string {
	return `{"message":"` + message + `","context":{},"level":` + [...]string{`200,"level_name":"INFO"`, `300,"level_name":"WARNING"`, `400,"level_name":"ERROR"`}[l] +
		`,"channel":"app"` + jsonField("trace", frames(trace, "\n#1 /app/Cart.php(%d): Cart->total()")) + "}"
}

func serilog(l level, message string, trace bool) string {
	return `{"@t":"` + isoStamp + `","@mt":"` + message + `"` + jsonField("@l", [...]string{"", "Warning", "Error"}[l]) +
		jsonField("@x", frames(trace, "\n   at Shop.Cart.Total() in /src/Cart.cs:line %d")) + "}"
}

// hasWarnings reports whether a warning can be told from a routine line.
func (f Format) hasWarnings() bool { return f(warning, "", false) != f(info, "", false) }
