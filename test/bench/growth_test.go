//go:build e2e

package bench

import (
	"fmt"
	"io"
	"runtime"
	"testing"
	"time"

	"github.com/prometheus/common/expfmt"

	"keda-backlog-exporter/collector"
	"keda-backlog-exporter/internal/assess"
	"keda-backlog-exporter/internal/human"
	"keda-backlog-exporter/internal/tracker"
	"keda-backlog-exporter/internal/workload"
	"keda-backlog-exporter/test/lab"
	"keda-backlog-exporter/test/load"
)

// synthetic feeds a tracker on a fast clock, with no API server.
type synthetic struct {
	*tracker.Tracker
	now       time.Time
	workloads int
	// started is how many Jobs have been; the newest standing of them exist.
	started, standing int
}

func newSynthetic(times int) *synthetic {
	s := &synthetic{now: time.Unix(1_800_000_000, 0), workloads: mainLoad.ScaledJobs * times, standing: mainLoad.Jobs * times}
	s.Tracker = tracker.New(assess.Defaults, func() time.Time { return s.now })
	for i := range s.workloads {
		s.Apply(workload.Input{Workload: &workload.Workload{
			Key: s.key(i), UID: load.Name(i), Platform: workload.SourceKubernetes, Created: s.now,
			Annotations: map[string]string{workload.AnnotationExpectedDuration: "24h"},
			Spec:        workload.Spec{Triggers: []workload.Trigger{{Type: "aws-sqs-queue"}}},
			Status:      workload.Status{Ready: workload.Condition{Status: "True", Reason: "ScaledJobReady"}},
		}})
	}
	s.churn(s.standing)
	return s
}

func (s *synthetic) key(n int) workload.Key {
	return workload.Key{Namespace: load.Namespace(n % s.workloads), Kind: workload.ScaledJob, Name: load.Name(n % s.workloads)}
}

func (s *synthetic) report(n int, finished bool, change workload.Change) {
	if n < 0 {
		return
	}
	job := &workload.Job{Owner: s.key(n), UID: fmt.Sprintf("%036d", n), Name: fmt.Sprint("job-", n), Created: s.now, Started: s.now}
	pod := &workload.Pod{Owner: job.Owner, JobUID: job.UID, UID: fmt.Sprintf("p%035d", n), Name: job.Name + "-pod", Created: s.now, Began: s.now, Phase: workload.PodRunning, Working: true}
	if finished {
		job.Outcome, job.Finished, pod.Phase, pod.Working = workload.Succeeded, s.now, workload.PodSucceeded, false
	}
	s.Apply(workload.Input{Pod: pod, Change: change})
	s.Apply(workload.Input{Job: job, Change: change})
}

// churn starts Jobs; as many older ones finish, and as many finished ones are deleted.
func (s *synthetic) churn(count int) {
	for range count {
		s.report(s.started, false, workload.Seen)
		s.report(s.started-s.standing/2, true, workload.Seen)
		s.report(s.started-s.standing, true, workload.Deleted)
		s.started++
	}
}

// poll is one poll interval, with a Job a minute for each workload and queues that move.
func (s *synthetic) poll() {
	s.now = s.now.Add(assess.Defaults.PollInterval)
	s.churn(s.workloads / 4)
	s.Apply(workload.Input{Health: &workload.Health{Source: workload.SourceKubernetes, Status: workload.StatusOK}})
	for i := range s.workloads {
		depth := workload.Some(float64(10 + (s.started/7+i)%9))
		s.Apply(workload.Input{Queues: &workload.QueueReport{Key: s.key(i), UID: load.Name(i), Source: "sqs", Queues: []workload.Queue{{
			Path: load.Name(i), Status: workload.StatusOK, Depth: depth, InFlight: depth, Waiting: workload.Some(0.0),
		}}}})
	}
}

func (s *synthetic) run(span time.Duration) {
	for range span / assess.Defaults.PollInterval {
		s.poll()
		s.Tick()
	}
}

func liveMiB() float64 {
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc) / (1 << 20)
}

// BenchmarkGrowth runs the tracker and the collector at the main load and at ten times it.
func BenchmarkGrowth(b *testing.B) {
	rows := [][]string{{"Measure"}, {"Assess every workload, ms"}, {"Build the series, ms"}, {"Encode as text, ms"}, {"Live heap after 20 min, MiB"}, {"Live heap an hour later, MiB"}}
	for _, times := range []int{1, 10} {
		before := liveMiB()
		s := newSynthetic(times)
		s.run(2 * assess.Defaults.Window)
		warm := liveMiB() - before
		s.run(time.Hour)
		later := liveMiB() - before

		snapshot := s.Preview()
		families := new(collector.Collector).Gather(snapshot)
		values := []float64{
			medianMillis(9, func() { s.Preview() }),
			medianMillis(9, func() { new(collector.Collector).Gather(snapshot) }),
			medianMillis(9, func() {
				for _, family := range families {
					_, err := expfmt.MetricFamilyToText(io.Discard, family)
					lab.Must(b, err)
				}
			}),
			warm, later,
		}
		rows[0] = append(rows[0], human.Plural(s.standing, "Job"))
		for i, value := range values {
			rows[i+1] = append(rows[i+1], fmt.Sprintf("%.1f", value))
		}
	}
	printTable(rows)
}
