package main

import (
	"fmt"
	"io"
	"math"
)

// printReport writes Markdown tables. A row whose trials were not run is left out.
func printReport(w io.Writer, results map[string]figures) {
	for _, fleet := range []string{"fleet-tenth", "fleet-postgres", "fleet-embedded"} {
		printFleet(w, fleet, results[fleet])
	}
	printOverload(w, results)
	printScaleOut(w, results["scale-out"])
	printLoad(w, results, fmt.Sprintf("%d runs at %s, %s to answer", usualRuns, usualInterval, replyTimes["usual"]), "usual", "usual-tuned", "usual-embedded", "usual-postgres")
	printLoad(w, results, fmt.Sprintf("%d runs at %s", loadRuns, loadInterval), "healthy", "argo-defaults", "argo-tuned", "assay", "postgres")
	fmt.Fprintln(w, "| Work | Target | Measured | Met |\n|---|---|---|---|")
	for _, row := range targets(results) {
		if math.IsNaN(row.value) {
			continue
		}
		met := "no"
		if row.least <= row.value && row.value <= row.most {
			met = "yes"
		}
		fmt.Fprintf(w, "| %s | %s | %s | %s |\n", row.work, row.target, row.shown, met)
	}
}

func printFleet(w io.Writer, trial string, f figures) {
	if f == nil {
		return
	}
	fmt.Fprintf(w, "%s: %.0f releases passed in %.0f s, with %.0f Error measurements. A history has %.0f events, %.0f KiB and %.0f actions.\n\n",
		trial, f["passed"], f["seconds"], f["errors"], f["history events"], f["history KiB"], f["actions"])
	fmt.Fprintln(w, "| Part | Cores | Memory | Requests for one release |\n|---|---|---|---|")
	for _, part := range []string{partEngine, partStarter, partTemporal, partPostgres, partCluster, partPrometheus} {
		if memory, ran := f["memory "+part]; ran {
			fmt.Fprintf(w, "| %s | %.3f | %.0f MiB | %.0f |\n", part, f["cores "+part], memory, f["requests "+part])
		}
	}
	fmt.Fprintf(w, "| the rest of the machine | %.2f | | |\n\n", f["other cores"])
}

var overloadTrials = []string{"overload-embedded", "overload-worker", "overload-postgres"}

func printOverload(w io.Writer, results map[string]figures) {
	fmt.Fprintln(w, "| Overload | Quota | Asked | Taken | Best | Median lateness | Worst | Engine's memory |\n|---|---|---|---|---|---|---|---|")
	for _, trial := range overloadTrials {
		for _, step := range []string{stepHeavy, stepExtreme, stepTwoWorkers} {
			if f := results[trial]; f["rate "+step] > 0 {
				fmt.Fprintf(w, "| %s, %s | %.2f cores | %.0f/s | %.1f/s | %.1f/s | %.1f s | %.1f s | %.0f MiB |\n",
					trial, step, f["quota"], f["asked "+step], f["rate "+step], f["best"], f["median "+step], f["worst "+step], f["memory "+partEngine])
			}
		}
	}
	fmt.Fprintln(w)
}

func printLoad(w io.Writer, results map[string]figures, title, group string, trials ...string) {
	fmt.Fprintf(w, "| %s | Taken | p99 lateness | Worst | CPU | Status writes | Engine's memory | Other cores busy |\n|---|---|---|---|---|---|---|---|\n", title)
	for _, trial := range trials {
		if f, ran := results[trial]; ran {
			fmt.Fprintf(w, "| %s | %.1f/s | %.2f s | %.2f s | %.1f ms | %.2f | %.0f MiB | %.2f |\n",
				trial, f["rate"], f["p99 "+group], f["max "+group], f["cpu"], f["writes"], f["memory "+partEngine], f["other cores"])
		}
	}
	fmt.Fprintln(w)
}

func printScaleOut(w io.Writer, f figures) {
	if f == nil {
		return
	}
	fmt.Fprintf(w, "| Workers, with %.0f%% of a core each | Taken | Against one | Worst lateness |\n|---|---|---|---|\n", 100*workerQuota)
	for _, workers := range []string{"1", "2", "4"} {
		fmt.Fprintf(w, "| %s | %.0f/s | %.1f× | %.1f s |\n", workers, f["rate "+workers], f["rate "+workers]/f["rate 1"], f["max "+workers])
	}
	fmt.Fprintln(w)
}

type target struct {
	work, target, shown string
	value, least, most  float64
}

func targets(results map[string]figures) []target {
	get := func(trial, figure string) float64 {
		if value, measured := results[trial][figure]; measured {
			return value
		}
		return math.NaN()
	}
	atMost := func(work string, value, most float64, unit, note string) target {
		return target{work, fmt.Sprintf("at most %.4g%s", most, unit), fmt.Sprintf("%.3g%s%s", value, unit, note), value, 0, most}
	}
	atLeast := func(work string, value, least float64) target {
		return target{work, fmt.Sprintf("at least %.3g×", least), fmt.Sprintf("%.3g×", value), value, least, math.Inf(1)}
	}
	var rows []target
	for _, fleet := range []string{"fleet-postgres", "fleet-embedded"} {
		rows = append(rows,
			atMost(fleet+": from when a look is due to its end", max(get(fleet, "slowest look"), get(fleet, "slowest first look")), verifyInterval.Seconds(), " s", ""),
			atMost(fleet+": the worker's peak memory", get(fleet, "memory "+partEngine), chartMemoryMiB, " MiB", ""))
	}
	fleetCPU := func(trial string) float64 { return get(trial, "cores") * get(trial, "seconds") }
	rows = append(rows, atMost("CPU for the fleet, against a tenth of it", fleetCPU("fleet-postgres")/fleetCPU("fleet-tenth"), 11, "×", ""))
	for _, trial := range overloadTrials {
		for _, step := range []string{stepHeavy, stepExtreme} {
			rows = append(rows,
				atLeast(trial+", "+step+": rate, against its best", get(trial, "rate "+step)/get(trial, "best"), 0.9),
				atMost(trial+", "+step+": worst lateness, against the median", get(trial, "worst "+step)/get(trial, "median "+step), 2, "×", ""))
		}
		rows = append(rows, atLeast(trial+": rate with a second worker in the same quota", get(trial, "rate "+stepTwoWorkers)/get(trial, "rate "+stepExtreme), 1))
		for _, kind := range urgentKinds {
			rows = append(rows, atMost(trial+": time to the verdict after "+kind, get(trial, kind), 5, " s", ""))
		}
	}
	against := func(peer, figure string) float64 { return get("assay", figure) / get(peer, figure) }
	neighbour := func(work, figure string) target {
		alone := get("neighbours-assay", "alone")
		return atMost(work, get("neighbours-assay", figure), 1.5*alone+0.1, " s",
			fmt.Sprintf(" (alone %.2f s; Argo's defaults %.1f s)", alone, get("neighbours-argo", figure)))
	}
	flat := func(work, large, small string) target {
		return atMost(work, get("shapes", large)/get("shapes", small), 1.25, "×", fmt.Sprintf(" (%.1f and %.1f ms)", get("shapes", large), get("shapes", small)))
	}
	open := fmt.Sprint(*openRuns, " open runs: ")
	usualCPU := func(trial string) float64 { return get(trial, "cpu") / get("usual-tuned", "cpu") }
	burst := fmt.Sprint(burstRuns, " runs created at once: ")
	return append(rows,
		atLeast("Rate of four small workers, against one", get("scale-out", "rate 4")/get("scale-out", "rate 1"), 3.5),
		atMost("At 30 s: CPU per measurement, against tuned Argo", usualCPU("usual-embedded"), 2, "×", ""),
		atMost("At 30 s: the same on PostgreSQL", usualCPU("usual-postgres"), 3, "×", ""),
		atMost("At 30 s: p99 lateness", get("usual-embedded", "p99 usual"), 0.5, " s", ""),
		atMost("At 30 s: Temporal Cloud actions per measurement", get("usual-embedded", "actions"), 2.5, "", ""),
		atMost(burst+"the last first measurement", get("usual-embedded", "burst"), 10, " s", fmt.Sprintf(" (tuned Argo %.1f s)", get("usual-tuned", "burst"))),
		atMost(burst+"worst lateness of the open runs", get("usual-embedded", "late beside burst"), 2, " s", ""),
		atLeast("At 5 s: rate, against Argo's defaults", against("argo-defaults", "rate"), 2),
		atMost("At 5 s: p99 lateness, against Argo's defaults", against("argo-defaults", "p99 healthy"), 0.25, "×", ""),
		atMost("At 5 s: CPU per measurement, against tuned Argo", against("argo-tuned", "cpu"), 2, "×", ""),
		atMost("At 5 s: status writes per measurement", get("assay", "writes"), 0.3, "", ""),
		neighbour("p99 lateness beside 100 slow runs", "beside"),
		neighbour("p99 lateness beside a slow metric of the same run", "sibling"),
		atMost("Creation to verdict, against Argo's defaults", against("argo-defaults", "one-shot"), 10, "×", ""),
		atMost(open+"worst lateness", get("open", "max healthy"), 1, " s",
			fmt.Sprintf(" (p99 %.2f s; %.0f ms of CPU each)", get("open", "p99 healthy"), get("open", "cpu"))),
		atMost(open+"worker's peak memory", get("open", "memory "+partEngine), 500, " MiB", fmt.Sprintf(" (the starter's: %.0f MiB)", get("open", "memory "+partStarter))),
		atMost(open+"API reads per measurement", get("open", "reads"), 0.1, "", ""),
		atMost(open+"the starter's calls to Temporal", get("open", "starter calls"), 2, "/s", ""),
		flat("CPU per measurement, 10,000 against 1,000 in a run", "first 10", "first 1"),
		flat("The same, the tenth thousand against the second", "thousand 10", "thousand 2"),
		flat("CPU per measurement, 200 metrics against 20", "200 metrics", "20 metrics"),
		atMost("`assay-verify` on 100 pods that log 1,000 lines a second: slowest measurement", get(verifyTrial, "slowest"), verifyInterval.Seconds(), " s", ""),
		atMost("The same: worker's peak memory", get(verifyTrial, "worker memory"), 100, " MiB", fmt.Sprintf(" (%.0f MiB before the run)", get(verifyTrial, "idle memory"))),
		atMost("`assay run`, one-shot, server start included", get("shapes", "assay run"), 2, " s", ""),
	)
}
