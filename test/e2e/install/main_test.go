//go:build e2e

// Package install tests each way of installing the exporter, and the dashboards on a store with many exporters.
package install

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"testing"
	"time"

	"keda-backlog-exporter/test/lab"
)

// patience is generous, so that a busy machine passes.
const patience = 90 * time.Second

// cluster is shared by the tests, which each keep to namespaces of their own.
var cluster *lab.Lab

func TestMain(m *testing.M) {
	if err := runSuite(context.Background(), m); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func runSuite(ctx context.Context, m *testing.M) (err error) {
	dir, err := os.MkdirTemp("", "keda-backlog-install-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	audit, err := auditServiceAccounts(dir)
	if err != nil {
		return err
	}
	if cluster, err = lab.Start(ctx, lab.Options{Parts: lab.Cluster | lab.SQS, APIServerArgs: audit}); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, cluster.Stop(err != nil)) }()
	if err := installOperatorCRDs(ctx); err != nil {
		return err
	}
	if m.Run() != 0 {
		return errors.New("the install tests failed")
	}
	return nil
}

// installOperatorCRDs reads them from the Prometheus operator's own module.
func installOperatorCRDs(ctx context.Context) error {
	dir, err := lab.ModuleDir(ctx, "prometheus-operator", "github.com/prometheus-operator/prometheus-operator")
	if err != nil {
		return err
	}
	for _, resource := range []string{"servicemonitors", "prometheusrules"} {
		file := dir + "/example/prometheus-operator-crd/monitoring.coreos.com_" + resource + ".yaml"
		if _, err := cluster.Kubectl(ctx, "apply", "--server-side", "-f", file); err != nil {
			return err
		}
		if _, err := cluster.Kubectl(ctx, "wait", "--for=condition=Established", "-f", file); err != nil {
			return err
		}
	}
	return nil
}

// got returns a value, or fails the test: got(f())(t).
func got[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		lab.Must(t, err)
		return value
	}
}

// run runs a program in a folder, with more variables, and returns all that it prints.
func run(t *testing.T, dir string, env []string, program string, args ...string) string {
	t.Helper()
	command := exec.CommandContext(t.Context(), program, args...)
	command.Dir, command.Env = dir, append(cluster.Env(), env...)
	out, err := command.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", command, err, out)
	}
	return string(bytes.TrimSpace(out))
}
