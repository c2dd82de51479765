package main

import (
	"context"
	"errors"
	"os"

	"github.com/alecthomas/kingpin/v2"

	"keda-backlog-exporter/internal/lint/files"
	"keda-backlog-exporter/internal/lint/results"
	"keda-backlog-exporter/internal/report"
)

func addLint(app *kingpin.Application, g *globals) command {
	clause := app.Command("lint", "Check ScaledJobs and ScaledObjects for settings that cause outages."+
		" Exits with 0 if none is found, 1 for a finding at or above --fail-on, and 2 for input that cannot be read.")
	v := addViewFlags(clause, g)
	failOn := clause.Flag("fail-on", "The least severity that exits with 1: error, warning, info or never.").Default(results.Thresholds()[0]).Enum(results.Thresholds()...)
	paths := clause.Arg("PATH", "Files, folders, or - for standard input. With none, the live cluster is checked.").Strings()

	return command{clause, func(ctx context.Context) (err error) {
		var found *results.Results
		if len(*paths) == 0 {
			found, err = lintCluster(ctx, v)
		} else {
			found, err = lintFiles(ctx, v, *paths)
		}
		if err != nil {
			return err
		}
		if v.output == "json" {
			err = report.NewTerminal(os.Stdout).JSON(found)
		} else {
			err = errors.Join(found.WriteUnreadable(os.Stderr), found.WriteText(os.Stdout))
		}
		if code := found.ExitCode(*failOn); err == nil && code != 0 {
			return exitError{code, nil}
		}
		return err
	}}
}

var errLintInterrupted = errors.New("interrupted before everything was checked")

func lintCluster(ctx context.Context, v *view) (*results.Results, error) {
	if err := v.prepare(); err != nil {
		return nil, err
	}
	fleet, err := v.list(ctx)
	if err != nil {
		return nil, err
	}
	if ctx.Err() != nil {
		return nil, errLintInterrupted
	}
	found := results.OfFleet(fleet)
	if found.Workloads == 0 {
		found.Notes = append(found.Notes, "Looked "+v.query.Scope()+"."+v.query.WiderScope())
	}
	return found, nil
}

func lintFiles(ctx context.Context, v *view, paths []string) (*results.Results, error) {
	if v.allNamespaces || len(v.g.engine.Namespaces) > 0 || v.g.engine.Selector+v.exporterURL != "" || v.observe != 0 {
		return nil, errors.New("-n, -A, -l, --observe and --exporter-url are for a live cluster, and have no use with a PATH")
	}
	for i, path := range paths {
		// kingpin hands a lone - over as an empty string.
		if path == "" {
			paths[i] = files.Stdin
		}
	}
	// A read of standard input cannot be cancelled, and Ctrl-C must still end it.
	done := make(chan *results.Results, 1)
	go func() { done <- results.OfFiles(paths, os.Stdin) }()
	select {
	case found := <-done:
		return found, nil
	case <-ctx.Done():
		return nil, errLintInterrupted
	}
}
