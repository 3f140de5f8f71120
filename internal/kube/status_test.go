package kube

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/assay/assay/api/v1alpha1"
	"github.com/assay/assay/internal/analysis/run"
	"github.com/assay/assay/internal/temporal/contract"
)

func TestWhichStatusMayReplaceWhich(t *testing.T) {
	const running, failed = v1alpha1.PhaseRunning, v1alpha1.PhaseFailed
	started := v1alpha1.AnalysisRunStatus{Phase: running, MetricResults: []v1alpha1.MetricResult{{Count: 1}}}
	// object has assay's annotations from its fifth write, of the status wrote.
	object := func(wrote, has v1alpha1.AnalysisRunStatus) *v1alpha1.AnalysisRun {
		analysisRun := &v1alpha1.AnalysisRun{Status: has}
		analysisRun.Annotations = map[string]string{contract.AnnotationSequence: "5", contract.AnnotationDigest: run.Digest(wrote)}
		return analysisRun
	}
	argos := v1alpha1.AnalysisRunStatus{Phase: running, MetricResults: []v1alpha1.MetricResult{{Count: 2}}}
	ours, verdict := v1alpha1.AnalysisRunStatus{Phase: running}, v1alpha1.AnalysisRunStatus{Phase: failed}
	for name, test := range map[string]struct {
		object   *v1alpha1.AnalysisRun
		sequence int64
		phase    v1alpha1.Phase
		want     writeOutcome
	}{
		"the first write":                       {&v1alpha1.AnalysisRun{Status: started}, 1, running, writeAllowed},
		"a later status":                        {object(ours, ours), 6, running, writeAllowed},
		"a repeat whose reply was lost":         {object(ours, ours), 5, running, writeAllowed},
		"an earlier status":                     {object(ours, ours), 4, running, writeOutdated},
		"a verdict with an earlier number":      {object(ours, ours), 4, failed, writeAllowed},
		"taking back a run from another engine": {object(ours, started), 1, running, writeAllowed},
		"another engine wrote since":            {object(ours, argos), 6, running, writeContested},
		"a verdict over another engine's work":  {object(ours, argos), 6, failed, writeContested},
		"after our own verdict":                 {object(verdict, verdict), 6, running, writeSettled},
		"after someone else's verdict":          {object(ours, verdict), 6, failed, writeSettled},
	} {
		p := contract.Publication{Sequence: test.sequence, Base: run.Digest(started), Status: v1alpha1.AnalysisRunStatus{Phase: test.phase}}
		assert.Equal(t, test.want, versionOf(test.object).decide(p), name)
	}
}
