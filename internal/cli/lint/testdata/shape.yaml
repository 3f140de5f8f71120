apiVersion: argoproj.io/v1alpha1
kind: AnalysisTemplate
metadata:
  metadata: # error manifest: nested in itself
    labels: {team: a}
  name: shape
spec:
  args:
  - name: count
    value: 5 # error manifest: write "5"
  - name: flag
    value: on # error manifest: reads this as a boolean
  - value: nameless # error manifest: add name
  templates:
  - templateName: other
    failureLimit: 2 # error manifest: it belongs to a metric
  metrics:
  - name: unquoted
    interval: 1m
    count: {{ args.count }} # error manifest: as in "{{args.count}}"
    sucessCondition: result.ok # error manifest: the nearest is "successCondition"
    provider:
      web: {url: "http://a/{{args.flag}}"}
  - name: indented
    count: 3
    successCondition: len(result) > 0
    provider:
      interval: 1m # error manifest: directly under spec.metrics[1]
      prometheus:
        query: up
        failurelimit: 1 # error manifest: unknown field
        initialDelay: 1m # error manifest: directly under spec.metrics[1]
        timeout: "{{args.count}}" # error manifest: cannot take an arg
  - name: misspelt-provider
    successCondition: "true"
    provider:
      promethues: {query: up} # error manifest: the nearest is "prometheus"
  - name: twice
    successCondition: result.ok
    successCondition: result.fine # error manifest: also on line 39
    provider:
      web:
        url: http://a
        headers: {key: a, value: b} # error manifest: write a list
  - name: outdented
    successCondition: result.ok
    web: {url: "http://a"} # error manifest: it belongs under provider
    provider: # error spec: no provider specified
  failureLimit: 1 # error manifest: indent it under one
---
apiVersion: argoproj.io/v1 # error manifest: write argoproj.io/v1alpha1
kind: AnalysisTemplate
metadata: {name: other}
spec:
  metrics:
  - name: job
    provider:
      job:
        spec:
          template:
            spec:
              restartPolicy: Never
              containers:
              - name: a
                image: a
                comand: [sh] # error manifest: the nearest is "command"
                resources: {limits: {cpu: lots}} # error manifest: a quantity
---
apiVersion: argoproj.io/v1alpha1
kind: AnalysisTemplte # error manifest: the nearest is "AnalysisTemplate"
---
apiVersion: argoproj.io/v1alpha1
kind: Application
spec: {anything: goes}
---
apiVersion: rollouts.kruise.io/v1beta1
kind: Rollout
spec: {strategy: {other: 1}}
