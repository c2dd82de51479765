package report

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"keda-backlog-exporter/internal/assess"
	"keda-backlog-exporter/internal/human"
	"keda-backlog-exporter/internal/workload"
)

// facts lists the readings that apply to the workload, known or not.
func facts(fleet *assess.Fleet, a *assess.Assessment, row Row) []Fact {
	now := fleet.At
	// Counts cover only as much of the window as has been watched.
	span := "in the last " + human.Seconds(min(fleet.WindowSeconds, now.Sub(fleet.Started).Seconds()))
	all := []Fact{{"Backlog", backlogFact(a.Backlog)}}
	if !a.Backlog.NotApplicable {
		all = append(all, Fact{"Trend", trendFact(a, row)}, Fact{"Dead letters", deadLettersFact(a.DeadLetters, span)})
	}
	all = append(all, Fact{choose(a.Kind.RunsJobs(), "Slots", "Replicas"), slotsFact(a)})
	if a.Scaling != nil {
		all = append(all, Fact{"KEDA wants", plain(whole(a.Scaling.Wanted) + ", limited by " + string(a.Scaling.LimitedBy))})
	}
	if a.SuggestedSlots.Known {
		all = append(all, Fact{"Slots needed", plain("about " + whole(a.SuggestedSlots.Value) + " to meet the objective")})
	}
	if a.Flow.MessagesPerSecond.Known {
		all = append(all, Fact{"Messages done", reading(a.Flow.MessagesPerSecond, perMinute)})
	}
	if a.Kind.RunsJobs() {
		all = append(all, jobFacts(a.Jobs, row, span, now)...)
	}
	if a.Slots != nil && a.Slots.Oldest != nil {
		oldest := a.Slots.Oldest
		all = append(all, Fact{"Oldest worker", plain(cmp.Or(oldest.Job, oldest.Pod) + ", for " + elapsed(oldest.Since, now))})
	}
	all = append(all, Fact{"Last rollout", rolloutFact(a, now)})
	if a.Target != nil {
		all = append(all, Fact{"Scales", plain(a.Target.Kind + "/" + a.Target.Name + choose(a.Autoscaler == "", "", " through HPA "+a.Autoscaler))})
	}
	all = append(all, Fact{"Labels", plain(labelList(a.Labels))})
	return slices.DeleteFunc(all, func(fact Fact) bool { return fact.Value.Text == "" })
}

func backlogFact(backlog assess.Backlog) Cell {
	switch {
	case backlog.NotApplicable:
		return Cell{"no trigger is known to count items", Quiet}
	case !backlog.Messages.Known:
		return unknown
	}
	text := Decimal(backlog.Messages.Value)
	if backlog.Waiting.Known && backlog.InFlight.Known {
		text += " (" + Decimal(backlog.Waiting.Value) + " waiting, " + Decimal(backlog.InFlight.Value) + " in flight)"
	}
	return plain(text + choose(backlog.Source == "", "", ", read from "+backlog.Source))
}

func trendFact(a *assess.Assessment, row Row) Cell {
	objective := "; the objective is " + human.Seconds(a.Flow.ObjectiveSeconds)
	switch {
	case row.Trend == unknown, a.Backlog.Messages == workload.Some(0.0):
		return row.Trend
	case a.Flow.NotDraining:
		return plain(row.Trend.Text + ", not draining" + objective)
	case a.Flow.DrainSeconds.Known:
		return plain(row.Trend.Text + ", empty in " + human.Seconds(a.Flow.DrainSeconds.Value) + objective)
	}
	return row.Trend
}

func deadLettersFact(dead assess.DeadLetters, span string) Cell {
	switch {
	case dead.Messages.Known:
		text := Decimal(dead.Messages.Value)
		if dead.New.Known {
			text += ", " + choose(dead.New.Value == 0, "none", Decimal(dead.New.Value)) + " new " + span
		}
		return Cell{text + choose(dead.Shared, "; the queue is shared with other workloads", ""), choose(dead.New.Or(0) > 0, Bad, "")}
	case dead.Routing == workload.RoutingNone:
		return Cell{"there is no dead-letter queue", Quiet}
	case dead.Routing == workload.RoutingDropped:
		return Cell{"dropped: the dead-letter route leads to no queue", Warn}
	}
	return unknown
}

func slotsFact(a *assess.Assessment) Cell {
	limit := "; the limit is " + choose(a.Limit.Known, whole(a.Limit.Value), unknown.Text)
	if a.Slots == nil {
		return Cell{unknown.Text + limit, unknown.Tone}
	}
	return plain(fmt.Sprintf("%s running, %s starting, %s stuck%s", whole(a.Slots.Running), whole(a.Slots.Starting), whole(a.Slots.Stuck), limit))
}

func jobFacts(jobs *assess.Jobs, row Row, span string, now time.Time) []Fact {
	if jobs == nil {
		return []Fact{{"Jobs", unknown}, {"Last success", unknown}}
	}
	outcomes := fmt.Sprintf("%s succeeded, %s failed, %s interrupted %s", whole(jobs.Succeeded), whole(jobs.Failed), whole(jobs.Interrupted), span)
	return []Fact{
		{"Jobs", plain(outcomes)},
		{"Jobs done", row.Throughput},
		{"Last success", choose(jobs.LastSuccess.IsZero(), Cell{"none seen", Unsure}, plain(ago(jobs.LastSuccess, now)))},
		{"Run time", reading(jobs.P99Seconds, func(seconds float64) string { return "99% within " + human.Seconds(seconds) })},
	}
}

func rolloutFact(a *assess.Assessment, now time.Time) Cell {
	if a.LastRollout.IsZero() {
		return Cell{"none seen", Quiet}
	}
	text := ago(a.LastRollout, now)
	// A ScaledObject's rollout may be its target's, which has another generation.
	if a.Kind == workload.ScaledJob {
		text += fmt.Sprintf(" (generation %d)", a.Generation)
	}
	if a.Verdict.AfterRollout {
		return Cell{text + "; the trouble began soon after", Bad}
	}
	return plain(text)
}
