package keda

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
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

const (
	buildInfo = "keda_build_info"
	// leading is controller-runtime's, and is absent where there is no election.
	leading = "leader_election_master_status"
)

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
	names := map[string]bool{buildInfo: true, leading: true}
	for _, f := range families {
		for _, name := range f.names {
			names[name] = true
		}
	}
	return names
}()

var kinds = map[string]workload.Kind{"scaledjob": workload.ScaledJob, "scaledobject": workload.ScaledObject}

const (
	// maxLineBytes is far above a series with the longest names that a broker allows.
	// Tenants write some labels, so a longer line is passed over and fails no page.
	maxLineBytes = 16 << 10
	// batchBytes of the page are parsed at a time, which keeps memory flat.
	batchBytes = 256 << 10
	// maxMetrics bounds one workload's series; a trigger can have several.
	maxMetrics = 4 * manifest.MaxTriggers
)

// page is what has been read of an operator's /metrics.
type page struct {
	scalers map[workload.Key]*workload.Scaler
	version string
	standby bool
	// names holds those of KEDA's metrics that have been seen.
	names map[string]bool
}

// parse reads an operator's /metrics.
func parse(body io.Reader) (*workload.Scrape, error) {
	p := page{scalers: map[workload.Key]*workload.Scaler{}, names: map[string]bool{}}
	var batch bytes.Buffer
	lines, overlong := bufio.NewReaderSize(body, maxLineBytes), false
	for done := false; !done; {
		line, err := lines.ReadSlice('\n')
		tail := overlong
		overlong, done = errors.Is(err, bufio.ErrBufferFull), errors.Is(err, io.EOF)
		switch {
		case overlong, tail && err == nil:
			continue
		case poll.StatusOf(err) == workload.StatusTimeout:
			return nil, err
		// A last line with no end may have lost digits.
		case err != nil && (!done || len(line) > 0):
			return nil, poll.Fail(workload.StatusMalformed)
		}
		// Most of the page is controller-runtime's, and is not worth parsing.
		if end := bytes.IndexAny(line, "{ "); end > 0 && wanted[string(line[:end])] {
			batch.Write(line)
		}
		if (done || batch.Len() >= batchBytes) && p.add(&batch) != nil {
			return nil, poll.Fail(workload.StatusMalformed)
		}
	}
	// Every operator, a standby too, has at least its build's series.
	if len(p.names) == 0 {
		return nil, poll.Fail(workload.StatusMalformed)
	}

	scrape := &workload.Scrape{Version: p.version, Standby: p.standby}
	for _, scaler := range p.scalers {
		slices.SortFunc(scaler.Triggers, func(a, b workload.ScalerMetric) int {
			return cmp.Or(cmp.Compare(a.Index, b.Index), cmp.Compare(a.Metric, b.Metric), cmp.Compare(a.Scaler, b.Scaler))
		})
		scrape.Workloads = append(scrape.Workloads, *scaler)
	}
	return scrape, nil
}

func (p *page) add(batch io.Reader) error {
	parser := expfmt.NewTextParser(model.UTF8Validation)
	parsed, err := parser.TextToMetricFamilies(batch)
	if err != nil {
		return err
	}
	for _, series := range parsed[leading].GetMetric() {
		p.standby = series.GetUntyped().GetValue() == 0
	}
	// Any controller has that one, so it does not show that the page is KEDA's.
	delete(parsed, leading)
	for name := range parsed {
		p.names[name] = true
	}
	for _, series := range parsed[buildInfo].GetMetric() {
		p.version = label(series, "version")
	}
	for _, f := range families {
		// A newer name that comes in a later batch overwrites the older one's values.
		if at := slices.IndexFunc(f.names, func(name string) bool { return p.names[name] }); at >= 0 {
			for _, series := range parsed[f.names[at]].GetMetric() {
				f.store(series, p.scalers)
			}
		}
	}
	return nil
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
	metric, name := label(series, "metric"), label(series, "scaler")
	at := slices.IndexFunc(scaler.Triggers, func(m workload.ScalerMetric) bool { return m.Index == index && m.Metric == metric && m.Scaler == name })
	if err != nil || index < 0 || at < 0 && len(scaler.Triggers) >= maxMetrics {
		return
	}
	if at < 0 {
		at, scaler.Triggers = len(scaler.Triggers), append(scaler.Triggers, workload.ScalerMetric{Index: index, Metric: metric, Scaler: name})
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
