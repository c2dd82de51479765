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
	{"dead letters denied", testDeadLettersDenied},
}

var lostSQS = labels{"alertname": alerts.SourceLost, "source": "sqs"}

func sqsError(status int, code string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/x-amz-json-1.0")
		w.WriteHeader(status)
		fmt.Fprintf(w, `{"__type": "com.amazonaws.sqs#%s", "message": "refused"}`, code)
	}
}

// intercepted changes what SQS tells the exporter about the queues whose names start so.
func (s *scene) intercepted(name string, answer http.HandlerFunc) breakage {
	var undo func()
	return breakage{func() { undo = s.SQS.Intercept(lab.ExporterAccessKey, name, answer) }, func() { undo() }}
}

func onSQS(t *testing.T, l *lab.Lab) *broker {
	s, ctx := newScene(t, l), t.Context()
	answering := func(answer http.HandlerFunc) breakage { return s.intercepted(s.queue.Name, answer) }
	return &broker{
		scene: s, source: "sqs", path: s.queue.Label, missing: workload.StatusNotFound, unrouted: is(0, routed),
		refused:    answering(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }),
		hung:       answering(lab.NeverAnswer),
		throttling: answering(sqsError(http.StatusBadRequest, "RequestThrottled")),
		expired:    answering(sqsError(http.StatusForbidden, "ExpiredToken")),
		deleted: breakage{func() { lab.Must(t, s.queue.Delete(ctx)) }, func() {
			must(l.SQS.CreateQueue(ctx, s.queue.Name, lab.QueueOptions{DeadLetter: s.dead}))(t)
			lab.Must(t, s.queue.Send(ctx, held))
			for range held {
				must(s.queue.Receive(ctx))(t)
			}
		}},
		put: func(name string, count int) string {
			queue := must(l.SQS.CreateQueue(ctx, name, lab.QueueOptions{}))(t)
			lab.Must(t, queue.Send(ctx, count))
			return queue.Label
		},
		route: func(name string) {
			policy := ""
			if name != "" {
				policy = fmt.Sprintf(`{"deadLetterTargetArn": "arn:aws:sqs:%s:%s:%s", "maxReceiveCount": "5"}`, lab.Region, lab.Account, name)
			}
			must(l.SQS.Client.SetQueueAttributes(ctx, &sqs.SetQueueAttributesInput{QueueUrl: &s.queue.URL, Attributes: map[string]string{"RedrivePolicy": policy}}))(t)
		},
	}
}

func testDeadLettersDenied(t *testing.T, l *lab.Lab) {
	s := newScene(t, l)
	s.start(lab.ExporterOptions{})
	seen := all(
		is(0, queueUp, "queue", s.dead.Label, "reason", "denied"), absent(deadLetters),
		is(1, sourceUp, "source", "sqs"), is(held, queueMessages, "state", "in_flight"), s.up("kubernetes", "keda"))
	denial := s.intercepted(s.dead.Name, sqsError(http.StatusForbidden, "AccessDenied"))
	s.survive(fault{inject: denial.inject, heal: denial.heal, seen: seen, alert: labels{"alertname": alerts.QueueUnreadable, "queue": s.dead.Label}})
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
