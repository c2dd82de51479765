package tracker

import (
	"slices"
	"time"

	"keda-backlog-exporter/internal/assess"
	"keda-backlog-exporter/internal/workload"
)

const (
	// maxEventSubjects bounds the log whatever else in the cluster emits warnings.
	maxEventSubjects = 20_000
	maxEventsEach    = 8
	// Kubernetes cuts a generated name's prefix to leave room for five random characters.
	generatedSuffix, generatedPrefix = 5, 58
)

// subject is what Events are filed under. All of a ScaledJob's Jobs are one
// subject, so the log does not grow with their number.
type subject struct{ namespace, kind, name string }

// eventLog keeps the latest Event for each subject and reason.
type eventLog map[subject][]workload.Event

func (log eventLog) add(event workload.Event) {
	key := subject{event.Namespace, event.Kind, event.Name}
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
func (log eventLog) about(state *assess.State) []workload.Event {
	w := state.Workload
	events := slices.Clone(log[subject{w.Namespace, string(w.Kind), w.Name}])
	if w.Kind == workload.ScaledJob {
		prefix := w.Name + "-"
		events = append(events, log[subject{w.Namespace, "Job", prefix[:min(len(prefix), generatedPrefix)]}]...)
	} else {
		events = append(events, log[subject{w.Namespace, w.Spec.Object.Target.Kind, w.Spec.Object.Target.Name}]...)
	}
	if state.Autoscaler != nil {
		events = append(events, log[subject{w.Namespace, "HorizontalPodAutoscaler", state.Autoscaler.Name}]...)
	}
	return slices.DeleteFunc(events, func(e workload.Event) bool { return e.Last.Before(w.Created) })
}

func (log eventLog) forget(before time.Time) {
	for key, events := range log {
		if log[key] = slices.DeleteFunc(events, func(e workload.Event) bool { return e.Last.Before(before) }); len(log[key]) == 0 {
			delete(log, key)
		}
	}
}
