nameOverride: ""
fullnameOverride: ""
namespaceOverride: ""
commonLabels: {}

# The default is the name that `make image` builds. No registry holds it: load
# it onto your nodes, or push it and set registry and repository.
image:
  registry: localhost
  repository: keda-backlog-exporter
  # Empty means the chart's appVersion.
  tag: ""
  digest: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# Empty watches the whole cluster, through a ClusterRole. A list watches those
# namespaces, through a Role in each, and creates nothing cluster-wide.
watchNamespaces: []
# A label selector that workloads must match.
selector: ""
# Workload labels to copy to keda_backlog_workload_info and on to the alerts.
workloadLabels: [team]

keda:
  # Where the operator runs. Empty finds it; with watchNamespaces it means keda.
  namespace: ""
  # The operator's /metrics addresses. Empty finds its pods.
  metricsURLs: []

# Empty leaves each at the exporter's default, which the shipped alerts assume.
pollInterval: ""
window: ""
startGrace: ""

log:
  level: info
  format: logfmt

# The exporter's configuration file. KEDA and SQS need none. It goes into a
# ConfigMap, so name credentials by file.
config: {}
# Existing Secrets. Each key appears as /etc/keda-backlog-exporter/secrets/<secret>/<key>.
credentialSecrets: []

# TLS and basic auth. The Secret holds a Prometheus web configuration under key,
# and any certificates that it names by relative path. Probes then move to a
# plain port of their own.
webConfig:
  existingSecret: ""
  key: web-config.yaml

rbac:
  create: true
  # Lets the exporter get ConfigMaps by name, to find a queue behind queueURLFromEnv and the like.
  readConfigMaps: true

serviceAccount:
  create: true
  name: ""
  # For IRSA: eks.amazonaws.com/role-arn.
  annotations: {}

# Replicas need no leader. With more than one, they get a disruption budget and
# are spread over nodes. Each polls the brokers for itself.
replicaCount: 1
podDisruptionBudget:
  enabled: true
  maxUnavailable: 1

# GOMEMLIMIT is set to 90% of the memory limit, unless extraEnv sets it.
resources:
  requests:
    cpu: 50m
    memory: 128Mi
  limits:
    memory: 256Mi

podAnnotations: {}
podLabels: {}
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  seccompProfile:
    type: RuntimeDefault
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]
nodeSelector:
  kubernetes.io/os: linux
tolerations: []
affinity: {}
topologySpreadConstraints: []
priorityClassName: ""

extraArgs: []
extraEnv: []
extraVolumes: []
extraVolumeMounts: []
extraManifests: []

service:
  type: ClusterIP
  port: 9877
  annotations: {}

networkPolicy:
  enabled: false
  # Who may reach the exporter: by default, pods of its own namespace. Add Prometheus if it runs elsewhere.
  from:
    - podSelector: {}
  # Empty leaves egress open. Rules must allow DNS, the API server, KEDA's operator and the brokers.
  egress: []

serviceMonitor:
  enabled: false
  namespace: ""
  # kube-prometheus-stack loads only what is labelled release: <its release>.
  additionalLabels: {}
  interval: 30s
  scrapeTimeout: 10s
  honorLabels: false
  scheme: http
  tlsConfig: {}
  basicAuth: {}
  relabelings: []
  metricRelabelings: []

# The rules cover every exporter in a Prometheus, so enable them in one release only.
prometheusRule:
  enabled: false
  namespace: ""
  additionalLabels: {}
  # The text of a rule file from `keda-backlog-exporter generate`, to use in place
  # of the shipped one: --set-file prometheusRule.file=rules.yaml.
  file: ""
  # Labels for every alert.
  alertLabels: {}
  # Where people can open the runbooks. The exporter serves them under /runbooks.
  runbookBaseURL: ""
  # Turn off for Prometheus before 2.42 and Thanos before 0.34.
  keepFiringFor: true
  # By alert name: enabled, for, keep_firing_for, expr, labels and annotations.
  #   KedaBacklogFlapping: {enabled: false}
  #   KedaBacklogAtCapacity: {for: 15m, labels: {severity: critical}}
  alerts: {}
  # Further rules of your own.
  rules: []

# A ConfigMap for each dashboard, for Grafana's sidecar.
dashboards:
  enabled: false
  namespace: ""
  label: grafana_dashboard
  labelValue: "1"
  annotations: {}
