package assess

import (
	"slices"
	"time"

	"keda-backlog-exporter/internal/scaling"
	"keda-backlog-exporter/internal/workload"
)

func (j *judge) cooldown() time.Duration {
	const defaultSeconds = 300
	return time.Duration(j.Workload.Spec.Object.CooldownSeconds.Or(defaultSeconds)) * time.Second
}

// redoScaling works KEDA's sum, if every input to it is known.
func (j *judge) redoScaling() {
	complete := j.collectReadings()
	if j.out.Slots == nil || j.Workload.Unreadable != "" {
		return
	}
	var decision scaling.Decision
	switch {
	case !j.Workload.Kind.RunsJobs():
		state, known := j.replicaState()
		if !j.pause.Full && !state.Fallback && (!complete || !known) {
			return
		}
		decision = scaling.Replicas(&j.Workload.Spec, j.readings, state)
	case complete && !j.pause.Full:
		state := scaling.JobState{Unfinished: j.out.Slots.Total(), Pending: j.pendingJobs}
		decision = scaling.Jobs(&j.Workload.Spec, j.readings, state, j.env.Version)
	default:
		return
	}
	j.out.Scaling = &decision
}

// collectReadings takes each trigger's value from KEDA, else works out from the
// broker what KEDA would read. It reports whether none is missing.
func (j *judge) collectReadings() (complete bool) {
	if modifiers := j.Workload.Spec.Object.Modifiers; modifiers.InUse {
		return j.collectComposite(modifiers)
	}
	complete = true
	for i, trigger := range j.out.Triggers {
		traits := &j.Traits[i]
		if traits.Meaning == scaling.Resource {
			continue
		}
		value, active, target := trigger.Value, workload.Opt[bool]{}, traits.Target
		if value.Known {
			metric, _ := j.KEDA.metric(i)
			active = metric.Active
		} else if trigger.State != TriggerErroring && trigger.State != TriggerFallback {
			value = traits.ValueOf(j.depths[i])
		}
		// A scaler with no threshold decides for itself; otherwise the value is the fresher of the two.
		if traits.Activation.Known && (traits.ActivationKey != "" || !active.Known) {
			active = workload.Some(value.Value > traits.Activation.Value)
		}
		if j.Autoscaler != nil && !target.Known && j.Autoscaler.Targets[i] > 0 {
			target = workload.Some(j.Autoscaler.Targets[i])
		}
		if !value.Known || !active.Known {
			complete = false
			continue
		}
		complete = complete && target.Known
		j.readings = append(j.readings, scaling.Reading{
			Index: i, Value: value.Value, Target: target.Value, Active: active.Value, Total: j.Triggers[i].MetricType == "Value",
		})
	}
	return complete
}

func (j *judge) collectComposite(modifiers workload.Modifiers) bool {
	for _, trigger := range j.out.Triggers {
		if trigger.State != TriggerOK && trigger.State != TriggerValueless {
			return false
		}
	}
	value, target := j.KEDA.composite, scaling.ParseNumber(modifiers.Target)
	if !value.Known || target.Value <= 0 {
		return false
	}
	j.readings = []scaling.Reading{{
		Index: scaling.CompositeIndex, Value: value.Value, Target: target.Value, Total: modifiers.MetricType == "Value",
		Active: value.Value > scaling.ParseNumber(modifiers.ActivationTarget).Value,
	}}
	return true
}

func (j *judge) replicaState() (state scaling.ReplicaState, known bool) {
	state = scaling.ReplicaState{
		Replicas:    j.Target.Replicas.Value,
		Ready:       j.out.Slots.Running,
		CoolingDown: j.within(j.status().LastActive, j.cooldown()),
		Pause:       j.pause,
		Fallback:    j.status().Fallback.True(),
	}
	resources := 0
	for i := range j.Traits {
		if j.Traits[i].Meaning == scaling.Resource {
			resources++
		}
	}
	state.Forced = resources == len(j.Traits) || j.Workload.KEDAFlag("force-activation")
	if j.Autoscaler != nil && j.Autoscaler.Desired > 0 && (resources > 0 || state.Fallback) {
		state.ByResources = workload.Some(j.Autoscaler.Desired)
	}
	return state, resources == 0 || j.Autoscaler != nil
}

func (j *judge) anyActive() bool {
	return slices.ContainsFunc(j.readings, func(reading scaling.Reading) bool { return reading.Active })
}

func (j *judge) limitedBy(factor scaling.Factor) bool {
	return j.out.Scaling != nil && j.out.Scaling.LimitedBy == factor
}

// followDemand times the two ways in which KEDA can fail to act on demand.
func (j *judge) followDemand() {
	acts := j.out.Slots != nil && !j.pause.Full
	j.follow(&j.memory.unmetSince, acts && j.wantsMore())
	j.follow(&j.memory.ignoredSince, acts && j.ignoresQueue())
}

func (j *judge) wantsMore() bool {
	switch {
	case j.pause.ScaleOut, j.awaitsKEDA():
		return false
	case j.out.Scaling != nil:
		return j.out.Scaling.Create > 0
	}
	// With no sum to redo, an active trigger still calls for at least one slot.
	return j.activelyPolled() && j.out.Slots.Total() == 0 && j.out.Limit.Value > 0 && j.Workload.Spec.Job.Deduction <= 0
}

// ignoresQueue reports that KEDA calls the workload inactive while a broker shows a queue above its threshold.
func (j *judge) ignoresQueue() bool {
	status := j.status()
	if !status.Active.False() || !status.Ready.True() || j.Workload.Spec.Object.Modifiers.InUse || j.anyTrigger(j.erroring) {
		return false
	}
	return j.anyTrigger(func(i int) bool {
		value, threshold := j.Traits[i].ValueOf(j.depths[i]), j.Traits[i].Activation
		return value.Known && threshold.Known && value.Value > threshold.Value
	})
}
