module keda-backlog-exporter/test/tools/prometheus-operator

go 1.26.8

// Nothing is built from this module: the tests read its CRDs.
require github.com/prometheus-operator/prometheus-operator v0.93.0
