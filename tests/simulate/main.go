// Simulate plays seeded rollouts through the statistics of assay/compare and three common
// alternatives. It prints the figures for docs/how-it-works/compare-method.md, and fails if a target is missed.
package main

import (
	"flag"
	"fmt"
	"os"
	"slices"
)

func main() {
	parts := []string{"pods", "latency", "traffic"}
	rollouts := flag.Int("rollouts", 2000, "rollouts for each scenario")
	seed := flag.Uint64("seed", 1, "seed of all random numbers")
	only := flag.String("only", "", fmt.Sprintf("play only one of %v", parts))
	detail := flag.Bool("detail", false, "also print every scenario of traffic")
	flag.Parse()
	if *rollouts < latencyShare || (*only != "" && !slices.Contains(parts, *only)) {
		fmt.Fprintf(os.Stderr, "simulate: -rollouts must be at least %d, and -only one of %v\n", latencyShare, parts)
		os.Exit(2)
	}

	fmt.Printf("%d rollouts for each scenario (%d for latency), seed %d\n", *rollouts, *rollouts/latencyShare, *seed)
	var missed []string
	if *only == "" || *only == "pods" {
		pods := playEach(fleets(), *rollouts, *seed, playFleet)
		fmt.Print(fleetTable(pods))
		missed = missedFleets(pods, 0)
	}
	if *only == "" || *only == "latency" {
		fmt.Print(serviceTable(playEach(services(), *rollouts/latencyShare, *seed, playService)))
	}
	if *only == "" || *only == "traffic" {
		accuracy := playAll(accuracyScenarios(), *rollouts, *seed)
		speed := playAll(speedScenarios(), *rollouts, *seed)
		fmt.Print(accuracyTable(accuracy), speedTable(speed), trafficTable(playAll(trafficScenarios(), *rollouts, *seed)))
		if *detail {
			fmt.Print(detailTable(accuracy))
		}
		missed = slices.Concat(missed, missedAccuracy(accuracy, 0), missedSpeed(speed))
	}
	for _, miss := range missed {
		fmt.Fprintln(os.Stderr, "missed:", miss)
	}
	if len(missed) > 0 {
		os.Exit(1)
	}
	fmt.Println("\nAll targets are met.")
}
