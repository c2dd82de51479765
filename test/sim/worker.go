package sim

import (
	"math"
	"math/rand/v2"
	"time"

	"keda-backlog-exporter/internal/workload"
)

// Never is a wait that no scenario outlasts.
const Never = 1000 * time.Hour

// Worker is how a pod behaves. By default it takes one message, if there is one, and exits.
type Worker struct {
	// Work is how long one batch takes.
	Work  func(*rand.Rand) time.Duration
	Batch int
	// Rounds is how many batches it does before it exits, if they last.
	Rounds int
	// Waits means that it waits for a message rather than exit without one.
	Waits bool
	// Blocked is what the pod shows until StartsAfter.
	Blocked     workload.StuckReason
	StartsAfter time.Duration
	FailShare   float64
	// Hangs is after it takes a message; Deaf workers take none.
	Hangs, Deaf bool
	// CrashesAfter is how long the container runs before each restart.
	CrashesAfter              time.Duration
	Sidecar, WillNotTerminate bool
}

// Fixed is work that always takes as long.
func Fixed(d time.Duration) func(*rand.Rand) time.Duration {
	return func(*rand.Rand) time.Duration { return d }
}

// LogNormal is work with a heavy tail.
func LogNormal(median time.Duration, sigma float64) func(*rand.Rand) time.Duration {
	return func(r *rand.Rand) time.Duration {
		return time.Duration(float64(median) * math.Exp(sigma*r.NormFloat64()))
	}
}

type pod struct {
	workload.Pod
	worker   Worker
	revision int
	// next is when the pod next does something.
	next    time.Duration
	rounds  int
	queue   *Queue
	holding []*message
}

func (w *World) runPod(p *pod) {
	switch {
	case w.elapsed < p.next, p.Lingering:
	case !p.Working:
		p.Phase, p.Blocked, p.Working, p.Began = workload.PodRunning, "", true, w.stamp()
		p.next = w.elapsed + p.worker.CrashesAfter
		w.tellPod(p, workload.Seen)
	case p.worker.CrashesAfter > 0:
		p.Working, p.Blocked, p.Exited, p.Failure = false, workload.StuckCrashLoop, w.stamp(), workload.FailureExitCode
		p.next = w.elapsed + min(10*time.Second<<min(p.Restarts, 5), 5*time.Minute)
		p.Restarts++
		w.tellPod(p, workload.Seen)
	case p.worker.Deaf:
	case p.holding == nil || w.finishBatch(p):
		w.takeBatch(p)
	}
}

func (w *World) takeBatch(p *pod) {
	for _, queue := range w.Queues {
		if len(queue.waiting) == 0 {
			continue
		}
		p.queue, p.holding = queue, queue.receive(max(p.worker.Batch, 1))
		p.next = w.elapsed + p.worker.Work(w.Rand)
		switch first := p.holding[0]; {
		case p.worker.Hangs, first.kind == Endless:
			first.kind, p.next = Good, Never
			w.letGo(p)
		case first.kind == Slow:
			p.next = w.elapsed + 2*time.Hour
		}
		return
	}
	if p.JobUID != "" && !p.worker.Waits {
		w.exit(p, workload.PodSucceeded)
	}
}

// finishBatch reports whether the worker goes on.
func (w *World) finishBatch(p *pod) bool {
	phase := workload.PodSucceeded
	if p.holding[0].kind == Poison || w.Rand.Float64() < p.worker.FailShare {
		phase = workload.PodFailed
		w.letGo(p)
	} else {
		p.queue.delete(p.holding)
		p.holding = nil
	}
	if p.rounds++; p.JobUID == "" || phase == workload.PodSucceeded && p.rounds < p.worker.Rounds {
		return true
	}
	w.exit(p, phase)
	return false
}

func (w *World) letGo(p *pod) {
	if p.holding != nil {
		p.queue.abandon(p.holding, w.elapsed)
		p.holding = nil
	}
}

func (w *World) exit(p *pod, phase workload.Phase) {
	p.Working, p.Exited, p.Lingering = false, w.stamp(), p.worker.Sidecar
	if !p.Lingering {
		p.Phase = phase
	}
	if phase == workload.PodFailed {
		p.Failure = workload.FailureExitCode
	}
	w.tellPod(p, workload.Seen)
}
