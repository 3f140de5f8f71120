package compare

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/stat/distuv"
)

// These were tuned by simulation; docs/how-it-works/compare-method.md gives the figures.
const (
	// With fewer than leastFreedom degrees of freedom the pods show too little of their spread, so at
	// least the default is assumed. Latencies differ less between pods than bad shares do.
	leastFreedom         = 4
	defaultSpread        = 0.15
	defaultLatencySpread = 0.1
	// A rollback assumes more for each of those degrees of freedom that is missing. With Student's heavy
	// tail, these allow for pods that differ by 40% in bad requests and by 20% in latency.
	unseenSpread        = 0.3
	unseenLatencySpread = 0.14
	// rollbackRisk is the part of the chance of a wrong rollback that unlucky pods may use up.
	rollbackRisk = 0.6
	// A pass must rule out a canary at passReach times its limit that happens to be on lucky pods.
	passReach = 1.7
	// mostLuck is the largest factor that is put down to the pods. Without it, one broken baseline pod
	// would excuse any canary.
	mostLuck = 10
)

// podFigure is how one pod differs from its side.
type podFigure struct {
	pod      string
	requests float64
	// log is the logarithm of the pod's figure, and weight how much is known of it.
	log, weight float64
	// compared is the part of its side's traffic that other pods served while it did.
	compared float64
}

// spread is how much equal pods differ, and so how far the sides can differ by luck alone.
type spread struct {
	// canaryPods and baselinePods are zero if the series name no pods.
	canaryPods, baselinePods int
	// sigma is that of a pod's log-normal factor. It is assumed if the pods themselves showed less.
	sigma   float64
	assumed bool
	// unlucky and lucky are the factors by which luck could raise and lower the canary's figure.
	unlucky, lucky float64
}

// spreadOf estimates the spread from both sides' pods. If weights are the inverse of each figure's
// variance by chance, that much is left out of the estimate.
func (m Method) spreadOf(canary, baseline []podFigure, lessChance bool) spread {
	var s spread
	variation, scale, freedom, concentration := 0.0, 0.0, 0.0, 2.0
	if m.namesPods(canary, baseline) {
		s.canaryPods, s.baselinePods, concentration = len(canary), len(baseline), 0
		for _, side := range [][]podFigure{canary, baseline} {
			var weights, mean, requests float64
			for _, pod := range side {
				weights, mean, requests = weights+pod.weight, mean+pod.weight*pod.log, requests+pod.requests
			}
			if weights > 0 {
				mean /= weights
			}
			for _, pod := range side {
				variation += pod.weight * (pod.log - mean) * (pod.log - mean)
				scale += pod.weight * pod.compared
				freedom += pod.compared
				concentration += pod.requests * pod.requests / (requests * requests)
			}
		}
	}
	if lessChance {
		variation -= freedom
	}
	if scale > 0 {
		s.sigma = math.Sqrt(max(variation, 0) / scale)
	}
	if least := m.leastSpread(s.canaryPods > 0, freedom); least > s.sigma {
		s.sigma, s.assumed = least, true
	}
	student := distuv.StudentsT{Sigma: math.Sqrt(concentration), Nu: max(freedom, leastFreedom)}
	luck := func(risk, sigma float64) float64 { return min(math.Exp(student.Quantile(1-risk)*sigma), mostLuck) }
	s.unlucky, s.lucky = luck(rollbackRisk*(1-m.rollbackConfidence()), m.rollbackSpread(s, freedom)), luck(1-m.Confidence, s.sigma)
	return s
}

// rollbackSpread is the sigma that a rollback must rule out. A pass keeps the smaller one, or few pods could never pass.
func (m Method) rollbackSpread(s spread, freedom float64) float64 {
	if m.Rules3 || m.PodSpread != nil || s.canaryPods == 0 {
		return s.sigma
	}
	unseen, missing := unseenSpread, max(1-freedom/leastFreedom, 0)
	if m.quantile > 0 {
		unseen = unseenLatencySpread
	}
	return max(s.sigma, math.Sqrt((1-missing)*s.sigma*s.sigma+missing*unseen*unseen))
}

// namesPods reports whether the series tell the pods that are judged. A pod that serves both sides at
// once is a proxy in front of them.
func (m Method) namesPods(canary, baseline []podFigure) bool {
	named := func(pod podFigure) bool { return pod.pod != "" }
	onlyCanary := func(pod podFigure) bool {
		return !slices.ContainsFunc(baseline, func(other podFigure) bool { return other.pod == pod.pod })
	}
	return slices.ContainsFunc(canary, named) && slices.ContainsFunc(baseline, named) && (m.looksBack() || slices.ContainsFunc(canary, onlyCanary))
}

func (m Method) leastSpread(named bool, freedom float64) float64 {
	switch {
	case m.PodSpread != nil:
		return *m.PodSpread
	case !named || math.Round(freedom) >= leastFreedom:
		return 0
	case m.quantile > 0:
		return defaultLatencySpread
	default:
		return defaultSpread
	}
}

// podBounds is what the luck of the pods leaves of a verdict. A rollback needs low above zero, which
// rules out an equal canary on unlucky pods. A pass needs high below zero.
type podBounds struct {
	spread
	low, high float64
	// wideBuckets says that the buckets, and not the pods, hold a rollback back.
	wideBuckets bool
}

// noPodBounds allows any verdict.
var noPodBounds = podBounds{low: math.Inf(1), high: math.Inf(-1)}

func (b podBounds) allow(verdict Verdict) bool {
	return (verdict == Worse && b.low > 0) || (verdict == Within && b.high < 0)
}

// podBounds applies the spread of bad shares between pods.
func (e *Evidence) podBounds(m Method) podBounds {
	canary, baseline := e.CanaryPods.figures(), e.BaselinePods.figures()
	if len(canary) == 0 || len(baseline) == 0 {
		return noPodBounds
	}
	bounds := noPodBounds
	if bounds.spread = m.spreadOf(canary, baseline, true); bounds.sigma > 0 {
		share, limit := e.CanaryPods.share(), m.Limit(e.BaselinePods.share())
		bounds.low, bounds.high = share-limit/(1+m.Tolerance)*bounds.unlucky, share-passReach*limit/bounds.lucky
	}
	return bounds
}

func (t podTotals) figures() []podFigure {
	figures := make([]podFigure, 0, len(t))
	for _, total := range t {
		if expected := float64(total.Expected); total.Requests > 0 {
			figures = append(figures, podFigure{
				pod: total.Pod, requests: total.Requests, compared: float64(total.Compared) / total.Requests,
				// The halves keep the logarithm finite for a pod without bad requests.
				log: math.Log((max(total.Bad, 0) + 0.5) / (expected + 0.5)), weight: expected,
			})
		}
	}
	return figures
}
