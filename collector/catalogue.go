// Package collector declares every metric once, and exposes the tracker's
// snapshots as those metrics.
package collector

import "slices"

// The labels that name a workload. They cannot clash with a scrape target's.
const (
	LabelNamespace = "workload_namespace"
	LabelKind      = "workload_kind"
	LabelWorkload  = "workload"
)

// WorkloadLabels is the labels that every workload series carries.
var WorkloadLabels = []string{LabelNamespace, LabelKind, LabelWorkload}

// Type is a metric's Prometheus type.
type Type string

// The types.
const (
	Gauge     Type = "gauge"
	Counter   Type = "counter"
	Histogram Type = "histogram"
)

// Metric declares one metric.
type Metric struct {
	Name string
	Type Type
	Help string
	// PerWorkload metrics carry WorkloadLabels as well as Labels.
	PerWorkload bool
	Labels      []string
}

// String returns the name, so that a Metric can stand in a query.
func (m *Metric) String() string { return m.Name }

// AllLabels returns every label of the metric.
func (m *Metric) AllLabels() []string {
	if m.PerWorkload {
		return slices.Concat(WorkloadLabels, m.Labels)
	}
	return m.Labels
}

// Catalogue lists every metric, in the order of the reference page.
var Catalogue []*Metric

func declare(perWorkload bool, kind Type, name, help string, labels []string) *Metric {
	metric := &Metric{Name: "keda_backlog_" + name, Type: kind, Help: help, PerWorkload: perWorkload, Labels: labels}
	Catalogue = append(Catalogue, metric)
	return metric
}

func ofWorkload(kind Type, name, help string, labels ...string) *Metric {
	return declare(true, kind, name, help, labels)
}

func ofExporter(kind Type, name, help string, labels ...string) *Metric {
	return declare(false, kind, name, help, labels)
}

// The metrics. Their values are as of the latest poll, and are absent when unknown.
var (
	WorkloadInfo = ofWorkload(Gauge, "workload_info", "1 for each workload, with the labels that --workload-labels copies.")
	Verdict      = ofWorkload(Gauge, "verdict", "1 for the workload's verdict; exactly one series for each workload.", "reason")
	WarmingUp    = ofWorkload(Gauge, "warming_up", "1 while too little of the window has been seen to rule faults out; absent afterwards.")

	Messages          = ofWorkload(Gauge, "messages", "Work not yet done at the latest poll: the broker's waiting plus in-flight messages, else KEDA's value where that is a trusted depth.")
	Growth            = ofWorkload(Gauge, "growth_messages_per_second", "Trend of the backlog; negative while it drains.")
	Drain             = ofWorkload(Gauge, "drain_seconds", "Time until the backlog is empty at its trend; +Inf when it is not draining.")
	DrainObjective    = ofWorkload(Gauge, "drain_objective_seconds", "How soon a backlog should clear.")
	JobThroughput     = ofWorkload(Gauge, "throughput_jobs_per_second", "Jobs that succeeded per second over the window.")
	MessageThroughput = ofWorkload(Gauge, "throughput_messages_per_second", "Messages acknowledged or deleted per second, where the broker tells.")

	QueueMessages   = ofWorkload(Gauge, "queue_messages", "The broker's own counts by state: waiting, in_flight or delayed.", "queue", "state")
	DeadLetters     = ofWorkload(Gauge, "dead_letter_messages", "Depth of a dead-letter queue, in flight included. Take the max by queue to count a shared one once.", "queue")
	DeadLetterRoute = ofWorkload(Gauge, "dead_letter_queue_configured", "Whether failing messages reach a dead-letter queue; absent when that cannot be told.")
	QueueUp         = ofWorkload(Gauge, "queue_up", "Whether a queue or dead-letter queue can be read, and why not.", "queue", "reason")
	OldestMessage   = ofWorkload(Gauge, "oldest_message_age_seconds", "Age of a queue's oldest message, where the broker tells.", "queue")
	Redelivered     = ofWorkload(Gauge, "redelivered_messages", "Messages at the head of a queue that were dequeued repeatedly, where the broker tells.", "queue")

	TriggerValue = ofWorkload(Gauge, "trigger_value", "KEDA's reading of a trigger, only while it can be trusted.", "trigger_index", "trigger_type")
	TriggerUp    = ofWorkload(Gauge, "trigger_up", "Whether KEDA's reading of a trigger can be trusted.", "trigger_index", "trigger_type")

	Slots          = ofWorkload(Gauge, "slots", "Unfinished Jobs, or replicas, by state: running, starting or stuck.", "state")
	SlotsLimit     = ofWorkload(Gauge, "slots_limit", "The most slots that KEDA fills.")
	SlotsWanted    = ofWorkload(Gauge, "slots_wanted", "Slots that KEDA's arithmetic asks for.")
	SlotsSuggested = ofWorkload(Gauge, "slots_suggested", "At capacity, the ceiling that would meet the drain objective.")
	StuckSlots     = ofWorkload(Gauge, "stuck_slots", "Stuck slots by reason; present only above zero.", "reason")

	JobsFinished         = ofWorkload(Counter, "jobs_finished_total", "Jobs that ended, each once, by outcome: succeeded, failed or interrupted.", "outcome")
	JobFailures          = ofWorkload(Counter, "job_failures_total", "Failed Jobs by reason: deadline, out_of_memory, evicted, exit_code or other.", "reason")
	RolloutInterruptions = ofWorkload(Counter, "rollout_interrupted_jobs_total", "Jobs of an older generation that were deleted while their worker ran.")
	HistoryOverflows     = ofWorkload(Counter, "job_history_overflows_total", "Polls that found a Container Apps job's whole history replaced, so that its Job counters may be too low.")
	JobDuration          = ofWorkload(Histogram, "job_duration_seconds", "Time from a Job's first working pod to its success or failure.")
	JobStartDelay        = ofWorkload(Histogram, "job_start_delay_seconds", "Time from a Job's creation to its first working pod.")
	LastSuccess          = ofWorkload(Gauge, "last_success_timestamp_seconds", "When a Job last succeeded; absent until one is seen.")
	LastRollout          = ofWorkload(Gauge, "last_rollout_timestamp_seconds", "When the spec or the target's pod template last changed; absent until it has.")

	ConfigFinding = ofWorkload(Gauge, "config_finding", "1 for each lint finding.", "check", "severity")

	SourceUp          = ofExporter(Gauge, "source_up", "0 only when a source as a whole is unusable.", "source")
	SourceStatus      = ofExporter(Gauge, "source_status", "1 for the reason that a source is up or down, such as ok, denied or disabled.", "reason", "source")
	SourceLastSuccess = ofExporter(Gauge, "source_last_success_timestamp_seconds", "When a source was last read; absent until it has been.", "source")
	BlindNamespaces   = ofExporter(Gauge, "source_blind_namespaces", "Namespaces that a source cannot read while it reads others; present only above zero.", "source")
	UnseenEnds        = ofExporter(Counter, "unseen_job_ends_total", "Unfinished Jobs that went away during a gap in the watch, and so count under no outcome.")
	BrokerRequests    = ofExporter(Counter, "broker_requests_total", "Requests sent to a broker or cloud API.", "source", "operation")
	Replay            = ofExporter(Gauge, "replay", "1 when the inputs are a recording; absent otherwise.")
)
