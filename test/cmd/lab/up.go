package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"keda-backlog-exporter/alerts"
	"keda-backlog-exporter/internal/human"
	"keda-backlog-exporter/test/cases"
	"keda-backlog-exporter/test/cases/stage"
	"keda-backlog-exporter/test/lab"
)

const banner = `The lab is up, with %d cases. Time runs %d times faster than by default.

  Status page    %s
  Prometheus     %s
  Alertmanager   %s
  KEDA metrics   %s
  Logs           %s

In another terminal:

  . %s
  kubectl get scaledjobs,scaledobjects -A
  keda-backlog-exporter status -A
  keda-backlog-exporter status --exporter-url "$EXPORTER"

Press Ctrl-C to stop it.
`

func up(ctx context.Context) (err error) {
	binary, err := lab.ExporterBinary()
	if err != nil {
		return err
	}
	kubectl, err := lab.Path(ctx, "kubectl")
	if err != nil {
		return err
	}
	l, err := lab.Start(ctx, lab.Options{Parts: lab.Everything})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, l.Stop(err != nil)) }()

	if err := loadRules(ctx, l); err != nil {
		return err
	}
	fleet, err := stage.Prepare(ctx, l)
	if err != nil {
		return err
	}
	exporter, err := l.StartExporter(ctx, lab.ExporterOptions{Args: []string{"--workload-labels=team"}})
	if err != nil {
		return err
	}
	script := filepath.Join(l.Dir, "env.sh")
	if err := os.WriteFile(script, envScript(append(l.Env(), "EXPORTER="+exporter.URL), binary, kubectl), 0o600); err != nil {
		return err
	}
	fleet.Start()
	fmt.Printf(banner, len(cases.All), lab.Speedup, exporter.URL, l.Prometheus.URL, l.Alertmanager.URL,
		l.Operator.MetricsURL, l.Dir, script)
	<-ctx.Done()
	return fleet.Err()
}

// envScript points a shell at the lab's cluster and queues in place of real ones, and puts the programs on its path.
func envScript(env []string, programs ...string) []byte {
	script := []byte("unset AWS_PROFILE AWS_SESSION_TOKEN AWS_ENDPOINT_URL_SQS\n")
	for _, variable := range env {
		if name, value, _ := strings.Cut(variable, "="); name == "KUBECONFIG" || name == "EXPORTER" || strings.HasPrefix(name, "AWS_") {
			script = fmt.Appendf(script, "export %s=%s\n", name, human.Shell(value))
		}
	}
	for _, program := range programs {
		script = fmt.Appendf(script, "export PATH=%s:\"$PATH\"\n", human.Shell(filepath.Dir(program)))
	}
	return script
}

// loadRules loads the shipped alerts, on lab time.
func loadRules(ctx context.Context, l *lab.Lab) error {
	options := alerts.Defaults()
	options.Speedup = lab.Speedup
	rules, err := alerts.Rules(options)
	if err != nil {
		return err
	}
	path := filepath.Join(l.Dir, "rules.yml")
	if err := os.WriteFile(path, rules, 0o600); err != nil {
		return err
	}
	return l.Prometheus.SetRuleFiles(ctx, path)
}
