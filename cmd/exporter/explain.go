package main

import (
	"context"
	"fmt"
	"slices"

	"github.com/alecthomas/kingpin/v2"

	"keda-backlog-exporter/internal/assess"
	"keda-backlog-exporter/internal/report"
)

func addExplain(app *kingpin.Application, g *globals) command {
	clause := app.Command("explain", "Say why one workload is or is not keeping up, and what to do."+exitCodesHelp)
	v := addViewFlags(clause, g)
	reference := clause.Arg("[KIND/]NAME", "The workload. KIND is scaledjob (sj), scaledobject (so) or containerappjob. NAMESPACE/NAME works too.").Required().Strings()
	return command{clause, func(ctx context.Context) error {
		if err := v.name(*reference); err != nil {
			return err
		}
		if err := v.prepare(); err != nil {
			return err
		}
		fleet, err := v.one(ctx)
		if err != nil {
			return err
		}
		state := report.StateOf(fleet.Workloads[0].Verdict.Class)
		return v.finish(fleet, state, func(t report.Terminal) error { return t.Explain(fleet, v.origin) })
	}}
}

// name narrows the query to the workload that the arguments name.
func (v *view) name(reference []string) error {
	key, err := report.ParseReference(reference)
	v.query.Kind, v.query.Name = key.Kind, key.Name
	if err != nil || key.Namespace == "" {
		return err
	}
	if given := v.g.engine.Namespaces; len(given) > 0 && !slices.Contains(given, key.Namespace) {
		return fmt.Errorf("%q is neither the namespace given with -n nor a kind; use scaledjob (sj), scaledobject (so) or containerappjob", key.Namespace)
	}
	v.g.engine.Namespaces, v.allNamespaces = []string{key.Namespace}, false
	return nil
}

func (v *view) one(ctx context.Context) (*assess.Fleet, error) {
	if v.client != nil {
		return v.client.One(ctx, v.query)
	}
	fleet, err := v.look(ctx)
	if err != nil {
		return nil, err
	}
	return v.query.One(fleet)
}
