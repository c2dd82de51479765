package sim

import (
	"slices"
	"testing"
	"time"

	"keda-backlog-exporter/internal/assess"
	"keda-backlog-exporter/internal/workload"
)

// An incident befalls a workload that was well for a window.
type incident struct {
	name        string
	given, when action
	want        assess.Reason
	stuck       workload.StuckReason
	within      time.Duration
	// views is the sets of sources that can show it; nil is all.
	views []view
	// onTheWay lists true verdicts that may come first.
	onTheWay     []assess.Reason
	afterRollout bool
	// glance means that a short look shows it too.
	glance bool
	// realTime means that it rests on a delay of Kubernetes' own, which lab time does not shorten.
	realTime bool
	fix      action
}

var (
	busyJobs     = all(sqs(), poisson(6))
	busyReplicas = all(deployment, sqs(), poisson(6))
	fullReplicas = all(deployment, sqs(), limit(4), send(200, Good))
	mended       = rollOut(func(worker *Worker) { *worker = Worker{Work: Fixed(20 * second)} })
	stopPolling  = func(w *World) { w.KEDA.Stopped = true }
	deny         = func(w *World) { w.Queue().Denied = true }
	allow        = func(w *World) { w.Queue().Denied = false }
	allFail      = func(worker *Worker) { worker.FailShare = 1 }
	noJobs       = func(w *World) { w.Cluster.JobQuota = workload.Some(0) }
	withFallback = func(w *World) { w.Workload.Spec.Object.FallbackReplicas = workload.Some(2) }
)

var stuckSlots = []incident{
	{name: "a new image cannot be pulled", given: busyJobs, when: rollOut(blocked(workload.StuckImagePull)),
		stuck: workload.StuckImagePull, within: definite, afterRollout: true, glance: true, fix: mended},
	{name: "a Deployment's new pod cannot be pulled while the old ones work on", given: all(busyReplicas, minimum(4)), when: rollOut(blocked(workload.StuckImagePull)),
		stuck: workload.StuckImagePull, within: definite, afterRollout: true, glance: true},
	{name: "unpullable Jobs are replaced at each deadline", given: all(sqs(), limit(3), func(w *World) { w.Cluster.Deadline = 150 * second }),
		when: all(workers(blocked(workload.StuckImagePull)), send(50, Good)), within: definite, onTheWay: []assess.Reason{assess.JobsFailing}},
	{name: "a Secret is deleted", given: busyJobs, when: workers(blocked(workload.StuckConfigError)),
		stuck: workload.StuckConfigError, within: definite, glance: true, fix: mended},
	{name: "a warm pool cannot be configured, with no work waiting", given: all(sqs(), minimum(2), workers(func(w *Worker) { w.Waits = true })),
		when: rollOut(blocked(workload.StuckConfigError)), stuck: workload.StuckConfigError, within: definite, afterRollout: true, glance: true},
	{name: "replicas crash as they start", given: all(deployment, sqs()), when: all(workers(func(w *Worker) { w.CrashesAfter = 2 * second }), send(40, Good)),
		stuck: workload.StuckCrashLoop, within: definite, glance: true},
	{name: "a replica runs out of memory after a minute and a half, each time", given: all(deployment, sqs(), limit(1)),
		when: all(workers(func(w *Worker) { w.CrashesAfter = 90 * second }), send(40, Good), wait(6*minute)), within: 6 * minute},
	{name: "Jobs that restart on failure crash-loop", given: busyJobs, when: rollOut(func(w *Worker) { w.CrashesAfter = 5 * second }),
		stuck: workload.StuckCrashLoop, within: definite, afterRollout: true, glance: true, fix: mended},
	{name: "a quota refuses the Jobs' pods", given: busyJobs, when: func(w *World) { w.Cluster.PodQuota = workload.Some(0) },
		stuck: workload.StuckNoPod, within: definite, glance: true, fix: func(w *World) { w.Cluster.PodQuota.Known = false }},
	{name: "a quota refuses most of a Deployment's pods", given: all(deployment, sqs()),
		when: all(func(w *World) { w.Cluster.PodQuota = workload.Some(2) }, steady(20)), stuck: workload.StuckNoPod, within: definite},
	{name: "no node takes the Jobs", given: busyJobs, when: workers(blocked(workload.StuckUnschedulable)),
		stuck: workload.StuckUnschedulable, within: 7 * minute, glance: true, fix: mended},
	{name: "no node takes the replicas", given: all(deployment, redis()), when: all(workers(blocked(workload.StuckUnschedulable)), send(30, Good)),
		stuck: workload.StuckUnschedulable, within: 7 * minute, glance: true, views: []view{everything, metricsOff}},
	{name: "a volume never attaches", given: busyJobs, when: workers(blocked("")), stuck: workload.StuckNotStarted, within: 7 * minute, glance: true},
	{name: "executions of a Container Apps job never start", given: all(containerApp, busyJobs), when: workers(blocked("")),
		stuck: workload.StuckNotStarted, within: 7 * minute, glance: true, views: oneView},
	{name: "a mesh starts to inject a sidecar", given: busyJobs, when: workers(func(w *Worker) { w.Sidecar = true }),
		stuck: workload.StuckSidecar, within: 7 * minute, glance: true, fix: mended},
	{name: "one Job is held by its sidecar after the queue has emptied", given: sqs(), when: all(workers(func(w *Worker) { w.Sidecar = true }), send(1, Good)),
		stuck: workload.StuckSidecar, within: 7 * minute, glance: true},
	{name: "an admission queue suspends every Job", given: busyJobs, when: func(w *World) { w.Cluster.Suspends = true },
		stuck: workload.StuckSuspended, within: 7 * minute, glance: true},
	{name: "pods outlive their Job's deadline", given: all(sqs(), func(w *World) { w.Cluster.Deadline = minute }),
		when:  all(workers(func(w *Worker) { w.Hangs, w.WillNotTerminate = true, true }), send(30, Good)),
		stuck: workload.StuckTerminating, within: 8 * minute, glance: true},
	{name: "all Jobs hang, of a run time that was learned", given: busyJobs, when: hangAll, stuck: workload.StuckOverrun, within: 7 * minute, glance: true, fix: mended},
	{name: "all Jobs hang at the limit, with most of an hour's work waiting", given: all(sqs(), send(950, Good), steady(20)), when: hangAll,
		stuck: workload.StuckOverrun, within: 7 * minute, glance: true},
	{name: "all Jobs hang and keep their messages in flight", given: all(busyJobs, visibility(Never)), when: hangAll, stuck: workload.StuckOverrun, within: 7 * minute, glance: true},
	{name: "hung Jobs pile up one by one far below the maximum", given: all(sqs(), limit(100), steady(1), visibility(Never)), when: hangAll,
		stuck: workload.StuckOverrun, within: 7 * minute, glance: true},
	{name: "one Job hangs with 29 slots free", given: all(sqs(), limit(30), send(8, Good)), when: send(1, Endless), stuck: workload.StuckOverrun, within: 7 * minute, glance: true},
	{name: "one Job hangs while others come and go", given: all(sqs(), poisson(0.5), send(8, Good)), when: send(1, Endless), stuck: workload.StuckOverrun, within: 7 * minute},
	{name: "one batch consumer hangs while the others drain", given: all(sqs(), workers(func(w *Worker) { w.Batch = 10 }), steady(30)),
		when: all(wait(30*second), func(w *World) { w.Queue().waiting = nil }, send(1, Endless), send(3000, Good)), stuck: workload.StuckOverrun, within: 7 * minute},
	{name: "Jobs pass the expected duration", given: all(redis(), expectedDuration(2*minute)),
		when: all(hangAll, send(30, Good)), stuck: workload.StuckOverrun, within: 2*minute + 90*second, glance: true, views: []view{everything, metricsOff}},
}

var incidents = []incident{
	{name: "the queue is deleted after a reading of 0", given: sqs(), when: func(w *World) { w.Queue().Deleted = true },
		want: assess.TriggerFailing, within: definite, fix: func(w *World) { w.Queue().Deleted = false }},
	{name: "KEDA's credentials expire under load", given: busyJobs, when: deny, want: assess.TriggerFailing, within: definite, fix: allow},
	{name: "a ScaledObject's scaler fails, with no fallback", given: busyReplicas, when: deny, want: assess.TriggerFailing, within: definite, glance: true, fix: allow},
	{name: "one of two triggers fails", given: all(busyJobs, sqs()), when: func(w *World) { w.Queues[1].Denied = true }, want: assess.TriggerFailing, within: definite},
	{name: "a warm pool's trigger fails", given: all(sqs(), minimum(1), workers(func(w *Worker) { w.Waits = true })), when: deny, want: assess.TriggerFailing, within: definite},
	{name: "a formula's input fails", given: all(busyReplicas, redis(), sumOfTriggers("0")), when: func(w *World) { w.Queues[1].Denied = true },
		want: assess.TriggerFailing, within: definite, glance: true},
	{name: "an external scaler goes down while Ready stays True", given: external, when: func(w *World) { w.Queue().Skipped = true },
		want: assess.TriggerFailing, within: definite, glance: true, views: oneView, fix: func(w *World) { w.Queue().Skipped = false }},
	{name: "an external scaler goes down under a KEDA whose status does not list triggers", given: all(external, func(w *World) { w.KEDA.Minor = 16 }),
		when: func(w *World) { w.Queue().Skipped = true }, want: assess.TriggerFailing, within: definite, views: oneView},

	{name: "the broker hangs, and KEDA's poll with it", given: busyJobs, when: all(stopPolling, func(w *World) { w.BrokerDown = true }),
		want: assess.TriggerFailing, within: definite, views: oneView, onTheWay: []assess.Reason{assess.ScalerStopped}},

	{name: "the operator stops while the workload is active", given: all(sqs(), steady(12)), when: stopPolling,
		want: assess.ScalerStopped, within: definite, fix: func(w *World) { w.KEDA.Stopped = false }},
	{name: "the operator stops, and then the queue fills", given: sqs(), when: all(stopPolling, steady(6)), want: assess.ScalerStopped, within: definite},
	{name: "the operator dies with its metrics", given: busyReplicas, when: all(stopPolling, func(w *World) { w.KEDA.MetricsDown = true }),
		want: assess.ScalerStopped, within: definite, views: brokerViews, fix: func(w *World) { w.KEDA.Stopped, w.KEDA.MetricsDown = false, false }},
	{name: "the operator stops polling an empty Redis list", given: redis(), when: stopPolling, want: assess.ScalerStopped, within: definite, views: oneView},

	{name: "a failing scaler falls back", given: all(busyReplicas, minimum(1), withFallback), when: deny, want: assess.Fallback, within: definite,
		glance: true, fix: allow},
	{name: "a failing scaler falls back from zero", given: all(deployment, redis(), withFallback), when: deny, want: assess.Fallback, within: 4 * minute,
		glance: true, views: []view{everything, metricsOff, oldKEDA}},
	{name: "a failing scaler is far from its fallback's threshold", given: all(busyReplicas, minimum(1), withFallback, func(w *World) { w.KEDA.FailureThreshold = 1000 }),
		when: deny, want: assess.TriggerFailing, within: 4 * minute, glance: true, fix: allow},

	{name: "a quota refuses the Jobs", given: sqs(), when: all(noJobs, send(20, Good)), want: assess.JobsNotCreated, within: definite, fix: func(w *World) { w.Cluster.JobQuota.Known = false }},
	{name: "a quota refuses the Jobs of a queue that cannot be seen", given: all(redis(), func(w *World) { w.KEDA.MetricsOff = true }), when: all(noJobs, send(20, Good)),
		want: assess.JobsNotCreated, within: definite, views: oneView},
	{name: "a quota admits two long Jobs of ten", given: all(sqs(), work(time.Hour)), when: all(func(w *World) { w.Cluster.JobQuota = workload.Some(2) }, send(20, Good)),
		want: assess.JobsNotCreated, within: definite},
	{name: "a Container Apps job starts no executions", given: all(containerApp, sqs()), when: all(stopPolling, send(5, Good)), want: assess.JobsNotCreated, within: definite, views: oneView},
	{name: "the Deployment is deleted", given: busyReplicas, when: func(w *World) { w.Cluster.TargetMissing = true }, want: assess.JobsNotCreated, within: definite, glance: true},
	{name: "admission refuses the step from zero", given: all(deployment, sqs(), send(3, Good)), when: all(func(w *World) { w.Cluster.ScaleRefused = true }, send(20, Good)),
		want: assess.JobsNotCreated, within: definite},
	{name: "the metrics adapter is down, so one replica stays one", given: all(deployment, sqs(), minimum(1)), when: all(func(w *World) { w.KEDA.AdapterDown = true }, steady(10)),
		want: assess.JobsNotCreated, within: definite},

	{name: "one message waits under a threshold of 1", given: sqs("activationQueueLength", "1"), when: send(1, Good), want: assess.BelowActivation, within: eventual, fix: send(5, Good)},
	{name: "a Deployment sleeps through 40 items", given: all(deployment, redis("activationListLength", "50")), when: send(40, Good), want: assess.BelowActivation, within: eventual, views: kedaViews},
	{name: "a formula stays under its activation target", given: all(deployment, sqs(), sqs(), sumOfTriggers("10")), when: send(4, Good),
		want: assess.BelowActivation, within: eventual, views: []view{everything, kedaOnly, oldKEDA}},

	{name: "a second message waits behind one slow Job", given: inFlightUncounted, when: all(send(1, Slow), wait(minute), send(1, Good)), want: assess.Starved, within: eventual},
	{name: "a second message comes long after the slow Job began, and just after KEDA's poll", given: inFlightUncounted,
		when: all(send(1, Slow), wait(5*minute+2*second), send(1, Good)), want: assess.Starved, within: eventual},
	{name: "four Redis items wait behind four slow Jobs", given: redis(), when: all(send(4, Slow), wait(minute), send(4, Good)), want: assess.Starved, within: eventual, views: kedaViews},
	{name: "long Jobs keep arriving, and as many wait as run", given: all(inFlightUncounted, limit(100), work(40*minute)), when: all(poisson(1.5), wait(2*minute)),
		want: assess.Starved, within: eventual},
	{name: "a custom deduction swallows the last messages", given: all(sqs(), strategy("custom"), func(w *World) { w.Workload.Spec.Job.Deduction, w.Workload.Spec.Job.RunningPercentage = 2, "1" }),
		when: send(2, Good), want: assess.Starved, within: eventual},

	{name: "accurate starts a Job at each poll for one slow message", given: all(sqs(), strategy("accurate")), when: send(1, Slow), want: assess.OverScaling, within: eventual},
	{name: "eager does so for three", given: all(sqs(), strategy("eager")), when: send(3, Slow), want: assess.OverScaling, within: eventual, views: []view{everything, kedaOnly, metricsOff}},
	{name: "custom deducts only half of the running Jobs", given: all(sqs(), strategy("custom"), func(w *World) { w.Workload.Spec.Job.RunningPercentage = "0.5" }),
		when: send(4, Slow), want: assess.OverScaling, within: eventual},
	{name: "Jobs start for a message whose worker is gone", given: sqs(), when: func(w *World) { w.Queue().Orphan(Never) }, want: assess.OverScaling, within: eventual, views: brokerViews},
	{name: "Jobs start for delayed messages", given: sqs("scaleOnDelayed", "true"), when: func(w *World) { w.Queue().Delayed = 3 }, want: assess.OverScaling, within: eventual, views: brokerViews},

	{name: "scale to zero keeps cutting off the last message", given: all(deployment, inFlightUncounted, visibility(2*minute), func(w *World) { w.KEDA.Cooldown = minute }),
		when: send(1, Slow), want: assess.Flapping, within: eventual, views: brokerViews},
	{name: "the default cooldown cuts off a long message", given: all(deployment, inFlightUncounted), when: send(1, Slow), want: assess.Flapping, within: window, views: brokerViews},
	{name: "an HPA with no scale-down window saws up and down", given: all(deployment, inFlightUncounted, minimum(1), work(5*second), func(w *World) { w.KEDA.ScaleDownWindow = 0 }),
		when: poisson(40), want: assess.Flapping, within: eventual},

	{name: "every Job fails after an image change, with no history kept", given: all(busyJobs, noHistory), when: rollOut(allFail),
		want: assess.JobsFailing, within: 4 * minute, afterRollout: true, fix: mended},
	{name: "a database goes down under a busy workload, and dead letters follow", given: all(sqs(), limit(50), poisson(60), deadLetterQueue), when: workers(allFail),
		want: assess.JobsFailing, within: definite, glance: true, fix: workers(func(w *Worker) { w.FailShare = 0 })},
	{name: "every Job with a message fails, and those started for the messages left in flight succeed", given: all(busyJobs, visibility(5*minute)), when: rollOut(allFail),
		want: assess.JobsFailing, within: 7 * minute, afterRollout: true, views: brokerViews},
	{name: "so does a trickle, into a dead-letter queue", given: all(sqs(), steady(1), deadLetterQueue, visibility(5*minute)), when: workers(allFail),
		want: assess.JobsFailing, within: 7 * minute, views: oneView},
	{name: "four Jobs in five fail", given: busyJobs, when: workers(func(w *Worker) { w.FailShare = 0.8 }), want: assess.JobsFailing, within: eventual},
	{name: "Jobs hang until their deadline", given: all(busyJobs, func(w *World) { w.Cluster.Deadline = 3 * minute }), when: hangAll, want: assess.JobsFailing, within: eventual, glance: true},
	{name: "every pod fails, and each Job retries six times", given: all(busyJobs, limit(3), steady(2), func(w *World) { w.Cluster.Retries = 6 }), when: rollOut(allFail),
		want: assess.JobsFailing, within: eventual, realTime: true, afterRollout: true, fix: mended},
	{name: "executions of a Container Apps job fail", given: all(containerApp, busyJobs), when: workers(allFail), want: assess.JobsFailing, within: eventual, glance: true, views: oneView},

	{name: "one message in twelve is poison", given: all(sqs(), poisson(12), limit(20), deadLetterQueue), when: all(send(1, Poison), func(w *World) { w.Queue().PoisonShare = 0.08 }),
		want: assess.PoisonMessages, within: eventual, views: []view{everything, metricsOff, oldKEDA, guessed}},
	{name: "replicas dead-letter a few messages", given: all(deployment, sqs(), poisson(20), limit(20), deadLetterQueue), when: func(w *World) { w.Queue().PoisonShare = 0.05 },
		want: assess.PoisonMessages, within: eventual, views: brokerViews},
	{name: "a workload with failures of its own shares its dead-letter queue", given: all(sqs(), poisson(12), limit(20), deadLetterQueue, func(w *World) { w.SharesDeadLetters = true }),
		when: func(w *World) { w.Queue().PoisonShare = 0.08 }, want: assess.PoisonMessages, within: eventual, views: brokerViews},

	{name: "Jobs of unknown run time take nothing", given: sqs(), when: all(workers(func(w *Worker) { w.Deaf = true }), send(60, Good)), want: assess.NoProgress, within: eventual, fix: mended},
	{name: "replicas hang while arrivals go on", given: all(busyReplicas, limit(4)), when: hangAll, want: assess.NoProgress, within: eventual},
	{name: "replicas hang, and each new one takes a message and hangs too", given: all(deployment, sqs("queueLength", "5"), limit(100), steady(6)), when: hangAll,
		want: assess.NoProgress, within: eventual},
	{name: "new replicas keep hanging, long past the expected duration", given: all(deployment, sqs("queueLength", "5"), limit(100), steady(6), expectedDuration(2*minute)), when: hangAll,
		want: assess.NoProgress, within: eventual},
	{name: "Jobs of unknown run time hang one after another, far below the maximum", given: all(sqs("queueLength", "5"), limit(100)), when: all(hangAll, steady(6)),
		want: assess.NoProgress, within: eventual},
	{name: "replicas hang at their limit, on a standing backlog", given: all(fullReplicas, steady(12)), when: hangAll, want: assess.NoProgress, within: eventual},
	{name: "replicas hang at their limit, and their messages return after eight minutes", given: all(fullReplicas, steady(11), visibility(8*minute)), when: hangAll,
		want: assess.NoProgress, within: eventual, views: brokerViews},
	{name: "hung replicas' messages return after five minutes", given: all(deployment, sqs(), minimum(3), limit(3), visibility(5*minute)), when: all(hangAll, send(50, Good)),
		want: assess.NoProgress, within: eventual},
	{name: "Kafka's consumers stop under the cap", given: all(deployment, kafka), when: all(workers(func(w *Worker) { w.Deaf = true }), send(237, Good)),
		want: assess.NoProgress, within: eventual, views: kedaViews},
	{name: "unbounded workers hang", given: all(sqs(), steady(6), limit(4), annotate(workload.AnnotationExpectedDuration, "unbounded")), when: all(hangAll, send(20, Good)),
		want: assess.NoProgress, within: eventual},

	{name: "arrivals outrun the Jobs", given: sqs(), when: poisson(30), want: assess.AtCapacity, within: eventual, fix: limit(60)},
	{name: "arrivals outrun the replicas", given: all(deployment, sqs(), limit(4)), when: poisson(18), want: assess.AtCapacity, within: eventual, views: brokerViews, fix: limit(40)},
	{name: "arrivals outrun the replicas so far that the depth never falls", given: all(deployment, sqs(), limit(4)), when: steady(60), want: assess.AtCapacity, within: eventual, views: brokerViews},
	{name: "arrivals have outrun the replicas for a day", given: all(deployment, sqs(), limit(4)), when: all(send(12000, Good), steady(20)),
		want: assess.AtCapacity, within: eventual, views: brokerViews},
	{name: "arrivals outrun the accurate strategy on Redis", given: all(redis(), strategy("accurate")), when: poisson(30), want: assess.AtCapacity, within: eventual, views: kedaViews},
	{name: "arrivals outrun a Container Apps job", given: all(containerApp, sqs()), when: poisson(30), want: assess.AtCapacity, within: eventual, views: oneView},
	{name: "a burst every two minutes outruns the Jobs", given: sqs(), want: assess.AtCapacity, within: eventual, when: func(w *World) { w.Queue().PerMinute, w.Queue().Lot = 40, 80 }},
	{name: "a burst every four minutes outruns the replicas", given: all(deployment, sqs()), want: assess.AtCapacity, within: eventual, when: func(w *World) { w.Queue().PerMinute, w.Queue().Lot = 50, 200 }},
	{name: "a burst would take five hours to clear", given: sqs(), when: send(6000, Good), want: assess.AtCapacity, within: eventual},
	{name: "a Deployment's burst would take three hours to clear", given: all(deployment, sqs()), when: send(6000, Good), want: assess.AtCapacity, within: eventual},
	{name: "a Deployment's burst would take all day to clear, as more arrives", given: all(deployment, sqs(), poisson(18)), when: send(6000, Good), want: assess.AtCapacity, within: eventual, views: oneView},
	{name: "Jobs of half an hour face a day's work", given: all(sqs(), work(30*minute), send(10, Good), wait(25*minute)), when: send(500, Good), want: assess.AtCapacity, within: eventual},
	{name: "a short drain objective is missed", given: all(sqs(), func(w *World) { w.Annotate(workload.AnnotationDrainObjective, 5*minute) }), when: send(1500, Good),
		want: assess.AtCapacity, within: eventual},
	{name: "one hung Job of ten does not hide that arrivals outrun the rest", given: busyJobs, when: all(poisson(40), wait(4*minute), send(1, Endless)), want: assess.AtCapacity, within: eventual,
		views: oneView, onTheWay: []assess.Reason{assess.SlotsStuck}},

	{name: "a ScaledJob is paused while its queue fills", given: busyJobs, when: annotate(workload.KEDAAnnotationPrefix+"paused", "true"),
		want: assess.Paused, within: 30 * second, glance: true, fix: annotate(workload.KEDAAnnotationPrefix+"paused", "false")},
	{name: "a Deployment is paused at zero", given: busyReplicas, when: annotate(workload.KEDAAnnotationPrefix+"paused-replicas", "0"), want: assess.Paused, within: 30 * second, glance: true,
		fix: func(w *World) { clear(w.Workload.Annotations) }},
	{name: "scaling out is paused at zero while the queue fills", given: all(deployment, sqs(), send(3, Good)),
		when: all(annotate(workload.KEDAAnnotationPrefix+"paused-scale-out", "true"), steady(6)), want: assess.Paused, within: 30 * second, glance: true},
	{name: "scaling in is paused", given: busyReplicas, when: all(annotate(workload.KEDAAnnotationPrefix+"paused-scale-in", "true"), steady(0)), want: assess.Paused, within: 30 * second, glance: true},
	{name: "the maximum is set to zero", given: busyJobs, when: limit(0), want: assess.Paused, within: 30 * second, glance: true},

	{name: "Kafka's lag passes KEDA's cap", given: all(deployment, kafka), when: all(send(2000, Good), steady(60)), want: assess.Unknown, within: definite, glance: true, views: kedaViews},
}

func init() {
	for _, stuck := range stuckSlots {
		stuck.want = assess.SlotsStuck
		incidents = append(incidents, stuck)
	}
}

func (i incident) inEveryWorld(t *testing.T, test func(*testing.T, *World)) {
	t.Run(i.name, func(t *testing.T) {
		t.Parallel()
		inEveryWorld(t, i.views, !i.realTime, i.given, test)
	})
}

// deadline allows for Kubernetes' whole seconds, each of which is 15 in lab time.
func (i incident) deadline(w *World) time.Duration {
	if w.speedup > 1 {
		return i.within + 30*second
	}
	return i.within
}

func TestIncidents(t *testing.T) {
	for _, i := range incidents {
		i.inEveryWorld(t, func(t *testing.T, w *World) {
			w.StartExporter()
			watch(t, w, window+minute).always("no fault before the incident", quiet)

			i.when(w)
			during := watch(t, w, i.within+15*minute)
			during.settlesOn(i.want, i.deadline(w), i.onTheWay...)
			if a := during.last(); i.stuck != "" && 2*a.Slots.StuckBy[i.stuck] <= a.Slots.Stuck || i.afterRollout && !a.Verdict.AfterRollout {
				during.fail("want slots stuck by %q and a rollout blamed (%t), got %+v, %+v", i.stuck, i.afterRollout, a.Slots, a.Verdict)
			}

			if i.fix != nil {
				i.fix(w)
				after := watch(t, w, 25*minute)
				after.from(window).always("idle or healthy after the fix", well)
				after.always("no other fault after the fix", func(a *assess.Assessment) bool { return a.Verdict.Reason == i.want || !a.Verdict.Class.Faulty() })
			}
		})
	}
}

// A restart must not resolve an alert: until the verdict is back, the exporter says that it is warming up.
func TestAnExporterStartedInMidIncident(t *testing.T) {
	for _, i := range incidents {
		i.inEveryWorld(t, func(t *testing.T, w *World) {
			w.Run(window+minute, nil)
			i.when(w)
			w.Run(i.within+5*minute, nil)

			if a := w.Look(35 * second); a.Verdict.Reason != i.want && !slices.Contains(i.onTheWay, a.Verdict.Reason) && (i.glance || a.Verdict.Class.Faulty() || !a.WarmingUp) {
				t.Fatalf("a short look gives %+v, want %s", a.Verdict, i.want)
			}

			w.StartExporter()
			l := watch(t, w, 20*minute)
			l.settlesOn(i.want, eventual+minute, i.onTheWay...)
			l.always("the verdict, or else the warm-up", func(a *assess.Assessment) bool {
				return a.Verdict.Class.Faulty() || a.Verdict.Reason == i.want || a.WarmingUp
			})
			// KEDA 2.13 can take minutes to show that its value is alive.
			firstRead := max(slices.IndexFunc(l.entries, func(e entry) bool { return e.Backlog.Messages.Known }), 0)
			l.from(l.entries[firstRead].after+window+minute).always("the warm-up over, unless growth is undecided", func(a *assess.Assessment) bool {
				return !a.WarmingUp || i.want == assess.AtCapacity && isUnknown(a)
			})
		})
	}
}

func TestEveryVerdictAndStuckReasonHasAnIncident(t *testing.T) {
	staged := map[string]bool{string(assess.Idle): true, string(assess.Healthy): true}
	for _, i := range incidents {
		staged[string(i.want)], staged[string(i.stuck)] = true, true
	}
	for _, verdict := range assess.Verdicts {
		if !staged[string(verdict.Reason)] {
			t.Errorf("no incident ends in %s", verdict.Reason)
		}
	}
	for _, stuck := range assess.StuckReasons {
		if !staged[string(stuck.Reason)] {
			t.Errorf("no incident has slots stuck by %s", stuck.Reason)
		}
	}
}
