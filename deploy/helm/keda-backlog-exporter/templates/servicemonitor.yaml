{{- $monitor := .Values.serviceMonitor }}
{{- if $monitor.enabled -}}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
{{ include "exporter.metadata" (dict "root" . "namespace" $monitor.namespace "labels" $monitor.additionalLabels) }}
spec:
  jobLabel: app.kubernetes.io/name
  {{- if $monitor.namespace }}
  namespaceSelector:
    matchNames: [{{ include "exporter.namespace" . | quote }}]
  {{- end }}
  selector:
    matchLabels: {{- include "exporter.selectorLabels" . | nindent 6 }}
  endpoints:
    - port: http
      {{- range $key, $value := omit $monitor "enabled" "namespace" "additionalLabels" }}
      {{- if $value }}{{ dict $key $value | toYaml | nindent 6 }}{{ end }}
      {{- end }}
{{- end }}
