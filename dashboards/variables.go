package dashboards

import (
	"fmt"

	"github.com/grafana/grafana-foundation-sdk/go/dashboard"

	"keda-backlog-exporter/collector"
)

// A variable lets the reader choose among the values of a label.
type variable struct {
	name, title, label string
	// from is a metric that has the label.
	from *collector.Metric
	many bool
	// optional means that series may lack the label.
	optional bool
}

func (b board) variables(options Options) []variable {
	from := collector.Verdict
	if b.reach == exporters {
		from = collector.SourceUp
	}
	many := b.reach != oneWorkload
	variables := []variable{
		{name: "job", title: "Job", label: "job", from: from, many: true},
		{name: "cluster", title: "Cluster", label: options.ClusterLabel, from: from, many: many, optional: true},
	}
	// Only the exporter's own board chooses instances: the others merge the replicas.
	if b.reach == exporters {
		return append(variables, variable{name: "instance", title: "Instance", label: "instance", from: from, many: true})
	}
	return append(variables,
		variable{name: "namespace", title: "Namespace", label: collector.LabelNamespace, from: from, many: many},
		variable{name: "workload", title: "Workload", label: collector.LabelWorkload, from: from, many: many})
}

// matcher applies the choice. With no cluster label a single choice is empty, which matches a missing label.
func (v variable) matcher() string {
	if v.many {
		return fmt.Sprintf(`%s=~"$%s"`, v.label, v.name)
	}
	return fmt.Sprintf(`%s="$%s"`, v.label, v.name)
}

func (v variable) builder(q queries) *dashboard.QueryVariableBuilder {
	query := fmt.Sprintf("label_values(%s, %s)", q.series(v.from.Name), v.label)
	builder := dashboard.NewQueryVariableBuilder(v.name).Label(v.title).Datasource(datasource).
		Query(dashboard.StringOrMap{String: &query}).Definition(query).
		Refresh(dashboard.VariableRefreshOnTimeRangeChanged).Sort(dashboard.VariableSortAlphabeticalAsc)
	if !v.many {
		return builder
	}
	all := ".+"
	if v.optional {
		all = ".*"
	}
	return builder.Multi(true).IncludeAll(true).AllValue(all).Current(dashboard.VariableOption{
		Text:  dashboard.StringOrArrayOfString{String: new("All")},
		Value: dashboard.StringOrArrayOfString{String: new("$__all")},
	})
}
