// Package dashboardtest stands in for Grafana in tests. It reads the generated
// JSON, fills in variables, runs the queries on a Prometheus, and words the
// results as the panels' settings ask. It draws nothing.
package dashboardtest

import (
	"encoding/json"
	"testing"

	"keda-backlog-exporter/dashboards"
)

// A Dashboard is the part of the classic schema that the tests look at.
type Dashboard struct {
	UID, Title, Description string
	Editable                bool
	Panels                  []Panel
	Links                   []Link
	Templating              struct{ List []Variable }
	Annotations             struct{ List []Target }
}

// A Link leads to another dashboard.
type Link struct {
	URL      string
	KeepTime bool
}

// A Variable is a choice at the top of a dashboard.
type Variable struct {
	Name, Label, Type, Query, AllValue string
	Multi, IncludeAll                  bool
	Refresh                            int
	Datasource                         Datasource
}

// A Datasource refers to one.
type Datasource struct{ Type, UID string }

// A Target is a query.
type Target struct {
	RefID, Expr, Format, LegendFormat string
	Instant                           bool
	Datasource                        Datasource
}

// A Panel is a panel or a row's heading.
type Panel struct {
	ID                       int
	Type, Title, Description string
	Datasource               Datasource
	GridPos                  struct{ X, Y, W, H int }
	Targets                  []Target
	Options                  struct {
		SortBy []struct{ DisplayName string }
	}
	Transformations []struct {
		ID      string
		Options struct{ RenameByName map[string]string }
	}
	FieldConfig struct {
		Defaults  Field
		Overrides []struct {
			Matcher    struct{ ID, Options string }
			Properties []struct {
				ID    string
				Value json.RawMessage
			}
		}
	}
}

// A Field is how a value is shown.
type Field struct {
	Unit, NoValue string
	Links         []Link
	Thresholds    struct{ Steps []struct{ Color string } }
	Mappings      []struct {
		Type    string
		Options json.RawMessage
	}
}

// Load generates the dashboards and returns them by UID.
func Load(t testing.TB, options dashboards.Options) map[string]Dashboard {
	t.Helper()
	files, err := dashboards.Files(options)
	must(t, err)
	loaded := map[string]Dashboard{}
	for _, text := range files {
		var d Dashboard
		must(t, json.Unmarshal(text, &d))
		loaded[d.UID] = d
	}
	return loaded
}

// Columns maps the fields that a table shows to their titles.
func (p Panel) Columns() map[string]string {
	if len(p.Transformations) == 0 {
		return nil
	}
	return p.Transformations[len(p.Transformations)-1].Options.RenameByName
}

// Field returns the settings of a column, or of a curve by its query's id: the panel's, with overrides.
func (p Panel) Field(t testing.TB, name string) Field {
	t.Helper()
	var field Field
	convert(t, p.FieldConfig.Defaults, &field)
	for _, override := range p.FieldConfig.Overrides {
		if override.Matcher.Options != name {
			continue
		}
		for _, property := range override.Properties {
			convert(t, map[string]any{property.ID: property.Value}, &field)
		}
	}
	return field
}

func convert(t testing.TB, from, to any) {
	t.Helper()
	text, err := json.Marshal(from)
	must(t, err)
	must(t, json.Unmarshal(text, to))
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
