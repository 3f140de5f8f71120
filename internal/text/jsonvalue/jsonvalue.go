// Package jsonvalue writes, reads and shortens the JSON that a measurement stores.
package jsonvalue

import (
	"bytes"
	"encoding/json"
	"errors"
	"strings"

	"github.com/assay/assay/internal/text/plaintext"
)

// Compact encodes a value on one line, and leaves <, > and & as they are.
func Compact(value any) (string, error) {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(value)
	return strings.TrimSuffix(text.String(), "\n"), err
}

// Quote returns the text as a JSON string.
func Quote(text string) string {
	quoted, _ := Compact(text) // a string always encodes
	return quoted
}

// DecodeExact decodes JSON and keeps each number as it was written.
func DecodeExact(text []byte) (any, error) {
	if !json.Valid(text) {
		return nil, errors.New("not JSON")
	}
	var document any
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	return document, decoder.Decode(&document)
}

// Size returns how many bytes a value takes as JSON.
func Size(value any) int {
	encoded, _ := json.Marshal(value) // the API types always encode
	return len(encoded)
}

// Cut shortens a measurement's value. One that was JSON becomes a JSON string of its start,
// since Kargo's UI parses every value.
func Cut(value string, limit int) string {
	if len(value) <= limit || !json.Valid([]byte(value)) {
		return plaintext.Cut(value, limit)
	}
	for keep := limit - 2; ; keep = keep * 3 / 4 {
		if quoted := Quote(plaintext.Cut(value, keep)); len(quoted) <= limit || keep <= 0 {
			return quoted
		}
	}
}
