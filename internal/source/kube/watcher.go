package kube

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation"

	"keda-backlog-exporter/internal/manifest"
	"keda-backlog-exporter/internal/workload"
)

// watcher watches one namespace, or all of them.
type watcher struct {
	*Source
	namespace string
	// essential holds the feeds without which the namespace cannot be judged.
	essential  []runningFeed
	warnings   runningFeed
	targets    *targets
	references *references

	// listed is when the essential feeds were first all complete.
	listed    time.Time
	everReady bool
	probed    time.Time
	probe     workload.Reason
}

type runningFeed struct {
	query
	// current is for one goroutine only.
	current func() feedState
}

func newWatcher(s *Source, namespace string) *watcher {
	w := &watcher{Source: s, namespace: namespace}
	w.targets, w.references = newTargets(w), newReferences(w)
	return w
}

// newFeed makes a feed of objects of type O.
func newFeed[O runtime.Object, R any](s *Source, q query, shrink func(O) *R, emit func(*R, workload.Change)) *feed[R] {
	return &feed[R]{cluster: s.cluster, query: q, emit: emit, shrink: func(object runtime.Object) *R {
		if typed, ok := object.(O); ok {
			return shrink(typed)
		}
		return nil
	}}
}

// launch runs a feed, which after a failure tries again within retry.
func launch[R any](ctx context.Context, s *Source, f *feed[R], retry time.Duration) runningFeed {
	s.running.Go(func() { f.run(ctx, retry) })
	var behindSince, lastList time.Time
	return runningFeed{f.query, func() feedState {
		state := f.current()
		// Nothing is watched during a relist, so one that drags on leaves the records stale.
		switch {
		case state.status != workload.StatusOK || !f.relisting():
			behindSince = time.Time{}
		case behindSince.IsZero() || !state.listed.Equal(lastList):
			behindSince, lastList = time.Now(), state.listed
		case time.Since(behindSince) > s.timing.Timeout:
			state.status = workload.StatusStale
		}
		return state
	}}
}

func (f *feed[R]) relisting() bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.listBegan.After(f.state.listed)
}

// scaled is a ScaledJob or ScaledObject, with what its triggers' environment is found from.
type scaled struct {
	*workload.Workload
	env *containerEnv
}

func shrinkScaled(object *unstructured.Unstructured) *scaled {
	record := &scaled{Workload: manifest.Parse(object.Object)}
	// A queue's name is shown, and a URL pasted in its place can hold a password.
	for _, name := range []string{workload.AnnotationQueue, workload.AnnotationDeadLetterQueue} {
		if value, set := record.Annotations[name]; set {
			record.Annotations[name] = manifest.WithoutCredentials(name, value)
		}
	}
	if record.Kind == workload.ScaledJob && len(wantedEnv(record.Workload)) > 0 {
		spec := manifest.Field{Value: object.Object}.At("spec")
		record.env = envOf(spec.At("jobTargetRef", "template"), spec.At("envSourceContainerName").Text())
	}
	return record
}

func (w *watcher) start(ctx context.Context) {
	workloads := query{namespace: w.namespace, labels: w.scope.Selector}
	owned := query{namespace: w.namespace, labels: scaledJobLabel}
	if only := w.scope.Only; only != "" {
		workloads.fields = fields.OneTermEqualSelector("metadata.name", only).String()
		if len(validation.IsValidLabelValue(only)) == 0 {
			owned.labels += "=" + only
		}
	}
	emitScaled := func(record *scaled, change workload.Change) {
		w.sink.Apply(workload.Input{Workload: record.Workload, Change: change})
		w.references.note(ctx, record, change)
		if record.Kind == workload.ScaledObject {
			w.targets.note(ctx, record.Workload, change)
		}
	}
	retry := w.timing.Interval
	w.essential = []runningFeed{
		launch(ctx, w.Source, newFeed(w.Source, workloads.of(scaledJobs), shrinkScaled, emitScaled), retry),
		launch(ctx, w.Source, newFeed(w.Source, workloads.of(scaledObjects), shrinkScaled, emitScaled), retry),
		launch(ctx, w.Source, newFeed(w.Source, owned.of(jobs), shrinkJob, func(job *workload.Job, change workload.Change) {
			w.sink.Apply(workload.Input{Job: job, Change: change})
		}), retry),
		launch(ctx, w.Source, newFeed(w.Source, owned.of(pods), shrinkJobPod, w.emitPod), retry),
	}

	warnings := newFeed(w.Source, query{resource: events, namespace: w.namespace, fields: "type=Warning"}, shrinkEvent, func(event *workload.Event, change workload.Change) {
		if !change.Gone() {
			w.sink.Apply(workload.Input{Event: event})
		}
	})
	warnings.fleeting = true
	w.warnings = launch(ctx, w.Source, warnings, w.optionalRetry())
	w.running.Go(func() { w.references.run(ctx) })
}

// optionalRetry is slower, for the feeds that a role may leave out on purpose.
func (s *Source) optionalRetry() time.Duration { return 4 * s.timing.Interval }

func (s *Source) emitPod(pod *workload.Pod, change workload.Change) {
	s.sink.Apply(workload.Input{Pod: pod, Change: change})
}

func (w *watcher) health(ctx context.Context) workload.Health {
	var starting *runningFeed
	for i, f := range w.essential {
		switch status := f.current().status; status {
		case workload.StatusOK:
		case workload.StatusStarting:
			starting = &w.essential[i]
		default:
			return advise(status, f.query)
		}
	}
	if starting == nil && !w.everReady && !w.settled() {
		return advise(workload.StatusStarting, query{resource: deployments})
	}
	// The first lists can take a while, and the probe need not be as frequent as the checks on them.
	if starting == nil || time.Since(w.probed) >= w.timing.Interval {
		w.probed, w.probe = time.Now(), w.cluster.Probe(ctx, w.namespace, w.timing.Timeout)
	}
	if w.probe != workload.StatusOK {
		return advise(w.probe, query{resource: jobs, namespace: w.namespace})
	}
	if starting != nil {
		return advise(workload.StatusStarting, starting.query)
	}
	w.everReady = true
	return workload.Health{Status: workload.StatusOK}
}

// settled reports whether the first look at targets, references and Events is over, or has had its time.
func (w *watcher) settled() bool {
	if w.listed.IsZero() {
		w.listed = time.Now()
	}
	return w.targets.settled() && w.references.settled() && w.warnings.current().status != workload.StatusStarting ||
		time.Since(w.listed) > w.timing.Timeout
}
