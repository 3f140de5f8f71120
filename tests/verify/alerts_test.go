//go:build e2e

package verify_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/assay/assay/internal/verify/alerts"
	"github.com/assay/assay/tests/testenv"
)

// pastAlerts returns a data directory in which each alert fired for a minute, some times, 20 minutes apart.
func pastAlerts(t *testing.T, times map[string]int) string {
	var text strings.Builder
	for name, n := range times {
		for ; n > 0; n-- {
			fmt.Fprintf(&text, "ALERTS{alertname=%q,alertstate=\"firing\",service=\"cart\"} 1 %d\n", name, time.Now().Unix()-int64(n)*1200)
		}
	}
	input, storage := filepath.Join(t.TempDir(), "alerts"), t.TempDir()
	require.NoError(t, os.WriteFile(input, []byte(text.String()+"# EOF\n"), 0o600))
	testenv.Output(t, testenv.Command(testenv.Need(t, "promtool"), "tsdb", "create-blocks-from", "openmetrics", input, storage))
	return storage
}

func TestAlertQueries(t *testing.T) {
	t.Parallel()
	began := time.Now()
	address := monitoring{storage: pastAlerts(t, map[string]int{"Flapping": alerts.RecurringTimes, "Retried": alerts.RecurringTimes - 1}), rules: `
		{alert: ByPod, expr: vector(1), labels: {pod: cart-new-x7k2p}},
		{alert: ByService, expr: vector(1), labels: {service: cart, app: cart}},
		{alert: ByJob, expr: vector(1), for: 1h, labels: {job: shop/cart.v2}},
		{alert: Sibling, expr: vector(1), labels: {service: cart-worker, job: shop/cartxv2}},
		{alert: Quiet, expr: vector(1) > 1, labels: {service: cart}}`}.start(t, func() []target { return nil })
	source := alerts.Prometheus(ask(address))
	subject := alerts.Subject{Namespace: "shop", Names: []string{"cart", "shop/cart.v2"}, Pods: "cart-new-[a-z0-9]+"}
	firing := func(found []alerts.Alert, err error) map[string]bool {
		require.NoError(t, err)
		states := map[string]bool{}
		for _, alert := range found {
			require.NotContains(t, states, alert.Labels["alertname"])
			require.NotContains(t, alert.Labels, "alertstate", "an alert is the same one in both states")
			states[alert.Labels["alertname"]] = alert.Firing
		}
		return states
	}

	testenv.Eventually(t, "the rules' alerts", func() bool { return len(firing(source.Active(ctx, subject, time.Now()))) >= 3 })
	assert.Equal(t, map[string]bool{"ByPod": true, "ByService": true, "ByJob": false}, firing(source.Active(ctx, subject, time.Now())))
	assert.Empty(t, firing(source.Active(ctx, subject, began)))
	assert.Equal(t, map[string]bool{"Flapping": true}, firing(source.Recurring(ctx, subject, time.Now())))
}
