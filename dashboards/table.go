package dashboards

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/grafana/grafana-foundation-sdk/go/cog"
	"github.com/grafana/grafana-foundation-sdk/go/common"
	"github.com/grafana/grafana-foundation-sdk/go/dashboard"
	"github.com/grafana/grafana-foundation-sdk/go/prometheus"
	grafanatable "github.com/grafana/grafana-foundation-sdk/go/table"
	"github.com/grafana/grafana-foundation-sdk/go/units"

	"keda-backlog-exporter/collector"
	"keda-backlog-exporter/internal/workload"
)

// A table has a row for each series of one query, as of the end of the time range.
type table struct {
	frame
	// rows gives the series. Columns with a query of their own are joined to them by label.
	rows    string
	columns []column
	// sortBy is a column's title.
	sortBy     string
	descending bool
	// empty is the text of a table with no rows.
	empty string
	// drills makes each row's workload a link to its own dashboard.
	drills bool
}

// A column shows a label, or else a query's value.
type column struct {
	title       string
	label, expr string
	look        look
	// width is in pixels, and is left to Grafana if zero.
	width int
	// prose wraps.
	prose bool
}

// noneReported does not claim that there are none: the exporter may be down.
const noneReported = "none reported"

const (
	clusterColumn   = "Cluster"
	namespaceColumn = "Namespace"
	workloadColumn  = "Workload"
	boardColumn     = "Dashboard"
	boardLabel      = "dashboard"
)

func (q queries) workloadColumns(more ...column) []column {
	return append([]column{
		{title: clusterColumn, label: q.cluster},
		{title: namespaceColumn, label: collector.LabelNamespace},
		{title: workloadColumn, label: collector.LabelWorkload},
		{title: "Kind", label: collector.LabelKind},
	}, more...)
}

func (t table) builder(height uint32) cog.Builder[dashboard.Panel] {
	builder := framed(grafanatable.NewPanelBuilder(), t.frame, height, units.Number).
		NoValue(cmp.Or(t.empty, noData)).Thresholds(look{}.thresholdsBuilder()).
		Footer(common.NewTableFooterOptionsBuilder().Show(false).Reducer([]string{})).
		ShowHeader(true).CellHeight(common.TableCellHeightSm).MinWidth(80).Filterable(t.drills)
	if t.sortBy != "" {
		builder.SortBy([]cog.Builder[common.TableSortByFieldState]{
			common.NewTableSortByFieldStateBuilder().DisplayName(t.sortBy).Desc(t.descending),
		})
	}

	exprs, columns := []string{t.rows}, t.columns
	if t.drills {
		exprs[0] = withBoardLabel(t.rows)
		columns = append(slices.Clone(columns), column{title: boardColumn, label: boardLabel})
		builder.OverrideByName(boardColumn, []dashboard.DynamicConfigValue{property("custom.hidden", true)})
	}
	places, titles := map[string]int{}, map[string]string{}
	for place, c := range columns {
		field := c.label
		if c.expr != "" {
			field = "Value #" + refID(len(exprs))
			// Every query yields every row and no other, so a missing value is a cell that says so.
			exprs = append(exprs, fmt.Sprintf("(%[1]s) and (%[2]s) or (%[2]s) * NaN", c.expr, t.rows))
		}
		places[field], titles[field] = place, c.title
		properties := c.properties()
		if t.drills && c.title == workloadColumn {
			properties = append(properties, property("links", []dashboard.DashboardLink{drillDown}))
		}
		builder.OverrideByName(c.title, properties)
	}
	for i, expr := range exprs {
		builder.WithTarget(target(i, expr).Instant().Format(prometheus.PromQueryFormatTable))
	}

	// Grafana names the value of a lone query Value, and else adds the query's id.
	excluded := map[string]bool{"Time": true, "Value": true, "Value #" + refID(0): true}
	if len(exprs) > 1 {
		builder.WithTransformation(dashboard.DataTransformerConfig{Id: "merge", Options: struct{}{}})
	}
	return builder.WithTransformation(dashboard.DataTransformerConfig{Id: "organize", Options: map[string]any{
		"excludeByName": excluded, "indexByName": places, "renameByName": titles,
	}})
}

func (c column) properties() []dashboard.DynamicConfigValue {
	// A label that a row lacks is blank, whatever the table says when it has no rows.
	properties := []dashboard.DynamicConfigValue{property("noValue", "")}
	if c.width > 0 {
		properties = append(properties, property("custom.width", c.width))
	}
	if c.look.unit == "" {
		return properties
	}
	cell := map[string]any{"type": common.TableCellDisplayModeColorText}
	if c.prose {
		cell = map[string]any{"type": common.TableCellDisplayModeAuto, "wrapText": true}
		// Versions that cannot wrap show the whole text on request.
		properties = append(properties, property("custom.inspect", true))
	}
	return append(properties, property("unit", c.look.unit), property("mappings", c.look.allMappings()),
		property("thresholds", c.look.thresholds()), property("custom.cellOptions", cell))
}

func withBoardLabel(expr string) string {
	const relabel = `label_replace(%s, %q, %q, %q, %q)`
	expr = fmt.Sprintf(relabel, expr, boardLabel, ScaledJobUID, collector.LabelKind, ".*")
	return fmt.Sprintf(relabel, expr, boardLabel, ScaledObjectUID, collector.LabelKind, workload.ScaledObject)
}

var drillDown = dashboard.DashboardLink{
	Title: "Open this workload", Type: dashboard.DashboardLinkTypeLink, Tags: []string{},
	Url: new(fmt.Sprintf("/d/%s?${__url_time_range}&${datasource:queryparam}&${job:queryparam}&var-cluster=%s&var-namespace=%s&var-workload=%s",
		cellOf(boardColumn), cellOf(clusterColumn), cellOf(namespaceColumn), cellOf(workloadColumn))),
}

func cellOf(title string) string { return "${__data.fields." + title + "}" }
