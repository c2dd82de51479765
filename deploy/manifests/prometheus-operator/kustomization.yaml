# The exporter, with a ServiceMonitor and the alerts.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../exporter
  - monitoring.yaml
