package main

import (
	"bufio"
	"context"
	"fmt"
	"math"
	"net"
	"net/http"
	"net/http/httptest"
	"strconv"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/assay/assay/tests/testenv"
)

const (
	nodeName = "simulated"
	// lineEvery is how often each pod logs a line.
	lineEvery = 200 * time.Millisecond
	// linesPrepared is more than a pod logs in a trial of the usual length.
	linesPrepared = 10_000
)

// startNode registers a node whose kubelet runs nothing, and serves logs to the API server.
func (l *lab) startNode(startedAt func(pod string) time.Time) {
	mux := http.NewServeMux()
	mux.HandleFunc("/containerLogs/{namespace}/{pod}/{container}", func(w http.ResponseWriter, r *http.Request) {
		serveLog(w, r, startedAt(r.PathValue("pod")))
	})
	listener, err := net.Listen("tcp", testenv.HostIP+":0")
	check(l.t, err)
	kubelet := &httptest.Server{Listener: listener, Config: &http.Server{Handler: mux}, EnableHTTP2: true}
	kubelet.StartTLS()
	ctx, cancel := context.WithCancel(context.Background())
	l.t.Cleanup(func() { cancel(); _ = kubelet.Config.Close() })

	nodes := l.cluster.Core.CoreV1().Nodes()
	_, err = nodes.Create(ctx, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: nodeName}}, metav1.CreateOptions{})
	check(l.t, err)
	report := func(ctx context.Context) {
		// A lost report is made good by the next.
		_, _ = nodes.PatchStatus(ctx, nodeName, fmt.Appendf(nil, `{"status": {"addresses": [{"type": "InternalIP", "address": %q}],
			"daemonEndpoints": {"kubeletEndpoint": {"Port": %d}}, "conditions": [{"type": "Ready", "status": "True", "lastHeartbeatTime": %q}]}}`,
			testenv.HostIP, listener.Addr().(*net.TCPAddr).Port, time.Now().Format(time.RFC3339)))
	}
	report(ctx)
	go wait.UntilWithContext(ctx, report, 10*time.Second)
}

// serveLog answers as a kubelet does, with the options that assay uses.
func serveLog(w http.ResponseWriter, r *http.Request, startedAt time.Time) {
	query := r.URL.Query()
	written := func() int { return int(time.Since(startedAt) / lineEvery) }
	next, room := 0, math.MaxInt
	if since, err := time.Parse(time.RFC3339, query.Get("sinceTime")); err == nil {
		next = max(next, int((since.Sub(startedAt)+lineEvery-1)/lineEvery))
	}
	if tail, err := strconv.Atoi(query.Get("tailLines")); err == nil {
		next = max(next, written()-tail)
	}
	if limit, err := strconv.Atoi(query.Get("limitBytes")); err == nil {
		room = limit
	}
	out, stamped := bufio.NewWriter(w), query.Get("timestamps") == "true"
	var line []byte
	for {
		for end := written(); next < end && room > 0; next++ {
			if line = line[:0]; stamped {
				line = startedAt.Add(time.Duration(next)*lineEvery).UTC().AppendFormat(line, "2006-01-02T15:04:05.000000000Z ")
			}
			line = append(line, logLines()[next%linesPrepared]...)
			sent, _ := out.Write(line[:min(len(line), room)]) // Flush reports the error
			room -= sent
		}
		if out.Flush() != nil || http.NewResponseController(w).Flush() != nil || query.Get("follow") != "true" || room == 0 {
			return
		}
		select {
		case <-r.Context().Done():
			return
		case <-time.After(time.Until(startedAt.Add(time.Duration(next+1) * lineEvery))):
		}
	}
}

// logLines are written once, since a real kubelet only copies them, and this one shares the machine with assay.
var logLines = sync.OnceValue(func() (lines []string) {
	for n := range linesPrepared {
		lines = append(lines, logLine(n))
	}
	return lines
})

// logLine is a pod's nth line. One in 50 is a warning, and one in 200 an error.
func logLine(n int) string {
	level, message := "info", "request ended"
	switch {
	case n%200 == 17:
		level, message = "error", "the payment service did not answer"
	case n%50 == 3:
		level, message = "warn", "the query was slow"
	}
	random := uint64(n) * 0x9e3779b97f4a7c15
	return fmt.Sprintf(`{"level":%q,"msg":%q,"path":"%s/%d","trace":"%016x","ms":%d}`+"\n", level, message, routes[n%len(routes)], random%100000, random, random%90)
}
