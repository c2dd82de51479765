//go:build e2e

package faults

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/sqs"

	"keda-backlog-exporter/alerts"
	"keda-backlog-exporter/internal/workload"
	"keda-backlog-exporter/test/lab"
)

var sqsTrials = []trial{
	{"no AWS credentials", testNoCredentials},
	{"SQS refused", sqsOutage(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }, workload.StatusUnreachable)},
	{"SQS hung", sqsOutage(lab.NeverAnswer, workload.StatusTimeout)},
	{"SQS throttling", sqsOutage(sqsError(http.StatusBadRequest, "RequestThrottled"), workload.StatusThrottled)},
	{"SQS credentials expired", sqsOutage(sqsError(http.StatusForbidden, "ExpiredToken"), workload.StatusDenied)},
	{"dead letters denied", testDeadLettersDenied},
	{"queue deleted", testQueueDeleted},
	{"redrive changed", testRedriveChanged},
}

var lostSQS = labels{"alertname": alerts.SourceLost, "source": "sqs"}

func sqsError(status int, code string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/x-amz-json-1.0")
		w.WriteHeader(status)
		fmt.Fprintf(w, `{"__type": "com.amazonaws.sqs#%s", "message": "refused"}`, code)
	}
}

// intercepted is a fault in what SQS tells the exporter about the queues whose names start so.
func (s *scene) intercepted(name string, answer http.HandlerFunc, seen check, alert labels) fault {
	var undo func()
	return fault{
		inject: func() { undo = s.SQS.Intercept(lab.ExporterAccessKey, name, answer) },
		heal:   func() { undo() }, seen: seen, alert: alert,
	}
}

// KEDA still reads the queue, so the backlog stays.
func sqsOutage(answer http.HandlerFunc, reason workload.Reason) func(*testing.T, *lab.Lab) {
	return func(t *testing.T, l *lab.Lab) {
		s := newScene(t, l)
		s.start(lab.ExporterOptions{})
		seen := all(down("sqs", reason), is(0, queueUp, "queue", s.queue.Label, "reason", string(reason)), s.up("kubernetes", "keda"))
		s.survive(s.intercepted(s.queue.Name, answer, seen, lostSQS))
	}
}

func testDeadLettersDenied(t *testing.T, l *lab.Lab) {
	s := newScene(t, l)
	s.start(lab.ExporterOptions{})
	seen := all(
		is(0, queueUp, "queue", s.dead.Label, "reason", "denied"), absent(deadLetters),
		is(1, sourceUp, "source", "sqs"), is(held, queueMessages, "state", "in_flight"), s.up("kubernetes", "keda"))
	s.survive(s.intercepted(s.dead.Name, sqsError(http.StatusForbidden, "AccessDenied"), seen, labels{"alertname": alerts.QueueUnreadable, "queue": s.dead.Label}))
}

// KEDA goes on exporting the last value that it read.
func testQueueDeleted(t *testing.T, l *lab.Lab) {
	s := newScene(t, l)
	s.start(lab.ExporterOptions{})
	ctx := t.Context()
	s.survive(fault{
		inject: func() { lab.Must(t, s.queue.Delete(ctx)) },
		seen: all(
			is(0, queueUp, "queue", s.queue.Label, "reason", "not_found"), absent(messages), absent(queueMessages), absent(triggerValue),
			is(1, verdict, "reason", "trigger_failing"), is(1, sourceUp, "source", "sqs"), s.up("kubernetes")),
		alert: labels{"alertname": alerts.TriggerFailing, "workload": s.workload.Name},
		heal: func() {
			s.shifting = true
			must(l.SQS.CreateQueue(ctx, s.queue.Name, lab.QueueOptions{DeadLetter: s.dead}))(t)
			lab.Must(t, s.queue.Send(ctx, held))
			for range held {
				must(s.queue.Receive(ctx))(t)
			}
		},
	})
}

func testRedriveChanged(t *testing.T, l *lab.Lab) {
	s := newScene(t, l)
	s.start(lab.ExporterOptions{})
	ctx, old := t.Context(), s.dead
	redrive := func(policy string) {
		must(l.SQS.Client.SetQueueAttributes(ctx, &sqs.SetQueueAttributesInput{QueueUrl: &s.queue.URL, Attributes: map[string]string{"RedrivePolicy": policy}}))(t)
	}
	const configured = "keda_backlog_dead_letter_queue_configured"

	redrive("")
	s.within(noticeWithin, all(is(0, configured), absent(deadLetters), is(held, messages)))

	// What the other queue already holds is not new, so nothing pages until one more arrives.
	s.dead = must(l.SQS.CreateQueue(ctx, old.Name+"_second", lab.QueueOptions{}))(t)
	lab.Must(t, s.dead.Send(ctx, 1))
	redrive(fmt.Sprintf(`{"deadLetterTargetArn": "arn:aws:sqs:%s:%s:%s", "maxReceiveCount": "5"}`, lab.Region, lab.Account, s.dead.Name))
	s.within(noticeWithin, all(is(1, configured), is(1, deadLetters, "queue", s.dead.Label), absent(queueUp, "queue", old.Label)))
	s.awaitPrometheus(deadLetters, 1)
	s.expectAlerts()
	lab.Must(t, s.dead.Send(ctx, 1))
	s.awaitAlert("firing", labels{"alertname": alerts.DeadLettersArriving, "queue": s.dead.Label})
	s.expectAlerts(alerts.DeadLettersArriving)
}

// The lab's environment keeps the SDK from looking for an instance's role.
func testNoCredentials(t *testing.T, l *lab.Lab) {
	s := newScene(t, l)
	s.shifting = true
	s.observe(lab.ExporterOptions{Env: []string{"AWS_ACCESS_KEY_ID=", "AWS_SECRET_ACCESS_KEY=", "AWS_EC2_METADATA_DISABLED=true"}})
	s.within(patience, all(down("sqs", workload.StatusNoCredentials), s.up("kubernetes", "keda")))
	s.expectAdvice("no AWS credentials, so dead letters are unseen")
	s.awaitAlert("firing", labels{"alertname": alerts.SourceNeverSeen, "source": "sqs"})
	s.expectAlerts(alerts.SourceNeverSeen)
}
