// Package keda reads the KEDA operator's own metrics.
package keda

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"sync"
	"time"

	"keda-backlog-exporter/internal/source/poll"
	"keda-backlog-exporter/internal/workload"
)

// maxBodyBytes is about four times the page of an operator with 10,000 triggers.
const maxBodyBytes = 64 << 20

// Endpoint is one operator's /metrics. Transport is nil for a direct call.
type Endpoint struct {
	URL       string
	Transport http.RoundTripper
}

// Operators is the result of a search for the operator.
type Operators struct {
	Namespace string
	Endpoints []Endpoint
	// Disabled means that a pod's arguments turn its metrics off.
	Disabled bool
}

// Finder looks for the operator.
type Finder func(context.Context) (Operators, error)

// Listed returns a Finder of the addresses that an administrator gave.
func Listed(addresses []string) (Finder, error) {
	var operators Operators
	for i, text := range addresses {
		address, err := url.Parse(text)
		if err != nil || address.Scheme != "http" && address.Scheme != "https" || address.Host == "" {
			return nil, fmt.Errorf("--keda.metrics-url number %d must be an http:// or https:// address", i+1)
		}
		if address.Path == "" || address.Path == "/" {
			address.Path = "/metrics"
		}
		operators.Endpoints = append(operators.Endpoints, Endpoint{URL: address.String()})
	}
	return func(context.Context) (Operators, error) { return operators, nil }, nil
}

// Source polls the operator.
type Source struct {
	Find              Finder
	Interval, Timeout time.Duration
	Sink              workload.Sink

	direct    http.Transport
	operators Operators
	leaders   leaders
}

// Run polls until ctx ends.
func (s *Source) Run(ctx context.Context) {
	defer s.direct.CloseIdleConnections()
	ticker := time.NewTicker(s.Interval)
	defer ticker.Stop()
	for {
		scrape, health := s.poll(ctx)
		if ctx.Err() != nil {
			return
		}
		if scrape != nil {
			s.Sink.Apply(workload.Input{Scrape: scrape})
		}
		s.Sink.Apply(workload.Input{Health: &health})
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
	}
}

func (s *Source) poll(ctx context.Context) (*workload.Scrape, workload.Health) {
	findErr := s.find(ctx)
	if len(s.operators.Endpoints) == 0 {
		return nil, s.notFound(findErr)
	}

	scrapes, errs := make([]*workload.Scrape, len(s.operators.Endpoints)), make([]error, len(s.operators.Endpoints))
	var calls sync.WaitGroup
	for i, endpoint := range s.operators.Endpoints {
		calls.Go(func() { scrapes[i], errs[i] = s.scrape(ctx, endpoint) })
	}
	calls.Wait()

	merged, err := s.leaders.merge(s.operators.Endpoints, scrapes), cmp.Or(errs...)
	// A standby answers with no scaler series, which says nothing while the leader is silent.
	if err != nil && len(merged.Workloads) == 0 {
		return nil, health(poll.StatusOf(err))
	}
	if err == nil && !slices.ContainsFunc(scrapes, func(scrape *workload.Scrape) bool { return !scrape.Standby }) {
		// Behind a Service, a new connection may reach the leader.
		s.direct.CloseIdleConnections()
		return nil, health(workload.StatusNotFound)
	}
	merged.Namespace, merged.Partial = s.operators.Namespace, err != nil
	return merged, health(workload.StatusOK)
}

// find keeps the known pods through an outage of the API server, and then does not wait long for it.
func (s *Source) find(ctx context.Context) error {
	timeout := s.Timeout
	if len(s.operators.Endpoints) > 0 {
		timeout /= 3
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	operators, err := s.Find(ctx)
	if err == nil || len(s.operators.Endpoints) == 0 {
		s.operators = operators
	}
	return err
}

func (s *Source) scrape(ctx context.Context, endpoint Endpoint) (*workload.Scrape, error) {
	ctx, cancel := context.WithTimeout(ctx, s.Timeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, endpoint.URL, nil)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Accept", "text/plain")
	response, err := poll.Client(cmp.Or[http.RoundTripper](endpoint.Transport, &s.direct), maxBodyBytes).Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, poll.FailHTTP(response.StatusCode)
	}
	return parse(response.Body)
}

const turnOn = "KEDA's Helm chart turns the operator's metrics off unless prometheus.operator.enabled=true is set."

func health(status workload.Reason) workload.Health {
	advice := map[workload.Reason]string{
		workload.StatusOK:          "",
		workload.StatusDisabled:    turnOn + " Until then, only queues that are read directly have a backlog.",
		workload.StatusUnreachable: "The KEDA operator's metrics port cannot be reached. Check that it runs, and any network policy. " + turnOn,
		workload.StatusNotFound:    "Only a standby KEDA operator answers. Check that one holds the lease, and that --keda.metrics-url, if given, names each replica and not their Service.",
		workload.StatusTimeout:     "The KEDA operator does not answer in time. Check that it is not hung, and any network policy.",
		workload.StatusDenied:      "Reading the KEDA operator's metrics is refused. From outside the cluster it takes get on pods/proxy in KEDA's namespace; or give --keda.metrics-url.",
	}
	text, known := advice[status]
	if !known {
		text = "What answers at the KEDA operator's address is not its metrics page, or is over 64 MiB. Check the port, or give --keda.metrics-url."
	}
	return workload.Health{Source: workload.SourceKEDA, Status: status, Advice: text}
}

func (s *Source) notFound(err error) workload.Health {
	result := health(poll.StatusOf(err))
	switch {
	case err != nil && result.Status != workload.StatusDenied:
		result.Advice = "The KEDA operator cannot be looked for until the Kubernetes API server answers."
	case err != nil:
		result.Advice = fmt.Sprintf("Pods cannot be listed in namespace %s, where the KEDA operator is looked for. Allow that, or give --keda.metrics-url.", s.operators.Namespace)
	case s.operators.Disabled:
		result = health(workload.StatusDisabled)
	default:
		result.Status = workload.StatusNotFound
		result.Advice = fmt.Sprintf("No running pod in namespace %s has the label app=keda-operator. Check the operator, or give --keda.namespace or --keda.metrics-url.", s.operators.Namespace)
	}
	return result
}
