# A background comparison that finishes before the canary gets all traffic. docs/tasks/compare.md explains it.
apiVersion: argoproj.io/v1alpha1
kind: AnalysisTemplate
metadata:
  name: against-stable
spec:
  args:
  - name: canary-hash
  - name: stable-hash
  - {name: prometheus, value: "http://prometheus.monitoring:9090"}
  - {name: tolerance, value: "0.25"}
  - {name: assay.deadline, value: 30m} # without a verdict by then, the Rollout pauses
  metrics:
  - name: errors
    interval: 30s
    provider:
      plugin:
        assay/compare:
          prometheus: {address: "{{args.prometheus}}"}
          canary:
            bad: http_requests_total{pod=~"checkout-{{args.canary-hash}}-.*",code=~"5.."}
            total: http_requests_total{pod=~"checkout-{{args.canary-hash}}-.*"}
          baseline:
            bad: http_requests_total{pod=~"checkout-{{args.stable-hash}}-.*",code=~"5.."}
            total: http_requests_total{pod=~"checkout-{{args.stable-hash}}-.*"}
          tolerance: "{{args.tolerance}}"
  - name: latency
    interval: 30s
    provider:
      plugin:
        assay/compare:
          prometheus: {address: "{{args.prometheus}}"}
          canary:
            histogram: http_request_duration_seconds{pod=~"checkout-{{args.canary-hash}}-.*"}
          baseline:
            histogram: http_request_duration_seconds{pod=~"checkout-{{args.stable-hash}}-.*"}
          quantile: 0.95
---
apiVersion: argoproj.io/v1alpha1
kind: Rollout
metadata:
  name: checkout
spec:
  replicas: 10
  selector:
    matchLabels: {app: checkout}
  template:
    metadata:
      labels: {app: checkout}
    spec:
      containers:
      - {name: checkout, image: "checkout:1"}
  strategy:
    canary:
      analysis:
        templates: [{templateName: against-stable}]
        startingStep: 1 # once the canary has traffic
        args:
        - {name: canary-hash, valueFrom: {podTemplateHashValue: Latest}}
        - {name: stable-hash, valueFrom: {podTemplateHashValue: Stable}}
      steps:
      - setWeight: 20
      - pause: {duration: 5m}
      - setWeight: 50 # the last weight leaves the baseline some traffic
      - pause: {duration: 5m}
