# ConfigMaps for Grafana's sidecar.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
generatorOptions:
  disableNameSuffixHash: true
  labels:
    grafana_dashboard: "1"
configMapGenerator:
  - name: keda-backlog-exporter-dashboard-fleet
    files: [keda-backlog-fleet.json]
  - name: keda-backlog-exporter-dashboard-scaledjob
    files: [keda-backlog-scaledjob.json]
  - name: keda-backlog-exporter-dashboard-scaledobject
    files: [keda-backlog-scaledobject.json]
  - name: keda-backlog-exporter-dashboard-dead-letters
    files: [keda-backlog-dead-letters.json]
  - name: keda-backlog-exporter-dashboard-exporter
    files: [keda-backlog-exporter.json]
