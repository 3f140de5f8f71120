package main

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strconv"

	"github.com/assay/assay/internal/analysis/compare"
)

const (
	podLooks    = 40
	podRequests = 1000
)

// fleet is a rollout whose pods differ.
type fleet struct {
	canary, baseline int
	// spread is the sigma of each pod's lasting log-normal factor.
	spread float64
	noise  noise
	rate   float64
	// setSpread is the template's podSpread, if it is above zero.
	setSpread float64
	// promised says that the targets apply.
	promised bool
}

// noise is what happens to pods beside their lasting factor.
type noise string

const (
	quiet      noise = "None"
	sideSpikes noise = "Lasting spikes of a side"
	podSpikes  noise = "Lasting spikes of a pod"
	wandering  noise = "Wandering rates"
	// replaced gives each pod a chance of a tenth, in each look, to be replaced by a new one.
	replaced noise = "Pods are replaced"
	// stepping moves a pod from the baseline to the canary every ten looks.
	stepping noise = "The canary grows"
)

func (f fleet) String() string {
	return fmt.Sprintf("%d/%d pods, spread %g, %s, base rate %s, podSpread %g", f.canary, f.baseline, f.spread, f.noise, compare.Percent(f.rate), f.setSpread)
}

func fleets() (all []fleet) {
	for _, spread := range []float64{0, 0.2, 0.4, 0.8} {
		all = append(all, fleet{canary: 1, baseline: 5, spread: spread, noise: quiet, rate: 0.01, promised: true})
	}
	for _, n := range []noise{sideSpikes, podSpikes, wandering} {
		all = append(all, fleet{canary: 1, baseline: 5, noise: n, rate: 0.01, promised: true})
	}
	for _, n := range []noise{replaced, stepping, sideSpikes, wandering} {
		all = append(all, fleet{canary: 1, baseline: 5, spread: 0.4, noise: n, rate: 0.01})
	}
	for _, pods := range [][2]int{{3, 10}, {1, 20}, {1, 3}, {2, 2}, {1, 2}, {1, 1}} {
		all = append(all, fleet{canary: pods[0], baseline: pods[1], spread: 0.4, noise: quiet, rate: 0.01, promised: pods[1] <= 3})
	}
	return append(all,
		fleet{canary: 1, baseline: 1, spread: 0.4, noise: quiet, rate: 0.01, setSpread: 0.4},
		fleet{canary: 1, baseline: 5, spread: 0.4, noise: quiet, rate: 0.05},
		fleet{canary: 1, baseline: 5, spread: 0.8, noise: quiet, rate: 0.001})
}

// pod is one simulated pod. Its factors have a mean of 1.
type pod struct {
	name                  string
	factor, spike, wander float64
}

func logNormal(sigma, deviation float64) float64 { return math.Exp(sigma*deviation - sigma*sigma/2) }

// rollout returns a function that draws each look of one rollout in turn.
func (f fleet) rollout(random *rand.Rand, t truth) func(look int) [2]compare.Side {
	const wanderSigma, wanderCorrelation, replaceChance = 0.5, 0.9, 0.1
	born := 0
	newPod := func() pod {
		born++
		return pod{name: strconv.Itoa(born), factor: logNormal(f.spread, random.NormFloat64()), wander: random.NormFloat64()}
	}
	var pods [2][]pod
	for side, count := range []int{f.canary, f.baseline} {
		for range count {
			pods[side] = append(pods[side], newPod())
		}
	}
	var sideSpike [2]float64
	var sides [2]compare.Side
	return func(look int) [2]compare.Side {
		if f.noise == stepping && look > 0 && look%10 == 0 {
			pods[0], pods[1] = append(pods[0], newPod()), pods[1][1:]
		}
		for side, rate := range []float64{t.share(f.rate), f.rate} {
			if f.noise == sideSpikes {
				sideSpike[side] = lastingSpikes(random, sideSpike[side])
				rate *= sideSpike[side]
			}
			sides[side] = sides[side][:0]
			for i := range pods[side] {
				p, now := &pods[side][i], 1.0
				switch {
				case f.noise == podSpikes:
					p.spike = lastingSpikes(random, p.spike)
					now = p.spike
				case f.noise == wandering:
					p.wander = wanderCorrelation*p.wander + math.Sqrt(1-wanderCorrelation*wanderCorrelation)*random.NormFloat64()
					now = logNormal(wanderSigma, p.wander)
				case f.noise == replaced && random.Float64() < replaceChance:
					*p = newPod()
				}
				counts := compare.Counts{Bad: binomial(random, podRequests, rate*p.factor*now), Total: podRequests}
				sides[side] = append(sides[side], compare.PodCounts{Pod: p.name, Counts: counts})
			}
		}
		return sides
	}
}

// fleetOutcome holds a fleet's tallies for each truth. They count looks, not requests.
type fleetOutcome struct {
	fleet
	// now is under the latest rules, and before under those of release 0.1.0.
	now, before map[truth]tally
}

var fleetTruths = []truth{equal, twofold, fivefold}

func playFleet(f fleet, rollouts int, seed uint64) fleetOutcome {
	outcome := fleetOutcome{fleet: f, now: map[truth]tally{}, before: map[truth]tally{}}
	rules := [2]compare.Method{method, {Allowance: allowance, Rules1: true}}
	if f.setSpread > 0 {
		rules[0].PodSpread = &f.setSpread
	}
	for _, t := range fleetTruths {
		random := randomFor(seed, fmt.Sprint(f, t))
		var scores [2]score
		for range rollouts {
			draw, open := f.rollout(random, t), len(rules)
			evidence := [2]*compare.Evidence{freshEvidence(f.rate), freshEvidence(f.rate)}
			for look := 0; look < podLooks && open > 0; look++ {
				sides := draw(look)
				for i, e := range evidence {
					if e == nil {
						continue
					}
					if e.Add(rules[i], sides[0], sides[1]); scores[i].note(e.Verdict(rules[i]), float64(look+1)) {
						evidence[i], open = nil, open-1
					}
				}
			}
		}
		outcome.now[t], outcome.before[t] = scores[0].tally(rollouts), scores[1].tally(rollouts)
	}
	return outcome
}

// missedFleets lists the targets for unlike pods that are missed by more than the margin.
func missedFleets(outcomes []fleetOutcome, margin float64) (missed []string) {
	for _, o := range outcomes {
		check := func(met bool, what, figure string) {
			if o.promised && !met {
				missed = append(missed, fmt.Sprintf("%s: %s %s", o.fleet, what, figure))
			}
		}
		same, bad := o.now[equal], o.now[fivefold]
		check(same.failed <= 0.05+margin, "equal canaries rolled back", compare.Percent(same.failed))
		check(bad.passed <= 0.05+margin, "5× canaries passed", compare.Percent(bad.passed))
		if o.spread == 0.4 && o.baseline >= 5 {
			check(same.passed >= 0.5-2*margin, "equal canaries passed", compare.Percent(same.passed))
			check(bad.failed >= 0.75-2*margin, "5× canaries rolled back", compare.Percent(bad.failed))
		}
		for _, t := range fleetTruths {
			if o.spread == 0 && o.noise == quiet {
				check(o.now[t].median <= o.before[t].median+1, "median looks of a "+t.String()+" canary", fmt.Sprint(o.now[t].median))
			}
		}
	}
	return missed
}

func fleetTable(outcomes []fleetOutcome) string {
	table := header("Percent of rollouts with unlike pods. An arrow leads from release 0.1.0 to today:",
		"Pods", "Spread", "Also", "Equal: rolled back", "Equal: passed", "2×: passed", "2×: rolled back", "5×: passed", "5×: rolled back")
	for _, o := range outcomes {
		also := string(o.noise)
		switch {
		case o.setSpread > 0:
			also = fmt.Sprintf("`podSpread: %g`", o.setSpread)
		case o.rate != 0.01:
			also = "Base rate " + compare.Percent(o.rate)
		case o.noise == quiet:
			also = ""
		}
		cells := []string{fmt.Sprintf("%d/%d", o.canary, o.baseline), fmt.Sprint(o.spread), also}
		for _, t := range fleetTruths {
			wrong, right := [2]float64{o.before[t].passed, o.now[t].passed}, [2]float64{o.before[t].failed, o.now[t].failed}
			if t == equal {
				wrong, right = right, wrong
			} else if t.share(o.rate) <= allowance.Limit(o.rate) {
				cells = append(cells, "allowed", "allowed")
				continue
			}
			cells = append(cells, fmt.Sprintf("%.1f → %.1f", 100*wrong[0], 100*wrong[1]), fmt.Sprintf("%.0f → %.0f", 100*right[0], 100*right[1]))
		}
		table += row(cells...)
	}
	table += "\nMedian looks to a verdict with alike pods:"
	for _, t := range fleetTruths {
		table += fmt.Sprintf(" %s %g → %g;", t, outcomes[0].before[t].median, outcomes[0].now[t].median)
	}
	return table[:len(table)-1] + ".\n"
}
