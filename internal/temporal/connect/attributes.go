package connect

import (
	"context"
	"fmt"
	"maps"
	"slices"

	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/api/operatorservice/v1"

	"github.com/assay/assay/internal/temporal/contract"
)

// Attributes returns assay's search attributes with their types.
func Attributes() map[string]enumspb.IndexedValueType {
	return map[string]enumspb.IndexedValueType{
		contract.AttributeNamespace: enumspb.INDEXED_VALUE_TYPE_KEYWORD,
		contract.AttributeRun:       enumspb.INDEXED_VALUE_TYPE_KEYWORD,
		contract.AttributeRollout:   enumspb.INDEXED_VALUE_TYPE_KEYWORD,
		contract.AttributePhase:     enumspb.INDEXED_VALUE_TYPE_KEYWORD,
	}
}

// Register adds the search attributes that the namespace lacks, and returns their names.
func (c *Connection) Register(ctx context.Context) ([]string, error) {
	operator := c.Client.OperatorService()
	present, err := operator.ListSearchAttributes(ctx, &operatorservice.ListSearchAttributesRequest{Namespace: c.Namespace})
	if err != nil {
		return nil, fmt.Errorf("listing the search attributes of namespace %q: %w", c.Namespace, err)
	}
	missing := Attributes()
	for name, kind := range present.GetCustomAttributes() {
		if wanted, ours := missing[name]; ours && kind != wanted {
			return nil, fmt.Errorf("search attribute %s has the type %s; remove it, since assay needs a %s", name, kind, wanted)
		}
		delete(missing, name)
	}
	if len(missing) == 0 {
		return nil, nil
	}
	request := &operatorservice.AddSearchAttributesRequest{Namespace: c.Namespace, SearchAttributes: missing}
	if _, err := operator.AddSearchAttributes(ctx, request); err != nil {
		return nil, fmt.Errorf("adding search attributes to namespace %q: %w", c.Namespace, err)
	}
	return slices.Sorted(maps.Keys(missing)), nil
}
