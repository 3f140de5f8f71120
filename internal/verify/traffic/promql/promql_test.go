package promql

import (
	"context"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/VictoriaMetrics/metricsql"
	"github.com/stretchr/testify/require"

	"github.com/assay/assay/internal/analysis/compare"
	"github.com/assay/assay/internal/analysis/judge"
	"github.com/assay/assay/internal/analysis/plan"
	"github.com/assay/assay/internal/analysis/verifyspec"
	"github.com/assay/assay/internal/verify/traffic"
)

var side = traffic.Side{Namespace: "shop", Pods: `checkout-7c9d8f6b54-[a-z0-9]+`, Sample: `checkout-7c9d8f6b54-[a-z0-9]+`, Service: "checkout", StableService: "checkout"}

func TestTheFieldFamilyKnowsEachFamily(t *testing.T) {
	var names []string
	for _, f := range families {
		names = append(names, f.name)
	}
	require.Equal(t, verifyspec.Families, slices.Compact(names))
}

func TestEachFamilyGivesValidQueriesAndComparisons(t *testing.T) {
	source := Source(func(_ context.Context, query string, _ time.Time) ([]judge.Series, error) {
		require.LessOrEqual(t, len(query), longestQuery)
		_, err := metricsql.Parse(query)
		return nil, err
	})
	_, err := source.Find(t.Context(), side, "", time.Unix(30, 0))
	require.NoError(t, err)
	for _, m := range slices.Concat(candidates(side, "", false), candidates(side, "", true)) {
		query := traffic.Query{Side: side, Choice: traffic.Choice{Totals: m.series, Routes: m.series}, From: time.Unix(0, 0), To: time.Unix(30, 0)}
		_, err := source.Read(t.Context(), query)
		require.NoError(t, err, m.series)
		for key, body := range source.Describe(verifyspec.Traffic{}, query, query) {
			if key != traffic.KeyFamily {
				_, err := compare.Parse([]byte(body))
				require.NoError(t, err, body)
				require.Less(t, len(body), plan.MaxValue)
			}
		}
	}
}

var markedParts = regexp.MustCompile(`(.*?)"` + partLabel + `", "([^"]+)"`)

func TestNamesThatKeepTheirDots(t *testing.T) {
	const selector = `{"http.server.request.duration_count","k8s.namespace.name"="shop"`
	source := Source(func(_ context.Context, query string, _ time.Time) (reply []judge.Series, _ error) {
		for _, part := range markedParts.FindAllStringSubmatch(strings.ReplaceAll(query, `"`+earlier+`"`, ""), -1) {
			if mark := part[2]; strings.Contains(part[1], selector) && mark != partAge {
				reply = append(reply, judge.Series{Value: 7, Labels: map[string]string{partLabel: mark, "k8s.pod.name": "a", "http.response.status_code": "503", "http.route": "/cart"}})
			}
		}
		return reply, nil
	})
	found, err := source.Find(t.Context(), side, "", time.Unix(30, 0))
	require.NoError(t, err)
	reading, err := source.Read(t.Context(), traffic.Query{Side: side, Choice: traffic.Choose(found, traffic.Choice{}), From: time.Unix(0, 0), To: time.Unix(30, 0)})
	require.NoError(t, err)
	require.Equal(t, []traffic.Count{{Pod: "a", Route: "/cart", Status: "503", Failed: true, Requests: 7}}, reading.Routes)
}

// Prometheus pays for each selector, and most for the patterns against probes.
func TestWhatALookCostsTheServer(t *testing.T) {
	var sent string
	source := Source(func(_ context.Context, query string, _ time.Time) ([]judge.Series, error) {
		sent += query
		return nil, nil
	})
	_, err := source.existing(t.Context(), candidates(side, "", false), time.Unix(30, 0), byPattern)
	require.NoError(t, err)
	require.Equal(t, 12, strings.Count(sent, "{"), "one for each spelling of a place")

	sent = ""
	series := candidates(side, "spring", false)[0].series
	series.HasRoutes = true
	_, err = source.Read(t.Context(), traffic.Query{Side: side, Choice: traffic.Choice{Totals: series, Routes: series}, From: time.Unix(0, 0), To: time.Unix(30, 0)})
	require.NoError(t, err)
	require.Equal(t, 13, strings.Count(sent, "{"))
	require.Equal(t, 2, strings.Count(sent, probePaths))
}
