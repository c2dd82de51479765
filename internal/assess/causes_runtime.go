package assess

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"keda-backlog-exporter/internal/human"
	"keda-backlog-exporter/internal/scaling"
	"keda-backlog-exporter/internal/workload"
)

func (j *judge) slotsStuck() *finding {
	slots := j.out.Slots
	if slots == nil || slots.Stuck == 0 {
		return nil
	}
	main := StuckReasons[0]
	for _, definition := range StuckReasons {
		if slots.StuckBy[definition.Reason] > slots.StuckBy[main.Reason] {
			main = definition
		}
	}
	f := &finding{reason: SlotsStuck, action: main.Action, onset: j.memory.shortSince}
	meaning := main.Meaning
	if at := slices.IndexFunc(slots.Named, func(s StuckSlot) bool { return s.Reason == main.Reason }); at >= 0 {
		f.onset = slots.Named[at].Since
		if image := slots.Named[at].Image; image != "" && main.Reason == workload.StuckImagePull {
			meaning = fmt.Sprintf("image %s cannot be pulled", image)
		}
	}
	verb := "are"
	if slots.Stuck == 1 {
		verb = "is"
	}
	f.summary = fmt.Sprintf("%d of %s %s stuck: %s.", slots.Stuck, human.Plural(slots.Total(), "slot"), verb, meaning)

	for _, definition := range StuckReasons {
		if count := slots.StuckBy[definition.Reason]; count > 0 && len(slots.StuckBy) > 1 {
			f.add("%s: %s.", human.Plural(count, "slot"), definition.Meaning)
		}
	}
	f.add("The oldest has been so for %s.", j.ago(f.onset))
	if limit, learned := j.overrunAfter(); slots.StuckBy[workload.StuckOverrun] > 0 && learned {
		f.add("Recent Jobs took up to %s, so one is overrun after %s.", human.Seconds(j.out.Jobs.P99Seconds.Value), human.Duration(limit.Value))
	} else if slots.StuckBy[workload.StuckOverrun] > 0 {
		f.add("%s is %s.", workload.AnnotationExpectedDuration, human.Duration(limit.Value))
	}
	if d := j.out.Scaling; d != nil && d.LimitedBy == scaling.ByStrategy && d.Create == 0 && j.waiting() > 0 {
		f.add("KEDA counts stuck Jobs as cover for the queue, so it starts no more, although %d slots are free.", j.out.Limit.Value-slots.Total())
	}
	j.addEvent(f, "FailedCreate")
	return f
}

// minFailures is how many failures it takes to blame the Jobs and not a message.
const minFailures = 5

func (c endCounts) mostlyFailed() bool { return c.failed >= minFailures && c.failed > c.succeeded }

func (j *judge) jobsFailing() *finding {
	if j.out.Jobs == nil {
		return nil
	}
	ends := j.fairEnds()
	newest := func(count int) []End { return ends[max(len(ends)-count, 0):] }
	since := func(from time.Time) []End { return newest(len(j.endsSince(from))) }

	// The last failures of a few bad messages must not become a majority just
	// because the good ones slid out of the window, so a new verdict needs a fresh failure.
	fresh := j.env.Window
	if j.memory.verdict.Reason != JobsFailing && j.out.Backlog.Messages == workload.Some(0.0) && !j.within(j.env.Started, j.patience()) {
		fresh /= 4
	}
	const mended = 3
	if tally(since(j.now.Add(-fresh))).failed == 0 && !j.stillRetrying(ends) || tally(newest(mended)).succeeded == mended {
		return nil
	}

	// Failures from before the start are history unless there is work to fail at now.
	if len(ends) > 0 && ends[len(ends)-1].Retained && j.out.Slots.Total() == 0 && j.out.Backlog.Messages.Value == 0 && !j.status().Active.True() {
		return nil
	}

	judged := since(j.now.Add(-j.env.Window))
	if len(judged) < RecentEnds/2 {
		judged = newest(RecentEnds / 2)
	}
	// A sudden change shows in the latest Jobs long before it does in the window.
	if afterRollout := since(j.Rollout); len(afterRollout) < len(judged) && tally(afterRollout).mostlyFailed() {
		judged = afterRollout
	} else if last := newest(RecentEnds); !tally(judged).mostlyFailed() && 5*tally(last).failed >= 4*RecentEnds {
		judged = last
	}
	counts := tally(judged)
	if !counts.mostlyFailed() {
		return nil
	}

	f := found(JobsFailing, "%d of the last %d Jobs failed%s.", counts.failed, counts.failed+counts.succeeded, aside(string(commonestFailure(judged))))
	f.onset = failingSince(ends)
	f.action = "Read a failed Job's log. If a dependency is struggling, lower maxReplicaCount or pause."
	if arrived := j.out.DeadLetters.New.Value; arrived > 0 {
		f.add("%s arrived in the last %s.", human.Plural(arrived, "dead letter"), human.Duration(j.env.Window))
	}
	return f
}

// stillRetrying keeps the verdict on slow Jobs, whose failures can be more than a window apart.
func (j *judge) stillRetrying(ends []End) bool {
	return j.memory.verdict.Reason == JobsFailing && j.out.Slots.Total() > 0 && len(ends) > 0 && j.Rollout.Before(ends[len(ends)-1].At)
}

// fairEnds is the ends that may stand for how Jobs fare now. History limits thin
// out retained successes and failures apart, so retained Jobs count only from
// the window, and only as far back as the successes are complete.
func (j *judge) fairEnds() []End {
	const lookBack, defaultHistory = 6, 100
	from := j.now.Add(-lookBack * j.env.Window)
	if len(j.Ends) > 0 && j.Ends[0].Retained {
		from = latest(from, j.env.Started.Add(-j.env.Window))
		if j.RetainedSuccesses >= j.Workload.Spec.Job.SuccessHistory.Or(defaultHistory) {
			first := slices.IndexFunc(j.Ends, func(e End) bool { return !e.Retained || e.Outcome == workload.Succeeded })
			if first < 0 {
				return nil
			}
			from = latest(from, j.Ends[first].At)
		}
	}
	return j.endsSince(from)
}

// failingSince finds where the run of failures starts: the point after which they most outnumber successes.
func failingSince(ends []End) (onset time.Time) {
	lead, best := 0, 0
	for _, end := range slices.Backward(ends) {
		if end.Outcome == workload.Succeeded {
			lead--
		} else if end.Outcome == workload.Failed {
			lead++
		}
		if lead > best {
			best, onset = lead, end.At
		}
	}
	return onset
}

func commonestFailure(ends []End) (commonest workload.FailureReason) {
	counts := map[workload.FailureReason]int{}
	for _, end := range ends {
		if end.Outcome == workload.Failed && end.Failure != workload.FailureOther {
			if counts[end.Failure]++; counts[end.Failure] > counts[commonest] {
				commonest = end.Failure
			}
		}
	}
	return commonest
}

func (j *judge) poisonMessages() *finding {
	// What arrived stays true while the queue cannot be read.
	letters, arrived := j.out.DeadLetters, j.memory.deadLetters.recent()
	if arrived == 0 || j.pause.Full || len(j.out.DeadLetterQueues) == 0 && letters.Routing != "" {
		return nil
	}
	ownFailures := j.within(j.LastPodFailure, j.env.Window) || j.out.Jobs != nil && j.out.Jobs.Failed > 0
	if letters.Shared && !ownFailures {
		return nil
	}
	paths := j.memory.deadLetters.queues
	paths = paths[:min(len(paths), 3)]
	f := found(PoisonMessages, "%s arrived in %s in the last %s.", human.Plural(arrived, "dead letter"), strings.Join(paths, " and "), human.Duration(j.env.Window))
	f.onset = j.memory.deadLetters.rises[0].at
	if letters.Messages.Known {
		f.add("It now holds %s.", human.Plural(letters.Messages.Value, "message"))
	}
	if letters.Shared {
		f.add("Other workloads share the dead-letter queue, but this one has failures of its own.")
	}
	return f
}

// moved reports any sign of consumption in the window.
func (j *judge) moved() bool {
	return j.seen(signFinished|signTaken, j.env.Window) || j.out.Jobs != nil && j.out.Jobs.Succeeded > 0
}

// withinRunTime reports that a worker may simply not be done yet.
func (j *judge) withinRunTime() bool {
	limit, _ := j.overrunAfter()
	return limit.Known && j.within(j.youngestWorker, limit.Value)
}

func (j *judge) noProgress() *finding {
	if !j.memory.latest().signs.has(signWaiting) || !j.prevailed(signWaiting, 0.95, j.env.Window) || j.moved() || j.withinRunTime() || j.keepsReceiving() {
		return nil
	}
	f := found(NoProgress, "The queue has not moved for %s, with %s running.", human.Duration(j.env.Window), human.Plural(j.out.Slots.Running, "worker"))
	f.onset = j.out.Slots.Oldest.Since
	f.add("The oldest worker has run for %s.", j.ago(f.onset))
	if inFlight := j.out.Backlog.InFlight; inFlight.Known {
		f.add("In flight: %s, unchanged.", human.Count(inFlight.Value))
	} else if j.out.Flow.Growth.Value > 0 {
		f.add("Only the depth can be seen, and fast arrivals can hide slow consumption.")
	}
	return f
}

// keepsReceiving tells busy workers from hung ones when arrivals hide every
// fall: what a hung worker holds returns to the queue after its visibility timeout.
func (j *judge) keepsReceiving() bool {
	return j.out.Backlog.InFlight.Value > 0 && !j.out.Flow.MessagesPerSecond.Known && keepsGrowing(j.backlogPoints()) &&
		slices.ContainsFunc(j.out.Queues, func(q workload.Queue) bool {
			return q.VisibilitySeconds.Known && q.VisibilitySeconds.Value < j.env.Window.Seconds()
		})
}
