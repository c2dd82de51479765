// Package poll asks the brokers for the queues behind triggers. It owns timing,
// concurrency, access rules and health, so that a broker only has to know its API.
package poll

import (
	"context"
	"log/slog"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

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
	Interval, Window time.Duration
	// Timeout is the longest that one call may take.
	Timeout time.Duration
	Logger  *slog.Logger
	// CountRequest is called once for each request that is sent.
	CountRequest func(source, operation string)
}

// Source is one kind of outside system.
type Source struct {
	Name string
	// Reader answers requests for queues. It may be nil.
	Reader Reader
	// Unconfigured means that Reader calls nothing and only says what to
	// configure, so the source has no health to report.
	Unconfigured bool
	// Advice says how to mend a failure of the source or of one queue, where the general advice is not enough.
	Advice map[workload.Reason]string
	// Run does any work that requests do not drive, until ctx ends. It may be nil.
	Run func(ctx context.Context, sink workload.Sink)
	// Hosts is set if Run reports workloads, and tells whether any could be in the namespace.
	Hosts func(namespace string) bool
}

// Reader reads queues. It must be safe for concurrent use.
type Reader interface {
	// Claim reports whether the request is for this reader. Requests that go to
	// different servers belong in different lanes, which never wait for each other.
	Claim(request *workload.QueueRequest) (lane string, claimed bool)
	// Read fills in the visit's report, making its calls through Call.
	Read(ctx context.Context, visit *Visit)
}

var (
	segmentEscaper   = strings.NewReplacer("%", "%25", "/", "%2F")
	segmentUnescaper = strings.NewReplacer("%25", "%", "%2F", "/", "%2f", "/")
)

// Path returns a queue's unique name. It always has three parts, which is what
// access rules match, so a slash within a part is escaped.
func Path(system, scope, name string) string {
	return segmentEscaper.Replace(system) + "/" + segmentEscaper.Replace(scope) + "/" + segmentEscaper.Replace(name)
}

// SplitPath undoes Path.
func SplitPath(path string) (system, scope, name string, ok bool) {
	parts := strings.Split(path, "/")
	if len(parts) != 3 || slices.Contains(parts, "") {
		return "", "", "", false
	}
	return segmentUnescaper.Replace(parts[0]), segmentUnescaper.Replace(parts[1]), segmentUnescaper.Replace(parts[2]), true
}

// Unknown stands in a path for a part that could not be found out.
const Unknown = "unknown"

// PlainName reports whether a tenant's text can stand as a name in a label and in a URL's path.
func PlainName(name string) bool {
	return name != "" && name != "." && name != ".." && len(name) <= 512 && utf8.ValidString(name) && !strings.ContainsFunc(name, unicode.IsControl)
}

// Names keeps the names of a section's entries apart, since they are part of queue paths.
type Names map[string]bool

// Add takes a name, unless it is taken or unfit.
func (n Names) Add(at config.Place, name string) error {
	if !PlainName(name) || strings.ContainsAny(name, `/%*?[\`) {
		return at.At("name").Errorf(`must be one line of text without / %% * ? [ or \`)
	}
	if n[name] {
		return at.At("name").Errorf("must be a name that no other entry has")
	}
	n[name] = true
	return nil
}
