//go:build e2e

package rules

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"keda-backlog-exporter/alerts"
	"keda-backlog-exporter/test/e2e/rules/example"
	"keda-backlog-exporter/test/lab"
)

// history lists each start and end of an alert that reached the webhook.
func history(server *lab.AlertmanagerServer) []string {
	var events []string
	seen := map[string]bool{}
	for _, a := range server.Alerts() {
		event := fmt.Sprint(a.Labels["alertname"], " ", a.Labels["namespace"], " ", a.Status)
		if key := fmt.Sprint(event, a.Labels, a.StartsAt); !seen[key] {
			seen[key], events = true, append(events, event)
		}
	}
	slices.Sort(events)
	return events
}

// The real exporter, Prometheus with honor_labels (the fleet runs without) and Alertmanager.
func TestAlertsOutlastARestartAndADeadOperatorPagesOnce(t *testing.T) {
	ctx := t.Context()
	options := lab.Options{Parts: lab.Cluster | lab.SQS | lab.Prometheus | lab.Alertmanager, Prometheus: lab.PrometheusOptions{HonorLabels: true}}
	rules := example.Options()
	// A new target is first scraped some five real seconds later, which in lab time is an outage.
	rules.For = map[string]time.Duration{alerts.ExporterDown: 30 * time.Minute}
	lab.Must(t, example.Install(t.TempDir(), rules, &options))
	l := lab.New(t, options)

	deploy := func(namespace string, mode lab.Mode, messages int, metadata map[string]string) {
		queue, err := l.SQS.CreateQueue(ctx, namespace, lab.QueueOptions{})
		lab.Must(t, err)
		lab.Must(t, errors.Join(queue.Send(ctx, messages), l.Deploy(ctx, lab.Workload{
			Namespace: namespace, Name: "worker", Max: 2, Worker: lab.Worker{Mode: mode, Queue: queue.Name}, Triggers: []lab.Trigger{queue.Trigger(metadata)},
		})))
	}
	deploy("definite", lab.Unpullable, 10, nil)
	deploy("slow", lab.Succeed, 1, map[string]string{"activationQueueLength": "1"})
	deploy("quiet", lab.Succeed, 0, nil)
	start := func() *lab.Exporter {
		exporter, err := l.StartExporter(ctx, lab.ExporterOptions{})
		lab.Must(t, err)
		return exporter
	}
	var want []string
	asWanted := func() error {
		if got := history(l.Alertmanager); !slices.Equal(got, slices.Sorted(slices.Values(want))) {
			return fmt.Errorf("got %q, want %q", got, want)
		}
		return nil
	}
	expect := func(events ...string) {
		t.Helper()
		want = append(want, events...)
		lab.Eventually(t, 3*lab.Window, asWanted)
	}

	old := []*lab.Exporter{start(), start()}
	expect(alerts.WorkStalled+" definite firing", alerts.BelowActivation+" slow firing")

	// Both replicas go for twice as long as keep_firing_for bridges, and their successor must warm up.
	for _, exporter := range old {
		exporter.Stop()
		lab.Must(t, l.Prometheus.RemoveTarget(ctx, exporter.Addr))
	}
	lab.Consistently(t, 2*rules.KeepFiringFor/lab.Speedup, asWanted)
	start()
	lab.Consistently(t, lab.Window+lab.Window/2, asWanted)

	l.Operator.Kill()
	expect(alerts.OperatorDown + "  firing")
	lab.Consistently(t, lab.Window/2, asWanted)
	lab.Must(t, l.Operator.Start(ctx))
	expect(alerts.OperatorDown + "  resolved")
}
