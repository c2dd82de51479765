package tracker

import (
	"slices"
	"time"

	"keda-backlog-exporter/internal/assess"
	"keda-backlog-exporter/internal/workload"
)

const (
	// maxEventSubjects is for each namespace, so that no tenant crowds out another.
	maxEventSubjects = 2000
	maxEventsEach    = 8
	// Kubernetes cuts a generated name's prefix to leave room for five random characters.
	generatedSuffix, generatedPrefix = 5, 58
)

// subject is what Events are filed under. All of a ScaledJob's Jobs are one
// subject, so the log does not grow with their number.
type subject struct{ kind, name string }

// eventLog keeps the latest Event for each namespace, subject and reason.
type eventLog map[string]map[subject][]workload.Event

func (all eventLog) add(event workload.Event, now time.Time) {
	// A tenant can write an Event with any time.
	if event.Last.After(now) {
		event.Last = now
	}
	if all[event.Namespace] == nil {
		all[event.Namespace] = map[subject][]workload.Event{}
	}
	log, key := all[event.Namespace], subject{event.Kind, event.Name}
	if event.Kind == "Job" {
		key.name = event.Name[:max(len(event.Name)-generatedSuffix, 0)]
	}
	events := log[key]
	at := slices.IndexFunc(events, func(e workload.Event) bool { return e.Reason == event.Reason })
	switch {
	case at >= 0 && event.Last.After(events[at].Last):
		events[at] = event
	case at < 0 && len(events) < maxEventsEach && (events != nil || len(log) < maxEventSubjects):
		log[key] = append(events, event)
	}
}

// about gathers the Events of a workload, its Jobs, its target and its HPA.
func (all eventLog) about(state *assess.State) []workload.Event {
	w, log := state.Workload, all[state.Workload.Namespace]
	events := slices.Clone(log[subject{string(w.Kind), w.Name}])
	if w.Kind == workload.ScaledJob {
		prefix := w.Name + "-"
		events = append(events, log[subject{"Job", prefix[:min(len(prefix), generatedPrefix)]}]...)
	} else {
		events = append(events, log[subject{w.Spec.Object.Target.Kind, w.Spec.Object.Target.Name}]...)
	}
	if state.Autoscaler != nil {
		events = append(events, log[subject{"HorizontalPodAutoscaler", state.Autoscaler.Name}]...)
	}
	return slices.DeleteFunc(events, func(e workload.Event) bool { return e.Last.Before(w.Created) })
}

func (all eventLog) forget(before time.Time) {
	for namespace, log := range all {
		for key, events := range log {
			if log[key] = slices.DeleteFunc(events, func(e workload.Event) bool { return e.Last.Before(before) }); len(log[key]) == 0 {
				delete(log, key)
			}
		}
		if len(log) == 0 {
			delete(all, namespace)
		}
	}
}
