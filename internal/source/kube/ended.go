package kube

import (
	"k8s.io/apimachinery/pkg/types"

	"keda-backlog-exporter/internal/workload"
)

// hasEnded reports a Job or pod that will not change again. History limits keep
// thousands of those, and a feed remembers only their UIDs.
func hasEnded(record any) bool {
	switch record := record.(type) {
	case *workload.Job:
		return record.Outcome != ""
	case *workload.Pod:
		return record.Done()
	}
	return false
}

// farewell is the record that reports an ended object gone, or nil if nobody needs to know.
// The tracker holds on to a Job's UID until then, so as never to count it again.
func farewell[R any](uid types.UID) *R {
	record, _ := any(&workload.Job{UID: string(uid)}).(*R)
	return record
}
