package kube

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/rest"

	"keda-backlog-exporter/internal/manifest"
)

// maxVersionsAtOnce is how many API versions are read side by side.
const maxVersionsAtOnce = 16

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
		found := c.readAll(ctx, wanted)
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

// readAll gives each API version a turn of its own, which ends at its first
// time-out, so that a hung extension server delays the others by no more than that.
func (c *customTargets) readAll(ctx context.Context, wanted []targetKey) map[targetKey]lookup {
	byVersion := map[string][]int{}
	for i, key := range wanted {
		byVersion[key.APIVersion] = append(byVersion[key.APIVersion], i)
	}
	results := make([]lookup, len(wanted))
	var turns errgroup.Group
	turns.SetLimit(maxVersionsAtOnce)
	for _, indexes := range byVersion {
		turns.Go(func() error {
			kinds := kindResolver{}
			for _, i := range indexes {
				ctx, cancel := context.WithTimeout(ctx, c.timing.Timeout)
				results[i] = c.read(ctx, kinds, wanted[i])
				late := ctx.Err()
				if cancel(); late != nil {
					return late
				}
			}
			return nil
		})
	}
	_ = turns.Wait() // What was not read is unknown.
	found := make(map[targetKey]lookup, len(wanted))
	for i, key := range wanted {
		found[key] = results[i]
	}
	return found
}

func (c *customTargets) read(ctx context.Context, kinds kindResolver, key targetKey) lookup {
	scale, err := kinds.read(ctx, c.cluster, key, "scale")
	if err != nil {
		return lookup{missing: errors.Is(err, errNotScalable) || apierrors.IsNotFound(err)}
	}
	target := &scalable{targetKey: key, replicas: scale.At("spec", "replicas").Int().Value}
	// Without a selector that can be used, the target's pods are unknown.
	if selector := scale.At("status", "selector").Text(); len(selector) <= manifest.MaxValueBytes {
		if parsed, err := labels.Parse(selector); err == nil {
			target.selector = parsed.String()
		}
	}
	return lookup{scalable: target}
}

var errNotScalable = errors.New("no such scalable kind")

// kindResolver finds the resources of scalable kinds, by API version and kind. Only
// those resolve, so a tenant's scaleTargetRef cannot have a Secret read.
type kindResolver map[string]map[string]string

// read fetches a target, or a subresource of it.
func (known kindResolver) read(ctx context.Context, cluster *Cluster, key targetKey, subresource ...string) (manifest.Field, error) {
	if key.Name == "" || len(rest.IsValidPathSegmentName(key.Name)) > 0 {
		return manifest.Field{}, errNotScalable
	}
	resource, err := known.resolve(ctx, cluster, key)
	if err != nil {
		return manifest.Field{}, err
	}
	return document(ctx, cluster.request(resource, key.namespace).Name(key.Name).SubResource(subresource...))
}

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
