{{- if .Values.rbac.create }}
{{- range .Values.watchNamespaces }}
{{- include "exporter.grant" (dict "root" $ "rules" "exporter.workloadRules" "namespace" .) }}
{{- else }}
{{- include "exporter.grant" (dict "root" $ "rules" "exporter.clusterRules" "clusterWide" true) }}
{{- end }}
{{- if and .Values.watchNamespaces (not .Values.keda.metricsURLs) }}
{{- include "exporter.grant" (dict "root" $ "rules" "exporter.kedaRules" "namespace" (include "exporter.kedaNamespace" .) "suffix" "-keda") }}
{{- end }}
{{- end }}
