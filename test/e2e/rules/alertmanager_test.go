//go:build e2e

package rules

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/common/model"

	"keda-backlog-exporter/alerts"
	"keda-backlog-exporter/test/e2e/rules/example"
	"keda-backlog-exporter/test/lab"
)

func TestAmtoolAcceptsTheExample(t *testing.T) {
	run(t, lab.RepoPath("deploy", "alertmanager"), program(t, "amtool"), "check-config", "alertmanager.yml")
}

func startExample(t *testing.T) *lab.AlertmanagerServer {
	t.Helper()
	options := lab.Options{Parts: lab.Alertmanager}
	lab.Must(t, example.Install(t.TempDir(), example.Options(), &options))
	return lab.New(t, options).Alertmanager
}

func send(t *testing.T, to *lab.AlertmanagerServer, all ...model.Alert) {
	t.Helper()
	body, err := json.Marshal(all)
	lab.Must(t, err)
	request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, to.URL+"/api/v2/alerts", bytes.NewReader(body))
	lab.Must(t, err)
	request.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultClient.Do(request)
	lab.Must(t, err)
	lab.Must(t, response.Body.Close())
	if response.StatusCode != http.StatusOK {
		t.Fatalf("Alertmanager answered %s", response.Status)
	}
}

func alert(name string, of model.LabelSet, pairs ...string) model.Alert {
	return model.Alert{Labels: firing{alert: name, labels: of.Merge(labels(pairs...))}.allLabels()}
}

// deliveries describes each webhook call as its receiver and its alerts.
func deliveries(from *lab.AlertmanagerServer) (all []string) {
	for _, n := range from.Notifications() {
		if n.Path == example.MessagePath {
			continue
		}
		var names []string
		for _, a := range n.Alerts {
			l := a.Labels
			names = append(names, strings.Join(strings.Fields(strings.TrimPrefix(l["alertname"], "KedaBacklog")+" "+l["cluster"]+" "+l["workload"]+" "+l["queue"]+" "+l["source"]), " "))
		}
		slices.Sort(names)
		all = append(all, n.Receiver+": "+strings.Join(names, " + "))
	}
	slices.Sort(all)
	return all
}

func TestTheExampleRoutesGroupsAndInhibits(t *testing.T) {
	t.Parallel()
	server := startExample(t)
	send(t, server,
		alert(alerts.JobsFailing, ofThumbnails),
		alert(alerts.DeadLettersArriving, ofThumbnails, "queue", "own"),
		alert(alerts.SlotsStuck, ofThumbnails),
		alert(alerts.SlotsStuck, ofThumbnails, "workload", "neighbour"),
		alert(alerts.SlotsStuck, ofThumbnails, "cluster", "west"),
		alert(alerts.WorkStalled, ofThumbnails, "workload", "refunds", "team", "payments"),
		alert(alerts.PausedWithBacklog, ofThumbnails, "workload", "resting"),
		alert(alerts.DeadLettersArriving, nil, "queue", "shared", "team", "payments"),
		alert(alerts.DeadLettersRemain, nil, "queue", "shared", "team", "payments"),
		alert(alerts.DeadLettersRemain, nil, "queue", "old"),
		alert(alerts.OperatorDown, nil),
		alert(alerts.SourceNeverSeen, nil, "source", "sqs"),
	)
	want := []string{
		"nobody: PausedWithBacklog resting",
		"pages: DeadLettersArriving thumbnails own + JobsFailing thumbnails",
		"pages: OperatorDown",
		"payments-pages: DeadLettersArriving shared",
		"payments-pages: WorkStalled refunds",
		"tickets: DeadLettersRemain old",
		"tickets: SlotsStuck neighbour",
		"tickets: SlotsStuck west thumbnails",
		"tickets: SourceNeverSeen sqs",
	}
	delivered := func() error {
		if got := deliveries(server); !slices.Equal(got, want) {
			return fmt.Errorf("got\n%s\nwant\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
		}
		return nil
	}
	lab.Eventually(t, time.Minute, delivered)
	lab.Consistently(t, 3*time.Second, delivered)
}

func TestTheTemplateWordsAPageAndItsEnd(t *testing.T) {
	t.Parallel()
	server := startExample(t)
	page := alert(alerts.WorkStalled, ofThumbnails)
	page.Annotations = labels(
		"summary", "Messages wait.", "description", "Cause {{ .Status }}.\nFirst step: roll back.",
		"explain", explainThumbnails, "runbook_url", "http://localhost:9877/runbooks/KedaBacklogWorkStalled.md",
	)
	expect := func(title, text string) {
		t.Helper()
		lab.Eventually(t, time.Minute, func() error {
			err := errors.New("no message came")
			for _, n := range server.Notifications() {
				var message struct {
					Attachments []struct{ Title, Text string }
				}
				lab.Must(t, json.Unmarshal(n.Body, &message))
				for _, got := range message.Attachments {
					if got.Title == title && got.Text == text {
						return nil
					}
					err = fmt.Errorf("got %q, want %q and %q", got, title, text)
				}
			}
			return err
		})
	}

	send(t, server, page)
	expect("[FIRING] payments/thumbnails: Messages wait.", `Cause {{ .Status }}.
First step: roll back.
Evidence: keda-backlog-exporter explain -n payments scaledjob/thumbnails
Runbook: http://localhost:9877/runbooks/KedaBacklogWorkStalled.md
`)
	page.EndsAt = time.Now()
	send(t, server, page)
	expect("[RESOLVED] payments/thumbnails: Messages wait.", "Resolved: KedaBacklogWorkStalled\n")
}
