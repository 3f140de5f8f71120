apiVersion: argoproj.io/v1alpha1
kind: AnalysisTemplate
metadata: {name: settings}
spec:
  args:
  - {name: assay.nodata, value: wait} # error spec: the nearest is assay.noData
  - {name: assay.noData.a, value: wiat} # error spec: the nearest is "wait"
  - {name: assay.deadline, value: 2d} # error spec: write 48h
  - {name: assay.minSuccesses.a, value: "5"}
  - {name: assay.minSuccesses.b, value: "-1"} # error spec: must be >= 0
  - {name: assay.consecutiveFailureLimit.a, value: "3"}
  - {name: assay.consecutiveFailureLimit.b, value: some} # error spec: not a whole number
  - {name: assay.after.a, value: b} # error spec: a -> b -> a
  - {name: assay.after.b, value: "a, c"} # warning spec: names the metric "c"
  - {name: assay.onFailure, value: stop} # error spec: abort, pause
  - {name: assay.cadence, value: fix} # error spec: the nearest is "fixed"
  - {name: assay.acceptStatus.a, value: 2xx} # error spec: write 200-299,404
  - {name: assay.acceptStatus.b, value: "404"} # error spec: is for web metrics
  metrics:
  - name: a
    interval: 1m
    count: 3 # warning spec: so the metric cannot pass
    failureLimit: -1 # warning cannot-fail: assay.consecutiveFailureLimit allows 3
    successCondition: response.status == 200 && len(previous) >= 0
    provider:
      web: {url: "http://a"}
  - name: b
    successCondition: response.status == 200 # error spec: unknown name response
    provider:
      prometheus: {query: up}
---
apiVersion: argoproj.io/v1alpha1
kind: AnalysisTemplate
metadata: {name: built-in}
spec:
  metrics:
  - name: ask
    interval: 1m # error spec: asks once
    provider:
      plugin:
        assay/approval:
          promt: Ship it? # error manifest: the nearest is "prompt"
          timeout: 3d # error spec: write 72h
  - name: misspelt
    provider:
      plugin:
        assay/aproval: {} # error spec: the nearest is "assay/approval"
  - name: child
    provider:
      plugin:
        assay/workflow: {type: Smoke} # error spec: needs both type and taskQueue
  - name: compare # error spec: needs an interval
    provider:
      plugin:
        assay/compare:
          prometheus: {address: "http://prometheus:9090"}
          canary:
            bad: requests_total{code=~"5.." # error promql: never closed
            total: requests_total{track="canary"}
          baseline: {bad: 'errors_total{track="stable"}', total: 'requests_total{track="stable"}'}
          tolerence: 0.25 # error manifest: the nearest is "tolerance"
  - name: confidence
    interval: 30s
    count: 10
    provider:
      plugin:
        assay/compare: # error spec: confidence
          prometheus: {address: "http://prometheus:9090"}
          canary: {bad: a, total: b}
          baseline: {bad: c, total: d}
          confidence: 95
