package engine

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"keda-backlog-exporter/internal/assess"
	"keda-backlog-exporter/internal/human"
	"keda-backlog-exporter/internal/workload"
)

const (
	// longestLook is just over KEDA's default poll, which a value must be seen to survive.
	longestLook = 35 * time.Second
	// lookInterval is the longest poll interval of a short look, so that KEDA's poll is noticed soon.
	lookInterval = 2 * time.Second
)

// Progress is how far a look has come.
type Progress struct {
	Elapsed time.Duration
	// Waiting names what is awaited.
	Waiting string
}

// Look observes for the given time or, given 0, until everything has been read
// once. If ctx ends first, it returns what is known by then.
func Look(ctx context.Context, options Options, observe time.Duration, progress func(Progress)) (*assess.Fleet, error) {
	if observe == 0 {
		options.PollInterval = min(options.PollInterval, max(lookInterval, options.Window/1000))
	}
	e, err := New(options)
	if err != nil {
		return nil, err
	}
	began := time.Now()
	stop, err := e.start(ctx)
	if err != nil {
		return nil, err
	}
	ticker := time.NewTicker(options.PollInterval)
	defer ticker.Stop()
	checks := time.NewTicker(2 * checkInterval)
	defer checks.Stop()

	for done := false; !done; {
		select {
		case <-ctx.Done():
			done = true
		case <-ticker.C:
			e.tick()
		case <-checks.C:
			waiting, elapsed := "the observation to end", time.Since(began)
			if source := e.unread(ctx); source != "" {
				waiting = "the first answer from " + source
			} else if observe == 0 {
				waiting = e.awaited()
			}
			done = waiting == "" || elapsed >= cmp.Or(observe, longestLook) || e.health.blind()
			if !done && progress != nil {
				progress(Progress{elapsed, waiting})
			}
		}
	}
	fleet := &e.tracker.Preview().Fleet
	if err := stop(); err != nil {
		return nil, err
	}
	// An empty table would read as a cluster with nothing wrong.
	for _, source := range fleet.Sources {
		platform := source.Source == workload.SourceKubernetes || e.cluster == nil && len(fleet.Workloads) == 0
		if platform && source.Status != workload.StatusOK && source.LastSuccess.IsZero() {
			if source.Source == workload.SourceKubernetes && ctx.Err() == nil {
				if err := e.cluster.CheckLogin(ctx, options.Timeout()); err != nil {
					return nil, err
				}
			}
			return nil, errors.New(cmp.Or(source.Advice, "There is no answer yet from "+source.Source+"."))
		}
	}
	return fleet, nil
}

// awaited names what a little more time would still show, if anything.
func (e *Engine) awaited() string {
	fleet := e.tracker.Preview()
	if slices.ContainsFunc(fleet.Workloads, func(a *assess.Assessment) bool { return a.Slots != nil && a.Slots.Doubtful > 0 }) {
		return "a sign of work from old Jobs"
	}
	if !slices.ContainsFunc(fleet.Sources, func(s assess.Source) bool { return s.Source == workload.SourceKEDA && s.Status == workload.StatusOK }) {
		return ""
	}
	unpolled := 0
	for _, a := range fleet.Workloads {
		if !a.Backlog.Messages.Known && slices.ContainsFunc(a.Triggers, func(t assess.Trigger) bool { return t.State == assess.TriggerUnseen }) && !a.Backlog.NotApplicable {
			unpolled++
		}
	}
	if unpolled == 0 {
		return ""
	}
	return "KEDA's next poll of " + human.Plural(unpolled, "workload")
}
