// Package poll asks the brokers for the queues behind triggers. It owns timing,
// concurrency, access rules and health, so that a broker only has to know its API.
package poll

import (
	"context"
	"log/slog"
	"strings"
	"time"

	"keda-backlog-exporter/internal/config"
	"keda-backlog-exporter/internal/workload"
)

// Settings is a broker's section of the configuration file.
type Settings interface {
	// Open checks the settings and returns the source. It touches no network.
	Open(at config.Place, env Env) (Source, error)
}

// Env is what every source is given.
type Env struct {
	Interval time.Duration
	Logger   *slog.Logger
	// CountRequest is called once for each request that is sent.
	CountRequest func(source, operation string)
}

// Timeout is the longest that one call may take.
func (e Env) Timeout() time.Duration { return max(e.Interval/2, 3*time.Second) }

// Source is one kind of outside system.
type Source struct {
	Name string
	// Reader answers requests for queues. It may be nil.
	Reader Reader
	// Unconfigured means that Reader calls nothing and only says what to
	// configure, so the source has no health to report.
	Unconfigured bool
	// Advice says how to mend a failure, where the general advice is not enough.
	Advice map[workload.Reason]string
	// Run does any work that requests do not drive, until ctx ends. It may be nil.
	Run func(ctx context.Context, sink workload.Sink)
	// Platform means that Run reports workloads.
	Platform bool
}

// Reader reads queues. It must be safe for concurrent use.
type Reader interface {
	// Claim reports whether the request is for this reader. Requests that go to
	// different servers belong in different lanes, which never wait for each other.
	Claim(request *workload.QueueRequest) (lane string, claimed bool)
	// Read fills in the visit's report, making its calls through Call.
	Read(ctx context.Context, visit *Visit)
}

var segmentEscaper = strings.NewReplacer("%", "%25", "/", "%2F")

// Path returns a queue's unique name. It always has three parts, which is what
// access rules match, so a slash within a part is escaped.
func Path(system, scope, name string) string {
	return segmentEscaper.Replace(system) + "/" + segmentEscaper.Replace(scope) + "/" + segmentEscaper.Replace(name)
}
