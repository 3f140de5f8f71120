package activities

import (
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/assay/assay/api/v1alpha1"
	"github.com/assay/assay/internal/temporal/contract"
)

func TestTheAuditOfAStartedRunGivesUpOnASlowRollout(t *testing.T) {
	f := newFixture(t, func(_ http.ResponseWriter, r *http.Request) {
		select {
		case <-r.Context().Done():
		case <-time.After(2 * auditTimeout):
			t.Error("the audit waited past its limit")
		}
	})
	started := &v1alpha1.AnalysisRun{Status: v1alpha1.AnalysisRunStatus{StartedAt: new(metav1.Now())}, ObjectMeta: metav1.ObjectMeta{
		Namespace: "shop", Name: "cart-1", Annotations: map[string]string{contract.AnnotationTemplates: "checks"},
		OwnerReferences: []metav1.OwnerReference{{Kind: v1alpha1.KindRollout, Name: "cart", Controller: new(true)}},
	}}
	audit := f.activities.auditOf(t.Context(), started, f.activities.ownerOf(t.Context(), started))
	assert.Equal(t, contract.Audit{Templates: []string{"checks"}}, audit)
}
