# The Namespace is left out, so that deleting these cannot delete a shared one.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - exporter.yaml
