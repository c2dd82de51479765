package tracker

import (
	"testing"

	"keda-backlog-exporter/internal/assess"
	"keda-backlog-exporter/internal/workload"
)

func TestAnOverflowIsCountedAndLeavesThroughputUnknown(t *testing.T) {
	r := newRig()
	r.apply(r.owner(key, "first"))
	for range assess.Defaults.Window / assess.Defaults.PollInterval {
		r.tick(assess.Defaults.PollInterval)
	}
	r.apply(r.job("a", workload.Seen, workload.Succeeded))
	if before := r.tick(assess.Defaults.PollInterval); !before.Workloads[0].Flow.JobsPerSecond.Known {
		t.Fatal("throughput is unknown before the overflow")
	}
	r.Apply(workload.Input{Overflow: &key})
	after := r.tick(assess.Defaults.PollInterval)
	if rate, count := after.Workloads[0].Flow.JobsPerSecond, after.Counters[key].Overflows; rate.Known || count != 1 {
		t.Errorf("got a throughput of %+v and %d overflows", rate, count)
	}
}
