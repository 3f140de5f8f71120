apiVersion: argoproj.io/v1alpha1
kind: AnalysisTemplate
metadata: {name: extended}
spec:
  args:
  - {name: assay.noData, value: wait} # error extension: ignores the setting assay.noData
  - name: alb
    valueFrom:
      fieldRef: {fieldPath: status.alb} # error extension: move it to the Rollout's args
  - {name: group, value: "{{args.alb.ingress}}"} # error extension: leaves a reference
  - name: app
  metrics:
  - name: history
    successCondition: len(previous) < len(series) # error extension: previous # error extension: series
    provider:
      prometheus:
        query: up{a="{{args.group}}{{args.app}}", b="{{args.alb.loadBalancer.name}}"} # error extension: reads a path
  - name: web
    successCondition: default(result.errors, 0) == 0 # error extension: tests the whole result
    failureCondition: let response = result; response == nil
    provider:
      web:
        url: http://a
        method: POST
        body: "{{.Name}}" # error extension: is not an arg
        authentication: # error extension: ignores basicAuth
          basicAuth: {username: a, password: b}
  - name: ask
    provider:
      plugin:
        assay/approval: {prompt: "Ship it?"} # error extension: use a pause step
---
apiVersion: argoproj.io/v1alpha1
kind: Rollout
metadata:
  name: api
  labels: {app: api}
spec:
  strategy:
    canary:
      analysis:
        templates: [{templateName: extended}] # error extension: the Rollout depends on assay for assay/approval
        args:
        - {name: assay.noData, value: fail} # error extension: ignores the setting
        - name: app
          valueFrom:
            fieldRef: {fieldPath: metadata.labels.app} # error extension: labels['key']
