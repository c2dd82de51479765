// Command render writes the plain manifests under deploy/manifests from the Helm chart.
package main

import (
	"context"
	"log"
	"os"

	"keda-backlog-exporter/test/e2e/install/chart"
	"keda-backlog-exporter/test/lab"
)

const (
	header    = "# Generated from the Helm chart by `make generate`. Change it with kustomize, not here.\n"
	namespace = "keda-backlog"
)

func main() {
	log.SetFlags(0)
	render("exporter/exporter.yaml", "")
	render("prometheus-operator/monitoring.yaml", "{serviceMonitor: {enabled: true}, prometheusRule: {enabled: true}}",
		"--show-only=templates/servicemonitor.yaml", "--show-only=templates/prometheusrule.yaml")
}

func render(file, values string, args ...string) {
	manifests, err := chart.Render(context.Background(), namespace, values, args...)
	if err == nil {
		err = os.WriteFile(lab.RepoPath("deploy", "manifests", file), []byte(header+manifests), 0o644)
	}
	if err != nil {
		log.Fatal("render: ", err)
	}
}
