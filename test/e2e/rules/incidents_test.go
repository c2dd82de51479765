//go:build e2e

package rules

import (
	"fmt"
	"testing"

	"keda-backlog-exporter/alerts"
	"keda-backlog-exporter/collector"
	"keda-backlog-exporter/internal/assess"
	"keda-backlog-exporter/internal/workload"
	"keda-backlog-exporter/test/lab"
)

func from(minute float64) span { return span{minute, always.to} }

// staged is a scenario with one replica, staged on its workload thumbnails.
func staged(name string, stage func(w subject), want ...firing) scenario {
	return scenario{name: name, replicas: one(func(r *replica) { stage(r.thumbnails()) }), want: want}
}

func (s scenario) ignoring(names ...string) scenario {
	s.ignore = names
	return s
}

func stalled(during span) firing { return firing{alerts.WorkStalled, ofThumbnails, during} }

func atCapacity(during span) firing { return firing{alerts.AtCapacity, ofThumbnails, during} }

func workloadScenarios() []scenario {
	disagreeing := replicas(func(*replica) {}, "a", "b")
	disagreeing[0].thumbnails().verdict(span{5, 6}, assess.JobsFailing)
	disagreeing[0].thumbnails().stick(span{10, 30}, 20, workload.StuckImagePull)
	disagreeing[1].thumbnails().stick(span{10.5, 30.5}, 20, workload.StuckCrashLoop)

	full := func(during span) func(*replica) {
		return func(r *replica) { r.thumbnails().verdict(during, assess.AtCapacity) }
	}
	neighbour := emptyReplica("neighbour")
	neighbour.target = neighbour.target.Merge(labels("namespace", "other"))
	neighbour.source("kubernetes").set(always, collector.SourceUp, 1)

	displaced := one(full(incident))
	displaced[0].target = displaced[0].target.Merge(labels("team", "platform"))
	displaced[0].thumbnails().unset(always, collector.WorkloadInfo)
	displaced[0].thumbnails().set(always, collector.WorkloadInfo, 1, "exported_team", "checkout")

	return []scenario{
		staged("healthy work is quiet", func(subject) {}),
		staged("a change of cause keeps the timer", func(w subject) {
			w.stick(span{10, 10.5}, 20, workload.StuckImagePull)
			w.stick(span{10.5, 11}, 20, workload.StuckCrashLoop)
			w.verdict(span{11, 20}, assess.JobsNotCreated)
			w.stick(span{20, 30}, 20, workload.StuckOverrun)
		}, stalled(span{10.5, 32})),
		staged("a trigger that fails and then stops is one alert", func(w subject) {
			w.verdict(span{10, 10.5}, assess.TriggerFailing)
			w.verdict(span{10.5, 20}, assess.ScalerStopped)
		}, firing{alerts.TriggerFailing, ofThumbnails, span{10.5, 22}}),
		staged("a few stuck slots only warn", func(w subject) { w.stick(incident, 10, workload.StuckOverrun) },
			firing{alerts.SlotsStuck, ofThumbnails, span{11.5, resolved}}),
		staged("stuck slots page once messages wait", func(w subject) {
			w.stick(incident, 20, workload.StuckOverrun)
			w.backlog(span{0, 30}, 0, 20)
		}, firing{alerts.SlotsStuck, ofThumbnails, span{11.5, resolved}}, stalled(span{30.5, resolved})),
		staged("an unknown backlog is not an empty one", func(w subject) {
			w.stick(incident, 20, workload.StuckImagePull)
			w.unset(always, collector.Messages)
		}, stalled(span{10.5, resolved})),
		staged("unschedulable pods warn first and page later", func(w subject) { w.stick(incident, 20, workload.StuckUnschedulable) },
			firing{alerts.SlotsStuck, ofThumbnails, span{11.5, resolved}}, firing{alerts.StallPersists, ofThumbnails, span{30, resolved}}),
		staged("a fix ends the alert where no backlog can ever be read", func(w subject) {
			w.verdict(always, assess.Unknown)
			w.unset(always, collector.Messages)
			w.stick(span{10, 20}, 20, workload.StuckImagePull)
		}, stalled(span{10.5, 22})),
		staged("a stall that is fixed in warm-up resolves at once", func(w subject) {
			w.stick(span{2, 5}, 20, workload.StuckImagePull)
			w.set(span{0, 10}, collector.WarmingUp, 1)
		}, stalled(span{2.5, 7})),
		staged("messages that nothing works on page even without a cause", func(w subject) {
			w.verdict(incident, assess.Unknown)
			w.slots(incident, 0, 0)
		}, firing{alerts.StallPersists, ofThumbnails, span{30, resolved}}),
		staged("a deleted workload resolves", func(w subject) {
			w.verdict(incident, assess.AtCapacity)
			w.drop(from(20), thumbnails)
		}, atCapacity(span{11, 22})),
		staged("a pause with nothing waiting is quiet", func(w subject) {
			w.verdict(always, assess.Paused)
			w.backlog(always, 0, 0)
		}),
		{name: "replicas that briefly disagree", replicas: disagreeing, want: []firing{stalled(span{10.5, 32.5})}},
		{name: "a restart and warm-up start nothing", replicas: restarted(func(*replica) {}, span{20, 24})},
		{name: "warm-up does not confirm a pending alert", replicas: restarted(full(span{19, 20}), span{20, 20})},
		{name: "a fix during warm-up resolves after it", replicas: restarted(full(span{10, 25}), span{20, 21}), want: []firing{atCapacity(span{11, 33})}},
		{name: "an overlapping rollout", replicas: restarted(full(incident), span{21, 20}), want: []firing{atCapacity(span{11, resolved})}},
		{
			name: "another exporter in the cluster hides no gap", replicas: append(restarted(full(incident), span{20, 40}), neighbour),
			want: []firing{atCapacity(span{11, resolved}), {alerts.ExporterDown, nil, span{25, 42}}},
		},
		{name: "a target's own team label without honor_labels", replicas: displaced, want: []firing{atCapacity(span{11, resolved})}},
	}
}

func sourceScenarios() []scenario {
	oneBlind := replicas(func(*replica) {}, "a", "b")
	oneBlind[0].source("sqs").down(incident, workload.StatusTimeout)
	oneBlind[0].thumbnails().unreadable(incident, dlq, workload.StatusTimeout)
	oneBlind[0].source("kubernetes").set(incident, collector.BlindNamespaces, 1)
	operatorDown := firing{alerts.OperatorDown, nil, span{12, resolved}}
	neverSeen := func(source string) firing { return firing{alerts.SourceNeverSeen, labels("source", source), from(10)} }

	return []scenario{
		{name: "one replica that can read is enough", replicas: oneBlind},
		staged("a stock install with no credentials only warns", func(w subject) {
			w.source("keda").neverSeen(always.to, workload.StatusDisabled)
			w.source("sqs").neverSeen(always.to, workload.StatusNoCredentials)
			w.unreadable(always, queue, workload.StatusNoCredentials)
			w.verdict(always, assess.Unknown)
		}, neverSeen("keda"), neverSeen("sqs")),
		staged("a dead operator pages once though its metrics were never on", func(w subject) {
			w.source("keda").neverSeen(always.to, workload.StatusDisabled)
			w.verdict(incident, assess.ScalerStopped)
		}, neverSeen("keda"), operatorDown),
		staged("an operator that serves metrics and polls nothing pages once", func(w subject) {
			w.verdict(incident, assess.ScalerStopped)
			w.deploy("billing", "invoices", "finance", dlq).verdict(span{10.5, 70}, assess.ScalerStopped)
		}, firing{alerts.OperatorDown, nil, span{12.5, resolved}}),
		staged("a dead API server pages once, and ends no other alert", func(w subject) {
			w.stick(span{2, 80}, 20, workload.StuckImagePull)
			w.source("kubernetes").down(incident, workload.StatusUnreachable)
			w.source("keda").down(span{10.5, 71}, workload.StatusUnreachable)
			w.verdict(incident, assess.Unknown)
			w.unset(incident, collector.Slots)
			w.unset(incident, collector.StuckSlots)
			w.deploy("billing", "invoices", "finance", dlq).verdict(span{12, 70}, assess.ScalerStopped)
		}, stalled(span{2.5, 82}), firing{alerts.SourceLost, labels("source", "kubernetes"), span{13, resolved}}),
		staged("an unreadable namespace warns, and ends none of its alerts", func(w subject) {
			w.verdict(span{2, 80}, assess.AtCapacity)
			w.source("kubernetes").set(incident, collector.BlindNamespaces, 1)
			w.verdict(incident, assess.Unknown)
			w.drop(span{40, 70}, thumbnails)
		}, atCapacity(span{3, 82}), firing{alerts.NamespaceUnreadable, labels("source", "kubernetes"), span{15, resolved}}),
		staged("a hung broker pages once, though the verdicts outlast it", func(w subject) {
			w.source("sqs").down(incident, workload.StatusTimeout)
			for _, stopped := range []subject{w, w.deploy("billing", "invoices", "finance", dlq)} {
				stopped.unreadable(incident, queuePath+string(stopped.identity["workload"]), workload.StatusTimeout)
				stopped.verdict(span{12, 72}, assess.ScalerStopped)
			}
		}, firing{alerts.SourceLost, labels("source", "sqs"), span{13, resolved}}),
		staged("a short broker outage pages nobody afterwards", func(w subject) {
			w.source("sqs").down(span{10, 12.5}, workload.StatusUnreachable)
			w.unreadable(span{10, 12.5}, queue, workload.StatusUnreachable)
			w.verdict(span{11.5, 14.5}, assess.TriggerFailing)
		}),
		staged("a trigger that still fails after a broker outage pages", func(w subject) {
			w.source("sqs").down(span{10, 12.5}, workload.StatusUnreachable)
			w.unreadable(span{10, 12.5}, queue, workload.StatusUnreachable)
			w.verdict(span{11.5, 70}, assess.TriggerFailing)
		}, firing{alerts.TriggerFailing, ofThumbnails, span{15.5, resolved}}),
		staged("an operator's restart pages nobody afterwards", func(w subject) {
			w.source("keda").down(span{10, 12}, workload.StatusUnreachable)
			w.verdict(span{11.5, 13.5}, assess.ScalerStopped)
		}),
		staged("a deleted queue is the trigger's alert alone", func(w subject) {
			w.unreadable(incident, queue, workload.StatusNotFound)
			w.verdict(span{11, 70}, assess.TriggerFailing)
		}, firing{alerts.TriggerFailing, ofThumbnails, span{11.5, resolved}}),
		staged("losing CloudWatch only warns", func(w subject) {
			w.source("cloudwatch").set(always, collector.SourceLastSuccess, 1)
			w.source("cloudwatch").down(always, workload.StatusThrottled)
		}, neverSeen("cloudwatch")),
		staged("a broker that is not configured is no fault", func(w subject) { w.unreadable(always, queue, workload.StatusUnlisted) }),
	}
}

func deadLetterScenarios() []scenario {
	arriving := func(during span, pairs ...string) firing {
		return firing{alerts.DeadLettersArriving, labels(pairs...).Merge(labels("queue", dlq)), during}
	}
	own := func(during span) firing { return firing{alerts.DeadLettersArriving, ofItsDLQ, during} }
	sharedWith := func(namespace, team string) func(subject) {
		return func(w subject) {
			w.deadLetters(from(10), 1)
			w.deploy(namespace, "invoices", team, dlq).deadLetters(from(10), 1)
		}
	}
	staggered := replicas(func(*replica) {}, "a", "b")
	staggered[0].thumbnails().deadLetters(span{10, 11.5}, 1)
	staggered[1].thumbnails().deadLetters(span{10.5, 12}, 1)
	arrivesAt := func(minute float64) func(*replica) {
		return func(r *replica) { r.thumbnails().deadLetters(from(minute), 1) }
	}

	const poison = queue + "-poison"
	poisonQueueFrom := func(minute float64) func(subject) {
		return func(w subject) {
			w.drop(always, labels("queue", dlq))
			w.set(always, collector.TriggerUp, 1, "trigger_index", "0", "trigger_type", "azure-queue")
			w.set(from(minute), collector.QueueUp, 1, "queue", poison, "reason", "ok")
			w.set(from(minute), collector.DeadLetters, 1, "queue", poison)
		}
	}

	all := []scenario{
		staged("a poison queue that is made with its first message", poisonQueueFrom(20),
			firing{alerts.DeadLettersArriving, ofThumbnails.Merge(labels("queue", poison)), span{21.5, 32}}),
		staged("a poison queue that was there at the start", poisonQueueFrom(0)),
		staged("one dead letter is enough", func(w subject) { w.deadLetters(from(10), 1) }, own(span{11.5, 22})),
		staged("old dead letters are not new", func(w subject) { w.deadLetters(always, 5) }),
		staged("one more on top of old ones", func(w subject) {
			w.deadLetters(always, 5)
			w.deadLetters(from(3), 6)
		}, own(span{4.5, 15})),
		staged("a phantom dip", func(w subject) {
			w.deadLetters(always, 5)
			w.deadLetters(span{20, 21}, 0)
		}),
		staged("a replay", func(w subject) { w.ramp(always, collector.DeadLetters, 100, -1, "queue", dlq) }),
		staged("one more after a purge", func(w subject) {
			w.deadLetters(span{0, 20}, 50)
			w.deadLetters(from(23), 1)
		}, own(span{24.5, 35})),
		staged("a dead-letter queue that cannot be read ends no alert", func(w subject) {
			w.deadLetters(from(10), 1)
			w.unreadable(span{13, 40}, dlq, workload.StatusDenied)
		}, own(span{11.5, 42}), firing{alerts.QueueUnreadable, ofItsDLQ, span{18, 42}}),
		staged("a changed redrive policy resolves", func(w subject) {
			w.deadLetters(from(10), 1)
			w.drop(from(13), labels("queue", dlq))
		}, own(span{11.5, 15})),
		staged("a queue shared within a team", sharedWith("payments", "checkout"),
			arriving(span{11.5, 22}, "workload_namespace", "payments", "namespace", "payments", "team", "checkout")),
		staged("a queue shared across namespaces", sharedWith("billing", "checkout"), arriving(span{11.5, 22}, "team", "checkout")),
		staged("a queue shared across teams", sharedWith("billing", "finance"), arriving(span{11.5, 22})),
		{name: "a phantom that replicas see in turn", replicas: staggered},
		{name: "old dead letters after a restart", replicas: restarted(arrivesAt(0), span{20, 24})},
		{
			name: "a dead letter that came during a long gap", replicas: restarted(arrivesAt(25), span{20, 40}),
			want: []firing{own(span{41.5, 52}), {alerts.ExporterDown, nil, span{25, 42}}},
		},
	}
	for i := range all {
		all[i] = all[i].ignoring(alerts.DeadLettersRemain)
	}
	return all
}

func TestOneIncidentMakesOnePage(t *testing.T) {
	for name, scenarios := range map[string][]scenario{"workloads": workloadScenarios(), "sources": sourceScenarios(), "dead letters": deadLetterScenarios()} {
		t.Run(name, func(t *testing.T) { testRules(t, program(t, "promtool"), alerts.Defaults(), sideBySide(scenarios)) })
	}
}

func TestAnExporterThatWasNeverScrapedPages(t *testing.T) {
	s := scenario{name: "no series", want: []firing{{alerts.ExporterDown, nil, from(5)}}}
	testRules(t, program(t, "promtool"), alerts.Defaults(), s.alone())
}

func TestARestartIsBridgedWithoutKeepFiringFor(t *testing.T) {
	options := alerts.Defaults()
	options.KeepFiringFor, options.ClusterLabel = 0, ""
	s := scenario{
		name: "restart", want: []firing{atCapacity(span{11, 70})},
		replicas: restarted(func(r *replica) { r.thumbnails().verdict(incident, assess.AtCapacity) }, span{20, 24}),
	}
	withEachPromtool(t, func(t *testing.T, promtool string) { testRules(t, promtool, options, s.alone()) })
}

func TestAnAlertSpeaksWhenTheOneItYieldsToIsDisabled(t *testing.T) {
	options := alerts.Defaults()
	options.Disabled = []string{alerts.OperatorDown, alerts.WorkStalled, alerts.StallPersists}
	testRules(t, program(t, "promtool"), options, sideBySide([]scenario{
		staged("dead operator", func(w subject) {
			w.source("keda").down(incident, workload.StatusUnreachable)
			w.verdict(incident, assess.ScalerStopped)
		}, firing{alerts.TriggerFailing, ofThumbnails, span{10.5, resolved}}),
		staged("stalled work", func(w subject) { w.stick(incident, 20, workload.StuckImagePull) }, firing{alerts.SlotsStuck, ofThumbnails, span{11.5, resolved}}),
	}))
}

func TestTheTextFollowsTheCause(t *testing.T) {
	held := restarted(func(r *replica) { r.thumbnails().verdict(incident, assess.JobsNotCreated) }, span{20, 22})
	failing := one(func(r *replica) {
		w := r.thumbnails()
		w.verdict(incident, assess.JobsFailing)
		w.ramp(always, collector.JobsFinished, 100, 4, "outcome", "failed")
		w.set(always, collector.JobsFinished, 7, "outcome", "succeeded")
		w.deadLetters(always, 9)
	})
	mixed := one(func(r *replica) {
		r.thumbnails().stick(incident, 19, workload.StuckSuspended)
		r.thumbnails().set(incident, collector.StuckSlots, 17, "reason", "suspended")
		r.thumbnails().set(incident, collector.StuckSlots, 2, "reason", "image_pull")
	})
	shared := one(func(r *replica) {
		r.thumbnails().deadLetters(from(10), 3)
		for i := range 5 {
			w := r.deploy("billing", fmt.Sprint("invoices-", i), "finance", dlq)
			w.deadLetters(from(10), 3)
			if i == 3 {
				w.verdict(from(10), assess.PoisonMessages)
			}
		}
	})
	about := func(description string) lab.Fields {
		return lab.Fields{"explain": explainThumbnails, "description": "ScaledJob payments/thumbnails: " + description}
	}
	testRules(t, program(t, "promtool"), alerts.Defaults(), []lab.Fields{
		textTest(held, stalled(from(21)), about("The exporter cannot yet confirm that this has ended.\nBacklog: unknown.")),
		textTest(held, stalled(from(25)), about("The exporter cannot yet confirm that this has ended. The verdict is now unknown."+numbers)),
		textTest(held, stalled(from(35)), about("KEDA wants Jobs or replicas and none appear."+numbers+
			"\nFirst step: "+assess.JobsNotCreated.Definition().Action+" "+assess.JobsNotCreated.Definition().Avoid)),
		textTest(failing, firing{alerts.JobsFailing, ofThumbnails, from(20)}, about("Most recent Jobs fail."+numbers+
			" Jobs in 10m: about 40 failed, 0 succeeded. Dead letters: 9.\nFirst step: "+assess.JobsFailing.Definition().Action+" "+assess.JobsFailing.Definition().Avoid)),
		textTest(mixed, stalled(from(20)), about(`Slots are held by Jobs or replicas that do no work. 17 stuck: the Job is suspended. 2 stuck: the image cannot be pulled.
Backlog: 412. Slots working: 1 of at most 20.
First step: Resume or delete the suspended Jobs. Do not raise the maximum: new slots will stick in the same way.`)),
		textTest(shared, firing{alerts.DeadLettersArriving, labels("queue", dlq), from(12)}, lab.Fields{
			"description": "Dead-letter queue " + dlq + " of billing/invoices-0, billing/invoices-1, billing/invoices-2, billing/invoices-3, billing/invoices-4 and others" +
				" holds 3, 3 of them new in 10m. Failing now: billing/invoices-3.\nFirst step: " +
				assess.PoisonMessages.Definition().Action + " " + assess.PoisonMessages.Definition().Avoid,
		}),
	})
}

// A resource group's name, unlike a namespace's, can hold signs that mean something to PromQL, a URL or a shell.
func TestOptionsApplyAndOddNamesStayText(t *testing.T) {
	const group = `r&d (eu)"}{{ 1 }}\%s`
	options := alerts.Defaults()
	options.Selector, options.ClusterLabel, options.TeamLabels = "env=~\"100%|`\"", "site", []string{"owner"}
	options.GrafanaURL, options.ExporterURL = "http://localhost:3000/", "http://localhost:9877"

	environments := replicas(func(r *replica) {
		w := r.deploy(group, "resize", "", dlq)
		w.unset(always, collector.WorkloadInfo)
		w.set(always, collector.WorkloadInfo, 1, "owner", "ana")
		w.verdict(incident, assess.Starved)
		if r.target["pod"] == "unselected" {
			w.backlog(always, 9999, 0)
			r.thumbnails().verdict(incident, assess.Starved)
		}
	}, "selected", "unselected")
	environments[0].target = environments[0].target.Merge(labels("env", "100%", "site", "eu"))
	environments[1].target = environments[1].target.Merge(labels("env", "test", "site", "eu"))

	starved := assess.Starved.Definition()
	identity := labels("site", "eu", "owner", "ana", "namespace", group, "workload_namespace", group, "workload_kind", "ScaledJob", "workload", "resize")
	tests := []lab.Fields{textTest(environments, firing{alerts.Starved, identity, from(12)}, lab.Fields{
		"description":   "ScaledJob " + group + "/resize: " + starved.Meaning + numbers + "\nFirst step: " + starved.Action + " " + starved.Avoid,
		"explain":       `keda-backlog-exporter explain -n r\&d\ \(eu\)\"\}\{\{\ 1\ \}\}\\\%s scaledjob/resize --exporter-url http://localhost:9877`,
		"status_url":    "http://localhost:9877/",
		"runbook_url":   "http://localhost:9877/runbooks/KedaBacklogStarved.md",
		"dashboard_url": "http://localhost:3000/d/keda-backlog-scaledjob?from=now-3h&to=now&var-cluster=eu&var-namespace=r%26d+%28eu%29%22%7D%7B%7B+1+%7D%7D%5C%25s&var-workload=resize",
	})}
	withEachPromtool(t, func(t *testing.T, promtool string) { testRules(t, promtool, options, tests) })
}
