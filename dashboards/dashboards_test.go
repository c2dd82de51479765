package dashboards_test

import (
	"bytes"
	"errors"
	"image"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/grafana/grafana-foundation-sdk/go/cog"
	"github.com/grafana/grafana-foundation-sdk/go/cog/plugins"
	"github.com/grafana/grafana-foundation-sdk/go/dashboard"

	"keda-backlog-exporter/collector"
	"keda-backlog-exporter/dashboards"
	"keda-backlog-exporter/dashboards/dashboardtest"
	"keda-backlog-exporter/internal/assess"
)

type (
	board = dashboardtest.Dashboard
	panel = dashboardtest.Panel
)

func eachBoard(t *testing.T, options dashboards.Options, check func(*testing.T, board)) {
	for uid, d := range dashboardtest.Load(t, options) {
		t.Run(uid, func(t *testing.T) { check(t, d) })
	}
}

func eachPanel(t *testing.T, check func(*testing.T, panel)) {
	eachBoard(t, dashboards.Options{}, func(t *testing.T, d board) {
		for _, p := range d.Panels {
			if p.Type != "row" {
				t.Run(p.Title, func(t *testing.T) { check(t, p) })
			}
		}
	})
}

func targetsOf(d board) []dashboardtest.Target {
	targets := slices.Clone(d.Annotations.List)
	for _, p := range d.Panels {
		targets = append(targets, p.Targets...)
	}
	return targets
}

// fieldsOf returns the panel's default settings and each of its overridden ones.
func fieldsOf(t *testing.T, p panel) []dashboardtest.Field {
	fields := []dashboardtest.Field{p.FieldConfig.Defaults}
	for _, override := range p.FieldConfig.Overrides {
		fields = append(fields, p.Field(t, override.Matcher.Options))
	}
	return fields
}

var (
	selectors   = regexp.MustCompile(`(\w+\()?(\w+)\{([^}]*)\}(\[[^\]]*\])?`)
	theVariable = dashboardtest.Datasource{Type: "prometheus", UID: "${datasource}"}
)

func TestFilesAreStableAndFitTheSchema(t *testing.T) {
	plugins.RegisterDefaultPlugins()
	files, err := dashboards.Files(dashboards.Options{})
	again, _ := dashboards.Files(dashboards.Options{})
	if err != nil || len(files) != 5 || !maps.EqualFunc(files, again, bytes.Equal) {
		t.Fatalf("got %d files and error %v; want the same five each time", len(files), err)
	}
	for name, text := range files {
		var d dashboard.Dashboard //nolint:staticcheck // The classic schema is what ships.
		// The SDK reports success as an empty list of errors.
		var faults cog.BuildErrors
		if err := d.UnmarshalJSONStrict(text); err != nil && (!errors.As(err, &faults) || len(faults) > 0) {
			t.Errorf("%s: %v", name, err)
		}
		if name != *d.Uid+".json" || len(*d.Uid) > 40 {
			t.Errorf("%s has the UID %q", name, *d.Uid)
		}
	}
}

func TestVariables(t *testing.T) {
	eachBoard(t, dashboards.Options{}, func(t *testing.T, d board) {
		if d.Editable || d.Description == "" {
			t.Error("the dashboard must be read-only and say what it is for")
		}
		first, rest := d.Templating.List[0], d.Templating.List[1:]
		if first.Name != "datasource" || first.Label != "Data source" || first.Type != "datasource" || first.Query != "prometheus" {
			t.Errorf("the first variable is %+v", first)
		}
		if job := rest[0]; job.Name != "job" || !job.Multi || job.AllValue != ".+" {
			t.Errorf("the second variable is %+v", job)
		}
		for i, v := range rest {
			const onTimeRangeChange = 2
			if v.Refresh != onTimeRangeChange || v.Datasource != theVariable || v.Multi != v.IncludeAll {
				t.Errorf("variable %+v", v)
			}
			for j, other := range rest {
				if uses := strings.Contains(v.Query, `"$`+other.Name+`"`); uses != (j < i) {
					t.Errorf("%s must depend on exactly the variables before it: %s", v.Name, v.Query)
				}
			}
		}
	})
}

func TestEverySelectorHonoursTheOptionsAndVariables(t *testing.T) {
	eachBoard(t, dashboards.Options{Selector: `env="prod"`, ClusterLabel: "site"}, func(t *testing.T, d board) {
		want := []string{`env="prod"`}
		for _, v := range d.Templating.List[1:] {
			want = append(want, map[bool]string{true: `=~"$`, false: `="$`}[v.Multi]+v.Name+`"`)
		}
		for _, target := range targetsOf(d) {
			if strings.Contains(strings.ReplaceAll(target.Expr, "$cluster", "")+target.LegendFormat, "cluster") {
				t.Errorf("the default cluster label remains in %s", target.Expr)
			}
			if strings.Contains(selectors.ReplaceAllString(target.Expr, ""), "keda_backlog_") {
				t.Errorf("a metric has no selector in %s", target.Expr)
			}
			for _, selector := range selectors.FindAllString(target.Expr, -1) {
				for _, matcher := range want {
					if !strings.Contains(selector, matcher) {
						t.Errorf("%s lacks %s", selector, matcher)
					}
				}
			}
		}
	})
}

func TestMetricsExistAndCountersAreRated(t *testing.T) {
	types := map[string]collector.Type{
		"up": collector.Gauge, "scrape_duration_seconds": collector.Gauge, "scrape_samples_scraped": collector.Gauge,
		"process_resident_memory_bytes": collector.Gauge, "process_cpu_seconds_total": collector.Counter,
		"keda_backlog_exporter_build_info": collector.Gauge,
	}
	for _, metric := range collector.Catalogue {
		types[metric.Name] = metric.Type
		if metric.Type == collector.Histogram {
			for _, suffix := range []string{"_bucket", "_sum", "_count"} {
				types[metric.Name+suffix] = collector.Counter
			}
		}
	}
	eachBoard(t, dashboards.Options{}, func(t *testing.T, d board) {
		for _, target := range targetsOf(d) {
			for _, match := range selectors.FindAllStringSubmatch(target.Expr, -1) {
				function, name, span := match[1], match[2], match[4]
				rated := function == "rate(" && span == "[$__rate_interval]"
				if kind, ok := types[name]; !ok || rated != (kind != collector.Gauge) {
					t.Errorf("%s is of type %q", match[0], kind)
				}
			}
		}
	})
}

func TestPanelsAreComplete(t *testing.T) {
	units := []string{"none", "short", "s", "suffix:/s", "reqps", "bytes", "percentunit"}
	eachPanel(t, func(t *testing.T, p panel) {
		if p.Title == "" || p.Description == "" || len(p.Targets) == 0 || p.Datasource != theVariable {
			t.Errorf("incomplete: %+v", p)
		}
		for _, field := range fieldsOf(t, p) {
			if !slices.Contains(units, field.Unit) {
				t.Errorf("unknown unit %q", field.Unit)
			}
		}
		var names []string
		for _, target := range p.Targets {
			present := p.Type == "stat" || p.Type == "table"
			if target.RefID == "" || slices.Contains(names, target.RefID) || target.Datasource != theVariable ||
				target.Instant != present || (target.Format == "table") != (p.Type == "table") || !present && target.LegendFormat == "" {
				t.Errorf("query %+v", target)
			}
			names = append(names, target.RefID)
		}
		names = slices.AppendSeq(names, maps.Values(p.Columns()))
		for _, override := range p.FieldConfig.Overrides {
			if !slices.Contains(names, override.Matcher.Options) {
				t.Errorf("an override is for %q, which the panel lacks", override.Matcher.Options)
			}
		}
		for _, order := range p.Options.SortBy {
			if !slices.Contains(names, order.DisplayName) {
				t.Errorf("sorted by %q, which the panel lacks", order.DisplayName)
			}
		}
		for _, transformation := range p.Transformations {
			if transformation.ID != "merge" && transformation.ID != "organize" {
				t.Errorf("compare %q with a published dashboard, then allow it here", transformation.ID)
			}
		}
	})
}

func TestMissingDataIsNeitherZeroNorGreen(t *testing.T) {
	madeUpZero := regexp.MustCompile(`vector\(|absent\(`)
	eachPanel(t, func(t *testing.T, p panel) {
		if text := p.FieldConfig.Defaults.NoValue; text != "no data" && text != "none reported" {
			t.Errorf("an empty panel says %q", text)
		}
		for _, field := range fieldsOf(t, p) {
			// Without thresholds of its own, a number gets Grafana's, which start at green.
			if steps := field.Thresholds.Steps; (p.Type == "stat" || p.Type == "table") && (len(steps) == 0 || steps[0].Color != "text") {
				t.Errorf("the thresholds are %v", steps)
			}
		}
		for _, target := range p.Targets {
			if madeUpZero.MatchString(target.Expr) {
				t.Errorf("%s makes a value up", target.Expr)
			}
		}
	})
}

func TestLayoutFillsTheGridWithoutOverlap(t *testing.T) {
	eachBoard(t, dashboards.Options{}, func(t *testing.T, d board) {
		var places []image.Rectangle
		var grid image.Rectangle
		area, titles := 0, map[string]bool{}
		for i, p := range d.Panels {
			place := image.Rect(p.GridPos.X, p.GridPos.Y, p.GridPos.X+p.GridPos.W, p.GridPos.Y+p.GridPos.H)
			if p.ID != i+1 || titles[p.Title] || slices.ContainsFunc(places, place.Overlaps) {
				t.Errorf("panel %d %q at %v repeats an id, a title or a place", p.ID, p.Title, place)
			}
			titles[p.Title] = true
			places, grid, area = append(places, place), grid.Union(place), area+place.Dx()*place.Dy()
		}
		if grid.Min != (image.Point{}) || grid.Dx() != 24 || area != grid.Dx()*grid.Dy() {
			t.Errorf("the panels cover %d cells of %v", area, grid)
		}
	})
}

func TestTheFirstScreenAnswersTheQuestion(t *testing.T) {
	// A laptop's browser shows about this many rows of the grid.
	const firstScreen = 19
	ofWorkload := []string{"Verdict", "What to do", "Backlog against throughput", "Drain time", "Slots under the ceiling", "Dead letters"}
	want := map[string][]string{
		dashboards.FleetUID:     {"Not keeping up", "Unknown", "Workloads, worst first", "Dead letters"},
		dashboards.ScaledJobUID: ofWorkload, dashboards.ScaledObjectUID: ofWorkload,
		dashboards.DeadLettersUID: {"Dead letters", "New dead letters", "Workloads not covered", "Dead letters by workload"},
		dashboards.ExporterUID:    {"Exporters up", "Sources"},
	}
	eachBoard(t, dashboards.Options{}, func(t *testing.T, d board) {
		for _, title := range want[d.UID] {
			if !slices.ContainsFunc(d.Panels, func(p panel) bool { return p.Title == title && p.GridPos.Y+p.GridPos.H <= firstScreen }) {
				t.Errorf("%q is not on the first screen", title)
			}
		}
	})
}

func TestLinksLeadToVariablesThatExist(t *testing.T) {
	all := dashboardtest.Load(t, dashboards.Options{})
	passed := regexp.MustCompile(`\$\{(\w+):queryparam\}|var-(\w+)=`)
	cells := regexp.MustCompile(`\$\{__data\.fields\.(\w+)\}`)
	check := func(t *testing.T, url string, boards ...board) {
		for _, match := range passed.FindAllStringSubmatch(url, -1) {
			for _, d := range boards {
				if !slices.ContainsFunc(d.Templating.List, func(v dashboardtest.Variable) bool { return v.Name == match[1]+match[2] }) {
					t.Errorf("%s passes %s, which %q lacks", url, match[0], d.UID)
				}
			}
		}
	}
	drillDowns := 0
	eachBoard(t, dashboards.Options{}, func(t *testing.T, d board) {
		if len(d.Links) != len(all)-1 {
			t.Errorf("%d links, want one to each other dashboard", len(d.Links))
		}
		for _, link := range d.Links {
			path, _, _ := strings.Cut(link.URL, "?")
			check(t, link.URL, d, all[strings.TrimPrefix(path, "/d/")])
			if !link.KeepTime {
				t.Errorf("%s drops the time range", link.URL)
			}
		}
		for _, p := range d.Panels {
			for _, link := range p.Field(t, "Workload").Links {
				drillDowns++
				check(t, link.URL, all[dashboards.ScaledJobUID], all[dashboards.ScaledObjectUID])
				for _, cell := range cells.FindAllStringSubmatch(link.URL, -1) {
					if !slices.Contains(slices.Collect(maps.Values(p.Columns())), cell[1]) || !strings.Contains(link.URL, "${__url_time_range}") {
						t.Errorf("%s: %s needs the column %s and the time range", p.Title, link.URL, cell[1])
					}
				}
			}
		}
	})
	if drillDowns == 0 {
		t.Error("no table leads to a workload")
	}
}

func TestOnlyWellVerdictsAreGreen(t *testing.T) {
	panels := dashboardtest.Load(t, dashboards.Options{})[dashboards.ScaledJobUID].Panels
	words := strings.Join(strings.Fields(string(panels[0].FieldConfig.Defaults.Mappings[0].Options)), "")
	for _, verdict := range assess.Verdicts {
		colour := regexp.MustCompile(`"text":"` + string(verdict.Reason) + `","color":"([^"]+)"`).FindStringSubmatch(words)
		well := verdict.Reason == assess.Healthy || verdict.Reason == assess.Idle
		if colour == nil || (colour[1] == "green") != well {
			t.Errorf("%s has the colour %v", verdict.Reason, colour)
		}
	}
}
