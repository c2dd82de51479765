{{/* What the exporter reads in each namespace that it watches. */}}
{{- define "exporter.workloadRules" -}}
- apiGroups: [keda.sh]
  resources: [scaledjobs, scaledobjects, triggerauthentications]
  verbs: [list, watch]
- apiGroups: [batch]
  resources: [jobs]
  verbs: [list, watch]
- apiGroups: [""]
  resources: [pods, events]
  verbs: [list, watch]
- apiGroups: [autoscaling]
  resources: [horizontalpodautoscalers]
  verbs: [list, watch]
- apiGroups: [apps]
  resources: [deployments, statefulsets]
  verbs: [get, list, watch]
# A ScaledObject may target any kind that has a replica count.
- apiGroups: ["*"]
  resources: ["*/scale"]
  verbs: [get]
{{- if .Values.rbac.readConfigMaps }}
- apiGroups: [""]
  resources: [configmaps]
  verbs: [get]
{{- end }}
{{- end }}

{{- define "exporter.clusterRules" -}}
{{ include "exporter.workloadRules" . }}
- apiGroups: [keda.sh]
  resources: [clustertriggerauthentications]
  verbs: [list, watch]
# This names the namespace that KEDA runs in.
- apiGroups: [apiregistration.k8s.io]
  resources: [apiservices]
  resourceNames: [v1beta1.external.metrics.k8s.io]
  verbs: [get]
{{- end }}

{{/* Enough to find the operator's pods. */}}
{{- define "exporter.kedaRules" -}}
- apiGroups: [""]
  resources: [pods]
  verbs: [list]
{{- end }}

{{/* A role and its binding. Takes what exporter.metadata does, and the name of a template of rules. */}}
{{- define "exporter.grant" }}
{{- $kind := empty .clusterWide | ternary "Role" "ClusterRole" }}
{{- $metadata := include "exporter.metadata" . }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
{{ $metadata }}
rules: {{- include .rules .root | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
{{ $metadata }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ $kind }}
  name: {{ (fromYaml $metadata).metadata.name | quote }}
subjects:
  - kind: ServiceAccount
    name: {{ include "exporter.serviceAccount" .root | quote }}
    namespace: {{ include "exporter.namespace" .root | quote }}
{{- end }}
