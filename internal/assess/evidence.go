package assess

import (
	"slices"
	"time"

	"keda-backlog-exporter/internal/workload"
)

// Evidence is what successive scrapes show of KEDA's work on one workload. KEDA
// keeps its last value through errors, pauses and deletion, and never says when
// it polled, so only a change between two scrapes shows that a value is alive.
type Evidence struct {
	// Since is when the present run of scrapes began, and Scraped its latest.
	Since, Scraped time.Time
	// Polled is when KEDA was last seen to poll.
	Polled time.Time
	// Disowned is when the workload's status last called a value failing or made up.
	Disowned time.Time

	// pollBegan is when KEDA's latest poll was seen to begin, and pollBefore the one before, which is over.
	pollBegan, pollBefore time.Time
	// wiped is when series last went away, as they do until the next poll on a restart or a reconcile.
	wiped       time.Time
	loopLatency Number
	composite   Number
	errors      errorCount
	metrics     []metricEvidence
}

type metricEvidence struct {
	workload.ScalerMetric
	// read is when KEDA last tried the metric, and changed when it last got a new value.
	read, changed time.Time
	errors        errorCount
	highest       float64
	lowest        Number
}

// errorCount follows a counter, and remembers its last two rises.
type errorCount struct {
	count        Number
	last, before time.Time
}

func (e errorCount) after(count Number, now time.Time) errorCount {
	if count.Known && e.count.Known && count.Value > e.count.Value {
		e.last, e.before = now, e.last
	}
	e.count = count
	return e
}

// rising needs two rises: KEDA counts one error on some healthy workloads as they are created.
func (e errorCount) rising(gap time.Duration, now time.Time) bool {
	return !e.before.IsZero() && now.Sub(e.last) <= gap && e.last.Sub(e.before) <= gap
}

// After folds in one scrape; scaler is empty if KEDA has no series for the
// workload. What changed across a gap longer than freshness proves nothing recent.
func (e Evidence) After(scaler workload.Scaler, freshness time.Duration, now time.Time) Evidence {
	unbroken := !e.Scraped.IsZero() && now.Sub(e.Scraped) <= freshness
	if !unbroken {
		e = Evidence{Since: now, Disowned: e.Disowned}
	}
	changed := func(before, after Number) bool { return unbroken && after.Known && after != before }

	if changed(e.loopLatency, scaler.LoopLatency) {
		e.Polled, e.pollBegan, e.pollBefore = now, now, e.pollBegan
	}
	metrics := make([]metricEvidence, len(scaler.Triggers))
	for i, metric := range scaler.Triggers {
		var next metricEvidence
		if at := slices.IndexFunc(e.metrics, func(m metricEvidence) bool {
			return m.Index == metric.Index && m.Metric == metric.Metric && m.Scaler == metric.Scaler
		}); at >= 0 {
			next = e.metrics[at]
		}
		if changed(next.Value, metric.Value) {
			next.changed = now
		}
		if changed(next.Value, metric.Value) || changed(next.Latency, metric.Latency) {
			next.read, e.Polled = now, now
		}
		next.ScalerMetric, next.errors, next.highest = metric, next.errors.after(metric.Errors, now), max(next.highest, metric.Value.Value)
		if metric.Value.Known {
			next.lowest = workload.Some(min(next.lowest.Or(metric.Value.Value), metric.Value.Value))
		}
		metrics[i] = next
	}
	if len(metrics) < len(e.metrics) {
		e.wiped = now
	}
	e.Scraped, e.metrics = now, metrics
	e.loopLatency, e.composite, e.errors = scaler.LoopLatency, scaler.Composite, e.errors.after(scaler.Errors, now)
	return e
}

// metric returns a trigger's most recently read metric, and how many it has.
// Before KEDA 2.17, the series of an edited trigger stay beside the new ones.
func (e *Evidence) metric(index int) (best metricEvidence, count int) {
	for _, m := range e.metrics {
		if m.Index != index {
			continue
		}
		if count++; count == 1 || m.read.After(best.read) {
			best = m
		}
	}
	return best, count
}

// MetricName returns KEDA's metric label for a trigger, if it is known.
func (e *Evidence) MetricName(index int) string {
	metric, count := e.metric(index)
	if count > 1 && metric.read.IsZero() {
		return ""
	}
	return metric.Metric
}

// Disowns reports whether a status calls any of the workload's values failing or made up.
func Disowns(status *workload.Status) bool {
	return status.Fallback.True() || len(status.Failing) > 0 || reportsTriggerError(status)
}

func reportsTriggerError(status *workload.Status) bool {
	return status.Ready.Reason == "TriggerError" || status.Ready.Reason == "PartialTriggerError"
}

// rejected reports whether KEDA could not set the workload up, and so does not poll it.
func rejected(status *workload.Status) bool {
	return status.Ready.False() && (status.Ready.Reason == "ScaledJobCheckFailed" || status.Ready.Reason == "ScaledObjectCheckFailed")
}
