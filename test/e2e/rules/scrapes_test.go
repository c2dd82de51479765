//go:build e2e

// Package rules tests the alerts with promtool, the Alertmanager example on a
// real Alertmanager, and the runbooks' commands on the lab.
package rules

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/common/model"

	"keda-backlog-exporter/collector"
)

const (
	step    = 30 * time.Second
	horizon = 90 * time.Minute
)

// A span is from one minute up to another.
type span struct{ from, to float64 }

var always = span{0, horizon.Minutes() + 1}

func minutes(n float64) time.Duration { return time.Duration(n * float64(time.Minute)) }

func (s span) steps() (all []int) {
	for at := minutes(s.from); at < minutes(s.to) && at <= horizon; at += step {
		all = append(all, int(at/step))
	}
	return all
}

func labels(pairs ...string) model.LabelSet {
	set := model.LabelSet{}
	for pair := range slices.Chunk(pairs, 2) {
		set[model.LabelName(pair[0])] = model.LabelValue(pair[1])
	}
	return set
}

// A series holds a value for each step at which it was scraped.
type series struct {
	labels model.LabelSet
	values map[int]float64
}

// A replica is the scrapes of one exporter pod.
type replica struct {
	target model.LabelSet
	series map[string]series
}

// emptyReplica has the target labels that the chart's ServiceMonitor gives.
func emptyReplica(pod string) *replica {
	return &replica{series: map[string]series{}, target: labels(
		"job", "keda-backlog-exporter", "namespace", "monitoring", "service", "keda-backlog-exporter",
		"container", "exporter", "endpoint", "http", "pod", pod, "instance", pod+":9877",
	)}
}

func (r *replica) add(set model.LabelSet, at int, value float64) {
	key := set.String()
	if _, ok := r.series[key]; !ok {
		r.series[key] = series{set, map[int]float64{}}
	}
	r.series[key].values[at] = value
}

// drop removes the series that have the labels, or all series.
func (r *replica) drop(during span, having model.LabelSet) {
	for _, s := range r.series {
		if s.labels.Merge(having).Equal(s.labels) {
			for _, at := range during.steps() {
				delete(s.values, at)
			}
		}
	}
}

// A subject is a workload or a source, as one replica reports it.
type subject struct {
	*replica
	identity model.LabelSet
}

func (s subject) named(metric *collector.Metric, pairs ...string) model.LabelSet {
	return s.identity.Merge(labels(pairs...)).Merge(labels(model.MetricNameLabel, metric.Name))
}

func (s subject) set(during span, metric *collector.Metric, value float64, pairs ...string) {
	s.ramp(during, metric, value, 0, pairs...)
}

// ramp rises by whole numbers, at a rate a minute.
func (s subject) ramp(during span, metric *collector.Metric, value, rate float64, pairs ...string) {
	for i, at := range during.steps() {
		s.add(s.named(metric, pairs...), at, value+float64(int(float64(i)*step.Minutes()*rate)))
	}
}

func (s subject) unset(during span, metric *collector.Metric) { s.drop(during, s.named(metric)) }

type inputSeries struct {
	Series string `json:"series"`
	Values string `json:"values"`
}

// input writes the series for promtool. One that ends is marked stale, as Prometheus does.
func (r *replica) input() (all []inputSeries) {
	for _, key := range slices.Sorted(maps.Keys(r.series)) {
		s := r.series[key]
		if len(s.values) == 0 {
			continue
		}
		var values []string
		for at := range slices.Max(slices.Collect(maps.Keys(s.values))) + 2 {
			_, before := s.values[at-1]
			switch value, now := s.values[at]; {
			case now:
				values = append(values, strconv.FormatFloat(value, 'f', -1, 64))
			case before:
				values = append(values, "stale")
			default:
				values = append(values, "_")
			}
		}
		all = append(all, inputSeries{fmt.Sprint(model.Metric(r.target.Merge(s.labels))), strings.Join(values, " ")})
	}
	return all
}
