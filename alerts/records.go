package alerts

import (
	"time"

	"keda-backlog-exporter/collector"
	"keda-backlog-exporter/internal/assess"
	"keda-backlog-exporter/internal/workload"
)

// The recorded series. They are the rules' working state, not an interface.
const (
	lostSources         = "source:keda_backlog_lost:info"
	workloadOwners      = "workload:keda_backlog_owner:info"
	unsettledWorkloads  = "workload:keda_backlog_unsettled:info"
	waitingMessages     = "workload:keda_backlog_waiting_messages:max"
	deadLetterUsers     = "workload_queue:keda_backlog_dead_letter_user:info"
	deadLetterOwners    = "queue:keda_backlog_dead_letter_owner:info"
	deadLetterDepth     = "queue:keda_backlog_dead_letter_messages:min"
	deadLetterHighWater = "queue:keda_backlog_dead_letter_messages:max_over_time"
	unreadableUsers     = "workload_queue:keda_backlog_unreadable_user:info"
	unreadableOwners    = "queue:keda_backlog_unreadable_owner:info"
)

const (
	sourceContainerApps = "container_apps"
	sourceCloudWatch    = "cloudwatch"
)

const (
	// interval is fixed, since the times to alert count on it.
	interval = 30 * time.Second
	// phantom outlasts the minute for which a broker's approximate count can be wrong.
	phantom = 90 * time.Second
	// aftermath outlasts KEDA's next poll and the exporter's hold on a verdict.
	aftermath = 3 * time.Minute
	// longestGap is how long a firing alert outlives the series that it came from.
	longestGap = time.Hour
	// memory is how long an exporter or a source is missed after it was last seen.
	memory = 24 * time.Hour
)

// records are in the order of their use, since a group is evaluated in order.
func (w writer) records() []Rule {
	depth := w.series(collector.DeadLetters)
	return []Rule{
		{Record: lostSources, Expr: w.lost()},
		{Record: workloadOwners, Expr: w.owners()},
		{Record: unsettledWorkloads, Expr: w.unsettled()},
		{Record: waitingMessages, Expr: w.waiting()},
		{Record: deadLetterUsers, Expr: w.users(collector.DeadLetters)},
		{Record: deadLetterOwners, Expr: w.commonOwner(deadLetterUsers)},
		// A phantom would last longer in the maximum of replicas that poll at different times.
		{Record: deadLetterDepth, Expr: by("min", w.queue(), depth)},
		{Record: deadLetterHighWater, Expr: or(by("max", w.queue(), w.over("max_over_time", depth, phantom)), w.queue(), w.unmadePoisonQueues())},
		{Record: unreadableUsers, Expr: w.users(collector.QueueUp, reportableReasons)},
		{Record: unreadableOwners, Expr: w.commonOwner(unreadableUsers)},
	}
}

// down selects the sources that no replica of an exporter can read.
func (w writer) down(matchers ...string) string {
	return by("max", w.installation(labelSource), w.series(collector.SourceUp, matchers...)) + " == 0"
}

// lost selects the sources that are down and were once read, before a restart too.
// CloudWatch only adds ages and rates, so losing it is worth no page.
func (w writer) lost() string {
	return and(w.down(isNot(labelSource, sourceCloudWatch)), w.installation(labelSource), w.remembered(w.series(collector.SourceLastSuccess), memory))
}

// away selects the exporters that were scraped within the span and are not now.
func (w writer) away(span time.Duration) string {
	alive := w.series(collector.SourceUp)
	return unless(w.remembered(alive, span), w.installation(), alive)
}

// sighted selects the exporters that would show a workload if it existed.
func (w writer) sighted() string {
	platforms := w.series(collector.SourceUp, is(labelSource, workload.SourceKubernetes, sourceContainerApps))
	return unless(by("min", w.installation(), by("max", w.installation(labelSource), platforms))+" == 1", w.installation(), w.partlyBlind())
}

// partlyBlind selects the sources of which no replica of an exporter reads every namespace.
func (w writer) partlyBlind() string {
	blind := w.series(collector.BlindNamespaces)
	return unless(blind, w.installation(labelSource), join(w.series(collector.SourceUp)+" == 1", "unless", blind))
}

// owners has one series for each workload, with the labels that its alerts carry.
// It stays through a gap in the scrapes, and goes at once with a deleted workload.
func (w writer) owners() string {
	info := w.series(collector.WorkloadInfo)
	labelled := info
	for _, team := range w.TeamLabels {
		// Without honor_labels, a scrape target's label of the same name displaces the workload's.
		labelled = copyLabel(labelled, team, "exported_"+team)
	}
	// topk chooses only while replicas disagree on a team, when a join would otherwise fail.
	current := by("topk", w.workload(), "1, "+by("group", w.workload(w.team()), labelled))
	unseen := unless(w.remembered(info, longestGap), w.installation(), w.sighted())
	return or(current, w.workload(), and(workloadOwners, w.workload(), unseen))
}

// unsettled selects the workloads of which no replica can say that a fault has
// ended: it is away, warming up or blinded, or a fault upstream hides the rest.
func (w writer) unsettled() string {
	judged := join(
		w.series(collector.Verdict, isNot(labelReason, assess.TriggerFailing, assess.ScalerStopped)),
		"unless ignoring ("+labelReason+")",
		w.series(collector.WarmingUp),
	)
	blinded := and(w.verdict(assess.Unknown), w.installation(), or(lostSources, w.installation(), w.partlyBlind()))
	return unless(workloadOwners, w.workload(), join(judged, "unless", blinded))
}

// waiting is the backlog, less what the broker says is in flight.
func (w writer) waiting() string {
	backlog := w.series(collector.Messages)
	inFlight := "sum without (queue, state) (" + w.series(collector.QueueMessages, is("state", "in_flight")) + ")"
	return by("max", w.workload(), join(backlog+" - "+inFlight, "or", backlog))
}

// unmadePoisonQueues is 0 for each <queue>-poison that does not exist yet. Azure Functions
// makes it with its first message, which would otherwise pass for an old one.
func (w writer) unmadePoisonQueues() string {
	listed := w.series(collector.QueueUp)
	azure := and(listed+" == 1", w.workload(), w.series(collector.TriggerUp, is("trigger_type", "azure-queue")))
	expected := "label_replace" + parenthesise(azure+`, "queue", "$1-poison", "queue", "(.+)"`)
	return "0 * " + by("group", w.queue(), unless(expected, w.queue(), listed))
}

// users pairs each queue in a metric with the owners of the workloads that use it.
func (w writer) users(metric *collector.Metric, matchers ...string) string {
	pairs := by("group", w.workload(labelQueue), w.remembered(w.series(metric, matchers...), longestGap))
	return join(pairs, "* on ("+w.workload()+") group_left ("+w.team()+")", workloadOwners)
}

// commonOwner has one series for each queue, with the labels on which its users agree.
func (w writer) commonOwner(users string) string {
	candidates := present(
		list(list(collector.WorkloadLabels...), w.team()),
		list(collector.LabelNamespace, w.team()),
		w.team(),
		collector.LabelNamespace,
	)
	var expr string
	for _, labels := range candidates {
		distinct := by("group", w.queue(labels), users)
		expr += operand(and(distinct, w.queue(), by("count", w.queue(), distinct)+" == 1")) + "\nor on (" + w.queue() + ")\n"
	}
	return expr + by("group", w.queue(), users)
}
