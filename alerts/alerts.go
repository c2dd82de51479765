package alerts

import (
	"slices"
	"time"

	"keda-backlog-exporter/internal/assess"
)

// The alerts' names.
const (
	ExporterDown           = "KedaBacklogExporterDown"
	SourceLost             = "KedaBacklogSourceLost"
	OperatorDown           = "KedaBacklogOperatorDown"
	TriggerFailing         = "KedaBacklogTriggerFailing"
	WorkStalled            = "KedaBacklogWorkStalled"
	StallPersists          = "KedaBacklogStallPersists"
	JobsFailing            = "KedaBacklogJobsFailing"
	DeadLettersArriving    = "KedaBacklogDeadLettersArriving"
	DeadLettersRemain      = "KedaBacklogDeadLettersRemain"
	SlotsStuck             = "KedaBacklogSlotsStuck"
	NoProgress             = "KedaBacklogNoProgress"
	Fallback               = "KedaBacklogFallback"
	AtCapacity             = "KedaBacklogAtCapacity"
	Starved                = "KedaBacklogStarved"
	BelowActivation        = "KedaBacklogBelowActivation"
	Flapping               = "KedaBacklogFlapping"
	OverScaling            = "KedaBacklogOverScaling"
	RolloutInterruptedJobs = "KedaBacklogRolloutInterruptedJobs"
	QueueUnreadable        = "KedaBacklogQueueUnreadable"
	NamespaceUnreadable    = "KedaBacklogNamespaceUnreadable"
	SourceNeverSeen        = "KedaBacklogSourceNeverSeen"
	PausedWithBacklog      = "KedaBacklogPausedWithBacklog"
)

// Severity is how soon someone should look.
type Severity string

// The severities: act now, open a ticket, and context.
const (
	Critical Severity = "critical"
	Warning  Severity = "warning"
	Info     Severity = "info"
)

// Scope is what there is one alert for.
type Scope string

// The scopes.
const (
	PerCluster  Scope = "cluster"
	PerSource   Scope = "source"
	PerWorkload Scope = "workload"
	PerQueue    Scope = "queue"
)

// Alert declares one alert for the rules, the manual and its runbook.
type Alert struct {
	Name     string
	Severity Severity
	Scope    Scope
	// For is how long the condition must hold. The exporter has already waited out blips.
	For     time.Duration
	Summary string
	// Verdicts are those that lead to the alert.
	Verdicts []assess.Reason

	expr        func(writer) string
	description func(writer, *Alert) string
}

var deadLettersArriving = &Alert{
	DeadLettersArriving, Critical, PerQueue, phantom, "New messages are in a dead-letter queue.",
	[]assess.Reason{assess.PoisonMessages}, writer.deadLettersArriving, writer.describeDeadLetters,
}

// All declares every alert. One that yields to another comes after it.
var All = []*Alert{
	{ExporterDown, Critical, PerCluster, 5 * time.Minute, "The exporter is not scraped, so no other alert can start.",
		nil, writer.exporterDown, writer.describeExporter},
	{SourceLost, Critical, PerSource, 3 * time.Minute, "The exporter can no longer read Kubernetes or a broker.",
		[]assess.Reason{assess.Unknown}, writer.sourceLost, writer.describeSource},
	{OperatorDown, Critical, PerCluster, 2 * time.Minute, "The KEDA operator has stopped polling, or can no longer be read.",
		[]assess.Reason{assess.ScalerStopped}, writer.operatorDown, writer.describeOperator},
	{TriggerFailing, Critical, PerWorkload, interval, "A workload's trigger fails or is no longer polled.",
		[]assess.Reason{assess.TriggerFailing, assess.ScalerStopped}, writer.triggerFailing, writer.describeVerdict},
	{WorkStalled, Critical, PerWorkload, interval, "Messages wait while most slots are stuck, or while new ones are refused.",
		[]assess.Reason{assess.SlotsStuck, assess.JobsNotCreated}, writer.workStalled, writer.describeVerdict},
	{StallPersists, Critical, PerWorkload, 20 * time.Minute, "Messages have waited too long for a slow node or a long Job to explain it.",
		[]assess.Reason{assess.SlotsStuck, assess.NoProgress, assess.Unknown}, writer.stallPersists, writer.describeVerdict},
	onVerdict(JobsFailing, Critical, assess.JobsFailing),
	deadLettersArriving,
	{DeadLettersRemain, Warning, PerQueue, 30 * time.Minute, "A dead-letter queue stays non-empty.",
		nil, writer.deadLettersRemain, writer.describeDeadLetters},
	{SlotsStuck, Warning, PerWorkload, 90 * time.Second, "Some slots are stuck or cannot be created.",
		[]assess.Reason{assess.SlotsStuck, assess.JobsNotCreated}, writer.slotsStuck, writer.describeVerdict},
	onVerdict(NoProgress, Warning, assess.NoProgress),
	onVerdict(Fallback, Warning, assess.Fallback),
	onVerdict(AtCapacity, Warning, assess.AtCapacity),
	onVerdict(Starved, Warning, assess.Starved),
	onVerdict(BelowActivation, Warning, assess.BelowActivation),
	onVerdict(Flapping, Warning, assess.Flapping),
	onVerdict(OverScaling, Warning, assess.OverScaling),
	{RolloutInterruptedJobs, Warning, PerWorkload, 0, "A change to a ScaledJob deleted Jobs that were still running.",
		nil, writer.rolloutInterruptedJobs, writer.describeInterruptions},
	{QueueUnreadable, Warning, PerQueue, 5 * time.Minute, "The exporter cannot read a queue or a dead-letter queue.",
		nil, writer.queueUnreadable, writer.describeUnreadable},
	{NamespaceUnreadable, Warning, PerSource, 5 * time.Minute, "The exporter cannot read some of the namespaces that it watches.",
		[]assess.Reason{assess.Unknown}, writer.namespaceUnreadable, writer.describeNamespaces},
	{SourceNeverSeen, Warning, PerSource, 10 * time.Minute, "The exporter has never been able to read a source, or has lost CloudWatch.",
		[]assess.Reason{assess.Unknown}, writer.sourceNeverSeen, writer.describeSource},
	{PausedWithBacklog, Info, PerWorkload, 30 * time.Minute, "A workload has long been paused while messages wait.",
		[]assess.Reason{assess.Paused}, writer.pausedWithBacklog, writer.describeVerdict},
}

// onVerdict declares an alert that is one verdict and nothing else.
func onVerdict(name string, severity Severity, reason assess.Reason) *Alert {
	return &Alert{
		name, severity, PerWorkload, time.Minute, reason.Definition().Meaning, []assess.Reason{reason},
		func(w writer) string { return w.forWorkload(name, w.verdict(reason)) }, writer.describeVerdict,
	}
}

// Names lists the alerts' names.
func Names() []string {
	names := make([]string, len(All))
	for i, alert := range All {
		names[i] = alert.Name
	}
	return names
}

// ForVerdict lists the alerts that a verdict can lead to.
func ForVerdict(reason assess.Reason) []*Alert {
	return slices.DeleteFunc(slices.Clone(All), func(alert *Alert) bool { return !slices.Contains(alert.Verdicts, reason) })
}

// RunbookFor names the alert whose runbook fits a verdict, or returns "".
// Of several it takes the one for the fewest verdicts, and of those the most severe.
func RunbookFor(reason assess.Reason) string {
	candidates := ForVerdict(reason)
	// Warm-up and each missing source all give unknown, so no one runbook fits it.
	if len(candidates) == 0 || reason == assess.Unknown {
		return ""
	}
	return slices.MinFunc(candidates, func(a, b *Alert) int { return len(a.Verdicts) - len(b.Verdicts) }).Name
}
