package tracker

import (
	dto "github.com/prometheus/client_model/go"

	"keda-backlog-exporter/internal/assess"
	"keda-backlog-exporter/internal/workload"
)

// Snapshot is what one tick concluded. It is never changed once published.
type Snapshot struct {
	assess.Fleet
	// Counters has an entry for each workload whose Jobs can be seen.
	Counters map[workload.Key]*Counters
	// UnseenEnds counts the Jobs that went away during a gap in a watch.
	UnseenEnds uint64
}

// Counters counts a workload's Jobs since it was first seen.
type Counters struct {
	Finished map[workload.Outcome]uint64
	Failures map[workload.FailureReason]uint64
	// RolloutInterruptions counts the working Jobs of an older generation that were interrupted.
	RolloutInterruptions uint64
	// Overflows counts the polls that may have missed Jobs.
	Overflows  uint64
	Duration   *dto.Histogram
	StartDelay *dto.Histogram
}
