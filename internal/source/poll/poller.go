package poll

import (
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"keda-backlog-exporter/internal/config"
	"keda-backlog-exporter/internal/workload"
)

// glance is the longest that a new or changed request waits to be noticed.
const glance = time.Second

// Poller answers every request in every poll. The first source to claim a request gets it.
type Poller struct {
	Env
	Access  config.Access
	Sources []Source
	// Inquiries may be nil. Each makes the poller take up new requests at once,
	// and is sent how many requests to working sources have had no report yet.
	Inquiries chan chan<- int
}

// schedule is the state of a running Poller.
type schedule struct {
	*Poller
	sink    workload.Sink
	sources []*sourceState
	entries map[entryKey]*entry
	lanes   map[laneKey]*lane
	round   atomic.Pointer[round]
	tasks   sync.WaitGroup
}

type entryKey struct {
	workload.Key
	index int
}

type laneKey struct {
	source *sourceState
	name   string
}

// entry is one version of one request. Its lane has no source if none claims it.
type entry struct {
	request workload.QueueRequest
	lane    laneKey
	seen    int

	mu sync.Mutex
	// due is set by each poll and cleared when a visit starts.
	due, busy, visited, dropped bool
}

// Run polls until ctx ends.
func (p *Poller) Run(ctx context.Context, requests func() []workload.QueueRequest, sink workload.Sink) {
	s := &schedule{Poller: p, sink: sink, entries: map[entryKey]*entry{}, lanes: map[laneKey]*lane{}}
	defer s.tasks.Wait()
	for _, source := range p.Sources {
		if source.Reader != nil {
			s.sources = append(s.sources, &sourceState{Source: source, silence: p.Interval + p.Timeout})
		}
		if source.Run != nil {
			s.tasks.Go(func() { source.Run(ctx, sink) })
		}
	}
	ticksPerPoll := int((p.Interval + glance - 1) / glance)
	tick, nextPoll := 0, time.Now()
	period := p.Interval / time.Duration(ticksPerPoll)
	step := func() {
		tick++
		now := time.Now()
		// Ticks can be lost, so polls go by the clock, to the nearest tick.
		poll := nextPoll.Sub(now) < period/2
		if poll {
			nextPoll = now.Add(p.Interval)
		}
		s.tick(ctx, requests(), tick, poll)
	}
	ticker := time.NewTicker(period)
	defer ticker.Stop()
	for step(); ctx.Err() == nil; {
		select {
		case <-ctx.Done():
		case <-ticker.C:
			step()
		case reply := <-p.Inquiries:
			tick++
			s.tick(ctx, requests(), tick, false)
			reply <- s.unanswered()
		}
	}
}

func (s *schedule) unanswered() (count int) {
	for _, source := range s.sources {
		count += source.awaited(time.Now())
	}
	return count
}

// Every calls work at once and then at each interval, until ctx ends.
func Every(ctx context.Context, interval time.Duration, work func()) {
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for ctx.Err() == nil {
		work()
		select {
		case <-ticker.C:
		case <-ctx.Done():
		}
	}
}

func (s *schedule) tick(ctx context.Context, requests []workload.QueueRequest, tick int, poll bool) {
	if poll {
		s.round.Store(&round{})
		maps.DeleteFunc(s.lanes, func(_ laneKey, l *lane) bool { return l.idle() })
	}
	for i := range requests {
		request := &requests[i]
		key := entryKey{request.Key, request.Index}
		if known := s.entries[key]; known == nil || !sameRequest(&known.request, request) {
			s.entries[key] = s.claim(request)
			known.drop()
		}
		s.entries[key].seen = tick
	}
	for key, e := range s.entries {
		if e.seen != tick {
			e.drop()
			delete(s.entries, key)
		}
	}
	for _, source := range s.sources {
		source.publish(s.sink, time.Now(), poll)
	}
	for _, e := range s.entries {
		if e.lane.source == nil || !e.take(poll) {
			continue
		}
		if s.lanes[e.lane] == nil {
			s.lanes[e.lane] = newLane(s.Interval, &s.tasks)
		}
		s.lanes[e.lane].add(ctx, func() { s.visit(ctx, e) })
	}
}

func sameRequest(a, b *workload.QueueRequest) bool {
	return a.UID == b.UID && a.Metric == b.Metric && a.Queue == b.Queue && a.DeadLetterQueue == b.DeadLetterQueue &&
		sameTrigger(a.Trigger, b.Trigger) && slices.Equal(a.AuthKeys, b.AuthKeys) && slices.EqualFunc(a.Siblings, b.Siblings, sameTrigger)
}

func sameTrigger(a, b workload.Trigger) bool {
	return a.Type == b.Type && maps.Equal(a.Metadata, b.Metadata)
}

func (s *schedule) claim(request *workload.QueueRequest) *entry {
	e := &entry{request: *request, due: true}
	for _, source := range s.sources {
		if name, claimed := source.Reader.Claim(request); claimed {
			e.lane = laneKey{source, name}
			source.count(1, 1, time.Now())
			break
		}
	}
	return e
}

// take reports whether the entry needs a visit now. It has only one at a time,
// so a queue that hangs holds one worker however many polls pass.
func (e *entry) take(poll bool) bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.due = e.due || poll
	if !e.due || e.busy {
		return false
	}
	e.busy = true
	return true
}

func (e *entry) drop() {
	if e == nil || e.lane.source == nil {
		return
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	e.dropped = true
	e.settle()
	e.lane.source.count(-1, 0, time.Now())
}

// settle stops the source's first health report from waiting for this entry.
func (e *entry) settle() {
	if !e.visited {
		e.visited = true
		e.lane.source.count(0, -1, time.Now())
	}
}

func (s *schedule) visit(ctx context.Context, e *entry) {
	source, request := e.lane.source, &e.request
	e.mu.Lock()
	e.due = false
	dropped := e.dropped
	e.mu.Unlock()
	if dropped {
		return
	}
	visit := &Visit{
		Request: request, poller: s.Poller, source: source, round: s.round.Load(),
		Report: workload.QueueReport{Key: request.Key, UID: request.UID, Index: request.Index, Source: source.Name},
	}
	source.Reader.Read(ctx, visit)

	e.mu.Lock()
	defer e.mu.Unlock()
	e.busy = false
	if e.dropped || ctx.Err() != nil {
		return
	}
	// A copy, so that whoever keeps the report does not keep the poll's calls too.
	s.sink.Apply(workload.Input{Queues: new(visit.Report)})
	e.settle()
	source.publish(s.sink, time.Now(), false)
}
