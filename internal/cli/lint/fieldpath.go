package lint

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/assay/assay/internal/analysis/plan"
	"github.com/assay/assay/internal/text/spelling"
)

const (
	awsResourceKeys = "arn fullName name"
	albKeys         = "canaryTargetGroup ingress loadBalancer stableTargetGroup"
	runStatusKeys   = "message name status"
	weightKeys      = "podTemplateHash serviceName weight"
	// anIndex stands for the keys of a list.
	anIndex = "#"
)

// rolloutKeys lists the keys that a live Rollout can have under a path. A manifest does not show
// them all, since it has no status. Below a path that is not listed, any key passes.
var rolloutKeys = map[string]string{
	"":         "apiVersion kind metadata spec status",
	"metadata": "annotations creationTimestamp finalizers generateName generation labels name namespace ownerReferences resourceVersion uid",
	"spec": "analysis minReadySeconds paused progressDeadlineAbort progressDeadlineSeconds replicas restartAt revisionHistoryLimit " +
		"rollbackWindow selector strategy template workloadRef",
	"spec.strategy": "blueGreen canary",
	"spec.template": "metadata spec",
	"status": "HPAReplicas abort abortedAt alb albs availableReplicas blueGreen canary collisionCount conditions controllerPause " +
		"currentPodHash currentStepHash currentStepIndex message observedGeneration pauseConditions phase promoteFull " +
		"readyReplicas replicas restartedAt selector stableRS updatedReplicas workloadObservedGeneration",
	"status.alb":                      albKeys,
	"status.alb.canaryTargetGroup":    awsResourceKeys,
	"status.alb.stableTargetGroup":    awsResourceKeys,
	"status.alb.loadBalancer":         awsResourceKeys,
	"status.albs":                     anIndex,
	"status.albs.#":                   albKeys,
	"status.albs.#.canaryTargetGroup": awsResourceKeys,
	"status.albs.#.stableTargetGroup": awsResourceKeys,
	"status.albs.#.loadBalancer":      awsResourceKeys,
	"status.blueGreen":                "activeSelector postPromotionAnalysisRunStatus prePromotionAnalysisRunStatus previewSelector scaleUpPreviewCheckPoint",
	"status.canary": "currentBackgroundAnalysisRunStatus currentExperiment currentStepAnalysisRunStatus stablePingPong " +
		"stepPluginStatuses weights",
	"status.blueGreen.prePromotionAnalysisRunStatus":   runStatusKeys,
	"status.blueGreen.postPromotionAnalysisRunStatus":  runStatusKeys,
	"status.canary.currentBackgroundAnalysisRunStatus": runStatusKeys,
	"status.canary.currentStepAnalysisRunStatus":       runStatusKeys,
	"status.canary.weights":                            "additional canary stable verified",
	"status.canary.weights.canary":                     weightKeys,
	"status.canary.weights.stable":                     weightKeys,
	"status.canary.weights.additional":                 anIndex,
	"status.canary.weights.additional.#":               weightKeys,
	"status.conditions":                                anIndex,
	"status.conditions.#":                              "lastTransitionTime lastUpdateTime message reason status type",
	"status.pauseConditions":                           anIndex,
	"status.pauseConditions.#":                         "reason startTime",
}

// checkPath reports a path that no Rollout can have, and returns whether one can.
func (l *linter) checkPath(at place, path string) bool {
	keys, err := plan.SplitPath(path)
	if err != nil {
		l.report(at, Error, ruleFieldRef, "%v; write one such as metadata.labels['app']", err)
		return false
	}
	walked := ""
	for _, key := range keys {
		known := strings.Fields(rolloutKeys[walked])
		_, notIndex := strconv.Atoi(key)
		switch {
		case len(known) == 0:
			return true
		case known[0] == anIndex && notIndex != nil:
			l.report(at, Error, ruleFieldRef, "%s cannot exist, since %s is a list; write %[2]s[0].%s", path, walked, key)
			return false
		case known[0] == anIndex:
			key = anIndex
		case !slices.Contains(known, key):
			l.report(at, Error, ruleFieldRef, "%s cannot exist, since %s has no field %q%s", path, cmp.Or(walked, "a Rollout"), key,
				cmp.Or(spelling.Suggest(key, known), "; write one of "+strings.Join(known, ", ")))
			return false
		}
		walked = strings.TrimPrefix(walked+"."+key, ".")
	}
	return true
}
