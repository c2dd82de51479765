// Package tracker holds the exporter's only mutable state. Sources feed it
// inputs; each tick assesses every workload and publishes a snapshot.
package tracker

import (
	"sync"
	"time"

	"keda-backlog-exporter/internal/assess"
	"keda-backlog-exporter/internal/workload"
)

// Tracker is safe for concurrent use.
type Tracker struct {
	settings assess.Settings
	now      func() time.Time

	mu      sync.Mutex
	started time.Time
	ticked  time.Time
	entries map[workload.Key]*entry
	sources map[string]*source
	events  eventLog
	// settled holds the Jobs whose end is dealt with, and since when each has
	// been gone (in Unix seconds, or 0), so that a repeated event counts nothing.
	settled    map[string]int64
	unseenEnds uint64
	lastScrape struct{ version, namespace string }
}

// New returns a tracker that stamps its inputs with the given clock.
func New(settings assess.Settings, now func() time.Time) *Tracker {
	return &Tracker{
		settings: settings, now: now, started: now(),
		entries: map[workload.Key]*entry{}, sources: map[string]*source{}, events: eventLog{}, settled: map[string]int64{},
	}
}

// Apply implements workload.Sink.
func (t *Tracker) Apply(input workload.Input) {
	t.mu.Lock()
	defer t.mu.Unlock()
	now := t.now()
	switch {
	case input.Job != nil:
		t.applyJob(input.Job, input.Change, now)
	case input.Pod != nil:
		t.applyPod(input.Pod, input.Change, now)
	case input.Workload != nil:
		t.entry(input.Workload.Key).applyWorkload(input.Workload, input.Change, now)
	case input.References != nil:
		t.entry(input.References.Key).applyReferences(input.References)
	case input.Target != nil:
		t.entry(input.Target.Owner).applyTarget(input.Target, now)
	case input.Autoscaler != nil:
		t.entry(input.Autoscaler.Owner).applyAutoscaler(input.Autoscaler, input.Change)
	case input.Queues != nil:
		t.entry(input.Queues.Key).applyReport(input.Queues, now)
	case input.Event != nil:
		t.events.add(*input.Event, now)
	case input.Scrape != nil:
		t.applyScrape(input.Scrape, now)
	case input.Health != nil:
		t.applyHealth(input.Health, now)
	case input.Overflow != nil:
		// A rate over the Jobs that are left would be too low.
		e := t.entry(*input.Overflow)
		e.Watched = now
		e.counters.countOverflow()
	}
}

// entry makes room for a workload. Each kind of object comes by a watch of its
// own, so Jobs and pods can arrive before the workload that owns them.
func (t *Tracker) entry(key workload.Key) *entry {
	e := t.entries[key]
	if e == nil {
		e = &entry{}
		t.entries[key] = e
	}
	return e
}

func (t *Tracker) applyScrape(scrape *workload.Scrape, now time.Time) {
	t.lastScrape.version, t.lastScrape.namespace = scrape.Version, scrape.Namespace
	scalers := make(map[workload.Key]*workload.Scaler, len(scrape.Workloads))
	for i := range scrape.Workloads {
		scalers[scrape.Workloads[i].Key] = &scrape.Workloads[i]
	}
	for key, e := range t.entries {
		scaler := scalers[key]
		if e.Workload == nil || scaler == nil && scrape.Partial {
			continue
		}
		if scaler == nil {
			scaler = &workload.Scaler{}
		}
		e.KEDA = e.KEDA.After(*scaler, t.settings.Freshness(), now)
	}
}

// QueueRequests lists every trigger, for the brokers to pick theirs from.
func (t *Tracker) QueueRequests() []workload.QueueRequest {
	t.mu.Lock()
	defer t.mu.Unlock()
	requests := make([]workload.QueueRequest, 0, len(t.entries))
	for key, e := range t.entries {
		if !e.shown() {
			continue
		}
		for i, trigger := range e.Triggers {
			requests = append(requests, workload.QueueRequest{
				Key: key, UID: e.Workload.UID, Index: i, Trigger: trigger, AuthKeys: e.authKeys(i), Metric: e.KEDA.MetricName(i),
				Queue: e.Options.Queue, DeadLetterQueue: e.Options.DeadLetterQueue, Siblings: e.siblings(i),
			})
		}
	}
	return requests
}
