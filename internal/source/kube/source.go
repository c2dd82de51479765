package kube

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"

	"keda-backlog-exporter/internal/source/poll"
	"keda-backlog-exporter/internal/workload"
)

// Scope says which workloads are watched.
type Scope struct {
	// Namespaces is empty for all.
	Namespaces []string
	Selector   string
	// Only is one workload's name, or empty.
	Only string
}

// Filter returns the scope as a test of a workload.
func (s Scope) Filter() (func(*workload.Workload) bool, error) {
	selector, err := labels.Parse(s.Selector)
	if err != nil {
		return nil, fmt.Errorf("--selector: %w", err)
	}
	return func(w *workload.Workload) bool {
		// Azure's names are the same in any case.
		named := func(namespace string) bool { return strings.EqualFold(namespace, w.Namespace) }
		return (len(s.Namespaces) == 0 || slices.ContainsFunc(s.Namespaces, named)) &&
			(s.Only == "" || strings.EqualFold(s.Only, w.Name)) && selector.Matches(labels.Set(w.Labels))
	}, nil
}

// CheckNamespaces reports a namespace that the API server would refuse.
func (s Scope) CheckNamespaces() (err error) {
	for _, namespace := range s.Namespaces {
		if len(validation.IsDNS1123Label(namespace)) > 0 {
			err = errors.Join(err, fmt.Errorf("--namespace %q is not a namespace's name; repeat the flag to give several", namespace))
		}
	}
	return err
}

// Timing is how often the source looks, and how long it waits.
type Timing struct {
	Interval, Timeout time.Duration
}

// Source reports a cluster's workloads to a sink.
type Source struct {
	cluster *Cluster
	scope   Scope
	timing  Timing
	sink    workload.Sink

	watchers []*watcher
	// clusterAuths is shared by all namespaces.
	clusterAuths *authIndex
	running      sync.WaitGroup
	// shown is set once some namespace has been reported as readable.
	shown bool
}

// NewSource returns a source that does nothing until it is run.
func NewSource(cluster *Cluster, scope Scope, timing Timing, sink workload.Sink) *Source {
	return &Source{cluster: cluster, scope: scope, timing: timing, sink: sink}
}

// Run watches until ctx ends.
func (s *Source) Run(ctx context.Context) {
	defer s.running.Wait()
	namespaces := slices.Compact(slices.Sorted(slices.Values(s.scope.Namespaces)))
	if len(namespaces) == 0 {
		namespaces = []string{""}
	}
	s.clusterAuths = newAuthIndex(s, query{resource: clusterAuths}, func() {
		for _, w := range s.watchers {
			w.references.wake()
		}
	})
	for _, namespace := range namespaces {
		s.watchers = append(s.watchers, newWatcher(s, namespace))
	}
	for _, w := range s.watchers {
		w.start(ctx)
	}
	for {
		health := s.health(ctx)
		s.sink.Apply(workload.Input{Health: &health})
		wait := s.timing.Interval
		if health.Status == workload.StatusStarting {
			wait = min(wait, 100*time.Millisecond)
		}
		if !sleep(ctx, wait) {
			return
		}
	}
}

func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}

func (s *Source) health(ctx context.Context) workload.Health {
	healths := make([]workload.Health, len(s.watchers))
	var probes sync.WaitGroup
	for i, w := range s.watchers {
		probes.Go(func() { healths[i] = w.health(ctx) })
	}
	probes.Wait()

	var health workload.Health
	var blind []string
	for i, h := range healths {
		if h.Status != workload.StatusOK {
			blind = append(blind, s.watchers[i].namespace)
			if health.Status != workload.StatusStarting {
				health = h
			}
		}
	}
	// A namespace that becomes readable later must not hide the others while it starts.
	if len(blind) < len(healths) && (s.shown || health.Status != workload.StatusStarting) {
		s.shown, health.Status, health.Blind = true, workload.StatusOK, blind
	}
	health.Source = workload.SourceKubernetes
	return health
}

// Probe asks for a Job that does not exist. A quiet watch looks just like a
// hung server or a withdrawn right, and this tells them apart. It also sets the clock.
func (c *Cluster) Probe(ctx context.Context, namespace string, timeout time.Duration) workload.Reason {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	address := c.request(jobs, cmp.Or(namespace, "default")).Param("fieldSelector", "metadata.name=keda-backlog-exporter.probe").URL()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address.String(), nil)
	if err != nil {
		return workload.StatusError
	}
	began := time.Now()
	response, err := c.http.Do(request)
	if err != nil {
		return poll.StatusOf(err)
	}
	defer response.Body.Close()
	// An error page may be a load balancer's, with a clock of its own.
	if response.StatusCode < http.StatusInternalServerError {
		c.Clock.observe(response.Header.Get("Date"), time.Since(began))
	}
	if response.StatusCode != http.StatusOK {
		return poll.StatusOf(poll.FailHTTP(response.StatusCode))
	}
	return workload.StatusOK
}

func advise(status workload.Reason, q query) workload.Health {
	where := "in all namespaces"
	if q.namespace != "" {
		where = "in namespace " + q.namespace
	}
	health := workload.Health{Status: status}
	switch {
	case status == workload.StatusStarting:
		health.Advice = "The first list of " + q.resource.Resource + " is still being read."
	case status == workload.StatusNotFound && q.resource.Group == kedaGroup.Group:
		health.Advice = "KEDA's CRDs are not installed in this cluster. Install KEDA; its workloads are picked up when they appear."
	case status == workload.StatusDenied:
		health.Advice = fmt.Sprintf("The API server refuses to list and watch %s %s. Check the credentials and their RBAC role, or narrow the scope with --namespace.", q.resource.Resource, where)
	case status == workload.StatusStale:
		health.Advice = fmt.Sprintf("The watch of %s %s has ended, and the Kubernetes API server is slow to list them again.", q.resource.Resource, where)
	case status == workload.StatusThrottled:
		health.Advice = "The Kubernetes API server is throttling the exporter. Check its load and its priority and fairness rules."
	case status == workload.StatusTimeout:
		health.Advice = "The Kubernetes API server does not answer in time."
	case status == workload.StatusUnreachable:
		health.Advice = "The Kubernetes API server cannot be reached. Check its address, its certificate and the network."
	default:
		health.Advice = fmt.Sprintf("The Kubernetes API server fails to list %s %s.", q.resource.Resource, where)
	}
	return health
}
