package manifest

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// nodeWeight is how many bytes a node counts against MaxFile, on top of its text.
const nodeWeight = 32

// node is a YAML node as kubectl understands it, with aliases and merge keys resolved.
type node struct {
	kind yaml.Kind
	line int
	// text is a scalar as written. value is its meaning: nil, a bool, an int64, a float64 or a string.
	text    string
	value   any
	items   []*node
	entries []entry
	// weight and depth are those of the node with its aliases expanded.
	weight, depth int
}

type entry struct {
	key, value *node
	// merged marks an entry that came through <<.
	merged bool
}

func (n *node) isNull() bool { return n.kind == yaml.ScalarNode && n.value == nil }

// get returns the value of a key, or a null.
func (n *node) get(key string) *node {
	for _, e := range slices.Backward(n.entries) {
		if e.key.text == key {
			return e.value
		}
	}
	return &node{kind: yaml.ScalarNode, line: n.line}
}

// treeBuilder turns the YAML library's nodes into ours. It builds each anchor once, so it can
// measure how large aliases would make a file without expanding them.
type treeBuilder struct {
	file    string
	anchors map[*yaml.Node]*node
	aliased int
	failure *Problem
}

func (b *treeBuilder) fail(line int, format string, args ...any) *node {
	if b.failure == nil {
		b.failure = &Problem{File: b.file, Line: line, Cause: fmt.Sprintf(format, args...)}
	}
	return &node{kind: yaml.ScalarNode}
}

func (b *treeBuilder) build(source *yaml.Node) *node {
	if source.Kind == yaml.AliasNode {
		return b.alias(source)
	}
	if source.Column == 1 {
		// Files joined by cat keep their byte order marks, which kubectl skips in each document.
		source.Value = strings.TrimPrefix(source.Value, "\ufeff")
	}
	n := &node{kind: source.Kind, line: source.Line, text: source.Value, weight: nodeWeight + len(source.Value)}
	if source.Kind == yaml.ScalarNode {
		n.value = scalar(source)
	}
	n.items = slices.Grow(n.items, len(source.Content))
	for i, content := range source.Content {
		child := b.build(content)
		if !isMergeKey(content) {
			source.Content[i] = nil // or both trees would be in memory at once
		}
		if b.failure != nil {
			return child
		}
		n.items = append(n.items, child)
		n.weight, n.depth = n.weight+child.weight, max(n.depth, child.depth+1)
	}
	if n.depth > maxDepth {
		return b.fail(n.line, "the nesting is over the limit of %d levels; flatten it", maxDepth)
	}
	if source.Kind == yaml.MappingNode {
		b.pairUp(n, source)
	}
	if source.Anchor != "" {
		b.anchors[source] = n
	}
	return n
}

func isMergeKey(source *yaml.Node) bool { return source != nil && source.Tag == "!!merge" }

func (b *treeBuilder) alias(source *yaml.Node) *node {
	target, built := b.anchors[source.Alias]
	if !built {
		return b.fail(source.Line, "an alias stands inside its own anchor; move it out")
	}
	if b.aliased += target.weight; b.aliased > MaxFile {
		return b.fail(source.Line, "aliases expand the file past the limit of %d MiB; use fewer", MaxFile>>20)
	}
	return target
}

// pairUp turns a map's keys and values into entries. As in kubectl, the last entry of a key wins,
// so a merge (<<) overrides the keys above it.
func (b *treeBuilder) pairUp(n *node, source *yaml.Node) {
	for i := 0; i < len(n.items); i += 2 {
		key, value := n.items[i], n.items[i+1]
		if !isMergeKey(source.Content[i]) {
			n.entries = append(n.entries, entry{key: key, value: value})
			continue
		}
		merges := []*node{value}
		if value.kind == yaml.SequenceNode {
			merges = value.items
		}
		for _, merge := range slices.Backward(merges) {
			if merge.kind != yaml.MappingNode {
				b.fail(key.line, "<< merges only maps; give it the alias of one")
			}
			for _, e := range merge.entries {
				n.entries = append(n.entries, entry{key: e.key, value: e.value, merged: true})
			}
		}
	}
	n.items = nil
}

// scalar reads a scalar as kubectl does, by YAML 1.1: yes and off are booleans, and a date is text.
func scalar(source *yaml.Node) any {
	if source.Style == 0 {
		// The library takes the older booleans only when it is asked for one.
		var truth bool
		if len(source.Value) <= len("off") && source.Tag == "!!str" && source.Decode(&truth) == nil {
			return truth
		}
	}
	var value any
	if source.Tag == "!!str" || source.Decode(&value) != nil {
		return source.Value
	}
	switch value := value.(type) {
	case nil, bool, int64, string:
		return value
	case int:
		return int64(value)
	case uint64:
		return float64(value)
	case float64:
		// JSON, which is what the cluster gets, does not tell 5.0 from 5.
		if value == math.Trunc(value) && math.Abs(value) < 1<<53 {
			return int64(value)
		}
		return value
	}
	return source.Value
}
