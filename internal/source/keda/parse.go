package keda

import (
	"bufio"
	"bytes"
	"cmp"
	"io"
	"slices"
	"strconv"

	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"

	"keda-backlog-exporter/internal/manifest"
	"keda-backlog-exporter/internal/source/poll"
	"keda-backlog-exporter/internal/workload"
)

type number = workload.Opt[float64]

// family is one of KEDA's metrics. Its names are newest first: 2.14 to 2.16
// export both, and the old ones count whole milliseconds.
type family struct {
	names []string
	// ofWorkload or ofTrigger stores the value.
	ofWorkload func(*workload.Scaler, number)
	ofTrigger  func(*workload.ScalerMetric, number)
	// kind is set where no label gives it.
	kind workload.Kind
}

const buildInfo = "keda_build_info"

var families = []family{
	{names: []string{"keda_scaler_metrics_value"}, ofTrigger: func(m *workload.ScalerMetric, v number) { m.Value = v }},
	{names: []string{"keda_scaler_active"}, ofTrigger: func(m *workload.ScalerMetric, v number) {
		m.Active = workload.Opt[bool]{Value: v.Value > 0, Known: v.Known}
	}},
	{names: []string{"keda_scaler_metrics_latency_seconds", "keda_scaler_metrics_latency"}, ofTrigger: func(m *workload.ScalerMetric, v number) { m.Latency = v }},
	{names: []string{"keda_scaler_detail_errors_total", "keda_scaler_errors"}, ofTrigger: func(m *workload.ScalerMetric, v number) { m.Errors = v }},
	{names: []string{"keda_scaled_job_errors_total", "keda_scaled_job_errors"}, kind: workload.ScaledJob, ofWorkload: setErrors},
	{names: []string{"keda_scaled_object_errors_total", "keda_scaled_object_errors"}, kind: workload.ScaledObject, ofWorkload: setErrors},
	{names: []string{"keda_internal_scale_loop_latency_seconds", "keda_internal_scale_loop_latency"}, ofWorkload: func(s *workload.Scaler, v number) { s.LoopLatency = v }},
}

func setErrors(s *workload.Scaler, v number) { s.Errors = v }

var wanted = func() map[string]bool {
	names := map[string]bool{buildInfo: true}
	for _, f := range families {
		for _, name := range f.names {
			names[name] = true
		}
	}
	return names
}()

var kinds = map[string]workload.Kind{"scaledjob": workload.ScaledJob, "scaledobject": workload.ScaledObject}

// parse reads an operator's /metrics.
func parse(body io.Reader) (*workload.Scrape, error) {
	// Most of the page is controller-runtime's, and is not worth parsing.
	var kept bytes.Buffer
	exposition := false
	lines := bufio.NewScanner(body)
	for lines.Scan() {
		line := lines.Bytes()
		exposition = exposition || bytes.HasPrefix(line, []byte("# TYPE "))
		if end := bytes.IndexAny(line, "{ "); end > 0 && wanted[string(line[:end])] {
			kept.Write(line)
			kept.WriteByte('\n')
		}
	}
	if status := poll.StatusOf(lines.Err()); status == workload.StatusTimeout {
		return nil, poll.Fail(status)
	}
	parser := expfmt.NewTextParser(model.UTF8Validation)
	parsed, err := parser.TextToMetricFamilies(&kept)
	switch {
	case err != nil, lines.Err() != nil, len(parsed) == 0 && !exposition:
		return nil, poll.Fail(workload.StatusMalformed)
	case len(parsed) == 0:
		return nil, poll.Fail(workload.StatusDisabled)
	}

	scrape, scalers := &workload.Scrape{}, map[workload.Key]*workload.Scaler{}
	for _, series := range parsed[buildInfo].GetMetric() {
		scrape.Version = label(series, "version")
	}
	for _, f := range families {
		if at := slices.IndexFunc(f.names, func(name string) bool { return parsed[name] != nil }); at >= 0 {
			for _, series := range parsed[f.names[at]].GetMetric() {
				f.store(series, scalers)
			}
		}
	}
	for _, scaler := range scalers {
		slices.SortFunc(scaler.Triggers, func(a, b workload.ScalerMetric) int {
			return cmp.Or(cmp.Compare(a.Index, b.Index), cmp.Compare(a.Metric, b.Metric))
		})
		scrape.Workloads = append(scrape.Workloads, *scaler)
	}
	return scrape, nil
}

func (f *family) store(series *dto.Metric, scalers map[workload.Key]*workload.Scaler) {
	key := workload.Key{
		Namespace: label(series, "namespace"),
		Kind:      cmp.Or(f.kind, kinds[label(series, "type")]),
		// A ScaledJob's name goes in any of these, by metric.
		Name: cmp.Or(label(series, "scaledObject"), label(series, "scaledJob"), label(series, "resource")),
	}
	if key.Kind == "" || key.Name == "" {
		return
	}
	scaler := scalers[key]
	if scaler == nil {
		scaler = &workload.Scaler{Key: key}
		scalers[key] = scaler
	}
	value := workload.Finite(series.GetUntyped().GetValue())
	if f.ofWorkload != nil {
		f.ofWorkload(scaler, value)
		return
	}
	// A formula's result stands at index 0, beside the real first trigger.
	if label(series, "scaler") == "composite-metric" {
		var composite workload.ScalerMetric
		f.ofTrigger(&composite, value)
		scaler.Composite = cmp.Or(composite.Value, scaler.Composite)
		return
	}
	index, err := strconv.Atoi(label(series, "triggerIndex"))
	metric := label(series, "metric")
	at := slices.IndexFunc(scaler.Triggers, func(m workload.ScalerMetric) bool { return m.Index == index && m.Metric == metric })
	if err != nil || at < 0 && len(scaler.Triggers) >= 4*manifest.MaxTriggers {
		return
	}
	if at < 0 {
		at, scaler.Triggers = len(scaler.Triggers), append(scaler.Triggers, workload.ScalerMetric{Index: index, Metric: metric})
	}
	f.ofTrigger(&scaler.Triggers[at], value)
}

func label(series *dto.Metric, name string) string {
	for _, pair := range series.GetLabel() {
		if pair.GetName() == name {
			return pair.GetValue()
		}
	}
	return ""
}
