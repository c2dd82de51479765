package generate

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/prometheus/common/model"

	"keda-backlog-exporter/alerts"
	"keda-backlog-exporter/collector"
	"keda-backlog-exporter/internal/assess"
)

// pages returns the generated sections of each page of the manual.
func pages() map[string]map[string]string {
	all := map[string]map[string]string{
		"docs/metrics.md":         {"workload metrics": metricTable(true), "exporter metrics": metricTable(false)},
		"docs/verdicts.md":        {"verdicts": verdictTable(), "stuck reasons": stuckTable()},
		"docs/alerts.md":          {"alerts": alertTable("runbooks/")},
		"docs/runbooks/README.md": {"alerts": alertTable("")},
	}
	for _, alert := range alerts.All {
		all["docs/runbooks/"+alert.Name+".md"] = map[string]string{"meaning": meaning(alert)}
	}
	all["docs/runbooks/"+alerts.WorkStalled+".md"]["stuck reasons"] = stuckTable()
	return all
}

// Table writes a Markdown table whose first row is the heading.
func Table(rows [][]string) string {
	var text strings.Builder
	for _, row := range slices.Insert(slices.Clone(rows), 1, slices.Repeat([]string{"---"}, len(rows[0]))) {
		fmt.Fprintf(&text, "| %s |\n", strings.Join(row, " | "))
	}
	return text.String()
}

func code[T ~string](names ...T) string {
	quoted := make([]string, len(names))
	for i, name := range names {
		quoted[i] = "`" + string(name) + "`"
	}
	return strings.Join(quoted, ", ")
}

func metricTable(perWorkload bool) string {
	rows := [][]string{{"Metric", "Type", "Labels", "Meaning"}}
	for _, metric := range collector.Catalogue {
		if metric.PerWorkload == perWorkload {
			rows = append(rows, []string{code(metric.Name), string(metric.Type), code(metric.Labels...), metric.Help})
		}
	}
	return Table(rows)
}

func runbookLink(dir string, alert *alerts.Alert) string {
	return fmt.Sprintf("[%s](%s%[1]s.md)", alert.Name, dir)
}

func verdictTable() string {
	rows := [][]string{{"Verdict", "Class", "Meaning", "Do", "Avoid", "Alerts"}}
	for _, verdict := range assess.Verdicts {
		var links []string
		for _, alert := range alerts.ForVerdict(verdict.Reason) {
			links = append(links, runbookLink("runbooks/", alert))
		}
		rows = append(rows, []string{
			code(verdict.Reason), string(verdict.Class), verdict.Meaning, verdict.Action, verdict.Avoid, cmp.Or(strings.Join(links, ", "), "none"),
		})
	}
	return Table(rows)
}

func stuckTable() string {
	rows := [][]string{{"Reason", "The slot is stuck because", "Definite", "Do"}}
	for _, stuck := range assess.StuckReasons {
		definite := "no"
		if stuck.Definite {
			definite = "yes"
		}
		rows = append(rows, []string{code(stuck.Reason), stuck.Meaning, definite, stuck.Action})
	}
	return Table(rows)
}

func alertTable(runbookDir string) string {
	rows := [][]string{{"Alert", "Severity", "One for each", "Waits", "Meaning", "Verdicts"}}
	for _, severity := range []alerts.Severity{alerts.Critical, alerts.Warning, alerts.Info} {
		for _, alert := range alerts.All {
			if alert.Severity == severity {
				rows = append(rows, []string{
					runbookLink(runbookDir, alert), string(severity), string(alert.Scope), model.Duration(alert.For).String(), alert.Summary, code(alert.Verdicts...),
				})
			}
		}
	}
	return Table(rows)
}

// meaning opens a runbook in the words of the alert and of its verdicts.
func meaning(alert *alerts.Alert) string {
	text := fmt.Sprintf("%s Severity: **%s**, once for each %s.\nSet the commands' [variables](README.md#running-the-commands) from the alert.\n",
		alert.Summary, alert.Severity, alert.Scope)
	if len(alert.Verdicts) == 0 {
		return text
	}
	rows := [][]string{{"Verdict", "Do", "Avoid"}}
	for _, reason := range alert.Verdicts {
		rows = append(rows, []string{code(reason), reason.Definition().Action, reason.Definition().Avoid})
	}
	return text + "\n" + Table(rows)
}
