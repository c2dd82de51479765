package web

import (
	"net/http"
	"net/url"

	"keda-backlog-exporter/internal/assess"
	"keda-backlog-exporter/internal/human"
	"keda-backlog-exporter/internal/report"
)

type workloadPage struct {
	frame
	report.Explanation
	Path string
	// Window is the span of the charts.
	Window string
	Charts []chart
}

// chart is a plot with its title and present value.
type chart struct {
	Title string
	Now   report.Cell
	plot
}

func serveWorkloadPage(w http.ResponseWriter, r *http.Request, fleet *assess.Fleet, parameters url.Values) *failure {
	one, problem := named(r, fleet)
	if problem != nil {
		return problem
	}
	a := one.Workloads[0]
	explanation := report.Explain(one, a, nil)
	render(w, http.StatusOK, "workload.html", workloadPage{
		frame:       newFrame(r, a.String()+": "+explanation.Verdict.Text, one, parameters),
		Explanation: explanation,
		Path:        report.KeyPath(a.Key),
		Window:      human.Seconds(one.WindowSeconds),
		Charts:      charts(newTimeline(one, a), a, explanation.Row),
	})
	return nil
}

func charts(t timeline, a *assess.Assessment, row report.Row) []chart {
	backlog, dead := chart{"Backlog", row.Backlog, backlogPlot(t)}, chart{"Dead letters", row.DeadLetters, deadLetterPlot(t)}
	if a.Kind.RunsJobs() {
		return []chart{backlog, {"Successful Jobs", row.Throughput, throughputPlot(t)}, {"Slots", row.Slots, slotsPlot(t, a)}, dead}
	}
	// Replicas finish nothing that can be counted.
	return []chart{backlog, {"Backlog trend", row.Trend, changePlot(t)}, {"Replicas", row.Slots, slotsPlot(t, a)}, dead}
}
