// Package engine connects the sources to a tracker, and keeps its time.
package engine

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"

	"keda-backlog-exporter/internal/assess"
	"keda-backlog-exporter/internal/replay"
	"keda-backlog-exporter/internal/source/brokers"
	"keda-backlog-exporter/internal/source/keda"
	"keda-backlog-exporter/internal/source/kube"
	"keda-backlog-exporter/internal/tracker"
	"keda-backlog-exporter/internal/workload"
)

// Options is what the flags say.
type Options struct {
	kube.Access
	kube.Scope
	assess.Settings
	KEDANamespace   string
	KEDAMetricsURLs []string
	ConfigFile      string
	// RecordTo is a file to record the inputs in.
	RecordTo     string
	Logger       *slog.Logger
	CountRequest func(source, operation string)
}

func (o *Options) check() error {
	const fewestSamples, mostSamples = 8, 2000
	switch samples := o.Window / max(o.PollInterval, 1); {
	case o.PollInterval < 100*time.Millisecond:
		return errors.New("--poll-interval must be at least 100ms")
	case samples < fewestSamples || samples > mostSamples:
		return errors.New("--window must be between 8 and 2000 times --poll-interval")
	case o.StartGrace <= 0:
		return errors.New("--start-grace must be positive")
	case o.KEDANamespace != "" && len(validation.IsDNS1123Label(o.KEDANamespace)) > 0:
		return fmt.Errorf("--keda.namespace %q is not a namespace's name", o.KEDANamespace)
	}
	return nil
}

// Engine runs the sources.
type Engine struct {
	options Options
	brokers *brokers.Set
	// cluster is nil when there is no Kubernetes to watch.
	cluster *kube.Cluster
	finder  keda.Finder
	// includes applies the scope to the platforms that have no API server to do it.
	includes func(*workload.Workload) bool

	tracker  *tracker.Tracker
	recorder *replay.Recorder
	health   healthLog
}

// CheckConfig checks the configuration file without starting anything.
func CheckConfig(options Options) error {
	_, err := newBrokers(options)
	return err
}

func newBrokers(o Options) (*brokers.Set, error) {
	return brokers.New(brokers.Options{ConfigFile: o.ConfigFile, PollInterval: o.PollInterval, Timeout: o.Timeout(), Window: o.Window, Logger: o.Logger, CountRequest: o.CountRequest})
}

// New checks the options, and touches no network.
func New(options Options) (*Engine, error) {
	if options.Logger == nil {
		options.Logger = slog.New(slog.DiscardHandler)
	}
	e := &Engine{options: options, health: healthLog{logger: options.Logger}}
	err := options.check()
	if err == nil {
		e.includes, err = options.Filter()
	}
	if err == nil {
		e.brokers, err = newBrokers(options)
	}
	if err != nil || !e.brokers.Kubernetes() {
		return e, err
	}
	// A name that only another platform could have is not for the API server. With none left it would watch all.
	e.options.Namespaces = slices.DeleteFunc(slices.Clone(options.Namespaces), func(name string) bool {
		return e.brokers.Hosts(name) && len(validation.IsDNS1123Label(name)) > 0
	})
	if len(e.options.Namespaces) == 0 && len(options.Namespaces) > 0 {
		return e, nil
	}
	if err := e.options.CheckNamespaces(); err != nil {
		return nil, err
	}
	if e.cluster, err = kube.Connect(options.Access); err != nil {
		return nil, err
	}
	if e.finder = e.cluster.OperatorFinder(options.KEDANamespace); len(options.KEDAMetricsURLs) > 0 {
		e.finder, err = keda.Listed(options.KEDAMetricsURLs)
	}
	return e, err
}

// start runs the sources until stop is called.
func (e *Engine) start(ctx context.Context) (stop func() error, err error) {
	o := &e.options
	now := time.Now
	if e.cluster != nil {
		// This sets the clock before anything is stamped with it. A failure shows in the source's health.
		e.cluster.Probe(ctx, append(slices.Clip(o.Namespaces), "")[0], o.Timeout())
		now = e.cluster.Clock.Now
	}
	e.tracker = tracker.New(o.Settings, now)
	if o.RecordTo != "" {
		if e.recorder, err = replay.NewRecorder(o.RecordTo, o.Settings, now); err != nil {
			return nil, err
		}
	}

	awaited := e.brokers.Platforms()
	if e.cluster != nil {
		awaited = append(awaited, workload.SourceKubernetes, workload.SourceKEDA)
	}
	for _, source := range awaited {
		e.Apply(workload.Input{Health: &workload.Health{Source: source, Status: workload.StatusStarting}})
	}
	ctx, cancel := context.WithCancel(ctx)
	if e.cluster != nil {
		go kube.NewSource(e.cluster, o.Scope, kube.Timing{Interval: o.PollInterval, Timeout: o.Timeout()}, e).Run(ctx)
		go (&keda.Source{Find: e.finder, Interval: o.PollInterval, Timeout: o.Timeout(), Sink: e}).Run(ctx)
	}
	go e.brokers.Run(ctx, e.tracker.QueueRequests, e)
	return func() error {
		cancel()
		if e.recorder == nil {
			return nil
		}
		return e.recorder.Close()
	}, nil
}

// Apply implements workload.Sink.
func (e *Engine) Apply(input workload.Input) {
	if input.Health != nil {
		e.health.note(*input.Health)
	}
	// It may have been in the scope until its labels changed.
	if w := input.Workload; w != nil && w.Platform != workload.SourceKubernetes && !e.includes(w) {
		input.Change = workload.Vanished
	}
	if e.recorder == nil {
		e.tracker.Apply(input)
		return
	}
	e.recorder.Record(&input, func() { e.tracker.Apply(input) })
}

func (e *Engine) tick() (snapshot *tracker.Snapshot) {
	if e.recorder == nil {
		return e.tracker.Tick()
	}
	e.recorder.Record(nil, func() { snapshot = e.tracker.Tick() })
	return snapshot
}

// unread names a source that has yet to be read once, if there is one. The
// brokers are asked second, since only then are all of their requests known.
func (e *Engine) unread(ctx context.Context) string {
	if source := e.health.starting(); source != "" {
		return source
	}
	if !e.brokers.Answered(ctx) {
		return "the brokers"
	}
	return ""
}

// checkInterval is how often a start is checked for being complete.
const checkInterval = 100 * time.Millisecond

// Run publishes a snapshot in every poll until ctx ends, the first as soon as every source has been heard from.
func (e *Engine) Run(ctx context.Context, publish func(*tracker.Snapshot)) error {
	stop, err := e.start(ctx)
	if err != nil {
		return err
	}
	ticker := time.NewTicker(e.options.PollInterval)
	defer ticker.Stop()
	early := time.NewTicker(checkInterval)
	defer early.Stop()
	for {
		select {
		case <-ctx.Done():
			return stop()
		case <-ticker.C:
		case <-early.C:
			if e.unread(ctx) != "" {
				continue
			}
			early.Stop()
			ticker.Reset(e.options.PollInterval)
		}
		publish(e.tick())
	}
}
