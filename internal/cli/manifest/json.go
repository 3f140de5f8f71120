package manifest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
)

// Like kubectl, this package reads JSON with a JSON parser. The YAML parser refuses some valid JSON,
// such as the escapes \/ and \ud83d\ude80, and several values in a row.

// jsonFault returns the first thing that keeps a text from being a series of JSON values.
func jsonFault(text []byte) error {
	for decoder := json.NewDecoder(bytes.NewReader(text)); ; {
		if err := decoder.Decode(new(json.RawMessage)); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
}

func startsAsJSON(text []byte) bool {
	text = bytes.TrimSpace(text)
	return bytes.HasPrefix(text, []byte("{")) || bytes.HasPrefix(text, []byte("["))
}

// isJSON is false for text that is not UTF-8, which the JSON parser would silently change.
func isJSON(text []byte) bool {
	return startsAsJSON(text) && utf8.Valid(text) && jsonFault(text) == nil
}

// jsonDocuments returns a function that yields each value in turn as YAML nodes, and then io.EOF.
func jsonDocuments(text []byte) func() (*yaml.Node, error) {
	r := &jsonReader{text: text, decoder: json.NewDecoder(bytes.NewReader(text)), line: 1}
	r.decoder.UseNumber()
	return r.value
}

type jsonReader struct {
	text    []byte
	decoder *json.Decoder
	// line is the line of the byte at offset.
	offset int64
	line   int
}

func (r *jsonReader) value() (*yaml.Node, error) {
	token, err := r.decoder.Token()
	if err != nil {
		return nil, err
	}
	end := r.decoder.InputOffset()
	r.offset, r.line = end, r.line+bytes.Count(r.text[r.offset:end], []byte("\n"))
	n := &yaml.Node{Kind: yaml.ScalarNode, Line: r.line}
	switch token := token.(type) {
	case json.Delim:
		if n.Kind = yaml.SequenceNode; token == '{' {
			n.Kind = yaml.MappingNode
		}
		for r.decoder.More() {
			child, err := r.value()
			if err != nil {
				return nil, err
			}
			n.Content = append(n.Content, child)
		}
		_, err = r.decoder.Token() // the closing bracket
	case string:
		n.Value, n.Tag, n.Style = token, "!!str", yaml.DoubleQuotedStyle
	case nil:
		n.Value = "null"
	default:
		n.Value = fmt.Sprint(token) // YAML spells numbers and booleans as JSON does
	}
	return n, err
}
