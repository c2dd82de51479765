package kube

import (
	"context"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"keda-backlog-exporter/internal/manifest"
	"keda-backlog-exporter/internal/workload"
)

// auth is all that is kept of an authentication.
type auth struct {
	name        types.NamespacedName
	addressKeys []string
}

func shrinkAuth(object *unstructured.Unstructured) *auth {
	spec := manifest.Field{Value: object.Object}.At("spec")
	record := &auth{name: types.NamespacedName{Namespace: object.GetNamespace(), Name: object.GetName()}}
	var given []string
	for provider := range spec.Map() {
		// Each provider is a list of parameters, or has one.
		for _, entry := range slices.Concat(spec.At(provider).List(), spec.At(provider, "secrets").List()) {
			given = append(given, entry.At("parameter").Text())
		}
	}
	for _, key := range workload.AddressKeys {
		// A file on the operator's disk may hold any parameter.
		if slices.Contains(given, key) || spec.At("filePath").Text() != "" {
			record.addressKeys = append(record.addressKeys, key)
		}
	}
	return record
}

// authIndex looks authentications up by name.
type authIndex struct {
	source *Source
	feed   *feed[auth]
	once   sync.Once

	mu          sync.Mutex
	addressKeys map[types.NamespacedName][]string
}

func newAuthIndex(s *Source, q query, changed func()) *authIndex {
	index := &authIndex{source: s, addressKeys: map[types.NamespacedName][]string{}}
	index.feed = newFeed(s, q, shrinkAuth, func(record *auth, change workload.Change) {
		if index.put(record, change) {
			changed()
		}
	})
	return index
}

func (a *authIndex) put(record *auth, change workload.Change) (changed bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if change.Gone() {
		delete(a.addressKeys, record.name)
		return true
	}
	before, known := a.addressKeys[record.name]
	a.addressKeys[record.name] = record.addressKeys
	return !known || !slices.Equal(before, record.addressKeys)
}

func (a *authIndex) start(ctx context.Context) {
	a.once.Do(func() { launch(ctx, a.source, a.feed, a.source.optionalRetry()) })
}

// find says missing only of a name that is known not to exist. One that cannot be read may give any key.
func (a *authIndex) find(namespace, name string) (addressKeys []string, missing bool, status workload.Reason) {
	if a.feed.resource == clusterAuths {
		namespace = ""
	}
	status = a.feed.current().status
	a.mu.Lock()
	defer a.mu.Unlock()
	addressKeys, exists := a.addressKeys[types.NamespacedName{Namespace: namespace, Name: name}]
	if !exists && status != workload.StatusOK {
		return workload.AddressKeys, false, status
	}
	return addressKeys, !exists, status
}
