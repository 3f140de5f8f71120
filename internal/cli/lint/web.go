package lint

import (
	"regexp"
	"slices"

	"github.com/expr-lang/expr/ast"

	"github.com/assay/assay/internal/analysis/plan"
	"github.com/assay/assay/internal/text/plaintext"
)

// statusField matches a path that ends in one of the names that HTTP clients give to a reply's status.
// It leaves out a bare "code", which many APIs do put in the body.
var statusField = regexp.MustCompile(`(?i)(^|[.'"{])((http|response)[_-]?(status|code|status[_-]?code)|status([_-]?code)?)['"\]}\s]*$`)

// checkStatusInBody finds a web metric that compares a field of the body with an HTTP status.
func (l *linter) checkStatusInBody(metric place, m *plan.MetricPlan) {
	fix := "if you mean the reply's status, remove any jsonPath and test response.status, with the arg assay.acceptStatus for codes outside 2xx"
	if l.opts.Argo {
		fix = "if you mean the reply's status, remove any jsonPath and the conditions, since a status outside 2xx is already an Error"
	}
	path := m.Spec.Provider.Web.JSONPath
	for field, condition := range map[string]string{".successCondition": m.Spec.SuccessCondition, ".failureCondition": m.Spec.FailureCondition} {
		for _, operand := range readCondition(condition).comparedWithStatus {
			switch member, isMember := operand.(*ast.MemberNode); {
			case isResult(operand) && statusField.MatchString(path):
				l.report(metric.sub(".provider.web.jsonPath"), Warning, ruleStatusInBody,
					"jsonPath %s reads the reply's body, but the condition takes it for the HTTP status; %s", plaintext.Cut(path, 80), fix)
			case isMember && isResult(member.Node) && statusField.MatchString(member.String()):
				l.report(metric.sub("%s", field), Warning, ruleStatusInBody,
					"%s is a field of the reply's body, but the condition takes it for the HTTP status; %s", plaintext.Cut(member.String(), 80), fix)
			}
		}
	}
}

var statusText = regexp.MustCompile(`^"?[1-5]\d\d"?$`)

// isHTTPStatus reports whether a node is a literal such as 200 or "200", or a list or range that has one.
func isHTTPStatus(node ast.Node) bool {
	switch node := node.(type) {
	case *ast.IntegerNode, *ast.StringNode:
		return statusText.MatchString(node.String())
	case *ast.ArrayNode:
		return slices.ContainsFunc(node.Nodes, isHTTPStatus)
	case *ast.BinaryNode:
		return node.Operator == ".." && isHTTPStatus(node.Left)
	default:
		return false
	}
}

// withoutConversion returns x for asInt(x) and its like.
func withoutConversion(node ast.Node) ast.Node {
	switch call := node.(type) {
	case *ast.CallNode:
		if name := call.Callee.String(); (name == "asInt" || name == "asFloat") && len(call.Arguments) == 1 {
			return call.Arguments[0]
		}
	case *ast.BuiltinNode:
		if (call.Name == "int" || call.Name == "string") && len(call.Arguments) == 1 {
			return call.Arguments[0]
		}
	}
	return node
}
