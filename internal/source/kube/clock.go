package kube

import (
	"net/http"
	"sync"
	"time"
)

const (
	// The Date header has whole seconds, so a smaller difference cannot be seen.
	tolerableSkew = 2 * time.Second
	// API servers behind one address can disagree, so one reply does not move a set clock.
	skewConfirmations = 3
)

// Clock tells the cluster's time. Objects' timestamps are in that time, so a
// skewed or stepped local clock must not be compared with them.
type Clock struct {
	mu sync.Mutex
	// cluster was the cluster's time at the local monotonic instant local.
	cluster, local time.Time
	doubts         int
}

func newClock() *Clock {
	now := time.Now()
	return &Clock{cluster: now.Round(0), local: now, doubts: skewConfirmations - 1}
}

// Now returns the cluster's time.
func (c *Clock) Now() time.Time {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.cluster.Add(time.Since(c.local))
}

// observe checks the clock against the Date of a reply that took roundTrip.
func (c *Clock) observe(date string, roundTrip time.Duration) {
	theirs, err := http.ParseTime(date)
	if err != nil {
		return
	}
	theirs = theirs.Add(time.Second / 2)
	skew := theirs.Sub(c.Now()).Abs()
	c.mu.Lock()
	defer c.mu.Unlock()
	if skew <= tolerableSkew+roundTrip {
		c.doubts = 0
	} else if c.doubts++; c.doubts >= skewConfirmations {
		c.cluster, c.local, c.doubts = theirs, time.Now(), 0
	}
}
