package assess

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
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
	onset     time.Time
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
	if stuck != nil && 2*j.out.Slots.Stuck < j.out.Slots.Total() && (failing != nil || capacity != nil) {
		stuck, minority = nil, stuck
	}
	if failing != nil || stuck != nil {
		capacity = nil
	}
	return slices.DeleteFunc([]*finding{
		j.paused(), j.fallback(), j.triggerFailing(), j.scalerStopped(), j.jobsNotCreated(),
		// Stuck and failing Jobs explain a queue that gets no new ones, so they come before the strategy.
		stuck, failing,
		j.belowActivation(), j.starved(), j.overScaling(), j.flapping(),
		j.poisonMessages(), j.noProgress(), capacity, minority,
	}, func(f *finding) bool { return f == nil })
}

func (j *judge) giveVerdict() {
	j.out.WarmingUp = j.warmedFor() < j.env.Window
	causes := j.causes()
	best := cmp.Or(causes...)
	if best == nil {
		best = j.noFault()
	}

	current := j.memory.verdict.Reason
	if best.reason == current {
		j.memory.doubted = time.Time{}
	} else if j.memory.doubted.IsZero() {
		j.memory.doubted = j.now
	}
	if best.reason != current && j.now.Sub(j.memory.doubted) < j.hold(current, best.reason) {
		// The old verdict stands a little longer: in fresh words if it still holds, else in its last ones.
		best = nil
		if at := slices.IndexFunc(causes, func(f *finding) bool { return f.reason == current }); at >= 0 {
			best = causes[at]
		}
	}
	if best != nil {
		j.memory.verdict, j.out.SuggestedSlots = j.pronounce(best), best.suggested
		if best.reason != current {
			j.memory.doubted = time.Time{}
		}
	}
	j.out.Verdict = j.memory.verdict
	for _, cause := range causes {
		if cause.reason != j.out.Verdict.Reason {
			j.out.Also = append(j.out.Also, Cause{cause.reason, cause.summary})
		}
	}
}

// hold is how long a verdict outlasts a better one, so that verdicts do not flicker.
func (j *judge) hold(from, to Reason) time.Duration {
	// One poll of KEDA's that fails, or that wipes its series, shows until the next.
	onePoll := min(j.kedaPoll(), j.env.Window/4) + 2*j.env.PollInterval
	wasFaulty := from.Definition().Class.Faulty()
	switch {
	case from == "", from == Paused, to == Paused, from == Unknown && (j.within(j.env.Started, j.patience()) && j.Workload.Created.Before(j.env.Started) || !to.Definition().Class.Faulty()):
		return 0
	case wasFaulty && to.Definition().Class.Faulty():
		return onePoll
	case to == Unknown && !wasFaulty, to == TriggerFailing, to == JobsNotCreated:
		return onePoll
	case wasFaulty, to == Idle:
		return max(onePoll, j.env.Window/8)
	case to == Healthy:
		return 0
	}
	return j.env.PollInterval
}

// warmedFor is how much of the window has been seen since a start or a long gap.
// Nothing has been missed of a workload that was created since the start.
func (j *judge) warmedFor() time.Duration {
	from := j.memory.warmFrom
	if j.Workload.Created.Before(j.env.Started) {
		from = latest(from, j.env.Started)
	}
	return j.now.Sub(from)
}

// noFault is the verdict when no cause holds.
func (j *judge) noFault() *finding {
	backlog, slots := j.out.Backlog, j.out.Slots
	busy := slots != nil && slots.Total() > j.restingSlots() || j.out.Jobs != nil && len(j.endsSince(j.now.Add(-j.patience()))) > 0
	switch {
	case j.Workload.Unreadable != "":
		return found(Unknown, "%s", j.Workload.Unreadable)
	case !j.visible:
		return j.blind("Its slots cannot be read.", j.Workload.Platform)
	case j.pause.ScaleOut:
		return found(Paused, "Scaling out is paused.")
	case j.pause.ScaleIn:
		return found(Paused, "Scaling in is paused.")
	case slots == nil:
		return found(Unknown, "The replicas of its scale target cannot be read.")
	case !backlog.Messages.Known && !backlog.NotApplicable:
		return j.blind("Its backlog cannot be read.", workload.SourceKEDA)
	case backlog.NotApplicable && !j.onKubernetes():
		return found(Unknown, "None of its scale rules names a queue that can be read.")
	case backlog.NotApplicable && len(j.triggersIn(TriggerUnseen)) > 0 && !j.activelyPolled() && j.env.Sources[workload.SourceKEDA].lost():
		return j.blind("KEDA's reading of its triggers cannot be seen.", workload.SourceKEDA)
	case backlog.Messages.Value == 0 && !busy:
		return found(Idle, "There is no work.")
	case j.tooEarly():
		f := found(Unknown, "No fault so far, but only %s of the %s window has been seen.", human.Duration(j.warmedFor()), human.Duration(j.env.Window))
		f.action = "Wait for the window to fill, or ask an exporter that has been running."
		return f
	case j.prevailed(signWork, 1, j.env.Window) && j.waiting() > 0 && !j.moved() && slots.Running == 0 && slots.Starting == 0:
		return found(Unknown, "Messages wait and nothing works on them, for no reason that can be seen.")
	case j.out.Flow.DrainSeconds.Value > 0:
		return found(Healthy, "The backlog should clear in about %s.", human.Seconds(j.out.Flow.DrainSeconds.Value))
	case slots.Running == 0 && slots.Starting > 0:
		return found(Healthy, "Workers are starting.")
	}
	return found(Healthy, "No fault shows, with %s running.", human.Plural(slots.Running, "worker"))
}

// lost is a source that answered once and no longer does.
func (s SourceState) lost() bool { return s.Down() && !s.LastSuccess.IsZero() }

// restingSlots is the slots that stay when there is no work.
func (j *judge) restingSlots() int {
	if !j.Workload.Kind.RunsJobs() && !j.out.Backlog.NotApplicable {
		return j.out.Limit.Value
	}
	return j.Workload.Spec.Min.Value
}

// tooEarly holds back "healthy" for half a window, and for all of it while a slow verdict may be building up.
func (j *judge) tooEarly() bool {
	const slowSigns = signBelowActivation | signStarved | signAllTaken | signAtLimit | signUnmet
	if !j.out.WarmingUp {
		return false
	}
	return j.warmedFor() < j.env.Window/2 || j.sustained(slowSigns, j.env.Window/4) || j.waiting() > 0 && !j.moved()
}

// blind names the source to mend.
func (j *judge) blind(summary, source string) *finding {
	f := found(Unknown, "%s", summary)
	if state := j.env.Sources[source]; state.Status != workload.StatusOK && state.Advice != "" {
		f.action = state.Advice
	}
	for _, queue := range j.out.Queues {
		if queue.Status != workload.StatusOK {
			f.add("Queue %s: %s.", queue.Path, strings.ReplaceAll(string(queue.Status), "_", " "))
		}
	}
	return f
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
	if jobs := j.out.Jobs; reason.Definition().Class.Faulty() && jobs != nil && !jobs.LastSuccess.IsZero() && !j.within(jobs.LastSuccess, j.env.Window/4) {
		lead += ", no success for " + j.ago(jobs.LastSuccess)
	}
	return lead + ". "
}

// rolloutBefore says so if the trouble began within a window after a rollout.
func (j *judge) rolloutBefore(f *finding) string {
	class := f.reason.Definition().Class
	if j.Rollout.IsZero() || class != ClassRuntime && f.reason != TriggerFailing && f.reason != JobsNotCreated && f.reason != Fallback {
		return ""
	}
	onset := cmp.Or(f.onset, j.memory.doubted, j.now)
	// Kubernetes rounds times down to the second.
	delay := onset.Sub(j.Rollout)
	if delay < -time.Second || delay > j.env.Window || f.onset.IsZero() && j.within(j.env.Started, j.patience()) {
		return ""
	}
	if j.Workload.Kind == workload.ScaledJob {
		return fmt.Sprintf("It began %s after generation %d.", human.Duration(delay), j.Workload.Generation)
	}
	return fmt.Sprintf("It began %s after a rollout.", human.Duration(delay))
}
