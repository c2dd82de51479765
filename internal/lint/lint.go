// Package lint holds the pure checks of a workload's configuration.
package lint

import (
	"keda-backlog-exporter/internal/scaling"
	"keda-backlog-exporter/internal/workload"
)

// Live is what only a running cluster tells. Offline, it is the zero value.
type Live struct {
	Version       scaling.Version
	P99Seconds    workload.Opt[float64]
	JobsPerSecond workload.Opt[float64]
	// Queues holds the broker's trusted reports, at most one for each trigger.
	Queues []*workload.QueueReport
	// MissingAuth lists the triggers whose authenticationRef does not exist.
	MissingAuth   []int
	MissingTarget bool
}

// Check returns the findings for a workload.
func Check(w *workload.Workload, live Live) []workload.Finding {
	return nil
}
