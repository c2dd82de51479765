package main

import (
	"log/slog"
	"regexp"
	"slices"

	"github.com/alecthomas/kingpin/v2"
	"github.com/prometheus/common/model"
	"github.com/prometheus/common/promslog"
	logflag "github.com/prometheus/common/promslog/flag"
	"k8s.io/klog/v2"

	"keda-backlog-exporter/internal/assess"
	"keda-backlog-exporter/internal/engine"
)

// globals holds the flags that every command takes.
type globals struct {
	engine engine.Options
	log    promslog.Config
}

func addGlobals(app *kingpin.Application) *globals {
	g := &globals{}
	o, defaults := &g.engine, assess.Defaults
	app.Flag("kubeconfig", "Kubeconfig file. Without it, kubectl's rules apply, or else the pod's own account.").PlaceHolder("FILE").StringVar(&o.Kubeconfig)
	app.Flag("context", "Kubeconfig context.").PlaceHolder("NAME").StringVar(&o.Context)
	app.Flag("namespace", "Namespace to watch. Repeatable.").Short('n').PlaceHolder("NAME").StringsVar(&o.Namespaces)
	app.Flag("selector", "Label selector for ScaledJobs and ScaledObjects.").Short('l').PlaceHolder("LABELS").StringVar(&o.Selector)
	app.Flag("keda.namespace", "The only namespace in which the KEDA operator is looked for. By default the one that serves external metrics, else keda.").
		PlaceHolder("NAME").StringVar(&o.KEDANamespace)
	app.Flag("keda.metrics-url", "The KEDA operator's /metrics, in place of finding its pods. Repeatable.").PlaceHolder("URL").StringsVar(&o.KEDAMetricsURLs)
	app.Flag("poll-interval", "How often KEDA's metrics and the brokers are read.").Default(defaults.PollInterval.String()).DurationVar(&o.PollInterval)
	app.Flag("window", "Span of rates, trends and verdicts.").Default(model.Duration(defaults.Window).String()).DurationVar(&o.Window)
	app.Flag("start-grace", "Longest that a slot may go without a working pod. A definite fault counts after a fifth of it.").
		Default(model.Duration(defaults.StartGrace).String()).DurationVar(&o.StartGrace)
	app.Flag("config.file", "Brokers and their credential files. KEDA with SQS needs none.").PlaceHolder("FILE").StringVar(&o.ConfigFile)
	logflag.AddFlags(app, &g.log)
	return g
}

func (g *globals) logger() *slog.Logger { return promslog.New(&g.log) }

// routeLibraryLogs keeps client-go's log, which quotes the server's own text, for debugging.
func (g *globals) routeLibraryLogs() {
	logger := slog.New(slog.DiscardHandler)
	if g.log.Level.Level() <= slog.LevelDebug {
		logger = g.logger()
		g.engine.Logger = logger
	}
	klog.SetSlogLogger(logger)
}

// scope gives the namespaces by kubectl's rule; nil means all.
func (g *globals) scope(allNamespaces bool) ([]string, error) {
	if allNamespaces {
		return nil, nil
	}
	if len(g.engine.Namespaces) > 0 {
		return g.engine.Namespaces, nil
	}
	namespace, err := g.engine.Namespace()
	return []string{namespace}, err
}

var shortFlagWithEquals = regexp.MustCompile(`^(-[nlo])=(.+)`)

// kubectlShortFlags lets -n=shop mean what it does to kubectl; kingpin would keep the "=".
func kubectlShortFlags(args []string) []string {
	args = slices.Clone(args)
	for i := 0; i < len(args) && args[i] != "--"; i++ {
		args[i] = shortFlagWithEquals.ReplaceAllString(args[i], "$1$2")
	}
	return args
}
