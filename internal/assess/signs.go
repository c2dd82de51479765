package assess

import (
	"slices"
	"sort"
	"time"

	"keda-backlog-exporter/internal/scaling"
	"keda-backlog-exporter/internal/workload"
)

// signs is what held at one poll, for the verdicts that look back over the window.
type signs uint32

const (
	// signRead means that backlog and slots were both known, so other signs could show.
	signRead signs = 1 << iota
	// signWork is a backlog above zero.
	signWork
	// signWaiting is messages that wait while workers run.
	signWaiting
	// signFinished is a fall in depth or an acknowledgement.
	signFinished
	// signTaken is a rise in the number in flight. A fall alone may be a hung worker's message
	// returning, and a new worker's first message is no progress while the older ones hold none.
	signTaken
	// signTakenByOld is such a rise that no new worker accounts for.
	signTakenByOld
	signBelowActivation
	// signUnmet is KEDA wanting more slots than there are.
	signUnmet
	signStarved
	// signAllTaken is every counted message being in flight, under a strategy that starts Jobs for them again.
	signAllTaken
	// signNothingToTake is an active trigger on a queue in which, by the broker, no message waits.
	signNothingToTake
	// signAtLimit is demand at the ceiling while the workers are well.
	signAtLimit
	// signStalledAtLimit is demand at the ceiling while the verdict is no_progress.
	signStalledAtLimit
	// signHolding is messages in flight, and signEmptyHanded none but with new workers while others wait.
	signHolding
	signEmptyHanded
	// signUnguarded is work in flight on replicas that only the cooldown keeps.
	signUnguarded
)

func (s signs) has(sign signs) bool { return s&sign != 0 }

func signIf(holds bool, sign signs) signs {
	if holds {
		return sign
	}
	return 0
}

// recordSample adds this poll to the history, which keeps one sample from before the window.
func (j *judge) recordSample() {
	backlog, slots := j.out.Backlog, j.out.Slots
	sample := Sample{
		At: j.now, Backlog: backlog.Messages, InFlight: backlog.InFlight,
		DeadLetters: j.out.DeadLetters.Messages, JobsPerSecond: j.out.Flow.JobsPerSecond,
		signs: j.queueSigns(),
	}
	if slots != nil {
		count := func(n int) workload.Opt[int32] { return workload.Some(int32(n)) }
		sample.Running, sample.Starting, sample.Stuck = count(slots.Running), count(slots.Starting), count(slots.Stuck)
		sample.signs |= j.slotSigns()
	}
	j.followWarmUp(sample.signs.has(signRead))
	if j.memory.lastMoved.IsZero() || sample.signs.has(signMoved) || backlog.Messages == workload.Some(0.0) {
		j.memory.lastMoved = j.now
	}
	history := j.memory.history
	for len(history) > 1 && j.now.Sub(history[1].At) >= j.env.Window {
		history = history[1:]
	}
	j.memory.history = append(history, sample) //nolint:gocritic // Earlier snapshots hold only a prefix, which this leaves alone.
	j.out.History = slices.Clip(j.memory.history)
}

// followWarmUp starts the window afresh after a start, and after a long stretch with no
// reading. Nothing has been missed of a workload that was created since the start.
func (j *judge) followWarmUp(read bool) {
	first := len(j.memory.history) == 0
	if first && j.Workload.Created.Before(j.env.Started) || !first && read && !j.within(j.memory.lastRead, j.env.Window/4) {
		j.memory.warmFrom = j.now
	}
	if first || read {
		j.memory.lastRead = j.now
	}
	if hiding := j.memory.verdict.Class.Faulty() || j.faultMayHold(); hiding && j.inOutage() {
		j.memory.faultHidden = j.now
	}
	j.out.WarmingUp = j.filling() || j.faultMayHold() && !j.inOutage()
}

func (j *judge) filling() bool { return j.warmedFor() < j.env.Window }

// faultMayHold reports that a fault has had too little time since an outage to show again.
func (j *judge) faultMayHold() bool {
	return j.within(j.memory.faultHidden, min(j.patience()+j.env.Window/8, j.env.Window))
}

// inOutage reports that a lost source hides the slots or the backlog.
func (j *judge) inOutage() bool {
	if !j.visible || j.out.Backlog.Messages.Known || j.out.Backlog.NotApplicable {
		return !j.visible
	}
	return j.env.Sources[workload.SourceKEDA].lost() || j.anyTrigger(j.brokerLost)
}

func (j *judge) brokerLost(i int) bool {
	report := j.Reports[i]
	return report.QueueReport != nil && j.env.Sources[report.Source].lost()
}

// warmedFor is how much of the window has been seen.
func (j *judge) warmedFor() time.Duration { return j.now.Sub(j.memory.warmFrom) }

func (j *judge) queueSigns() signs {
	backlog, before := j.out.Backlog, j.memory.latest()
	if !backlog.Messages.Known {
		return 0
	}
	found := signIf(backlog.Messages.Value > 0, signWork) | signIf(j.out.Flow.MessagesPerSecond.Value > 0, signFinished)
	emptyHanded := j.emptyHanded()
	found |= signIf(emptyHanded, signEmptyHanded) | signIf(!emptyHanded && backlog.InFlight.Value > 0, signHolding)
	if j.inTrend(&before) {
		taken := backlog.InFlight.Value > before.InFlight.Value
		found |= signIf(backlog.Messages.Value < before.Backlog.Value, signFinished) | signIf(taken && !emptyHanded, signTaken) |
			signIf(taken && !j.within(j.youngestWorker, j.patience()), signTakenByOld)
	}
	return found
}

func (j *judge) slotSigns() signs {
	slots, backlog := j.out.Slots, j.out.Backlog
	found := signIf(backlog.Messages.Known, signRead)
	if j.pause.Full {
		return found
	}
	waiting := j.waiting() > 0
	return found |
		signIf(waiting && slots.Running > 0, signWaiting) |
		signIf(waiting && slots.Total() == 0 && j.limitedBy(scaling.ByActivation), signBelowActivation) |
		signIf(!j.memory.unmetSince.IsZero(), signUnmet) |
		signIf(waiting && j.heldBackByStrategy(), signStarved) |
		signIf(!waiting && j.startsJobsForTakenMessages(), signAllTaken) |
		signIf(!waiting && backlog.InFlight.Known && j.anyActive(), signNothingToTake) |
		signIf(backlog.InFlight.Value > 0 && slots.Running > 0 && j.limitedBy(scaling.ByCooldown), signUnguarded) |
		signIf(j.atLimit() && j.workersWell(), signAtLimit) |
		signIf(j.atLimit() && j.memory.verdict.Reason == NoProgress, signStalledAtLimit)
}

func (j *judge) atLimit() bool {
	if j.out.Scaling != nil {
		return j.limitedBy(scaling.ByMaximum) && !j.pause.ScaleOut
	}
	return j.out.Slots.Total() >= j.out.Limit.Value && !j.pause.ScaleOut
}

// workersWell is false while a fault explains the queue, so that what piled up meanwhile is not later put down to capacity.
func (j *judge) workersWell() bool {
	standing := j.memory.verdict.Reason
	onlyRetries := j.retryingJobs > 0 && j.retryingJobs == j.out.Slots.Total()
	return !j.mostlyStuck() && !onlyRetries && !slices.Contains([]Reason{JobsFailing, NoProgress, JobsNotCreated, ScalerStopped}, standing)
}

// heldBackByStrategy reports that the strategy leaves messages to Jobs that will not take them.
func (j *judge) heldBackByStrategy() bool {
	slots, spec := j.out.Slots, &j.Workload.Spec.Job
	if !j.limitedBy(scaling.ByStrategy) || slots.Stuck > 0 || slots.Total() >= j.out.Limit.Value {
		return false
	}
	if slots.Total() == 0 {
		return j.out.Scaling.Create == 0
	}
	uncovered := j.waiting() > float64(slots.Starting+j.out.Scaling.Create)
	busy := slots.Running > 0 && j.out.Backlog.InFlight.Or(1) > 0
	return uncovered && busy && scaling.DeductsRunning(spec, j.env.Version) &&
		slices.ContainsFunc(j.readings, func(reading scaling.Reading) bool { return reading.Active && !j.countsInFlight(reading) })
}

func (j *judge) countsInFlight(reading scaling.Reading) bool {
	// Where the trigger does not say, its value beside the broker's counts does.
	waiting := j.depths[reading.Index].Waiting
	return j.Traits[reading.Index].CountsInFlight.Or(!waiting.Known || reading.Value > waiting.Value)
}

func (j *judge) startsJobsForTakenMessages() bool {
	if j.out.Backlog.Messages.Value == 0 || j.out.Slots.Running == 0 || scaling.DeductsAllRunning(&j.Workload.Spec.Job, j.env.Version) {
		return false
	}
	return slices.ContainsFunc(j.readings, func(reading scaling.Reading) bool {
		return reading.Active && j.Traits[reading.Index].CountsInFlight.Or(j.out.Backlog.Waiting.Known)
	})
}

// samplesOver returns the samples of the last span, and whether the history reaches back that far.
func (j *judge) samplesOver(span time.Duration) (samples []Sample, covered bool) {
	history := j.memory.history
	first := sort.Search(len(history), func(i int) bool { return j.now.Sub(history[i].At) < span })
	return history[max(first-1, 0):], first > 0
}

// seen reports whether a sign showed at any poll of the last span.
func (j *judge) seen(sign signs, span time.Duration) bool {
	samples, _ := j.samplesOver(span)
	return slices.ContainsFunc(samples, func(s Sample) bool { return s.signs.has(sign) })
}

// sustained reports whether a sign showed at every poll of the last span.
func (j *judge) sustained(sign signs, span time.Duration) bool {
	samples, covered := j.samplesOver(min(span, j.env.Window))
	return covered && !slices.ContainsFunc(samples, func(s Sample) bool { return !s.signs.has(sign) })
}

// shows reports whether a sign shows at this poll.
func (j *judge) shows(sign signs) bool { return j.memory.latest().signs.has(sign) }

// prevailed reports whether a sign showed at this share of the last span's
// polls. Polls that read nothing count for neither side, if they are few.
func (j *judge) prevailed(sign signs, share float64, span time.Duration) bool {
	samples, covered := j.samplesOver(span)
	read, shown := 0, 0
	for i := range samples {
		if samples[i].signs.has(signRead) {
			read++
			if samples[i].signs.has(sign) {
				shown++
			}
		}
	}
	return covered && 2*read >= len(samples) && float64(shown) >= share*float64(read)
}

// swings sums the falls and the rises in depth over a span: the least that was consumed, and that arrived.
func (j *judge) swings(span time.Duration) (fallen, risen float64) {
	samples, _ := j.samplesOver(span)
	for i := 1; i < len(samples); i++ {
		if before, after := &samples[i-1], &samples[i]; j.inTrend(before) && after.Backlog.Known {
			change := after.Backlog.Value - before.Backlog.Value
			fallen, risen = fallen+max(-change, 0), risen+max(change, 0)
		}
	}
	return fallen, risen
}
