package dashboards

import (
	"fmt"
	"slices"
	"strings"

	"github.com/grafana/grafana-foundation-sdk/go/common"
	"github.com/grafana/grafana-foundation-sdk/go/dashboard"

	"keda-backlog-exporter/collector"
	"keda-backlog-exporter/internal/workload"
)

// A board is one dashboard: the question that it answers, what it can be narrowed to, and its panels.
type board struct {
	uid, name, question string
	reach               reach
	// kinds are those that a board of one workload shows.
	kinds []workload.Kind
	lines func(queries) []line
}

// reach is how much a board shows at once.
type reach int

const (
	exporters reach = iota
	manyWorkloads
	oneWorkload
)

var boards = []board{
	{FleetUID, "Fleet", "Which workloads are not keeping up?", manyWorkloads, nil, fleetLines},
	{ScaledJobUID, "ScaledJob", "Is this ScaledJob keeping up, and if not, why?", oneWorkload,
		[]workload.Kind{workload.ScaledJob, workload.ContainerAppJob}, scaledJobLines},
	{ScaledObjectUID, "ScaledObject", "Is this ScaledObject keeping up, and if not, why?", oneWorkload,
		[]workload.Kind{workload.ScaledObject}, scaledObjectLines},
	{DeadLettersUID, "Dead letters", "Which messages were given up on, and by whom?", manyWorkloads, nil, deadLetterLines},
	{ExporterUID, "Exporter", "Can the other dashboards be trusted?", exporters, nil, exporterLines},
}

// A line is panels side by side, whose widths add up to the grid's 24 columns.
type line struct {
	// heading, if set, opens a section above the line.
	heading string
	height  uint32
	panels  []panel
}

var datasource = common.DataSourceRef{Type: new("prometheus"), Uid: new("${datasource}")}

//nolint:staticcheck // The classic schema is deprecated, but is the only one that Grafana 10 to 13 all load.
func (b board) build(options Options) (dashboard.Dashboard, error) {
	builder := dashboard.NewDashboardBuilder("KEDA backlog / "+b.name).
		Uid(b.uid).Description(b.question).Tags([]string{"keda-backlog"}).
		Readonly().Refresh("1m").Time("now-1h", "now").Tooltip(dashboard.DashboardCursorSyncCrosshair).
		WithVariable(dashboard.NewDatasourceVariableBuilder("datasource").Label("Data source").Type("prometheus"))

	q := queries{cluster: options.ClusterLabel}
	if options.Selector != "" {
		q.matchers = []string{options.Selector}
	}
	if len(b.kinds) > 0 {
		q.matchers = append(q.matchers, oneOf(collector.LabelKind, b.kinds))
	}
	// Each variable offers only what the ones before it leave.
	for _, v := range b.variables(options) {
		builder.WithVariable(v.builder(q))
		q.matchers = append(q.matchers, v.matcher())
	}
	for _, other := range boards {
		if other.uid != b.uid {
			builder.Link(dashboard.NewDashboardLinkBuilder(other.name).Type(dashboard.DashboardLinkTypeLink).
				Icon("dashboard").Tooltip(other.question).Url(b.urlOf(other, options)).KeepTime(true))
		}
	}
	if b.reach == oneWorkload {
		builder.Annotation(rolloutMarkers(q))
	}
	for _, l := range b.lines(q) {
		if l.heading != "" {
			builder.WithRow(dashboard.NewRowBuilder(l.heading))
		}
		for _, p := range l.panels {
			builder.WithPanel(p.builder(l.height))
		}
	}

	built, err := builder.Build()
	finish(&built)
	return built, err
}

// finish sets what the SDK's builders cannot.
func finish(built *dashboard.Dashboard) { //nolint:staticcheck // As in build.
	built.Templating.List[0].Refresh = new(dashboard.VariableRefreshOnDashboardLoad)
	// By default the builders fold these away into a menu.
	for i := range built.Links {
		built.Links[i].Placement = nil
	}
	for i := range built.Annotations.List {
		built.Annotations.List[i].Placement = nil
	}
	id := uint32(0)
	for _, item := range built.Panels {
		id++
		if item.Panel != nil {
			item.Panel.Id = new(id)
		} else {
			item.RowPanel.Id, item.RowPanel.Panels = id, []dashboard.Panel{}
		}
	}
}

// urlOf links to another board, and passes on each choice that fits there.
func (b board) urlOf(other board, options Options) string {
	params := []string{"${datasource:queryparam}"}
	for _, from := range b.variables(options) {
		fits := slices.ContainsFunc(other.variables(options), func(to variable) bool {
			return to.name == from.name && (to.many || !from.many)
		})
		// A workload's name means nothing on the board of another kind, and would hide the rest of the fleet.
		if fits && from.name != "workload" {
			params = append(params, "${"+from.name+":queryparam}")
		}
	}
	return "/d/" + other.uid + "?" + strings.Join(params, "&")
}

func rolloutMarkers(q queries) *dashboard.AnnotationQueryBuilder {
	return dashboard.NewAnnotationQueryBuilder().Name("Rollouts").Datasource(datasource).IconColor(purple).
		Expr(fmt.Sprintf("%s * 1000 > $__from < $__to", q.gauge(collector.LastRollout))).
		UseValueForTime(true).Step("1m").TitleFormat("Rollout").TextFormat("{{" + collector.LabelWorkload + "}}")
}
