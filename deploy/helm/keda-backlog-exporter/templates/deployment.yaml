{{- $files := include "exporter.files" . | fromYaml }}
{{- $probePort := empty .Values.webConfig.existingSecret | ternary "http" "probes" }}
{{- $annotations := deepCopy (.Values.podAnnotations | default dict) }}
{{- with .Values.config }}
{{- $_ := set $annotations "checksum/config" (toYaml . | sha256sum) }}
{{- end -}}
apiVersion: apps/v1
kind: Deployment
{{ include "exporter.metadata" (dict "root" .) }}
spec:
  replicas: {{ .Values.replicaCount }}
  # The old pod is scraped until the new one has synced, so a rollout leaves no gap.
  strategy:
    type: RollingUpdate
    rollingUpdate:
      maxSurge: 1
      maxUnavailable: 0
  selector:
    matchLabels: {{- include "exporter.selectorLabels" . | nindent 6 }}
  template:
    metadata:
      labels: {{- include "exporter.labels" (dict "root" . "labels" .Values.podLabels) | nindent 8 }}
      {{- with $annotations }}
      annotations: {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ include "exporter.serviceAccount" . | quote }}
      enableServiceLinks: false
      containers:
        - name: exporter
          image: {{ include "exporter.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args: {{- include "exporter.args" . | nindent 12 }}
          env: {{- include "exporter.env" . | nindent 12 }}
          ports:
            - name: http
              containerPort: 9877
            {{- if eq $probePort "probes" }}
            - name: probes
              containerPort: 9878
            {{- end }}
          livenessProbe:
            httpGet:
              path: /healthz
              port: {{ $probePort }}
            timeoutSeconds: 5
            # A restart loses the window, so a busy node must not cause one.
            failureThreshold: 6
          readinessProbe:
            httpGet:
              path: /readyz
              port: {{ $probePort }}
            periodSeconds: 5
            timeoutSeconds: 5
          {{- range $key, $value := dict "resources" .Values.resources "securityContext" .Values.securityContext "volumeMounts" $files.volumeMounts }}
          {{- if $value }}{{ dict $key $value | toYaml | nindent 10 }}{{ end }}
          {{- end }}
      {{- $pod := pick .Values "affinity" "imagePullSecrets" "nodeSelector" "priorityClassName" "tolerations" "topologySpreadConstraints" }}
      {{- $_ := set $pod "securityContext" .Values.podSecurityContext }}
      {{- $_ := set $pod "volumes" $files.volumes }}
      {{- range $key, $value := $pod }}
      {{- if $value }}{{ dict $key $value | toYaml | nindent 6 }}{{ end }}
      {{- end }}
      {{- if and (gt (int .Values.replicaCount) 1) (not .Values.topologySpreadConstraints) }}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- include "exporter.selectorLabels" . | nindent 14 }}
      {{- end }}
