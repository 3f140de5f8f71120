{{- /* assay's configuration file. Both processes read the same one. */ -}}
{{- define "assay.config" -}}
{{- $name := include "assay.fullname" . -}}
{{- $queue := .Values.temporal.taskQueue | default (ternary (printf "%s-%s" $name .Release.Namespace) $name .Values.namespaced) -}}
{{- $temporal := dict "task-queue" $queue -}}
{{- $config := dict "metrics-address" ":8090" "argo-namespace" (include "assay.argoNamespace" .) "temporal" $temporal -}}
{{- $_ := set $config "admission" (dict "name" $name "namespace" .Release.Namespace "hold" (include "assay.uses" (list . "hold") | empty | not)) -}}
{{- $_ := set $config.admission "approvals" (include "assay.uses" (list . "approvals") | empty | not) -}}
{{- range $i, $webhook := .Values.webhooks -}}
  {{- $entry := merge (dict "url-file" (printf "/etc/assay/webhook-%d/url" $i)) (pick . "name" "namespaces" "events") -}}
  {{- $_ := set $config "webhooks" (append (get $config "webhooks" | default list) $entry) -}}
{{- end -}}

{{- if .Values.temporal.address -}}
  {{- $_ := set $temporal "address" .Values.temporal.address -}}
  {{- $_ := set $temporal "namespace" .Values.temporal.namespace -}}
{{- else -}}
  {{- $_ := set $config "dev" (dict "data-dir" "/var/lib/assay/temporal" "port" 7233) -}}
  {{- /* For commands that are run in the pod. */ -}}
  {{- $_ := set $temporal "address" "127.0.0.1:7233" -}}
{{- end -}}
{{- if .Values.temporal.payloadKeysSecret.decryptOnly }}{{ $_ := set $temporal "decrypt-only" true }}{{ end -}}
{{- range .Values.temporal.payloadKeysSecret.keys -}}
  {{- $_ := set $temporal "key-files" (append (get $temporal "key-files" | default list) (printf "/etc/assay/payload-keys/%s" .)) -}}
{{- end -}}

{{- with .Values.pages }}{{ if .url -}}
  {{- $pages := dict "address" ":8091" "url" .url -}}
  {{- if .keySecret.name }}{{ $_ := set $pages "key-file" "/etc/assay/pages-key/key" }}{{ end -}}
  {{- if .logsTokenSecret.name }}{{ $_ := set $pages "logs-token-file" "/etc/assay/pages-token/token" }}{{ end -}}
  {{- $_ := set $config "pages" $pages -}}
{{- end }}{{ end -}}

{{- $job := dict -}}
{{- with .Values.jobs.namespace }}{{ $_ := set $job "namespace" . }}{{ end -}}
{{- if .Values.jobs.kubeconfigSecret.name }}{{ $_ := set $job "kubeconfig" "/etc/assay/jobs/kubeconfig" }}{{ end -}}
{{- range $i, $target := .Values.jobs.targets -}}
  {{- $entry := merge (dict "run-namespaces" .runNamespaces) (pick . "name" "namespace" "context") -}}
  {{- if .kubeconfigSecret }}{{ $_ := set $entry "kubeconfig" (printf "/etc/assay/target-%d/kubeconfig" $i) }}{{ end -}}
  {{- $_ := set $job "targets" (append (get $job "targets" | default list) $entry) -}}
{{- end -}}

{{- range $key, $value := dict
  "namespace" (ternary .Release.Namespace "" .Values.namespaced)
  "instance-id" .Values.instanceID
  "create-runs" .Values.createRuns
  "shadow" .Values.shadow
  "observe" .Values.observe
  "ui-url" .Values.temporal.uiURL
  "job" $job -}}
  {{- if $value }}{{ $_ := set $config $key $value }}{{ end -}}
{{- end -}}
{{- mergeOverwrite (deepCopy .Values.config) $config | toYaml -}}
{{- end -}}

{{- /* The Secrets that are mounted under /etc/assay, by folder, as a JSON object. */ -}}
{{- define "assay.secretVolumes" -}}
{{- $volumes := dict -}}
{{- with .Values.temporal -}}
  {{- if .tls.caSecret.name -}}
    {{- $_ := set $volumes "temporal-ca" (dict "secretName" .tls.caSecret.name "items" (list (dict "key" .tls.caSecret.key "path" "ca.crt"))) -}}
  {{- end -}}
  {{- with .tls.clientSecret.name }}{{ $_ := set $volumes "temporal-client" (dict "secretName" .) }}{{ end -}}
  {{- with .payloadKeysSecret.name }}{{ $_ := set $volumes "payload-keys" (dict "secretName" .) }}{{ end -}}
{{- end -}}
{{- /* Optional, so that a missing webhook stops no release. */ -}}
{{- range $i, $webhook := .Values.webhooks -}}
  {{- $item := dict "key" (.urlSecret.key | default "url") "path" "url" -}}
  {{- $_ := set $volumes (printf "webhook-%d" $i) (dict "secretName" .urlSecret.name "optional" true "items" (list $item)) -}}
{{- end -}}
{{- range $file, $secret := dict "key" .Values.pages.keySecret "token" .Values.pages.logsTokenSecret -}}
  {{- if .name -}}
    {{- $_ := set $volumes (printf "pages-%s" $file) (dict "secretName" .name "items" (list (dict "key" .key "path" $file))) -}}
  {{- end -}}
{{- end -}}
{{- $kubeconfigs := dict "jobs" .Values.jobs.kubeconfigSecret -}}
{{- range $i, $target := .Values.jobs.targets -}}
  {{- $_ := set $kubeconfigs (printf "target-%d" $i) (.kubeconfigSecret | default dict) -}}
{{- end -}}
{{- range $folder, $secret := $kubeconfigs -}}
  {{- if .name -}}
    {{- $_ := set $volumes $folder (dict "secretName" .name "items" (list (dict "key" (.key | default "kubeconfig") "path" "kubeconfig"))) -}}
  {{- end -}}
{{- end -}}
{{- toJson $volumes -}}
{{- end -}}

{{- /* Temporal's own variables for TLS and the API key. */ -}}
{{- define "assay.temporalEnv" -}}
{{- with .Values.temporal -}}
{{- if or .tls.enabled .tls.serverName .tls.caSecret.name .tls.clientSecret.name .apiKeySecret.name }}
- {name: TEMPORAL_TLS, value: "true"}
{{- end }}
{{- with .tls.serverName }}
- {name: TEMPORAL_TLS_SERVER_NAME, value: {{ quote . }}}
{{- end }}
{{- if .tls.caSecret.name }}
- {name: TEMPORAL_TLS_SERVER_CA_CERT_PATH, value: /etc/assay/temporal-ca/ca.crt}
{{- end }}
{{- if .tls.clientSecret.name }}
- {name: TEMPORAL_TLS_CLIENT_CERT_PATH, value: /etc/assay/temporal-client/tls.crt}
- {name: TEMPORAL_TLS_CLIENT_KEY_PATH, value: /etc/assay/temporal-client/tls.key}
{{- end }}
{{- if .apiKeySecret.name }}
- name: TEMPORAL_API_KEY
  valueFrom:
    secretKeyRef: {name: {{ quote .apiKeySecret.name }}, key: {{ quote .apiKeySecret.key }}}
{{- end }}
{{- end -}}
{{- end -}}
