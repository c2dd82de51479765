package tracker

import (
	"maps"
	"reflect"
	"time"

	"keda-backlog-exporter/internal/assess"
	"keda-backlog-exporter/internal/scaling"
	"keda-backlog-exporter/internal/workload"
)

// takeUpTime is how long after a workload's creation its second generation may be KEDA's own doing.
const takeUpTime = time.Minute

// entry is one workload's state.
type entry struct {
	assess.State
	// closing holds the Jobs that have ended and are counted at the next tick.
	closing map[string]*closingJob
	// undelayed holds the Jobs that have begun, until their start delay is counted.
	undelayed []*assess.Job
	counters  counters
}

func (e *entry) shown() bool { return e.Workload != nil && !e.Options.Ignore }

func (e *entry) empty() bool {
	return e.Workload == nil && e.Autoscaler == nil && len(e.Jobs)+len(e.closing)+len(e.Replicas) == 0
}

func (e *entry) applyWorkload(w *workload.Workload, change workload.Change, now time.Time) {
	old := e.Workload
	replaced := old != nil && old.UID != w.UID
	switch {
	case replaced && (change.Gone() || w.Created.Before(old.Created)), old == nil && change.Gone():
		return
	case replaced, change.Gone():
		// KEDA counts Jobs by name, so an earlier workload's still hold slots. All else starts afresh.
		*e = entry{State: assess.State{Jobs: e.Jobs, Replicas: e.Replicas, Autoscaler: e.Autoscaler}, closing: e.closing}
		if old = nil; change.Gone() {
			return
		}
	}

	e.Workload = w
	if assess.Disowns(&w.Status) || old != nil && assess.Disowns(&old.Status) {
		e.KEDA.Disowned = now
	}
	// KEDA itself rewrites the spec as it takes a workload up, which is no rollout.
	switch {
	case old == nil:
		e.Watched = now
		if w.Generation > 2 || w.Generation == 2 && w.Changed.Sub(w.Created) > takeUpTime {
			e.Rollout = w.Changed
		}
	case w.Generation > old.Generation && (old.Status.Ready.Reason != "" || w.Platform != workload.SourceKubernetes):
		e.Rollout = now
	}
	if old == nil || old.Generation != w.Generation || !maps.Equal(old.Annotations, w.Annotations) || !reflect.DeepEqual(old.Spec.Triggers, w.Spec.Triggers) {
		e.resolveTriggers()
	}
}

func (e *entry) applyReferences(references *workload.References) {
	if e.Workload != nil {
		e.References = references
		e.resolveTriggers()
	}
}

// resolveTriggers works out once what each tick needs of the spec.
func (e *entry) resolveTriggers() {
	before, beforeOptions := e.Triggers, e.Options
	e.Options, _ = e.Workload.Options()
	e.Triggers, e.Traits = nil, nil
	for i, trigger := range e.Workload.Spec.Triggers {
		if e.References != nil && len(e.References.Env[i]) > 0 {
			metadata := maps.Clone(e.References.Env[i])
			for key, value := range trigger.Metadata {
				if value != "" {
					metadata[key] = value
				}
			}
			trigger.Metadata = metadata
		}
		e.Triggers, e.Traits = append(e.Triggers, trigger), append(e.Traits, scaling.TraitsOf(trigger))
	}
	// A report on a trigger that has since changed may be about another queue.
	renamed := beforeOptions.Queue != e.Options.Queue || beforeOptions.DeadLetterQueue != e.Options.DeadLetterQueue
	maps.DeleteFunc(e.Reports, func(i int, _ assess.Report) bool {
		return renamed || i >= len(e.Triggers) || !reflect.DeepEqual(before[i], e.Triggers[i])
	})
}

// authKeys takes an authentication to give everything until it has been looked up.
func (e *entry) authKeys(of int) []string {
	switch {
	case e.Triggers[of].Auth.Name == "":
		return nil
	case e.References == nil:
		return workload.AddressKeys
	}
	return e.References.AuthKeys[of]
}

func (e *entry) siblings(of int) (triggers []workload.Trigger) {
	for i, trigger := range e.Triggers {
		if i != of && trigger.Type == e.Triggers[of].Type && e.Options.Queue != "" {
			triggers = append(triggers, trigger)
		}
	}
	return triggers
}

func (e *entry) applyReport(report *workload.QueueReport, now time.Time) {
	if e.Workload != nil && e.Workload.UID == report.UID && report.Index < len(e.Triggers) {
		put(&e.Reports, report.Index, assess.Report{QueueReport: report, At: now})
	}
}

func (e *entry) applyTarget(target *workload.Target, now time.Time) {
	if e.Workload == nil {
		return
	}
	if old := e.Target; old != nil {
		if old.Revision != "" && target.Revision != "" && old.Revision != target.Revision {
			e.Rollout = now
		}
		if old.Replicas.Known && target.Replicas.Known && old.Replicas != target.Replicas {
			e.Scalings = append(e.Scalings, assess.Scaling{At: now, From: old.Replicas.Value, To: target.Replicas.Value, InFlight: e.Memory.InFlight()})
		}
	}
	e.Target = target
}

func (e *entry) applyAutoscaler(autoscaler *workload.Autoscaler, change workload.Change) {
	if !change.Gone() {
		e.Autoscaler = autoscaler
	} else if e.Autoscaler != nil && e.Autoscaler.Name == autoscaler.Name {
		e.Autoscaler = nil
	}
}

// put makes the map on first use: most workloads never need most of theirs.
func put[K comparable, V any](m *map[K]V, key K, value V) {
	if *m == nil {
		*m = map[K]V{}
	}
	(*m)[key] = value
}
