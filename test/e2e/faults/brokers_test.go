//go:build e2e

package faults

import (
	"errors"
	"fmt"
	"maps"
	"net/http"
	"testing"
	"time"

	"sigs.k8s.io/yaml"

	"keda-backlog-exporter/alerts"
	"keda-backlog-exporter/internal/workload"
	"keda-backlog-exporter/test/lab"
)

// brokerTrials puts every broker through every fault, the slowest faults first.
func brokerTrials() (trials []trial) {
	for _, f := range []struct {
		name string
		run  func(*broker)
	}{
		{"queue deleted", (*broker).surviveDeletion},
		{"hung", func(b *broker) { b.surviveOutage(b.hung, workload.StatusTimeout) }},
		{"refused", func(b *broker) { b.surviveOutage(b.refused, workload.StatusUnreachable) }},
		{"throttling", func(b *broker) { b.surviveOutage(b.throttling, workload.StatusThrottled) }},
		{"credentials expired", func(b *broker) { b.surviveOutage(b.expired, workload.StatusDenied) }},
		{"route changed", (*broker).followRoute},
	} {
		for name, stage := range map[string]func(*testing.T, *lab.Lab) *broker{
			"SQS": onSQS, "RabbitMQ": onRabbitMQ, "Azure": onAzureQueue, "scaler": onExternalScaler, "PromQL": onPromQL, "Container Apps": onContainerApps,
		} {
			trials = append(trials, trial{name + " " + f.name, func(t *testing.T, l *lab.Lab) {
				b := stage(t, l)
				b.start(b.options)
				f.run(b)
			}})
		}
	}
	return trials
}

// A broker is a scene whose workload is deployed on one kind of broker, and the ways to break it.
type broker struct {
	*scene
	options lab.ExporterOptions

	// source is what the four outages take down, for the exporter alone.
	source                             string
	refused, hung, throttling, expired breakage

	// path is the label of the workload's queue, and missing its status while it is deleted.
	path    string
	missing workload.Reason
	deleted breakage
	// unreported means that no error of KEDA's tells of the deletion.
	unreported bool

	// put adds messages to a queue, which it makes if need be, and returns its label.
	put func(name string, count int) string
	// route sends dead letters to a queue, or given no name to none, after which unrouted holds.
	route    func(name string)
	unrouted check
}

type breakage struct{ inject, heal func() }

// routed says whether a queue has a dead-letter queue, where the broker can tell.
const routed = "keda_backlog_dead_letter_queue_configured"

// KEDA or the queue still gives the backlog, and a Job that ends meanwhile is counted once.
func (b *broker) surviveOutage(outage breakage, reason workload.Reason) {
	seen := all(down(b.source, reason), b.upBut(b.source))
	if b.source != containerApps {
		seen = all(seen, is(0, queueUp, "queue", b.path, "reason", string(reason)))
	}
	b.survive(fault{
		inject: outage.inject, heal: outage.heal, seen: seen, meanwhile: b.finishJob,
		alert: labels{"alertname": alerts.SourceLost, "source": b.source},
	})
}

// KEDA goes on exporting the last value that it read, or 0. A missing queue is no fault of any source.
func (b *broker) surviveDeletion() {
	seen := all(is(0, queueUp, "queue", b.path, "reason", string(b.missing)), absent(messages), absent(queueMessages), b.countIsRight)
	for source := range b.sources {
		seen = all(seen, is(1, sourceUp, "source", source))
	}
	alert := labels{"alertname": alerts.QueueUnreadable, "queue": b.path}
	if !b.unreported {
		seen = all(seen, absent(triggerValue), b.up("kubernetes"), is(1, verdict, "reason", "trigger_failing"))
		alert = labels{"alertname": alerts.TriggerFailing, "workload": b.workload.Name}
	}
	b.survive(fault{inject: b.deleted.inject, seen: seen, alert: alert, heal: func() {
		b.shifting = true
		b.deleted.heal()
	}})
}

// What the other queue already holds is not new, so nothing pages until one more arrives.
func (b *broker) followRoute() {
	onlyOwnQueue := func(samples lab.Samples) error { return samples.Expect(1, queueUp) }
	b.route("")
	b.within(noticeWithin, all(b.unrouted, onlyOwnQueue, absent(deadLetters), is(held, messages)))

	name := b.workload.Namespace + "-second"
	second := b.put(name, 1)
	b.route(name)
	b.within(noticeWithin, all(is(1, routed), is(1, deadLetters), is(1, deadLetters, "queue", second)))
	b.awaitPrometheus(deadLetters, 1)
	// Longer than the exporter takes to believe a rise.
	for end := time.Now().Add(lab.Window / 4); time.Now().Before(end); time.Sleep(lab.PollInterval) {
		o := b.observers[0]
		pending, err := monitoring.Prometheus.Query(b.t.Context(), fmt.Sprintf("ALERTS{cluster=%q}", o.cluster))
		lab.Must(b.t, errors.Join(err, pending.ExpectAbsent("ALERTS", "alertname", alerts.DeadLettersArriving), b.scrape(o).ExpectAbsent(verdict, "reason", "poison_messages")))
	}
	b.put(name, 1)
	b.awaitAlert("firing", labels{"alertname": alerts.DeadLettersArriving, "queue": second})
	b.expectAlerts(alerts.DeadLettersArriving)
}

// newBroker is for a broker whose dead-letter queue is named by an annotation, unless the caller says otherwise.
func newBroker(t *testing.T, l *lab.Lab, source string) *broker {
	t.Helper()
	b := &broker{scene: bareScene(t, l), source: source, missing: workload.StatusNotFound, unrouted: absent(routed)}
	b.route = func(name string) {
		b.annotate(name)
		b.deploy()
	}
	return b
}

func (b *broker) annotate(deadLetterQueue string) {
	b.workload.Annotations[workload.AnnotationDeadLetterQueue] = deadLetterQueue
	maps.DeleteFunc(b.workload.Annotations, func(_, value string) bool { return value == "" })
}

// stock makes the workload's queue, named as the scene is, and its dead-letter queue. The source reads both.
func (b *broker) stock(source string, remove func()) {
	name := b.workload.Namespace
	b.deleted = breakage{remove, func() { b.path = b.put(name, held) }}
	b.deleted.heal()
	b.sources[source] = all(is(1, queueUp, "queue", b.path), is(held, messages), is(0, deadLetters, "queue", b.put(name+"-dead", 0)))
	b.route(name + "-dead")
}

// behind takes three of the outages from a gate.
func (b *broker) behind(g *gate, throttle http.HandlerFunc) {
	b.refused, b.hung = breakage{g.refuse, g.listen}, breakage{g.hang, g.flow}
	b.throttling = breakage{func() { g.answerWith(throttle) }, g.pass}
}

func tooManyRequests(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Retry-After", "2")
	w.WriteHeader(http.StatusTooManyRequests)
}

func configured(t *testing.T, settings lab.Fields) lab.ExporterOptions {
	t.Helper()
	return lab.ExporterOptions{Args: []string{"--config.file=" + writeFile(t, t.TempDir(), "config.yml", string(must(yaml.Marshal(settings))(t)))}}
}
