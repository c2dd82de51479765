package sim

import (
	"strings"
	"testing"

	"keda-backlog-exporter/internal/assess"
)

// sendsToTheLog is a fault that names a hang as possible, not as known, and gives the check that settles it.
func sendsToTheLog(a *assess.Assessment) bool {
	v := a.Verdict
	doubts := strings.Contains(v.Summary, "either they hang, or arrivals outrun them") || strings.Contains(v.Summary, "the workers may hang")
	return v.Class.Faulty() && doubts && !a.SuggestedSlots.Known &&
		strings.HasPrefix(v.Action, "Read the oldest worker's log. If it still finishes messages, raise maxReplicaCount;")
}

func saysRaise(a *assess.Assessment) bool {
	return a.Verdict.Reason == assess.AtCapacity && strings.HasPrefix(a.Verdict.Action, "Raise maxReplicaCount")
}

func saysInspect(a *assess.Assessment) bool {
	return a.Verdict.Reason == assess.NoProgress && strings.HasPrefix(a.Verdict.Action, "Inspect the oldest worker.")
}

func TestHungAndOutrunWorkersAreToldApartOnlyOnEvidence(t *testing.T) {
	var (
		outrun = steady(60)
		hung   = all(hangAll, steady(60))
	)
	for _, c := range []struct {
		name string
		when action
		view view
		want check
	}{
		{"outrun, by the depth alone", outrun, kedaOnly, sendsToTheLog},
		{"hung, by the depth alone", hung, kedaOnly, sendsToTheLog},
		{"outrun, with messages held for hours", all(outrun, visibility(Never)), everything, sendsToTheLog},
		{"hung, with messages held for hours", all(hung, visibility(Never)), everything, sendsToTheLog},
		{"outrun, by acknowledgements", outrun, acksCounted, saysRaise},
		{"hung, by acknowledgements", all(hung, visibility(Never)), acksCounted, saysInspect},
		{"hung, by the messages that return", hung, everything, saysInspect},
		{"hung, with no arrivals to hide a fall", all(hangAll, steady(0), send(50, Good)), kedaOnly, saysInspect},
	} {
		t.Run(c.name, func(t *testing.T) {
			inEveryWorld(t, []view{c.view}, true, all(deployment, sqs(), steady(6), limit(4)), func(t *testing.T, w *World) {
				all((*World).StartExporter, wait(window), c.when)(w)
				watch(t, w, 2*window).from(eventual).always("the advice that the evidence bears", c.want)
			})
		})
	}
}

func TestAPoolAtCapacityThatHangsIsNoLongerToldToGrow(t *testing.T) {
	for name, given := range map[string]action{"replicas": all(deployment, sqs(), send(6000, Good)), "Jobs": all(sqs(), poisson(30))} {
		t.Run(name, func(t *testing.T) {
			inEveryWorld(t, []view{everything, kedaOnly}, true, given, func(t *testing.T, w *World) {
				w.StartExporter()
				watch(t, w, 15*minute).from(14*minute).always("the advice to raise the limit", saysRaise)
				hangAll(w)
				l := watch(t, w, 15*minute)
				l.from(4*minute).always("a fault, and no advice to raise the limit", func(a *assess.Assessment) bool { return a.Verdict.Class.Faulty() && !saysRaise(a) })
				l.from(13*minute).always("the workers blamed", func(a *assess.Assessment) bool { return a.Verdict.Class == assess.ClassRuntime })
			})
		})
	}
}

func TestOneFallInDepthShowsThatWorkersWereOutrun(t *testing.T) {
	inEveryWorld(t, []view{kedaOnly}, true, all(deployment, sqs(), limit(4), steady(60)), func(t *testing.T, w *World) {
		all((*World).StartExporter, wait(15*minute), steady(0), wait(30*second), steady(60))(w)
		l := watch(t, w, 8*minute)
		l.always("a fault", func(a *assess.Assessment) bool { return a.Verdict.Class.Faulty() })
		l.settlesOn(assess.AtCapacity, 2*minute, assess.NoProgress)
	})
}

func TestWorkersThatResumeAndCatchUpAreNotAtCapacity(t *testing.T) {
	inEveryWorld(t, []view{everything, kedaOnly}, true, all(deployment, sqs(), limit(4), steady(6)), func(t *testing.T, w *World) {
		all((*World).StartExporter, wait(window), hangAll, wait(25*minute))(w)
		for _, p := range w.Cluster.pods {
			p.worker.Hangs, p.next = false, 0
		}
		watch(t, w, 2*window).from(3*minute).always("idle or healthy", well)
	})
}
