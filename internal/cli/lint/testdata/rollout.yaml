apiVersion: argoproj.io/v1alpha1
kind: Rollout
metadata:
  name: api
  labels: {region: eu}
spec:
  replicas: 2
  template:
    spec:
      containers: [{name: api, image: "api:1"}]
  strategy:
    canary:
      maxSurge: 1
      analysis:
        startingStep: 9 # warning templates: past the last step
        templates:
        - templateName: watch
        - templateName: shared # warning templates: set clusterScope to true
      steps:
      - setWeight: 10
      - analysis: # error unresolved-arg: args.service was not resolved
          templates:
          - templateName: gate
          args: # error spec: count "many" is not a whole number
          - {name: count, value: many}
          - {name: servce, value: api} # warning unused-arg: the nearest is "service"
          - {name: assay.deadline, value: 5m} # error undeclared-arg: no template declares it
          dryRun:
          - metricName: absent # error spec: Rule didn't match
      - analysis:
          templates:
          - templateName: elsewhere # warning templates: not among the files
            failureLimit: 1 # error manifest: it belongs to a metric
          args:
          - name: a
            valueFrom:
              fieldRef: {fieldPath: "metadata.labels['regoin']"} # error field-ref: the nearest is "region"
          - name: b
            valueFrom:
              fieldRef: {fieldPath: status.canary.weight} # error field-ref: the nearest is "weights"
          - name: c
            valueFrom:
              fieldRef: {fieldPath: "spec.template.spec.containers[1].image"} # error field-ref: list of 1
          - name: d
            valueFrom:
              fieldRef: {fieldPath: spec.template.spec.containers} # warning argo-validation: a map or a list
          - name: e
            valueFrom: {podTemplateHashValue: Canary} # error field-ref: not Stable or Latest
          - name: f
            valueFrom:
              secretKeyRef: {name: a, key: b} # error manifest: a Rollout cannot pass a Secret
          - name: g # warning unresolved-arg: passes an empty one
          - name: h
            value: 5 # error manifest: write "5"
      - analysis:
        templates: # error manifest: it belongs under analysis
        - templateName: gate
      - analyis: # error manifest: the nearest is "analysis"
          templates: [{templateName: gate}]
      - analysis: {} # warning templates: names no template
      - analysis: # error templates: two metrics have the same name 'gate'
          templates: [{templateName: gate}, {templateName: shared, clusterScope: true}]
---
apiVersion: argoproj.io/v1alpha1
kind: AnalysisTemplate
metadata: {name: gate}
spec:
  args:
  - name: service
  - name: count
  metrics:
  - name: gate
    interval: 1m
    count: "{{args.count}}" # warning argo-validation: look endless
    successCondition: result.ok
    provider:
      web: {url: "http://{{args.service}}"}
  - name: endless
    interval: 1m # warning argo-validation: an interval but no count
    consecutiveSuccessLimit: 3
    successCondition: result.ok
    provider:
      web: {url: "http://a"}
---
apiVersion: argoproj.io/v1alpha1
kind: AnalysisTemplate
metadata: {name: watch}
spec:
  metrics:
  - name: watch
    interval: 1m
    successCondition: result.ok
    provider:
      web: {url: "http://{{args.host}}"} # warning undeclared-arg: {{args.host}}
---
apiVersion: argoproj.io/v1alpha1
kind: ClusterAnalysisTemplate
metadata: {name: shared}
spec:
  metrics:
  - name: gate
    successCondition: result.ok
    provider:
      web: {url: "http://a"}
