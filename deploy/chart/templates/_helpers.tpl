{{- define "assay.fullname" -}}
{{- $name := ternary .Release.Name (printf "%s-assay" .Release.Name) (contains "assay" .Release.Name) -}}
{{- /* A StatefulSet's name may have 52 characters. */ -}}
{{- .Values.fullnameOverride | default $name | trunc 52 | trimSuffix "-" -}}
{{- end -}}

{{- define "assay.selector" -}}
app.kubernetes.io/name: assay
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{- define "assay.labels" -}}
{{ include "assay.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end -}}

{{- /* Annotations of what must outlive the release. */ -}}
{{- define "assay.keep" -}}
helm.sh/resource-policy: keep
argocd.argoproj.io/sync-options: Prune=false,Delete=false
{{- end -}}

{{- define "assay.argoNamespace" -}}
{{- .Values.argoNamespace | default (ternary .Release.Namespace "argo-rollouts" .Values.namespaced) -}}
{{- end -}}

{{- define "assay.image" -}}
{{- with .Values.image -}}
{{- $tag := printf "%s%s" $.Chart.AppVersion (ternary "" "-external" (empty $.Values.temporal.address)) -}}
{{- .repository }}{{ if .digest }}@{{ .digest }}{{ else }}:{{ .tag | default $tag }}{{ end -}}
{{- end -}}
{{- end -}}

{{- /* The kinds of pod in this form of the chart, as a JSON list. */ -}}
{{- define "assay.components" -}}
{{- $name := include "assay.fullname" . -}}
{{- $components := list (dict "component" "embedded" "name" $name "args" (list "dev" "--watch") "processes" (list "worker" "starter") "values" "worker") -}}
{{- if .Values.temporal.address -}}
{{- $components = list
  (dict "component" "worker" "name" (printf "%s-worker" $name) "args" (list "worker") "processes" (list "worker") "values" "worker")
  (dict "component" "starter" "name" (printf "%s-starter" $name) "args" (list "watch") "processes" (list "starter") "values" "starter") -}}
{{- end -}}
{{- range $components -}}
{{- $_ := set . "account" ((get $.Values .values).serviceAccount.existing | default .name) -}}
{{- end -}}
{{- toJson $components -}}
{{- end -}}

{{- /* Given the root and a policy's name: "true" if the release uses that admission policy. One that
its values lack is used, as after `helm upgrade --reuse-values` from a chart that did not have it. */ -}}
{{- define "assay.uses" -}}
{{- $values := (first .).Values -}}
{{- if and (not $values.shadow) (dig (last .) true ($values.admission | default dict)) }}true{{ end -}}
{{- end -}}

{{- define "assay.hasAdmissionPolicies" -}}
{{- if semverCompare ">=1.30.0-0" .Capabilities.KubeVersion.Version }}true{{ end -}}
{{- end -}}

{{- /*
The namespace/name of another Helm release that owns an object, if any. The installations of one cluster share
the objects whose names people type, and Helm would refuse to create one a second time.
*/ -}}
{{- define "assay.ownedElsewhere" -}}
{{- $owner := dig "metadata" "annotations" dict (lookup .apiVersion .kind (.namespace | default "") .name) -}}
{{- $name := get $owner "meta.helm.sh/release-name" -}}
{{- $ours := and (eq $name .release.Name) (eq (get $owner "meta.helm.sh/release-namespace") .release.Namespace) -}}
{{- if and $name (not $ours) }}{{ get $owner "meta.helm.sh/release-namespace" }}/{{ $name }}{{ end -}}
{{- end -}}
