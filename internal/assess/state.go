package assess

import (
	"slices"
	"time"

	"keda-backlog-exporter/internal/scaling"
	"keda-backlog-exporter/internal/workload"
)

// Settings holds the three durations that every other delay scales with.
type Settings struct {
	PollInterval time.Duration
	Window       time.Duration
	StartGrace   time.Duration
}

// Defaults is the settings of an exporter started with no flags.
var Defaults = Settings{PollInterval: 15 * time.Second, Window: 10 * time.Minute, StartGrace: 5 * time.Minute}

// Timeout is the longest that a source waits for one answer.
func (s Settings) Timeout() time.Duration { return max(s.PollInterval, 3*time.Second) }

// Freshness is how long a source's last word stands.
func (s Settings) Freshness() time.Duration { return 2*s.PollInterval + 2*s.Timeout() }

// Env is what all workloads share at one tick.
type Env struct {
	Settings
	// Started is when observation began.
	Started time.Time
	Sources map[string]SourceState
	Version scaling.Version
	// ReportsActivity means that this KEDA writes status.triggersActivity.
	ReportsActivity bool
	// DeadLetterUsers counts the workloads that dead-letter to each queue.
	DeadLetterUsers map[string]int
}

// SourceState is a source's health, and when it last came back from an outage.
type SourceState struct {
	Source
	Recovered time.Time
}

// Down reports whether a source is in use and not up.
func (s SourceState) Down() bool { return s.Status != "" && s.Status != workload.StatusOK }

func (s SourceState) sees(namespace string) bool {
	return s.Status == workload.StatusOK && !slices.Contains(s.Blind, namespace)
}

// Sees reports whether a workload's platform can be read.
func (e *Env) Sees(w *workload.Workload) bool { return e.Sources[w.Platform].sees(w.Namespace) }

// State is what the tracker knows of one workload.
type State struct {
	Workload *workload.Workload
	Options  workload.Options
	// Triggers is the spec's, with the environment values that are known filled in.
	Triggers   []workload.Trigger
	Traits     []scaling.Traits
	References *workload.References
	// Watched is since when no Job's end can have been missed.
	Watched time.Time
	Rollout time.Time

	// Jobs holds the unfinished Jobs by UID, and LastCreated is the newest creation seen.
	Jobs        map[string]*Job
	LastCreated time.Time
	// Ends is sorted by time. It covers the window, and at least RecentEnds.
	Ends []End
	// RetainedSuccesses counts the Jobs that had succeeded before observation began.
	RetainedSuccesses int
	// RunTimes holds the seconds that the latest successes took.
	RunTimes    []float64
	LastSuccess time.Time
	// LastPodFailure is when a pod last failed or a worker was restarted.
	LastPodFailure time.Time

	Replicas   map[string]*Pod
	Target     *workload.Target
	Autoscaler *workload.Autoscaler
	// Scalings holds the recent changes of the replica count, oldest first.
	Scalings []Scaling

	KEDA Evidence
	// Reports holds the latest report for each trigger, by index.
	Reports map[int]Report
	Events  []workload.Event
	Memory  Memory
}

// Job is an unfinished Job and its pods.
type Job struct {
	// Job is nil when a pod arrived before it.
	*workload.Job
	Pods []*Pod
	// Began is when its first worker started.
	Began time.Time
	// PodEnded is when one of its pods was last seen to end.
	PodEnded time.Time
	// PodFailure is why its worker last failed.
	PodFailure workload.FailureReason
}

// Pod is a pod, and since when it has shown its latest trouble.
type Pod struct {
	*workload.Pod
	Trouble      workload.StuckReason
	TroubleSince time.Time
}

// RecentEnds is how many ends are kept past the window, for slow workloads.
const RecentEnds = 20

// End is the end of one Job.
type End struct {
	At      time.Time
	Outcome workload.Outcome
	Failure workload.FailureReason
	// Retained means that the Job had ended before observation began.
	Retained bool
	// Spare means that it succeeded with no message to take.
	Spare bool
}

// Scaling is one change of the replica count.
type Scaling struct {
	At       time.Time
	From, To int
	// InFlight is how many messages were being worked on just before.
	InFlight float64
}

// Report is a broker's report and when it came.
type Report struct {
	*workload.QueueReport
	At time.Time
}

// Memory is what one assessment hands to the next.
type Memory struct {
	history []Sample
	// backlogSource identifies what the backlog is read from; trendFrom is when that began.
	backlogSource string
	trendFrom     time.Time
	brokerRead    time.Time
	guesses       map[int]guess
	deadLetters   deadLetterLevel
	oldestWorker  time.Time
	// shortSince is since when the target has lacked missingPods or more of its replicas.
	shortSince  time.Time
	missingPods int
	// definite is the definite fault that last held a slot, and definiteSeen when.
	definite     workload.StuckReason
	definiteSeen time.Time
	// overrunSeen is when a slot was last overrun, and firstSuccess the earliest success known.
	overrunSeen, firstSuccess time.Time
	// These two wait on KEDA's polls, which can be further apart than the history reaches.
	// unmetSince is since when it has wanted more slots than there are, and ignoredSince
	// since when it has called a queue inactive that the broker shows to be active.
	unmetSince, ignoredSince time.Time
	// caughtIgnoring is when that last showed KEDA to have stopped.
	caughtIgnoring time.Time
	// faultHidden is when an outage last hid a fault that may still hold.
	faultHidden time.Time
	// failingSeen is when most Jobs last failed.
	failingSeen time.Time
	// resumed is the last time that KEDA was not meant to poll.
	resumed time.Time
	// manyBatches is when Jobs last finished clearly more messages than they held at one time.
	manyBatches time.Time
	// lastMoved is when the queue was last empty or showed consumption.
	lastMoved time.Time
	// lastRead is when the backlog and the slots could last both be read.
	lastRead time.Time
	// warmFrom is when the window began to fill, after a start or a long gap.
	warmFrom time.Time
	// glance marks the memory of an assessment that cannot wait for more.
	glance bool

	verdict Verdict
	// doubted is since when another verdict, lately rival, has been the better one.
	doubted time.Time
	rival   Reason
	// blamedRollout is the sentence that ties the verdict to a rollout, if any.
	blamedRollout string
	recovery      recoveryStart
}

// InFlight is the number of messages in flight at the latest poll, or 0 if unknown.
func (m *Memory) InFlight() float64 { return m.latest().InFlight.Value }

// RanEmpty reports whether a Job that just succeeded in this time had nothing to
// take: every counted message was held by a worker that is several times older.
func (m *Memory) RanEmpty(runTime time.Duration, now time.Time) bool {
	return m.latest().signs.has(signAllTaken) && 3*runTime < now.Sub(m.oldestWorker)
}

func (m *Memory) latest() Sample {
	if len(m.history) == 0 {
		return Sample{}
	}
	return m.history[len(m.history)-1]
}

// Scratch returns a copy for an assessment that will not be remembered. It has
// no standing verdict, and shares no room that a later one will write to.
func (m *Memory) Scratch() Memory {
	scratch := *m
	scratch.history, scratch.verdict, scratch.glance = slices.Clip(m.history), Verdict{}, true
	return scratch
}
