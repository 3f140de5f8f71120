package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/assay/assay/tests/testenv"
)

// The parts of a trial whose CPU and memory are counted.
const (
	// partEngine is Argo, a worker, or the one process of assay's embedded form.
	partEngine     = "engine"
	partStarter    = "starter"
	partTemporal   = "temporal"
	partPostgres   = "postgres"
	partCluster    = "cluster" // the API server, etcd and the controller manager
	partPrometheus = "prometheus"
)

// reading is the state of every counter at one time. CPU is in seconds.
type reading struct {
	at           time.Time
	measurements float64
	machineCPU   float64
	cpu          map[string]float64
}

// ticksPerSecond is the unit of CPU time in /proc, on every Linux.
const ticksPerSecond = 100

func (l *lab) readCPU() reading {
	r := reading{at: time.Now(), measurements: float64(l.backend.count()), cpu: map[string]float64{}}
	machine := procFields("/proc/stat", "cpu ")
	for _, busy := range []int{0, 1, 2, 5, 6} { // user, nice, system, irq, softirq
		r.machineCPU += l.number(machine[busy]) / ticksPerSecond
	}
	for part, pids := range l.parts {
		for _, pid := range withChildren(pids) {
			if stat := procFields(fmt.Sprintf("/proc/%d/stat", pid), ") "); stat != nil {
				for _, ticks := range stat[11:15] { // its own, and those of its children that have ended
					r.cpu[part] += l.number(ticks) / ticksPerSecond
				}
			}
		}
	}
	return r
}

// cores gives the cores that each part kept busy, their sum as "cores", and the rest of the machine's as "other cores".
func cores(before, after reading) figures {
	seconds, f := after.at.Sub(before.at).Seconds(), figures{}
	for part, cpu := range after.cpu {
		f["cores "+part] = (cpu - before.cpu[part]) / seconds
		f["cores"] += f["cores "+part]
	}
	f["other cores"] = (after.machineCPU-before.machineCPU)/seconds - f["cores"]
	return f
}

// addMemory adds each part's peak in MiB. PostgreSQL's processes share theirs, so it gets their present shares.
func (l *lab) addMemory(f figures) {
	for part, pids := range l.parts {
		file, field := "status", "VmHWM:"
		if part == partPostgres {
			file, field = "smaps_rollup", "Pss:"
		}
		for _, pid := range withChildren(pids) {
			if kib := procFields(fmt.Sprintf("/proc/%d/%s", pid, file), field); kib != nil {
				f["memory "+part] += l.number(kib[0]) / 1024
			}
		}
	}
}

func withChildren(pids []int) (all []int) {
	for _, pid := range pids {
		all = append(all, pid)
		for _, child := range procFields(fmt.Sprintf("/proc/%[1]d/task/%[1]d/children", pid), "") {
			number, _ := strconv.Atoi(child) // the kernel writes numbers
			all = append(all, number)
		}
	}
	return all
}

// procFields returns the words that follow a text, or nil for a process that has ended.
func procFields(path, after string) []string {
	content, _ := os.ReadFile(path)
	if _, rest, _ := strings.Cut(string(content), after); rest != "" {
		return strings.Fields(rest)
	}
	return nil
}

func (l *lab) apiMetrics() string {
	text, err := l.cluster.Core.Discovery().RESTClient().Get().AbsPath("/metrics").DoRaw(context.Background())
	check(l.t, err)
	return string(text)
}

// runRequests counts the API server's writes and reads of AnalysisRuns so far.
func (l *lab) runRequests() (writes, reads float64) {
	text := l.apiMetrics()
	count := func(verb string) float64 {
		return l.sum(text, "apiserver_request_total{", `resource="analysisruns"`, `verb="`+verb+`"`)
	}
	return count("PATCH") + count("PUT"), count("GET") + count("LIST")
}

// scrape is sum for the metrics of a server.
func (l *lab) scrape(baseURL, prefix string, parts ...string) float64 {
	text, err := testenv.Get(baseURL + "/metrics")
	check(l.t, err)
	return l.sum(text, prefix, parts...)
}

// sum adds up the samples whose line begins with the prefix and holds every part.
func (l *lab) sum(exposition, prefix string, parts ...string) (total float64) {
	for line := range strings.Lines(exposition) {
		matches := strings.HasPrefix(line, prefix)
		for _, part := range parts {
			matches = matches && strings.Contains(line, part)
		}
		if matches {
			total += l.number(strings.TrimSpace(line[strings.LastIndexByte(line, ' '):]))
		}
	}
	return total
}

// measure watches a steady load for a while.
func (l *lab) measure(duration time.Duration) figures {
	// Scraping the API server is costly, so it stays outside the CPU's window.
	writesBefore, readsBefore := l.runRequests()
	l.backend.takeLateness()
	before := l.readCPU()
	l.waitOrProfile(duration)
	after := l.readCPU()
	lateness := l.backend.takeLateness()
	writes, reads := l.runRequests()

	f, taken := l.between(before, after), after.measurements-before.measurements
	f["writes"], f["reads"] = (writes-writesBefore)/taken, (reads-readsBefore)/taken
	for group, seconds := range lateness {
		f["p50 "+group], f["p99 "+group], f["max "+group] = quantile(seconds, 0.5), quantile(seconds, 0.99), quantile(seconds, 1)
	}
	l.addMemory(f)
	return f
}

// between adds to cores the measurements a second as "rate", and the milliseconds of CPU for each as "cpu".
func (l *lab) between(before, after reading) figures {
	taken := after.measurements - before.measurements
	if taken == 0 {
		l.t.Fatalf("the engine took no measurement")
	}
	f := cores(before, after)
	f["rate"] = taken / after.at.Sub(before.at).Seconds()
	f["cpu"] = 1000 * f["cores"] / f["rate"]
	return f
}

func (l *lab) waitOrProfile(duration time.Duration) {
	if *profiles == "" {
		time.Sleep(duration)
		return
	}
	l.windows++
	var saving sync.WaitGroup
	cpu := fmt.Sprintf("/debug/pprof/profile?seconds=%.0f", duration.Seconds())
	saving.Go(func() { l.saveProfile("api-server", "kubectl", "get", "--raw", cpu) })
	if l.prometheusURL != "" {
		saving.Go(func() { l.saveProfile("prometheus", "curl", "--silent", "--fail", l.prometheusURL+cpu) })
	}
	if l.worker != nil {
		l.saveProfile("cpu", "curl", "--silent", "--fail", l.worker.MetricsURL+cpu)
		l.saveProfile("heap", "curl", "--silent", "--fail", l.worker.MetricsURL+"/debug/pprof/heap")
	}
	saving.Wait()
}

// saveProfile saves what a command prints.
func (l *lab) saveProfile(kind, program string, args ...string) {
	profile, err := testenv.Command(testenv.Need(l.t, program), args...).Output()
	check(l.t, err)
	check(l.t, os.MkdirAll(*profiles, 0o755))
	check(l.t, os.WriteFile(filepath.Join(*profiles, fmt.Sprintf("%s-%d-%s.pprof", l.trial, l.windows, kind)), profile, 0o600))
}

func (l *lab) number(text string) float64 {
	number, err := strconv.ParseFloat(text, 64)
	check(l.t, err)
	return number
}
