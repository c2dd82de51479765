package dashboards

import (
	"fmt"

	"github.com/grafana/grafana-foundation-sdk/go/dashboard"
	"github.com/grafana/grafana-foundation-sdk/go/units"

	"keda-backlog-exporter/collector"
)

// buildInfo is the name that client_golang gives the exporter's version metric.
const buildInfo = "keda_backlog_exporter_build_info"

func exporterLines(q queries) []line {
	instance := q.cluster + ", job, instance"
	byInstance := func(expr string, labels string) string {
		return fmt.Sprintf("max by (%s%s) (%s)", instance, labels, expr)
	}
	// Every target has up and process_* series, so keep those that were an exporter in the time range.
	ours := func(expr string) string {
		return fmt.Sprintf("%s and %s", byInstance(expr, ""), byInstance("max_over_time("+q.series(collector.SourceUp.Name)+"[$__range] @ end())", ""))
	}
	legend := "{{" + q.cluster + "}} {{instance}}"
	single := func(expr string) []curve { return []curve{{expr: expr, legend: legend}} }

	up := ours(q.series("up"))
	sources := byInstance(q.series(collector.SourceUp.Name), ", source")
	live := byInstance(q.series(collector.SourceUp.Name), "")
	return []line{
		{height: 4, panels: []panel{
			number{frame{4, "Exporters up", "Replicas that Prometheus can scrape."}, "sum(" + up + ")", count},
			number{frame{4, "Exporters down", "Replicas that answered in the time range, are still targets, and do not answer now."},
				"sum(1 - (" + up + "))", alarming(red)},
			number{frame{4, "Sources down", "Sources that a replica cannot use. What derives from them is absent."},
				countAmong(sources+" == 0", sources), alarming(red)},
			number{frame{4, "Unknown workloads", "Workloads of which too little can be seen."}, countAmong(q.unjudged(), q.workloads()), alarming(purple)},
			number{frame{4, "Warming up", "Workloads that a replica has watched for less than a window."},
				countAmong(q.gauge(collector.WarmingUp), q.workloads()), alarming(blue)},
			number{frame{4, "Inputs", "The demo replays a recording."},
				fmt.Sprintf("max(%s) or 0 * count(%s)", q.series(collector.Replay.Name), live),
				worded(map[string]dashboard.ValueMappingResult{"0": shown("live", plain), "1": shown("replay", orange)})},
		}},
		{height: 8, panels: []panel{
			sourceTable(q, byInstance),
			timeline{frame{10, "Sources over time", collector.SourceUp.Help + " A gap is a time when the replica was not scraped."},
				sources, "{{source}} " + legend, upLook},
		}},
		{height: 7, panels: []panel{
			graph{frame{8, "Workloads", "How many each replica reports. Replicas of one exporter should agree."}, count.unit,
				single(fmt.Sprintf("count by (%s) (%s)", instance, q.series(collector.Verdict.Name)))},
			graph{frame{8, "Broker requests", collector.BrokerRequests.Help + " Each replica sends its own."}, units.RequestsPerSecond, []curve{{
				expr:   fmt.Sprintf("sum by (source, operation) (%s)", byInstance(q.rateOf(collector.BrokerRequests.Name), ", source, operation")),
				legend: "{{source}} {{operation}}",
			}}},
			graph{frame{8, "Job ends missed", collector.UnseenEnds.Help}, perSecond.unit, single(byInstance(q.rateOf(collector.UnseenEnds.Name), ""))},
		}},
		{heading: "Footprint", height: 7, panels: []panel{
			graph{frame{6, "Memory", "Resident memory. Compare it with the container's limit."}, units.BytesIEC, single(ours(q.series("process_resident_memory_bytes")))},
			graph{frame{6, "CPU", "As a share of one core."}, units.PercentUnit, single(ours(q.rateOf("process_cpu_seconds_total")))},
			graph{frame{6, "Scrape time", "A scrape calls no source, so it stays quick while they are slow."}, seconds.unit, single(ours(q.series("scrape_duration_seconds")))},
			graph{frame{6, "Series", "They follow workloads, never Jobs, so stay flat in a burst."}, count.unit, single(ours(q.series("scrape_samples_scraped")))},
		}},
		{height: 5, panels: []panel{table{
			frame:   frame{24, "Versions", "The build of each replica."},
			rows:    byInstance(q.series(buildInfo), ", version, revision"),
			columns: q.instanceColumns(column{title: "Version", label: "version"}, column{title: "Revision", label: "revision"}),
		}}},
	}
}

func (q queries) instanceColumns(more ...column) []column {
	return append([]column{{title: clusterColumn, label: q.cluster}, {title: "Job", label: "job"}, {title: "Instance", label: "instance"}}, more...)
}

func sourceTable(q queries, byInstance func(expr, labels string) string) panel {
	rows := byInstance(q.series(collector.SourceStatus.Name), ", source, reason")
	withReason := func(metric *collector.Metric) string {
		return fmt.Sprintf("%s * ignoring (reason) group_left () %s", rows, byInstance(q.series(metric.Name), ", source"))
	}
	return table{
		frame: frame{14, "Sources", "The exporter's status page says how to mend a source that is down. KEDA's is `disabled` until its chart has prometheus.operator.enabled=true."},
		rows:  rows, sortBy: "State",
		columns: q.instanceColumns(
			column{title: "Source", label: "source"},
			column{title: "State", expr: withReason(collector.SourceUp), look: upLook},
			column{title: "Reason", label: "reason"},
			column{title: "Since last read", expr: "clamp_min(time() - " + withReason(collector.SourceLastSuccess) + ", 0)", look: seconds},
		),
	}
}
