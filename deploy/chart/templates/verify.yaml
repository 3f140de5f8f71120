{{- $kind := ternary "AnalysisTemplate" "ClusterAnalysisTemplate" .Values.namespaced }}
{{- if include "assay.installsTemplates" . }}
{{- $file := .Files.Get "files/verify.yaml" | fromYaml }}
{{- $prometheus := dig "providers" "prometheus-address" "" .Values.config }}
{{- range .Values.worker.env }}
{{- if has .name (list "ASSAY_PROVIDERS_PROMETHEUS_ADDRESS" "ARGO_ROLLOUTS_PROMETHEUS_ADDRESS") }}{{ $prometheus = true }}{{ end }}
{{- end }}

{{- $declared := $file.args }}
{{- range $file.parts }}{{ $declared = concat $declared .args }}{{ end }}
{{- range $name, $value := .Values.verify.args }}
{{- $found := false }}
{{- range $declared }}
{{- if and (eq .name $name) (hasPrefix "verify-" $name) }}
{{- /* YAML reads a bare on or off as a boolean, and toString writes a large number with an exponent. */}}
{{- $_ := set . "value" (ternary $value (toJson $value) (kindIs "string" $value)) }}
{{- $found = true }}
{{- end }}
{{- end }}
{{- if not $found }}{{ fail (printf "verify.args.%s is not an arg of assay-verify; their names start with verify-" $name) }}{{ end }}
{{- end }}
{{- $prometheus = or $prometheus (get .Values.verify.args "verify-prometheus") }}

{{- /* assay-verify repeats the metrics, since Kargo drops a template's references to others. */}}
{{- $all := dict "args" $file.args "metrics" list }}
{{- $specs := dict "assay-verify" $all }}
{{- range $file.parts }}
{{- $name := (first .metrics).name }}
{{- $_ := set $specs (printf "assay-%s" $name) (dict "args" (concat $file.args .args) "metrics" .metrics) }}
{{- if or $prometheus (ne $name "traffic") }}
{{- $_ := set $all "args" (concat $all.args .args | uniq) }}
{{- $_ := set $all "metrics" (concat $all.metrics .metrics) }}
{{- end }}
{{- end }}
{{- $dryRun := list }}
{{- range $all.metrics }}{{ $dryRun = append $dryRun (dict "metricName" (printf "^%s$" .name)) }}{{ end }}
{{- $_ := set $specs "assay-observe" (dict "args" $all.args "metrics" $all.metrics "dryRun" $dryRun) }}

{{- range $name, $spec := $specs }}
{{- if not (include "assay.templateOwnedElsewhere" (list $ $name)) }}
---
apiVersion: argoproj.io/v1alpha1
kind: {{ $kind }}
metadata:
  name: {{ $name }}
  {{- if $.Values.namespaced }}
  namespace: {{ quote $.Release.Namespace }}
  {{- end }}
  {{- /* Argo stops scaling a Rollout that names a missing template, and does not even abort it. */}}
  annotations: {{- include "assay.keep" $ | nindent 4 }}
  labels: {{- include "assay.labels" $ | nindent 4 }}
spec: {{- toYaml $spec | nindent 2 }}
{{- end }}
{{- end }}
{{- end }}
