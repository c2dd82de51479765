package dashboards

import (
	"github.com/grafana/grafana-foundation-sdk/go/cog"
	"github.com/grafana/grafana-foundation-sdk/go/cog/variants"
	"github.com/grafana/grafana-foundation-sdk/go/common"
	"github.com/grafana/grafana-foundation-sdk/go/dashboard"
	"github.com/grafana/grafana-foundation-sdk/go/prometheus"
	"github.com/grafana/grafana-foundation-sdk/go/stat"
	"github.com/grafana/grafana-foundation-sdk/go/statetimeline"
	"github.com/grafana/grafana-foundation-sdk/go/timeseries"
)

type panel interface {
	builder(height uint32) cog.Builder[dashboard.Panel]
}

// A frame is what every panel has.
type frame struct {
	width       uint32
	title, help string
}

// framer is the methods that the SDK's panel builders share.
type framer[B any] interface {
	Title(string) B
	Description(string) B
	Datasource(common.DataSourceRef) B
	Span(uint32) B
	Height(uint32) B
	Unit(string) B
	NoValue(string) B
}

func framed[B framer[B]](builder B, f frame, height uint32, unit string) B {
	return builder.Title(f.title).Description(f.help).Datasource(datasource).Span(f.width).Height(height).Unit(unit).NoValue(noData)
}

func refID(index int) string { return string(rune('A' + index)) }

func target(index int, expr string) *prometheus.DataqueryBuilder {
	return prometheus.NewDataqueryBuilder().Datasource(datasource).RefId(refID(index)).Expr(expr)
}

func property(id string, value any) dashboard.DynamicConfigValue {
	return dashboard.DynamicConfigValue{Id: id, Value: value}
}

// A number is one value as of the end of the time range, so an old reading never passes for a new one.
type number struct {
	frame
	expr string
	look look
}

func (n number) builder(height uint32) cog.Builder[dashboard.Panel] {
	return framed(stat.NewPanelBuilder(), n.frame, height, n.look.unit).
		WithTarget(target(0, n.expr).Instant()).
		ReduceOptions(common.NewReduceDataOptionsBuilder().Calcs([]string{"last"})).
		Mappings(n.look.allMappings()).Thresholds(n.look.thresholdsBuilder()).
		ColorScheme(dashboard.NewFieldColorBuilder().Mode(dashboard.FieldColorModeIdThresholds)).
		ColorMode(common.BigValueColorModeValue).GraphMode(common.BigValueGraphModeNone).
		TextMode(common.BigValueTextModeValue).Orientation(common.VizOrientationAuto)
}

// A timeline shows states over time, a row for each series.
type timeline struct {
	frame
	expr, legend string
	look         look
}

func (t timeline) builder(height uint32) cog.Builder[dashboard.Panel] {
	builder := statetimeline.NewPanelBuilder().PerPage(float64(height))
	// A low panel holds a row or two, and has no room for a pager.
	if height < 8 {
		builder.DisablePagination()
	}
	return framed(builder, t.frame, height, t.look.unit).
		WithTarget(target(0, t.expr).Range().LegendFormat(t.legend)).
		Mappings(t.look.mappings).
		// In threshold mode the panel would merge values by threshold and ignore their words.
		ColorScheme(dashboard.NewFieldColorBuilder().Mode(dashboard.FieldColorModeIdFixed).FixedColor(grey)).
		MergeValues(true).ShowValue(common.VisibilityModeAuto).NeverSpanNulls().FillOpacity(80).
		Legend(common.NewVizLegendOptionsBuilder().ShowLegend(false).DisplayMode(common.LegendDisplayModeList).Placement(common.LegendPlacementBottom)).
		Tooltip(common.NewVizTooltipOptionsBuilder().Mode(common.TooltipDisplayModeSingle).Sort(common.SortOrderNone))
}

// A graph draws curves over time, with a gap wherever a value is unknown.
type graph struct {
	frame
	unit   string
	curves []curve
}

// A curve is one query of a graph.
type curve struct {
	expr, legend string
	// colour is left to Grafana if empty.
	colour string
	style  []dashboard.DynamicConfigValue
}

// The styles of a curve.
var (
	// stacked is for the parts of a whole.
	stacked = []dashboard.DynamicConfigValue{
		property("custom.stacking", common.StackingConfig{Mode: new(common.StackingModeNormal), Group: new("A")}),
		property("custom.fillOpacity", 50),
	}
	filled = []dashboard.DynamicConfigValue{property("custom.fillOpacity", 15)}
	// dashed is for a limit or a goal.
	dashed = []dashboard.DynamicConfigValue{
		property("custom.lineStyle", common.LineStyle{Fill: new(common.LineStyleFillDash), Dash: []float64{10, 10}}),
	}
	rateOnRight = []dashboard.DynamicConfigValue{
		property("custom.axisPlacement", common.AxisPlacementRight), property("unit", perSecond.unit),
	}
)

func (g graph) builder(height uint32) cog.Builder[dashboard.Panel] {
	builder := framed(timeseries.NewPanelBuilder(), g.frame, height, g.unit).
		ColorScheme(dashboard.NewFieldColorBuilder().Mode(dashboard.FieldColorModeIdPaletteClassic)).
		AxisSoftMin(0).LineWidth(2).ShowPoints(common.VisibilityModeAuto).SpanNulls(common.BoolOrFloat64{Bool: new(false)}).
		Legend(common.NewVizLegendOptionsBuilder().ShowLegend(true).DisplayMode(common.LegendDisplayModeList).Placement(common.LegendPlacementBottom)).
		Tooltip(common.NewVizTooltipOptionsBuilder().Mode(common.TooltipDisplayModeMulti).Sort(common.SortOrderDescending))
	var targets []cog.Builder[variants.Dataquery]
	for i, c := range g.curves {
		targets = append(targets, target(i, c.expr).Range().LegendFormat(c.legend))
		properties := append([]dashboard.DynamicConfigValue{}, c.style...)
		if c.colour != "" {
			properties = append(properties, property("color", dashboard.FieldColor{Mode: dashboard.FieldColorModeIdFixed, FixedColor: &c.colour}))
		}
		if len(properties) > 0 {
			builder.OverrideByQuery(refID(i), properties)
		}
	}
	return builder.Targets(targets)
}
