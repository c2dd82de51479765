package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime/debug"
	"strings"

	"github.com/alecthomas/kingpin/v2"
	"github.com/prometheus/common/version"
	toolkit "github.com/prometheus/exporter-toolkit/web"

	"keda-backlog-exporter/collector"
	"keda-backlog-exporter/internal/engine"
	"keda-backlog-exporter/internal/server"
)

// gcPercent is well under Go's 100. The heap is small, so collecting more often costs little and lowers the peak of a relist.
const gcPercent = 30

// webFlags holds the flags of the commands that listen.
type webFlags struct {
	server.Options
	workloadLabels []string
}

func addWebFlags(clause *kingpin.CmdClause, address string, labels ...string) *webFlags {
	f := &webFlags{}
	f.Listen = &toolkit.FlagConfig{
		WebListenAddresses: clause.Flag("web.listen-address", "Address to serve on. Repeatable.").Default(address).Strings(),
		WebConfigFile:      clause.Flag("web.config.file", "Prometheus web configuration, for TLS and basic auth.").PlaceHolder("FILE").String(),
		WebSystemdSocket:   new(false),
	}
	clause.Flag("web.telemetry-path", "Path of the metrics.").Default("/metrics").StringVar(&f.TelemetryPath)
	clause.Flag("web.probe-address", "Address that also serves /healthz and /readyz, without TLS or passwords.").PlaceHolder("ADDRESS").StringVar(&f.ProbeAddress)
	clause.Flag("web.enable-pprof", "Serve Go profiles at /debug/pprof/.").BoolVar(&f.Profiling)
	clause.Flag("workload-labels", "Labels to copy to keda_backlog_workload_info, such as a team. Repeatable or comma-separated.").
		PlaceHolder("LABEL").Default(labels...).StringsVar(&f.workloadLabels)
	return f
}

func (f *webFlags) exposition() (*collector.Exposition, error) {
	c, err := collector.New(strings.Fields(strings.ReplaceAll(strings.Join(f.workloadLabels, " "), ",", " ")))
	return collector.NewExposition(c), err
}

func addServe(app *kingpin.Application, g *globals) command {
	clause := app.Command("serve", "Serve metrics and the status page.").Default()
	web := addWebFlags(clause, ":9877")
	checkOnly := clause.Flag("config.check", "Check --config.file and --web.config.file, then exit.").Bool()
	clause.Flag("record", "Record every input in this file, for the tests and the demo.").Hidden().StringVar(&g.engine.RecordTo)

	return command{clause, func(ctx context.Context) error {
		if err := toolkit.Validate(*web.Listen.WebConfigFile); err != nil {
			return fmt.Errorf("--web.config.file: %w", err)
		}
		if *checkOnly {
			if g.engine.ConfigFile == "" && *web.Listen.WebConfigFile == "" {
				return errors.New("--config.check needs --config.file or --web.config.file")
			}
			if err := engine.CheckConfig(g.engine); err != nil {
				return err
			}
			fmt.Println("The configuration is valid.")
			return nil
		}
		exposition, err := web.exposition()
		if err != nil {
			return err
		}
		logger, options := g.logger(), g.engine
		options.Logger, options.CountRequest = logger, exposition.CountRequest
		sources, err := engine.New(options)
		if err != nil {
			return err
		}
		if os.Getenv("GOGC") == "" {
			debug.SetGCPercent(gcPercent)
		}
		logger.Info("Starting "+programName, "version", version.Info())
		s := server.New(exposition)
		return s.Serve(ctx, web.Options, logger, func(ctx context.Context) error { return sources.Run(ctx, s.Publish) })
	}}
}
