// Package assess judges workloads. Every function in it is pure: it takes what
// the tracker knows and the time, and returns an opinion.
package assess

import (
	"cmp"
	"time"

	"keda-backlog-exporter/internal/scaling"
	"keda-backlog-exporter/internal/workload"
)

// Number is a reading that may be unknown.
type Number = workload.Opt[float64]

// Fleet is every workload's assessment at one instant. It is never changed once published.
type Fleet struct {
	At time.Time `json:"at"`
	// Started is when observation began.
	Started       time.Time `json:"started"`
	WindowSeconds float64   `json:"windowSeconds"`
	// Replay means that the inputs are a recording.
	Replay      bool   `json:"replay,omitempty"`
	KEDAVersion string `json:"kedaVersion,omitempty"`
	// KEDANamespace is where the operator was looked for.
	KEDANamespace string   `json:"kedaNamespace,omitempty"`
	Sources       []Source `json:"sources"`
	// Workloads is sorted worst first.
	Workloads []*Assessment `json:"workloads"`
}

// Source is a source's health and when it was last good.
type Source struct {
	workload.Health
	LastSuccess time.Time `json:"lastSuccess,omitzero"`
}

// Assessment is all that is known and concluded about one workload. Its texts
// quote tenants' names and images, so each output must escape them.
type Assessment struct {
	workload.Key
	Labels     map[string]string   `json:"labels,omitempty"`
	Generation int64               `json:"generation"`
	Target     *workload.TargetRef `json:"target,omitempty"`
	// Autoscaler names a ScaledObject's HPA.
	Autoscaler string  `json:"autoscaler,omitempty"`
	Verdict    Verdict `json:"verdict"`
	// Also lists the other causes that hold, most upstream first.
	Also []Cause `json:"also,omitempty"`
	// WarmingUp means that too little has been seen to rule faults out.
	WarmingUp bool    `json:"warmingUp"`
	Backlog   Backlog `json:"backlog"`
	Flow      Flow    `json:"flow"`
	// Slots is nil while the platform cannot be read.
	Slots *Slots `json:"slots"`
	// Limit is the most slots that KEDA will fill.
	Limit    workload.Opt[int] `json:"limit"`
	Triggers []Trigger         `json:"triggers"`
	// Scaling is KEDA's sum, nil unless all of its inputs can be trusted.
	Scaling *scaling.Decision `json:"scaling"`
	// Queues and DeadLetterQueues hold each distinct queue once.
	Queues           []workload.Queue `json:"queues,omitempty"`
	DeadLetterQueues []workload.Queue `json:"deadLetterQueues,omitempty"`
	DeadLetters      DeadLetters      `json:"deadLetters"`
	// Jobs is nil for a ScaledObject, and while the platform cannot be read.
	Jobs *Jobs `json:"jobs"`
	// SuggestedSlots is, at capacity, the ceiling that would meet the objective.
	SuggestedSlots workload.Opt[int] `json:"suggestedSlots,omitzero"`
	// LastRollout is when the spec or the target's pod template last changed.
	LastRollout time.Time          `json:"lastRollout,omitzero"`
	Recovery    *Recovery          `json:"recovery,omitempty"`
	Events      []workload.Event   `json:"events,omitempty"`
	Findings    []workload.Finding `json:"findings,omitempty"`
	// Unseen says what cannot be told, and why.
	Unseen []string `json:"unseen,omitempty"`
	// History holds one sample a poll over the window, oldest first.
	History []Sample `json:"history,omitempty"`
}

// Cause is a reason that holds, with a sentence that gives its numbers.
type Cause struct {
	Reason  Reason `json:"reason"`
	Summary string `json:"summary"`
}

// Verdict is the most upstream cause, and what to do about it.
type Verdict struct {
	Cause
	Class Class `json:"class"`
	// Since is when this verdict was first given.
	Since    time.Time `json:"since"`
	Evidence []string  `json:"evidence,omitempty"`
	Action   string    `json:"action"`
	Avoid    string    `json:"avoid,omitempty"`
	// AfterRollout means that the trouble began soon after LastRollout.
	AfterRollout bool `json:"afterRollout,omitempty"`
}

// Backlog is the work not yet done.
type Backlog struct {
	Messages Number `json:"messages"`
	// Waiting and InFlight split Messages, where the source tells them apart.
	Waiting  Number `json:"waiting"`
	InFlight Number `json:"inFlight"`
	// Source names where Messages comes from: brokers, "keda" or both.
	Source string `json:"source,omitempty"`
	// NotApplicable means that no trigger counts items, as with cron or CPU.
	NotApplicable bool `json:"notApplicable,omitempty"`
}

// Flow is how the backlog moves over the window.
type Flow struct {
	JobsPerSecond     Number `json:"jobsPerSecond"`
	MessagesPerSecond Number `json:"messagesPerSecond"`
	// Growth is negative while the backlog drains.
	Growth Number `json:"growthPerSecond"`
	// DrainSeconds is unknown without a trend, and when NotDraining.
	DrainSeconds Number `json:"drainSeconds"`
	NotDraining  bool   `json:"notDraining,omitempty"`
	// ObjectiveSeconds is how soon a backlog should clear.
	ObjectiveSeconds float64 `json:"objectiveSeconds"`
}

// Slots counts the unfinished Jobs, or the replicas, by state.
type Slots struct {
	Running  int                          `json:"running"`
	Starting int                          `json:"starting"`
	Stuck    int                          `json:"stuck"`
	StuckBy  map[workload.StuckReason]int `json:"stuckBy,omitempty"`
	// Named holds the longest stuck slots, at most MaxNamedSlots.
	Named []StuckSlot `json:"named,omitempty"`
	// Doubtful counts the running Jobs that are far past their learned run time,
	// while too little has been seen to tell whether they hang or drain the queue.
	Doubtful int `json:"doubtful,omitempty"`
	// Oldest is the worker that has run longest.
	Oldest *Worker `json:"oldest,omitempty"`
}

// MaxNamedSlots bounds Slots.Named.
const MaxNamedSlots = 20

// Total is the number of slots held.
func (s *Slots) Total() int { return s.Running + s.Starting + s.Stuck }

// Worker names a slot. Job is empty for a replica, and Pod where there is none.
type Worker struct {
	Job   string    `json:"job,omitempty"`
	Pod   string    `json:"pod,omitempty"`
	Since time.Time `json:"since"`
}

// StuckSlot is one stuck slot.
type StuckSlot struct {
	Worker
	Reason workload.StuckReason `json:"reason"`
	Image  string               `json:"image,omitempty"`
}

// Trigger is KEDA's reading of one trigger.
type Trigger struct {
	Index int          `json:"index"`
	Type  string       `json:"type"`
	Name  string       `json:"name,omitempty"`
	State TriggerState `json:"state"`
	// Value is known only in state TriggerOK.
	Value Number `json:"value"`
	// Capped means that Value may sit at a ceiling of the scaler's, so is no depth.
	Capped bool `json:"capped,omitempty"`
}

// TriggerState is whether KEDA's reading can be trusted, or why not.
type TriggerState string

// The states of a trigger.
const (
	TriggerOK       TriggerState = "ok"
	TriggerErroring TriggerState = "failing"
	TriggerFallback TriggerState = "fallback"
	TriggerFrozen   TriggerState = "frozen"
	TriggerPaused   TriggerState = "paused"
	// TriggerUnseen means that KEDA's metrics cannot be read, or show no poll yet.
	TriggerUnseen TriggerState = "unseen"
	// TriggerValueless is cpu or memory, which the HPA reads without KEDA.
	TriggerValueless TriggerState = "valueless"
)

// DeadLetters sums a workload's dead-letter queues.
type DeadLetters struct {
	Messages Number `json:"messages"`
	// New is the rise over the window.
	New     Number           `json:"new"`
	Routing workload.Routing `json:"routing,omitempty"`
	// Shared means that another workload dead-letters to the same queue.
	Shared bool `json:"shared,omitempty"`
}

// Jobs counts the Jobs that ended in the window.
type Jobs struct {
	Succeeded   int       `json:"succeeded"`
	Failed      int       `json:"failed"`
	Interrupted int       `json:"interrupted"`
	LastSuccess time.Time `json:"lastSuccess,omitzero"`
	// P99Seconds is the run time learned from recent successes.
	P99Seconds Number `json:"p99Seconds"`
}

// Recovery shows, for a window after a fault has cleared, whether the fix holds.
type Recovery struct {
	From  Reason    `json:"from"`
	Since time.Time `json:"since"`
	// Succeeded and Failed count the Jobs since then; replicas have neither.
	Succeeded      workload.Opt[int] `json:"succeeded"`
	Failed         workload.Opt[int] `json:"failed"`
	BacklogChange  Number            `json:"backlogChange"`
	NewDeadLetters Number            `json:"newDeadLetters"`
	Summary        string            `json:"summary"`
}

// Sample is one poll's readings.
type Sample struct {
	At            time.Time           `json:"at"`
	Backlog       Number              `json:"backlog"`
	InFlight      Number              `json:"inFlight"`
	DeadLetters   Number              `json:"deadLetters"`
	JobsPerSecond Number              `json:"jobsPerSecond"`
	Running       workload.Opt[int32] `json:"running"`
	Starting      workload.Opt[int32] `json:"starting"`
	Stuck         workload.Opt[int32] `json:"stuck"`
	signs         signs
}

// WorstFirst orders assessments by the rank of their verdict, then by backlog.
func WorstFirst(a, b *Assessment) int {
	return cmp.Or(
		cmp.Compare(a.Verdict.Reason.rank(), b.Verdict.Reason.rank()),
		cmp.Compare(b.DeadLetters.New.Value, a.DeadLetters.New.Value),
		cmp.Compare(b.Backlog.Messages.Value, a.Backlog.Messages.Value),
		a.Compare(b.Key),
	)
}
