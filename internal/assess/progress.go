package assess

import (
	"fmt"
	"time"

	"keda-backlog-exporter/internal/human"
	"keda-backlog-exporter/internal/workload"
)

// signMoved is any sign of consumption that a queue can give.
const signMoved = signFinished | signTaken

// moved reports any sign of consumption in the last span.
func (j *judge) moved(span time.Duration) bool {
	return j.seen(signMoved, span) || j.out.Jobs != nil && j.within(j.LastSuccess, span)
}

// stillSince is since when messages have been seen to lie in the queue with no sign of consumption.
func (j *judge) stillSince() time.Time {
	return latest(j.memory.lastMoved, j.memory.warmFrom, j.LastSuccess)
}

// withinRunTime reports that a worker may simply not be done yet.
func (j *judge) withinRunTime() bool {
	limit, _ := j.overrunAfter()
	began := j.youngestWorker
	// A replica takes one message after another, so its age says little about the one that it holds.
	if oldest := j.out.Slots.Oldest; oldest != nil && !j.Workload.Kind.RunsJobs() {
		began = latest(oldest.Since, j.stillSince())
	}
	return limit.Known && j.within(began, limit.Value)
}

// overdue reports that workers which are well would have been seen to finish something by now.
func (j *judge) overdue() bool {
	if j.runTimes.p99 > 0 && j.out.Slots.Running > 0 {
		return !j.within(latest(j.stillSince(), j.youngestWorker), seconds(j.runTimes.p99)+j.onePoll())
	}
	return !j.within(j.stillSince(), j.env.Window/4) && !j.withinRunTime()
}

// mayHang reports a silence that is long enough to be worth a word.
func (j *judge) mayHang() bool {
	return j.out.Slots.Running > 0 && j.overdue() && !j.within(j.stillSince(), j.env.Window/4)
}

// holdTime is how long a hung worker's message stays in flight, where the brokers say.
func (j *judge) holdTime() (longest workload.Opt[time.Duration]) {
	for _, queue := range j.out.Queues {
		if queue.VisibilitySeconds.Known {
			longest = workload.Some(max(longest.Value, seconds(queue.VisibilitySeconds.Value)))
		}
	}
	return longest
}

// isNew reports that a worker may still hold its first message even if it has hung.
func (j *judge) isNew(began time.Time) bool {
	return j.within(began, min(j.holdTime().Or(j.patience()), j.env.Window/2)+2*j.env.PollInterval)
}

// emptyHanded reports that messages wait, and yet no more are in flight than the new workers account for.
func (j *judge) emptyHanded() bool {
	if j.out.Slots == nil {
		return j.shows(signEmptyHanded)
	}
	inFlight := j.out.Backlog.InFlight
	return j.out.Slots.Running > j.newWorkers && j.waiting() > 0 && inFlight.Known && inFlight.Value <= float64(j.newWorkers)
}

// keepsReceiving tells busy workers from hung ones when arrivals hide every
// fall: what a hung worker holds returns to the queue after its visibility timeout.
func (j *judge) keepsReceiving() bool {
	return j.shows(signHolding) && !j.out.Flow.MessagesPerSecond.Known &&
		j.holdTime().Or(j.env.Window) < j.env.Window && keepsGrowing(j.backlogPoints(), slightGrowth)
}

// arrivalsHideWork reports that workers may be finishing messages unseen, because more arrive between any two polls.
func (j *judge) arrivalsHideWork() bool {
	_, risen := j.swings(max(j.env.Window/4, 2*j.kedaPoll()))
	return risen > 0 && !j.out.Flow.MessagesPerSecond.Known
}

// letGo reports that workers have long held no message, although they used to.
func (j *judge) letGo() bool {
	span := 2 * j.env.Window / 3
	usedToHold := j.memory.verdict.Reason == NoProgress || j.prevailed(signHolding, 1.0/8, j.env.Window)
	return usedToHold && j.shows(signEmptyHanded) && j.prevailed(signEmptyHanded, 0.9, span) && !j.moved(span)
}

// stalled takes a window of stillness, or less where no healthy workload would look the same.
func (j *judge) stalled() bool {
	switch standing := j.memory.verdict.Reason; {
	case !j.shows(signWaiting), j.moved(j.env.Window / 2), j.keepsReceiving(), j.withinRunTime(), j.capacityCarriesOver():
		return false
	case standing == NoProgress, j.letGo(), j.prevailed(signWaiting, 0.9, j.env.Window) && !j.moved(j.env.Window):
		return true
	default:
		// A backlog that keeps growing at the limit is a fault, whether the workers hang or not.
		return standing != AtCapacity && j.arrivalsHideWork() && j.mostlyAtLimit(signAtLimit) && j.outgrown(Number{}) && !j.grewWhileMoving()
	}
}

func (j *judge) noProgress() *finding {
	// Starvation shows only from KEDA's next poll, so its window fills a little later than this one.
	if starving := j.shows(signStarved) && j.prevailed(signStarved, 0.9, j.env.Window/2); starving || !j.stalled() {
		return nil
	}
	letGo := j.letGo()
	still, workers := j.ago(j.stillSince()), human.Plural(j.out.Slots.Running, "worker")
	f := found(NoProgress, "Nothing has been seen to leave the queue for %s, with %s running.", still, workers)
	f.action = fmt.Sprintf("Inspect the oldest worker. If runs this long are normal, set %s.", workload.AnnotationExpectedDuration)
	f.onset = j.out.Slots.Oldest.Since
	f.add("The oldest worker has run for %s.", j.ago(f.onset))
	if letGo {
		f.add("Messages wait, and no worker holds one, unless it has just started.")
	} else if inFlight := j.out.Backlog.InFlight; inFlight.Known {
		f.add("The workers hold %s.", human.Plural(inFlight.Value, "message"))
	}
	if !letGo && j.arrivalsHideWork() {
		f.summary = fmt.Sprintf("The backlog has not fallen for %s, with %s running: either they hang, or arrivals outrun them.", still, workers)
		f.add(noCountOfFinished)
		f.action = j.checkBeforeAdding()
	}
	return f
}

const noCountOfFinished = "No source counts the messages finished, and arrivals can hide every fall in depth."

// checkBeforeAdding is the advice while hung workers cannot be told from outrun ones.
func (j *judge) checkBeforeAdding() string {
	more := "lower the trigger's target to get more workers"
	if j.atLimit() {
		more = "raise " + j.maximumField()
	}
	return fmt.Sprintf("Read the oldest worker's log. If it still finishes messages, %s; if not, find what it waits on.", more)
}
