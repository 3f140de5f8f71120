{{- if .Values.monitoring.enabled }}
{{- $name := include "assay.fullname" . }}
{{- $job := printf "%s/%s" .Release.Namespace $name }}
{{- $labels := merge (include "assay.labels" . | fromYaml) .Values.monitoring.labels }}
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: {{ quote $name }}
  namespace: {{ quote .Release.Namespace }}
  labels: {{- toYaml $labels | nindent 4 }}
spec:
  selector:
    matchLabels: {{- include "assay.selector" . | nindent 6 }}
  podMetricsEndpoints:
  - port: metrics
    # The label `namespace` of the analysis_run_* series is the run's, not the pod's.
    honorLabels: true
    relabelings:
    - {action: replace, targetLabel: job, replacement: {{ quote $job }}}
    {{- if .Values.monitoring.renameArgoSeries }}
    metricRelabelings:
    - {action: replace, sourceLabels: [__name__], regex: "(analysis_(run|template)_.*)", targetLabel: __name__, replacement: "assay_$1"}
    {{- end }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ quote $name }}
  namespace: {{ quote .Release.Namespace }}
  labels: {{- toYaml $labels | nindent 4 }}
{{- $series := ternary "analysis_run_" "assay_analysis_run_" (empty .Values.monitoring.renameArgoSeries) }}
spec: {{- .Files.Get "files/alerts.yaml" | replace "analysis_run_" $series | replace `job="assay"` (printf `job="%s"` $job) | fromYaml | toYaml | nindent 2 }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ printf "%s-dashboard" $name | quote }}
  namespace: {{ quote .Release.Namespace }}
  {{- /* The sidecar of Grafana's chart loads the ConfigMaps that have this label. */}}
  labels: {{- merge (dict "grafana_dashboard" "1") $labels | toYaml | nindent 4 }}
data:
  {{ $name }}.json: {{ .Files.Get "files/dashboard.json" | replace `job=\"assay\"` (printf `job=\"%s\"` $job) | toJson }}
{{- end }}
