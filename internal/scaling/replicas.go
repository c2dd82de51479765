package scaling

import (
	"math"

	"keda-backlog-exporter/internal/workload"
)

// The HPA leaves the count alone while usage is this close to the target.
const hpaTolerance = 0.1

// CompositeIndex is the Reading.Index of a scalingModifiers formula.
const CompositeIndex = -1

// ReplicaState is what KEDA and the HPA see of a ScaledObject.
type ReplicaState struct {
	Replicas int
	Ready    int
	// CoolingDown means that a trigger was active within the cooldown period.
	CoolingDown bool
	// Forced means that an annotation, or having only resource triggers, keeps it active.
	Forced bool
	// ByResources is the HPA's own count, where CPU or memory has a say.
	ByResources workload.Opt[int]
	Pause       workload.Pause
	Fallback    bool
}

// Replicas redoes KEDA's activation and the HPA's formula. The HPA then moves
// towards the result at the pace that its behaviour allows.
func Replicas(spec *workload.Spec, readings []Reading, state ReplicaState) Decision {
	d := Decision{LimitedBy: ByDemand}
	switch {
	case state.Pause.Full:
		d.Wanted, d.LimitedBy = state.Pause.Replicas.Or(state.Replicas), ByPause
		d.step("paused at %d replicas", d.Wanted)
	case state.Fallback:
		d.Wanted, d.LimitedBy = state.ByResources.Or(spec.Object.FallbackReplicas.Value), ByFallback
		d.step("the scaler fails, so the fallback holds %d replicas", d.Wanted)
	default:
		d.scaleReplicas(spec, readings, state)
		if state.Pause.ScaleOut && d.Wanted > state.Replicas || state.Pause.ScaleIn && d.Wanted < state.Replicas {
			d.step("scaling from %d to %d is paused", state.Replicas, d.Wanted)
			d.Wanted, d.LimitedBy = state.Replicas, ByPause
		}
		d.step("%d replicas wanted; limited by %s", d.Wanted, d.LimitedBy)
	}
	d.Create = max(d.Wanted-state.Replicas, 0)
	return d
}

func (d *Decision) scaleReplicas(spec *workload.Spec, readings []Reading, state ReplicaState) {
	active := state.Forced
	for _, reading := range readings {
		active = active || reading.Active
		d.Wanted = max(d.Wanted, d.proposal(reading, state))
	}
	if state.ByResources.Value > d.Wanted {
		d.Wanted, d.LimitedBy = state.ByResources.Value, ByResources
		d.step("the HPA asks for %d, CPU or memory included", d.Wanted)
	}

	canRest := spec.Min.Value == 0 || spec.Object.IdleReplicas.Known
	rest := spec.Object.IdleReplicas.Value
	if !active && canRest && (!state.CoolingDown || state.Replicas <= rest) {
		d.Wanted, d.LimitedBy = rest, ByDemand
		d.step("no trigger is active, so KEDA holds %d replicas", rest)
		d.noteActivation(readings)
		return
	}

	floor, ceiling := max(spec.Min.Value, 1), spec.Max.Or(defaultMaximum)
	switch {
	case d.Wanted >= ceiling:
		d.Wanted, d.LimitedBy = ceiling, ByMaximum
		d.step("at most maxReplicaCount, %d", ceiling)
	case d.Wanted < floor && !active && canRest:
		d.Wanted, d.LimitedBy = floor, ByCooldown
		d.step("no trigger is active; %d kept until the cooldown ends", floor)
	case d.Wanted < floor:
		d.Wanted, d.LimitedBy = floor, ByMinimum
		d.step("at least %d", floor)
	}
}

func (d *Decision) proposal(reading Reading, state ReplicaState) int {
	name := "the formula"
	if reading.Index != CompositeIndex {
		name = "trigger " + number(float64(reading.Index))
	}
	ratio := reading.Value / reading.Target
	usage, count := ratio/float64(state.Replicas), roundUp(ratio)
	if reading.Total && state.Replicas > 0 {
		usage, count = ratio, roundUp(ratio*float64(state.Ready))
		d.step("%s: value %s / target %s x %d ready = %d", name, number(reading.Value), number(reading.Target), state.Ready, count)
	} else {
		d.step("%s: value %s / target %s = %d, rounded up", name, number(reading.Value), number(reading.Target), count)
	}
	if count != state.Replicas && math.Abs(1-usage) <= hpaTolerance+1e-9 {
		d.step("that is within the HPA's 10%% tolerance of the present %d", state.Replicas)
		return state.Replicas
	}
	return count
}
