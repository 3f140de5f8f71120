package providers

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/assay/assay/api/v1alpha1"
	"github.com/assay/assay/internal/analysis/run"
)

func running(m v1alpha1.Measurement, resumeIn time.Duration) v1alpha1.Measurement {
	m.Phase, m.ResumeAt = v1alpha1.PhaseRunning, &metav1.Time{Time: time.Now().Add(resumeIn)}
	return m
}

func finished(m v1alpha1.Measurement, phase v1alpha1.Phase) v1alpha1.Measurement {
	m.Phase, m.ResumeAt = phase, nil
	if m.FinishedAt == nil {
		m.FinishedAt = new(metav1.Now())
	}
	return m
}

// terminated finishes a measurement that its run no longer waits for. It has no verdict, so like
// a stopped Job's it is Inconclusive.
func terminated(m v1alpha1.Measurement) v1alpha1.Measurement {
	m.Message = run.MessageTerminated
	return finished(m, v1alpha1.PhaseInconclusive)
}
