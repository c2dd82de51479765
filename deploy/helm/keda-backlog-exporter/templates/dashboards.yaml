{{- $settings := .Values.dashboards }}
{{- if $settings.enabled }}
{{- range $path, $_ := .Files.Glob "files/dashboards/*.json" }}
---
apiVersion: v1
kind: ConfigMap
{{ include "exporter.metadata" (dict
  "root" $
  "suffix" (base $path | trimPrefix "keda-backlog" | trimSuffix ".json" | printf "-dashboard%s")
  "namespace" $settings.namespace
  "labels" (dict $settings.label $settings.labelValue)
  "annotations" $settings.annotations) }}
data: {{- ($.Files.Glob $path).AsConfig | nindent 2 }}
{{- end }}
{{- end }}
