package poll

import (
	"context"
	"sync"
	"time"
)

// MaxCalls is the most calls that one lane has in flight.
const MaxCalls = 128

// slowestPace is the longest time between the starts of two visits.
const slowestPace = 5 * time.Millisecond

// maxLead is how many visits a lane may be ahead of its pace, and so how long it rides out a lull.
const maxLead = 40

// lane runs the visits to one server in order. It adds a worker only when it
// falls behind, so a quick server is read over a few connections.
type lane struct {
	interval time.Duration
	tasks    *sync.WaitGroup

	mu          sync.Mutex
	waiting     []func()
	dispatching bool
	handoff     chan func()
	workers     chan struct{}
}

func newLane(interval time.Duration, tasks *sync.WaitGroup) *lane {
	return &lane{
		interval: interval, tasks: tasks,
		handoff: make(chan func()), workers: make(chan struct{}, MaxCalls),
	}
}

func (l *lane) add(ctx context.Context, visit func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.waiting = append(l.waiting, visit)
	if !l.dispatching {
		l.dispatching = true
		l.tasks.Go(func() { l.dispatch(ctx) })
	}
}

func (l *lane) next() (visit func(), waiting int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.waiting) == 0 {
		l.waiting, l.dispatching = nil, false
		return nil, 0
	}
	visit = l.waiting[0]
	l.waiting = l.waiting[1:]
	return visit, len(l.waiting) + 1
}

func (l *lane) dispatch(ctx context.Context) {
	drained := make(chan struct{})
	defer close(drained)
	due, pace := time.Now(), slowestPace
	for visit, waiting := l.next(); visit != nil && ctx.Err() == nil; visit, waiting = l.next() {
		// All visits should start within a third of a poll.
		pace = min(pace, l.interval/3/time.Duration(waiting))
		due = time.Now().Add(min(max(time.Until(due), 0)+pace, maxLead*pace))
		select {
		case l.handoff <- visit:
			continue
		case <-time.After(time.Until(due)):
		}
		select {
		case l.handoff <- visit:
		case l.workers <- struct{}{}:
			l.tasks.Go(func() { l.work(visit, drained) })
		}
	}
}

func (l *lane) work(visit func(), drained <-chan struct{}) {
	defer func() { <-l.workers }()
	for {
		visit()
		select {
		case visit = <-l.handoff:
		case <-drained:
			return
		}
	}
}

func (l *lane) idle() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return !l.dispatching && len(l.workers) == 0
}
