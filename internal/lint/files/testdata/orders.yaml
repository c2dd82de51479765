# A ScaledJob with several faults, among objects of other kinds.
apiVersion: v1
kind: ConfigMap
metadata:
  name: settings
data:
  greeting: "Hello, {{ .Name }}"
---
apiVersion: keda.sh/v1alpha1
kind: ScaledJob
metadata:
  name: orders
  namespace: shop
spec:
  scalingStrategy:
    strategy: accurate
  jobTargetRef:
    activeDeadlineSeconds: 600
    backoffLimit: 0
    template:
      spec:
        containers:
        - name: worker
          image: orders:v1
          resources:
            requests: {cpu: 500m, memory: 1Gi}
  triggers:
  - type: aws-sqs-queue
    metadata:
      queueURL: orders
      awsRegion: eu-west-1
      queueLength: "1"
