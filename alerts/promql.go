package alerts

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"keda-backlog-exporter/collector"
)

const (
	labelNamespace  = "namespace"
	labelSeverity   = "severity"
	labelAlertName  = "alertname"
	labelAlertState = "alertstate"
	labelQueue      = "queue"
	labelSource     = "source"
	labelReason     = "reason"
)

// A writer writes PromQL and alert text under one set of options.
type writer struct{ Options }

func present(parts ...string) []string {
	return slices.DeleteFunc(slices.Clone(parts), func(part string) bool { return part == "" })
}

func list(parts ...string) string { return strings.Join(present(parts...), ", ") }

// cluster, and the methods after it, list the labels that tell one such thing from another.
func (w writer) cluster(more ...string) string { return list(w.ClusterLabel, list(more...)) }

func (w writer) workload(more ...string) string {
	return w.cluster(list(collector.WorkloadLabels...), list(more...))
}

func (w writer) queue(more ...string) string { return w.cluster(labelQueue, list(more...)) }

func (w writer) source() string { return w.cluster(labelSource) }

// installation takes the replicas in one namespace for one exporter.
func (w writer) installation(more ...string) string {
	return w.cluster(labelNamespace, list(more...))
}

func (w writer) team() string { return list(w.TeamLabels...) }

// series selects one of the exporter's metrics.
func (w writer) series(metric *collector.Metric, matchers ...string) string {
	return selector(metric.Name, w.Selector, list(matchers...))
}

func selector(name string, matchers ...string) string {
	if all := list(matchers...); all != "" {
		return name + "{" + all + "}"
	}
	return name
}

// is matches a label against any of the values, none of which holds a regular expression's signs.
func is[T ~string](label string, values ...T) string { return match(label, "=", "=~", values) }

func isNot[T ~string](label string, values ...T) string { return match(label, "!=", "!~", values) }

func match[T ~string](label, one, many string, values []T) string {
	if len(values) == 1 {
		return fmt.Sprintf("%s%s%q", label, one, values[0])
	}
	texts := make([]string, len(values))
	for i, value := range values {
		texts[i] = string(value)
	}
	return fmt.Sprintf("%s%s%q", label, many, strings.Join(texts, "|"))
}

func (w writer) over(function, series string, span time.Duration) string {
	return fmt.Sprintf("%s(%s[%s])", function, series, w.Scale(span))
}

// remembered selects the series that were present at any time in the span.
func (w writer) remembered(series string, span time.Duration) string {
	return w.over("last_over_time", series, span)
}

// copyLabel copies a label where it exists.
func copyLabel(expr, to, from string) string {
	return fmt.Sprintf(`label_replace(%s, %q, "$1", %q, "(.+)")`, expr, to, from)
}

func by(aggregation, labels, expr string) string {
	return aggregation + " by (" + labels + ") " + parenthesise(expr)
}

func and(left, on, right string) string { return join(left, "and on ("+on+")", right) }

func or(left, on, right string) string { return join(left, "or on ("+on+")", right) }

func unless(left, on, right string) string { return join(left, "unless on ("+on+")", right) }

// join writes a binary operation over several lines, which is how operand knows to bracket it.
func join(left, operator, right string) string {
	return operand(left) + "\n" + operator + "\n" + operand(right)
}

func operand(expr string) string {
	if strings.Contains(expr, "\n") {
		return parenthesise(expr)
	}
	return expr
}

func parenthesise(expr string) string {
	if strings.Contains(expr, "\n") {
		return "(\n  " + strings.ReplaceAll(expr, "\n", "\n  ") + "\n)"
	}
	return "(" + expr + ")"
}

// firing selects the named alerts while they fire. A disabled alert selects nothing.
func firing(names ...string) string {
	return selector("ALERTS", is(labelAlertName, names...), is(labelAlertState, "firing"))
}

// active selects an alert while it is pending or firing.
func active(name string, matchers ...string) string {
	return selector("ALERTS", is(labelAlertName, name), list(matchers...))
}
