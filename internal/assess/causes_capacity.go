package assess

import (
	"fmt"
	"math"

	"keda-backlog-exporter/internal/human"
	"keda-backlog-exporter/internal/workload"
)

func (j *judge) atCapacity() *finding {
	const mostOfTheWindow = 0.75
	depth, flow, limit := j.out.Backlog.Messages, j.out.Flow, j.out.Limit.Value
	if !depth.Known || j.out.Slots == nil || !j.seen(signAtLimit, j.patience()) || !j.prevailed(signAtLimit, mostOfTheWindow, j.env.Window) ||
		!j.moved() && !j.withinRunTime() && !j.keepsReceiving() {
		return nil
	}

	// Jobs are not messages, so their rate stands in only where nothing shows that more was consumed.
	measured := flow.MessagesPerSecond.Or(flow.JobsPerSecond.Value)
	rate := max(measured, -flow.Growth.Value)
	if !flow.MessagesPerSecond.Known {
		rate = max(rate, j.fallen()/j.env.Window.Seconds())
	}
	objective := human.Duration(j.Options.DrainObjective)
	var f *finding
	switch {
	// A restarted trend has yet to say anything, and a slower growth is still growth.
	case flow.Growth.Value >= 0 && keepsGrowing(j.backlogPoints()) && j.now.Sub(j.memory.trendFrom) >= j.env.Window/2,
		j.memory.verdict.Reason == AtCapacity && (!flow.Growth.Known || flow.Growth.Value > 0):
		f = found(AtCapacity, "It is at its limit of %s, and the backlog keeps growing.", human.Plural(limit, "slot"))
		if flow.Growth.Value > 0 {
			f.summary = fmt.Sprintf("It is at its limit of %s, and the backlog grows by %s a minute.", human.Plural(limit, "slot"), human.Count(flow.Growth.Value*60))
		}
	case (measured > 0 || flow.Growth.Value < 0) && depth.Value/rate > flow.ObjectiveSeconds:
		f = found(AtCapacity, "It is at its limit of %s, and a new message waits about %s; the objective is %s.",
			human.Plural(limit, "slot"), human.Seconds(depth.Value/rate), objective)
	default:
		return nil
	}
	f.add("Demand has been at the limit for most of the last %s.", human.Duration(j.env.Window))

	if measured > 0 && flow.Growth.Known {
		needed := rate + flow.Growth.Value + depth.Value/flow.ObjectiveSeconds
		slots := max(int(math.Ceil(min(float64(limit)*needed/rate, math.MaxInt32))), limit+1)
		f.suggested = workload.Some(slots)
		f.add("%s finish about %s a minute; keeping up and clearing the backlog in %s takes %s a minute.",
			human.Plural(limit, "slot"), human.Count(rate*60), objective, human.Count(needed*60))
		f.action = fmt.Sprintf("Raise maxReplicaCount to about %d, if downstream systems can take the load.", slots)
	}
	return f
}
