apiVersion: argoproj.io/v1alpha1
kind: Rollout
metadata:
  name: api
  labels: {region: eu}
spec:
  workloadRef: {apiVersion: apps/v1, kind: Deployment, name: api}
  strategy:
    canary:
      analysis:
        templates: [{templateName: common}, {templateName: watch}]
        args:
        - name: hash
          valueFrom: {podTemplateHashValue: Latest}
        - name: image
          valueFrom:
            fieldRef: {fieldPath: "spec.template.spec.containers[0].image"}
      steps:
      - pause: {duration: 1m}
      - analysis:
          templates: [{templateName: gate}]
          args:
          - {name: assay.deadline, value: 1h}
          - name: region
            valueFrom:
              fieldRef: {fieldPath: "metadata.labels['region']"}
          - name: revision
            valueFrom:
              fieldRef: {fieldPath: "metadata.annotations['rollout.argoproj.io/revision']"}
---
apiVersion: argoproj.io/v1alpha1
kind: AnalysisTemplate
metadata: {name: common}
spec:
  args:
  - {name: address, value: "http://prometheus:9090"}
  dryRun: [{metricName: watch}]
---
apiVersion: argoproj.io/v1alpha1
kind: AnalysisTemplate
metadata: {name: watch}
spec:
  args:
  - name: hash
  - name: image
  - name: alb
    valueFrom:
      fieldRef: {fieldPath: "status.albs[0]"}
  metrics:
  - name: watch
    interval: 1m
    successCondition: len(result) == 0 || result[0] < 0.01
    provider:
      prometheus:
        address: "{{args.address}}"
        query: sum(rate(errors{hash="{{args.hash}}", image="{{args.image}}", group="{{args.alb.canaryTargetGroup.name}}"}[1m]))
---
apiVersion: argoproj.io/v1alpha1
kind: AnalysisTemplate
metadata: {name: gate}
spec:
  args:
  - name: region
  - name: revision
  - {name: tolerance, value: "0.25"}
  - {name: assay.deadline, value: 30m}
  - {name: assay.noData.errors, value: wait}
  - {name: assay.minSuccesses.errors, value: "3"}
  - {name: assay.consecutiveFailureLimit.errors, value: "2"}
  - {name: assay.after.ask, value: "errors,compare"}
  - {name: assay.onFailure, value: pause}
  - {name: assay.cadence, value: fixed}
  metrics:
  - name: errors
    interval: 1m
    count: 10
    failureLimit: -1
    successCondition: result[0] < 0.01
    provider:
      prometheus:
        query: sum(rate(errors{region="{{args.region}}", revision="{{args.revision}}"}[1m]))
  - name: compare
    interval: 30s
    count: 60
    provider:
      plugin:
        assay/compare:
          prometheus: {address: "http://prometheus:9090"}
          canary: {bad: 'requests_total{track="canary",code=~"5.."}', total: 'requests_total{track="canary"}'}
          baseline: {bad: 'requests_total{track="stable",code=~"5.."}', total: 'requests_total{track="stable"}'}
          tolerance: "{{args.tolerance}}"
          slack: 0.001
  - name: smoke
    provider:
      plugin:
        assay/workflow: {type: Smoke, taskQueue: team, input: {deep: [1, true]}, timeout: 10m}
  - name: ask
    provider:
      plugin:
        assay/approval: {prompt: "Ship it?", timeout: 72h}
