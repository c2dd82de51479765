package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/alecthomas/kingpin/v2"
	"k8s.io/apimachinery/pkg/labels"

	"keda-backlog-exporter/internal/assess"
	"keda-backlog-exporter/internal/engine"
	"keda-backlog-exporter/internal/report"
)

const exitCodesHelp = " Exits with 0 if all is well, 1 for a fault, 2 on an error, and 3 if too little can be seen to say."

func addStatus(app *kingpin.Application, g *globals) command {
	clause := app.Command("status", "List the workloads, worst first."+exitCodesHelp)
	v := addViewFlags(clause, g)
	return command{clause, func(ctx context.Context) error {
		if err := v.prepare(); err != nil {
			return err
		}
		fleet, err := v.list(ctx)
		if err != nil {
			return err
		}
		state := report.Worst(fleet, v.query.Namespaces)
		return v.finish(fleet, state, func(t report.Terminal) error { return t.Status(fleet, v.query, v.origin) })
	}}
}

// view is what status and explain share: where to ask, and how to answer.
type view struct {
	g                                   *globals
	allNamespaces, exporterURLGiven     bool
	output, exporterURL, httpConfigFile string
	observe                             time.Duration

	query  report.Query
	origin report.Origin
	// client is nil for a look of our own.
	client *report.Client
}

func addViewFlags(clause *kingpin.CmdClause, g *globals) *view {
	v := &view{g: g}
	clause.Flag("all-namespaces", "Look in every namespace.").Short('A').BoolVar(&v.allNamespaces)
	clause.Flag("output", "Output format: text or json.").Short('o').Default("text").EnumVar(&v.output, "text", "json")
	clause.Flag("observe", "Watch the cluster for this long. By default the look ends once everything has been read.").PlaceHolder("DURATION").DurationVar(&v.observe)
	clause.Flag("exporter-url", "Ask the exporter at this address, which has the history, and not the cluster.").PlaceHolder("URL").
		IsSetByUser(&v.exporterURLGiven).StringVar(&v.exporterURL)
	clause.Flag("http.config.file", "Prometheus HTTP client settings for --exporter-url, such as TLS and basic auth.").PlaceHolder("FILE").StringVar(&v.httpConfigFile)
	return v
}

func (v *view) prepare() (err error) {
	switch {
	case v.exporterURLGiven && v.exporterURL == "":
		return errors.New("--exporter-url is empty; is a shell variable not set?")
	case v.observe < 0:
		return errors.New("--observe must not be negative")
	case v.observe > 0 && v.exporterURL != "":
		return errors.New("--observe has no use with --exporter-url: the exporter has been watching already")
	case v.httpConfigFile != "" && v.exporterURL == "":
		return errors.New("--http.config.file needs --exporter-url")
	}
	options := v.g.engine
	if v.query.Selector, err = labels.Parse(options.Selector); err != nil {
		return fmt.Errorf("--selector: %w", err)
	}
	v.origin = report.Origin{Program: os.Args[0], KubectlFlags: given("--kubeconfig", options.Kubeconfig, "--context", options.Context)}
	if v.exporterURL == "" {
		v.origin.OwnFlags = given("--config.file", options.ConfigFile, "--keda.namespace", options.KEDANamespace)
		v.query.Namespaces, err = v.g.scope(v.allNamespaces)
		return err
	}
	// The kubeconfig may be for another cluster than the exporter's, so its namespace is no default.
	if !v.allNamespaces {
		v.query.Namespaces = options.Namespaces
	}
	// The exporter's namespaces may be Azure resource groups, so Kubernetes's rule for names is too strict.
	for _, namespace := range v.query.Namespaces {
		if namespace == "" || strings.ContainsAny(namespace, ", =") {
			return fmt.Errorf("--namespace %q is not a namespace's name; repeat the flag to give several", namespace)
		}
	}
	if v.client, err = report.NewClient(v.exporterURL, v.httpConfigFile); err != nil {
		return err
	}
	v.origin.ExporterURL = v.client.URL()
	v.origin.OwnFlags = given("--exporter-url", v.origin.ExporterURL, "--http.config.file", v.httpConfigFile)
	return nil
}

// given takes flags and their values, and keeps those that have one.
func given(pairs ...string) (args []string) {
	for i := 0; i < len(pairs); i += 2 {
		if pairs[i+1] != "" {
			args = append(args, pairs[i], pairs[i+1])
		}
	}
	return args
}

func (v *view) list(ctx context.Context) (*assess.Fleet, error) {
	if v.client != nil {
		return v.client.List(ctx, v.query)
	}
	fleet, err := v.look(ctx)
	if err != nil {
		return nil, err
	}
	return report.WithoutHistory(fleet), nil
}

func (v *view) look(ctx context.Context) (*assess.Fleet, error) {
	options := v.g.engine
	options.Namespaces, options.Only = v.query.Namespaces, v.query.Name
	stderr := report.NewTerminal(os.Stderr)
	defer stderr.EndProgress()
	return engine.Look(ctx, options, v.observe, func(p engine.Progress) { stderr.Progress(p.Elapsed, p.Waiting) })
}

func (v *view) finish(fleet *assess.Fleet, state report.State, text func(report.Terminal) error) error {
	if v.output == "json" {
		text = func(t report.Terminal) error { return t.JSON(fleet) }
	}
	if err := text(report.NewTerminal(os.Stdout)); err != nil || state == report.OK {
		return err
	}
	return exitError{state.ExitCode(), nil}
}
