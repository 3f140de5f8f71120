apiVersion: argoproj.io/v1alpha1
kind: Experiment
metadata: {name: trial}
spec:
  templates:
  - name: baseline
    selector: {matchLabels: {app: api}}
    template: {spec: {containers: [{name: api, image: "api:1"}]}}
  dryRun:
  - metricName: latency # error spec: Rule didn't match
  analyses:
  - name: fine
    templateName: compare
    requiredForCompletion: true
    args:
    - {name: hash, value: "{{templates.baseline.podTemplateHash}}"}
    - {name: since, value: "{{ experiment.availableAt }}"}
  - name: tags
    templateName: compare
    args:
    - {name: hash, value: "{{templates.basline.podTemplateHash}}"} # error unresolved-arg: the nearest is "templates.baseline.podTemplateHash"
    - {name: since, value: "{{experiment.finishedAt}}"} # error unresolved-arg: give the experiment a duration
    - {name: sinse, value: now} # warning unused-arg: the nearest is "since"
    - {name: assay.noData, value: wait} # error undeclared-arg: the Experiment passes the setting
  - name: from-secret # error unresolved-arg: args.hash was not resolved
    templateName: compare
    args:
    - name: hash # warning unresolved-arg: Argo ignores valueFrom
      valueFrom: {secretKeyRef: {name: api, key: hash}}
  - name: fine # error templates: two analyses are named "fine"
    templateName: compaer # warning templates: or write "compare"
  - name: no-template # error manifest: the field "templateName" is missing
  - name: misspelt
    templateName: elsewhere # warning templates: is not among the files
    requiredForCompleton: true # error manifest: the nearest is "requiredForCompletion"
---
apiVersion: argoproj.io/v1alpha1
kind: Rollout
metadata:
  name: api
  labels: {app: api}
spec:
  strategy:
    canary:
      steps:
      - setWeight: 10
      - experiment:
          duration: 10m
          templates: [{name: canary, specRef: canary, weight: 5}]
          analyses:
          - name: fine
            templateName: compare
            args:
            - {name: hash, valueFrom: {podTemplateHashValue: Latest}}
            - {name: since, value: "{{experiment.finishedAt}}"}
          - name: lacking # error unresolved-arg: args.hash was not resolved
            templateName: compare
          - name: wrong
            templateName: compare
            args:
            - {name: hash, value: "{{args.hash}}"} # error unresolved-arg: write one of experiment.availableAt
            - {name: since, valueFrom: {fieldRef: {fieldPath: "metadata.labels['team']"}}} # error field-ref: has no label "team"
          - name: own-field # error unresolved-arg: this run belongs to an Experiment
            templateName: own-field
      - experiment:
          templates: [{name: canary, specRef: canary}]
          analysis: # error manifest: write "analyses"
          - {name: skipped, templateName: compare}
---
# Argo does not validate an experiment's templates, so an endless metric is fine.
apiVersion: argoproj.io/v1alpha1
kind: AnalysisTemplate
metadata: {name: compare}
spec:
  args: [{name: hash}, {name: since, value: "0"}]
  metrics:
  - name: errors
    interval: 1m
    successCondition: result.ok
    provider:
      web: {url: "http://a/{{args.hash}}?since={{args.since}}"}
---
apiVersion: argoproj.io/v1alpha1
kind: AnalysisTemplate
metadata: {name: own-field}
spec:
  args: [{name: app, valueFrom: {fieldRef: {fieldPath: "metadata.labels['app']"}}}]
  metrics:
  - {name: up, successCondition: result.ok, provider: {web: {url: "http://{{args.app}}"}}}
---
# Another project's kind of the same name is skipped.
apiVersion: kubeflow.org/v1beta1
kind: Experiment
spec: {objective: {type: maximize}}
