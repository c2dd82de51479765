//go:build e2e

package fleet

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"keda-backlog-exporter/alerts"
	"keda-backlog-exporter/test/cases"
	"keda-backlog-exporter/test/e2e/rules/example"
	"keda-backlog-exporter/test/lab"
)

func init() {
	beforeLab = append(beforeLab, func(dir string, options *lab.Options) error {
		rules := example.Options()
		rules.For = map[string]time.Duration{
			// The default waits of these would outlast the run.
			alerts.PausedWithBacklog: 10 * time.Minute, alerts.StallPersists: 10 * time.Minute,
			// Prometheus is up well before the exporter.
			alerts.ExporterDown: 30 * time.Minute,
		}
		return example.Install(dir, rules, options)
	})
}

// delivered returns the alerts for a namespace that reached the webhook, oldest first, repeats included.
func delivered(namespace string) []lab.Alert {
	return slices.DeleteFunc(fleet.Lab.Alertmanager.Alerts(), func(a lab.Alert) bool { return a.Labels["namespace"] != namespace })
}

func awaitAlert(t *testing.T, namespace, name, status string) (alert lab.Alert) {
	t.Helper()
	lab.Eventually(t, runLimit, func() error {
		for _, alert = range delivered(namespace) {
			if alert.Labels["alertname"] == name && alert.Status == status {
				return nil
			}
		}
		return fmt.Errorf("%s did not arrive as %s; the webhook has %v", name, status, delivered(namespace))
	})
	return alert
}

func TestEachCaseReachesTheWebhookAsItsAlert(t *testing.T) {
	t.Parallel()
	for _, c := range cases.All {
		t.Run(c.ID, func(t *testing.T) {
			t.Parallel()
			want := example.Expected(c)
			for _, name := range want {
				a := awaitAlert(t, c.Namespace, name, "firing")
				t.Log(a.Annotations["description"])
				if a.Labels["workload"] != c.Name || a.Labels["workload_kind"] != c.Kind || a.Labels["team"] != c.Team {
					t.Errorf("%s has the labels %v", name, a.Labels)
				}
				for _, part := range []string{c.Namespace + "/" + c.Name, "First step: "} {
					if !strings.Contains(a.Annotations["description"], part) {
						t.Errorf("the text of %s lacks %q", name, part)
					}
				}
			}
			if c.Fixed {
				awaitAlert(t, c.Namespace, want[0], "resolved")
			}

			awaitSettled(t)
			starts := map[string]time.Time{}
			for _, a := range delivered(c.Namespace) {
				name := a.Labels["alertname"]
				if first, ok := starts[name]; ok && !first.Equal(a.StartsAt) {
					t.Errorf("%s fired twice", name)
				}
				starts[name] = a.StartsAt
				if !example.Allowed(c, name) {
					t.Errorf("unexpected %s: %s", name, a.Annotations["description"])
				}
			}
		})
	}
}

func TestNothingAlertsForTheWholeCluster(t *testing.T) {
	t.Parallel()
	awaitSettled(t)
	for _, a := range delivered("") {
		t.Errorf("unexpected %s: %s", a.Labels["alertname"], a.Annotations["description"])
	}
}

func TestOnePoisonMessagePagesWithWorkloadAndQueue(t *testing.T) {
	t.Parallel()
	w := lab.Workload{Namespace: "one-poison", Name: "worker", Max: 2, Worker: lab.Worker{Mode: lab.Succeed, Work: 100 * time.Millisecond}}
	deadLetters, err := fleet.Lab.SQS.CreateQueue(t.Context(), w.Namespace+"-dlq", lab.QueueOptions{})
	lab.Must(t, err)
	queue := deployOnQueue(t, w, lab.QueueOptions{DeadLetter: deadLetters, MaxReceives: 1})
	path := lab.Region + "/" + lab.Account + "/" + deadLetters.Name
	// What is in the queue when Prometheus first sees it is not new.
	lab.Eventually(t, reachWithin, func() error {
		samples, err := fleet.Lab.Prometheus.Query(t.Context(), fmt.Sprintf("keda_backlog_dead_letter_messages{queue=%q} offset 4s", path))
		return errors.Join(err, samples.Expect(0, "keda_backlog_dead_letter_messages"))
	})

	lab.Must(t, queue.SendBodies(t.Context(), lab.Poison))
	page := awaitAlert(t, w.Namespace, alerts.DeadLettersArriving, "firing")
	if page.Labels["workload"] != w.Name || page.Labels["queue"] != path || page.Labels["severity"] != "critical" {
		t.Errorf("the page has the labels %v", page.Labels)
	}
	if want := "Dead-letter queue " + path + " of ScaledJob one-poison/worker holds 1, 1 of them new"; !strings.HasPrefix(page.Annotations["description"], want) {
		t.Errorf("the page says %q, want %q", page.Annotations["description"], want)
	}
}
