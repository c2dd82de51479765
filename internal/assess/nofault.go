package assess

import (
	"cmp"
	"strings"

	"keda-backlog-exporter/internal/human"
	"keda-backlog-exporter/internal/scaling"
	"keda-backlog-exporter/internal/workload"
)

// noFault is the verdict when no cause holds.
func (j *judge) noFault() *finding {
	if f := j.unjudged(); f != nil {
		return f
	}
	switch slots := j.out.Slots; {
	case j.faultMayHold():
		return notYet("A source has just come back, and it is too soon to tell whether the earlier fault is over.")
	case slots.Doubtful > 0:
		return notYet("With %s far past the usual run time, it is too soon to tell a hang from a long drain of the queue.", human.Plural(slots.Doubtful, "Job"))
	case j.out.Backlog.NotApplicable && !j.busy():
		return found(Idle, "No trigger calls for more than the minimum.")
	case j.out.Backlog.Messages.Value == 0 && !j.busy():
		return found(Idle, "There is no work.")
	case j.tooEarly():
		return notYet("No fault so far, but only %s of the %s window has been seen.", human.Duration(j.warmedFor()), human.Duration(j.env.Window))
	case j.growthUndecided():
		return notYet("It is at its limit and the backlog has risen, but it is too soon to tell whether it keeps growing.")
	case j.unattended():
		return found(Unknown, "Messages wait and nothing works on them, for no reason that can be seen.")
	case j.waiting() > 0 && j.mayHang():
		return found(Healthy, "No fault shows yet, with %s running, but nothing has been seen to finish for %s.", human.Plural(slots.Running, "worker"), j.ago(j.stillSince()))
	case j.out.Flow.DrainSeconds.Value > 0:
		return found(Healthy, "The backlog should clear in about %s.", human.Seconds(j.out.Flow.DrainSeconds.Value))
	case slots.Running == 0 && slots.Starting > 0:
		return found(Healthy, "Workers are starting.")
	case slots.Running == 0 && j.shows(signUnmet):
		return found(Healthy, "KEDA's next poll should start workers.")
	}
	return found(Healthy, "No fault shows, with %s running.", human.Plural(j.out.Slots.Running, "worker"))
}

// unjudged covers a workload that cannot be called well: too little of it is seen, or it is held back in part.
func (j *judge) unjudged() *finding {
	backlog := j.out.Backlog
	switch {
	case j.Workload.Unreadable != "":
		return found(Unknown, "%s", j.Workload.Unreadable)
	case !j.visible:
		return j.blind("Its slots cannot be read.", j.Workload.Platform)
	case j.pause.ScaleOut:
		return found(Paused, "Scaling out is paused.")
	case j.pause.ScaleIn:
		return found(Paused, "Scaling in is paused.")
	case j.out.Slots == nil:
		return found(Unknown, "The replicas of its scale target cannot be read.")
	case backlog.NotApplicable && !j.onKubernetes():
		return found(Unknown, "None of its scale rules names a queue that can be read.")
	case backlog.NotApplicable && !j.activelyPolled() && j.anyTrigger(j.mayHideWork):
		return j.blind("KEDA's reading of its triggers cannot be seen.", workload.SourceKEDA)
	case backlog.NotApplicable, backlog.Messages.Known:
		return nil
	case j.anyTrigger(func(i int) bool { return j.out.Triggers[i].Capped }):
		f := found(Unknown, "KEDA's value may sit at its scaler's cap, so the backlog could be any size above it.")
		f.action = "Read the depth at the source, or give the exporter a query for it."
		return f
	}
	return j.blind("Its backlog cannot be read.", workload.SourceKEDA)
}

// mayHideWork reports an unseen trigger whose silence proves nothing. A schedule's does, unless KEDA has been lost.
func (j *judge) mayHideWork(i int) bool {
	return j.out.Triggers[i].State == TriggerUnseen && (j.Traits[i].Meaning == scaling.Query || j.env.Sources[workload.SourceKEDA].lost())
}

// lost is a source that answered once and no longer does.
func (s SourceState) lost() bool { return s.Down() && !s.LastSuccess.IsZero() }

// sourceDown reports that the workload is unseen because of an outage, and not just between two of KEDA's polls.
func (j *judge) sourceDown() bool { return !j.visible || !j.scraping() }

// busy reports work that no backlog shows.
func (j *judge) busy() bool {
	slots := j.out.Slots
	switch {
	case j.out.Jobs != nil:
		return slots.Total() > j.Workload.Spec.Min.Value || len(j.endsSince(j.now.Add(-j.patience()))) > 0
	case j.out.Backlog.NotApplicable:
		return slots.Total() > j.Workload.Spec.Min.Value || slots.Total() > 0 && j.status().Active.True()
	}
	// Replicas outlast their work by the cooldown.
	return false
}

// tooEarly holds back "healthy" for half a window, and for all of it while a slow verdict may be building up.
func (j *judge) tooEarly() bool {
	const slowSigns = signBelowActivation | signStarved | signAllTaken | signNothingToTake | signAtLimit | signUnmet
	switch {
	case !j.filling():
		return false
	case j.warmedFor() < j.env.Window/2:
		return true
	case j.memory.verdict.Reason == Healthy:
		return false
	}
	return j.sustained(slowSigns, j.env.Window/4) || j.waiting() > 0 && !j.moved(j.env.Window)
}

// unattended reports messages that have waited a window with no worker.
func (j *judge) unattended() bool {
	// KEDA's polls may be more than a window apart.
	awaitsPoll := j.within(j.memory.unmetSince, j.patience()) || j.within(j.memory.ignoredSince, j.patience()) || j.kedaPoll() >= j.env.Window
	return j.out.Slots.Total() == 0 && j.waiting() > 0 && !awaitsPoll && !j.moved(j.env.Window) && j.prevailed(signWork, 1, j.env.Window)
}

func notYet(format string, args ...any) *finding {
	f := found(Unknown, format, args...)
	f.action = "Wait for the window to fill, or ask an exporter that has been running."
	return f
}

// blind names the source to mend: a broker that has failed, else the one given.
func (j *judge) blind(summary, source string) *finding {
	f := found(Unknown, "%s", summary)
	advice := func(source string) string {
		if state := j.env.Sources[source]; state.Down() {
			return state.Advice
		}
		return ""
	}
	for i := range j.Triggers {
		if j.visible && j.brokerLost(i) {
			f.action = cmp.Or(f.action, advice(j.Reports[i].Source))
		}
	}
	if j.onKubernetes() || source != workload.SourceKEDA {
		f.action = cmp.Or(f.action, advice(source))
	}
	for _, queue := range j.out.Queues {
		if queue.Status != workload.StatusOK {
			f.add("Queue %s: %s.", queue.Path, strings.ReplaceAll(string(queue.Status), "_", " "))
		}
	}
	return f
}
