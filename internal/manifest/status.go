package manifest

import (
	"slices"
	"strconv"
	"strings"

	"keda-backlog-exporter/internal/workload"
)

func parseStatus(field Field) workload.Status {
	status := workload.Status{LastActive: field.At("lastActiveTime").time()}
	for _, entry := range field.At("conditions").List() {
		condition := workload.Condition{Status: entry.At("status").Text(), Reason: Code(entry.At("reason").Text())}
		switch entry.At("type").Text() {
		case "Ready":
			status.Ready = condition
		case "Active":
			status.Active = condition
		case "Fallback":
			status.Fallback = condition
		}
	}
	status.Polled = triggerIndexes(field.At("triggersActivity"), func(Field) bool { return true })
	status.Failing = triggerIndexes(field.At("health"), func(health Field) bool { return health.At("status").Text() == "Failing" })
	return status
}

func triggerIndexes(byMetric Field, keep func(Field) bool) []int {
	var indexes []int
	for metric, entry := range byMetric.Map() {
		if index, ok := TriggerIndex(metric); ok && keep(Field{entry}) {
			indexes = append(indexes, index)
		}
	}
	slices.Sort(indexes)
	return slices.Compact(indexes)
}

// TriggerIndex reads the trigger's index from a metric name such as s0-aws-sqs-orders.
func TriggerIndex(metric string) (int, bool) {
	prefix, _, _ := strings.Cut(metric, "-")
	digits, found := strings.CutPrefix(prefix, "s")
	index, err := strconv.Atoi(digits)
	return index, found && err == nil && index < MaxTriggers
}

// Code passes a CamelCase reason code, and nothing that could be free text.
func Code(reason string) string {
	if len(reason) > 64 || strings.ContainsFunc(reason, func(r rune) bool { return (r < 'a' || r > 'z') && (r < 'A' || r > 'Z') }) {
		return "Other"
	}
	return reason
}
