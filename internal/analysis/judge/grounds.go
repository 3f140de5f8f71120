package judge

import (
	"cmp"
	"math"
	"slices"

	"github.com/assay/assay/api/v1alpha1"
	"github.com/assay/assay/internal/analysis/plan"
)

// test is one evaluation of a clause that has a subject.
type test struct {
	*clause
	value, bound any
	holds        bool
	// indexes are those of the enclosing loops.
	indexes []int
	// among counts the evaluations that this one stands for.
	among int
}

// margin is how far the value is from changing the outcome. It is least for NaN, which is worth seeing.
func (t test) margin() float64 {
	value, isNumber := plan.ToFloat(t.value)
	bound, isBounded := plan.ToFloat(t.bound)
	switch {
	case math.IsNaN(value):
		return -1
	case isNumber && isBounded:
		return math.Abs(value - bound)
	default:
		return math.Inf(1)
	}
}

// keepNearest keeps one evaluation of each clause: the one nearest to its threshold.
func keepNearest(kept []test, seen test) []test {
	i := slices.IndexFunc(kept, func(other test) bool { return other.clause == seen.clause })
	if i < 0 {
		return append(kept, seen)
	}
	among := kept[i].among + seen.among
	if seen.margin() < kept[i].margin() {
		kept[i] = seen
	}
	kept[i].among = among
	return kept
}

// grounds are what an outcome rests on. For a false `a && b` those are the grounds of the false
// side alone, and for a true one those of both.
type grounds struct {
	tests []test
	nan   bool
	// unlike describes a comparison of unlike types, and how to mend it.
	unlike string
}

func (g *grounds) add(other grounds) {
	for _, seen := range other.tests {
		g.tests = keepNearest(g.tests, seen)
	}
	g.nan, g.unlike = g.nan || other.nan, cmp.Or(g.unlike, other.unlike)
}

// explanation is how one condition came to its outcome.
type explanation struct {
	condition
	grounds
	holds bool
	// seen has every test that was evaluated, whether or not the outcome rests on it.
	seen []test
	// decided says that the measurement's phase rests on this condition.
	decided bool
}

// explainer builds an explanation while a condition is evaluated.
type explainer struct {
	explanation
	trial trial
	open  []openClause
}

type openClause struct {
	test
	// own comes from the clause's operands, and children from the clauses under it.
	own, children grounds
	finished      int
}

func (e *explainer) enter(entered *clause) {
	e.open = append(e.open, openClause{test: test{clause: entered, among: 1}})
}

func (e *explainer) operate(seen operation) {
	current := &e.open[len(e.open)-1]
	if seen.clause == current.clause {
		current.value, current.bound = plan.Deref(seen.left.value), plan.Deref(seen.right.value)
		if current.swapped {
			current.value, current.bound = current.bound, current.value
		}
	}
	current.own.nan = current.own.nan || isNaN(seen.left.value) || isNaN(seen.right.value)
	// Any other operator breaks on unlike types.
	equality := seen.operator == "==" || seen.operator == "!=" || seen.operator == "in"
	if equality && current.own.unlike == "" && !current.twin {
		current.own.unlike = e.trial.unlikeTypes(seen)
	}
}

func (e *explainer) leave(holds bool) {
	last := len(e.open) - 1
	closed := e.open[last]
	e.open = e.open[:last]
	found := closed.children
	found.add(closed.own)
	if closed.subject != "" {
		closed.holds = holds != closed.negated
		if closed.operator == "" {
			closed.value, closed.bound = holds, !closed.negated
		}
		for _, outer := range e.open {
			if outer.loop {
				closed.indexes = append(closed.indexes, outer.finished)
			}
		}
		found.tests, e.seen = []test{closed.test}, keepNearest(e.seen, closed.test)
	}
	if last == 0 {
		e.grounds, e.holds = found, holds
		return
	}
	parent := &e.open[last-1]
	if parent.finished++; parent.decisive != nil && *parent.decisive == holds {
		parent.children = found
	} else {
		parent.children.add(found)
	}
}

func isNaN(x any) bool {
	number, isNumber := plan.ToFloat(x)
	return isNumber && math.IsNaN(number)
}

// explain traces the conditions that gave a result this phase.
func (t trial) explain(result any, series []Series, phase v1alpha1.Phase) (found []explanation) {
	for _, condition := range t.conditions() {
		follower := &explainer{trial: t, explanation: explanation{condition: condition}}
		if tracer := t.judge.tracer(condition.text); tracer != nil && tracer.run(t.variables(result, series), follower) {
			// A true failureCondition fails a measurement whatever the successCondition gives.
			follower.decided = phase != v1alpha1.PhaseFailed || condition.field == failureField || t.metric.Spec.FailureCondition == ""
			found = append(found, follower.explanation)
		}
	}
	return found
}
