package dashboardtest

import (
	"cmp"
	"encoding/json"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	promv1 "github.com/prometheus/client_golang/api/prometheus/v1"
	"github.com/prometheus/common/model"
)

// A View is a dashboard as someone has it open. A query that Prometheus refuses fails the test.
type View struct {
	Dashboard
	t        testing.TB
	api      promv1.API
	from, to time.Time
	step     time.Duration
	chosen   map[string]string
}

// Open opens a dashboard on the span before to. Graphs have a point each step, and rates cover four steps.
// chosen holds variables as name, value, name, value. The others are All, or else their first choice.
func Open(t testing.TB, api promv1.API, d Dashboard, to time.Time, span, step time.Duration, chosen ...string) View {
	t.Helper()
	v := View{Dashboard: d, t: t, api: api, from: to.Add(-span), to: to, step: step, chosen: map[string]string{}}
	for pair := range slices.Chunk(chosen, 2) {
		v.chosen[v.variable(pair[0]).Name] = pair[1]
	}
	for _, variable := range d.Templating.List {
		if variable.Type != "query" {
			continue
		}
		first := append(v.Choices(variable.Name), "")[0]
		if _, ok := v.chosen[variable.Name]; !ok {
			v.chosen[variable.Name] = cmp.Or(variable.AllValue, first)
		}
	}
	return v
}

// A Row is a table's row, by column title.
type Row map[string]string

var (
	labelValues = regexp.MustCompile(`^label_values\((.+), (\w+)\)$`)
	placeholder = regexp.MustCompile(`\$[a-z_]+`)
	legendLabel = regexp.MustCompile(`\{\{(\w+)\}\}`)
)

// Choices returns what a variable offers.
func (v View) Choices(name string) []string {
	v.t.Helper()
	query := labelValues.FindStringSubmatch(v.variable(name).Query)
	if query == nil {
		v.t.Fatalf("%s: variable %s is no label_values query", v.UID, name)
	}
	values, _, _, err := v.api.LabelValues(v.t.Context(), query[2], []string{v.fill(query[1])}, v.from, v.to)
	must(v.t, err)
	var choices []string
	for _, value := range values {
		choices = append(choices, string(value))
	}
	return choices
}

func (v View) variable(name string) Variable {
	v.t.Helper()
	i := slices.IndexFunc(v.Templating.List, func(variable Variable) bool { return variable.Name == name })
	if i < 0 {
		v.t.Fatalf("%s has no variable %s", v.UID, name)
	}
	return v.Templating.List[i]
}

func (v View) fill(expr string) string {
	v.t.Helper()
	values := map[string]string{
		"$__rate_interval": model.Duration(4 * v.step).String(),
		"$__range":         model.Duration(v.to.Sub(v.from).Round(time.Second)).String(),
		"$__from":          strconv.FormatInt(v.from.UnixMilli(), 10),
		"$__to":            strconv.FormatInt(v.to.UnixMilli(), 10),
	}
	return placeholder.ReplaceAllStringFunc(expr, func(name string) string {
		if value, ok := values[name]; ok {
			return value
		}
		return v.chosen[v.variable(name[1:]).Name]
	})
}

// Run runs one query. An instant query gives series of one point.
func (v View) Run(target Target) model.Matrix {
	v.t.Helper()
	expr := v.fill(target.Expr)
	span := promv1.Range{Start: v.from, End: v.to, Step: v.step}
	if target.Instant {
		span.Start = v.to
	}
	result, warnings, _, err := v.api.QueryRange(v.t.Context(), expr, span)
	if err != nil || len(warnings) > 0 {
		v.t.Fatalf("%s: %s: %v %v", v.UID, expr, err, warnings)
	}
	return result.(model.Matrix)
}

func (v View) panel(title string) Panel {
	v.t.Helper()
	i := slices.IndexFunc(v.Panels, func(p Panel) bool { return p.Title == title && p.Type != "row" })
	if i < 0 {
		v.t.Fatalf("%s has no panel %q", v.UID, title)
	}
	return v.Panels[i]
}

// Number returns the text of a stat panel. Several values are joined by commas.
func (v View) Number(title string) string {
	v.t.Helper()
	p := v.panel(title)
	var texts []string
	for _, series := range v.Run(p.Targets[0]) {
		texts = append(texts, v.word(p.FieldConfig.Defaults, series.Values[0].Value.String()))
	}
	if len(texts) == 0 {
		return p.FieldConfig.Defaults.NoValue
	}
	return strings.Join(texts, ", ")
}

// Table returns a table's rows, in no set order.
func (v View) Table(title string) []Row {
	v.t.Helper()
	p := v.panel(title)
	var rows []model.Metric
	for i, target := range p.Targets {
		result := v.Run(target)
		for _, series := range result {
			if i == 0 {
				rows = append(rows, series.Metric)
				continue
			}
			joined := 0
			for _, row := range rows {
				if agrees(row, series.Metric, result) {
					row[model.LabelName("Value #"+target.RefID)] = model.LabelValue(series.Values[0].Value.String())
					joined++
				}
			}
			if joined != 1 {
				v.t.Fatalf("%s: %s: series %s of query %s joins %d rows", v.UID, title, series.Metric, target.RefID, joined)
			}
		}
	}
	var table []Row
	for _, fields := range rows {
		row := Row{}
		for field, value := range fields {
			column, ok := p.Columns()[string(field)]
			if !ok {
				v.t.Fatalf("%s: %s shows the stray column %s", v.UID, title, field)
			}
			row[column] = v.word(p.Field(v.t, column), string(value))
		}
		table = append(table, row)
	}
	return table
}

// agrees compares every label that the result has. Grafana reads one that a series lacks as empty.
func agrees(row, labels model.Metric, result model.Matrix) bool {
	for _, series := range result {
		for name := range series.Metric {
			if row[name] != labels[name] {
				return false
			}
		}
	}
	return true
}

// Curves returns the values of a graph or timeline by legend, oldest first.
func (v View) Curves(title string) map[string][]string {
	v.t.Helper()
	p := v.panel(title)
	curves := map[string][]string{}
	for _, target := range p.Targets {
		for _, series := range v.Run(target) {
			legend := strings.TrimSpace(legendLabel.ReplaceAllStringFunc(target.LegendFormat, func(label string) string {
				return string(series.Metric[model.LabelName(strings.Trim(label, "{}"))])
			}))
			if curves[legend] != nil {
				v.t.Fatalf("%s: %s has two curves named %q", v.UID, title, legend)
			}
			for _, point := range series.Values {
				if value := float64(point.Value); math.IsNaN(value) || math.IsInf(value, 0) {
					v.t.Fatalf("%s: %s: curve %q cannot draw %v", v.UID, title, legend, value)
				}
				curves[legend] = append(curves[legend], v.word(p.FieldConfig.Defaults, point.Value.String()))
			}
		}
	}
	return curves
}

// Read reads every panel, and returns how many rows, curves or values each shows.
func (v View) Read() map[string]int {
	v.t.Helper()
	sizes := map[string]int{}
	for _, p := range v.Panels {
		switch p.Type {
		case "row":
		case "table":
			sizes[p.Title] = len(v.Table(p.Title))
		case "stat":
			if sizes[p.Title] = len(v.Run(p.Targets[0])); sizes[p.Title] > 1 {
				v.t.Fatalf("%s: %s shows several values: %s", v.UID, p.Title, v.Number(p.Title))
			}
		default:
			sizes[p.Title] = len(v.Curves(p.Title))
		}
	}
	return sizes
}

// word applies the first value mapping that matches.
func (v View) word(field Field, value string) string {
	type result struct{ Text string }
	number, notNumber := strconv.ParseFloat(value, 64)
	for _, mapping := range field.Mappings {
		if mapping.Type == "value" {
			var words map[string]result
			must(v.t, json.Unmarshal(mapping.Options, &words))
			if word, ok := words[value]; ok {
				return word.Text
			}
			continue
		}
		var options struct {
			From, To float64
			Result   result
		}
		must(v.t, json.Unmarshal(mapping.Options, &options))
		inRange := mapping.Type == "range" && notNumber == nil && options.From <= number && number <= options.To
		if inRange || mapping.Type == "special" && math.IsNaN(number) {
			return options.Result.Text
		}
	}
	return value
}
