package jobs

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/assay/assay/internal/analysis/plan"
)

func TestAContainerThatEndsBesideARunningOne(t *testing.T) {
	const (
		runs   = `{running: {}}`
		passed = `{terminated: {exitCode: 0, finishedAt: EARLY}}`
		failed = `{terminated: {exitCode: 3, finishedAt: EARLY}}`
		never  = time.Duration(0)
	)
	ended := time.Date(2026, 1, 1, 10, 0, 0, 0, time.UTC)
	for name, c := range map[string]struct {
		test, proxy, restart string
		retries              int
		lingers              bool
		failsAfter           time.Duration
	}{
		"the test failed":                        {failed, runs, "Never", 6, true, sidecarGrace},
		"the test passed":                        {passed, runs, "Never", 0, true, never},
		"the test passed after restarts":         {passed, runs, "OnFailure", 6, true, never},
		"the kubelet will restart the test":      {failed, runs, "OnFailure", 6, false, never},
		"both run":                               {runs, runs, "Never", 0, false, never},
		"both have ended":                        {failed, passed, "Never", 0, false, never},
		"the other failed, with no retry":        {runs, failed, "Never", 0, true, sidecarGrace},
		"the other failed, and a retry may pass": {runs, failed, "Never", 6, true, retryGrace},
	} {
		v := view{
			job: parse[*batchv1.Job](t, fmt.Sprintf(`{spec: {backoffLimit: %d, template: {spec: {containers: [{name: test}]}}}}`, c.retries)),
			pods: parse[[]*corev1.Pod](t, fmt.Sprintf(`[{spec: {restartPolicy: %s},
				status: {phase: Running, containerStatuses: [{name: proxy, state: %s}, {name: test, state: %s}]}}]`, c.restart, c.proxy, c.test)),
		}
		s := &subject{Assignment: Assignment{Rules: plan.Rules4}}
		l, lingers := s.lingering(v)
		assert.Equal(t, c.lingers, lingers, name)
		assert.False(t, s.hasFailed(l, ended.Add(c.failsAfter-time.Second)), name)
		assert.Equal(t, c.failsAfter != never, s.hasFailed(l, ended.Add(c.failsAfter)), name)
		assert.Equal(t, c.failsAfter != never, s.hasFailed(l, ended.Add(time.Hour)), name)

		s.Settings.TrustConditions = true
		assert.False(t, s.hasFailed(l, ended.Add(time.Hour)), name)
		s.Rules = plan.Rules3
		_, lingers = s.lingering(v)
		assert.False(t, lingers, name)
	}
}
