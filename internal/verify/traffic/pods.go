package traffic

import (
	"math"
	"slices"
)

// Equal pods differ, because their nodes do. These are the least that is assumed, as the sigma of a
// pod's lasting log-normal factor.
const usualShareSpread, usualLatencySpread = 0.3, 0.15

// sickPods returns the stable pods that must not set the bar: the one that fails far more requests than the
// others, and the one that is far slower.
func sickPods(usual, now Reading) (sick []string) {
	const moreErrors, leastErrors, slower, leastRequests = 0.02, 5, 2.5, 20
	failing := func(pod, others tally) bool {
		return pod.Amount >= leastErrors && others.Requests >= leastRequests && pod.mean() > 4*others.mean()+moreErrors
	}
	slow := func(pod, others tally) bool {
		return min(pod.Requests, others.Requests) >= leastRequests && pod.mean() > slower*others.mean()
	}
	for _, reading := range []Reading{usual, now} {
		sick = slices.Concat(sick, outlier(reading.failures(), failing), outlier(reading.secondsByPod(), slow))
	}
	slices.Sort(sick)
	// Trouble that is not one pod's is the service's.
	if sick = slices.Compact(sick); 2*len(sick) > len(usual.failures()) {
		return nil
	}
	return sick
}

func outlier(pods tallies, standsOut func(pod, others tally) bool) []string {
	all := pods.sum()
	for _, name := range pods.names() {
		if standsOut(pods[name], all.minus(pods[name])) {
			return []string{name}
		}
	}
	return nil
}

// spreadOf estimates the sigma of the pods' lasting factors. It leaves out what chance explains, which
// noise gives as the variance of the logarithm of a pod's mean. A few pods move it only a little from the least.
func spreadOf(pods tallies, least float64, noise func(tally) float64) float64 {
	shown := scatterOf(pods, noise)
	return math.Sqrt(max(shown.plus(tally{assumedPods * least * least, assumedPods}).mean(), least*least))
}

// assumedPods is for how many pods an assumed spread counts.
const assumedPods = 4

// scatterOf returns the pods' squared deviations beyond chance, over their degrees of freedom.
func scatterOf(pods tallies, noise func(tally) float64) tally {
	const noisiest = 0.1
	var count, sum, squares, chance float64
	for _, name := range pods.names() {
		if pod := pods[name]; pod.mean() > 0 && noise(pod) <= noisiest {
			log := math.Log(pod.mean())
			count, sum, squares, chance = count+1, sum+log, squares+log*log, chance+noise(pod)
		}
	}
	if count < 2 {
		return tally{}
	}
	return tally{squares - sum*sum/count - chance*(count-1)/count, count - 1}
}

// concentration is one over the number of pods that serve a side, if they serve equal parts. It scales
// the variance of their luck.
func concentration(pods tallies) (sum float64) {
	all := pods.sum().Requests
	if all <= 0 {
		return 1
	}
	for _, name := range pods.names() {
		part := pods[name].Requests / all
		sum += part * part
	}
	return sum
}
