package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"keda-backlog-exporter/alerts"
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

  export KUBECONFIG=%s
  export PATH=%s:$PATH
  kubectl get scaledjobs,scaledobjects -A
  bin/keda-backlog-exporter status -A --exporter-url=%[3]s

Press Ctrl-C to stop it.
`

func up(ctx context.Context) (err error) {
	if _, err := lab.ExporterBinary(); err != nil {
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
	fleet.Start()
	fmt.Printf(banner, len(cases.All), lab.Speedup, exporter.URL, l.Prometheus.URL, l.Alertmanager.URL,
		l.Operator.MetricsURL, l.Dir, l.Kubeconfig, filepath.Dir(kubectl))
	<-ctx.Done()
	return fleet.Err()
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
