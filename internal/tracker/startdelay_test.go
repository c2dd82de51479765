package tracker_test

import (
	"testing"
	"time"

	"keda-backlog-exporter/internal/assess"
	"keda-backlog-exporter/internal/tracker"
	"keda-backlog-exporter/internal/workload"
)

func TestAStartDelayCountsOnlyIfTheStartWasSeen(t *testing.T) {
	now := time.Unix(1_800_000_000, 0)
	key := workload.Key{Namespace: "shop", Kind: workload.ScaledJob, Name: "orders"}
	for change, want := range map[workload.Change]uint64{workload.Existing: 0, workload.Seen: 1} {
		state := tracker.New(assess.Defaults, func() time.Time { return now })
		state.Apply(workload.Input{Health: &workload.Health{Source: workload.SourceKubernetes, Status: workload.StatusOK}})
		state.Apply(workload.Input{Workload: &workload.Workload{Key: key, UID: "w", Platform: workload.SourceKubernetes}})
		state.Apply(workload.Input{Change: change, Job: &workload.Job{Owner: key, UID: "j", Created: now.Add(-time.Minute)}})
		// It began in the very second in which the tracker did.
		state.Apply(workload.Input{Change: change, Pod: &workload.Pod{Owner: key, JobUID: "j", UID: "p", Began: now, Working: true}})
		if got := state.Tick().Counters[key].StartDelay.GetSampleCount(); got != want {
			t.Errorf("change %q: %d start delays, want %d", change, got, want)
		}
	}
}

func TestAStartDelayCountsOnceWhenThePodIsSeenFirst(t *testing.T) {
	now := time.Unix(1_800_000_000, 0)
	key := workload.Key{Namespace: "shop", Kind: workload.ScaledJob, Name: "orders"}
	state := tracker.New(assess.Defaults, func() time.Time { return now })
	state.Apply(workload.Input{Health: &workload.Health{Source: workload.SourceKubernetes, Status: workload.StatusOK}})
	state.Apply(workload.Input{Workload: &workload.Workload{Key: key, UID: "w", Platform: workload.SourceKubernetes}})
	state.Apply(workload.Input{Pod: &workload.Pod{Owner: key, JobUID: "j", UID: "p", Began: now, Working: true}})
	state.Tick()
	state.Apply(workload.Input{Job: &workload.Job{Owner: key, UID: "j", Created: now.Add(-time.Minute)}})
	state.Tick()
	if delays := state.Tick().Counters[key].StartDelay; delays.GetSampleCount() != 1 || delays.GetSampleSum() != 60 {
		t.Errorf("got %d start delays of %v s in all, want one of 60", delays.GetSampleCount(), delays.GetSampleSum())
	}
}
