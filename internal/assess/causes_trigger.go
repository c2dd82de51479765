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

func (j *judge) paused() *finding {
	switch {
	// The pause may have been lifted since the platform was last read.
	case !j.visible:
		return nil
	case j.pause.Replicas.Known:
		return found(Paused, "It is paused at %s.", human.Plural(j.pause.Replicas.Value, "replica"))
	case j.pause.Full:
		return found(Paused, "It is paused, so KEDA does not poll it.")
	case j.out.Limit == workload.Some(0):
		return found(Paused, "Its %s is 0, so nothing can start.", j.maximumField())
	}
	return nil
}

// triggersIn names the triggers in a state: "trigger 0 (kafka)".
func (j *judge) triggersIn(state TriggerState) []string {
	var names []string
	for _, trigger := range j.out.Triggers {
		if trigger.State == state {
			names = append(names, fmt.Sprintf("trigger %d (%s)", trigger.Index, trigger.Type))
		}
	}
	return names
}

func (j *judge) fallback() *finding {
	names := j.triggersIn(TriggerFallback)
	if len(names) == 0 {
		return nil
	}
	f := found(Fallback, "KEDA cannot read %s, and has fallen back to %s.",
		strings.Join(names, " and "), human.Plural(j.Workload.Spec.Object.FallbackReplicas.Value, "replica"))
	f.add("The value that KEDA reports meanwhile is made up, and is left out.")
	j.addScalerEvidence(f)
	return f
}

func (j *judge) triggerFailing() *finding {
	names := j.triggersIn(TriggerErroring)
	if len(names) == 0 {
		return nil
	}
	f := found(TriggerFailing, "KEDA cannot read %s.", strings.Join(names, " or "))
	f.proven = j.anyTrigger(j.longUnread)
	switch status := j.status(); {
	case rejected(status):
		f.summary = "KEDA could not set it up, and does not poll it."
		f.add("Ready is False with reason %s.", status.Ready.Reason)
	case reportsTriggerError(status):
		f.add("Ready is %s with reason %s.", status.Ready.Status, status.Ready.Reason)
	case j.KEDA.errors.rising(j.patience(), j.now), len(status.Failing) > 0:
		f.add("KEDA counts an error at every poll.")
	default:
		f.add("KEDA polls the workload but skips the trigger, and reports no error.")
		f.action = "Check that the external scaler runs and that KEDA can reach its address."
	}
	j.addScalerEvidence(f)
	return f
}

func (j *judge) addScalerEvidence(f *finding) {
	j.addEvent(f, "KEDAScalerFailed")
	for _, queue := range j.out.Queues {
		if queue.Status == workload.StatusNotFound {
			f.add("The broker says that queue %s does not exist.", queue.Path)
		}
	}
	if j.References != nil {
		for _, i := range j.References.MissingAuth {
			if i < len(j.Triggers) {
				f.add("%s %s does not exist.", j.Triggers[i].Auth.Kind, j.Triggers[i].Auth.Name)
			}
		}
	}
}

func (j *judge) scalerStopped() *finding {
	if j.stopped == "" {
		return nil
	}
	silent := slices.IndexFunc(j.out.Queues, func(q workload.Queue) bool {
		return q.Status == workload.StatusTimeout || q.Status == workload.StatusUnreachable
	})
	// KEDA's loop waits for as long as the broker takes.
	if silent >= 0 && j.scraping() && j.memory.verdict.Reason != ScalerStopped {
		f := found(TriggerFailing, "KEDA's poll hangs, and queue %s does not answer the exporter either.", j.out.Queues[silent].Path)
		f.add("%s.", j.stopped)
		f.action, f.proven = "Check the broker, and the network between it and the cluster.", true
		return f
	}
	// Some releases stay Ready through errors, which only an Event tells of while the metrics are off.
	if j.within(j.memory.caughtIgnoring, j.env.Window) && j.scalerFailedLately() && !j.scraping() && !j.env.Sources[workload.SourceKEDA].lost() {
		f := found(TriggerFailing, "KEDA fails to read the queue, though it stays Ready.")
		f.add("%s.", j.stopped)
		j.addScalerEvidence(f)
		f.proven = true
		return f
	}
	f := found(ScalerStopped, "%s.", j.stopped)
	j.addEvent(f, "KEDAScalerFailed")
	if source := j.env.Sources[workload.SourceKEDA]; source.lost() {
		f.add("The operator's metrics have not answered for %s.", j.ago(source.LastSuccess))
	}
	return f
}

func (j *judge) jobsNotCreated() *finding {
	if j.Workload.Kind.RunsJobs() {
		return j.refusedJobs()
	}
	return j.refusedReplicas()
}

func (j *judge) refusedReplicas() *finding {
	target := j.Workload.Spec.Object.Target
	if j.visible && j.Target != nil && j.Target.Missing {
		f := found(JobsNotCreated, "Its scale target, %s %s, does not exist or cannot be scaled.", target.Kind, target.Name)
		f.action = "Create the target, or correct scaleTargetRef."
		return f
	}
	justScaled := len(j.Scalings) > 0 && j.within(j.Scalings[len(j.Scalings)-1].At, j.patience())
	if !j.lasted(j.memory.unmetSince, j.patience()) || justScaled || j.stopped != "" || j.status().Active.False() && j.Target.Replicas.Value == 0 {
		return nil
	}
	// The HPA's behaviour may hold a scale-out back on purpose, so it must itself show a fault.
	replicas, hpa := j.Target.Replicas.Value, j.Autoscaler
	if replicas > 0 && hpa != nil && hpa.Unable == "" && hpa.Desired <= replicas {
		return nil
	}
	if replicas > 0 && hpa == nil && !j.lasted(j.memory.unmetSince, j.grace()) {
		return nil
	}
	f := found(JobsNotCreated, "KEDA wants more replicas, but %s %s stays at %d.", target.Kind, target.Name, replicas)
	f.proven = true
	if hpa != nil && hpa.Unable != "" {
		f.add("HPA %s cannot scale: %s.", hpa.Name, hpa.Unable)
		f.action = "Describe the HPA, and check KEDA's metrics adapter and the scale target."
	}
	return f
}

func (j *judge) refusedJobs() *finding {
	satisfied := j.out.Scaling != nil && !j.shows(signUnmet)
	if satisfied || j.out.Slots == nil || j.stopped != "" || j.pause.Full {
		return nil
	}
	// KEDA also reports a failure when it cancels its own request, as it restarts a workload's loop.
	refusal := j.lastEvent("KEDAJobCreateFailed")
	believable := refusal.Cause != "" || refusal.Last.Sub(latest(j.Rollout, j.Workload.Created, j.memory.resumed)) > j.kedaPoll()
	justRefused := believable && j.within(refusal.Last, j.patience()) && !j.LastCreated.After(refusal.Last)
	// Unless KEDA has polled since the demand began, the fault is that it has stopped.
	tried := !j.onKubernetes() || latest(j.KEDA.Polled, j.status().LastActive).Sub(j.memory.unmetSince) > j.onePoll()
	noneAppear := j.lasted(j.memory.unmetSince, j.patience()) && !j.within(j.LastCreated, j.patience()) && tried
	if !justRefused && !noneAppear && j.status().Ready.Reason != "KEDAJobCreateFailed" {
		return nil
	}
	wanted := "Jobs"
	if j.out.Scaling != nil {
		wanted = human.Plural(j.out.Scaling.Create, "more Job")
	}
	f := found(JobsNotCreated, "KEDA wants %s, but none appear.", wanted)
	f.proven = noneAppear
	if j.within(refusal.Last, j.env.Window) {
		f.summary = fmt.Sprintf("KEDA wants %s, but their creation is refused%s.", wanted, aside(refusal.Cause))
	}
	j.addEvent(f, "KEDAJobCreateFailed")
	const longestLabelValue = 63
	switch {
	case !j.onKubernetes():
		f.action = "Check the scale rule, its identity or secret, and the platform's quota."
	case len(j.Workload.Name) > longestLabelValue:
		f.add("Its name has %d characters, and KEDA must put it in a label of at most 63.", len(j.Workload.Name))
		f.action = "Recreate the ScaledJob with a name of at most 63 characters."
	}
	return f
}

func (j *judge) belowActivation() *finding {
	if !j.shows(signBelowActivation) || !j.prevailed(signBelowActivation, 1, j.env.Window/2) {
		return nil
	}
	f := found(BelowActivation, "Nothing starts, because no trigger is above its activation threshold.")
	for _, reading := range j.readings {
		if reading.Index == scaling.CompositeIndex {
			f.add("The formula gives %s, which is not above activationTarget.", human.Count(reading.Value))
		} else if traits := j.Traits[reading.Index]; reading.Value > 0 && traits.ActivationKey != "" {
			f.add("Trigger %d reads %s, and %s is %s.", reading.Index, human.Count(reading.Value), traits.ActivationKey, human.Count(traits.Activation.Value))
			f.action = fmt.Sprintf("Set %s to \"0\": a trigger is active only above it.", traits.ActivationKey)
		}
	}
	return f
}

func (j *judge) starved() *finding {
	if !j.shows(signStarved) || !j.prevailed(signStarved, 0.9, j.env.Window) {
		return nil
	}
	slots, jobs, flow := j.out.Slots, j.out.Jobs, j.out.Flow
	fallen, _ := j.swings(j.env.Window)
	// A queue that turns over within the window is never empty, but no message in it waits that long.
	turnsOver := max(float64(jobs.Succeeded+jobs.Failed), fallen) >= j.waiting()
	// Workers that each take one message after another do cover those that wait.
	drained := fallen > float64(jobs.Succeeded+slots.Total()) && flow.DrainSeconds.Value <= flow.ObjectiveSeconds
	if turnsOver || drained {
		return nil
	}
	f := found(Starved, "%d of %d slots are free, but KEDA deducts %s whose messages the trigger does not count.",
		j.out.Limit.Value-slots.Total(), j.out.Limit.Value, human.Plural(slots.Total(), "running Job"))
	if slots.Total() == 0 {
		f.summary = fmt.Sprintf("No Job runs, because the custom strategy deducts %d from those wanted.", j.Workload.Spec.Job.Deduction)
		f.action = "Set customScalingQueueLengthDeduction to 0."
	}
	f.add("Messages have waited for all of the last %s.", human.Duration(j.env.Window))
	return f
}

// minSpareJobs is how many empty runs make over-scaling more than a race.
const minSpareJobs = 5

func (j *judge) overScaling() *finding {
	if j.out.Jobs == nil {
		return nil
	}
	// A long polling interval gives few Jobs a window, so look back over enough polls.
	counts := tally(j.endsSince(j.now.Add(-max(j.env.Window, 2*minSpareJobs*j.kedaPoll()))))
	lately := tally(j.endsSince(j.now.Add(-2 * j.patience())))
	if counts.spare >= minSpareJobs && 2*counts.spare >= counts.succeeded && lately.spare > 0 {
		f := found(OverScaling, "%d of the last %d successful Jobs started when every message was already taken.", counts.spare, counts.succeeded)
		f.add("The trigger counts messages in flight, and the %s strategy does not deduct the Jobs that hold them.",
			scaling.StrategyOf(&j.Workload.Spec.Job, j.env.Version))
		return f
	}

	standsStill := j.seen(signNothingToTake, j.patience()) && j.prevailed(signNothingToTake, 0.8, j.env.Window) && j.waiting() == 0 &&
		!j.seen(signMoved, j.env.Window)
	// A Job that holds a message may be doing its work, however alike each poll looks.
	unheld := j.out.Backlog.InFlight.Value == 0 || j.runTimes.median < j.env.PollInterval.Seconds()/2
	if !standsStill || !unheld || j.out.Jobs.Succeeded < minSpareJobs || lately.succeeded == 0 {
		return nil
	}
	f := found(OverScaling, "%s succeeded in the last %s, while no message waited and none was finished.", human.Plural(j.out.Jobs.Succeeded, "Job"), human.Duration(j.env.Window))
	f.add("The trigger counts messages that no Job can take: delayed ones, or ones that a worker left in flight.")
	f.action = "Stop the trigger counting delayed messages, or shorten the visibility timeout."
	return f
}

// ScalingWindows is for how many windows changes of the replica count matter.
const ScalingWindows = 3

func (j *judge) flapping() *finding {
	if j.out.Slots == nil {
		return nil
	}
	var cutOffs, rebounds []time.Time
	var lastRest time.Time
	for i, change := range j.Scalings {
		if j.cutOff(change) {
			cutOffs = append(cutOffs, change.At)
		}
		if change.To == 0 {
			lastRest = change.At
		}
		if i == 0 || !j.within(change.At, j.env.Window) {
			continue
		}
		if before := j.Scalings[i-1]; before.To < before.From && change.To > change.From && change.At.Sub(before.At) <= j.env.Window/4 {
			rebounds = append(rebounds, change.At)
		}
	}
	if f := j.keepsCuttingOff(cutOffs, lastRest); f != nil {
		f.add("cooldownPeriod is %.0f s, and a message that is cut off returns to the queue.", j.cooldown().Seconds())
		return f
	}
	// A schedule scales in and out because it is told to.
	const minRebounds = 3
	if len(rebounds) < minRebounds || slices.ContainsFunc(j.Triggers, func(t workload.Trigger) bool { return t.Type == "cron" }) {
		return nil
	}
	return found(Flapping, "It scaled in and straight out again %d times in %s.", len(rebounds), human.Duration(j.env.Window))
}

// keepsCuttingOff needs two cut-offs, or one with the next well under way, since a cycle takes as long as the cooldown.
func (j *judge) keepsCuttingOff(cutOffs []time.Time, lastRest time.Time) *finding {
	n := len(cutOffs)
	mayRecur := j.out.Backlog.Messages.Value > 0 || !j.out.Backlog.InFlight.Known
	switch {
	case n >= 2 && mayRecur && j.within(cutOffs[n-1], max(j.env.Window, 2*cutOffs[n-1].Sub(cutOffs[n-2]))):
		return found(Flapping, "It scaled to zero with work in flight %d times in %s.", n, j.ago(cutOffs[0]))
	case n >= 1 && cutOffs[n-1].Equal(lastRest) && j.sustained(signUnguarded, max(j.cooldown()/2, j.env.Window/4)):
		return found(Flapping, "It scaled to zero with work in flight %s ago, and is set to again: work is in flight, and no trigger is active.", j.ago(lastRest))
	// An outage can hide the second cut-off.
	case n == 1 && mayRecur && j.memory.verdict.Reason == Flapping && j.within(cutOffs[0], max(j.env.Window, 3*j.cooldown())):
		return found(Flapping, "It scaled to zero with work in flight %s ago, and the queue has not been seen to clear.", j.ago(cutOffs[0]))
	}
	return nil
}

// cutOff reports a step to zero that left work undone. The count from before it is up to a poll old.
func (j *judge) cutOff(change Scaling) bool {
	if change.To > 0 || change.InFlight == 0 {
		return false
	}
	waitsForWork := func(i int) bool {
		return j.Traits[i].CountsInFlight.Value && j.Traits[i].Activation == workload.Some(0.0)
	}
	if !j.Workload.Spec.Object.Modifiers.InUse && !j.anyTrigger(func(i int) bool { return j.countsItems(i) && !waitsForWork(i) }) {
		return false
	}
	after := slices.IndexFunc(j.memory.history, func(s Sample) bool { return !s.At.Before(change.At) })
	return after <= 0 || j.memory.history[after].Backlog.Or(1) > 0
}

// addEvent cites the latest warning Event with a reason, if it is recent.
func (j *judge) addEvent(f *finding, reason string) {
	if event := j.lastEvent(reason); j.within(event.Last, j.env.Window) {
		f.add("%s Event%s on %s %s, %s ago.", event.Reason, aside(event.Cause), event.Kind, event.Name, j.ago(event.Last))
	}
}

func aside(code string) string {
	if code == "" {
		return ""
	}
	return " (" + strings.ReplaceAll(code, "_", " ") + ")"
}
