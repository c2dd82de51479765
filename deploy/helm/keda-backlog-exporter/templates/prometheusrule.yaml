{{- $settings := .Values.prometheusRule }}
{{- if $settings.enabled }}

{{- /* The rules carry the label team from workload_info to the alerts. Widen that to every copied label. */}}
{{- $carried := list "team" }}
{{- range .Values.workloadLabels }}{{ $carried = append $carried (include "exporter.labelName" .) }}{{ end }}
{{- $shipped := .Files.Get "files/rules.yaml" | replace "team)" (printf "%s)" (uniq $carried | join ", ")) }}
{{- $file := $settings.file | default $shipped | fromYaml }}
{{- if not $file.groups }}{{ fail "prometheusRule.file is not a Prometheus rule file" }}{{ end }}

{{- $unused := deepCopy ($settings.alerts | default dict) }}
{{- range $group := $file.groups }}
  {{- $kept := list }}
  {{- range $rule := $group.rules }}
    {{- $override := dict }}
    {{- with $rule.alert }}
      {{- $override = get $unused . | default dict }}
      {{- $_ := unset $unused . }}
      {{- if $settings.runbookBaseURL }}
        {{- $url := printf "%s/%s.md" (trimSuffix "/" $settings.runbookBaseURL) . }}
        {{- $_ := mergeOverwrite $rule (dict "annotations" (dict "runbook_url" $url)) }}
      {{- end }}
      {{- $_ := mergeOverwrite $rule (dict "labels" ($settings.alertLabels | default dict)) (omit $override "enabled") }}
      {{- if not $settings.keepFiringFor }}{{ $_ := unset $rule "keep_firing_for" }}{{ end }}
    {{- end }}
    {{- if dig "enabled" true $override }}{{ $kept = append $kept $rule }}{{ end }}
  {{- end }}
  {{- $_ := set $group "rules" $kept }}
{{- end }}
{{- if $unused }}
{{- fail (printf "prometheusRule.alerts: there is no alert named %s" (keys $unused | sortAlpha | join ", ")) }}
{{- end }}

{{- $groups := $file.groups }}
{{- with $settings.rules }}{{ $groups = append $groups (dict "name" "keda-backlog-additional" "rules" .) }}{{ end -}}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
{{ include "exporter.metadata" (dict "root" . "namespace" $settings.namespace "labels" $settings.additionalLabels) }}
spec:
  groups: {{- toYaml $groups | nindent 4 }}
{{- end }}
