// Command keda-backlog-exporter says whether KEDA's queue workers keep up, and why not.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/alecthomas/kingpin/v2"
	"github.com/prometheus/common/version"
)

const (
	programName = "keda-backlog-exporter"
	exitFailure = 2
)

// command is a subcommand and what it does.
type command struct {
	clause *kingpin.CmdClause
	run    func(context.Context) error
}

// exitError ends the program with a code, and prints err if there is one.
type exitError struct {
	code int
	err  error
}

func (e exitError) Error() string { return fmt.Sprintf("exit code %d: %v", e.code, e.err) }

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	// A second signal ends the program at once.
	context.AfterFunc(ctx, stop)
	err := run(ctx, os.Args[1:])
	if err == nil {
		return
	}
	exit, coded := errors.AsType[exitError](err)
	if !coded {
		exit = exitError{exitFailure, err}
	}
	if exit.err != nil {
		fmt.Fprintf(os.Stderr, "%s: %v\n", programName, exit.err)
	}
	os.Exit(exit.code)
}

func run(ctx context.Context, args []string) error {
	// An argument that starts with @ is a name here, not a file of more arguments.
	kingpin.EnableFileExpansion = false
	app := kingpin.New(programName, "Says whether KEDA's queue workers keep up, and why not. With no command, it serves.").UsageWriter(os.Stdout)
	app.Version(version.Print(programName)).HelpFlag.Short('h')
	g := addGlobals(app)
	commands := []command{addServe(app, g), addDemo(app, g), addStatus(app, g), addExplain(app, g), addLint(app, g), addGenerate(app)}

	// Serving takes no command, so the general help must show its flags too.
	if len(args) == 1 && (args[0] == "--help" || args[0] == "-h") {
		app.UsageTemplate(kingpin.LongHelpTemplate)
	}
	args = kubectlShortFlags(args)
	chosen, err := app.Parse(args)
	if err != nil {
		return usageError(app, args, err)
	}
	g.routeLibraryLogs()
	for _, c := range commands {
		if c.clause.FullCommand() == chosen {
			return c.run(ctx)
		}
	}
	return nil
}
