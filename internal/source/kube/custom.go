package kube

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"
)

// customTargets polls the scale subresource of targets that are not watched:
// it is all that every scalable kind has in common.
type customTargets struct {
	*Source
	*loop

	mu     sync.Mutex
	wanted []targetKey
	found  map[targetKey]lookup
}

func newCustomTargets(s *Source) *customTargets { return &customTargets{Source: s, loop: newLoop()} }

func (c *customTargets) want(keys []targetKey) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !slices.Equal(keys, c.wanted) {
		c.wanted = keys
		c.wake()
	}
}

func (c *customTargets) lookup(key targetKey) lookup {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.found[key]
}

func (c *customTargets) run(ctx context.Context, changed func()) {
	c.repeat(ctx, c.timing.Interval, func(ctx context.Context) bool {
		c.mu.Lock()
		wanted, before := c.wanted, c.found
		c.mu.Unlock()
		found, kinds := map[targetKey]lookup{}, kindResolver{}
		for _, key := range wanted {
			found[key] = c.read(ctx, kinds, key)
		}
		c.mu.Lock()
		c.found = found
		c.mu.Unlock()
		if !maps.EqualFunc(before, found, func(a, b lookup) bool {
			return a == b || a.scalable != nil && b.scalable != nil && *a.scalable == *b.scalable
		}) {
			changed()
		}
		return true
	})
}

func (c *customTargets) read(ctx context.Context, kinds kindResolver, key targetKey) lookup {
	ctx, cancel := context.WithTimeout(ctx, c.timing.Timeout)
	defer cancel()
	resource, err := kinds.resolve(ctx, c.cluster, key)
	if err != nil {
		return lookup{missing: errors.Is(err, errNotScalable)}
	}
	scale, err := document(ctx, c.cluster.request(resource, key.namespace).Name(key.Name).SubResource("scale"))
	if err != nil {
		return lookup{missing: apierrors.IsNotFound(err)}
	}
	return lookup{scalable: &scalable{targetKey: key, replicas: scale.At("spec", "replicas").Int().Value, selector: scale.At("status", "selector").Text()}}
}

var errNotScalable = errors.New("no such scalable kind")

// kindResolver finds the resources of scalable kinds, by API version and kind. Only
// those resolve, so a tenant's scaleTargetRef cannot have a Secret read.
type kindResolver map[string]map[string]string

func (known kindResolver) resolve(ctx context.Context, cluster *Cluster, key targetKey) (schema.GroupVersionResource, error) {
	version, err := schema.ParseGroupVersion(key.APIVersion)
	if err != nil || len(validation.IsDNS1123Label(version.Version)) > 0 || version.Group != "" && len(validation.IsDNS1123Subdomain(version.Group)) > 0 {
		return schema.GroupVersionResource{}, errNotScalable
	}
	if known[key.APIVersion] == nil {
		discovery, err := document(ctx, cluster.request(version.WithResource(""), ""))
		if err != nil && !apierrors.IsNotFound(err) {
			return schema.GroupVersionResource{}, err
		}
		kinds, scalable := map[string]string{}, map[string]string{}
		for _, entry := range discovery.At("resources").List() {
			kinds[entry.At("name").Text()] = entry.At("kind").Text()
		}
		for name := range kinds {
			if resource, found := strings.CutSuffix(name, "/scale"); found {
				scalable[strings.ToLower(kinds[resource])] = resource
			}
		}
		known[key.APIVersion] = scalable
	}
	resource := known[key.APIVersion][strings.ToLower(key.Kind)]
	if resource == "" {
		return schema.GroupVersionResource{}, errNotScalable
	}
	return version.WithResource(resource), nil
}
