{{- /* Refuses values that the schema lets through but that cannot work together. */ -}}
{{- if and .Values.shadow .Values.observe }}
{{- fail "shadow writes nothing, so it cannot go with observe; to observe beside Argo's own analysis, set instanceID" }}
{{- end }}
{{- if and .Values.shadow .Values.createRuns }}
{{- fail "shadow writes nothing, so it cannot go with createRuns" }}
{{- end }}
{{- with .Values.temporal }}
{{- if and (not .address) (or (include "assay.temporalEnv" $) (ne .namespace "default")) }}
{{- fail "temporal.namespace, temporal.tls and temporal.apiKeySecret are for an external server; set temporal.address too" }}
{{- end }}
{{- if ne (empty .payloadKeysSecret.name) (empty .payloadKeysSecret.keys) }}
{{- fail "temporal.payloadKeysSecret needs both name and keys" }}
{{- end }}
{{- end }}
{{- range .Values.jobs.targets }}
{{- if and .context (not .kubeconfigSecret) }}
{{- fail (printf "the Job target %s has a context but no kubeconfigSecret" .name) }}
{{- end }}
{{- end }}

{{- /* Both processes and their RBAC must agree on these, so each has one place. */ -}}
{{- range $key, $value := dict
  "namespace" "namespaced" "argo-namespace" "argoNamespace" "instance-id" "instanceID" "create-runs" "createRuns"
  "shadow" "shadow" "observe" "observe" "ui-url" "temporal.uiURL" "temporal" "temporal" "webhooks" "webhooks" }}
{{- if hasKey $.Values.config $key }}
{{- fail (printf "config.%s is set by the chart; use the value %s" $key $value) }}
{{- end }}
{{- end }}
{{- if hasKey (.Values.config.admission | default dict) "namespace" }}
{{- fail "config.admission.namespace is set by the chart, to the release's namespace" }}
{{- end }}
{{- range $key, $value := dict "name" "fullnameOverride" "hold" "admission.hold" "approvals" "admission.approvals" }}
{{- if hasKey ($.Values.config.admission | default dict) $key }}
{{- fail (printf "config.admission.%s is set by the chart; use the value %s" $key $value) }}
{{- end }}
{{- end }}
{{- range $key, $value := dict "namespace" "jobs.namespace" "kubeconfig" "jobs.kubeconfigSecret" "targets" "jobs.targets" }}
{{- if hasKey ($.Values.config.job | default dict) $key }}
{{- fail (printf "config.job.%s is set by the chart; use the value %s" $key $value) }}
{{- end }}
{{- range concat $.Values.worker.env $.Values.starter.env }}
{{- if has .name (list (printf "ARGO_ROLLOUTS_ANALYSIS_JOB_%s" (upper $key)) (printf "ASSAY_JOB_%s" (upper $key))) }}
{{- fail (printf "%s would reach one process and no Role; use the value %s" .name $value) }}
{{- end }}
{{- end }}
{{- end }}
