// Package brokers wires the brokers to the configuration file and the poller.
package brokers

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"time"

	"keda-backlog-exporter/internal/config"
	"keda-backlog-exporter/internal/source/azurequeue"
	"keda-backlog-exporter/internal/source/containerapps"
	"keda-backlog-exporter/internal/source/external"
	"keda-backlog-exporter/internal/source/poll"
	"keda-backlog-exporter/internal/source/promql"
	"keda-backlog-exporter/internal/source/rabbitmq"
	"keda-backlog-exporter/internal/source/sqs"
	"keda-backlog-exporter/internal/workload"
)

type section struct {
	key      string
	settings poll.Settings
}

// sections lists every source under its key in the file. The first to claim a trigger reads it.
func sections() []section {
	return []section{
		{"promql", new(promql.Settings)},
		{"sqs", new(sqs.Settings)},
		{"rabbitmq", new(rabbitmq.Settings)},
		{"azure_queue", new(azurequeue.Settings)},
		{"external_scalers", new(external.Settings)},
		{"container_apps", new(containerapps.Settings)},
	}
}

// Options configures a Set. Only PollInterval and Timeout are required.
type Options struct {
	ConfigFile                    string
	PollInterval, Timeout, Window time.Duration
	Logger                        *slog.Logger
	CountRequest                  func(source, operation string)
}

// Set is every broker, configured.
type Set struct {
	poller     poll.Poller
	kubernetes bool
}

// New loads and checks the configuration. It touches no network.
func New(options Options) (*Set, error) {
	if options.PollInterval <= 0 || options.Timeout <= 0 {
		return nil, errors.New("the poll interval and the timeout must be positive")
	}
	set := &Set{kubernetes: true, poller: poll.Poller{Inquiries: make(chan chan<- int)}}
	poller := &set.poller
	poller.Env = poll.Env{Interval: options.PollInterval, Timeout: options.Timeout, Window: options.Window, Logger: options.Logger, CountRequest: options.CountRequest}
	if poller.Logger == nil {
		poller.Logger = slog.New(slog.DiscardHandler)
	}
	if poller.CountRequest == nil {
		poller.CountRequest = func(string, string) {}
	}

	all := sections()
	targets := map[string]any{"kubernetes": &set.kubernetes, "access": &poller.Access}
	for _, section := range all {
		targets[section.key] = section.settings
	}
	file, err := config.Load(options.ConfigFile, targets)
	if err != nil {
		return nil, err
	}
	problems := []error{poller.Access.Check(file.At("access"))}
	for _, section := range all {
		source, err := section.settings.Open(file.At(section.key), poller.Env)
		poller.Sources, problems = append(poller.Sources, source), append(problems, err)
	}
	if err := errors.Join(problems...); err != nil {
		return nil, err
	}
	if !set.kubernetes && len(set.Platforms()) == 0 {
		return nil, file.At("kubernetes").Errorf("is false, and no other platform is configured, so there is nothing to watch")
	}
	return set, nil
}

// Kubernetes reports whether a cluster is to be watched.
func (s *Set) Kubernetes() bool { return s.kubernetes }

// Platforms names the sources other than Kubernetes that report workloads.
func (s *Set) Platforms() (names []string) {
	for _, source := range s.poller.Sources {
		if source.Hosts != nil {
			names = append(names, source.Name)
		}
	}
	return names
}

// Hosts reports whether a platform other than Kubernetes could have workloads in the namespace.
func (s *Set) Hosts(namespace string) bool {
	return slices.ContainsFunc(s.poller.Sources, func(source poll.Source) bool { return source.Hosts != nil && source.Hosts(namespace) })
}

// Run answers the requests in every poll, until ctx ends.
func (s *Set) Run(ctx context.Context, requests func() []workload.QueueRequest, sink workload.Sink) {
	s.poller.Run(ctx, requests, sink)
}

// Answered reports whether a running Set has answered every request once, but for those to a source that is down.
func (s *Set) Answered(ctx context.Context) bool {
	reply := make(chan int, 1)
	select {
	case s.poller.Inquiries <- reply:
		return <-reply == 0
	case <-ctx.Done():
		return false
	}
}
