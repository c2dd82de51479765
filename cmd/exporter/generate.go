package main

import (
	"context"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"time"

	"github.com/alecthomas/kingpin/v2"
	"github.com/prometheus/common/model"

	"keda-backlog-exporter/alerts"
	"keda-backlog-exporter/internal/generate"
)

func addGenerate(app *kingpin.Application) command {
	o := alerts.Defaults()
	clause := app.Command("generate", "Write the Prometheus rules, Grafana dashboards and an Alertmanager example, fitted to your monitoring. "+
		`Here --selector is PromQL matchers that pick the exporter's scrape targets, such as job="keda-backlog-exporter".`)
	dir := clause.Flag("output-dir", "Directory to write to. Files of the same name are replaced.").PlaceHolder("DIR").Required().String()
	clause.Flag("cluster-label", "Label that tells clusters apart in a shared store.").Default(o.ClusterLabel).StringVar(&o.ClusterLabel)
	teams := clause.Flag("team-label", "Label of keda_backlog_workload_info to copy to alerts. Repeatable.").Default(o.TeamLabels...).Strings()
	clause.Flag("links.exporter", "Address at which people reach the exporter, for links to its status page and runbooks.").PlaceHolder("URL").StringVar(&o.ExporterURL)
	clause.Flag("links.runbooks", "Address of your own copy of the runbooks.").PlaceHolder("URL").StringVar(&o.RunbookURL)
	clause.Flag("links.grafana", "Address of the Grafana that has the dashboards.").PlaceHolder("URL").StringVar(&o.GrafanaURL)
	clause.Flag("dead-letter-threshold", "Rise in a dead-letter queue that pages.").Default(fmt.Sprint(o.DeadLetters)).UintVar(&o.DeadLetters)
	clause.Flag("stuck-share", "Stuck slots page when they are more than this share of the started ones.").Default(fmt.Sprint(o.StuckShare)).Float64Var(&o.StuckShare)
	clause.Flag("recent", "How long a dead letter or an interrupted Job counts as new.").Default(model.Duration(o.Window).String()).SetValue((*model.Duration)(&o.Window))
	waits := clause.Flag("for", "How long an alert waits before it fires. Repeatable.").PlaceHolder("ALERT=DURATION").StringMap()
	clause.Flag("keep-firing-for", "How long an alert outlasts its cause. 0 leaves the field out, for rulers that lack it.").
		Default(model.Duration(o.KeepFiringFor).String()).SetValue((*model.Duration)(&o.KeepFiringFor))
	clause.Flag("disable", "Alert to leave out. Repeatable.").PlaceHolder("ALERT").StringsVar(&o.Disabled)
	clause.Flag("speedup", "Divide every duration by this, for tests.").Default(fmt.Sprint(o.Speedup)).UintVar(&o.Speedup)

	return command{clause, func(context.Context) error {
		o.Selector = app.GetFlag("selector").Model().String()
		o.TeamLabels, o.For = *teams, map[string]time.Duration{}
		for name, text := range *waits {
			wait, err := model.ParseDuration(text)
			if err != nil {
				return fmt.Errorf("--for %s: %w", name, err)
			}
			o.For[name] = time.Duration(wait)
		}
		files, err := generate.Bundle(o)
		if err != nil {
			return err
		}
		if err := files.Write(*dir); err != nil {
			return err
		}
		for _, name := range slices.Sorted(maps.Keys(files)) {
			fmt.Println(filepath.Join(*dir, name))
		}
		return nil
	}}
}
