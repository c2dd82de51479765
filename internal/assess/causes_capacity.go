package assess

import (
	"fmt"
	"math"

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
	default:
		return nil
	}
	f.add("Demand has been at the limit for most of the last %s.", human.Duration(j.env.Window))
	if rate.Known && flow.Growth.Known {
		j.suggestSlots(f, rate.Value)
	}
	return f
}

// workedAtLimit reports that demand has mostly been at the ceiling, with workers that are not just holding their slots.
func (j *judge) workedAtLimit() bool {
	const mostOfTheWindow = 0.75
	if j.out.Slots == nil || !j.seen(signAtLimit, j.patience()) || !j.prevailed(signAtLimit, mostOfTheWindow, j.env.Window) {
		return false
	}
	// A backlog also grows when the workers have just hung, so a new verdict needs fresh movement.
	fresh := j.env.Window
	if j.memory.verdict.Reason != AtCapacity {
		fresh /= 4
	}
	return j.moved(fresh) || j.withinRunTime() || j.keepsReceiving() || j.capacityCarriesOver()
}

// capacityCarriesOver keeps the verdict while a change of source has restarted the trend that it rests on.
func (j *judge) capacityCarriesOver() bool {
	return j.memory.verdict.Reason == AtCapacity && j.within(j.memory.trendFrom, j.env.Window/2)
}

// throughput is the messages finished a second, if it can be told and is above zero.
// Jobs are not messages, so their rate stands in only where the queue does not contradict it.
func (j *judge) throughput() Number {
	flow := j.out.Flow
	rate := flow.MessagesPerSecond.Value
	if !flow.MessagesPerSecond.Known && j.out.Jobs != nil {
		const fewJobs, leeway = 10, 1.5
		jobs := flow.JobsPerSecond.Value
		// A window sees too few slow Jobs end to count them by.
		if j.out.Jobs.Succeeded < fewJobs && j.runTimes.mean > 0 && j.withinRunTime() {
			jobs = max(jobs, float64(j.out.Slots.Running)/j.runTimes.mean)
		}
		batch := j.batchSize()
		if fallen, _ := j.swings(j.env.Window); fallen <= leeway*batch*float64(j.out.Jobs.Succeeded) {
			rate = jobs * batch
		}
	}
	return Number{Value: max(rate, -flow.Growth.Value), Known: rate > 0}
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
		return growth.Or(1) > 0 || keepsGrowing(j.backlogPoints())
	}
	// A pool that just keeps pace drifts up as often as down.
	const drift = 0.05
	drifts := rate.Known && growth.Value > 0 && growth.Value < drift*rate.Value
	return growth.Or(-1) >= 0 && !drifts && j.lasted(j.memory.trendFrom, j.env.Window/2) && keepsGrowing(j.backlogPoints())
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
	const hidden = 20
	fallen, risen := j.swings(j.env.Window / 2)
	if risen > fallen/4 {
		fallen *= hidden
	}
	wait := j.standingDepth() / (fallen / (j.env.Window / 2).Seconds())
	return min(j.out.Flow.DrainSeconds.Value, wait) > j.tolerableWait()
}

func (j *judge) suggestSlots(f *finding, rate float64) {
	flow, limit := j.out.Flow, j.out.Limit.Value
	needed := rate + flow.Growth.Value + j.out.Backlog.Messages.Value/flow.ObjectiveSeconds
	slots := max(int(math.Ceil(min(float64(limit)*needed/rate, math.MaxInt32))), limit+1)
	f.suggested = workload.Some(slots)
	f.add("With %s it finishes about %s a minute; keeping up and clearing the backlog in %s takes %s a minute.",
		human.Plural(limit, "slot"), human.Plural(rate*60, "message"), human.Duration(j.Options.DrainObjective), human.Count(needed*60))
	if !flow.MessagesPerSecond.Known {
		f.add("That takes each Job to finish %s.", human.Plural(j.batchSize(), "message"))
	}
	f.action = fmt.Sprintf("Raise %s to about %d, if downstream systems can take the load.", j.maximumField(), slots)
}
