package dashboards

import (
	"fmt"

	"keda-backlog-exporter/collector"
)

func deadLetterLines(q queries) []line {
	byQueue, byOwner := q.deadLettersBy("queue"), q.workload("queue")
	routes := q.gauge(collector.DeadLetterRoute)
	return []line{
		{height: 4, panels: []panel{
			deadLetterTotal(q, 5),
			newDeadLetters(q, 5),
			number{frame{5, "Queues with dead letters", "Dead-letter queues that are not empty."},
				countAmong(byQueue+" > 0", byQueue), alarming(red)},
			number{frame{5, "Workloads not covered", "Their dead letters, if they have any, cannot be seen, and are in none of these numbers."},
				countAmong(fmt.Sprintf("%s unless (%s)", q.workloads(), q.deadLetters()), q.workloads()), alarming(purple)},
			number{frame{4, "Workloads with no DLQ", "A message that cannot be handled comes back for ever, or is dropped."},
				countAmong(routes+" == 0", routes), alarming(orange)},
		}},
		{height: 9, panels: []panel{table{
			frame: frame{24, "Dead letters by workload", "A shared queue has a row for each of its workloads, so do not add the rows up. Do not replay before a fix: the messages will fail again."},
			rows:  q.deadLettersBy(byOwner), sortBy: "Messages", descending: true, drills: true,
			columns: q.workloadColumns(
				column{title: "Queue", label: "queue", width: 380},
				column{title: "Messages", expr: q.deadLettersBy(byOwner), look: alarming(red)},
				column{title: "New", expr: q.deadLetterRiseBy(byOwner), look: alarming(red)},
				column{title: "Oldest", expr: q.gauge(collector.OldestMessage), look: seconds},
				column{title: "Verdict", look: verdictLook, width: 150,
					expr: fmt.Sprintf("0 * %s + on (%s) group_left () (%s)", q.deadLettersBy(byOwner), q.workload(), q.verdictRank())},
			),
		}}},
		{height: 8, panels: []panel{
			graph{frame{24, "Dead letters over time", "Each queue that held any in the time range, once. Depth also falls when messages expire."}, count.unit, []curve{{
				expr:   fmt.Sprintf("%s and max by (queue) (max_over_time(%s[$__range] @ end())) > 0", byQueue, q.series(collector.DeadLetters.Name)),
				legend: "{{queue}}",
			}}},
		}},
		{heading: "Blind spots", height: 8, panels: []panel{
			unreadableQueues(q, 14, true),
			table{
				frame: frame{10, "No dead-letter queue", "The broker sends these workloads' failing messages nowhere."},
				rows:  routes + " == 0", columns: q.workloadColumns(), empty: noneReported, drills: true,
			},
		}},
	}
}

func deadLetterTotal(q queries, width uint32) panel {
	return number{frame{width, "Dead letters", "In all dead-letter queues that can be read. A shared queue counts once."},
		"sum(" + q.deadLettersBy("queue") + ")", alarming(red)}
}

func newDeadLetters(q queries, width uint32) panel {
	return number{frame{width, "New dead letters", "How far those queues are above their lowest in the time range."},
		"sum(" + q.deadLetterRiseBy("queue") + ")", alarming(red)}
}

func unreadableQueues(q queries, width uint32, ofFleet bool) panel {
	t := table{
		frame:   frame{width, "Queues that cannot be read", "Queues and dead-letter queues that no replica can read. Their messages are in no number here."},
		rows:    "max by (queue, reason) (" + q.unreadableQueues() + ")",
		columns: []column{{title: "Queue", label: "queue"}, {title: "Reason", label: "reason", width: 130}},
		empty:   noneReported,
	}
	if ofFleet {
		t.rows, t.columns, t.drills = q.unreadableQueues(), q.workloadColumns(t.columns...), true
	}
	return t
}
