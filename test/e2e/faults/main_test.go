//go:build e2e

// Package faults breaks what the exporter depends on, and feeds it what a tenant could write.
package faults

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"keda-backlog-exporter/alerts"
	"keda-backlog-exporter/test/e2e/rules/example"
	"keda-backlog-exporter/test/lab"
)

const (
	// noticeWithin is some four times the longest that a source's last word stands, for a loaded machine.
	noticeWithin = 30 * time.Second
	// patience is for whatever also waits on KEDA, a controller or an alert.
	patience = 2 * time.Minute
)

// monitoring is one Prometheus and Alertmanager for every lab. Each exporter is a cluster of its own to them.
var monitoring *lab.Lab

// The brokers that trials share, each with queues of its own.
var (
	rabbit  *lab.RabbitMQ
	azurite *lab.Azurite
)

func TestMain(m *testing.M) {
	code, err := run(m)
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		code = 1
	}
	os.Exit(code)
}

func run(m *testing.M) (int, error) {
	dir, err := os.MkdirTemp("", "keda-backlog-rules-")
	if err != nil {
		return 0, err
	}
	defer os.RemoveAll(dir)
	path := filepath.Join(dir, "rules.yaml")
	rules, err := alerts.Rules(example.Options())
	if err = errors.Join(err, os.WriteFile(path, rules, 0o600)); err != nil {
		return 0, err
	}
	monitoring, err = lab.Start(context.Background(), lab.Options{
		Parts: lab.Prometheus | lab.Alertmanager, Prometheus: lab.PrometheusOptions{RuleFiles: []string{path}},
	})
	if err != nil {
		return 0, err
	}
	// They start before any trial, which their installation and start would slow.
	if rabbit, err = monitoring.StartRabbitMQ(monitoring.Context(), lab.RabbitMQOptions{VHosts: []string{"/"}}); err == nil {
		azurite, err = monitoring.StartAzurite(monitoring.Context())
	}
	if err != nil {
		return 0, errors.Join(err, monitoring.Stop(true))
	}
	code := m.Run()
	return code, monitoring.Stop(code != 0)
}

// A trial is a subtest on a shared lab.
type trial struct {
	name string
	run  func(*testing.T, *lab.Lab)
}

// sideBySide runs trials in order, a few at a time whatever -parallel says: they mostly wait.
func sideBySide(t *testing.T, l *lab.Lab, atOnce int, trials ...[]trial) {
	var running sync.WaitGroup
	turns := make(chan struct{}, atOnce)
	for _, group := range trials {
		for _, next := range group {
			turns <- struct{}{}
			running.Go(func() {
				defer func() { <-turns }()
				t.Run(next.name, func(t *testing.T) { next.run(t, l) })
			})
		}
	}
	running.Wait()
}

// TestOneLab gives each trial a namespace and an exporter, and breaks only what that exporter sees.
func TestOneLab(t *testing.T) {
	t.Parallel()
	sideBySide(t, lab.New(t, lab.Options{Parts: lab.Cluster | lab.SQS}), 12, exporterTrials, apiTrials, sqsTrials, brokerTrials(), kedaTrials, discoveryTrials)
}

func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		lab.Must(t, err)
		return value
	}
}

func writeFile(t *testing.T, dir, name, text string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	lab.Must(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}
