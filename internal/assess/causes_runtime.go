package assess

import (
	"cmp"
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
	main := slots.mainReason()
	f := &finding{reason: SlotsStuck, action: main.Action, onset: j.memory.shortSince}
	meaning := main.Meaning
	if at := slices.IndexFunc(slots.Named, func(s StuckSlot) bool { return s.Reason == main.Reason }); at >= 0 {
		f.onset = slots.Named[at].Since
		if image := slots.Named[at].Image; image != "" && main.Reason == workload.StuckImagePull {
			meaning = fmt.Sprintf("image %s cannot be pulled", image)
		}
	}
	switch {
	case slots.Total() == 1:
		f.summary = fmt.Sprintf("Its only slot is stuck: %s.", meaning)
	case slots.Stuck == 1:
		f.summary = fmt.Sprintf("1 of %d slots is stuck: %s.", slots.Total(), meaning)
	default:
		f.summary = fmt.Sprintf("%d of %d slots are stuck: %s.", slots.Stuck, slots.Total(), meaning)
	}

	for _, definition := range StuckReasons {
		if count := slots.StuckBy[definition.Reason]; count > 0 && len(slots.StuckBy) > 1 {
			f.add("%s: %s.", human.Plural(count, "slot"), definition.Meaning)
		}
	}
	f.add("The oldest has been in this state for %s.", j.ago(f.onset))
	if limit, learned := j.overrunAfter(); slots.StuckBy[workload.StuckOverrun] > 0 && learned {
		f.add("Recent Jobs took up to %s, so one is overrun after %s.", human.Seconds(j.out.Jobs.P99Seconds.Value), human.Duration(limit.Value))
		f.add("If runs this long are normal, set %s.", workload.AnnotationExpectedDuration)
	} else if slots.StuckBy[workload.StuckOverrun] > 0 {
		f.add("%s is %s.", workload.AnnotationExpectedDuration, human.Duration(limit.Value))
	}
	if free := j.out.Limit.Value - slots.Total(); free > 0 && j.limitedBy(scaling.ByStrategy) && j.out.Scaling.Create == 0 && j.waiting() > 0 {
		f.add("KEDA counts stuck Jobs as cover for the queue, so it starts no more, even with %s free.", human.Plural(free, "slot"))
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
	f := cmp.Or(j.endsFailing(), j.retriesFailing(), j.failingAmongEmptyRuns(), j.stillFailing())
	if f == nil {
		return nil
	}
	j.memory.failingSeen = j.now
	f.action = fmt.Sprintf("Read a failed Job's log. If a dependency is struggling, lower %s.", j.maximumField())
	if arrived := j.out.DeadLetters.New.Value; arrived > 0 {
		f.add("%s arrived in the last %s.", human.Plural(arrived, "dead letter"), human.Duration(j.env.Window))
	}
	return f
}

func newest(ends []End, count int) []End { return ends[max(len(ends)-count, 0):] }

func (j *judge) endsFailing() *finding {
	ends := j.fairEnds()
	if !j.failuresGoOn(ends) {
		return nil
	}
	judged := newest(ends, max(len(j.endsSince(j.now.Add(-j.env.Window))), RecentEnds/2))
	standing := j.memory.verdict.Reason == JobsFailing
	// A sudden change shows in the latest Jobs long before it does in the window.
	if afterRollout := newest(judged, len(j.endsSince(j.Rollout))); tally(afterRollout).mostlyFailed() {
		judged = afterRollout
	} else if last := newest(ends, RecentEnds); !tally(judged).mostlyFailed() && (standing || 5*tally(last).failed >= 4*RecentEnds) {
		judged = last
	}
	counts := tally(judged)
	if !counts.mostlyFailed() {
		return nil
	}
	f := found(JobsFailing, "%d of the last %d Jobs failed%s.", counts.failed, counts.failed+counts.succeeded, aside(string(commonestFailure(judged))))
	f.onset = failingSince(ends)
	return f
}

// failuresGoOn tells failures that bear on the present from those that are over.
func (j *judge) failuresGoOn(ends []End) bool {
	if len(ends) == 0 {
		return false
	}
	standing, last := j.memory.verdict.Reason == JobsFailing, ends[len(ends)-1]
	// Failures from before the start are history unless there is work to fail at now.
	if last.Retained && j.out.Slots.Total() == 0 && j.out.Backlog.Messages.Value == 0 && !j.status().Active.True() {
		return false
	}
	// A run of successes is a fix, and one more failure after it does not bring the window's majority back.
	const run = 3
	lately := tally(newest(ends, RecentEnds/2))
	if tally(newest(ends, run)).succeeded == run || lately.succeeded > 2*lately.failed {
		return false
	}
	// The last failures of a few bad messages must not become a majority just
	// because the good ones slid out of the window, so a new verdict needs a fresh failure.
	fresh := j.env.Window
	if !standing && j.out.Backlog.Messages == workload.Some(0.0) && !j.within(j.env.Started, j.patience()) {
		fresh /= 4
	}
	// The failures of slow Jobs can be more than a window apart.
	stillTrying := standing && j.out.Slots.Total() > 0 && j.Rollout.Before(last.At)
	return stillTrying || tally(newest(ends, len(j.endsSince(j.now.Add(-fresh))))).failed > 0
}

// retriesFailing sees what the ends do not: under the default backoffLimit, a Job whose every pod fails takes over ten minutes to fail.
func (j *judge) retriesFailing() *finding {
	const repeatedly = 3
	var jobs, attempts int
	var oldest *Job
	for _, job := range j.Jobs {
		if job.Job == nil || job.failedAttempts() < repeatedly {
			continue
		}
		jobs, attempts = jobs+1, attempts+job.failedAttempts()
		if oldest == nil || olderFirst(Worker{Job: job.Name, Since: job.Created}, Worker{Job: oldest.Name, Since: oldest.Created}) < 0 {
			oldest = job
		}
	}
	// One Job alone may have met one bad message, unless it holds the only slot.
	widespread := jobs > 1 || jobs == j.out.Limit.Value
	if attempts < minFailures || !widespread || j.within(j.LastSuccess, min(j.now.Sub(oldest.Created), j.env.Window/2)) {
		return nil
	}
	f := found(JobsFailing, "No Job succeeds: %s failed%s in %s, with retries still to come.", human.Plural(attempts, "attempt"), aside(string(oldest.PodFailure)), human.Plural(jobs, "Job"))
	f.onset = oldest.Created
	return f
}

// failingAmongEmptyRuns sees through successes that do no work: a failed Job's message stays
// in flight, where KEDA counts it, and so Jobs start that find nothing to take.
func (j *judge) failingAmongEmptyRuns() *finding {
	if j.out.Jobs.Failed < minFailures || j.out.Backlog.Messages.Or(minFailures) < minFailures || j.out.Flow.MessagesPerSecond.Value > 0 ||
		!j.seen(signNothingToTake, j.env.Window) {
		return nil
	}
	standing := j.memory.verdict.Reason == JobsFailing
	from := latest(j.unfinishedSince(), j.Rollout)
	ends, span := j.endsSince(from), j.now.Sub(from)
	counts := tally(ends)
	watched := span >= j.env.Window/2 && !j.trendRestarted(j.env.Window/2) && j.prevailed(signWork, 1, j.env.Window/2)
	if counts.failed < minFailures || counts.succeeded == 0 || !standing && !watched {
		return nil
	}
	f := found(JobsFailing, "%s failed%s in the last %s, and no message was seen to finish.",
		human.Plural(counts.failed, "Job"), aside(string(commonestFailure(ends))), human.Duration(span))
	f.add("The Jobs that succeeded may have found nothing to take: at times every message was in flight.")
	f.onset = ends[slices.IndexFunc(ends, func(e End) bool { return e.Outcome == workload.Failed })].At
	return f
}

// unfinishedSince is since when a broker's depth has fallen by no more than the workload's dead letters rose.
func (j *judge) unfinishedSince() time.Time {
	history := j.memory.history
	for i := len(history) - 1; i > 0; i-- {
		before, after := &history[i-1], &history[i]
		fall := before.Backlog.Value - after.Backlog.Value
		if before.DeadLetters.Known && !j.out.DeadLetters.Shared {
			fall -= max(after.DeadLetters.Value-before.DeadLetters.Value, 0)
		}
		if fall > 0 && before.InFlight.Known && after.InFlight.Known {
			return after.At
		}
	}
	return history[0].At
}

// stillFailing keeps the verdict while a new set of Jobs starts on its retries.
func (j *judge) stillFailing() *finding {
	standing := j.memory.verdict
	unmended := standing.Reason == JobsFailing && latest(j.LastSuccess, j.Rollout).Before(standing.Since)
	if !unmended || j.out.Slots.Total() == 0 || !j.within(j.LastPodFailure, j.env.Window) {
		return nil
	}
	return found(JobsFailing, "No Job has succeeded since they began to fail, and a pod last failed %s ago.", j.ago(j.LastPodFailure))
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
		switch end.Outcome {
		case workload.Succeeded:
			lead--
		case workload.Failed:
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
	unrouted := len(j.out.DeadLetterQueues) == 0 && letters.Routing != ""
	if arrived == 0 || j.pause.Full || unrouted {
		return nil
	}
	// Those that came while most Jobs failed, or just after, were not the messages' fault.
	if rises := j.memory.deadLetters.rises; rises[len(rises)-1].at.Before(j.memory.failingSeen.Add(j.env.Window / 4)) {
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
