package kube

import (
	"cmp"
	"context"
	"math"
	"reflect"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"

	"keda-backlog-exporter/internal/workload"
)

// pageSize bounds how many whole objects are decoded at once where lists cannot be streamed.
const pageSize = 200

// pageTimeout is past the minute after which an API server gives a request up itself.
const pageTimeout = 70 * time.Second

// feed is an informer without a cache of objects: client-go's reflector lists
// and watches, and the feed, as its store, hands on a record of type R for each.
type feed[R any] struct {
	cluster *Cluster
	query
	// shrink returns nil for an object that is of no interest.
	shrink func(runtime.Object) *R
	emit   func(*R, workload.Change)
	// fleeting records are not kept, so nothing is said when their objects go.
	fleeting bool

	mu sync.Mutex
	// records holds nil for an object that has ended.
	records map[types.UID]*R
	state   feedState
	// listBegan is when the list now under way was asked for.
	listBegan time.Time
	// touched holds what the watch reported while a backfill is under way.
	touched map[types.UID]bool
}

// query is what a feed watches.
type query struct {
	resource       schema.GroupVersionResource
	namespace      string
	labels, fields string
}

func (q query) of(resource schema.GroupVersionResource) query {
	q.resource = resource
	return q
}

// feedState is how far a feed can be believed.
type feedState struct {
	status workload.Reason
	// listed is when the latest complete list was asked for.
	listed time.Time
}

func (f *feed[R]) current() feedState {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.state.status == "" {
		return feedState{status: workload.StatusStarting}
	}
	return f.state
}

func (f *feed[R]) run(ctx context.Context, retry time.Duration) {
	backoff := wait.Backoff{Duration: retry / 8, Cap: retry, Factor: 2, Jitter: 0.3, Steps: math.MaxInt32}
	lister := &cache.ListWatch{ListWithContextFunc: f.list, WatchFuncWithContext: f.watch}
	cache.NewReflectorWithOptions(lister, nil, f, cache.ReflectorOptions{Name: f.resource.Resource, Backoff: &backoff}).RunWithContext(ctx)
}

func (f *feed[R]) list(ctx context.Context, _ metav1.ListOptions) (runtime.Object, error) {
	f.beginList()
	list, err := f.page(ctx, f.namespace, f.labels)
	f.noteFailure(err)
	return list, err
}

// page lists in pages, and shrinks each before it asks for the next. It gives
// no resource version, since the server may then ignore the limit.
func (f *feed[R]) page(ctx context.Context, namespace, labels string) (*internalversion.List, error) {
	all := &internalversion.List{}
	for options := (metav1.ListOptions{LabelSelector: labels, FieldSelector: f.fields, Limit: pageSize}); ; {
		ctx, cancel := context.WithTimeout(ctx, pageTimeout)
		page, err := f.cluster.list(ctx, f.resource, namespace, options)
		cancel()
		if err != nil {
			return nil, err
		}
		position, err := meta.ListAccessor(page)
		if err != nil {
			return nil, err
		}
		err = meta.EachListItem(page, func(object runtime.Object) error {
			if item := f.listed(object); item.record != nil || item.unchanged {
				all.Items = append(all.Items, item)
			}
			return nil
		})
		all.ResourceVersion, options.Continue = position.GetResourceVersion(), position.GetContinue()
		if err != nil || options.Continue == "" {
			return all, err
		}
	}
}

func (f *feed[R]) watch(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
	streamsList := options.SendInitialEvents != nil
	if streamsList {
		f.beginList()
	}
	options.LabelSelector, options.FieldSelector = f.labels, f.fields
	watcher, err := f.cluster.watch(ctx, f.resource, f.namespace, options)
	switch {
	case err == nil && !streamsList:
		f.mu.Lock()
		f.state.status = workload.StatusOK
		f.mu.Unlock()
	// A server that cannot stream lists refuses the request, and the reflector lists instead.
	case !streamsList, !apierrors.IsInvalid(err) && !apierrors.IsBadRequest(err) && !apierrors.IsInternalError(err):
		f.noteFailure(err)
	}
	return watcher, err
}

func (f *feed[R]) beginList() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.listBegan = time.Now()
}

func (f *feed[R]) noteFailure(err error) {
	if err == nil || apierrors.IsResourceExpired(err) {
		return
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	// A kind that is not installed has no objects.
	if f.state.status = statusOf(err); apierrors.IsNotFound(err) {
		f.dropLocked(func(types.UID, *R) bool { return true })
	}
}

// shrunk stands for an object while a list is put together.
type shrunk[R any] struct {
	uid    types.UID
	record *R
	// unchanged stands in for the record, if the feed has the same one already.
	unchanged bool
}

func (s *shrunk[R]) GetObjectKind() schema.ObjectKind { return schema.EmptyObjectKind }
func (s *shrunk[R]) DeepCopyObject() runtime.Object   { return s }

func (f *feed[R]) item(object any) *shrunk[R] {
	switch object := unwrap(object).(type) {
	case *shrunk[R]:
		return object
	case interface {
		runtime.Object
		metav1.Object
	}:
		return &shrunk[R]{uid: object.GetUID(), record: f.shrink(object)}
	}
	return &shrunk[R]{}
}

// listed is item for a list, which without this would double the records at each relist.
func (f *feed[R]) listed(object any) *shrunk[R] {
	item := f.item(object)
	f.mu.Lock()
	defer f.mu.Unlock()
	if old, known := f.records[item.uid]; known && item.record != nil && (old == nil || reflect.DeepEqual(old, item.record)) {
		return &shrunk[R]{uid: item.uid, unchanged: true}
	}
	return item
}

// Transformer shrinks the objects of a streamed list as they arrive.
func (f *feed[R]) Transformer() cache.TransformFunc {
	return func(object any) (any, error) { return f.listed(object), nil }
}

func (f *feed[R]) Add(object any) error    { return f.apply(object, workload.Seen) }
func (f *feed[R]) Update(object any) error { return f.apply(object, workload.Seen) }
func (f *feed[R]) Delete(object any) error { return f.apply(object, workload.Deleted) }
func (f *feed[R]) Resync() error           { return nil }

func (f *feed[R]) apply(object any, change workload.Change) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	item := f.item(object)
	if f.touched != nil {
		f.touched[item.uid] = true
	}
	f.put(item, change)
	return nil
}

func (f *feed[R]) put(item *shrunk[R], change workload.Change) {
	if item.unchanged {
		return
	}
	old := f.records[item.uid]
	if item.record == nil || change.Gone() {
		delete(f.records, item.uid)
	} else if !f.fleeting {
		if f.records == nil {
			f.records = map[types.UID]*R{}
		}
		if f.records[item.uid] = item.record; hasEnded(item.record) {
			f.records[item.uid] = nil
		}
	}
	if item.record != nil {
		f.emit(item.record, change)
	} else if old != nil {
		f.emit(old, workload.Vanished)
	}
}

// Replace takes a complete list. What is missing from it went during a gap.
func (f *feed[R]) Replace(objects []any, _ string) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	change := workload.Seen
	if f.state.listed.IsZero() {
		change = workload.Existing
	}
	listed := make(map[types.UID]bool, len(f.records))
	for _, object := range objects {
		if item := f.item(object); f.knows(item.uid) {
			listed[item.uid] = true
		}
	}
	f.dropLocked(func(uid types.UID, _ *R) bool { return !listed[uid] })
	for _, object := range objects {
		f.put(f.item(object), change)
	}
	f.state, f.touched = feedState{workload.StatusOK, f.listBegan}, nil
	return nil
}

func (f *feed[R]) knows(uid types.UID) bool {
	_, known := f.records[uid]
	return known
}

func (f *feed[R]) drop(unwanted func(*R) bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.dropLocked(func(_ types.UID, record *R) bool { return record != nil && unwanted(record) })
}

func (f *feed[R]) dropLocked(unwanted func(types.UID, *R) bool) {
	for uid, record := range f.records {
		if unwanted(uid, record) {
			delete(f.records, uid)
			if record = cmp.Or(record, farewell[R](uid)); record != nil {
				f.emit(record, workload.Vanished)
			}
		}
	}
}

// backfill fetches objects that shrink used to pass over and now wants. The
// watch's news is at least as fresh, so whatever it reports meanwhile stands.
func (f *feed[R]) backfill(ctx context.Context, namespace, labels string) bool {
	f.mu.Lock()
	f.touched = map[types.UID]bool{}
	f.mu.Unlock()
	list, err := f.page(ctx, namespace, labels)

	f.mu.Lock()
	defer f.mu.Unlock()
	touched := f.touched
	f.touched = nil
	// A relist in the meantime has overtaken this one.
	if err != nil || touched == nil {
		return false
	}
	for _, object := range list.Items {
		if item := f.item(object); !touched[item.uid] && !f.knows(item.uid) {
			f.put(item, workload.Existing)
		}
	}
	return true
}
