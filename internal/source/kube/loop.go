package kube

import (
	"context"
	"sync/atomic"
	"time"
)

// settleTime lets a burst of changes be handled in one pass.
const settleTime = 50 * time.Millisecond

// loop runs a pass soon after it is woken, and at least once an interval.
type loop struct {
	woken chan struct{}
	// asked and done count the wake-ups, and those that a pass has covered.
	asked, done atomic.Int64
}

func newLoop() *loop { return &loop{woken: make(chan struct{}, 1)} }

func (l *loop) wake() {
	l.asked.Add(1)
	select {
	case l.woken <- struct{}{}:
	default:
	}
}

func (l *loop) settled() bool { return l.done.Load() == l.asked.Load() }

// repeat calls pass until ctx ends. A pass returns false if it must run again soon.
func (l *loop) repeat(ctx context.Context, interval time.Duration, pass func(context.Context) bool) {
	for sleep(ctx, settleTime) {
		asked := l.asked.Load()
		wait := interval
		if pass(ctx) {
			l.done.Store(asked)
		} else {
			wait = min(interval, 2*settleTime)
		}
		select {
		case <-ctx.Done():
		case <-l.woken:
		case <-time.After(wait):
		}
	}
}
