{{- /* What `assay admission` prints. The files are generated from internal/kube/admission. */ -}}
{{- if and (include "assay.hasAdmissionPolicies" .) (not .Values.namespaced) }}
{{- range $path, $_ := .Files.Glob "files/admission/*.yaml" }}
{{- if include "assay.uses" (list $ (base $path | trimSuffix ".yaml")) }}
{{- range $.Files.Get $path | splitList "\n---\n" | rest }}
{{- /* Placeholders are replaced in JSON, where a name that looks like a number stays a string. */}}
{{- $object := fromYaml . | toJson
  | replace "__NAME__" (include "assay.fullname" $)
  | replace "__NAMESPACE__" $.Release.Namespace
  | replace "__INSTANCE_ID__" $.Values.instanceID
  | replace "__RUN_CREATOR__" (ternary "assay" "argo" $.Values.createRuns)
  | fromJson }}
{{- $_ := merge $object.metadata.labels (include "assay.labels" $ | fromYaml) }}
---
{{ toYaml $object }}
{{- end }}
{{- end }}
{{- end }}
{{- end }}
