package engine

import (
	"log/slog"
	"slices"
	"sync"

	"keda-backlog-exporter/internal/workload"
)

// healthLog logs each change in a source's health, and knows when all have started.
type healthLog struct {
	logger *slog.Logger

	mu            sync.Mutex
	sources       map[string]workload.Health
	sawKubernetes bool
}

func (l *healthLog) note(health workload.Health) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.sources == nil {
		l.sources = map[string]workload.Health{}
	}
	old := l.sources[health.Source]
	l.sources[health.Source] = health
	l.sawKubernetes = l.sawKubernetes || health.Source == workload.SourceKubernetes && health.Status == workload.StatusOK
	switch {
	case health.Retired:
		delete(l.sources, health.Source)
	case health.Status == workload.StatusStarting, old.Status == health.Status && slices.Equal(old.Blind, health.Blind):
	case health.Status != workload.StatusOK:
		l.logger.Warn("Source is down", "name", health.Source, "reason", health.Status, "advice", health.Advice)
	case len(health.Blind) > 0:
		l.logger.Warn("Source cannot see some namespaces", "name", health.Source, "namespaces", health.Blind, "advice", health.Advice)
	default:
		l.logger.Info("Source is up", "name", health.Source)
	}
}

// starting names a source that has not been heard from yet, if there is one.
func (l *healthLog) starting() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	first := ""
	for name, health := range l.sources {
		if health.Status == workload.StatusStarting && (first == "" || name < first) {
			first = name
		}
	}
	return first
}

// blind reports that Kubernetes has been found unreadable, so waiting would show nothing.
func (l *healthLog) blind() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	status := l.sources[workload.SourceKubernetes].Status
	return !l.sawKubernetes && status != "" && status != workload.StatusStarting
}
