# Generated from the Helm chart by `make generate`. Change it with kustomize, not here.
---
# Source: keda-backlog-exporter/templates/serviceaccount.yaml
apiVersion: v1
kind: ServiceAccount
metadata:
  name: "keda-backlog-exporter"
  namespace: "keda-backlog"
  labels:
    app.kubernetes.io/instance: keda-backlog-exporter
    app.kubernetes.io/name: keda-backlog-exporter

---
# Source: keda-backlog-exporter/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: "keda-backlog-exporter"
  labels:
    app.kubernetes.io/instance: keda-backlog-exporter
    app.kubernetes.io/name: keda-backlog-exporter
rules:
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
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get]
  - apiGroups: [keda.sh]
    resources: [clustertriggerauthentications]
    verbs: [list, watch]
  # This names the namespace that KEDA runs in.
  - apiGroups: [apiregistration.k8s.io]
    resources: [apiservices]
    resourceNames: [v1beta1.external.metrics.k8s.io]
    verbs: [get]
---
# Source: keda-backlog-exporter/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: "keda-backlog-exporter"
  labels:
    app.kubernetes.io/instance: keda-backlog-exporter
    app.kubernetes.io/name: keda-backlog-exporter
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: "keda-backlog-exporter"
subjects:
  - kind: ServiceAccount
    name: "keda-backlog-exporter"
    namespace: "keda-backlog"

---
# Source: keda-backlog-exporter/templates/service.yaml
apiVersion: v1
kind: Service
metadata:
  name: "keda-backlog-exporter"
  namespace: "keda-backlog"
  labels:
    app.kubernetes.io/instance: keda-backlog-exporter
    app.kubernetes.io/name: keda-backlog-exporter
spec:
  type: ClusterIP
  selector:
    app.kubernetes.io/name: "keda-backlog-exporter"
    app.kubernetes.io/instance: "keda-backlog-exporter"
  ports:
    - name: http
      port: 9877
      targetPort: http

---
# Source: keda-backlog-exporter/templates/deployment.yaml
apiVersion: apps/v1
kind: Deployment
metadata:
  name: "keda-backlog-exporter"
  namespace: "keda-backlog"
  labels:
    app.kubernetes.io/instance: keda-backlog-exporter
    app.kubernetes.io/name: keda-backlog-exporter
spec:
  replicas: 1
  # The old pod is scraped until the new one has synced, so a rollout leaves no gap.
  strategy:
    type: RollingUpdate
    rollingUpdate:
      maxSurge: 1
      maxUnavailable: 0
  selector:
    matchLabels:
      app.kubernetes.io/name: "keda-backlog-exporter"
      app.kubernetes.io/instance: "keda-backlog-exporter"
  template:
    metadata:
      labels:
        app.kubernetes.io/instance: keda-backlog-exporter
        app.kubernetes.io/name: keda-backlog-exporter
    spec:
      serviceAccountName: "keda-backlog-exporter"
      enableServiceLinks: false
      containers:
        - name: exporter
          image: "localhost/keda-backlog-exporter:dev"
          imagePullPolicy: IfNotPresent
          args:
            - --web.listen-address=:9877
            - --log.format=logfmt
            - --log.level=info
            - --workload-labels=team
          env:
            - name: GOMEMLIMIT
              value: "241591910"
          ports:
            - name: http
              containerPort: 9877
          livenessProbe:
            httpGet:
              path: /healthz
              port: http
            timeoutSeconds: 5
            # A restart loses the window, so a busy node must not cause one.
            failureThreshold: 6
          readinessProbe:
            httpGet:
              path: /readyz
              port: http
            periodSeconds: 5
            timeoutSeconds: 5
          resources:
            limits:
              memory: 256Mi
            requests:
              cpu: 50m
              memory: 128Mi
          securityContext:
            allowPrivilegeEscalation: false
            capabilities:
              drop:
              - ALL
            readOnlyRootFilesystem: true
      nodeSelector:
        kubernetes.io/os: linux
      securityContext:
        fsGroup: 65532
        runAsGroup: 65532
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile:
          type: RuntimeDefault
