package scaling

import (
	"math"

	"keda-backlog-exporter/internal/workload"
)

// Strategy is a ScaledJob's scaling strategy.
type Strategy string

// The strategies.
const (
	Default  Strategy = "default"
	Custom   Strategy = "custom"
	Accurate Strategy = "accurate"
	Eager    Strategy = "eager"
)

// StrategyOf is the strategy that KEDA really uses: an unknown name, or custom
// without a percentage that parses, means default.
func StrategyOf(spec *workload.JobSpec, version Version) Strategy {
	switch strategy := Strategy(spec.Strategy); {
	case strategy == Accurate,
		strategy == Eager && !version.Before(15),
		strategy == Custom && ParseNumber(spec.RunningPercentage).Known:
		return strategy
	}
	return Default
}

// DeductsRunning reports whether a running Job is taken to cover a counted message.
func DeductsRunning(spec *workload.JobSpec, version Version) bool {
	strategy := StrategyOf(spec, version)
	return strategy == Default || strategy == Custom && ParseNumber(spec.RunningPercentage).Value > 0
}

// DeductsAllRunning reports whether every running Job is, so that none is started twice for a message in flight.
func DeductsAllRunning(spec *workload.JobSpec, version Version) bool {
	strategy := StrategyOf(spec, version)
	return strategy == Default || strategy == Custom && ParseNumber(spec.RunningPercentage).Value >= 1
}

// JobState is what KEDA counts before it creates Jobs.
type JobState struct {
	// Unfinished is every Job that is neither complete nor failed.
	Unfinished int
	// Pending is those of them whose pod has not started.
	Pending int
}

// jobBounds gives the minimum, and the room above it that KEDA calls the maximum.
func jobBounds(spec *workload.Spec) (floor, room int) {
	switch {
	case !spec.Max.Known:
		return spec.Min.Value, defaultMaximum
	case spec.Min.Value > spec.Max.Value:
		return spec.Max.Value, spec.Max.Value
	}
	return spec.Min.Value, spec.Max.Value - spec.Min.Value
}

// Jobs redoes one poll of a ScaledJob.
func Jobs(spec *workload.Spec, readings []Reading, state JobState, version Version) Decision {
	d := Decision{LimitedBy: ByDemand}
	floor, room := jobBounds(spec)
	items, want, active := d.combine(spec.Job.Calculation, readings, room)

	if state.Unfinished < floor {
		d.Wanted, d.Create, d.LimitedBy = floor, floor-state.Unfinished, ByMinimum
		d.step("minReplicaCount %d - %d unfinished = %d to create", floor, state.Unfinished, d.Create)
		return d
	}
	if !active && floor == 0 {
		d.step("no trigger is active, so nothing is created")
		d.noteActivation(readings)
		return d
	}

	running := state.Unfinished - floor
	if floor > 0 {
		d.step("%d unfinished - minReplicaCount %d = %d counted as running", state.Unfinished, floor, running)
	}
	strategy := StrategyOf(&spec.Job, version)
	add := d.applyStrategy(strategy, &spec.Job, want, running, state.Pending, room, version)
	if strategy != Eager && add > items {
		add = items
		d.step("never more new Jobs than the value, %d", items)
	}
	d.Wanted, d.Create = max(state.Unfinished+add, floor), max(add, 0)

	ceiling := floor + room
	wantsAll := want >= room && d.Wanted >= ceiling
	// The default strategy takes running Jobs to cover the demand; the others leave the rest of it unmet.
	cutShort := strategy != Default && state.Unfinished+d.Create >= ceiling && want > d.Create
	switch {
	case active && (wantsAll || cutShort):
		d.LimitedBy = ByMaximum
	case want == 0 && floor > 0:
		d.LimitedBy = ByMinimum
	case d.Create < min(want, items):
		d.LimitedBy = ByStrategy
	}
	d.step("KEDA creates %d; limited by %s", d.Create, d.LimitedBy)
	return d
}

// combine folds the active triggers into a count of items and of Jobs for them.
func (d *Decision) combine(calculation string, readings []Reading, room int) (items, want int, active bool) {
	var value, jobs, count float64
	for _, reading := range readings {
		if !reading.Active {
			d.step("trigger %d: value %s is not above its activation threshold", reading.Index, number(reading.Value))
			continue
		}
		share := min(reading.Value/reading.Target, float64(room))
		d.step("trigger %d: value %s / target %s = %s, at most %d", reading.Index,
			number(reading.Value), number(reading.Target), number(reading.Value/reading.Target), room)
		// min and max choose by raw value, whatever the targets.
		switch {
		case calculation == "sum" || calculation == "avg":
			value, jobs = value+reading.Value, jobs+share
		case calculation == "min" && (value == 0 || reading.Value < value), calculation != "min" && reading.Value > value:
			value, jobs = reading.Value, share
		default:
			continue
		}
		count++
	}
	if calculation == "avg" && count > 0 {
		value, jobs = value/count, jobs/count
	}
	items, want = roundUp(value), roundUp(min(jobs, float64(room)))
	if len(readings) > 1 && count > 0 {
		if calculation == "" {
			calculation = "max"
		}
		d.step("the %s of the active triggers asks for %d", calculation, want)
	}
	return items, want, count > 0
}

func (d *Decision) applyStrategy(strategy Strategy, spec *workload.JobSpec, want, running, pending, room int, version Version) (add int) {
	switch strategy {
	case Custom:
		share := ParseNumber(spec.RunningPercentage).Value
		add = min(want-spec.Deduction-int(float64(running)*share), room)
		d.step("custom strategy: %d wanted - %d - %d running x %s = %d", want, spec.Deduction, running, number(share), add)
	case Accurate:
		total := want + running - pending
		if version.Before(19) {
			total = want + running
		}
		if total > room {
			add = room - running
			d.step("accurate strategy at the maximum: %d - %d running = %d", room, running, add)
		} else {
			add = want - pending
			d.step("accurate strategy: %d wanted - %d pending = %d", want, pending, add)
		}
	case Eager:
		add = min(room-running-pending, want)
		d.step("eager strategy: the lesser of %d wanted and %d - %d running - %d pending = %d", want, room, running, pending, add)
	case Default:
		add = want - running
		d.step("default strategy: %d wanted - %d running = %d", want, running, add)
	}
	return add
}

func (d *Decision) noteActivation(readings []Reading) {
	for _, reading := range readings {
		if reading.Value > 0 {
			d.LimitedBy = ByActivation
		}
	}
}

// roundUp stays within an int32, as replica counts do, whatever a scaler reports.
func roundUp(value float64) int { return int(min(math.Ceil(value), math.MaxInt32)) }
