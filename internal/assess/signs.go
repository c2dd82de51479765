package assess

import (
	"slices"
	"sort"
	"time"

	"keda-backlog-exporter/internal/scaling"
	"keda-backlog-exporter/internal/workload"
)

// signs is what held at one poll, for the verdicts that look back over the window.
type signs uint16

const (
	// signRead means that backlog and slots were both known, so other signs could show.
	signRead signs = 1 << iota
	// signWork is a backlog above zero.
	signWork
	// signWaiting is messages that wait while workers run.
	signWaiting
	// signFinished is a fall in depth or an acknowledgement.
	signFinished
	// signTaken is a change in the number in flight.
	signTaken
	// signIgnored is a queue above its activation threshold that KEDA calls inactive.
	signIgnored
	signBelowActivation
	// signUnmet is KEDA wanting more slots than there are.
	signUnmet
	signStarved
	// signAllTaken is every counted message being in flight, under a strategy that starts Jobs for them again.
	signAllTaken
	signAtLimit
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
	if sample.signs.has(signRead) {
		if !j.memory.lastRead.IsZero() && !j.within(j.memory.lastRead, j.env.Window/4) {
			j.memory.warmFrom = j.now
		}
		j.memory.lastRead = j.now
	}
	history := j.memory.history
	for len(history) > 1 && j.now.Sub(history[1].At) >= j.env.Window {
		history = history[1:]
	}
	j.memory.history = append(history, sample) //nolint:gocritic // Earlier snapshots hold only a prefix, which this leaves alone.
	j.out.History = slices.Clip(j.memory.history)
}

func (j *judge) queueSigns() signs {
	backlog, before := j.out.Backlog, j.memory.latest()
	if !backlog.Messages.Known {
		return 0
	}
	found := signIf(backlog.Messages.Value > 0, signWork) | signIf(j.out.Flow.MessagesPerSecond.Value > 0, signFinished)
	if before.Backlog.Known && !before.At.Before(j.memory.trendFrom) {
		found |= signIf(backlog.Messages.Value < before.Backlog.Value, signFinished) | signIf(backlog.InFlight != before.InFlight, signTaken)
	}
	return found
}

func (j *judge) slotSigns() signs {
	slots, decision, backlog := j.out.Slots, j.out.Scaling, j.out.Backlog
	found := signIf(backlog.Messages.Known, signRead)
	if j.pause.Full {
		return found
	}
	waiting := j.waiting() > 0
	atLimit := slots.Total() >= j.out.Limit.Value
	if decision != nil {
		atLimit = decision.LimitedBy == scaling.ByMaximum
	}
	return found |
		signIf(waiting && slots.Running > 0, signWaiting) |
		signIf(j.onKubernetes() && j.stopped == "" && j.status().Active.False() && j.anyActive() && !j.within(j.KEDA.Polled, j.patience()), signIgnored) |
		signIf(waiting && slots.Total() == 0 && decision != nil && decision.LimitedBy == scaling.ByActivation, signBelowActivation) |
		signIf(j.wantsMore(), signUnmet) |
		signIf(waiting && j.heldBackByStrategy(), signStarved) |
		signIf(!waiting && j.startsJobsForTakenMessages(), signAllTaken) |
		signIf(atLimit && !j.pause.ScaleOut, signAtLimit)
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

func (j *judge) heldBackByStrategy() bool {
	slots, decision, inFlight := j.out.Slots, j.out.Scaling, j.out.Backlog.InFlight
	if !j.Workload.Kind.RunsJobs() || decision == nil || decision.LimitedBy != scaling.ByStrategy || decision.Create > 0 ||
		slots.Stuck > 0 || slots.Running == 0 || slots.Total() >= j.out.Limit.Value ||
		inFlight.Known && inFlight.Value == 0 || !scaling.DeductsRunning(&j.Workload.Spec.Job, j.env.Version) {
		return false
	}
	return slices.ContainsFunc(j.readings, func(reading scaling.Reading) bool {
		queue, counts := j.depths[reading.Index], j.Traits[reading.Index].CountsInFlight
		// Where the trigger does not say, its value beside the broker's counts does.
		return reading.Active && !counts.Or(!queue.Waiting.Known || reading.Value > queue.Waiting.Value)
	})
}

func (j *judge) startsJobsForTakenMessages() bool {
	spec := &j.Workload.Spec.Job
	strategy := scaling.StrategyOf(spec, j.env.Version)
	if j.out.Backlog.Messages.Value == 0 || j.out.Slots.Running == 0 || strategy == scaling.Default ||
		strategy == scaling.Custom && scaling.ParseNumber(spec.RunningPercentage).Value >= 1 {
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
	return covered && 3*read >= 2*len(samples) && float64(shown) >= share*float64(read)
}

// fallen sums the falls in depth over the window: the least that was consumed.
func (j *judge) fallen() (messages float64) {
	points := j.backlogPoints()
	for i := 1; i < len(points); i++ {
		messages += max(points[i-1].depth-points[i].depth, 0)
	}
	return messages
}
