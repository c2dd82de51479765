package dashboards

import (
	"cmp"
	"fmt"

	"keda-backlog-exporter/collector"
	"keda-backlog-exporter/internal/assess"
)

func scaledJobLines(q queries) []line {
	finished := func(outcome, colour string) curve {
		return curve{q.rate(collector.JobsFinished, is("outcome", outcome)), outcome, colour, stacked}
	}
	jobs := []line{
		{heading: "Jobs", height: 8, panels: []panel{
			graph{frame{12, "Jobs finished", "Each Job counts once, whatever the history limits. An interrupted Job was deleted unfinished."}, perSecond.unit, []curve{
				finished("succeeded", green), finished("failed", red), finished("interrupted", orange),
				{q.rate(collector.RolloutInterruptions), "interrupted by a rollout", purple, dashed},
			}},
			graph{frame{12, "Why Jobs fail", collector.JobFailures.Help}, perSecond.unit, []curve{
				{expr: q.rate(collector.JobFailures), legend: "{{reason}}", style: stacked},
			}},
		}},
		{height: 8, panels: []panel{
			spread(q, "Run time", collector.JobDuration),
			spread(q, "Start delay", collector.JobStartDelay),
		}},
	}
	done := curve{q.gauge(collector.JobThroughput), "Jobs succeeded", green, rateOnRight}
	return workloadLines(q, "Unfinished Jobs", []curve{done}, jobs)
}

func scaledObjectLines(q queries) []line {
	return workloadLines(q, "Replicas", nil, nil)
}

func spread(q queries, title string, histogram *collector.Metric) panel {
	return graph{frame{12, title, histogram.Help + " The percentile is estimated from buckets, which are coarse unless Prometheus scrapes native histograms."},
		seconds.unit, []curve{
			{expr: q.mean(histogram), legend: "mean", colour: blue},
			{expr: q.quantile(0.95, histogram), legend: "95th percentile, estimated", colour: purple},
		}}
}

// workloadLines lays out what the boards of one workload share, around a section of their own.
func workloadLines(q queries, slotsAre string, throughput []curve, section []line) []line {
	slots := func(state, colour string) curve { return curve{q.slots(is("state", state)), state, colour, stacked} }
	lines := []line{
		{height: 3, panels: []panel{
			number{frame{6, "Verdict", "The most upstream cause. `keda-backlog-exporter explain` gives the evidence."}, q.verdictRank(), verdictLook},
			number{frame{3, "Backlog", collector.Messages.Help}, q.gauge(collector.Messages), count},
			number{frame{3, "Growth", collector.Growth.Help}, q.gauge(collector.Growth), perSecond},
			number{frame{3, "Drain time", "Time until the backlog is empty at its trend. A flat backlog can be healthy and not draining."}, q.drainTime(), drainLook},
			number{frame{3, "Running", slotsAre + " with a working pod."}, q.slots(is("state", "running")), count},
			number{frame{3, "Stuck", slotsAre + " that hold a slot and do no work."}, q.slots(is("state", "stuck")), alarming(red)},
			number{frame{3, "Dead letters", "Depth of this workload's dead-letter queues, which other workloads may share."}, q.deadLetters(), deadLetterLook},
		}},
		{height: 4, panels: []panel{advice(q)}},
		{height: 8, panels: []panel{
			graph{frame{12, "Backlog against throughput", "Messages on the left axis, rates on the right. A Job may handle no message or many; only some brokers count the messages done."},
				count.unit, append([]curve{
					{q.gauge(collector.Messages), "backlog", blue, filled},
					{q.gauge(collector.MessageThroughput), "messages done", purple, rateOnRight},
				}, throughput...)},
			graph{frame{12, "Slots under the ceiling", slotsAre + " by state. Raising the ceiling helps only when running slots fill it."}, count.unit, []curve{
				slots("running", green), slots("starting", yellow), slots("stuck", red),
				{q.gauge(collector.SlotsLimit), "ceiling", plain, dashed},
				{q.gauge(collector.SlotsWanted), "wanted by KEDA", blue, nil},
				{q.gauge(collector.SlotsSuggested), "ceiling that would meet the objective", purple, dashed},
			}},
		}},
		{height: 4, panels: []panel{
			timeline{frame{24, "Verdict over time", "A gap is a time when no exporter reported this workload."},
				q.verdictRank(), "{{" + collector.LabelWorkload + "}}", verdictLook},
		}},
		{heading: "Slots and drain time", height: 7, panels: []panel{
			stuckReasons(q),
			graph{frame{8, "Drain time against the objective", "The curve is absent while the backlog does not drain."}, seconds.unit, []curve{
				{q.gauge(collector.Drain) + " < +Inf", "drain time", blue, nil},
				{q.gauge(collector.DrainObjective), "objective", plain, dashed},
			}},
		}},
	}
	return append(append(lines, section...), sourceLines(q)...)
}

func sourceLines(q queries) []line {
	const triggerLegend = "{{trigger_index}}: {{trigger_type}}"
	return []line{
		{heading: "Queues", height: 8, panels: []panel{
			graph{frame{8, "Messages by state", collector.QueueMessages.Help}, count.unit, []curve{
				{expr: q.gauge(collector.QueueMessages), legend: "{{state}}: {{queue}}"},
				{expr: q.gauge(collector.Redelivered), legend: "redelivered: {{queue}}"},
			}},
			graph{frame{8, "Dead-letter queues", "Depth, in flight included. It also falls when messages expire."}, count.unit, []curve{
				{q.gauge(collector.DeadLetters), "{{queue}}", red, filled},
			}},
			graph{frame{8, "Oldest message", collector.OldestMessage.Help}, seconds.unit, []curve{
				{expr: q.gauge(collector.OldestMessage), legend: "{{queue}}"},
			}},
		}},
		{heading: "Triggers and configuration", height: 7, panels: []panel{
			graph{frame{12, "KEDA's readings", collector.TriggerValue.Help}, count.unit, []curve{
				{expr: q.gauge(collector.TriggerValue), legend: triggerLegend},
			}},
			timeline{frame{12, "Trigger health", collector.TriggerUp.Help}, q.gauge(collector.TriggerUp), triggerLegend, upLook},
		}},
		{height: 6, panels: []panel{unreadableQueues(q, 12, false), findings(q, 12, false)}},
	}
}

func advice(q queries) panel {
	verdicts := q.series(collector.Verdict.Name)
	known := q.series(collector.Verdict.Name, fmt.Sprintf("reason!=%q", assess.Unknown))
	wording := func(title, label string, text func(assess.Definition) string) column {
		return column{title: title, label: label, prose: true, look: wordsOf(assess.Verdicts, func(v assess.Definition) (_, _, _ string) {
			return string(v.Reason), cmp.Or(text(v), "Nothing."), plain
		})}
	}
	return table{
		frame: frame{24, "What to do", "Two rows mean that the exporter's replicas differ, as they may for a poll or two."},
		rows:  copyLabel(fmt.Sprintf("max by (reason) (%s or on (%s) %s)", known, q.workload(), verdicts), "reason", "action", "avoid"),
		columns: []column{
			wording("Meaning", "reason", func(v assess.Definition) string { return v.Meaning }),
			wording("Action", "action", func(v assess.Definition) string { return v.Action }),
			wording("Avoid", "avoid", func(v assess.Definition) string { return v.Avoid }),
		},
	}
}

func stuckReasons(q queries) panel {
	wording := func(title, label string, text func(assess.StuckDefinition) string) column {
		return column{title: title, label: label, prose: true, look: wordsOf(assess.StuckReasons, func(s assess.StuckDefinition) (_, _, _ string) {
			return string(s.Reason), text(s), plain
		})}
	}
	rows := copyLabel("max by (reason) ("+q.series(collector.StuckSlots.Name)+")", "reason", "meaning", "action")
	return table{
		frame: frame{16, "Why slots are stuck", "`keda-backlog-exporter explain` names the Jobs and pods."},
		rows:  rows, sortBy: "Slots", descending: true, empty: noneReported,
		columns: []column{
			{title: "Slots", expr: rows, look: alarming(red), width: 80},
			{title: "Reason", label: "reason", width: 130},
			wording("Meaning", "meaning", func(s assess.StuckDefinition) string { return s.Meaning }),
			wording("Action", "action", func(s assess.StuckDefinition) string { return s.Action }),
		},
	}
}
