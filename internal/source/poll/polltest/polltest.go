// Package polltest records what sources report, for their tests.
package polltest

import (
	"context"
	"slices"
	"sync"
	"testing"
	"time"

	"keda-backlog-exporter/internal/workload"
)

// Recorder holds the requests that a poller is given, and everything that it sends.
type Recorder struct {
	mu       sync.Mutex
	requests []workload.QueueRequest
	inputs   []workload.Input
	reports  map[string]workload.QueueReport
	health   map[string]workload.Health
}

// Runner is the Run method of a poller.
type Runner func(context.Context, func() []workload.QueueRequest, workload.Sink)

// Start runs a poller until the test ends.
func Start(t testing.TB, run Runner, requests ...workload.QueueRequest) *Recorder {
	t.Helper()
	r := &Recorder{requests: requests, reports: map[string]workload.QueueReport{}, health: map[string]workload.Health{}}
	var running sync.WaitGroup
	t.Cleanup(running.Wait)
	running.Go(func() {
		run(t.Context(), func() []workload.QueueRequest {
			r.mu.Lock()
			defer r.mu.Unlock()
			return r.requests
		}, r)
	})
	return r
}

// Request returns the request of a workload in the namespace shop. Metadata is key, value, key, value.
func Request(name, triggerType string, metadata ...string) workload.QueueRequest {
	trigger := workload.Trigger{Type: triggerType, Metadata: map[string]string{}}
	for pair := range slices.Chunk(metadata, 2) {
		trigger.Metadata[pair[0]] = pair[1]
	}
	return workload.QueueRequest{Key: workload.Key{Namespace: "shop", Kind: workload.ScaledJob, Name: name}, UID: name, Trigger: trigger}
}

// Ask replaces the requests.
func (r *Recorder) Ask(requests ...workload.QueueRequest) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.requests = requests
}

// Apply implements workload.Sink.
func (r *Recorder) Apply(input workload.Input) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.inputs = append(r.inputs, input)
	if input.Queues != nil {
		r.reports[input.Queues.Name] = *input.Queues
	}
	if input.Health != nil {
		r.health[input.Health.Source] = *input.Health
	}
}

// Inputs returns all that was sent.
func (r *Recorder) Inputs() []workload.Input {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.inputs)
}

// Report returns a workload's latest report.
func (r *Recorder) Report(name string) workload.QueueReport {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.reports[name]
}

// Count returns how many reports a workload has had.
func (r *Recorder) Count(name string) int {
	return len(slices.DeleteFunc(r.Inputs(), func(input workload.Input) bool { return input.Queues == nil || input.Queues.Name != name }))
}

// Health returns a source's latest health.
func (r *Recorder) Health(source string) workload.Health {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.health[source]
}

// Await waits until get returns what is wanted.
func Await[T comparable](t testing.TB, what string, want T, get func() T) {
	t.Helper()
	for deadline := time.Now().Add(30 * time.Second); ; time.Sleep(5 * time.Millisecond) {
		got := get()
		if got == want {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("%s:\n got %v\nwant %v", what, got, want)
		}
	}
}
