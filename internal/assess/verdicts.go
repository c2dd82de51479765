package assess

import (
	"slices"

	"keda-backlog-exporter/internal/workload"
)

// Class groups verdicts by where the fault lies.
type Class string

// The classes.
const (
	ClassOK       Class = "ok"
	ClassBlind    Class = "blind"
	ClassTrigger  Class = "trigger"
	ClassRuntime  Class = "runtime"
	ClassCapacity Class = "capacity"
)

// Faulty reports whether the class blames the workload.
func (c Class) Faulty() bool { return c == ClassTrigger || c == ClassRuntime || c == ClassCapacity }

// Reason names a verdict.
type Reason string

// The verdicts.
const (
	Idle            Reason = "idle"
	Healthy         Reason = "healthy"
	Paused          Reason = "paused"
	Unknown         Reason = "unknown"
	TriggerFailing  Reason = "trigger_failing"
	ScalerStopped   Reason = "scaler_stopped"
	Fallback        Reason = "fallback"
	BelowActivation Reason = "below_activation"
	JobsNotCreated  Reason = "jobs_not_created"
	Starved         Reason = "starved"
	OverScaling     Reason = "over_scaling"
	Flapping        Reason = "flapping"
	SlotsStuck      Reason = "slots_stuck"
	JobsFailing     Reason = "jobs_failing"
	PoisonMessages  Reason = "poison_messages"
	NoProgress      Reason = "no_progress"
	AtCapacity      Reason = "at_capacity"
)

// Definition declares a verdict for the CLI, the page, the alerts and the runbooks.
type Definition struct {
	Reason  Reason
	Class   Class
	Meaning string
	Action  string
	Avoid   string
}

// Verdicts declares every verdict, worst first.
var Verdicts = []Definition{
	{TriggerFailing, ClassTrigger, "KEDA cannot read the source, so it starts nothing for it.",
		"Fix the trigger's metadata, identity or secret; the KEDAScalerFailed Event has the error.",
		"Do not trust KEDA's last value, and do not raise the maximum."},
	{ScalerStopped, ClassTrigger, "KEDA no longer polls this workload.",
		"Check that the KEDA operator runs and holds its lease, and read its log.",
		"Do not edit the workload to nudge it: a spec change can delete running Jobs."},
	{JobsNotCreated, ClassTrigger, "KEDA wants Jobs or replicas and none appear.",
		"Fix what refuses them: quota, admission, a name over 63 characters or the scale target.",
		"Do not raise the maximum: KEDA already asks for more than it gets."},
	{SlotsStuck, ClassRuntime, "Slots are held by Jobs or replicas that do no work.",
		"Remove the cause, then delete the stuck Jobs to free their slots.",
		"Do not raise the maximum: new slots will stick in the same way."},
	{JobsFailing, ClassRuntime, "Most recent Jobs fail.",
		"Roll back if it began with a rollout; otherwise lower parallelism or pause, and read a failed Job's log.",
		"Do not replay dead letters or raise the maximum until Jobs succeed."},
	{NoProgress, ClassRuntime, "Workers look alive, but nothing is seen to leave the queue.",
		"Read the oldest worker's log. If it still finishes messages, arrivals outrun the workers: add more. If runs this long are normal, set keda-backlog/expected-duration.",
		"Do not delete workers before you know whether they hold unfinished work."},
	{PoisonMessages, ClassRuntime, "Dead letters arrive while most work succeeds.",
		"Inspect the dead letters and isolate what produces them.",
		"Do not replay them before a fix: they will fail again."},
	{Fallback, ClassTrigger, "The scaler fails, and replicas are held at the fallback count.",
		"Fix the scaler; the KEDAScalerFailed Event has the error.",
		"Do not remove the fallback while the scaler fails."},
	{AtCapacity, ClassCapacity, "Workers are at the ceiling, and the drain objective will be missed.",
		"Check that workers still finish messages, then raise maxReplicaCount if downstream systems can take the load.",
		"Do not restart workers that finish messages: they are not at fault."},
	{Starved, ClassTrigger, "Messages wait beside free slots, because KEDA deducts Jobs whose messages the trigger does not count.",
		"Make the trigger count messages in flight, or use the accurate strategy.",
		"Do not raise the maximum: it is not the limit."},
	{BelowActivation, ClassTrigger, "Messages wait under the activation threshold.",
		"Lower the activation threshold: a trigger is active only above it.",
		"Do not raise the maximum: nothing starts while the trigger is inactive."},
	{Flapping, ClassTrigger, "Replicas keep scaling in and out, or to zero with work in flight.",
		"Count messages in flight, or lengthen cooldownPeriod or the HPA's scale-down window.",
		"Do not shorten pollingInterval: that only flaps faster."},
	{OverScaling, ClassTrigger, "Jobs keep starting and succeeding with no message to take.",
		"Use the default strategy, or stop the trigger counting messages in flight.",
		"Do not lower the maximum to hide it: real bursts need those slots."},
	{Unknown, ClassBlind, "Too little can be seen to say.",
		"Fix the named source, or wait for the window to fill.",
		"Do not read missing numbers as zero."},
	{Paused, ClassOK, "Scaling is paused on purpose.", "Resume when ready.", "Do not leave it paused past the queue's retention."},
	{Healthy, ClassOK, "Work moves, with no wait beyond the objective.", "None.", ""},
	{Idle, ClassOK, "There is no work.", "None.", ""},
}

func (r Reason) rank() int {
	return slices.IndexFunc(Verdicts, func(d Definition) bool { return d.Reason == r })
}

func (r Reason) faulty() bool { return r.Definition().Class.Faulty() }

// Definition returns the verdict's entry in Verdicts, or that of Unknown.
func (r Reason) Definition() Definition {
	if rank := r.rank(); rank >= 0 {
		return Verdicts[rank]
	}
	return Verdicts[Unknown.rank()]
}

// StuckDefinition declares a reason for a stuck slot.
type StuckDefinition struct {
	Reason workload.StuckReason
	// Definite faults never mend by waiting, so count after a fifth of the grace.
	Definite bool
	// Meaning completes "N slots are stuck: ...".
	Meaning string
	Action  string
}

// StuckReasons declares every reason for a stuck slot.
var StuckReasons = []StuckDefinition{
	{workload.StuckImagePull, true, "the image cannot be pulled", "Roll the image back, or fix its name or pull secret."},
	{workload.StuckConfigError, true, "a container cannot be created", "Restore the ConfigMap, Secret or setting that the pod's Events name."},
	{workload.StuckCrashLoop, true, "a container keeps crashing", "Read the previous container's log, and roll back if it began with a rollout."},
	{workload.StuckNoPod, true, "no pod was created", "Fix the quota or admission rule that the FailedCreate Event names."},
	{workload.StuckUnschedulable, false, "no node takes the pod", "Add nodes, or fix the requests, selectors or tolerations that FailedScheduling names. Without that Event, check Kueue's quota and any scheduling gate."},
	{workload.StuckNotStarted, false, "the pod has not started, or its node is lost", "Read the pod's Events: look for a volume, the network, an init container or a node that is not ready."},
	{workload.StuckSidecar, false, "the worker has exited and another container runs on", "Make the sidecar an init container with restartPolicy: Always, then delete the held Jobs."},
	{workload.StuckSuspended, false, "the Job is suspended", "Resume or delete the suspended Jobs."},
	{workload.StuckTerminating, false, "the pod will not go away", "Check the pod's node and finalizers."},
	{workload.StuckOverrun, false, "the Job runs far longer than normal", "Inspect the oldest Job, delete those that hang, and set activeDeadlineSeconds."},
}

// DefineStuck returns the reason's entry in StuckReasons.
func DefineStuck(reason workload.StuckReason) StuckDefinition {
	for _, definition := range StuckReasons {
		if definition.Reason == reason {
			return definition
		}
	}
	return StuckDefinition{Reason: reason}
}
