package dashboards

import (
	"fmt"
	"slices"
	"strings"

	"keda-backlog-exporter/collector"
	"keda-backlog-exporter/internal/assess"
)

// queries writes the PromQL of one board. Replicas report the same things, so
// every query takes rates first, then the max across replicas, and sums last.
type queries struct {
	cluster string
	// matchers are in every selector.
	matchers []string
}

func is[T ~string](label string, value T) string { return fmt.Sprintf("%s=%q", label, value) }

func oneOf[T ~string](label string, values []T) string {
	var names []string
	for _, value := range values {
		names = append(names, string(value))
	}
	return fmt.Sprintf("%s=~%q", label, strings.Join(names, "|"))
}

func (q queries) series(name string, matchers ...string) string {
	return name + "{" + strings.Join(slices.Concat(q.matchers, matchers), ", ") + "}"
}

// workload lists the labels that name a workload, and any more.
func (q queries) workload(more ...string) string {
	return strings.Join(slices.Concat([]string{q.cluster}, collector.WorkloadLabels, more), ", ")
}

// once merges the replicas' readings of each workload.
func (q queries) once(expr string, labels ...string) string {
	return fmt.Sprintf("max by (%s) (%s)", q.workload(labels...), expr)
}

func (q queries) gauge(metric *collector.Metric, matchers ...string) string {
	return q.once(q.series(metric.Name, matchers...), metric.Labels...)
}

// total adds up a gauge over its own labels.
func (q queries) total(metric *collector.Metric, matchers ...string) string {
	return fmt.Sprintf("sum by (%s) (%s)", q.workload(), q.gauge(metric, matchers...))
}

func (q queries) rateOf(name string, matchers ...string) string {
	return fmt.Sprintf("rate(%s[$__rate_interval])", q.series(name, matchers...))
}

func (q queries) rate(metric *collector.Metric, matchers ...string) string {
	return q.once(q.rateOf(metric.Name, matchers...), metric.Labels...)
}

// quantile reads a native histogram where Prometheus keeps one, else the classic
// buckets. The comparison drops the NaN of an interval with no observation.
func (q queries) quantile(quantile float64, metric *collector.Metric) string {
	return q.once(fmt.Sprintf("histogram_quantile(%[1]g, %[2]s) >= 0 or histogram_quantile(%[1]g, %[3]s) >= 0",
		quantile, q.rateOf(metric.Name), q.rateOf(metric.Name+"_bucket")))
}

// mean is exact, however coarse the buckets.
func (q queries) mean(metric *collector.Metric) string {
	return q.once(fmt.Sprintf("histogram_sum(%[1]s) / histogram_count(%[1]s) >= 0 or %[2]s / %[3]s >= 0",
		q.rateOf(metric.Name), q.rateOf(metric.Name+"_sum"), q.rateOf(metric.Name+"_count")))
}

// workloads is 1 for each workload whose verdict matches.
func (q queries) workloads(matchers ...string) string {
	return q.once(q.series(collector.Verdict.Name, matchers...))
}

// verdictRank gives each workload its verdict's place in assess.Verdicts. Where
// replicas differ the worst wins, and one that knows beats one that is warming up.
func (q queries) verdictRank() string {
	var known []string
	for _, verdict := range assess.Verdicts {
		if verdict.Reason != assess.Unknown {
			known = append(known, fmt.Sprintf("%s * %d", q.series(collector.Verdict.Name, is("reason", verdict.Reason)), rankOf(verdict.Reason)))
		}
	}
	return fmt.Sprintf("min by (%s) (%s) or %s * %d", q.workload(), strings.Join(known, " or "), q.workloads(), rankOf(assess.Unknown))
}

func (q queries) judged() string { return q.workloads(fmt.Sprintf("reason!=%q", assess.Unknown)) }

func (q queries) unjudged() string { return q.workloads() + " unless " + q.judged() }

func faultyVerdict() string {
	var reasons []assess.Reason
	for _, verdict := range assess.Verdicts {
		if verdict.Class.Faulty() {
			reasons = append(reasons, verdict.Reason)
		}
	}
	return oneOf("reason", reasons)
}

// countAmong counts a subset. The count is 0 only when the whole was seen, and is absent otherwise.
func countAmong(subset, whole string) string {
	return fmt.Sprintf("count(%s) or 0 * count(%s)", subset, whole)
}

// slots takes all states from one replica, so that they add up to slots that
// exist. It is the one that sees most stuck, as a new replica has learned least.
func (q queries) slots(matchers ...string) string {
	chosen := fmt.Sprintf("topk by (%s) (1, %s)", q.workload(), q.series(collector.Slots.Name, is("state", "stuck")))
	return q.once(q.series(collector.Slots.Name, matchers...)+" and ignoring (state) "+chosen, "state")
}

// neverDrains stands for +Inf, which Grafana's value mappings do not match in every version.
const neverDrains = 1e9

func (q queries) drainTime() string {
	return fmt.Sprintf("clamp_max(%s, %g)", q.gauge(collector.Drain), neverDrains)
}

// noDeadLetterQueue stands for the depth of a queue that is known not to exist.
const noDeadLetterQueue = -1

func (q queries) deadLetters() string {
	return fmt.Sprintf("%s or (%s == 0) + %d", q.total(collector.DeadLetters), q.gauge(collector.DeadLetterRoute), noDeadLetterQueue)
}

// deadLettersBy merges replicas, workloads and clusters that share a queue, unless the labels tell them apart.
func (q queries) deadLettersBy(labels string) string {
	return fmt.Sprintf("max by (%s) (%s)", labels, q.series(collector.DeadLetters.Name))
}

// deadLetterRiseBy is how far each queue is above its lowest in the time range.
func (q queries) deadLetterRiseBy(labels string) string {
	return fmt.Sprintf("%s - min by (%s) (min_over_time(%s[$__range]))", q.deadLettersBy(labels), labels, q.series(collector.DeadLetters.Name))
}

// unreadableQueues lists those that no replica can read.
func (q queries) unreadableQueues() string {
	up := q.series(collector.QueueUp.Name)
	return q.once(fmt.Sprintf("%[1]s == 0 unless on (%[2]s) %[1]s == 1", up, q.workload("queue")), collector.QueueUp.Labels...)
}

// copyLabel gives a table a second column with the same text, for a value mapping to reword.
func copyLabel(expr, from string, to ...string) string {
	for _, label := range to {
		expr = fmt.Sprintf(`label_replace(%s, %q, "$1", %q, "(.*)")`, expr, label, from)
	}
	return expr
}
