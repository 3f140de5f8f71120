{{- /*
Not empty if the chart installs assay-verify and its parts. Helm cannot create an object before its
CRD exists. `helm template` knows no kinds at all, not even v1/Pod, and then the CRD is assumed.
*/ -}}
{{- define "assay.installsTemplates" -}}
{{- $served := .Capabilities.APIVersions -}}
{{- $crd := or ($served.Has "argoproj.io/v1alpha1/AnalysisTemplate") (not (or ($served.Has "v1/Pod") .Values.crds.install)) -}}
{{- if and .Values.templates.install (not .Values.shadow) $crd }}true{{ end -}}
{{- end -}}

{{- /* Given the root and a template's name: the other release that owns it, which may be long uninstalled. */ -}}
{{- define "assay.templateOwnedElsewhere" -}}
{{- $root := first . -}}
{{- $template := dict "release" $root.Release "apiVersion" "argoproj.io/v1alpha1" "kind" "ClusterAnalysisTemplate" "name" (last .) -}}
{{- if $root.Values.namespaced }}{{ $_ := set (set $template "kind" "AnalysisTemplate") "namespace" $root.Release.Namespace }}{{ end -}}
{{- include "assay.ownedElsewhere" $template -}}
{{- end -}}
