package sim

import (
	"testing"
	"time"

	"keda-backlog-exporter/internal/assess"
	"keda-backlog-exporter/internal/workload"
)

// healthyWork must stay quiet for an hour, however it is seen.
type healthyWork struct {
	name  string
	given action
	// every is how often, after the first ten minutes, do is done.
	every    time.Duration
	do       action
	views    []view
	realTime bool
}

var (
	waits = workers(func(w *Worker) { w.Waits = true })
	// shortRuns leaves a history of Jobs that found little to do.
	shortRuns = all(drainers, work(5*second), steady(20), wait(15*minute), steady(0), wait(2*minute))
	coldNodes = workers(func(w *Worker) { w.Blocked, w.StartsAfter = workload.StuckUnschedulable, 4*minute })
)

var healthy = []healthyWork{
	{name: "an empty queue", given: sqs()},
	{name: "a steady stream of Jobs", given: busyJobs},
	{name: "a steady stream on Redis", given: all(redis(), poisson(6)), views: kedaViews},
	{name: "a steady stream under accurate", given: all(inFlightUncounted, strategy("accurate"), poisson(6), work(45*second))},
	{name: "a steady stream under the default strategy, in flight uncounted", given: all(inFlightUncounted, poisson(4), work(90*second), limit(20))},
	{name: "a steady stream of replicas", given: busyReplicas},
	{name: "a trickle that wakes a Deployment now and then", given: all(deployment, sqs(), poisson(0.15))},
	{name: "a trickle with a short cooldown", given: all(deployment, sqs(), steady(0.2), func(w *World) { w.KEDA.Cooldown = 0 })},
	{name: "a Container Apps job", given: all(containerApp, busyJobs), views: oneView},
	{name: "two queues", given: all(busyJobs, sqs(), func(w *World) { w.Queues[1].PerMinute = 2 })},
	{name: "a formula over two queues", given: all(busyReplicas, sqs(), sumOfTriggers("0"))},
	{name: "a warm pool with no work", given: all(sqs(), minimum(3), waits)},
	{name: "a warm pool that fills the maximum", given: all(sqs(), minimum(3), limit(3), waits, poisson(1))},
	{name: "a warm pool with a learned run time", given: all(sqs(), minimum(3), limit(3), waits, send(30, Good))},
	{name: "a warm pool with an expected duration", given: all(sqs(), minimum(3), waits, expectedDuration(minute))},
	{name: "long-lived drainers", given: all(sqs(), drainers, work(10*second), send(3000, Good))},
	{name: "long-lived drainers with learned run times", given: all(sqs(), shortRuns, send(6000, Good))},
	{name: "drainers with learned run times that retire at different ages", given: all(sqs(), shortRuns, send(5500, Good), workers(func(w *Worker) { w.Rounds, w.Work = 250, LogNormal(4*second, 0.8) }))},
	{name: "a few drainers for thousands of Redis items", given: all(func(w *World) { w.AddTrigger("redis", "listLength", "1000") }, drainers, work(3*second), send(4500, Good)), views: kedaViews},
	{name: "drainers that keep pace with a standing backlog", given: all(sqs(), drainers, limit(3), work(7*second), send(200, Good), steady(25.7), workers(func(w *Worker) { w.Work = LogNormal(6500*time.Millisecond, 0.1) }))},
	{name: "Jobs that keep pace with a standing backlog", given: all(sqs(), send(200, Good), steady(20))},
	{name: "batch consumers that keep pace with a standing backlog", given: all(sqs("queueLength", "50"), limit(3), workers(func(w *Worker) { w.Batch, w.Rounds, w.Work = 10, 5, Fixed(4*second) }), send(2000, Good), steady(300))},
	{name: "batch consumers", given: all(sqs("queueLength", "10"), poisson(60), workers(func(w *Worker) { w.Batch = 10 }))},
	{name: "heavy-tailed run times", given: all(sqs(), limit(50), poisson(6), workers(func(w *Worker) { w.Work = LogNormal(40*second, 1) }), wait(30*minute))},
	{name: "Jobs of 25 minutes with no history", given: all(sqs(), limit(50), steady(0.5), work(25*minute))},
	{name: "Jobs of 25 minutes at the maximum, as the annotation expects", given: all(sqs(), work(25*minute), send(18, Good), expectedDuration(40*minute))},
	{name: "old replicas take 25 minutes a message, as the annotation expects", given: all(deployment, sqs(), minimum(4), limit(4), expectedDuration(40*minute), wait(45*minute), work(25*minute),
		func(w *World) { w.RollOut(w.Worker) }, wait(45*minute), send(7, Good))},
	{name: "replicas that take seven minutes a message", given: all(deployment, sqs(), limit(2), work(7*minute), send(8, Good))},
	{name: "replicas scale out for half an hour, behind arrivals", given: all(deployment, sqs("queueLength", "20"), limit(100), steady(60)), views: brokerViews},
	{name: "replicas whose trigger leaves out messages in flight, which end within the cooldown", given: all(deployment, inFlightUncounted, work(4*minute)), every: 12 * minute, do: send(1, Good)},
	{name: "Jobs that wait four minutes for a node", given: all(sqs(), limit(40), poisson(2), coldNodes)},
	{name: "Redis Jobs that wait four minutes for a node", given: all(redis(), limit(40), poisson(2), coldNodes), views: kedaViews},
	{name: "replicas that wait four minutes for a node", given: all(deployment, sqs(), coldNodes), every: 20 * minute, do: send(60, Good)},
	{name: "slow nodes with a longer grace", given: all(sqs(), limit(40), poisson(1), workers(func(w *Worker) { w.StartsAfter = 13 * minute }), func(w *World) { w.Annotate(workload.AnnotationStartGrace, 15*minute) })},
	{name: "a registry that stumbles for half a minute", given: all(busyJobs, limit(20), workers(func(w *Worker) { w.Blocked, w.StartsAfter = workload.StuckImagePull, 30*second }))},
	{name: "a burst that takes half an hour at the maximum", given: sqs(), every: time.Hour, do: send(600, Good)},
	{name: "a load that arrives in two lots and then drains", given: all(sqs(), drainers), every: time.Hour,
		do: all(send(400, Good), wait(7*minute), send(400, Good))},
	{name: "a surge of five minutes that then drains", given: all(deployment, sqs(), limit(4), steady(3)), every: time.Hour, do: all(steady(60), wait(5*minute+30*second), steady(3))},
	{name: "one Job in ten fails, and its message stays in flight for five minutes", given: all(sqs(), limit(40), poisson(12), visibility(5*minute), workers(func(w *Worker) { w.FailShare = 0.1 }))},
	{name: "a burst every three minutes", given: sqs(), every: 3 * minute, do: send(50, Good)},
	{name: "a burst every seven minutes", given: sqs(), every: 7 * minute, do: send(130, Good)},
	{name: "a burst every quarter of an hour on a Deployment", given: all(deployment, sqs()), every: 15 * minute, do: send(300, Good)},
	{name: "retries that succeed", given: all(busyJobs, limit(20), workers(func(w *Worker) { w.FailShare = 0.3 }), func(w *World) { w.Cluster.Retries = 6 }), realTime: true},
	{name: "one Job in five fails", given: all(busyJobs, workers(func(w *Worker) { w.FailShare = 0.2 }), wait(10*minute))},
	{name: "a hundred old failures", given: all(sqs(), deadLetterQueue, send(40, Poison), wait(25*minute))},
	{name: "a rollout every twelve minutes", given: busyJobs, every: 12 * minute, do: rollOut(func(*Worker) {})},
	{name: "a rolling Deployment", given: all(busyReplicas, minimum(4)), every: 12 * minute, do: rollOut(func(w *Worker) { w.StartsAfter = 40 * second })},
	{name: "an operator that restarts", given: all(redis(), poisson(6)), every: 12 * minute, do: func(w *World) { w.KEDA.Restart(w) }, views: kedaViews},
	{name: "a single failed poll now and then", given: busyJobs, every: 12 * minute, do: all(deny, wait(30*second), allow)},
	{name: "a polling interval of five minutes", given: all(sqs(), polling(5*minute), limit(40), poisson(2))},
	{name: "a polling interval longer than the window", given: all(sqs(), polling(15*minute), limit(40)), every: 25 * minute, do: send(5, Good), views: []view{everything, metricsOff}},
	{name: "a Deployment polled less often than the window", given: all(deployment, sqs(), polling(15*minute)), every: 25 * minute, do: send(5, Good), views: []view{everything, metricsOff}},
	{name: "a batch that soon passes its activation threshold", given: all(sqs("activationQueueLength", "5"), drainers, work(5*second), steady(3))},
	{name: "phantom counts in an empty queue and its dead letters", given: all(sqs(), deadLetterQueue), every: 4 * minute,
		do: all(func(w *World) { w.Queue().Phantom = 1 }, wait(45*second), func(w *World) { w.Queue().Phantom = 0 })},
	{name: "a neighbour's dead letters in a shared queue", given: all(busyJobs, deadLetterQueue, func(w *World) { w.SharesDeadLetters = true }), every: 2 * minute, do: func(w *World) { w.Queue().DeadLetters++ }},
	{name: "a guessed queue that is a stranger's full one", given: all(busyJobs, func(w *World) { w.Queue().Namesake = workload.Some(900.0) }), views: []view{guessed}},
	{name: "Kafka under its cap", given: all(deployment, kafka, poisson(200), work(second), minimum(1)), views: kedaViews},
	{name: "a schedule that comes and goes", given: all(deployment, func(w *World) { w.AddTrigger("cron"); w.KEDA.Cooldown, w.KEDA.ScaleDownWindow = 0, 0 }), every: 90 * second,
		do: func(w *World) { w.Queue().Level = 3 - w.Queue().Level }, views: []view{everything, metricsOff, oldKEDA}},
	{name: "a Deployment scaled by CPU, at its maximum", given: all(deployment, minimum(1), func(w *World) { w.AddTrigger("cpu", "value", "60"); w.KEDA.ByCPU = 10 }), views: []view{everything, metricsOff}},
	{name: "a query that counts no items", given: all(deployment, func(w *World) { w.AddTrigger("prometheus", "threshold", "10").Level = 500 }), views: kedaViews},
}

func TestHealthyWorkStaysQuiet(t *testing.T) {
	for _, h := range healthy {
		t.Run(h.name, func(t *testing.T) {
			t.Parallel()
			inEveryWorld(t, h.views, !h.realTime, h.given, func(t *testing.T, w *World) {
				w.Run(w.KEDA.Polling, nil)
				w.StartExporter()
				watch(t, w, window+minute).always("no fault in the warm-up", quiet)
				stretch := 50 * minute
				if h.do != nil {
					stretch = min(h.every, stretch)
				}
				for end := w.Elapsed() + 50*minute; w.Elapsed() < end; {
					if h.do != nil {
						h.do(w)
					}
					watch(t, w, stretch).always("idle or healthy", well)
				}
			})
		})
	}
}

func TestAShortLookBlamesNoHealthyWork(t *testing.T) {
	for _, h := range healthy {
		t.Run(h.name, func(t *testing.T) {
			t.Parallel()
			inEveryWorld(t, h.views, false, h.given, func(t *testing.T, w *World) {
				w.Run(20*minute, nil)
				for _, d := range []time.Duration{2 * second, 35 * second} {
					if a := w.Look(d); !quiet(a) || a.Verdict.Reason == assess.Healthy {
						t.Fatalf("a look of %s gives %+v, want idle or unknown", d, a.Verdict)
					}
				}
			})
		})
	}
}
