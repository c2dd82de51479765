package dashboards

import (
	"fmt"

	"keda-backlog-exporter/collector"
	"keda-backlog-exporter/internal/workload"
)

func fleetLines(q queries) []line {
	everFaulty := fmt.Sprintf("max_over_time(%s[$__range] @ end())", q.series(collector.Verdict.Name, faultyVerdict()))
	return []line{
		{height: 4, panels: []panel{
			number{frame{4, "Not keeping up", "Workloads with a faulty verdict."},
				countAmong(q.workloads(faultyVerdict()), q.judged()), alarming(red)},
			number{frame{4, "Unknown", "Workloads of which too little can be seen. They may be faulty too."},
				countAmong(q.unjudged(), q.workloads()), alarming(purple)},
			number{frame{4, "Workloads", "All that the exporters see."}, "count(" + q.workloads() + ")", count},
			number{frame{4, "Stuck slots", "Jobs and replicas that hold a slot and do no work."},
				"sum(" + q.slots(is("state", "stuck")) + ")", alarming(red)},
			deadLetterTotal(q, 4),
			newDeadLetters(q, 4),
		}},
		{height: 12, panels: []panel{table{
			frame: frame{24, "Workloads, worst first", "A workload's name opens its own dashboard. Orange is a fault of the trigger, red of the workers, and yellow a lack of capacity."},
			rows:  q.workloads(), sortBy: "Verdict", drills: true,
			columns: q.workloadColumns(
				column{title: "Verdict", expr: q.verdictRank(), look: verdictLook, width: 150},
				column{title: "Backlog", expr: q.gauge(collector.Messages), look: count},
				column{title: "Growth", expr: q.gauge(collector.Growth), look: perSecond},
				column{title: "Jobs done", expr: q.gauge(collector.JobThroughput), look: perSecond},
				column{title: "Drain time", expr: q.drainTime(), look: drainLook},
				column{title: "Running", expr: q.once(q.slots(is("state", "running"))), look: count},
				column{title: "Stuck", expr: q.once(q.slots(is("state", "stuck"))), look: alarming(red)},
				column{title: "Limit", expr: q.gauge(collector.SlotsLimit), look: count},
				column{title: "Dead letters", expr: q.deadLetters(), look: deadLetterLook},
			),
		}}},
		{heading: "Over time", height: 9, panels: []panel{
			timeline{frame{12, "Verdicts", "Each workload that was faulty in the time range. A gap is a time when no exporter reported it."},
				fmt.Sprintf("(%s) and %s", q.verdictRank(), q.once(everFaulty)), q.workloadLegend(), verdictLook},
			graph{frame{12, "Largest backlogs", "Work not yet done, for the ten workloads with the highest peak in the time range."}, count.unit, []curve{{
				expr: fmt.Sprintf("%s and topk(10, %s)", q.gauge(collector.Messages),
					q.once(fmt.Sprintf("max_over_time(%s[$__range] @ end())", q.series(collector.Messages.Name)))),
				legend: q.workloadLegend(),
			}}},
		}},
		{heading: "Configuration", height: 9, panels: []panel{findings(q, 24, true)}},
	}
}

func (q queries) workloadLegend() string {
	return fmt.Sprintf("{{%s}} {{%s}}/{{%s}}", q.cluster, collector.LabelNamespace, collector.LabelWorkload)
}

var severityLook = wordsOf([]workload.Severity{workload.SeverityError, workload.SeverityWarning, workload.SeverityInfo},
	func(severity workload.Severity) (key, text, colour string) {
		return string(severity), string(severity), map[workload.Severity]string{
			workload.SeverityError: red, workload.SeverityWarning: orange, workload.SeverityInfo: blue,
		}[severity]
	})

func findings(q queries, width uint32, ofFleet bool) panel {
	t := table{
		frame:   frame{width, "Lint findings", "Settings that invite an outage. `keda-backlog-exporter lint` gives the exact fix for each."},
		rows:    "max by (check, severity) (" + q.series(collector.ConfigFinding.Name) + ")",
		columns: []column{{title: "Check", label: "check"}, {title: "Severity", label: "severity", look: severityLook}},
		sortBy:  "Severity", empty: noneReported,
	}
	if ofFleet {
		t.rows, t.columns, t.drills = q.gauge(collector.ConfigFinding), q.workloadColumns(t.columns...), true
	}
	return t
}
