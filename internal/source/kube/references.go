package kube

import (
	"context"
	"maps"
	"reflect"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"

	"keda-backlog-exporter/internal/manifest"
	"keda-backlog-exporter/internal/workload"
)

const (
	// envPolls is after how many polls an environment is looked up again. ConfigMaps
	// are fetched by name rather than watched, which would mean receiving all of them.
	envPolls = 8
	// maxConfigMaps bounds the requests that one workload can cause in a pass.
	maxConfigMaps = 32
	// maxCachedBytes bounds the ConfigMaps that are held during a pass.
	maxCachedBytes = 4 << 20
)

// references looks up what triggers point at: environment variables and authentications.
type references struct {
	*Source
	*loop
	auths *authIndex

	mu        sync.Mutex
	workloads map[workload.Key]*referrer
}

type referrer struct {
	*scaled
	// These belong to the loop.
	due      time.Time
	values   map[int]map[string]string
	reported *workload.References
}

func newReferences(w *watcher) *references {
	r := &references{Source: w.Source, loop: newLoop(), workloads: map[workload.Key]*referrer{}}
	r.auths = newAuthIndex(w.Source, query{resource: auths, namespace: w.namespace}, r.wake)
	return r
}

func (r *references) indexFor(ref workload.AuthRef) *authIndex {
	if ref.Kind == "ClusterTriggerAuthentication" {
		return r.clusterAuths
	}
	return r.auths
}

func (r *references) note(ctx context.Context, record *scaled, change workload.Change) {
	refers := len(wantedEnv(record.Workload)) > 0
	for _, trigger := range record.Spec.Triggers {
		if trigger.Auth.Name != "" {
			refers = true
			r.indexFor(trigger.Auth).start(ctx)
		}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	switch old := r.workloads[record.Key]; {
	case change.Gone():
		if old != nil && old.UID == record.UID {
			delete(r.workloads, record.Key)
		}
	case old == nil && refers, old != nil && (old.UID != record.UID || old.Generation != record.Generation):
		r.workloads[record.Key] = &referrer{scaled: record}
		r.wake()
	}
}

func (r *references) run(ctx context.Context) { r.repeat(ctx, r.timing.Interval, r.pass) }

func (r *references) pass(ctx context.Context) (done bool) {
	r.mu.Lock()
	workloads := maps.Clone(r.workloads)
	r.mu.Unlock()

	done = true
	fetched := &passCache{cluster: r.cluster, kinds: kindResolver{}, configMaps: map[types.NamespacedName]configMapData{}}
	for key, w := range workloads {
		if time.Now().After(w.due) {
			// An outage must not make a known queue unknown, so a failed lookup keeps the last result.
			polls := time.Duration(1)
			if values, ok := r.resolveEnv(ctx, w.scaled, fetched); ok {
				w.values, polls = values, envPolls
			}
			w.due = time.Now().Add(polls * r.timing.Interval)
		}
		found := &workload.References{Key: key, Env: w.values, AuthKeys: map[int][]string{}}
		for i, trigger := range w.Spec.Triggers {
			if trigger.Auth.Name == "" {
				continue
			}
			keys, missing, status := r.indexFor(trigger.Auth).find(key.Namespace, trigger.Auth.Name)
			if done = done && status != workload.StatusStarting; missing {
				found.MissingAuth = append(found.MissingAuth, i)
			}
			if len(keys) > 0 {
				found.AuthKeys[i] = keys
			}
		}
		if !reflect.DeepEqual(found, w.reported) {
			w.reported = found
			r.sink.Apply(workload.Input{References: found})
		}
	}
	return done
}

func (r *references) resolveEnv(ctx context.Context, w *scaled, fetched *passCache) (values map[int]map[string]string, ok bool) {
	wanted, env := wantedEnv(w.Workload), w.env
	if len(wanted) == 0 {
		return nil, true
	}
	ctx, cancel := context.WithTimeout(ctx, r.timing.Timeout)
	defer cancel()
	if env == nil {
		target, err := fetched.kinds.read(ctx, r.cluster, targetOf(w.Workload))
		if err != nil {
			// A missing target is asked for again soon, since it is often applied a moment later.
			return nil, apierrors.IsForbidden(err)
		}
		env = envOf(target.At("spec", "template"), w.Spec.Object.EnvContainer)
	}

	ok, values = true, map[int]map[string]string{}
	budget := maxConfigMaps
	read := func(name string) (map[string]string, bool) {
		key := types.NamespacedName{Namespace: w.Namespace, Name: name}
		found, cached := fetched.configMaps[key]
		if !cached && budget > 0 {
			var err error
			budget--
			found, err = fetched.fetch(ctx, key)
			ok = ok && err == nil
		}
		return found.data, found.readable
	}
	for _, request := range wanted {
		if value, known := env.value(request.variable, read); known {
			if values[request.trigger] == nil {
				values[request.trigger] = map[string]string{}
			}
			values[request.trigger][request.key] = manifest.WithoutCredentials(request.key, value)
		}
	}
	return values, ok
}

// passCache fetches each ConfigMap and API group once in a pass.
type passCache struct {
	cluster    *Cluster
	kinds      kindResolver
	configMaps map[types.NamespacedName]configMapData
	bytes      int
}

type configMapData struct {
	data     map[string]string
	readable bool
}

// fetch fails only where asking again may give another answer.
func (c *passCache) fetch(ctx context.Context, key types.NamespacedName) (found configMapData, err error) {
	var configMap corev1.ConfigMap
	if len(validation.IsDNS1123Subdomain(key.Name)) > 0 {
		return found, nil
	}
	switch err := c.cluster.request(configMaps, key.Namespace).Name(key.Name).Do(ctx).Into(&configMap); {
	case err == nil, apierrors.IsNotFound(err):
		found = configMapData{configMap.Data, true}
	case !apierrors.IsForbidden(err):
		return found, err
	}
	if c.bytes += configMap.Size(); c.bytes > maxCachedBytes {
		clear(c.configMaps)
		c.bytes = configMap.Size()
	}
	c.configMaps[key] = found
	return found, nil
}
