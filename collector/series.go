package collector

import (
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	dto "github.com/prometheus/client_model/go"

	"keda-backlog-exporter/internal/assess"
	"keda-backlog-exporter/internal/tracker"
	"keda-backlog-exporter/internal/workload"
)

func byKey(a, b *assess.Assessment) int { return a.Compare(b.Key) }

func (c *Collector) collectWorkload(b *builder, a *assess.Assessment) {
	info := b.add(WorkloadInfo, 1)
	for _, label := range c.copied {
		if value := a.Labels[label.source]; value != "" {
			info.Label = append(slices.Clip(info.Label), b.pair(label.name, value))
			slices.SortFunc(info.Label, func(a, b *dto.LabelPair) int { return strings.Compare(a.GetName(), b.GetName()) })
		}
	}
	b.add(Verdict, 1, string(a.Verdict.Reason))
	if a.WarmingUp {
		b.add(WarmingUp, 1)
	}
	b.addKnown(LastRollout, timestamp(a.LastRollout))
	if a.Jobs != nil {
		b.addKnown(LastSuccess, timestamp(a.Jobs.LastSuccess))
	}
	for i, finding := range a.Findings {
		if !slices.ContainsFunc(a.Findings[:i], func(f workload.Finding) bool { return f.Check == finding.Check && f.Severity == finding.Severity }) {
			b.add(ConfigFinding, 1, finding.Check, string(finding.Severity))
		}
	}
	for _, trigger := range a.Triggers {
		if trigger.State != assess.TriggerValueless {
			index := strconv.Itoa(trigger.Index)
			b.add(TriggerUp, truth(trigger.State == assess.TriggerOK), index, trigger.Type)
			b.addKnown(TriggerValue, trigger.Value, index, trigger.Type)
		}
	}
	collectFlow(b, a)
	collectQueues(b, a)
	collectSlots(b, a)
}

func collectFlow(b *builder, a *assess.Assessment) {
	b.addKnown(Messages, a.Backlog.Messages)
	b.addKnown(Growth, a.Flow.Growth)
	if a.Flow.NotDraining {
		b.add(Drain, math.Inf(1))
	}
	b.addKnown(Drain, a.Flow.DrainSeconds)
	if !a.Backlog.NotApplicable {
		b.add(DrainObjective, a.Flow.ObjectiveSeconds)
	}
	b.addKnown(JobThroughput, a.Flow.JobsPerSecond)
	b.addKnown(MessageThroughput, a.Flow.MessagesPerSecond)
}

func collectQueues(b *builder, a *assess.Assessment) {
	// One workload's dead-letter queue can also be the queue of another of its triggers.
	listed := map[string]bool{}
	describe := func(queue *workload.Queue) {
		if !listed[queue.Path] {
			listed[queue.Path] = true
			b.add(QueueUp, truth(queue.Status == workload.StatusOK), queue.Path, string(queue.Status))
			b.addKnown(OldestMessage, queue.OldestAgeSeconds, queue.Path)
			b.addKnown(Redelivered, queue.Redelivered, queue.Path)
		}
	}
	for i := range a.Queues {
		queue := &a.Queues[i]
		describe(queue)
		b.addKnown(QueueMessages, queue.Waiting, queue.Path, "waiting")
		b.addKnown(QueueMessages, queue.InFlight, queue.Path, "in_flight")
		b.addKnown(QueueMessages, queue.Delayed, queue.Path, "delayed")
	}
	for i := range a.DeadLetterQueues {
		queue := &a.DeadLetterQueues[i]
		describe(queue)
		b.addKnown(DeadLetters, queue.Depth, queue.Path)
	}
	if a.DeadLetters.Routing != "" {
		b.add(DeadLetterRoute, truth(a.DeadLetters.Routing == workload.RoutingDeadLetter))
	}
}

func collectSlots(b *builder, a *assess.Assessment) {
	if a.Limit.Known {
		b.add(SlotsLimit, float64(a.Limit.Value))
	}
	if a.Scaling != nil {
		b.add(SlotsWanted, float64(a.Scaling.Wanted))
	}
	if a.SuggestedSlots.Known {
		b.add(SlotsSuggested, float64(a.SuggestedSlots.Value))
	}
	if a.Slots == nil {
		return
	}
	b.add(Slots, float64(a.Slots.Running), "running")
	b.add(Slots, float64(a.Slots.Starting), "starting")
	b.add(Slots, float64(a.Slots.Stuck), "stuck")
	for _, definition := range assess.StuckReasons {
		if count := a.Slots.StuckBy[definition.Reason]; count > 0 {
			b.add(StuckSlots, float64(count), string(definition.Reason))
		}
	}
}

func collectCounters(b *builder, kind workload.Kind, counters *tracker.Counters) {
	for _, outcome := range workload.Outcomes {
		b.add(JobsFinished, float64(counters.Finished[outcome]), string(outcome))
	}
	for _, reason := range workload.FailureReasons {
		b.add(JobFailures, float64(counters.Failures[reason]), string(reason))
	}
	b.add(RolloutInterruptions, float64(counters.RolloutInterruptions))
	if kind == workload.ContainerAppJob {
		b.add(HistoryOverflows, float64(counters.Overflows))
	}
	b.series(JobDuration).Histogram = counters.Duration
	b.series(JobStartDelay).Histogram = counters.StartDelay
}

func collectExporter(b *builder, snapshot *tracker.Snapshot) {
	for _, source := range snapshot.Sources {
		b.add(SourceUp, truth(source.Status == workload.StatusOK), source.Source)
		b.add(SourceStatus, 1, string(source.Status), source.Source)
		if len(source.Blind) > 0 {
			b.add(BlindNamespaces, float64(len(source.Blind)), source.Source)
		}
		b.addKnown(SourceLastSuccess, timestamp(source.LastSuccess), source.Source)
	}
	b.add(UnseenEnds, float64(snapshot.UnseenEnds))
	if snapshot.Replay {
		b.add(Replay, 1)
	}
}

func truth(holds bool) float64 {
	if holds {
		return 1
	}
	return 0
}

func timestamp(at time.Time) workload.Opt[float64] {
	return workload.Opt[float64]{Value: float64(at.Unix()), Known: !at.IsZero()}
}
