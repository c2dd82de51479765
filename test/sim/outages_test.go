package sim

import (
	"math"
	"slices"
	"testing"
	"time"

	"keda-backlog-exporter/internal/assess"
	"keda-backlog-exporter/internal/workload"
)

type check = func(*assess.Assessment) bool

func noBacklog(a *assess.Assessment) bool {
	return !a.Backlog.Messages.Known && !a.Flow.Growth.Known && !a.Flow.DrainSeconds.Known && !a.Flow.NotDraining
}

func isUnknown(a *assess.Assessment) bool { return a.Verdict.Reason == assess.Unknown }

func platformUnseen(a *assess.Assessment) bool {
	return isUnknown(a) && a.Slots == nil && a.Jobs == nil && a.Scaling == nil && !a.Flow.JobsPerSecond.Known && a.Backlog.Messages.Known
}

var (
	platform = func(w *World) *bool { return &w.PlatformDown }
	broker   = func(w *World) *bool { return &w.BrokerDown }
	metrics  = func(w *World) *bool { return &w.KEDA.MetricsDown }
)

func TestALostSourceIsNeverZeroOrHealthy(t *testing.T) {
	for _, outage := range []struct {
		name   string
		given  action
		view   view
		down   func(*World) *bool
		during check
	}{
		{"without Kubernetes, Jobs are unknown and the broker's backlog stays", busyJobs, everything, platform, platformUnseen},
		{"without Kubernetes, replicas are unknown", busyReplicas, everything, platform, platformUnseen},
		{"without Kubernetes, an empty queue is not idle", sqs(), everything, platform, platformUnseen},
		{"without its platform, a Container Apps job is unknown", all(containerApp, busyJobs), everything, platform, platformUnseen},
		{"without the broker, KEDA's value stands in", all(busyJobs, deadLetterQueue), everything, broker, func(a *assess.Assessment) bool {
			return well(a) && a.Backlog.Source == workload.SourceKEDA && !a.DeadLetters.Messages.Known && !a.DeadLetters.New.Known && !a.Queues[0].Depth.Known
		}},
		{"without the broker in a stock install, there is no backlog, and the broker is named", busyJobs, metricsOff, broker, func(a *assess.Assessment) bool {
			return isUnknown(a) && noBacklog(a) && a.Scaling == nil && a.Verdict.Action == "Mend sqs."
		}},
		{"without KEDA's metrics, the broker is enough", busyJobs, everything, metrics, func(a *assess.Assessment) bool {
			return well(a) && a.Backlog.Source == "sqs" && !a.Triggers[0].Value.Known && a.Scaling != nil
		}},
		{"without KEDA's metrics, a proven guess stays", busyJobs, guessed, metrics, func(a *assess.Assessment) bool { return well(a) && a.Backlog.Source == "sqs" }},
		{"without KEDA's metrics, Redis has no backlog", redis(), everything, metrics, func(a *assess.Assessment) bool {
			return isUnknown(a) && noBacklog(a) && !a.Triggers[0].Value.Known && a.Verdict.Action == "Mend keda."
		}},
		{"one unseen trigger of two leaves no partial sum", all(busyJobs, redis()), everything, metrics, func(a *assess.Assessment) bool { return isUnknown(a) && noBacklog(a) }},
		{"without KEDA's metrics, a quiet query is not idle", external, everything, metrics, isUnknown},
	} {
		t.Run(outage.name, func(t *testing.T) {
			inEveryWorld(t, []view{outage.view}, true, outage.given, func(t *testing.T, w *World) {
				w.StartExporter()
				watch(t, w, window+minute)
				*outage.down(w) = true
				watch(t, w, 15*minute).from(30*second).always("only what the other sources support", outage.during)
				*outage.down(w) = false
				after := watch(t, w, 15*minute)
				after.always("no fault as the source returns", quiet)
				after.from(window+minute).always("all well again", func(a *assess.Assessment) bool { return well(a) && !a.WarmingUp })
			})
		})
	}
}

func TestAPauseIsNotBelievedWithoutKubernetes(t *testing.T) {
	w := New(0, 1)
	all(busyJobs, annotate(workload.KEDAAnnotationPrefix+"paused", "true"), (*World).StartExporter, wait(minute))(w)
	w.PlatformDown = true
	watch(t, w, minute).always("unknown", isUnknown)
}

func TestAQueryThatWasNeverSeenIsNotIdle(t *testing.T) {
	w := New(0, 1)
	all(external, metricsOff.apply, (*World).StartExporter)(w)
	watch(t, w, 2*window).always("unknown", isUnknown)
}

func TestAQueryWithNoResultIsNoEmptyBacklog(t *testing.T) {
	w := New(0, 1)
	queue := w.AddTrigger("prometheus", "threshold", "10")
	queue.Unread, queue.NoData = false, true
	all(deployment, annotate(workload.AnnotationBacklogTriggers, "all"), (*World).StartExporter, wait(minute))(w)
	watch(t, w, window).always("no backlog", noBacklog)
	queue.Level = 7
	watch(t, w, window).from(minute).always("KEDA's value", func(a *assess.Assessment) bool { return a.Backlog.Messages == workload.Some(7.0) })
}

func TestOnlyTheAwaitedDeadLetterQueueIsBornEmpty(t *testing.T) {
	for name, c := range map[string]struct {
		change action
		want   float64
	}{
		"the awaited queue is made":     {all(), 500},
		"an old queue is annotated":     {all(annotate(workload.AnnotationDeadLetterQueue, "old"), wait(30*second)), 0},
		"the trigger names another one": {func(w *World) { w.Queue().Name = "another" }, 0},
	} {
		t.Run(name, func(t *testing.T) {
			w := New(0, 1)
			all(sqs(), deadLetterQueue, func(w *World) { w.Queue().Unmade = true }, (*World).StartExporter, wait(minute), c.change)(w)
			w.Queue().Unmade, w.Queue().DeadLetters = false, 500
			if got := watch(t, w, 3*minute).last().DeadLetters.New; got != workload.Some(c.want) {
				t.Errorf("%v dead letters are new, want %g", got, c.want)
			}
		})
	}
}

func TestTheWarmUpStartsWhenTheSourcesFirstAnswer(t *testing.T) {
	w := New(0, 1)
	all(sqs(), metricsOff.apply, workers(func(w *Worker) { w.Deaf = true }), send(60, Good), wait(minute))(w)
	w.BrokerDown = true
	w.StartExporter()
	watch(t, w, 2*window).always("unknown", isUnknown)
	w.BrokerDown = false
	l := watch(t, w, 2*window)
	l.always("the verdict or the warm-up", func(a *assess.Assessment) bool {
		return a.Verdict.Reason == assess.NoProgress || isUnknown(a) && a.WarmingUp
	})
	l.settlesOn(assess.NoProgress, eventual)
}

func TestAFaultIsNeverCalledWellAcrossAnOutage(t *testing.T) {
	for _, i := range incidents {
		if i.want == assess.Unknown || i.want == assess.Paused {
			continue
		}
		i.views, i.realTime = append(slices.Clone(i.views), everything)[:1], true
		i.inEveryWorld(t, func(t *testing.T, w *World) {
			all((*World).StartExporter, wait(window+minute), i.when, wait(i.within+2*minute))(w)
			for _, down := range []func(*World) *bool{broker, metrics, platform} {
				faultOrBlind := func(a *assess.Assessment) bool { return a.Verdict.Class != assess.ClassOK || a.WarmingUp }
				before := *down(w)
				*down(w) = true
				watch(t, w, 45*second).always("a fault, or unknown, in the outage", faultOrBlind)
				*down(w) = before
				watch(t, w, 4*minute).always("a fault, or unknown, after the outage", faultOrBlind)
			}
		})
	}
}

func TestKEDAsValueIsNoBacklogWhenItIsFrozenMadeUpOrCapped(t *testing.T) {
	for name, c := range map[string]struct{ given, when action }{
		"a deleted queue":   {sqs(), func(w *World) { w.Queue().Deleted = true }},
		"a failing trigger": {all(redis(), poisson(6)), deny},
		"a fallback":        {all(deployment, redis(), withFallback), deny},
		"a stopped loop":    {redis(), all(stopPolling, steady(5))},
		"a pause":           {all(redis(), func(w *World) { w.KEDA.Minor = 16 }), annotate(workload.KEDAAnnotationPrefix+"paused", "true")},
		"Kafka's cap":       {all(deployment, kafka), all(send(2000, Good), steady(60))},
	} {
		t.Run(name, func(t *testing.T) {
			inEveryWorld(t, oneView, true, c.given, func(t *testing.T, w *World) {
				all((*World).StartExporter, wait(window), c.when)(w)
				watch(t, w, window).from(150*second).always("no backlog", noBacklog)
				w.StartExporter()
				watch(t, w, window).always("no backlog after a restart", noBacklog)
			})
		})
	}
}

func TestDrainTimeComesTrue(t *testing.T) {
	for name, given := range map[string]action{
		"Jobs, with no arrivals":      all(sqs(), send(700, Good)),
		"Jobs, with steady arrivals":  all(sqs(), send(450, Good), steady(7)),
		"Jobs, with Poisson arrivals": all(sqs(), limit(50), send(2400, Good), poisson(25)),
		"replicas of uneven pace":     all(deployment, sqs(), limit(30), minimum(30), workers(func(w *Worker) { w.Work = LogNormal(15*second, 0.5) }), send(2500, Good), poisson(20)),
		"batch consumers":             all(sqs(), workers(func(w *Worker) { w.Batch = 10 }), send(5000, Good), poisson(50)),
	} {
		t.Run(name, func(t *testing.T) {
			inEveryWorld(t, []view{everything, kedaOnly}, true, given, func(t *testing.T, w *World) {
				w.StartExporter()
				l := watch(t, w, window+2*minute)
				l.always("no trend in the first two minutes", func(a *assess.Assessment) bool {
					return !a.Flow.Growth.Known || a.History[len(a.History)-1].At.Sub(epoch) > w.Real(2*minute)
				})
				// With arrivals a queue is never quite empty.
				const tail = 40
				for w.Queue().Depth() > tail {
					w.Run(second, nil)
				}
				for _, e := range l.from(6 * minute).entries {
					actual := w.Real(w.Elapsed() - e.after).Seconds()
					if got := e.Flow.DrainSeconds.Value * (1 - tail/e.Backlog.Messages.Value); math.Abs(got-actual) > 0.2*actual {
						t.Errorf("at %s the drain time is %.0f s, and it took %.0f s", e.after, got, actual)
					}
				}
			})
		})
	}
}

func TestAtCapacitySuggestsSlotsThatMeetTheObjective(t *testing.T) {
	w := New(0, 1)
	all(sqs(), steady(50), (*World).StartExporter)(w)
	a := watch(t, w, 15*minute).last()
	// Each slot finishes two messages a minute; 50 arrive, and 450 are to be cleared in an hour.
	if got := a.SuggestedSlots; got.Value < 27 || got.Value > 32 {
		t.Fatalf("suggested %v slots, want about 29", got)
	}
	limit(a.SuggestedSlots.Value)(w)
	if w.Run(time.Hour, nil); w.Queue().Depth() > 60 {
		t.Errorf("%d messages are left after an hour", w.Queue().Depth())
	}
}

func TestNoMaximumIsSuggestedForJobsThatTakeManyMessages(t *testing.T) {
	for name, given := range map[string]action{
		"they outlast the visibility timeout": all(),
		"they were seen to drain a burst":     all(kedaOnly.apply, send(600, Good)),
	} {
		t.Run(name, func(t *testing.T) {
			w := New(0, 1)
			all(sqs("queueLength", "5"), limit(3), work(3*second), workers(func(w *Worker) { w.Rounds = 60 }), given, (*World).StartExporter, wait(2*window), steady(80))(w)
			l := watch(t, w, 3*window)
			l.settlesOn(assess.AtCapacity, eventual)
			l.always("no suggestion", func(a *assess.Assessment) bool { return !a.SuggestedSlots.Known })
		})
	}
}

func TestRecoveryShowsThatAFixHolds(t *testing.T) {
	w := New(0, 1)
	all(busyJobs, deadLetterQueue, (*World).StartExporter, wait(window), rollOut(blocked(workload.StuckImagePull)), wait(window), mended)(w)
	r := watch(t, w, 4*minute).last().Recovery
	if r == nil || r.From != assess.SlotsStuck || r.Succeeded.Value < 30 || r.Failed != workload.Some(0) || r.BacklogChange.Value >= 0 || r.NewDeadLetters != workload.Some(0.0) {
		t.Fatalf("the recovery is %+v", r)
	}
	if r := watch(t, w, window).last().Recovery; r != nil {
		t.Errorf("a window later the recovery is still shown: %+v", r)
	}
}

// KEDA marks its loop as a poll begins, so a scrape can see the poll before it sees the reading.
func TestAPollThatBeginsAfterAStallIsNoSkippedTrigger(t *testing.T) {
	w := New(0, 1)
	all(redis(), (*World).StartExporter, wait(window), stopPolling, wait(110*second))(w)
	w.KEDA.series.LoopLatency = w.latency()
	notBlamed := func(a *assess.Assessment) bool { return a.Triggers[0].State != assess.TriggerErroring }
	watch(t, w, 40*second).always("no failing trigger while it is read", notBlamed)
	w.KEDA.Stopped = false
	watch(t, w, window).always("no failing trigger afterwards", notBlamed)
}
