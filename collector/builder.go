package collector

import (
	"math"
	"strings"

	dto "github.com/prometheus/client_model/go"

	"keda-backlog-exporter/internal/workload"
)

// builder assembles metric families. Tens of thousands of series have few
// distinct labels and values between them, so those are shared.
type builder struct {
	families map[*Metric]*dto.MetricFamily
	pairs    map[[2]string]*dto.LabelPair
	gauges   map[uint64]*dto.Gauge
	counters map[float64]*dto.Counter
	// workload holds the current workload's labels, in the order of their names.
	workload []*dto.LabelPair
}

func newBuilder() *builder {
	return &builder{
		families: map[*Metric]*dto.MetricFamily{}, pairs: map[[2]string]*dto.LabelPair{},
		gauges: map[uint64]*dto.Gauge{}, counters: map[float64]*dto.Counter{},
	}
}

var metricTypes = map[Type]dto.MetricType{Gauge: dto.MetricType_GAUGE, Counter: dto.MetricType_COUNTER, Histogram: dto.MetricType_HISTOGRAM}

func (b *builder) forWorkload(key workload.Key) {
	b.workload = []*dto.LabelPair{b.pair(LabelWorkload, key.Name), b.pair(LabelKind, string(key.Kind)), b.pair(LabelNamespace, key.Namespace)}
}

func (b *builder) pair(name, value string) *dto.LabelPair {
	pair := b.pairs[[2]string{name, value}]
	if pair == nil {
		// One invalid byte from one tenant would make Prometheus refuse the whole scrape.
		pair = &dto.LabelPair{Name: new(name), Value: new(strings.ToValidUTF8(value, "\uFFFD"))}
		b.pairs[[2]string{name, value}] = pair
	}
	return pair
}

// series adds a series without a value; values go with metric.Labels.
func (b *builder) series(metric *Metric, values ...string) *dto.Metric {
	family := b.families[metric]
	if family == nil {
		family = &dto.MetricFamily{Name: &metric.Name, Help: &metric.Help, Type: new(metricTypes[metric.Type])}
		b.families[metric] = family
	}
	series := &dto.Metric{}
	if metric.PerWorkload {
		series.Label = b.workload
	}
	if len(values) > 0 {
		labels := make([]*dto.LabelPair, 0, len(values)+len(series.Label))
		for i, value := range values {
			labels = append(labels, b.pair(metric.Labels[i], value))
		}
		series.Label = append(labels, series.Label...)
	}
	family.Metric = append(family.Metric, series)
	return series
}

func (b *builder) add(metric *Metric, value float64, values ...string) *dto.Metric {
	series := b.series(metric, values...)
	if metric.Type == Counter {
		if series.Counter = b.counters[value]; series.Counter == nil {
			series.Counter = &dto.Counter{Value: new(value)}
			b.counters[value] = series.Counter
		}
	} else if series.Gauge = b.gauges[math.Float64bits(value)]; series.Gauge == nil {
		series.Gauge = &dto.Gauge{Value: new(value)}
		b.gauges[math.Float64bits(value)] = series.Gauge
	}
	return series
}

// addKnown is how unknown stays absent.
func (b *builder) addKnown(metric *Metric, value workload.Opt[float64], values ...string) {
	if value.Known {
		b.add(metric, value.Value, values...)
	}
}
