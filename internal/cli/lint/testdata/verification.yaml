apiVersion: argoproj.io/v1alpha1
kind: Rollout
metadata: {name: only-a-step}
spec:
  strategy:
    canary:
      steps:
      - setWeight: 20
      - analysis: # warning late-verification: verify in background analysis
          templates: [{templateName: assay-verify, clusterScope: true}]
          args:
          - {name: verify-interval, value: 10s}
          - {name: verify-interval, value: 20s} # warning spec: also passed on line 12
---
apiVersion: argoproj.io/v1alpha1
kind: Rollout
metadata: {name: background-starts-too-late}
spec:
  strategy:
    canary:
      analysis: {templates: [{templateName: assay-pods, clusterScope: true}], startingStep: 1}
      steps:
      - setCanaryScale: {replicas: 1}
      - analysis: {templates: [{templateName: assay-logs, clusterScope: true}]} # warning late-verification: with no startingStep
---
apiVersion: argoproj.io/v1alpha1
kind: Rollout
metadata: {name: pods-are-watched-from-the-start}
spec:
  strategy:
    canary:
      analysis: {templates: [{templateName: assay-pods, clusterScope: true}]}
      steps:
      - setWeight: 20
      - analysis: {templates: [{templateName: assay-logs, clusterScope: true}]}
