package assess

import (
	"fmt"
	"math"
	"slices"
	"time"

	"keda-backlog-exporter/internal/human"
	"keda-backlog-exporter/internal/workload"
)

func (j *judge) atCapacity() *finding {
	if !j.out.Backlog.Messages.Known || !j.workedAtLimit() {
		return nil
	}
	flow, slots, objective := j.out.Flow, human.Plural(j.out.Limit.Value, "slot"), human.Duration(j.Options.DrainObjective)
	rate := j.throughput()
	var f *finding
	switch grows := j.outgrown(rate); {
	case grows && flow.Growth.Value > 0:
		f = found(AtCapacity, "It is at its limit of %s, and the backlog grows by %s a minute.", slots, human.Count(flow.Growth.Value*60))
	case grows:
		f = found(AtCapacity, "It is at its limit of %s, and the backlog has been growing.", slots)
	case rate.Known && j.waitsTooLong(rate.Value):
		f = found(AtCapacity, "It is at its limit of %s, and a new message waits about %s; the objective is %s.",
			slots, human.Seconds(j.out.Backlog.Messages.Value/rate.Value), objective)
	case !rate.Known && j.drainsTooSlowly():
		f = found(AtCapacity, "It is at its limit of %s, and the backlog will take about %s to clear; the objective is %s.",
			slots, human.Seconds(flow.DrainSeconds.Value), objective)
	// Workers that stop also stop the trend that the verdict rested on.
	case j.memory.verdict.Reason == AtCapacity && j.mayHang():
		f = found(AtCapacity, "It is at its limit of %s.", slots)
	default:
		return nil
	}
	f.add("Demand has been at the limit for most of the last %s.", human.Duration(j.env.Window))
	f.action = fmt.Sprintf("Raise %s, if downstream systems can take the load.", j.maximumField())
	switch {
	case j.mayHang():
		j.doubtWorkers(f)
	case rate.Known && !flow.MessagesPerSecond.Known && j.mayTakeManyBatches():
		f.add("No maximum is suggested: a Job may finish many messages, and no source counts them.")
	case rate.Known && flow.Growth.Known:
		j.suggestSlots(f, rate.Value)
	}
	return f
}

// doubtWorkers takes back the advice to raise the limit, while the workers may have hung.
func (j *judge) doubtWorkers(f *finding) {
	f.summary += fmt.Sprintf(" Nothing has been seen to finish for %s, so the workers may hang.", j.ago(j.stillSince()))
	if j.arrivalsHideWork() {
		f.add(noCountOfFinished)
	}
	if j.keepsReceiving() {
		f.add("The workers hold %s, which hung ones would lose at the visibility timeout unless they extend it.", human.Plural(j.out.Backlog.InFlight.Value, "message"))
	}
	f.action = j.checkBeforeAdding()
}

func (j *judge) mostlyAtLimit(sign signs) bool {
	const mostOfTheWindow = 0.75
	return j.out.Slots != nil && j.seen(sign, j.patience()) && j.prevailed(sign, mostOfTheWindow, j.env.Window)
}

// workedAtLimit reports that demand has mostly been at the ceiling, with workers that are not just holding their slots.
func (j *judge) workedAtLimit() bool {
	standing := j.memory.verdict.Reason == AtCapacity
	switch {
	case !j.mostlyAtLimit(signAtLimit | signIf(standing || j.provedOutrun(), signStalledAtLimit)):
		return false
	case standing:
		return j.moved(j.env.Window) || j.withinRunTime() || j.keepsReceiving() || j.capacityCarriesOver()
	}
	// A backlog also grows when the workers have just hung, so a new verdict needs signs of work from while it grew.
	return !j.overdue() || j.grewWhileMoving() || j.keepsReceiving() && j.lasted(j.stillSince(), j.holdTime().Value+j.onePoll())
}

// grewWhileMoving reports that a good part of the window's growth came before the last sign of consumption.
// It is for workers of unknown run time, whose silence since then says little.
func (j *judge) grewWhileMoving() bool {
	points, still := j.backlogPoints(), j.stillSince().Sub(j.now).Seconds()
	at := slices.IndexFunc(points, func(p point) bool { return p.at >= still })
	if at <= 0 || j.runTimes.p99 > 0 || j.shows(signEmptyHanded) {
		return false
	}
	before, since := points[at].depth-points[0].depth, points[len(points)-1].depth-points[at].depth
	return since > 0 && before > since/2
}

// growthUndecided prolongs a warm-up, since a lull in one window can hide that a full pool falls behind.
func (j *judge) growthUndecided() bool {
	if j.memory.verdict.Reason != Unknown || j.warmedFor() >= 3*j.env.Window/2 || !j.mostlyAtLimit(signAtLimit) {
		return false
	}
	const few = 5
	points := j.backlogPoints()
	before, after := meanDepth(points[:len(points)/2]), meanDepth(points[len(points)/2:])
	return len(points) >= 2*minTrendPoints && after-before > max(slightGrowth*before, few)
}

// provedOutrun reports that the very workers which showed no progress have now finished something, and still lose ground.
func (j *judge) provedOutrun() bool {
	m := &j.memory
	if m.verdict.Reason != NoProgress || !j.lasted(m.doubted, 2*j.env.PollInterval) || j.youngestWorker.After(m.verdict.Since) {
		return false
	}
	fallen, risen := j.swings(j.now.Sub(m.doubted))
	return risen > fallen
}

// capacityCarriesOver keeps the verdict while a change of source has restarted the trend that it rests on.
func (j *judge) capacityCarriesOver() bool {
	return j.memory.verdict.Reason == AtCapacity && j.trendRestarted(j.env.Window/2)
}

func (j *judge) trendRestarted(span time.Duration) bool { return j.within(j.memory.trendFrom, span) }

// throughput is the messages finished a second, if it can be told and is above zero.
// Jobs are not messages, so their rate stands in only where the queue does not contradict it.
func (j *judge) throughput() Number {
	flow := j.out.Flow
	rate := flow.MessagesPerSecond.Value
	if !flow.MessagesPerSecond.Known && j.out.Jobs != nil {
		const fewJobs = 10
		jobs := flow.JobsPerSecond.Value
		// A window sees too few slow Jobs end to count them by.
		if j.out.Jobs.Succeeded < fewJobs && j.runTimes.mean > 0 && j.withinRunTime() {
			jobs = max(jobs, float64(j.out.Slots.Running)/j.runTimes.mean)
		}
		if j.unaccountedFall() <= 0 {
			rate = jobs * j.batchSize()
		}
	}
	return Number{Value: max(rate, -flow.Growth.Value), Known: rate > 0}
}

// unaccountedFall is how much more left the queue than the Jobs that succeeded could have held.
func (j *judge) unaccountedFall() float64 {
	const leeway = 1.5
	fallen, _ := j.swings(j.env.Window)
	return fallen - leeway*j.batchSize()*float64(j.out.Jobs.Succeeded)
}

// followBatches notes Jobs that take one batch after another, which no longer shows once arrivals outrun them.
func (j *judge) followBatches() {
	if jobs := j.out.Jobs; jobs != nil && jobs.Succeeded >= minRunTimes && j.unaccountedFall() > float64(jobs.Failed+j.out.Slots.Total()) {
		j.memory.manyBatches = j.now
	}
}

// mayTakeManyBatches reports Jobs that have been seen to, or that run for longer than a message stays theirs unless they extend it.
func (j *judge) mayTakeManyBatches() bool {
	const windowsInADay = 144
	hold := j.holdTime()
	return j.within(j.memory.manyBatches, windowsInADay*j.env.Window) || hold.Known && seconds(j.runTimes.median) > hold.Value
}

// batchSize is how many messages a running Job has held on average, and at least 1.
func (j *judge) batchSize() float64 {
	var held, running float64
	for i := range j.memory.history {
		if sample := &j.memory.history[i]; sample.InFlight.Known && sample.Running.Value > 0 {
			held, running = held+sample.InFlight.Value, running+float64(sample.Running.Value)
		}
	}
	return max(math.Floor(held/max(running, 1)+0.25), 1)
}

// outgrown reports sustained growth. Once it has shown, it outlasts a slower growth, a restarted trend and the lull between two bursts.
func (j *judge) outgrown(rate Number) bool {
	growth := j.out.Flow.Growth
	if j.memory.verdict.Reason == AtCapacity {
		return growth.Or(1) > 0 || j.trendRestarted(j.env.Window) || keepsGrowing(j.backlogPoints(), slightGrowth)
	}
	// A pool that just keeps pace drifts up as often as down.
	const drift = 0.05
	drifts := rate.Known && growth.Value > 0 && growth.Value < drift*rate.Value
	return growth.Or(-1) >= 0 && !drifts && !j.receding() && !j.trendRestarted(j.env.Window/2) && keepsGrowing(j.backlogPoints(), clearGrowth)
}

// receding reports that a steady climb has turned, which the trend shows only later. A fall between two bursts is no turn.
func (j *judge) receding() bool {
	points, rises := j.backlogPoints(), 0
	for i := 1; i < len(points); i++ {
		if points[i].depth > points[i-1].depth {
			rises++
		}
	}
	fallen, risen := j.swings(j.env.Window / 8)
	return 3*rises >= len(points) && risen < fallen/4
}

// standingDepth leaves out a burst that the measured throughput has yet to answer.
func (j *judge) standingDepth() float64 {
	samples, _ := j.samplesOver(j.env.Window / 4)
	depth := j.out.Backlog.Messages.Value
	return min(depth, samples[0].Backlog.Or(depth))
}

// tolerableWait is the objective, and a little less once it is missed, so that a wait close to it does not flicker.
func (j *judge) tolerableWait() float64 {
	if j.memory.verdict.Reason == AtCapacity {
		return 0.9 * j.out.Flow.ObjectiveSeconds
	}
	return j.out.Flow.ObjectiveSeconds
}

// waitsTooLong allows for a large target, by which the owner says that a Job takes more messages than can be seen.
func (j *judge) waitsTooLong(rate float64) bool {
	const usualTarget = 5
	wait, claimed := j.standingDepth()/rate, 1.0
	for _, reading := range j.readings {
		if reading.Target > usualTarget && !j.out.Flow.MessagesPerSecond.Known {
			claimed = max(claimed, reading.Target/j.batchSize())
		}
	}
	return wait/claimed > j.tolerableWait() || wait > j.tolerableWait() && j.drainsTooSlowly()
}

// drainsTooSlowly judges by the depth alone. Its falls are the throughput only
// while little arrives; otherwise much more may pass through than shows.
func (j *judge) drainsTooSlowly() bool {
	const hidden, plenty = 20, 20
	span := j.env.Window / 2
	fallen, risen := j.swings(span)
	fallenAll, risenAll := j.swings(j.env.Window)
	// A few falls and fewer rises are also what a pool shows that is in step with its arrivals.
	arrivals := risen > fallen/4 || fallen < plenty && risenAll > 0 && risenAll < plenty
	if j.memory.verdict.Reason == AtCapacity {
		arrivals = risen > 3*fallen/4
	}
	if arrivals {
		fallen = hidden * max(fallen, fallenAll/2)
	}
	return min(j.out.Flow.DrainSeconds.Value, j.standingDepth()/(fallen/span.Seconds())) > j.tolerableWait()
}

func (j *judge) suggestSlots(f *finding, rate float64) {
	flow, limit := j.out.Flow, j.out.Limit.Value
	needed := rate + flow.Growth.Value + j.out.Backlog.Messages.Value/flow.ObjectiveSeconds
	slots := max(int(math.Ceil(min(float64(limit)*needed/rate, math.MaxInt32))), limit+1)
	f.suggested = workload.Some(slots)
	f.add("With %s it finishes about %s a minute; keeping up and clearing the backlog in %s takes %s a minute.",
		human.Plural(limit, "slot"), human.Plural(rate*60, "message"), human.Duration(j.Options.DrainObjective), human.Count(needed*60))
	f.action = fmt.Sprintf("Raise %s to about %d, if downstream systems can take the load.", j.maximumField(), slots)
	if !flow.MessagesPerSecond.Known {
		each := human.Plural(j.batchSize(), "message")
		f.add("That takes each Job to finish %s, as no source counts them.", each)
		f.action += fmt.Sprintf(" Fewer will do if a Job finishes more than %s.", each)
	}
}
