//go:build e2e

package verify_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/assay/assay/internal/verify/workload"
	"github.com/assay/assay/tests/testenv"
)

// oneLine is the README's, with no arg.
const oneLine = `canary: {analysis: {templates: [{templateName: assay-verify}]}, steps: [{setWeight: 20}, {pause: {duration: 5m}}]}`

// realApp is a real program from testdata/programs. Its pod borrows the machine's own runtime.
type realApp struct {
	command string
	// every is the time between two requests to the whole service. Zero is none, and no port.
	every time.Duration
}

func TestOneUneditedLineJudgesRealPrograms(t *testing.T) {
	t.Parallel()
	l, files := newLab(t), t.TempDir()
	// As in the chart. The worker that deadlocks while it warms up is only a suspect when the pause ends.
	testenv.InstallPolicy(t, l.namespace, testenv.Output(t, testenv.Command(testenv.Binary(t), "admission", "--namespace", l.namespace)))
	sources, err := filepath.Glob("testdata/programs/*")
	require.NoError(t, err)
	const jars = "/usr/share/java/logback-classic.jar:/usr/share/java/logback-core.jar:/usr/share/java/slf4j-api.jar"
	testenv.Output(t, testenv.Command("cp", append(sources, files)...))
	testenv.Output(t, testenv.Command(testenv.Need(t, "javac"), "-cp", jars, filepath.Join(files, "Shop.java")))

	jvm := realApp{"java -Xmx48m -XX:+UseSerialGC -cp /app:" + jars + " Shop", 150 * time.Millisecond}
	worker := realApp{"python3 /app/worker.py", 0}
	quietNode, busyNode := realApp{"node /app/shop.js", 3 * time.Second}, realApp{"node /app/shop.js", 40 * time.Millisecond}
	php := realApp{"php -q -S 0.0.0.0:8080 /app/shop.php", 300 * time.Millisecond}
	for name, tc := range map[string]struct {
		realApp
		version string
		// says is what the abort names. A good release has none.
		says []string
	}{
		"jvm-good":     {jvm, "good", nil},
		"jvm-bad":      {jvm, "bad", []string{`Metric "logs"`, "NullPointerException"}},
		"worker-good":  {worker, "good", nil},
		"worker-bad":   {worker, "bad", []string{`Metric "logs"`}},
		"node-good":    {quietNode, "good", nil},
		"node-bad":     {quietNode, "bad", []string{`Metric "traffic"`}},
		"php-good":     {php, "good", nil},
		"php-bad":      {php, "bad", []string{`Metric "logs"`, "Cannot split the bill"}},
		"broken-route": {busyNode, "broken-checkout", []string{`Metric "traffic"`, "/checkout"}},
		"locked-out":   {busyNode, "locked-out", []string{`Metric "traffic"`, "401"}},
	} {
		l.scene(name, func(l lab, name string) {
			l.deployProgram(name, files, tc.realApp, "old")
			l.await(name, 1, "Healthy")
			if tc.every > 0 {
				go l.sendRequests(l.Context(), name, tc.every)
			}
			began := time.Now()
			l.deployProgram(name, files, tc.realApp, tc.version)
			if tc.says == nil {
				l.await(name, 2, "Healthy")
				l.Logf("promoted after %s", time.Since(began).Round(time.Second))
				for _, result := range l.runs(name)[0].MetricResults {
					l.Log(result.Name, lastOf(result).Message)
				}
				return
			}
			message := l.await(name, 2, "Degraded").Status.Message
			l.Logf("aborted after %s: %s", time.Since(began).Round(time.Second), message)
			for _, text := range tc.says {
				require.Contains(l, message, text)
			}
		})
	}
}

func (l lab) deployProgram(name, files string, p realApp, version string) {
	l.Helper()
	var volumes, mounts []string
	for i, path := range [][2]string{
		{files, "/app"}, {"/usr", "/usr"}, {"/usr/lib", "/lib"}, {"/usr/lib64", "/lib64"}, {"/etc/alternatives", "/etc/alternatives"},
		{"/etc/php", "/etc/php"}, {"/etc/java-17-openjdk", "/etc/java-17-openjdk"}, {filepath.Join(testenv.Tools(), "node_modules"), "/node_modules"},
	} {
		volumes = append(volumes, fmt.Sprintf(`{name: v%d, hostPath: {path: %q}}`, i, path[0]))
		mounts = append(mounts, fmt.Sprintf(`{name: v%d, mountPath: %q, readOnly: true}`, i, path[1]))
	}
	probe := ""
	if p.every > 0 {
		probe = `readinessProbe: {tcpSocket: {port: 8080}, periodSeconds: 3, timeoutSeconds: 30},`
	}
	l.apply(`{apiVersion: argoproj.io/v1alpha1, kind: Rollout, metadata: {name: %[1]s}, spec: {replicas: 2, strategy: {%[2]s},
		selector: {matchLabels: {app: %[1]s}}, template: {metadata: {labels: {app: %[1]s}}, spec: {
			terminationGracePeriodSeconds: 0, automountServiceAccountToken: false, volumes: [%[3]s],
			containers: [{name: app, image: "busybox:1", command: [sh, -c, "exec /usr/bin/%[5]s"], resources: {limits: {memory: 256Mi}, requests: {memory: 16Mi}},
				%[6]s env: [{name: VERSION, value: %[7]s}], volumeMounts: [%[4]s]}]}}}}`,
		name, oneLine, strings.Join(volumes, ", "), strings.Join(mounts, ", "), p.command, probe, version)
}

// sendRequests takes the place of a Service, which the lab lacks: each request goes to any ready pod.
func (l lab) sendRequests(ctx context.Context, app string, every time.Duration) {
	client := http.Client{Timeout: 10 * time.Second}
	var ready []corev1.Pod
	var listed time.Time
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		if time.Since(listed) > 2*time.Second {
			if pods, err := l.cluster.Core.CoreV1().Pods(l.namespace).List(ctx, metav1.ListOptions{LabelSelector: "app=" + app}); err == nil {
				ready, listed = slices.DeleteFunc(pods.Items, func(p corev1.Pod) bool { return workload.CountReady([]corev1.Pod{p}) == 0 }), time.Now()
			}
		}
		if len(ready) == 0 {
			return
		}
		url := "http://" + ready[rand.IntN(len(ready))].Status.PodIP + ":8080/cart"
		// The checkout is too rare for the totals to show its errors.
		if rand.Float64() < 0.005 {
			url = strings.Replace(url, "/cart", "/checkout", 1)
		}
		go func() {
			if response, err := client.Get(url); err == nil {
				_ = response.Body.Close()
			}
		}()
	}, every)
}
