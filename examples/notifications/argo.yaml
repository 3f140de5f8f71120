# Makes Argo's own notifications say why an analysis did not pass. Merge it into the ConfigMap of this name. A Rollout
# subscribes with an annotation such as notifications.argoproj.io/subscribe.on-analysis-run-failed.slack: shop-releases
# A link to a run's page is the permission to read it. So that Slack does not fetch it, add disableUnfurl: true to service.slack.
apiVersion: v1
kind: ConfigMap
metadata:
  name: argo-rollouts-notification-configmap
data:
  trigger.on-analysis-run-failed: "- send: [assay-not-passed]"
  trigger.on-analysis-run-error: "- send: [assay-not-passed]"
  trigger.on-analysis-run-inconclusive: "- send: [assay-not-passed]"
  template.assay-not-passed: |
    message: |
      Rollout {{.rollout.metadata.namespace}}/{{.rollout.metadata.name}} has an analysis that did not pass.
      {{- range .analysisRuns}}{{if has (dig "status" "phase" "" .) (list "Failed" "Error" "Inconclusive")}}
      {{.metadata.name}} ended {{.status.phase}}: {{dig "status" "message" "" . | replace "&" "&amp;" | replace "<" "&lt;" | replace ">" "&gt;"}}
      {{dig "metadata" "annotations" "assay/page" (dig "metadata" "annotations" "assay/workflow-url" "" .) .}}
      {{- end}}{{end}}
