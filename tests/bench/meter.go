package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/assay/assay/tests/testenv"
)

// reading is the state of every counter at one time. CPU is in seconds.
type reading struct {
	at                    time.Time
	measurements          float64
	machineCPU, engineCPU float64
	// serverCPU is the part of engineCPU that a separate Temporal server spent.
	serverCPU     float64
	writes, reads float64
}

// ticksPerSecond is the unit of CPU time in /proc, on every Linux.
const ticksPerSecond = 100

func (l *lab) readCPU() reading {
	r := reading{at: time.Now(), measurements: float64(l.backend.count())}
	machine := l.procFields("/proc/stat", "cpu ")
	for _, busy := range []int{0, 1, 2, 5, 6} { // user, nice, system, irq, softirq
		r.machineCPU += l.number(machine[busy]) / ticksPerSecond
	}
	for _, process := range l.engine {
		stat := l.procFields(fmt.Sprintf("/proc/%d/stat", process.PID()), ") ")
		seconds := (l.number(stat[11]) + l.number(stat[12])) / ticksPerSecond
		r.engineCPU += seconds
		if process == l.server {
			r.serverCPU = seconds
		}
	}
	return r
}

// apiRequests counts the API server's writes and reads of AnalysisRuns so far.
func (l *lab) apiRequests() (writes, reads float64) {
	text, err := l.cluster.Core.Discovery().RESTClient().Get().AbsPath("/metrics").DoRaw(context.Background())
	check(l.t, err)
	count := func(verb string) float64 {
		return l.sum(string(text), "apiserver_request_total{", `resource="analysisruns"`, `verb="`+verb+`"`)
	}
	return count("PATCH") + count("PUT"), count("GET") + count("LIST")
}

// sum adds up the samples whose line begins with the prefix and holds every part.
func (l *lab) sum(exposition, prefix string, parts ...string) (total float64) {
	for line := range strings.Lines(exposition) {
		matches := strings.HasPrefix(line, prefix)
		for _, part := range parts {
			matches = matches && strings.Contains(line, part)
		}
		if fields := strings.Fields(line); matches {
			total += l.number(fields[len(fields)-1])
		}
	}
	return total
}

// measure watches a steady load for a while.
func (l *lab) measure(duration time.Duration) figures {
	// Scraping the API server is costly, so it stays outside the CPU's window.
	writesBefore, readsBefore := l.apiRequests()
	l.backend.takeLateness()
	before := l.readCPU()
	l.waitOrProfile(duration)
	after := l.readCPU()
	lateness := l.backend.takeLateness()
	writes, reads := l.apiRequests()
	after.writes, after.reads = writes-writesBefore, reads-readsBefore

	f := l.between(before, after)
	for group, seconds := range lateness {
		f["p99 "+group], f["max "+group] = quantile(seconds, 0.99), quantile(seconds, 1)
	}
	return f
}

func (l *lab) between(before, after reading) figures {
	taken := after.measurements - before.measurements
	if taken == 0 {
		l.t.Fatalf("the engine took no measurement")
	}
	return figures{
		"rate":       taken / after.at.Sub(before.at).Seconds(),
		"cpu":        1000 * (after.machineCPU - before.machineCPU) / taken,
		"engine cpu": 1000 * (after.engineCPU - before.engineCPU) / taken,
		"server cpu": 1000 * (after.serverCPU - before.serverCPU) / taken,
		"writes":     after.writes / taken,
		"reads":      after.reads / taken,
	}
}

// assay serves pprof only at this log level.
func profilingArgs() []string {
	if *profiles == "" {
		return nil
	}
	return []string{"--log-level=debug"}
}

func (l *lab) waitOrProfile(duration time.Duration) {
	if *profiles == "" || l.profiled == nil {
		time.Sleep(duration)
		return
	}
	l.windows++
	command := testenv.Command("curl", "--silent", "--fail", "--create-dirs", "--output", filepath.Join(*profiles, fmt.Sprintf("%s-%d.pprof", l.trial, l.windows)),
		fmt.Sprintf("%s/debug/pprof/profile?seconds=%.0f", l.profiled.MetricsURL, duration.Seconds()))
	testenv.Output(l.t, command)
}

func (l *lab) procFields(path, after string) []string {
	content, err := os.ReadFile(path)
	check(l.t, err)
	_, rest, _ := strings.Cut(string(content), after)
	return strings.Fields(rest)
}

func (l *lab) number(text string) float64 {
	number, err := strconv.ParseFloat(text, 64)
	check(l.t, err)
	return number
}
