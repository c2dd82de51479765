// Package stage acts out every case of package cases, side by side on one lab.
package stage

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"sync"

	"keda-backlog-exporter/test/cases"
	"keda-backlog-exporter/test/lab"
)

// Parts are those that the cases need.
const Parts = lab.Cluster | lab.Adapter | lab.SQS

// A Fleet is the cases as they run. Their faults hold until the lab stops.
type Fleet struct {
	lab *lab.Lab

	mu       sync.Mutex
	timeline cases.Timeline
	err      error
}

// Prepare stages what must have happened before an exporter starts.
func Prepare(ctx context.Context, l *lab.Lab) (*Fleet, error) {
	f := &Fleet{lab: l, timeline: cases.Timeline{}}
	s := f.scene(ctx, cases.ByID("old-failures"))
	leaveOldFailures(s)
	return f, s.err
}

// Start begins every case and returns at once.
func (f *Fleet) Start() {
	for _, c := range cases.All {
		go func() {
			s := f.scene(f.lab.Context(), c)
			scripts[c.ID](s)
			f.fail(c, s.err)
		}()
	}
}

// Timeline returns the times of the cases that have been staged so far.
func (f *Fleet) Timeline() cases.Timeline {
	f.mu.Lock()
	defer f.mu.Unlock()
	return maps.Clone(f.timeline)
}

// Err returns what has gone wrong with the staging so far.
func (f *Fleet) Err() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.err
}

func (f *Fleet) fail(c cases.Case, err error) {
	if err == nil || f.lab.Context().Err() != nil {
		return
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.err = errors.Join(f.err, fmt.Errorf("staging %s: %w", c.ID, err))
}

func (f *Fleet) note(c cases.Case, times cases.Times) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.timeline[c.ID] = times
}

// QueueName is the name of a case's SQS queue. Its dead-letter queue adds -dlq.
func QueueName(c cases.Case) string { return c.Namespace + "-" + c.Name }
