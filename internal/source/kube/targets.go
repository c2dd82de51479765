package kube

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"keda-backlog-exporter/internal/workload"
)

// Past this many new targets, one list of all pods is cheaper than one for each.
const maxSingleBackfills = 20

// targets follows what each ScaledObject scales, and that target's pods. Nothing
// marks such a pod as KEDA's, so all pods are watched and the rest dropped on arrival.
type targets struct {
	*Source
	*loop
	namespace string
	once      sync.Once
	builtIn   map[string]runningFeed
	hpas      runningFeed
	pods      *feed[workload.Pod]
	// podState is nil until the first selectors are known.
	podState func() feedState
	custom   *customTargets

	mu        sync.Mutex
	objects   map[workload.Key]*scaledObject
	scalables map[targetKey]*scalable
	// owners and selected say whose a pod is: by its controller, or else by its labels.
	owners   map[targetKey]workload.Key
	selected map[string][]selection
}

type scaledObject struct {
	uid     string
	created time.Time
	target  targetKey
	// These belong to the loop.
	selector string
	// since is when pods began to be kept for the selector. A list that began
	// earlier lacks some, and filledIn is the one for which they were then fetched.
	since, filledIn time.Time
	reported        *workload.Target
}

type selection struct {
	owner    workload.Key
	selector labels.Selector
}

func newTargets(w *watcher) *targets {
	return &targets{
		Source: w.Source, namespace: w.namespace, loop: newLoop(), custom: newCustomTargets(w.Source),
		objects: map[workload.Key]*scaledObject{}, scalables: map[targetKey]*scalable{},
	}
}

func targetOf(w *workload.Workload) targetKey { return targetKey{w.Namespace, w.Spec.Object.Target} }

// note takes news of a ScaledObject. A cluster without one pays for none of these watches.
func (t *targets) note(ctx context.Context, w *workload.Workload, change workload.Change) {
	t.mu.Lock()
	old := t.objects[w.Key]
	switch {
	case change.Gone() && old != nil && old.uid == w.UID:
		delete(t.objects, w.Key)
		t.wake()
	case !change.Gone() && (old == nil || old.uid != w.UID || old.target != targetOf(w)):
		t.objects[w.Key] = &scaledObject{uid: w.UID, created: w.Created, target: targetOf(w)}
		t.wake()
	}
	t.mu.Unlock()
	t.once.Do(func() { t.start(ctx) })
}

func (t *targets) start(ctx context.Context) {
	all, retry := query{namespace: t.namespace}, t.timing.Interval
	t.builtIn = map[string]runningFeed{
		"Deployment":  launch(ctx, t.Source, newFeed(t.Source, all.of(deployments), shrinkDeployment, t.noteScalable), retry),
		"StatefulSet": launch(ctx, t.Source, newFeed(t.Source, all.of(statefulSets), shrinkStatefulSet, t.noteScalable), retry),
	}
	hpas := query{resource: autoscalers, namespace: t.namespace, labels: scaledObjectLabel}
	t.hpas = launch(ctx, t.Source, newFeed(t.Source, hpas, shrinkAutoscaler, func(hpa *workload.Autoscaler, change workload.Change) {
		t.sink.Apply(workload.Input{Autoscaler: hpa, Change: change})
	}), t.optionalRetry())
	t.pods = newFeed(t.Source, query{resource: pods, namespace: t.namespace, labels: "!" + scaledJobLabel}, t.shrinkReplica, t.emitPod)
	t.running.Go(func() { t.repeat(ctx, t.timing.Interval, t.pass) })
	t.running.Go(func() { t.custom.run(ctx, t.wake) })
}

func (t *targets) noteScalable(target *scalable, change workload.Change) {
	t.mu.Lock()
	defer t.mu.Unlock()
	old := t.scalables[target.targetKey]
	if t.scalables[target.targetKey] = target; change.Gone() {
		delete(t.scalables, target.targetKey)
	}
	if _, scaled := t.owners[target.targetKey]; scaled && (change.Gone() || old == nil || *old != *target) {
		t.wake()
	}
}

func (t *targets) shrinkReplica(pod *corev1.Pod) *workload.Pod {
	t.mu.Lock()
	defer t.mu.Unlock()
	if controller := metav1.GetControllerOfNoCopy(pod); controller != nil {
		key := targetKey{pod.Namespace, workload.TargetRef{APIVersion: controller.APIVersion, Kind: controller.Kind, Name: controller.Name}}
		if name, found := strings.CutSuffix(key.Name, "-"+pod.Labels["pod-template-hash"]); found && key.Kind == "ReplicaSet" {
			key.Kind, key.Name = "Deployment", name
		}
		if owner, scaled := t.owners[key]; scaled {
			return shrinkPod(pod, owner)
		}
	}
	for _, s := range t.selected[pod.Namespace] {
		if s.selector.Matches(labels.Set(pod.Labels)) {
			return shrinkPod(pod, s.owner)
		}
	}
	return nil
}

func (t *targets) isBuiltIn(key targetKey) bool {
	return key.APIVersion == "apps/v1" && t.builtIn[key.Kind].current != nil
}

// pass brings each ScaledObject's pods and Target up to date.
func (t *targets) pass(ctx context.Context) (done bool) {
	states := map[string]workload.Reason{}
	for kind, f := range t.builtIn {
		if states[kind] = f.current().status; states[kind] == workload.StatusStarting {
			return false
		}
	}
	objects, found, reselected := t.assign(states)
	if t.podState == nil {
		t.podState = launch(ctx, t.Source, t.pods, t.timing.Interval).current
	}
	if len(reselected) > 0 {
		t.pods.drop(func(pod *workload.Pod) bool { return reselected[pod.Owner] })
	}
	listed := t.podState()
	if listed.status == workload.StatusStarting {
		return false
	}
	if listed.status == workload.StatusOK {
		t.backfill(ctx, objects, listed.listed)
	}

	for key, object := range objects {
		target := workload.Target{Owner: key, Missing: found[key].missing}
		if s := found[key].scalable; s != nil {
			target.Revision = s.revision
			if listed.status == workload.StatusOK && object.covered(listed.listed) {
				target.Replicas = workload.Some(s.replicas)
			}
		}
		if object.reported == nil || *object.reported != target {
			object.reported = &target
			t.sink.Apply(workload.Input{Target: &target})
		}
	}
	return t.custom.settled() && t.hpas.current().status != workload.StatusStarting
}

// lookup is a target, or the knowledge that there is none, or neither.
type lookup struct {
	*scalable
	missing bool
}

// assign finds each object's target and decides whose pods are whose. It also
// returns the owners whose kept pods no longer count.
func (t *targets) assign(states map[string]workload.Reason) (objects map[workload.Key]*scaledObject, found map[workload.Key]lookup, reselected map[workload.Key]bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	objects, found, reselected = maps.Clone(t.objects), map[workload.Key]lookup{}, map[workload.Key]bool{}
	owners, selected := map[targetKey]workload.Key{}, map[string][]selection{}
	var custom []targetKey
	// KEDA lets only the first ScaledObject have a target.
	for _, key := range slices.SortedFunc(maps.Keys(objects), func(a, b workload.Key) int {
		return 2*objects[a].created.Compare(objects[b].created) + a.Compare(b)
	}) {
		object, result := objects[key], lookup{}
		if _, taken := owners[object.target]; taken {
			object.selector = ""
		} else {
			owners[object.target] = key
			if !t.isBuiltIn(object.target) {
				custom, result = append(custom, object.target), t.custom.lookup(object.target)
			} else if states[object.target.Kind] == workload.StatusOK {
				result = lookup{t.scalables[object.target], t.scalables[object.target] == nil}
			}
		}
		if result.scalable != nil && result.selector != object.selector {
			reselected[key] = object.selector != ""
			object.selector, object.since, object.filledIn = result.selector, time.Now(), time.Time{}
		}
		if object.selector != "" && !t.isBuiltIn(object.target) {
			if selector, err := labels.Parse(object.selector); err == nil {
				selected[key.Namespace] = append(selected[key.Namespace], selection{key, selector})
			}
		}
		found[key] = result
	}
	for target, owner := range t.owners {
		if owners[target] != owner {
			reselected[owner] = true
		}
	}
	maps.DeleteFunc(reselected, func(_ workload.Key, drop bool) bool { return !drop })
	t.owners, t.selected = owners, selected
	t.custom.want(custom)
	return objects, found, reselected
}

// covered reports whether all of the object's pods have been kept.
func (o *scaledObject) covered(listed time.Time) bool {
	return o.selector != "" && (listed.After(o.since) || o.filledIn.Equal(listed))
}

func (t *targets) backfill(ctx context.Context, objects map[workload.Key]*scaledObject, listed time.Time) {
	var waiting []*scaledObject
	for _, object := range objects {
		if object.selector != "" && !object.covered(listed) {
			waiting = append(waiting, object)
		}
	}
	fill := func(namespace, selector string, objects ...*scaledObject) {
		ctx, cancel := context.WithTimeout(ctx, 10*t.timing.Timeout)
		defer cancel()
		if t.pods.backfill(ctx, namespace, selector) {
			for _, object := range objects {
				object.filledIn = listed
			}
		}
	}
	if len(waiting) > maxSingleBackfills {
		fill(t.namespace, t.pods.labels, waiting...)
		return
	}
	for _, object := range waiting {
		fill(object.target.namespace, object.selector+","+t.pods.labels, object)
	}
}
