package pages

import (
	"crypto/subtle"
	"io"
	"net/http"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/assay/assay/internal/analysis/plan"
	"github.com/assay/assay/internal/inspect/history"
	"github.com/assay/assay/internal/inspect/report"
	"github.com/assay/assay/internal/temporal/contract"
	"github.com/assay/assay/internal/text/plaintext"
)

const plainText = "text/plain; charset=utf-8"

// servePage answers a valid link. Its parts differ only in the query, so the page's own links work under any proxy.
func (h *handler) servePage(w http.ResponseWriter, r *http.Request, workflowID string) {
	if !h.limits.allow(workflowID) {
		tooMany(w)
		return
	}
	record, err := h.records.read(r.Context(), workflowID)
	if err != nil {
		h.fail(w, err)
		return
	}
	switch query := r.URL.Query(); {
	case query.Has(report.QueryLog):
		writeLog(w, record.MeasurementOfJob(query.Get(report.QueryLog)))
	case query.Has(report.QueryMeasurements):
		w.Header().Set("Content-Type", plainText)
		_ = report.WriteMeasurements(w, record) // it fails only if the reader has left
	default:
		w.Header().Set("Content-Type", "text/html; charset=utf-8")
		_ = report.WritePage(w, record, !query.Has(report.QueryPaused))
	}
}

// writeLog gives a reason in place of a missing log, since Kargo shows whatever text comes.
func writeLog(w http.ResponseWriter, m *history.Measurement) {
	if m == nil {
		http.Error(w, "This run has no such Job.", http.StatusNotFound)
		return
	}
	text := m.JobLog()
	switch omitted := m.Metadata[plan.KeyJobLogOmitted]; {
	case text != "":
	case m.InFlight():
		text = "The Job is still running. Its log is kept when it ends.\n"
	case omitted != "":
		text = "No log was kept: " + omitted + "\n"
	default:
		text = "No log was kept. Either assay.jobLogs is false, pages were off when the Job ended, or later logs have taken its room.\n"
	}
	w.Header().Set("Content-Type", plainText)
	_, _ = io.WriteString(w, plaintext.Clean(text))
}

// logsRoute is followed by NAMESPACE/ANALYSISRUN/JOB.
const logsRoute = "/logs/"

// serveLogToKargo trusts the token's holder with every namespace. Kargo checks its own users' rights first.
func (h *handler) serveLogToKargo(w http.ResponseWriter, r *http.Request, names []string) {
	token, bearer := strings.CutPrefix(r.Header.Get("Authorization"), "Bearer ")
	if !bearer || subtle.ConstantTimeCompare([]byte(strings.TrimSpace(token)), h.LogsToken) != 1 {
		w.Header().Set("WWW-Authenticate", "Bearer")
		h.refuse(w, http.StatusUnauthorized, "Job logs need the header 'Authorization: Bearer TOKEN', with the token of pages.logs-token-file.")
		return
	}
	if len(names) != 3 || slices.ContainsFunc(names, func(name string) bool { return len(validation.IsDNS1123Subdomain(strings.ToLower(name))) > 0 }) {
		h.refuse(w, http.StatusNotFound, "The path of a Job's log is "+logsRoute+"NAMESPACE/ANALYSISRUN/JOB.")
		return
	}
	namespace, name, job := names[0], names[1], names[2]
	if !h.limits.allow(namespace + "/" + name) {
		tooMany(w)
		return
	}
	const mostOfOneName = 5
	found, _, err := h.Runs.List(r.Context(), history.Filter{Namespace: namespace, Name: name, Limit: mostOfOneName})
	if err != nil {
		h.fail(w, err)
		return
	}
	for _, run := range found {
		if run.Origin != contract.Cluster {
			continue
		}
		record, err := h.records.read(r.Context(), run.WorkflowID)
		if err != nil {
			h.fail(w, err)
			return
		}
		if m := record.MeasurementOfJob(job); m != nil {
			writeLog(w, m)
			return
		}
	}
	http.Error(w, "assay knows no such AnalysisRun with such a Job.", http.StatusNotFound)
}
