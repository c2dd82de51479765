package assess

import (
	"slices"
	"time"

	"keda-backlog-exporter/internal/lint"
	"keda-backlog-exporter/internal/scaling"
	"keda-backlog-exporter/internal/workload"
)

// judge holds one assessment while it is worked out. Each step reads the
// state, and what earlier steps concluded.
type judge struct {
	*State
	env    *Env
	now    time.Time
	out    *Assessment
	memory Memory

	// visible is whether the platform can be read, and with it status and slots.
	visible bool
	pause   workload.Pause
	// believed is the part of the workload's status that can be trusted.
	believed *workload.Status
	// stopped says why KEDA is taken to have stopped polling, if it is.
	stopped string
	// trusted holds the usable broker reports by trigger, and depths their sums.
	trusted []*workload.QueueReport
	depths  []workload.Queue
	// readings holds the inputs of KEDA's sum that are known.
	readings []scaling.Reading
	// pendingJobs is the Jobs that KEDA counts as pending.
	pendingJobs int
	// retryingJobs is the unfinished Jobs that have had a pod fail.
	retryingJobs int
	// youngestWorker is when the newest running worker began.
	youngestWorker time.Time
	// newWorkers is the running workers of which isNew holds.
	newWorkers int
	runTimes   runTimes
	points     []point
}

// Assess judges one workload, and returns what the next call must be given in State.Memory.
func Assess(state *State, env *Env, now time.Time) (*Assessment, Memory) {
	w := state.Workload
	j := &judge{
		State: state, env: env, now: now, memory: state.Memory,
		visible: env.Sees(w), pause: w.Pause(),
		out: &Assessment{Key: w.Key, Labels: w.Labels, Generation: w.Generation, LastRollout: state.Rollout, Triggers: []Trigger{}},
	}
	j.describe()
	j.readTriggers()
	j.readQueues()
	j.readBacklog()
	j.readDeadLetters()
	j.readEnds()
	j.readSlots()
	j.redoScaling()
	j.followDemand()
	j.recordSample()
	j.readTrend()
	j.followBatches()
	j.giveVerdict()
	j.followRecovery()
	j.lint()
	j.noteUnseen()
	return j.out, j.memory
}

func (j *judge) describe() {
	w := j.Workload
	j.out.Flow.ObjectiveSeconds = j.Options.DrainObjective.Seconds()
	if w.Unreadable == "" {
		j.out.Limit = workload.Some(scaling.Ceiling(w.Kind, &w.Spec))
	}
	if w.Kind == workload.ScaledObject {
		target := w.Spec.Object.Target
		j.out.Target = &target
	}
	if j.Autoscaler != nil {
		j.out.Autoscaler = j.Autoscaler.Name
	}
	for _, event := range j.Events {
		// The HPA reports each write that loses a race, and then retries it.
		if j.within(event.Last, j.env.Window) && event.Reason != "FailedUpdateStatus" {
			j.out.Events = append(j.out.Events, event)
		}
	}
	slices.SortStableFunc(j.out.Events, func(a, b workload.Event) int { return b.Last.Compare(a.Last) })
}

func (j *judge) lint() {
	live := lint.Live{
		Version:       j.env.Version,
		JobsPerSecond: j.out.Flow.JobsPerSecond,
		MissingTarget: j.Target != nil && j.Target.Missing,
	}
	if j.out.Jobs != nil {
		live.P99Seconds = j.out.Jobs.P99Seconds
	}
	if j.References != nil {
		live.MissingAuth = j.References.MissingAuth
	}
	for _, report := range j.trusted {
		if report != nil {
			live.Queues = append(live.Queues, report)
		}
	}
	j.out.Findings = lint.Check(j.Workload, live)
}

// anyTrigger reports whether something holds for the trigger at any index.
func (j *judge) anyTrigger(holds func(i int) bool) bool {
	for i := range j.Triggers {
		if holds(i) {
			return true
		}
	}
	return false
}

// within reports whether an instant is known and no longer ago than span.
func (j *judge) within(at time.Time, span time.Duration) bool {
	return !at.IsZero() && j.now.Sub(at) <= span
}

// lasted reports whether a state that began at since, if it has begun, is as old as span.
func (j *judge) lasted(since time.Time, span time.Duration) bool {
	return !since.IsZero() && j.now.Sub(since) >= span
}

// follow keeps since at the time when a state began to hold without a break.
func (j *judge) follow(since *time.Time, holds bool) {
	if !holds {
		*since = time.Time{}
	} else if since.IsZero() {
		*since = j.now
	}
}

// kedaPoll is how often KEDA reads this workload's triggers.
func (j *judge) kedaPoll() time.Duration { return j.Workload.Spec.PollingInterval() }

// onePoll is the longest that a poll of KEDA's takes to come and be noticed.
func (j *judge) onePoll() time.Duration { return j.kedaPoll() + j.env.PollInterval }

// patience is how long KEDA may show no sign of a poll, or of acting on one.
func (j *judge) patience() time.Duration { return 3*j.kedaPoll() + 2*j.env.PollInterval }

func (j *judge) grace() time.Duration { return j.Options.StartGrace.Or(j.env.StartGrace) }

// maximumField is what the platform calls the ceiling.
func (j *judge) maximumField() string {
	if j.onKubernetes() {
		return "maxReplicaCount"
	}
	return "maxExecutions"
}

func (j *judge) onKubernetes() bool { return j.Workload.Platform == workload.SourceKubernetes }

// lastEvent returns the latest warning Event with this reason, if there is one.
func (j *judge) lastEvent(reason string) workload.Event {
	var last workload.Event
	for _, event := range j.Events {
		if event.Reason == reason && event.Last.After(last.Last) {
			last = event
		}
	}
	return last
}

func latest(times ...time.Time) time.Time { return slices.MaxFunc(times, time.Time.Compare) }

// plus adds two readings; the sum is unknown if either is.
func plus(a, b Number) Number {
	if !a.Known || !b.Known {
		return Number{}
	}
	return workload.Some(a.Value + b.Value)
}
