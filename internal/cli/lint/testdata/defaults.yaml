apiVersion: argoproj.io/v1alpha1
kind: Rollout
metadata: {name: api}
spec:
  strategy:
    canary:
      analysis:
        templates: [{templateName: background}]
      steps:
      - analysis:
          templates: [{templateName: step}]
          args:
          - {name: count, value: "5"}
          - {name: banana, value: x} # warning unused-arg: so it is dropped; remove it, or declare it
---
apiVersion: argoproj.io/v1alpha1
kind: AnalysisTemplate
metadata: {name: step}
spec:
  args:
  - {name: count, value: "0"}
  - {name: few, value: "3"}
  - {name: app, value: api}
  - {name: host, value: "${{args.app}}.shop"} # warning stray-dollar: write {{args.app}}
  metrics:
  - name: zero
    interval: 1m
    count: "{{args.count}}" # warning argo-validation: count is "0" by default
    successCondition: result.ok
    provider:
      web: {url: "http://{{args.host}}"}
  - name: three
    interval: 1m
    count: "{{args.few}}"
    successCondition: all(result, {# > 0})
    provider:
      prometheus:
        query: up{app="${{ args.app }}",path=~".*/health$",job="{{args.app}}"} # warning stray-dollar: ${{ args.app }} is Kargo's syntax
---
apiVersion: argoproj.io/v1alpha1
kind: AnalysisTemplate
metadata: {name: background}
spec:
  args: [{name: count, value: "0"}]
  metrics:
  - {name: zero, interval: 1m, count: "{{args.count}}", successCondition: result.ok, provider: {web: {url: "http://a"}}}
