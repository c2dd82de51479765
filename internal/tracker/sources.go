package tracker

import (
	"slices"
	"time"

	"keda-backlog-exporter/internal/assess"
	"keda-backlog-exporter/internal/workload"
)

type source struct {
	assess.SourceState
	reported time.Time
}

func (t *Tracker) applyHealth(health *workload.Health, now time.Time) {
	if health.Retired {
		delete(t.sources, health.Source)
		return
	}
	s := t.sources[health.Source]
	if s == nil {
		s = &source{}
		t.sources[health.Source] = s
	}
	if health.Status == workload.StatusOK {
		regained := slices.ContainsFunc(s.Blind, func(namespace string) bool { return !slices.Contains(health.Blind, namespace) })
		if !s.LastSuccess.IsZero() && (t.stateOf(s, now).Down() || regained) {
			s.Recovered = now
		}
		s.LastSuccess = now
	}
	s.Health, s.reported = *health, now
}

// stateOf takes a source that has gone quiet for a down one.
func (t *Tracker) stateOf(s *source, now time.Time) assess.SourceState {
	state := s.SourceState
	if state.Status == workload.StatusOK && now.Sub(s.reported) > t.settings.Freshness() {
		state.Status, state.Advice = workload.StatusStale, "It has not finished a poll in time."
	}
	return state
}
