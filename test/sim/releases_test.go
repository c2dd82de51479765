package sim

import (
	"testing"

	"keda-backlog-exporter/internal/assess"
)

func release(minor int) action { return func(w *World) { w.KEDA.Minor = minor } }

func denied(is bool) action { return func(w *World) { w.Queue().Denied = is } }

// settled runs a test on a world that the exporter has watched for a whole window.
func settled(t *testing.T, views []view, given action, test func(*testing.T, *World)) {
	inEveryWorld(t, views, false, given, func(t *testing.T, w *World) {
		w.StartExporter()
		w.Run(eventual, nil)
		test(t, w)
	})
}

func TestAnErrorThatKEDANeverTakesBackEndsWithItsCause(t *testing.T) {
	for name, arrivals := range map[string]action{"busy": steady(4), "idle": all()} {
		t.Run(name, func(t *testing.T) {
			settled(t, []view{everything, metricsOff}, all(release(15), sqs(), arrivals), func(t *testing.T, w *World) {
				denied(true)(w)
				watch(t, w, window).settlesOn(assess.TriggerFailing, definite)
				denied(false)(w)
				watch(t, w, 3*window).from(eventual).always("no fault", well)
			})
		})
	}
}

func TestAFrozenValueIsNotBelievedForEverWithoutAHeartbeat(t *testing.T) {
	settled(t, []view{kedaOnly}, all(release(13), redis(), poisson(4)), func(t *testing.T, w *World) {
		send(3, Good)(w)
		w.Run(window, nil)
		w.KEDA.Stopped = true
		watch(t, w, 3*window).from(eventual).always("no backlog", func(a *assess.Assessment) bool { return !a.Backlog.Messages.Known })
	})
	settled(t, []view{kedaOnly}, all(release(13), redis()), func(t *testing.T, w *World) {
		w.KEDA.Stopped = true
		steady(10)(w)
		watch(t, w, 3*window).from(eventual).always("not idle", func(a *assess.Assessment) bool { return a.Verdict.Reason != assess.Idle })
	})
}

func TestAnErrorThatOnlyAnEventShowsIsNotBlamedOnTheOperator(t *testing.T) {
	settled(t, []view{metricsOff}, all(release(13), sqs()), func(t *testing.T, w *World) {
		all(denied(true), steady(10))(w)
		watch(t, w, 3*window).settlesOn(assess.TriggerFailing, 5*minute)
	})
}

func TestKafkaPartitionsWithNoOffsetAreNoBacklog(t *testing.T) {
	settled(t, []view{kedaOnly}, all(deployment, kafka, func(w *World) { w.Queue().Level = 6 }), func(t *testing.T, w *World) {
		watch(t, w, 3*window).always("no backlog and no fault", func(a *assess.Assessment) bool { return quiet(a) && !a.Backlog.Messages.Known })
	})
}

func TestOneErrorIsEnoughToDoubtTheValueBesideIt(t *testing.T) {
	settled(t, []view{kedaOnly}, all(release(14), sqs()), func(t *testing.T, w *World) {
		denied(true)(w)
		for w.KEDA.failures == 0 {
			w.Run(second, nil)
		}
		watch(t, w, minute).always("no backlog", func(a *assess.Assessment) bool { return !a.Backlog.Messages.Known })
	})
}
