package providers

import (
	"maps"
	"slices"
)

// holdsNothing reports whether decoded JSON is only nulls and empty containers. Of each object it
// looks at the fields that valuesOf picks.
func holdsNothing(node any, valuesOf func(object map[string]any) []any) bool {
	var children []any
	switch node := node.(type) {
	case map[string]any:
		children = valuesOf(node)
	case []any:
		children = node
	default:
		return node == nil
	}
	return !slices.ContainsFunc(children, func(child any) bool { return !holdsNothing(child, valuesOf) })
}

func allValues(object map[string]any) []any { return slices.Collect(maps.Values(object)) }

// valuesExcept leaves out the labels. If the object has nothing else, they are what the query asked for.
func valuesExcept(object map[string]any, isLabel func(key string) bool) (values []any) {
	for key, value := range object {
		if !isLabel(key) {
			values = append(values, value)
		}
	}
	if len(values) == 0 {
		return allValues(object)
	}
	return values
}
