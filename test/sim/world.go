// Package sim is a small deterministic model of one workload: its queues, KEDA,
// Kubernetes and its workers. It feeds the real tracker on a fake clock, so that
// an hour's incident takes milliseconds.
//
// Every duration is written as at default timings. A World with a Speedup runs
// them that much faster, under settings that are that much shorter.
package sim

import (
	"math/rand/v2"
	"strconv"
	"time"

	"keda-backlog-exporter/internal/assess"
	"keda-backlog-exporter/internal/tracker"
	"keda-backlog-exporter/internal/workload"
)

const step = time.Second

var epoch = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

// World is one workload and all around it. Its exported fields may be changed between runs.
type World struct {
	Workload workload.Workload
	// Queues has an entry for each trigger.
	Queues []*Queue
	// Worker is how the pods that are made from now on behave.
	Worker  Worker
	KEDA    KEDA
	Cluster Cluster
	// BrokerDown and PlatformDown cut the exporter off, and nobody else.
	BrokerDown, PlatformDown bool
	// SharesDeadLetters adds a second workload with the same dead-letter queue.
	SharesDeadLetters bool

	Rand    *rand.Rand
	speedup int
	elapsed time.Duration
	serial  int
	exporter
}

// New returns a ScaledJob with no trigger yet, at most 10 Jobs and workers that take 20 s a message.
func New(seed uint64, speedup int) *World {
	w := &World{
		Rand: rand.New(rand.NewPCG(seed, 1)), speedup: speedup, Worker: Worker{Work: Fixed(20 * time.Second)},
		KEDA: KEDA{FailureThreshold: 3, Minor: 20, Polling: 30 * time.Second, Cooldown: 5 * time.Minute, ScaleDownWindow: 5 * time.Minute},
		Workload: workload.Workload{
			Key: workload.Key{Namespace: "shop", Kind: workload.ScaledJob, Name: "orders"},
			UID: "orders", Platform: workload.SourceKubernetes, Generation: 1, Created: epoch,
			Annotations: map[string]string{}, Spec: workload.Spec{Max: workload.Some(10)},
		},
	}
	w.KEDA.nextPoll = time.Duration(w.Rand.IntN(30)) * time.Second
	return w
}

// Now is the fake clock.
func (w *World) Now() time.Time { return epoch.Add(w.Real(w.elapsed)) }

// Elapsed is how long the world has run, at default timings.
func (w *World) Elapsed() time.Duration { return w.elapsed }

// Real is how long a duration lasts on the fake clock.
func (w *World) Real(d time.Duration) time.Duration { return d / time.Duration(w.speedup) }

// stamp is the time as Kubernetes writes it.
func (w *World) stamp() time.Time { return w.Now().Truncate(time.Second) }

func (w *World) newName() string {
	w.serial++
	return w.Workload.Name + "-" + strconv.Itoa(10000+w.serial)
}

// Queue is the first trigger's queue.
func (w *World) Queue() *Queue { return w.Queues[0] }

// Deployment makes the workload a ScaledObject, whose workers never exit.
func (w *World) Deployment() {
	w.Workload.Kind = workload.ScaledObject
	w.Workload.Spec.Object.Target = workload.TargetRef{APIVersion: "apps/v1", Kind: "Deployment", Name: w.Workload.Name}
}

// ContainerAppJob moves the workload to a platform with no pods and no KEDA metrics.
func (w *World) ContainerAppJob() {
	w.Workload.Kind, w.Workload.Platform = workload.ContainerAppJob, "container_apps"
}

// Annotate sets an annotation to a duration.
func (w *World) Annotate(name string, d time.Duration) {
	w.Workload.Annotations[name] = w.Real(d).String()
}

// Run lets time pass, and calls each, unless it is nil, with every new assessment.
func (w *World) Run(d time.Duration, each func(*assess.Assessment)) {
	for end := w.elapsed + d; w.elapsed < end; {
		w.elapsed += step
		for _, queue := range w.Queues {
			queue.advance(w)
		}
		w.runKEDA()
		w.runCluster()
		if snapshot := w.observe(); snapshot != nil && each != nil {
			each(w.assessmentIn(snapshot))
		}
	}
}

func (w *World) assessmentIn(snapshot *tracker.Snapshot) *assess.Assessment {
	for _, a := range snapshot.Workloads {
		if a.Key == w.Workload.Key {
			return a
		}
	}
	panic("the snapshot lacks the workload")
}
