package assess

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"keda-backlog-exporter/internal/human"
	"keda-backlog-exporter/internal/workload"
)

// finding is one cause that holds now.
type finding struct {
	reason   Reason
	summary  string
	evidence []string
	// action replaces the verdict's general one.
	action string
	// onset is when the trouble began, where that is earlier than its notice.
	onset time.Time
	// proven means that the cause has already lasted long enough to be believed at once.
	proven    bool
	suggested workload.Opt[int]
}

func found(reason Reason, format string, args ...any) *finding {
	return &finding{reason: reason, summary: fmt.Sprintf(format, args...)}
}

func (f *finding) add(format string, args ...any) {
	f.evidence = append(f.evidence, fmt.Sprintf(format, args...))
}

func (j *judge) ago(at time.Time) string { return human.Duration(j.now.Sub(at)) }

// causes returns all that hold, most upstream first.
func (j *judge) causes() []*finding {
	stuck, failing, capacity := j.slotsStuck(), j.jobsFailing(), j.atCapacity()
	// A few stuck slots are not why most Jobs fail, nor why a full pool falls behind.
	var minority *finding
	if stuck != nil && !j.mostlyStuck() && (failing != nil || capacity != nil) {
		stuck, minority = nil, stuck
	}
	if failing != nil || stuck != nil {
		capacity = nil
	}
	// Nor does a starved queue move.
	starved, stalled := j.starved(), j.noProgress()
	if starved != nil {
		stalled = nil
	}
	return slices.DeleteFunc([]*finding{
		j.paused(), j.fallback(), j.triggerFailing(), j.scalerStopped(), j.jobsNotCreated(),
		// Stuck and failing Jobs explain a queue that gets no new ones, so they come before the strategy.
		stuck, failing,
		j.belowActivation(), starved, j.overScaling(), j.flapping(),
		j.poisonMessages(), stalled, capacity, minority,
	}, func(f *finding) bool { return f == nil })
}

func (j *judge) giveVerdict() {
	causes := j.causes()
	best := cmp.Or(causes...)
	if best == nil {
		best = j.noFault()
	}

	m, current := &j.memory, j.memory.verdict.Reason
	// A fault ends once it has been outdone for long enough, by whatever; a rival to any other verdict must last by itself.
	if best.reason != m.rival && !current.faulty() {
		m.doubted = time.Time{}
	}
	m.rival = best.reason
	j.follow(&m.doubted, best.reason != current)
	lapsed := false
	if best.reason == current || j.lasted(m.doubted, j.hold(current, best)) {
		m.verdict, j.out.SuggestedSlots = j.pronounce(best), best.suggested
		m.doubted = time.Time{}
	} else if at := slices.IndexFunc(causes, func(f *finding) bool { return f.reason == current }); at >= 0 {
		// The old verdict stands a little longer: in fresh words if it still holds.
		m.verdict, j.out.SuggestedSlots = j.pronounce(causes[at]), causes[at].suggested
	} else {
		lapsed = current.faulty()
	}
	j.out.Verdict, j.out.WarmingUp = m.verdict, j.out.WarmingUp || j.growthUndecided()
	if lapsed {
		// Its last numbers would contradict those shown beside it, just as someone checks a fix.
		j.out.Verdict.Summary = j.lead(current) + "The cause does not show now; the verdict ends if that lasts."
		j.out.Verdict.Evidence = []string{"When it last showed: " + m.verdict.Summary}
	}
	for _, cause := range causes {
		if cause.reason != j.out.Verdict.Reason {
			j.out.Also = append(j.out.Also, Cause{cause.reason, cause.summary})
		}
	}
}

// hold is how long a verdict outlasts a better one, so that verdicts do not flicker.
func (j *judge) hold(from Reason, best *finding) time.Duration {
	// One poll of KEDA's that fails, or that wipes its series, shows until the next.
	blip := min(j.kedaPoll(), j.env.Window/4) + 2*j.env.PollInterval
	justStarted := j.out.WarmingUp && j.warmedFor() <= j.patience()
	switch to := best.reason; {
	case from == "", from == Paused, to == Paused, from == TriggerFailing && to == Fallback:
		return 0
	case from.faulty() && to.faulty():
		return blip
	case from.faulty():
		return max(blip, j.env.Window/8)
	case from == Unknown && (justStarted || !to.faulty()), to == Healthy:
		return 0
	// KEDA counts some failures before it falls back, and those should not page on the way.
	case to == TriggerFailing && j.Workload.Spec.Object.FallbackReplicas.Known && len(j.status().Failing) > 0:
		return blip + j.patience()
	case best.proven, slices.Contains([]Reason{BelowActivation, Starved, OverScaling, NoProgress, AtCapacity}, to):
		return 0
	case to == Idle:
		return max(blip, j.env.Window/8)
	case to == Unknown && j.sourceDown():
		return j.env.PollInterval
	case to == Unknown, to == TriggerFailing, to == JobsNotCreated:
		return blip
	}
	return j.env.PollInterval
}

func (j *judge) pronounce(f *finding) Verdict {
	definition, previous := f.reason.Definition(), j.memory.verdict
	verdict := Verdict{
		Cause: Cause{f.reason, j.lead(f.reason) + f.summary}, Class: definition.Class, Since: j.now,
		Evidence: f.evidence, Action: cmp.Or(f.action, definition.Action), Avoid: definition.Avoid,
	}
	if previous.Reason == f.reason {
		verdict.Since = previous.Since
	} else {
		j.memory.blamedRollout = j.rolloutBefore(f)
	}
	if note := j.memory.blamedRollout; note != "" {
		verdict.AfterRollout = true
		verdict.Summary += " " + note
		if f.reason == JobsFailing {
			verdict.Action = "Roll the change back, then read a failed Job's log."
		}
	}
	if jobs := j.out.Jobs; jobs != nil && definition.Class.Faulty() {
		if jobs.Succeeded+jobs.Failed > 0 {
			verdict.Evidence = append(verdict.Evidence, fmt.Sprintf("In the last %s, %s succeeded and %d failed.",
				human.Duration(j.env.Window), human.Plural(jobs.Succeeded, "Job"), jobs.Failed))
		}
		if !jobs.LastSuccess.IsZero() {
			verdict.Evidence = append(verdict.Evidence, fmt.Sprintf("The last success was %s ago.", j.ago(jobs.LastSuccess)))
		}
	}
	return verdict
}

// lead opens a summary with the state of the queue: "412 waiting, nothing finished for 14 min."
func (j *judge) lead(reason Reason) string {
	backlog := j.out.Backlog
	var lead string
	switch {
	case backlog.Messages.Value == 0:
		return ""
	case backlog.Waiting.Value > 0:
		lead = human.Count(backlog.Waiting.Value) + " waiting"
	case backlog.Waiting.Known:
		lead = human.Count(backlog.Messages.Value) + " in flight"
	default:
		lead = human.Count(backlog.Messages.Value) + " in the queue"
	}
	if jobs := j.out.Jobs; reason.faulty() && jobs != nil && !jobs.LastSuccess.IsZero() && !j.within(jobs.LastSuccess, j.env.Window/4) {
		lead += ", no success for " + j.ago(jobs.LastSuccess)
	}
	return lead + ". "
}

// rolloutBefore says so if the trouble began within a window after a rollout.
func (j *judge) rolloutBefore(f *finding) string {
	canBeRolledOut := f.reason.Definition().Class == ClassRuntime || slices.Contains([]Reason{TriggerFailing, JobsNotCreated, Fallback}, f.reason)
	// What was already so at the start began at an unknown time.
	if j.Rollout.IsZero() || !canBeRolledOut || f.onset.IsZero() && j.within(j.env.Started, j.patience()) {
		return ""
	}
	onset := cmp.Or(f.onset, j.memory.doubted, j.now)
	// Kubernetes rounds times down to the second.
	delay := onset.Sub(j.Rollout)
	if delay < -time.Second || delay > j.env.Window {
		return ""
	}
	rollout := "a rollout"
	if j.Workload.Kind == workload.ScaledJob {
		rollout = fmt.Sprintf("generation %d", j.Workload.Generation)
	}
	return fmt.Sprintf("It began %s after %s.", human.Duration(max(delay, time.Second)), rollout)
}
