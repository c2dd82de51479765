// Package chart runs the pinned Helm on the project's chart.
package chart

import (
	"bytes"
	"context"
	"fmt"
	"os/exec"
	"strings"

	"keda-backlog-exporter/test/lab"
)

// Name is the chart's, and so that of a release's objects if the release has it too.
const Name = "keda-backlog-exporter"

// Dir returns the chart's folder.
func Dir() string { return lab.RepoPath("deploy", "helm", Name) }

// Helm runs helm with the values, as YAML, and returns its standard output.
func Helm(ctx context.Context, values string, args ...string) (string, error) {
	path, err := lab.Path(ctx, "helm")
	if err != nil {
		return "", err
	}
	if values != "" {
		args = append(args, "--values=-")
	}
	var complaints bytes.Buffer
	helm := exec.CommandContext(ctx, path, args...)
	helm.Stdin, helm.Stderr = strings.NewReader(values), &complaints
	out, err := helm.Output()
	if err != nil {
		return "", fmt.Errorf("helm %s: %w: %s%s", args[0], err, &complaints, out)
	}
	return string(out), nil
}

// Render returns the manifests of a release. It contacts no cluster.
func Render(ctx context.Context, namespace, values string, args ...string) (string, error) {
	return Helm(ctx, values, append([]string{"template", Name, Dir(), "--namespace=" + namespace}, args...)...)
}

// Install installs or upgrades a release on the lab, and returns a kubeconfig that acts as its ServiceAccount.
func Install(ctx context.Context, l *lab.Lab, namespace, values string) (kubeconfig string, err error) {
	_, err = Helm(ctx, values, "upgrade", "--install", Name, Dir(), "--namespace="+namespace, "--create-namespace", "--kubeconfig="+l.Kubeconfig)
	if err != nil {
		return "", err
	}
	return l.ServiceAccountKubeconfig(ctx, namespace, Name)
}
