package view

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	yamlnode "go.yaml.in/yaml/v3"
	"sigs.k8s.io/yaml"

	"github.com/assay/assay/internal/text/plaintext"
)

// Encode writes a value as "json" or "yaml".
func Encode(w io.Writer, format string, value any) error {
	var plain bytes.Buffer
	encoder := json.NewEncoder(&plain)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		return err
	}
	// JSON lets some control characters through, which a terminal obeys and YAML refuses.
	encoded := escapeControls(plain.Bytes())
	if format == "yaml" {
		var err error
		if encoded, err = toYAML(encoded); err != nil {
			return err
		}
	}
	_, err := w.Write(encoded)
	return err
}

func needsEscape(r rune) bool { return r != '\n' && plaintext.IsUnsafe(r) }

// escapeControls is for a document that has such characters only between double quotes.
func escapeControls(document []byte) []byte {
	var safe bytes.Buffer
	for _, r := range string(document) {
		if needsEscape(r) {
			fmt.Fprintf(&safe, `\u%04x`, r)
		} else {
			safe.WriteRune(r)
		}
	}
	return safe.Bytes()
}

// toYAML converts JSON. YAML's writers print bidirectional controls raw, so a document that has
// any is written again with those texts in double quotes, where they can be escaped.
func toYAML(document []byte) ([]byte, error) {
	converted, err := yaml.JSONToYAML(document)
	if err != nil || !bytes.ContainsFunc(converted, needsEscape) {
		return converted, err
	}
	var root yamlnode.Node
	if err := yamlnode.Unmarshal(converted, &root); err != nil {
		return nil, err
	}
	quoteControls(&root)
	var quoted bytes.Buffer
	encoder := yamlnode.NewEncoder(&quoted)
	encoder.SetIndent(2)
	encoder.CompactSeqIndent()
	err = errors.Join(encoder.Encode(&root), encoder.Close())
	return escapeControls(quoted.Bytes()), err
}

func quoteControls(node *yamlnode.Node) {
	if strings.ContainsFunc(node.Value, needsEscape) {
		node.Style = yamlnode.DoubleQuotedStyle
	}
	for _, child := range node.Content {
		quoteControls(child)
	}
}
