package logline

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

type seen struct {
	level Level
	trace bool
	kind  string
}

func entriesOf(text string) (entries []seen) {
	a := Assembler{Emit: func(e *Entry) {
		var kind []string
		for word, fixed := range Words(e.Message()) {
			if fixed {
				kind = append(kind, word)
			}
		}
		entries = append(entries, seen{e.Level, e.Trace, strings.Join(kind, " ")})
	}}
	for line := range strings.SplitSeq(text, "\n") {
		a.Add(time.Time{}, line)
	}
	a.Flush()
	return entries
}

// Each logger has a routine line that sounds like an error, a warning and an error. It may lack one of them.
func TestTheLevelsOfTheUsualLoggers(t *testing.T) {
	for logger, lines := range map[string][3]string{
		"slog JSON":      {`{"level":"DEBUG-4","msg":"request failed"}`, `{"level":"WARN","error":"x"}`, `{"level":"ERROR+2","msg":"x"}`},
		"slog text":      {`time=1 level=INFO msg="retrying after error"`, `time=1 level=WARN msg=x`, `ts=1 level=error msg="no route"`},
		"logrus":         {"INFO[0001] 0 failed", `time="2026-01-01" level=warning msg=x`, "\x1b[31mERRO\x1b[0m[0001] lost"},
		"zap console":    {"2026-01-01T10:00:00Z\tinfo\ta.go:1\tfailed", "2026-01-01T10:00:00Z\twarn\ta.go:1\tx", "2026-01-01T10:00:00Z\terror\tcart/store.go:12\tlost"},
		"zapr":           {`{"level":"Level(-2)","msg":"probe failed"}`, "", `{"level":"dpanic","msg":"x"}`},
		"zerolog":        {"10:00AM INF failed", "10:00AM WRN x", "10:00AM ERR x"},
		"logr":           {`{"level":1,"msg":"cache hit"}`, "", `{"logger":"","msg":"query","error":"timeout"}`},
		"klog":           {"I0101 10:00:00.000000 1 x.go:1] failed", "W0101 10:00:00.000000 1 x.go:1] failed", "E0101 10:00:00.000000 1 x.go:1] lost"},
		"klog JSON":      {`{"ts":1,"msg":"probe failed","v":0,"err":"x"}`, "", `{"ts":1,"msg":"sync","err":"timeout"}`},
		"Gin":            {`[GIN] 2026/01/01 - 10:00:00 | 200 |  1ms | 10.0.0.1 | GET "/error"`, "", `[GIN] 2026/01/01 - 10:00:00 | 503 |  1ms | 10.0.0.1 | GET "/"`},
		"Logback":        {"10:00:00.000 [main] INFO  c.s.Cart - failed", "2026-01-01T10:00:00.000Z  WARN 1 --- [main] c.s.Cart : x", "2026-01-01 10:00:00 [main] ERROR com.shop.Cart - lost"},
		"Logstash":       {`{"message":"failed","level":"INFO","level_value":20000}`, `{"level":"WARN","level_value":30000}`, `{"log":{"level":"ERROR"},"message":"x"}`},
		"java.util":      {"FINER: failed", "WARNING: x", "SEVERE: x"},
		"Python":         {"INFO:root:failed", "2026-01-01 10:00:00,000 - shop - WARNING - x", "ERROR:root:lost"},
		"Python JSON":    {`{"levelno":20,"message":"failed"}`, `{"levelno":30,"message":"x"}`, `{"levelname":"CRITICAL","message":"x"}`},
		"Celery":         {"[2026-01-01 10:00:00,000: INFO/MainProcess] failed", "[2026-01-01 10:00:00,000: WARNING/Worker-1] x", "[2026-01-01 10:00:00,000: ERROR/MainProcess] x"},
		"structlog":      {"2026-01-01 10:00:00 [info     ] failed", "2026-01-01 10:00:00 [warning  ] x", `{"event":"x","level":"error"}`},
		"loguru":         {"2026-01-01 10:00:00.000 | SUCCESS  | a:f:1 - failed", "", `{"text":"x","record":{"level":{"name":"ERROR","no":40},"message":"x"}}`},
		"pino":           {`{"level":30,"msg":"error"}`, `{"level":40,"msg":"x"}`, `{"level":50,"msg":"x"}`},
		"winston":        {"info: failed", "warn: x", "error: x"},
		"NestJS":         {"[Nest] 1  - 01/01/2026, 10:00:00 AM     LOG [App] failed", "", "[Nest] 1  - 01/01/2026, 10:00:00 AM   ERROR [App] x"},
		"morgan":         {"GET /TypeError 200 1.2 ms - 500", "", "GET /cart 500 1.2 ms - 12"},
		"Monolog JSON":   {`{"message":"Order failed","level":200,"level_name":"INFO"}`, `{"message":"x","level":300}`, `{"message":"x","level":400}`},
		"Monolog text":   {"[2026-01-01 10:00:00] production.INFO: Retried 3 failed jobs", "[2026-01-01T10:00:00+00:00] app.WARNING: x [] []", "[2026-01-01 10:00:00] production.ERROR: Undefined variable"},
		"PHP":            {"PHP Notice:  failed", "PHP Warning:  x", "PHP Fatal error:  x"},
		"Ruby":           {"I, [2026-01-01T10:00:00.000000 #1]  INFO -- : failed", "W, [2026-01-01T10:00:00.000000 #1]  WARN -- : x", "F, [2026-01-01T10:00:00.000000 #1] FATAL -- : x"},
		"Serilog JSON":   {`{"@t":"1","@mt":"Retrying failed job {Id}"}`, `{"@t":"1","@l":"Warning","@mt":"x"}`, `{"@t":"1","@l":"Error","@mt":"x"}`},
		"Serilog text":   {"[10:00:00 VRB] failed", "[10:00:00 WRN] x", "[10:00:00 FTL] x"},
		".NET":           {"trce: Shop.Cart[0]\n      Error handling is on", "warn: Shop.Cart[0]\n      x", "fail: Shop.Cart[0]"},
		".NET JSON":      {`{"LogLevel":"Information","Message":"failed"}`, `{"LogLevel":"Warning","Message":"x"}`, `{"LogLevel":"Critical","Message":"x"}`},
		"Rust":           {"[2026-01-01T10:00:00Z INFO  shop] failed", `{"level":"WARN","fields":{"message":"x"}}`, "thread 'main' panicked at src/main.rs:4:5:"},
		"Elixir":         {"10:00:00.000 [info] failed", "10:00:00.000 request_id=a [warning] x", "10:00:00.000 [error] x"},
		"OpenTelemetry":  {`{"severityNumber":9,"body":"failed"}`, `{"severityNumber":13,"body":"x"}`, `{"severityNumber":17,"body":"db down"}`},
		"GELF":           {`{"short_message":"failed","level":6}`, `{"short_message":"x","level":4}`, `{"level":3,"short_message":"x"}`},
		"Envoy":          {"[2026-01-01 10:00:00.000][15][info][main] failed", "[2026-01-01 10:00:00.000][15][warning][main] x", "[2026-01-01 10:00:00.000][15][critical][main] cannot bind"},
		"nginx":          {`1.2.3.4 - - [01/Jan/2026] "GET /ERROR HTTP/1.1" 200 512`, "2026/01/01 10:00:00 [warn] 7#7: x", `1.2.3.4 - - [01/Jan/2026] "GET / HTTP/1.1" 502 12`},
		"Apache":         {"[Thu Jan 01 10:00:00.000000 2026] [core:notice] failed", "", "[Thu Jan 01 10:00:00.000000 2026] [core:error] [pid 1] x"},
		"PostgreSQL":     {"2026-01-01 10:00:00.123 UTC [42] LOG:  failed", "", "2026-01-01 10:00:00.123 UTC [42] ERROR:  division by zero"},
		"JSON access":    {`{"msg":"request","status":200,"error":"-"}`, "", `{"path":"/","response_code":503}`},
		"a status field": {`{"status":"ok","message":"0 failed"}`, `{"status":"warn","message":"x"}`, `{"status":"error","message":"x"}`},
		"no level":       {"finished with 0 errors, 0 failed", "", "failed to connect"},
		"no level JSON":  {`{"msg":"ok","error":null,"trace":"4bf92f"}`, "", `{"msg":"query","err":"timeout"}`},
		"a request":      {"a.py:1: DeprecationWarning: x", "", "GET /cart failed after 250 ms"},
		"an exception":   {"", "", "TypeError: x is undefined"},
		"cut JSON":       {`{"level":"info","msg":"it failed and was cu`, "", `{"level":"error","msg":"cut of`},
	} {
		for i, text := range lines {
			if text != "" {
				entries := entriesOf(text)
				require.Len(t, entries, 1, text)
				assert.Equal(t, Routine+Level(i), entries[0].level, "%s: %s", logger, text)
			}
		}
	}
}

func TestKinds(t *testing.T) {
	const python = "Traceback (most recent call last):\n  File \"a.py\", line 3, in f\n    raise error\n"
	const java = "2026-01-01 ERROR [exec-1] Cart - failed\n"
	const frames = "\n\tat com.shop.Cart.add(Cart.java:12)\nCaused by: java.io.IOException: x\n\t... 3 more"
	const kestrel = "fail: Microsoft.AspNetCore.Server.Kestrel[13]\n      Connection id \"0H1\": An unhandled exception was thrown.\n      "
	const header = "2026-01-01 10:00:00.000 7 ERROR shop.api "
	kinds := map[string]bool{}
	for _, kind := range []struct {
		trace bool
		texts []string
	}{
		{false, []string{"Mon Jan 5 10:00:01 ERROR order 12 of a@b.example at 10.0.0.1:80 took 3ms", "Tue Feb 6 11:00:00 ERROR order deadbeef of c@d.example at [fe80::1]:81 took 1.5s"}},
		{false, []string{`ERROR no user "Ann Smith" at /a/b role=admin`, `ERROR no user 'bob' at /c role=guest`, `ERROR no user xKfqPzLmWvRt at /c role=""`}},
		{false, []string{`{"level":"error","msg":"query failed","error":"timeout after 3s","user":"a"}`, `level=error user=b msg="query failed" err="timeout after 9s"`}},
		{false, []string{`{"level":"error","msg":"query failed","error":"no such column"}`}},
		{false, []string{"1\terror\tlost\t{\"error\": \"no route\"}"}}, {false, []string{"1\terror\tlost\t{\"error\": \"no disk\"}"}},
		{false, []string{`{"level":"error","msg":"errors:\n  no such column"}`}}, {false, []string{`{"level":"error","msg":"errors:\n  out of disk"}`}},
		{false, []string{`::1 - - [01/Jan/2026] "GET /a HTTP/1.1" 502 1 "curl"`, `{"path":"/","response_code":503}`}},
		{true, []string{python + "KeyError: 'a'", python + "OSError: x\n\nDuring handling of the above exception, another exception occurred:\n\n" + python + "KeyError: 'c'"}},
		{true, []string{python + "ValueError: 'a'", `{"level":"error","exc_info":"Traceback (most recent call last):\n  File \"a.py\", line 1\nValueError: 'b'"}`}},
		{true, []string{header + "[req-1] lost\n" + header + strings.ReplaceAll(python, "\n", "\n"+header) + "KeyError: 1\n" + header}},
		{true, []string{header + strings.ReplaceAll(python, "\n", "\n"+header) + "OSError: x"}},
		{true, []string{`{"message":"lost","context":{"exception":{"class":"TypeError","message":"no price","file":"/a.php:3"}},"level":400}`}},
		{true, []string{java + "java.lang.NullPointerException" + frames, java + "\njava.lang.NullPointerException" + frames}},
		{true, []string{java + "java.lang.IllegalStateException: id 1" + frames}},
		{true, []string{kestrel + "System.TimeoutException: late\n         at Shop.Cart.Add()"}},
		{true, []string{kestrel + "System.NullReferenceException: unset\n         at Shop.Cart.Add()"}},
		{true, []string{"panic: boom\n[signal SIGSEGV]\n\ngoroutine 1 [running]:\npanic({0x1})\n\t/p.go:1\nmain.f(0x1)\n\t/a.go:1 +0x1\ncreated by main.main in goroutine 1\n\t/a.go:2"}},
		{true, []string{"level=error msg=\"no price\"\nmain.(*Cart).total\n\t/a.go:1", `{"level":"error","msg":"no price","stacktrace":"main.main\n\t/a.go:1"}`}},
		{true, []string{"TypeError: x is undefined\n    at f (/a.js:1:2)", `{"level":50,"err":{"stack":"TypeError: x is undefined\n    at f (/a.js:1:2)"}}`}},
		{true, []string{"thread 'main' panicked at src/main.rs:4:5:\nno cart\nnote: run with `RUST_BACKTRACE=1`"}},
		{true, []string{"thread 'main' panicked at src/main.rs:9:5:\nno user"}},
		{true, []string{"PHP Fatal error:  Uncaught Exception: x in /a.php:3\nStack trace:\n#0 /a.php(5): f()\n#1 {main}\n  thrown in /a.php on line 3"}},
		{true, []string{"a.rb:3:in 'f': no cart (RuntimeError)\n\tfrom a.rb:5:in '<main>'"}},
	} {
		want := seen{Error, kind.trace, entriesOf(kind.texts[0])[0].kind}
		assert.False(t, kinds[want.kind], kind.texts[0])
		kinds[want.kind] = true
		for _, text := range kind.texts {
			assert.Equal(t, []seen{want}, entriesOf(text), text)
		}
	}
	require.Len(t, entriesOf("INFO served\n"+python+"KeyError: 1\nINFO served\n ERROR lost"), 4)
}

func TestEveryLineIsInOneEntry(t *testing.T) {
	pieces := rapid.SampledFrom([]string{"\n", "\n", " ", "{", "}", `"level":`, `"fields":{`, `"`, "'", "=", "ERROR ", "5", "GET ", "[GIN] ", "|", pythonTrace, "\xff", "\tat a"})
	rapid.Check(t, func(t *rapid.T) {
		text, lines := strings.Join(rapid.SliceOf(pieces).Draw(t, "pieces"), ""), 0
		a := Assembler{Emit: func(e *Entry) { lines += e.Lines }}
		for line := range strings.SplitSeq(text, "\n") {
			a.Add(time.Time{}, line)
		}
		a.Flush()
		require.Equal(t, strings.Count(text, "\n")+1, lines)
		require.NotEmpty(t, entriesOf(text))
	})
}
