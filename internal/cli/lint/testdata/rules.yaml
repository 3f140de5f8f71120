apiVersion: argoproj.io/v1alpha1
kind: AnalysisTemplate
metadata: {name: rules}
spec:
  args:
  - name: service
  - name: spare # warning unused-arg: refer to it as {{args.spare}}
  - {name: noData, value: wait} # warning unused-arg: name it assay.noData
  - name: token
    valueFrom:
      secretKeyRef: {name: api, key: tokn} # warning unresolved-arg: the nearest is "token"
  - name: group
    valueFrom:
      fieldRef: {fieldPath: status.alb.canaryTargetgroup.name} # error field-ref: the nearest is "canaryTargetGroup"
  dryRun:
  - metricName: nothing # error spec: Rule didn't match
  metrics:
  - name: undeclared
    successCondition: len(result) > 0
    provider:
      prometheus:
        address: prometheus:9090 # error provider: is not a URL
        query: up{a="{{args.servce}}",b="{{args.zone}}",c="{{args.service}}{{args.group}}"} # error undeclared-arg: the nearest, "service" # error undeclared-arg: {{args.zone}}
  - name: syntax
    interval: "30" # error spec: write 30s
    count: three # error spec: not a whole number
    successCondition: let a = 1; result >= # error spec: does not compile
    provider:
      prometheus:
        query: sum(rate(a)) # warning promql: rate() has no range
  - name: lenient
    count: 1
    failureLimit: 1 # warning cannot-fail: lower failureLimit to 0
    successCondition: result.ok
    provider:
      web: {url: "http://a/{{args.token}}"}
  - name: unjudged # warning cannot-fail: no conditions
    provider:
      web:
        url: "http://a/{{service}}" # error spec: write {{args.name}}
  - name: job
    successCondition: result == 0 # warning spec: not evaluated for a Job
    provider:
      job:
        spec:
          template:
            spec: # error provider: set restartPolicy to Never
              containers:
              - name: a
                image: a
                args: ["{{.Id}}"] # warning argo-validation: {{.Id}} is not an arg
  - name: job # error spec: duplicate name
    count: 2 # error spec: add an interval
    successCondition: result.ok
    provider:
      web: {url: "http://a"}
---
apiVersion: v1
kind: Secret
metadata: {name: api}
stringData: {token: abc}
---
apiVersion: argoproj.io/v1alpha1
kind: AnalysisRun
metadata: {generateName: run-}
spec:
  args:
  - name: url # error unresolved-arg: args.url was not resolved
  metrics:
  - name: a
    successCondition: result.ok
    provider:
      web: {url: "{{args.url}}/{{args.path}}"} # error undeclared-arg: {{args.path}}
---
apiVersion: argoproj.io/v1alpha1
kind: ClusterAnalysisTemplate
metadata: {name: loop}
spec:
  templates: # error templates: cycle: loop -> loop
  - {templateName: loop, clusterScope: true}
---
apiVersion: argoproj.io/v1alpha1
kind: AnalysisTemplate
metadata: {name: empty}
spec: {} # error spec: no metrics specified
