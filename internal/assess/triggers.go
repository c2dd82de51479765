package assess

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"keda-backlog-exporter/internal/human"
	"keda-backlog-exporter/internal/scaling"
	"keda-backlog-exporter/internal/workload"
)

// readTriggers decides, for each trigger, whether KEDA's value is a reading.
func (j *judge) readTriggers() {
	j.believed = j.believableStatus()
	j.stopped = j.whyStopped()
	for i, spec := range j.Triggers {
		trigger := Trigger{Index: i, Type: spec.Type, Name: spec.Name, State: j.triggerState(i)}
		if trigger.State == TriggerOK {
			metric, _ := j.KEDA.metric(i)
			trigger.Value = metric.Value
			trigger.Capped = j.Traits[i].Capped(metric.Value.Value, metric.highest)
		}
		j.out.Triggers = append(j.out.Triggers, trigger)
	}
}

func (j *judge) status() *workload.Status { return j.believed }

// believableStatus is KEDA's word on the workload, which counts only while it can be kept current.
func (j *judge) believableStatus() *workload.Status {
	switch {
	case !j.visible:
		return &workload.Status{}
	case j.errorIsLeftOver():
		status := j.Workload.Status
		status.Ready = workload.Condition{Status: "True", Reason: "ScaledJobReady"}
		return &status
	}
	return &j.Workload.Status
}

// errorIsLeftOver allows for KEDA 2.14 and 2.15, which never take a ScaledJob's PartialTriggerError back.
func (j *judge) errorIsLeftOver() bool {
	status, unknownRelease := &j.Workload.Status, j.env.Version == scaling.Version{} && !j.env.ReportsActivity
	switch {
	case j.Workload.Kind != workload.ScaledJob, status.Ready.Reason != "PartialTriggerError", !unknownRelease && !j.env.Version.Before(16):
		return false
	case j.scraping():
		return !j.within(j.KEDA.errors.last, j.onePoll())
	}
	return j.activeOnItsOwn(status) || !j.scalerFailedLately()
}

// scalerFailedLately looks back a whole window, since repeated Events are held to one in five minutes.
func (j *judge) scalerFailedLately() bool {
	return j.within(j.lastEvent("KEDAScalerFailed").Last, j.env.Window)
}

// activeOnItsOwn shows a good reading: nothing else makes a lone trigger active, unless a minimum does.
func (j *judge) activeOnItsOwn(status *workload.Status) bool {
	return status.Active.True() && j.within(status.LastActive, j.onePoll()) && len(j.Triggers) == 1 && j.Workload.Spec.Min.Value == 0
}

func (j *judge) scraping() bool {
	return j.env.Sources[workload.SourceKEDA].Status == workload.StatusOK && j.within(j.KEDA.Scraped, j.env.Freshness())
}

// hasHeartbeat is false before KEDA 2.14, whose latencies are whole milliseconds and often stay the same.
func (j *judge) hasHeartbeat() bool { return !j.env.Version.Before(14) }

// silentFor is how long the scrapes have shown nothing newer than last.
func (j *judge) silentFor(last time.Time) time.Duration {
	if !j.scraping() || !j.hasHeartbeat() {
		return 0
	}
	return j.KEDA.Scraped.Sub(latest(last, j.KEDA.Since, j.KEDA.wiped, j.Rollout, j.memory.resumed))
}

func (j *judge) activelyPolled() bool {
	return j.status().Active.True() && j.within(j.status().LastActive, j.onePoll())
}

func (j *judge) awaitsKEDA() bool {
	return j.visible && j.onKubernetes() && j.status().Ready.Reason == ""
}

func (j *judge) whyStopped() string {
	status := j.status()
	// KEDA takes new workloads up one at a time, which after a large apply is slow.
	if j.pause.Full || rejected(status) || j.awaitsKEDA() && j.within(j.Workload.Created, j.env.StartGrace) {
		j.memory.resumed = j.now
		return ""
	}
	// A status is only as fresh as our view of it, and KEDA needs the API server too.
	settled := latest(j.memory.resumed, j.Rollout, j.Workload.Created, j.env.Sources[j.Workload.Platform].Recovered)
	switch {
	case !j.onKubernetes(), j.within(j.KEDA.Polled, j.patience()), j.within(status.LastActive, j.patience()), j.within(settled, j.patience()):
		return ""
	case j.awaitsKEDA():
		return "KEDA has never taken it up"
	case j.visible && j.silentFor(j.KEDA.Polled) > j.patience():
		return fmt.Sprintf("KEDA's metrics have shown no poll for %s, though it should poll every %s",
			human.Duration(j.silentFor(j.KEDA.Polled)), human.Duration(j.kedaPoll()))
	case j.writesLastActive():
		return fmt.Sprintf("KEDA last polled it %s ago, though it should poll every %s", j.ago(status.LastActive), human.Duration(j.kedaPoll()))
	case j.lasted(j.memory.ignoredSince, j.patience()):
		j.memory.caughtIgnoring = j.now
		return fmt.Sprintf("The queue has been above its activation threshold for %s, and KEDA still calls it inactive", j.ago(j.memory.ignoredSince))
	// Workers that are left over may empty the queue now and then, which is no sign of KEDA.
	case j.within(j.memory.caughtIgnoring, j.env.Window) && j.memory.caughtIgnoring.After(latest(settled, j.KEDA.Polled, status.LastActive)):
		if !j.memory.ignoredSince.IsZero() {
			j.memory.caughtIgnoring = j.now
		}
		return "KEDA ignored messages in the queue, and has shown no poll since"
	}
	return ""
}

// writesLastActive reports whether each of KEDA's polls should move status.lastActiveTime.
// It does not on an error, nor while a ScaledObject's step up from rest is paused or refused.
func (j *judge) writesLastActive() bool {
	status := j.status()
	resting := !j.Workload.Kind.RunsJobs() && (j.Target == nil || j.Target.Replicas.Value == 0)
	return status.Active.True() && status.Ready.True() && !status.LastActive.IsZero() && !resting
}

func (j *judge) triggerState(i int) TriggerState {
	status := j.status()
	metric, metrics := j.KEDA.metric(i)
	switch {
	case j.Traits[i].Meaning == scaling.Resource, !j.onKubernetes():
		return TriggerValueless
	case j.pause.Full:
		return TriggerPaused
	case j.stopped != "":
		return TriggerFrozen
	case status.Fallback.True() && (len(status.Failing) == 0 || slices.Contains(status.Failing, i)):
		return TriggerFallback
	case j.erroring(i), j.skipped(i):
		return TriggerErroring
	case !j.scraping(), !metric.Value.Known:
		return TriggerUnseen
	// Without the status, nothing tells a fallback's made-up value from a reading.
	case !j.visible && j.Workload.Spec.Object.FallbackReplicas.Known:
		return TriggerUnseen
	// The trouble is over, but this scrape may still hold the value from before.
	case !Disowns(&j.Workload.Status) && !j.KEDA.Scraped.After(j.KEDA.Disowned):
		return TriggerUnseen
	// A poll that fails moves the latency too. One error is no fault yet, but it is no reading either.
	case len(j.Triggers) == 1 && j.within(j.KEDA.errors.last, j.onePoll()) && !metric.read.After(j.KEDA.errors.last) && metric.changed.Before(j.KEDA.errors.last):
		return TriggerUnseen
	case j.within(metric.read, j.patience()):
		return TriggerOK
	case metrics == 1 && j.activeOnItsOwn(status):
		return TriggerOK
	// Rounded latencies change only now and then. KEDA can skip an external scaler in silence, so its own must.
	case metrics == 1 && !j.hasHeartbeat() && status.Ready.True() && (j.within(metric.read, j.env.Window) || !j.external(i) && j.within(j.KEDA.Polled, j.env.Window)):
		return TriggerOK
	}
	return TriggerUnseen
}

// erroring reports a loud failure. KEDA does not say which of a ScaledJob's
// triggers fails, so each is suspect unless its value has just changed.
func (j *judge) erroring(i int) bool {
	status := j.status()
	gap := 2*j.kedaPoll() + j.env.PollInterval
	blamed := func(index int) bool {
		metric, _ := j.KEDA.metric(index)
		readSince := metric.read.After(metric.errors.last)
		return slices.Contains(status.Failing, index) || metric.errors.rising(gap, j.now) && !readSince
	}
	if blamed(i) || rejected(status) && (j.Target == nil || !j.Target.Missing) {
		return true
	}
	if !reportsTriggerError(status) && !j.KEDA.errors.rising(gap, j.now) {
		return false
	}
	metric, _ := j.KEDA.metric(i)
	// A ScaledObject's errors are counted by trigger too, so a clean read since clears this one.
	if j.anyTrigger(blamed) || !reportsTriggerError(status) && !metric.errors.last.IsZero() && metric.read.After(j.KEDA.errors.last) {
		return false
	}
	return len(j.Triggers) == 1 || !j.within(metric.changed, gap)
}

// longUnread reports that KEDA polls, and that a whole poll has come and gone without this trigger.
func (j *judge) longUnread(i int) bool {
	metric, _ := j.KEDA.metric(i)
	passedOver := j.Traits[i].Meaning != scaling.Resource && j.KEDA.pollBefore.After(metric.read)
	return passedOver && j.within(j.KEDA.Polled, j.onePoll()) && j.silentFor(metric.read) > j.patience()
}

// skipped reports a silent failure: when an external scaler is down, KEDA polls
// the workload, leaves the trigger out, counts no error and stays Ready.
func (j *judge) skipped(i int) bool {
	if j.longUnread(i) {
		return true
	}
	status := j.status()
	shouldBeListed := j.env.ReportsActivity && j.Workload.Kind == workload.ScaledJob && j.external(i)
	polledOnce := status.Ready.True() && (status.Active.True() || status.Active.False()) && !j.within(latest(j.Workload.Created, j.Rollout), j.kedaPoll())
	return shouldBeListed && polledOnce && !slices.Contains(status.Polled, i)
}

func (j *judge) external(i int) bool { return strings.HasPrefix(j.Triggers[i].Type, "external") }
