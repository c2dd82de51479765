package workload

import "time"

// Outcome is how a Job ended.
type Outcome string

// The outcomes. A Job deleted before it finished is Interrupted.
const (
	Succeeded   Outcome = "succeeded"
	Failed      Outcome = "failed"
	Interrupted Outcome = "interrupted"
)

// Outcomes lists every outcome.
var Outcomes = []Outcome{Succeeded, Failed, Interrupted}

// FailureReason is why a Job failed.
type FailureReason string

// The reasons for a failure.
const (
	FailureDeadline    FailureReason = "deadline"
	FailureOutOfMemory FailureReason = "out_of_memory"
	FailureEvicted     FailureReason = "evicted"
	FailureExitCode    FailureReason = "exit_code"
	FailureOther       FailureReason = "other"
)

// FailureReasons lists every reason for a failure.
var FailureReasons = []FailureReason{FailureDeadline, FailureOutOfMemory, FailureEvicted, FailureExitCode, FailureOther}

// StuckReason is why a slot does no work.
type StuckReason string

// The reasons for a stuck slot.
const (
	StuckNoPod         StuckReason = "no_pod"
	StuckUnschedulable StuckReason = "unschedulable"
	StuckImagePull     StuckReason = "image_pull"
	StuckConfigError   StuckReason = "config_error"
	StuckCrashLoop     StuckReason = "crash_loop"
	StuckNotStarted    StuckReason = "not_started"
	StuckSidecar       StuckReason = "sidecar"
	StuckSuspended     StuckReason = "suspended"
	StuckTerminating   StuckReason = "terminating"
	StuckOverrun       StuckReason = "overrun"
)

// Job is what is kept of a Job, or of an execution on a platform without pods.
type Job struct {
	Owner Key
	// OwnerUID tells a workload's Jobs from those of an earlier one of its name.
	OwnerUID string `json:",omitempty"`
	UID      string
	Name     string
	// Generation is the generation of the workload that made the Job.
	Generation int64 `json:",omitempty"`
	Created    time.Time
	// Started is when the controller took the Job up or resumed it. Without
	// pods it is when the work began, and is zero until then.
	Started  time.Time `json:",omitzero"`
	Finished time.Time `json:",omitzero"`
	// Outcome is empty while the Job is unfinished.
	Outcome Outcome `json:",omitempty"`
	// Failure is empty when only the Job's pods can tell.
	Failure FailureReason `json:",omitempty"`
	// Ending is since when the Job has only been waiting for its pods to go.
	Ending    time.Time `json:",omitzero"`
	Suspended time.Time `json:",omitzero"`
	// Queued means that the suspension is a wait for capacity, which a Job queue will end.
	Queued     bool `json:",omitempty"`
	FailedPods int  `json:",omitempty"`
}

// Phase is a pod's phase.
type Phase string

// The phases that matter here.
const (
	PodPending   Phase = "Pending"
	PodRunning   Phase = "Running"
	PodSucceeded Phase = "Succeeded"
	PodFailed    Phase = "Failed"
)

// Pod is what is kept of a Job's pod or of a replica.
type Pod struct {
	Owner   Key
	JobUID  string `json:",omitempty"`
	UID     string
	Name    string
	Created time.Time
	Phase   Phase
	// Blocked is the state that keeps the pod from working, if it shows one.
	Blocked StuckReason `json:",omitempty"`
	// Image belongs to the blocked container.
	Image string `json:",omitempty"`
	// Began is when the worker container last started, and Working whether it still runs.
	Began   time.Time `json:",omitzero"`
	Working bool      `json:",omitempty"`
	// Exited is when the worker container last ended, or its node was lost.
	Exited time.Time `json:",omitzero"`
	// Lingering means that the worker is done for good while another container runs.
	Lingering bool `json:",omitempty"`
	// Recovered means that only init containers were restarted, and each has since done its part.
	Recovered bool          `json:",omitempty"`
	Restarts  int           `json:",omitempty"`
	Failure   FailureReason `json:",omitempty"`
	// Deadline is when a deleted pod should be gone.
	Deadline time.Time `json:",omitzero"`
	// Conditions lists the pod conditions that are true.
	Conditions []string `json:",omitempty"`
}

// Done reports whether the pod has reached a final phase.
func (p *Pod) Done() bool { return p.Phase == PodSucceeded || p.Phase == PodFailed }

// Target is the state of what a ScaledObject scales.
type Target struct {
	Owner Key
	// Missing means that the target does not exist or cannot be scaled.
	Missing bool `json:",omitempty"`
	// Replicas is unknown while the target or its pods cannot be read.
	Replicas Opt[int]
	// Revision changes with every rollout of the target, where that can be told.
	Revision string `json:",omitempty"`
}

// Autoscaler is the state of a ScaledObject's HPA.
type Autoscaler struct {
	Owner   Key
	Name    string
	Desired int
	// Targets holds each trigger's target by index, which for an external
	// scaler can be read nowhere else.
	Targets map[int]float64 `json:",omitempty"`
	// Unable is the reason code of AbleToScale or ScalingActive when one is false.
	Unable string `json:",omitempty"`
}

// Event is a warning Event, reduced to codes.
type Event struct {
	Namespace string `json:"namespace"`
	Kind      string `json:"kind"`
	Name      string `json:"name"`
	Reason    string `json:"reason"`
	// Cause is our own code for what the message says, such as "quota".
	Cause string    `json:"cause,omitempty"`
	Last  time.Time `json:"last"`
}
