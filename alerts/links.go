package alerts

import (
	"fmt"
	"strings"

	"keda-backlog-exporter/collector"
	"keda-backlog-exporter/dashboards"
	"keda-backlog-exporter/internal/human"
	"keda-backlog-exporter/internal/workload"
)

// links returns the annotations that lead on from an alert. A link needs a base from the user.
func (w writer) links(alert *Alert) map[string]string {
	links := map[string]string{}
	if alert.Scope == PerWorkload {
		links["explain"] = fmt.Sprintf("keda-backlog-exporter explain -n %s {{ $labels.%s | toLower }}/%s",
			shellWord(collector.LabelNamespace), collector.LabelKind, shellWord(collector.LabelWorkload))
		// Without the exporter's history, explain cannot see the faults that show only over time.
		if w.ExporterURL != "" {
			links["explain"] += " --exporter-url " + human.Shell(w.ExporterURL)
		}
	}
	if w.ExporterURL != "" {
		links["status_url"] = under(w.ExporterURL, "")
		links["runbook_url"] = under(w.ExporterURL, "runbooks/"+alert.Name+".md")
	}
	if w.RunbookURL != "" {
		links["runbook_url"] = under(w.RunbookURL, alert.Name+".md")
	}
	if w.GrafanaURL != "" {
		links["dashboard_url"] = under(w.GrafanaURL, "d/"+w.dashboard(alert))
	}
	return links
}

func under(base, path string) string { return strings.TrimSuffix(base, "/") + "/" + path }

// shellWord writes a label with a backslash before each sign that a shell could act on.
func shellWord(label string) string {
	return "{{ $labels." + label + " | reReplaceAll `[^\\pL\\pN._-]` `\\$0` }}"
}

// dashboard is the UID and variables of the board that shows the alert's subject.
func (w writer) dashboard(alert *Alert) string {
	variable := func(name, label string) string {
		if label == "" {
			return ""
		}
		return fmt.Sprintf("{{ with $labels.%s }}&var-%s={{ urlquery . }}{{ end }}", label, name)
	}
	uid := dashboards.ExporterUID
	switch {
	case alert.Scope == PerWorkload:
		isObject := fmt.Sprintf("eq $labels.%s %q", collector.LabelKind, workload.ScaledObject)
		uid = choose([]branch{{isObject, dashboards.ScaledObjectUID}}, dashboards.ScaledJobUID)
	case alert.Name == DeadLettersArriving || alert.Name == DeadLettersRemain:
		uid = dashboards.DeadLettersUID
	}
	return uid + "?from=now-3h&to=now" +
		variable("cluster", w.ClusterLabel) + variable("namespace", collector.LabelNamespace) + variable("workload", collector.LabelWorkload)
}
