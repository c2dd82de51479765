{{- define "exporter.name" -}}
{{ .Values.nameOverride | default .Chart.Name }}
{{- end }}

{{- define "exporter.fullname" -}}
{{- $name := include "exporter.name" . }}
{{- $joined := contains $name .Release.Name | ternary .Release.Name (printf "%s-%s" .Release.Name $name) }}
{{- .Values.fullnameOverride | default $joined | trunc 63 | trimSuffix "-" }}
{{- end }}

{{- define "exporter.namespace" -}}
{{ .Values.namespaceOverride | default .Release.Namespace }}
{{- end }}

{{- define "exporter.serviceAccount" -}}
{{- if .Values.serviceAccount.create }}
{{- .Values.serviceAccount.name | default (include "exporter.fullname" .) }}
{{- else }}
{{- required "serviceAccount.name is needed when serviceAccount.create is false" .Values.serviceAccount.name }}
{{- end }}
{{- end }}

{{- define "exporter.selectorLabels" -}}
app.kubernetes.io/name: {{ include "exporter.name" . | quote }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{/* Takes root, and optionally labels. The selector's labels cannot be overridden. */}}
{{- define "exporter.labels" -}}
{{- $fixed := include "exporter.selectorLabels" .root | fromYaml }}
{{- merge $fixed (.labels | default dict) (.root.Values.commonLabels | default dict) | toYaml }}
{{- end }}

{{/* Takes root, and optionally suffix, namespace, clusterWide, labels and annotations. */}}
{{- define "exporter.metadata" -}}
metadata:
  name: {{ printf "%s%s" (include "exporter.fullname" .root) (.suffix | default "") | quote }}
  {{- if not .clusterWide }}
  namespace: {{ .namespace | default (include "exporter.namespace" .root) | quote }}
  {{- end }}
  labels: {{- include "exporter.labels" . | nindent 4 }}
  {{- with .annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
{{- end }}

{{- define "exporter.image" -}}
{{- $image := .Values.image }}
{{- list $image.registry $image.repository | compact | join "/" }}:{{ $image.tag | default .Chart.AppVersion }}
{{- with $image.digest }}@{{ . }}{{ end }}
{{- end }}

{{/* With Roles alone, the exporter cannot read the APIService that names KEDA's namespace. */}}
{{- define "exporter.kedaNamespace" -}}
{{ .Values.keda.namespace | default (empty .Values.watchNamespaces | ternary "" "keda") }}
{{- end }}

{{- define "exporter.args" -}}
{{- $args := list "--web.listen-address=:9877" }}
{{- $single := dict
  "selector" .Values.selector
  "keda.namespace" (include "exporter.kedaNamespace" .)
  "poll-interval" .Values.pollInterval
  "window" .Values.window
  "start-grace" .Values.startGrace
  "log.level" .Values.log.level
  "log.format" .Values.log.format }}
{{- if .Values.config }}
{{- $_ := set $single "config.file" "/etc/keda-backlog-exporter/config/config.yaml" }}
{{- end }}
{{- if .Values.webConfig.existingSecret }}
{{- $_ := set $single "web.config.file" (printf "/etc/keda-backlog-exporter/web/%s" .Values.webConfig.key) }}
{{- $_ := set $single "web.probe-address" ":9878" }}
{{- end }}
{{- range $flag, $value := $single }}
{{- if $value }}{{ $args = append $args (printf "--%s=%s" $flag $value) }}{{ end }}
{{- end }}
{{- range $flag, $values := dict "namespace" .Values.watchNamespaces "workload-labels" .Values.workloadLabels "keda.metrics-url" .Values.keda.metricsURLs }}
{{- range $values }}{{ $args = append $args (printf "--%s=%s" $flag .) }}{{ end }}
{{- end }}
{{- concat $args (.Values.extraArgs | default list) | toYaml }}
{{- end }}

{{/* 90% of a memory quantity, in bytes. The rest is for what Go's collector does not count. */}}
{{- define "exporter.softMemoryLimit" -}}
{{- $unit := regexFind "[A-Za-z]*$" (toString .) }}
{{- $bytes := get (dict "" 1 "k" 1e3 "M" 1e6 "G" 1e9 "T" 1e12 "Ki" 1024 "Mi" 1048576 "Gi" 1073741824 "Ti" 1099511627776) $unit }}
{{- $soft := mulf (toString . | trimSuffix $unit | float64) ($bytes | default 0) 0.9 | floor | int64 }}
{{- if lt $soft 1000000 }}
{{- fail (printf "resources.limits.memory: %v is not a quantity such as 256Mi" .) }}
{{- end }}
{{- $soft }}
{{- end }}

{{- define "exporter.env" -}}
{{- $env := .Values.extraEnv | default list }}
{{- $limit := dig "limits" "memory" "" (.Values.resources | default dict) }}
{{- range $env }}{{ if eq .name "GOMEMLIMIT" }}{{ $limit = "" }}{{ end }}{{ end }}
{{- if $limit }}
{{- $env = prepend $env (dict "name" "GOMEMLIMIT" "value" (include "exporter.softMemoryLimit" $limit)) }}
{{- end }}
{{- toYaml $env }}
{{- end }}

{{/* The pod's volumes and the container's mounts, as the keys volumes and volumeMounts. */}}
{{- define "exporter.files" -}}
{{- $sources := dict }}
{{- if .Values.config }}
{{- $_ := set $sources "config" (dict "name" "config" "configMap" (dict "name" (include "exporter.fullname" .))) }}
{{- end }}
{{- with .Values.webConfig.existingSecret }}
{{- $_ := set $sources "web" (dict "name" "web" "secret" (dict "secretName" .)) }}
{{- end }}
{{- range $i, $secret := .Values.credentialSecrets }}
{{- $_ := set $sources (printf "secrets/%s" $secret) (dict "name" (printf "credentials-%d" $i) "secret" (dict "secretName" $secret)) }}
{{- end }}
{{- $volumes := .Values.extraVolumes | default list }}
{{- $mounts := .Values.extraVolumeMounts | default list }}
{{- range $dir, $volume := $sources }}
{{- $volumes = append $volumes $volume }}
{{- $mounts = append $mounts (dict "name" $volume.name "mountPath" (printf "/etc/keda-backlog-exporter/%s" $dir) "readOnly" true) }}
{{- end }}
{{- dict "volumes" $volumes "volumeMounts" $mounts | toYaml }}
{{- end }}

{{/* The name that the exporter gives a copied label, as collector.LabelName does. */}}
{{- define "exporter.labelName" -}}
{{- $name := regexReplaceAll "[^a-zA-Z0-9_]" . "_" }}
{{- $taken := "job|instance|pod|container|service|endpoint|namespace|reason|queue|severity|alertname|workload(_namespace|_kind)?" }}
{{- if regexMatch (printf "^([0-9].*|%s)$" $taken) $name }}label_{{ end }}{{ $name }}
{{- end }}
