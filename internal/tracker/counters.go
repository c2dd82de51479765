package tracker

import (
	"maps"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	dto "github.com/prometheus/client_model/go"

	"keda-backlog-exporter/internal/assess"
	"keda-backlog-exporter/internal/workload"
)

// Each classic bucket is a series for every workload, so there are few; the native buckets give the detail.
var (
	durationBuckets   = []float64{5, 30, 120, 600, 1800, 7200}
	startDelayBuckets = []float64{5, 15, 60, 300}

	untouched = &Counters{Duration: read(newHistogram(durationBuckets)), StartDelay: read(newHistogram(startDelayBuckets))}
)

// counters is the changing side of Counters.
type counters struct {
	current              Counters
	duration, startDelay prometheus.Histogram
	// published is nil once anything has changed.
	published *Counters
}

func (c *counters) count(end assess.End, olderGeneration bool) {
	put(&c.current.Finished, end.Outcome, c.current.Finished[end.Outcome]+1)
	if end.Outcome == workload.Failed {
		put(&c.current.Failures, end.Failure, c.current.Failures[end.Failure]+1)
	}
	if end.Outcome == workload.Interrupted && olderGeneration {
		c.current.RolloutInterruptions++
	}
	c.published = nil
}

func (c *counters) countOverflow() {
	c.current.Overflows++
	c.published = nil
}

func (c *counters) observeDuration(d time.Duration) { c.observe(&c.duration, durationBuckets, d) }

func (c *counters) observeStartDelay(d time.Duration) { c.observe(&c.startDelay, startDelayBuckets, d) }

func (c *counters) observe(histogram *prometheus.Histogram, buckets []float64, d time.Duration) {
	if *histogram == nil {
		*histogram = newHistogram(buckets)
	}
	(*histogram).Observe(max(d.Seconds(), 0))
	c.published = nil
}

func (c *counters) publish() *Counters {
	if c.published != nil {
		return c.published
	}
	published := *untouched
	published.Finished, published.Failures = maps.Clone(c.current.Finished), maps.Clone(c.current.Failures)
	published.RolloutInterruptions, published.Overflows = c.current.RolloutInterruptions, c.current.Overflows
	if c.duration != nil {
		published.Duration = read(c.duration)
	}
	if c.startDelay != nil {
		published.StartDelay = read(c.startDelay)
	}
	c.published = &published
	return c.published
}

func newHistogram(buckets []float64) prometheus.Histogram {
	return prometheus.NewHistogram(prometheus.HistogramOpts{
		Name: "unnamed", Buckets: buckets, NativeHistogramBucketFactor: 1.2, NativeHistogramMaxBucketNumber: 80,
	})
}

func read(histogram prometheus.Histogram) *dto.Histogram {
	var metric dto.Metric
	_ = histogram.Write(&metric) // A histogram's Write cannot fail.
	// Its own creation is only when the first Job ended.
	metric.Histogram.CreatedTimestamp = nil
	return metric.GetHistogram()
}
