package assess

import (
	"slices"
	"time"

	"keda-backlog-exporter/internal/scaling"
	"keda-backlog-exporter/internal/workload"
)

// markOverruns makes stuck slots of the Jobs that run far too long, and returns
// how many more may be. A limit that was only learned yields to signs of work.
func (j *judge) markOverruns(slots []slot) (doubtful int) {
	limit, learned := j.overrunAfter()
	if !limit.Known {
		return 0
	}
	var old []*slot
	for i := range slots {
		if slots[i].running && !j.within(slots[i].Since, limit.Value) {
			old = append(old, &slots[i])
		}
	}
	slices.SortFunc(old, func(a, b *slot) int { return olderFirst(a.Worker, b.Worker) })
	// A warm pool grows old as it waits for messages.
	if learned || !j.sustained(signWork, limit.Value) {
		old = old[min(max(j.Workload.Spec.Min.Value, 0), len(old)):]
	}
	switch {
	case len(old) == 0, learned && (j.drainers(len(old)) || j.learnedFromEmptyRuns(old) || j.inTheTail(old, limit.Value)):
		return 0
	case learned && j.tooSoonToTellFromDrainers():
		return len(old)
	}
	for _, s := range old {
		s.running, s.Reason = false, workload.StuckOverrun
	}
	j.memory.overrunSeen = j.now
	return 0
}

// inTheTail gives a lone Job twice the limit where run times vary widely, since a hundred runs say little of the longest in thousands.
func (j *judge) inTheTail(old []*slot, limit time.Duration) bool {
	return len(old) == 1 && j.runTimes.spread() > leastMargin && j.within(old[0].Since, 2*limit)
}

// drainSpan is how long workers that drain a queue may show no sign of it.
func (j *judge) drainSpan() time.Duration { return min(j.grace(), j.env.Window) / 2 }

// drainers reports consumption that the Jobs that ended do not account for, so that the old ones must.
func (j *judge) drainers(old int) bool {
	const largestBatch = 10
	if !j.seen(signFinished|signTakenByOld, j.drainSpan()) {
		return false
	}
	// A fall shows only some time after the Job that made it has ended.
	succeeded := tally(j.endsSince(j.now.Add(-j.drainSpan() - j.patience()))).succeeded
	fallen, _ := j.swings(j.drainSpan())
	return succeeded == 0 || succeeded < old && fallen > float64(largestBatch*succeeded)
}

// tooSoonToTellFromDrainers holds just after a start, while there is a queue that the old Jobs may be draining.
func (j *judge) tooSoonToTellFromDrainers() bool {
	backlog, wait := j.out.Backlog, j.drainSpan()
	if j.memory.glance {
		wait = min(wait, j.onePoll())
	}
	switch {
	case !j.within(j.env.Started, wait), backlog.NotApplicable, backlog.InFlight == workload.Some(0.0):
		return false
	case !backlog.Messages.Known:
		return j.scraping() && j.within(j.env.Started, j.onePoll())
	}
	return backlog.Messages.Value > float64(len(j.Jobs))
}

// learnedFromEmptyRuns reports that every success known may be that of a Job which
// was started for a message that the old ones hold, and so found nothing to do.
func (j *judge) learnedFromEmptyRuns(old []*slot) bool {
	if scaling.DeductsAllRunning(&j.Workload.Spec.Job, j.env.Version) || j.within(j.memory.overrunSeen, j.grace()) {
		return false
	}
	backlog, count := j.out.Backlog, float64(len(old))
	holdMessages := backlog.InFlight.Or(backlog.Messages.Or(count)) >= count
	return holdMessages && old[0].Since.Before(j.memory.firstSuccess) && j.within(j.LastSuccess, j.patience()) &&
		j.anyTrigger(func(i int) bool { return j.Traits[i].CountsInFlight.Value })
}
