package lint

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/VictoriaMetrics/metricsql"

	"github.com/assay/assay/internal/text/plaintext"
	"github.com/assay/assay/internal/text/spelling"
)

// shape is what a query gives as result.
type shape int

const (
	unknownShape shape = iota
	number
	list
)

type queryFacts struct {
	shape      shape
	neverEmpty bool
	mayBeNaN   bool
}

// rangeFunctions need a range, such as [5m], in Prometheus.
var rangeFunctions = strings.Fields(`absent_over_time avg_over_time changes count_over_time delta deriv idelta increase irate
	last_over_time max_over_time min_over_time predict_linear present_over_time quantile_over_time rate resets stddev_over_time
	stdvar_over_time sum_over_time`)

// functions are those of Prometheus 3, some of which the parser does not know.
var functions = append(strings.Fields(`abs absent acos acosh asin asinh atan atanh avg bottomk ceil clamp clamp_max clamp_min cos
	cosh count count_values day_of_month day_of_week day_of_year days_in_month deg double_exponential_smoothing exp first_over_time
	floor group histogram_avg histogram_count histogram_fraction histogram_quantile histogram_quantiles histogram_stddev
	histogram_stdvar histogram_sum holt_winters hour info label_join label_replace limit_ratio limitk ln log10 log2 mad_over_time
	max min minute month pi quantile rad round scalar sgn sin sinh sort sort_by_label sort_by_label_desc sort_desc sqrt stddev
	stdvar sum tan tanh time timestamp topk ts_of_first_over_time ts_of_last_over_time ts_of_max_over_time ts_of_min_over_time
	vector year`), rangeFunctions...)

var (
	compareQuery = regexp.MustCompile(`^provider\.plugin\.assay/compare\.(?:canary|baseline)\.(bad|good|total|histogram)$`)
	// literal is a string or a comment.
	literal       = regexp.MustCompile("(?s)\"(?:[^\"\\\\]|\\\\.)*\"|'(?:[^'\\\\]|\\\\.)*'|`[^`]*`|#[^\n]*")
	rangeWithTag  = regexp.MustCompile(`\[[^\[\]]*\{\{[^\[\]]*\]`)
	offsetWithTag = regexp.MustCompile(`offset\s+-?\{\{[^{}]*\}\}\w*`)
	matcherTag    = regexp.MustCompile(`([{,]\s*)\{\{[^{}]*\}\}(\s*(?:\}|,[^(){}]*\}))`)
	// beyondParser is newer PromQL, or the LogQL that Loki answers at the same API. Arithmetic in
	// a range or an offset is among the former.
	beyondParser = regexp.MustCompile(`(?i)\b(anchored|smoothed|limit_ratio|fill(_left|_right)?\s*\(|step\s*\(|range\s*\(|offset\s+[-+]?\s*(\(|min\b|max\b))` +
		`|\[[^\[\]]*[-+*/%^(][^\[\]]*\]|</|>/|\||\}\s*![=~]\s*""`)
	unsupported = regexp.MustCompile(`^unsupported function "(.*)"`)
	parserTrail = regexp.MustCompile(`^(?:\w+: )+|; unparsed data: ""$`)
)

// checkQuery reports PromQL that does not parse. The parser reads a superset of PromQL 2. A query
// that it cannot read for another reason passes, so that a valid query is never an error.
func (l *linter) checkQuery(at place, query string) queryFacts {
	if strings.TrimSpace(query) == "" || l.unreadAround(at) {
		return queryFacts{}
	}
	skeleton, guessed := skeletonOf(query)
	if fault := unbalanced(skeleton); fault != "" && !guessed {
		l.report(at, Error, rulePromQL, "the query does not parse as PromQL: %s", fault)
		return queryFacts{}
	}
	if beyondParser.MatchString(skeleton) {
		return queryFacts{}
	}
	tree, err := parseQuery(skeleton)
	if err != nil {
		l.reportSyntax(at, err, guessed)
		return queryFacts{}
	}
	metricsql.VisitAll(tree, func(node metricsql.Expr) {
		call, ok := node.(*metricsql.FuncExpr)
		if ok && !guessed && slices.Contains(rangeFunctions, call.Name) && !slices.ContainsFunc(call.Args, hasRange) {
			l.report(at, Warning, rulePromQL, "%s() has no range, which Prometheus refuses; add one, such as [5m], after the selector", call.Name)
		}
	})
	facts := queryFacts{shape: shapeOf(tree), neverEmpty: neverEmpty(tree), mayBeNaN: mayBeNaN(tree)}
	if guessed && !callsFunction(tree) {
		facts.shape = unknownShape // the arg may be a whole query
	}
	return facts
}

func (l *linter) reportSyntax(at place, err error, guessed bool) {
	if name := unsupported.FindStringSubmatch(err.Error()); name != nil {
		// One that is near no known function may come from a later Prometheus.
		severity, nearest := Warning, spelling.Nearest(name[1], functions)
		if spelling.IsSlip(name[1], nearest) {
			severity = Error
		}
		if !strings.Contains(name[1], standIn) {
			l.report(at, severity, rulePromQL, "PromQL has no function %q%s", name[1],
				cmp.Or(spelling.Suggest(name[1], functions), "; check that your server has it"))
		}
		return
	}
	if !guessed {
		cause := strings.ReplaceAll(parserTrail.ReplaceAllString(err.Error(), ""), ";", ",")
		l.report(at, Error, rulePromQL, "the query does not parse as PromQL: %s; correct it, and try it in Prometheus", plaintext.Cut(cause, 300))
	}
}

const standIn = "some_arg"

// skeletonOf empties the strings, drops the comments, and puts stand-ins in place of the tags that are
// left. guessed is true if a tag could hold any part of a query, so that its stand-in may be wrong.
func skeletonOf(query string) (skeleton string, guessed bool) {
	skeleton = literal.ReplaceAllStringFunc(query, func(text string) string {
		if strings.HasPrefix(text, "#") {
			return ""
		}
		return `""`
	})
	skeleton = rangeWithTag.ReplaceAllString(skeleton, "[5m]")
	skeleton = offsetWithTag.ReplaceAllString(skeleton, "offset 5m")
	skeleton = matcherTag.ReplaceAllString(skeleton, `${1}label=""${2}`)
	return anyTag.ReplaceAllString(skeleton, standIn), anyTag.MatchString(skeleton)
}

// unbalanced names a bracket or a quote that lacks its partner, and the fix.
func unbalanced(skeleton string) string {
	var open []rune
	for _, r := range strings.ReplaceAll(skeleton, `""`, "") {
		switch i := strings.IndexRune(")]}", r); {
		case strings.ContainsRune("\"'`", r):
			return "a quote is never closed; close it"
		case strings.ContainsRune("([{", r):
			open = append(open, r)
		case i < 0:
		case len(open) == 0:
			return "a " + string(r) + " closes nothing; remove it, or open it"
		case open[len(open)-1] != rune("([{"[i]):
			return "a " + string(open[len(open)-1]) + " is still open at a " + string(r) + "; close it first"
		default:
			open = open[:len(open)-1]
		}
	}
	if len(open) > 0 {
		return "a " + string(open[len(open)-1]) + " is never closed; close it"
	}
	return ""
}

var (
	// reserved are plain names to Prometheus, and macros or keywords to the parser.
	reserved   = regexp.MustCompile(`(?i)\b(alias|ru|ttf|range_median|with|default|if|ifnot|limit|prefix|keep_metric_names)\b(\s*(?:[^\s(\w]|$))`)
	quotedName = regexp.MustCompile(`([{,(]\s*)""(\s*[=!])`)
	quotedOnly = regexp.MustCompile(`([{,]\s*)""(\s*(?:\}|,[^(){}]*\}))`)
	grouping   = regexp.MustCompile(`(?i)\b(by|without|on|ignoring|group_left|group_right)\s*\([^()]*""[^()]*\)`)
)

// parseQuery parses a skeleton, with known words in place of the PromQL that the parser lacks.
func parseQuery(skeleton string) (metricsql.Expr, error) {
	skeleton = reserved.ReplaceAllString(skeleton, "${1}_${2}")
	skeleton = quotedName.ReplaceAllString(skeleton, "${1}label${2}")
	skeleton = quotedOnly.ReplaceAllString(skeleton, `${1}label=""${2}`)
	skeleton = grouping.ReplaceAllString(skeleton, "${1} (label)")
	for _, name := range functions {
		if !metricsql.IsSupportedFunction(name) && strings.Contains(skeleton, name) {
			skeleton = regexp.MustCompile(`\b`+name+`\s*\(`).ReplaceAllString(skeleton, "abs(")
		}
	}
	return metricsql.Parse(skeleton)
}

func hasRange(node metricsql.Expr) bool {
	rollup, ok := node.(*metricsql.RollupExpr)
	return ok && rollup.Window != nil
}

func callsFunction(node metricsql.Expr) bool {
	switch node := node.(type) {
	case *metricsql.FuncExpr, *metricsql.AggrFuncExpr:
		return true
	case *metricsql.BinaryOpExpr:
		return callsFunction(node.Left) || callsFunction(node.Right)
	}
	return false
}

func shapeOf(node metricsql.Expr) shape {
	switch node := node.(type) {
	case *metricsql.NumberExpr, *metricsql.DurationExpr:
		return number
	case *metricsql.StringExpr:
		return unknownShape
	case *metricsql.FuncExpr:
		if slices.Contains([]string{"scalar", "time", "pi"}, node.Name) {
			return number
		}
	case *metricsql.BinaryOpExpr:
		return max(shapeOf(node.Left), shapeOf(node.Right))
	}
	return list
}

// neverEmpty recognises the idiom `… or vector(0)`.
func neverEmpty(node metricsql.Expr) bool {
	switch node := node.(type) {
	case *metricsql.FuncExpr:
		return node.Name == "vector"
	case *metricsql.AggrFuncExpr:
		return slices.ContainsFunc(node.Args, neverEmpty)
	case *metricsql.BinaryOpExpr:
		filled := func(side metricsql.Expr) bool { return neverEmpty(side) || shapeOf(side) == number }
		if strings.EqualFold(node.Op, "or") {
			return neverEmpty(node.Left) || neverEmpty(node.Right)
		}
		return strings.Contains("+-*/%^", node.Op) && filled(node.Left) && filled(node.Right)
	}
	return false
}
