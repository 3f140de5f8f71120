package logtext

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var door = NewDoor(strings.NewReplacer("correct-horse", hidden).Replace)

// The values are made here, so that no scanner takes this file for a leak.
func TestCredentialsPassNoDoor(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	const lower, upper, digits = "abcdefghijklmnopqrstuvwxyz", "ABCDEFGHIJKLMNOPQRSTUVWXYZ", "0123456789"
	made := func(alphabet string, length int) string {
		value := make([]byte, length)
		for i := range value {
			value[i] = alphabet[random.IntN(len(alphabet))]
		}
		return string(value)
	}
	mixed := func(length int) string { return made(lower+upper+digits, length) }
	word := made(lower, 9) // a shape would keep it
	for format, value := range map[string]string{
		"ghp_%s":                            mixed(36),
		"github_pat_%s":                     mixed(82),
		"glpat-%s":                          mixed(20),
		"sk_live_%s":                        mixed(24),
		"AKIA%s":                            made(upper, 16),
		"AIza%s":                            mixed(35),
		"npm_%s":                            made(lower+digits, 36),
		"SG.%s":                             mixed(22) + "." + mixed(43),
		"xoxb-%s":                           made(digits, 11) + "-" + made(digits, 11) + "-" + mixed(24),
		"hooks.slack.com/services/%s":       mixed(44),
		"eyJ%s":                             mixed(20) + "." + mixed(20) + "." + mixed(20),
		"Authorization: Token %s":           word,
		`{"Authorization":["Key %s"]}`:      word,
		"Bearer %s":                         word,
		"'password' => '%s'":                word,
		"[password] => %s":                  word,
		`{\"client_secret\":\"%s\"}`:        word,
		"DB_PASS=%s":                        word,
		"x-api-key: %s":                     word,
		"AccountKey=%s;":                    word,
		"mysql --password %s":               word,
		"user:%s@tcp(db:3306)/shop":         word,
		"redis://:%s@cache":                 word,
		"https://files.example/a?sig=%s&se": word,
		"Cookie: theme=dark; sid=%s":        word,
		"password=\x1b[1m%s\x1b[0m":         word,
		"-----BEGIN RSA " + "PRIVATE KEY-----\n%s\n": mixed(64),
		"the pod's own %s":                           "correct-horse",
	} {
		raw := New("ERROR login refused with " + fmt.Sprintf(format, value) + " today")
		cause := door.Cause(raw)
		for _, text := range []fmt.Stringer{door.Line(raw), door.Excerpt(raw), door.Whole(raw), door.Tail(raw), door.Shape(raw, nil), cause.Shape, cause.Line, cause.Excerpt} {
			assert.Contains(t, text.String(), "ERROR login refused with", format)
			assert.NotContains(t, text.String(), value[len(value)-8:], format)
		}
	}
}

func TestEveryRuleCompiles(t *testing.T) {
	require.Greater(t, len(rules()), 200)
	for _, r := range rules() {
		require.LessOrEqual(t, r.group, r.pattern().NumSubexp())
	}
}

func TestOrdinaryTextStays(t *testing.T) {
	const text = "--- PASS: TestCart (0.01s)\nok 3 passed, key=cart-12 at 10.0.0.1:80\n\tat com.shop.auth.TokenStore.get(TokenStore.java:12)\n"
	require.Equal(t, text, door.Whole(New(text)).String())
}

func TestPersonalData(t *testing.T) {
	require.Equal(t, `at 10:00:01.123456789012 <email> from <address>:80 and <address> card <number> id <number> \x1b code 500`,
		door.Line(New("at 10:00:01.123456789012 a.b@c.example from 10.1.2.3:80 and 2001:db8::1 card 4111 1111 1111 1111 id 4111111111111111 \x1b code 500")).String())
}

func TestAShapeLeavesOutWhatVaries(t *testing.T) {
	raw := New(`2026-01-01 ERROR cart 12 of "Ann Smith" with plan=gold and xKfqPzLmWvRt in /a/b: java.io.IOException: closed by bob`)
	require.Equal(t, "ERROR cart … of … with plan … and … in … java.io.IOException: closed by …", door.Shape(raw, func(word string) bool { return word != "bob" }).String())
}

func TestQuotedTextStaysOutOfAShape(t *testing.T) {
	for text, shape := range map[string]string{
		`lost err="no route" user="ann" plan="gold"`: "lost err no route user … plan …",
		`lost err="no user \"ann\" here" by "bob"`:   "lost err no user … here by …",
		`lost "a \"ann\" b" and b'bob', didn't it`:   "lost … and … didn't it",
		`lost "ann smith`: "lost …",
	} {
		assert.Equal(t, shape, door.Shape(New(text), nil).String())
	}
}

func TestRawTextCannotBePrintedOrStored(t *testing.T) {
	holder := struct{ Shown, hidden Raw }{New("private"), New("private")}
	stored, err := json.Marshal(holder)
	require.NoError(t, err)
	require.NotContains(t, fmt.Sprintf("%v %+v %#v %s %q", holder, holder, holder, holder.Shown, stored), "private")
	require.Equal(t, "key is…", door.Whole(Start("key is correct-horse", 15)).String())
}

func TestCause(t *testing.T) {
	frames := func(format string) (text string) {
		for i := range 60 {
			text += fmt.Sprintf(format, strings.Repeat("deep", 15), i)
		}
		return text
	}
	before := strings.Repeat("INFO served\n", 100) + "ERROR an older error\nINFO served\n"
	java := frames("\tat com.shop.%s.call(Cart.java:%d)\n")
	for _, c := range []struct{ log, shape, shows string }{
		{"panic: no cart 12\n\ngoroutine 1 [running]:\n" + frames("main.%s(0x1)\n\t/src/a.go:%d +0x1\n") + "exit status 2\n", "panic: no cart …", "panic: no cart 12\n\ngoroutine 1"},
		{"Exception in thread \"main\" java.lang.IllegalStateException: no bean\n" + java + "Caused by: java.io.IOException: disk full\n" + java + "INFO shutting down\nERROR stopped\n",
			"Exception in thread … java.lang.IllegalStateException: no bean", "Caused by: java.io.IOException: disk full"},
		{"Traceback (most recent call last):\n" + frames("  File \"%s.py\", line %d, in f\n    f()\n") + "KeyError: 'DB_URL'\n", "KeyError: …", "KeyError: 'DB_URL'"},
		{"/app/a.js:1\nthrow e\n^\n\nTypeError: x is undefined\n" + frames("    at %s (/app/a.js:%d:1)\n") + "\nNode.js v22.1.0\n", "TypeError: x is undefined", "Node.js v22.1.0"},
		{`{"level":"fatal","msg":"cannot log in with correct-horse"}`, "cannot log in with …", "cannot log in with *****"},
		{strings.Repeat("INFO served\n", 30) + `{"level":"info","msg":"giving up","user":"ann"}`, "giving up …", `"user":"ann"`},
		{strings.Repeat("INFO served\n", 30) + "no such flag: --port\n", "no such flag: --port", "INFO served\nno such flag"},
	} {
		cause := door.Cause(New(before + c.log))
		assert.Equal(t, c.shape, cause.Shape.String())
		assert.Contains(t, cause.Excerpt.String(), c.shows)
		assert.LessOrEqual(t, len(cause.Excerpt.String()), 4<<10)
	}
	require.Zero(t, door.Cause(New(" \n")))
}

func TestTail(t *testing.T) {
	require.Equal(t, "red\n\tend", door.Tail(New("\x1b[31mred\r\n\tend\x00\n\n")).String())
	require.Equal(t, strings.Repeat("x\n", 29)+"end", door.Tail(New(strings.Repeat("x\n", 500)+"end\n")).String())
	long := door.Tail(New(strings.Repeat("é\xff", 5000) + "end")).String()
	require.True(t, len(long) <= 2<<10 && utf8.ValidString(long) && strings.HasSuffix(long, "end"), long)
}
