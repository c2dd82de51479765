apiVersion: v2
name: keda-backlog-exporter
description: Says whether each KEDA workload keeps up with its queue, and why not.
type: application
version: 0.1.0
# The tag of the image that `make image` builds.
appVersion: dev
kubeVersion: ">=1.25.0-0"
keywords: [keda, prometheus, exporter, queue]
