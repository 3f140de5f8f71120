package logs

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func entriesOf(text string) (entries []*entry) {
	a := assembler{emit: func(e *entry) { entries = append(entries, e) }}
	for line := range strings.SplitSeq(text, "\n") {
		a.add(time.Time{}, line)
	}
	a.flush()
	return entries
}

func shapeOfText(t *testing.T, text string) shape {
	t.Helper()
	entries := entriesOf(text)
	require.Len(t, entries, 1, text)
	require.True(t, entries[0].failure, text)
	return shapeOf(entries[0].message + " " + entries[0].exception)
}

func TestLinesThatAreErrors(t *testing.T) {
	for _, text := range []string{
		`{"level":"error","msg":"no route"}`, `{"severity":"CRITICAL","message":"x"}`, `{"level":50,"msg":"x"}`, `{"log":{"level":"ERROR"},"message":"x"}`,
		`{"@l":"Error","@mt":"x"}`, `{"msg":"query","err":"timeout"}`, `{"level":"ERROR","fields":{"message":"x"}}`,
		`ts=1 level=error msg="no route"`, `time="2026-01-01" lvl=eror msg=x`,
		"2026-01-01 10:00:00.123 UTC [42] ERROR:  division by zero", "2026/01/01 10:00:00 [error] 7#7: *1 open() failed",
		"2026-01-01T10:00:00Z\terror\tcart/store.go:12\tlost", "E0101 10:00:00.000000 1 x.go:1] lost", "ERROR:root:lost", "\x1b[31mERRO\x1b[0m[0001] lost",
		"2026-01-01 10:00:00 [main] ERROR com.shop.Cart - lost", "fail: Shop.Cart[0]", "failed to connect", "TypeError: x is undefined",
		`1.2.3.4 - - [01/Jan/2026] "GET / HTTP/1.1" 502 12`, `{"level":"error","msg":"cut off`[:16] + " failed",
	} {
		shapeOfText(t, text)
	}
}

func TestLinesThatAreNot(t *testing.T) {
	for _, text := range []string{
		`{"level":"info","msg":"request failed"}`, `{"level":"warn","error":"x"}`, `{"level":30,"msg":"error"}`, `{"msg":"ok","error":null}`,
		`level=info msg="retrying after error"`, `msg=done err=<nil>`, "2026-01-01 INFO retrying after error", "W0101 10:00:00.000000 1 x.go:1] failed",
		"finished with 0 errors", `1.2.3.4 - - [01/Jan/2026] "GET /error HTTP/1.1" 200 512`, "", "\xff\xfe", "{", "a=",
	} {
		require.False(t, entriesOf(text)[0].failure, text)
	}
}

func TestKinds(t *testing.T) {
	const python = "Traceback (most recent call last):\n  File \"a.py\", line 3, in f\n    raise error\n"
	const java = "2026-01-01 ERROR [exec-1] Cart - failed\n"
	const frames = "\n\tat com.shop.Cart.add(Cart.java:12)\nCaused by: java.io.IOException: x\n\t... 3 more"
	seen := map[shape]bool{}
	for _, kind := range [][]string{
		{"Mon Jan 5 10:00:01 ERROR order 12 of a@b.example at 10.0.0.1:80 took 3ms", "Tue Feb 6 11:00:00 ERROR order deadbeef of c@d.example at [fe80::1]:81 took 1.5s"},
		{`ERROR no user "alice" at /a/b`, `ERROR no user 'bob' at /c`},
		{`{"level":"error","msg":"query failed","error":"timeout after 3s","user":"a"}`, `level=error user=b msg="query failed" err="timeout after 9s"`},
		{`{"level":"error","msg":"query failed","error":"no such column"}`},
		{python + "KeyError: 'a'", python + "KeyError: 'b'", python + "OSError: x\n\nDuring handling of the above exception, another exception occurred:\n\n" + python + "KeyError: 'c'"},
		{`{"level":"error","msg":"errors:\n  no such column"}`}, {`{"level":"error","msg":"errors:\n  out of disk"}`},
		{python + "ValueError: 'a'"},
		{java + "java.lang.NullPointerException" + frames},
		{java + "java.lang.IllegalStateException: id 1" + frames, java + "java.lang.IllegalStateException: id 2"},
		{"panic: boom\n\ngoroutine 1 [running]:\nmain.f(0x1)\n\t/a.go:1 +0x1\ncreated by main.main in goroutine 1\n\t/a.go:2", "panic: boom"},
		{"TypeError: x is undefined\n    at f (/a.js:1:2)"},
	} {
		first := shapeOfText(t, kind[0])
		require.False(t, seen[first], kind[0])
		seen[first] = true
		for _, text := range kind[1:] {
			require.Equal(t, first, shapeOfText(t, text), text)
		}
	}
	require.Len(t, entriesOf("INFO served\n"+python+"KeyError: 1\nINFO served\n ERROR lost"), 4)
}
