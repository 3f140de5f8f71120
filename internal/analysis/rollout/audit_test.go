package rollout_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/assay/assay/api/v1alpha1"
	"github.com/assay/assay/internal/analysis/rollout"
)

func TestTerminationCause(t *testing.T) {
	for _, c := range []struct {
		kind   rollout.Kind
		status string
		want   rollout.TerminationCause
	}{
		{rollout.Step, `{currentPodHash: new, currentStepIndex: 1}`, rollout.CauseManual},
		{rollout.Step, `{currentPodHash: new, currentStepIndex: 2}`, rollout.CauseSkipped},
		{rollout.Step, `{currentPodHash: new, currentStepIndex: 2, promoteFull: true}`, rollout.CauseForced},
		{rollout.Step, `{currentPodHash: new, abort: true}`, rollout.CauseAborted},
		{rollout.Step, `{currentPodHash: newer, currentStepIndex: 2}`, rollout.CauseSuperseded},
		{rollout.Background, `{currentPodHash: new, currentStepIndex: 2}`, rollout.CauseManual},
		{rollout.Background, `{currentPodHash: new, stableRS: new}`, rollout.CausePromoted},
		{rollout.PrePromotion, `{currentPodHash: new, blueGreen: {activeSelector: new}}`, rollout.CauseSkipped},
		{rollout.PostPromotion, `{currentPodHash: new, blueGreen: {activeSelector: new}}`, rollout.CauseManual},
		{rollout.PostPromotion, `{currentPodHash: new, stableRS: new}`, rollout.CauseSkipped},
	} {
		var r rollout.Rollout
		require.NoError(t, yaml.UnmarshalStrict([]byte(c.status), &r.Status))
		run := &metav1.ObjectMeta{Labels: map[string]string{
			v1alpha1.LabelRolloutType: string(c.kind), v1alpha1.LabelStepIndex: "1", v1alpha1.LabelPodTemplateHash: "new",
		}}
		assert.Equal(t, c.want, r.TerminationCause(run), "%s %s", c.kind, c.status)
	}
}
