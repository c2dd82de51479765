//go:build e2e

package rules

import (
	"slices"
	"testing"

	"github.com/prometheus/common/model"

	"keda-backlog-exporter/alerts"
	"keda-backlog-exporter/collector"
	"keda-backlog-exporter/internal/assess"
	"keda-backlog-exporter/internal/workload"
	"keda-backlog-exporter/test/lab"
)

// incident is when each fault holds. Its alert is resolved two minutes later.
var incident = span{10, 70}

const resolved = 72

// A fault brings about one alert.
type fault struct {
	firing
	stage func(r *replica, during span)
	// brief is the longest that the fault can last unannounced, in minutes.
	brief       float64
	description string
	ignore      []string
}

const numbers = "\nBacklog: 412. Slots working: 20 of at most 20."

func verdictFault(alert string, reason assess.Reason, wait float64) fault {
	definition := reason.Definition()
	return fault{
		firing: firing{alert, ofThumbnails, span{incident.from + wait, resolved}},
		stage:  func(r *replica, during span) { r.thumbnails().verdict(during, reason) },
		brief:  wait,
		description: "ScaledJob payments/thumbnails: " + definition.Meaning + numbers +
			"\nFirst step: " + definition.Action + " " + definition.Avoid,
	}
}

func (f fault) ignoring(others ...string) fault {
	f.ignore = others
	return f
}

// rising counts one up in every minute of the span, and keeps the total afterwards.
func rising(s subject, during span, metric *collector.Metric, pairs ...string) {
	s.ramp(during, metric, 1, 1, pairs...)
	s.set(span{during.to, always.to}, metric, during.to-during.from, pairs...)
}

var faults = []fault{
	verdictFault(alerts.TriggerFailing, assess.TriggerFailing, 0.5),
	verdictFault(alerts.JobsFailing, assess.JobsFailing, 1),
	verdictFault(alerts.Fallback, assess.Fallback, 1),
	verdictFault(alerts.AtCapacity, assess.AtCapacity, 1),
	verdictFault(alerts.Starved, assess.Starved, 1),
	verdictFault(alerts.BelowActivation, assess.BelowActivation, 1),
	verdictFault(alerts.Flapping, assess.Flapping, 1),
	verdictFault(alerts.OverScaling, assess.OverScaling, 1),
	verdictFault(alerts.NoProgress, assess.NoProgress, 1).ignoring(alerts.StallPersists),
	verdictFault(alerts.StallPersists, assess.NoProgress, 20).ignoring(alerts.NoProgress),
	verdictFault(alerts.PausedWithBacklog, assess.Paused, 30),
	{
		firing: firing{alerts.WorkStalled, ofThumbnails, span{10.5, resolved}}, brief: 0.5,
		stage: func(r *replica, during span) {
			w := r.thumbnails()
			w.stick(during, 18, workload.StuckImagePull)
			w.set(during, collector.Growth, 0.5)
			w.set(during, collector.LastSuccess, -3.5*60)
			w.set(during, collector.LastRollout, -4.5*60)
		},
		description: `ScaledJob payments/thumbnails: Slots are held by Jobs or replicas that do no work. 18 stuck: the image cannot be pulled.
Backlog: 412 (+30.0 a minute). Slots working: 2 of at most 20. Last success: 14m 0s ago. Last rollout: 15m 0s ago.
First step: Roll the image back, or fix its name or pull secret. Do not raise the maximum: new slots will stick in the same way.`,
	},
	{
		firing: firing{alerts.SlotsStuck, ofThumbnails, span{11.5, resolved}}, brief: 1.5,
		stage: func(r *replica, during span) {
			r.thumbnails().stick(during, 3, workload.StuckSuspended)
			r.thumbnails().verdict(during, assess.Healthy)
		},
		description: `ScaledJob payments/thumbnails: Slots are held by Jobs or replicas that do no work. 3 stuck: the Job is suspended.
Backlog: 412. Slots working: 17 of at most 20.
First step: Resume or delete the suspended Jobs. Do not raise the maximum: new slots will stick in the same way.`,
	},
	{
		firing: firing{alerts.DeadLettersArriving, ofItsDLQ, span{11.5, resolved}}, brief: 1.5, ignore: []string{alerts.DeadLettersRemain},
		stage: func(r *replica, during span) { r.thumbnails().ramp(during, collector.DeadLetters, 1, 1, "queue", dlq) },
		description: `Dead-letter queue eu-west-1/123456789012/thumbnails-dlq of ScaledJob payments/thumbnails holds 2, 2 of them new in 10m.
First step: Inspect the dead letters and isolate what produces them. Do not replay them before a fix: they will fail again.`,
	},
	{
		firing: firing{alerts.DeadLettersRemain, ofItsDLQ, span{40, resolved + 1}}, brief: 28, ignore: []string{alerts.DeadLettersArriving},
		stage: func(r *replica, during span) { r.thumbnails().deadLetters(during, 7) },
		description: `Dead-letter queue eu-west-1/123456789012/thumbnails-dlq of ScaledJob payments/thumbnails holds 7.
First step: Decide whether to replay or discard them before they expire. Do not replay them before a fix: they will fail again.`,
	},
	{
		firing: firing{alerts.RolloutInterruptedJobs, ofThumbnails, span{10, 80.5}},
		stage:  func(r *replica, during span) { rising(r.thumbnails(), during, collector.RolloutInterruptions) },
		description: "ScaledJob payments/thumbnails: A spec change deleted running Jobs, about 1 in 10m." + numbers +
			"\nFirst step: Check that their messages were delivered again, and set rollout.strategy: gradual.",
	},
	{
		firing: firing{alerts.QueueUnreadable, ofItsDLQ, span{15, resolved}}, brief: 5,
		stage: func(r *replica, during span) { r.thumbnails().unreadable(during, dlq, workload.StatusDenied) },
		description: `The exporter cannot read queue eu-west-1/123456789012/thumbnails-dlq (denied) of ScaledJob payments/thumbnails. If it is a dead-letter queue, new dead letters page nobody.
First step: Check that the queue exists and that the exporter's identity may read it. Do not read missing numbers as zero.`,
	},
	{
		firing: firing{alerts.SourceLost, labels("source", "sqs"), span{13, resolved}}, brief: 3,
		stage: func(r *replica, during span) {
			r.source("sqs").down(during, workload.StatusTimeout)
			r.source("sqs").unset(during, collector.SourceLastSuccess)
			r.thumbnails().unreadable(during, queue, workload.StatusTimeout)
			r.thumbnails().verdict(during, assess.TriggerFailing)
		},
		description: `The exporter can no longer read sqs (timeout). Workloads whose trigger fails: 1.
First step: Check the source, then the exporter's status page, which says what to mend. Do not read missing numbers as zero.`,
	},
	{
		firing: firing{alerts.OperatorDown, nil, span{12, resolved}}, brief: 2,
		stage: func(r *replica, during span) {
			r.source("keda").down(during, workload.StatusUnreachable)
			r.thumbnails().verdict(during, assess.ScalerStopped)
			r.deploy("billing", "invoices", "finance", queuePath+"invoices-dlq").verdict(during, assess.ScalerStopped)
		},
		description: `The KEDA operator may be down, and then nothing scales. Its metrics cannot be read (unreachable). Workloads no longer polled: 2.
First step: Check that the KEDA operator runs and holds its lease, and read its log. Do not edit the workload to nudge it: a spec change can delete running Jobs.`,
	},
	{
		firing: firing{alerts.NamespaceUnreadable, labels("source", "kubernetes"), span{15, resolved}}, brief: 5,
		stage: func(r *replica, during span) { r.source("kubernetes").set(during, collector.BlindNamespaces, 2) },
		description: `The exporter cannot read all of its namespaces, and faults in them page nobody. Unreadable: 2.
First step: Check the exporter's Role and RoleBinding in each namespace that it watches. Do not read missing numbers as zero.`,
	},
	{
		firing: firing{alerts.SourceNeverSeen, labels("source", "keda"), span{20, resolved}}, brief: 10,
		stage: func(r *replica, during span) {
			r.source("keda").neverSeen(during.to, workload.StatusDisabled)
			r.drop(span{0, during.from}, labels("source", "keda"))
		},
		description: `The exporter cannot read keda (disabled).
First step: Turn on KEDA's metrics, with prometheus.operator.enabled=true in its Helm chart. Do not read missing numbers as zero.`,
	},
	{
		firing: firing{alerts.ExporterDown, nil, span{15, resolved}}, brief: 5,
		stage: func(r *replica, during span) { r.drop(during, nil) },
		description: `No series arrive from keda-backlog-exporter, so stalled work and dead letters page nobody.
First step: Check that its pod runs and that Prometheus lists it as a target. Do not read missing numbers as zero.`,
	},
}

func (f fault) during(when span) func(*replica) { return func(r *replica) { f.stage(r, when) } }

func (f fault) scenarios() []scenario {
	fires := []firing{f.firing}
	all := []scenario{
		{f.alert + " fires and resolves", one(f.during(incident)), fires, f.ignore},
		{f.alert + " fires once for two replicas", replicas(f.during(incident), "a", "b"), fires, f.ignore},
		{f.alert + " outlasts missing data and a warm-up", restarted(f.during(incident), span{45, 49}), fires, f.ignore},
	}
	if f.brief > 0 {
		all = append(all, scenario{f.alert + " is quiet for a blip", one(f.during(span{10, 10 + f.brief})), nil, f.ignore})
	}
	return all
}

func TestEveryAlertHasAFault(t *testing.T) {
	for _, name := range alerts.Names() {
		if !slices.ContainsFunc(faults, func(f fault) bool { return f.alert == name }) {
			t.Errorf("no fault brings about %s", name)
		}
	}
}

func TestEachAlertIsQuietFiresHoldsAndResolves(t *testing.T) {
	var all []scenario
	for _, f := range faults {
		all = append(all, f.scenarios()...)
	}
	testRules(t, program(t, "promtool"), alerts.Defaults(), sideBySide(all))
}

// textTest checks all that an alert says as it starts to fire.
func textTest(of []*replica, f firing, annotations lab.Fields) lab.Fields {
	annotations["summary"] = alerts.All[slices.Index(alerts.Names(), f.alert)].Summary
	return unitTest(f.alert, of, "alert_rule_test", []lab.Fields{{
		"alertname": f.alert, "eval_time": model.Duration(minutes(f.from)),
		"exp_alerts": []lab.Fields{{"exp_labels": f.allLabels(), "exp_annotations": annotations}},
	}})
}

const explainThumbnails = "keda-backlog-exporter explain -n payments scaledjob/thumbnails"

func TestEachAlertGivesCauseNumbersAndFirstStep(t *testing.T) {
	var tests []lab.Fields
	for _, f := range faults {
		annotations := lab.Fields{"description": f.description}
		if f.labels.Equal(ofThumbnails) {
			annotations["explain"] = explainThumbnails
		}
		tests = append(tests, textTest(replicas(f.during(incident), "a", "b"), f.firing, annotations))
	}
	withEachPromtool(t, func(t *testing.T, promtool string) { testRules(t, promtool, alerts.Defaults(), tests) })
}
