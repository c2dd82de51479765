package collector

import (
	"slices"
	"strings"
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/collectors/version"
	dto "github.com/prometheus/client_model/go"

	"keda-backlog-exporter/internal/tracker"
)

// Exposition is a prometheus.Gatherer of the latest snapshot and of the process's own metrics.
type Exposition struct {
	collector *Collector
	families  atomic.Pointer[[]*dto.MetricFamily]
	process   *prometheus.Registry
	requests  *prometheus.CounterVec
}

// NewExposition returns an Exposition with no snapshot yet.
func NewExposition(collector *Collector) *Exposition {
	e := &Exposition{
		collector: collector, process: prometheus.NewRegistry(),
		requests: prometheus.NewCounterVec(prometheus.CounterOpts{Name: BrokerRequests.Name, Help: BrokerRequests.Help}, BrokerRequests.Labels),
	}
	e.families.Store(new([]*dto.MetricFamily))
	e.process.MustRegister(
		e.requests, version.NewCollector("keda_backlog_exporter"),
		collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}),
	)
	return e
}

// Publish replaces what is exposed.
func (e *Exposition) Publish(snapshot *tracker.Snapshot) {
	e.families.Store(new(e.collector.Gather(snapshot)))
}

// CountRequest counts one request to a broker.
func (e *Exposition) CountRequest(source, operation string) {
	e.requests.WithLabelValues(source, operation).Inc()
}

// Gather implements prometheus.Gatherer.
func (e *Exposition) Gather() ([]*dto.MetricFamily, error) {
	families, err := e.process.Gather()
	families = append(families, *e.families.Load()...)
	slices.SortFunc(families, func(a, b *dto.MetricFamily) int { return strings.Compare(a.GetName(), b.GetName()) })
	return families, err
}
