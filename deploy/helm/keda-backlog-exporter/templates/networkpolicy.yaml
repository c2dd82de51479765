{{- if .Values.networkPolicy.enabled -}}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
{{ include "exporter.metadata" (dict "root" .) }}
spec:
  podSelector:
    matchLabels: {{- include "exporter.selectorLabels" . | nindent 6 }}
  policyTypes: [Ingress{{ if .Values.networkPolicy.egress }}, Egress{{ end }}]
  ingress:
    - from: {{- required "networkPolicy.from must name who may reach the exporter" .Values.networkPolicy.from | toYaml | nindent 8 }}
      ports:
        - port: http
  {{- with .Values.networkPolicy.egress }}
  egress: {{- toYaml . | nindent 4 }}
  {{- end }}
{{- end }}
