// Package server serves the latest snapshot over HTTP.
package server

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/pprof"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus/promhttp"
	toolkit "github.com/prometheus/exporter-toolkit/web"
	"golang.org/x/sync/errgroup"

	"keda-backlog-exporter/alerts"
	"keda-backlog-exporter/collector"
	"keda-backlog-exporter/internal/assess"
	"keda-backlog-exporter/internal/tracker"
	"keda-backlog-exporter/internal/web"
	"keda-backlog-exporter/internal/workload"
)

const (
	maxScrapesAtOnce = 40
	maxHeaderBytes   = 64 << 10
	shutdownTimeout  = 3 * time.Second
)

// Options is what the web flags say.
type Options struct {
	Listen        *toolkit.FlagConfig
	TelemetryPath string
	// ProbeAddress serves the probes without the web configuration's TLS and passwords.
	ProbeAddress string
	Profiling    bool
}

// Server holds what is served.
type Server struct {
	exposition *collector.Exposition
	fleet      atomic.Pointer[assess.Fleet]
	ready      atomic.Bool
}

// New returns a Server that is not ready until it has a complete snapshot.
func New(exposition *collector.Exposition) *Server { return &Server{exposition: exposition} }

// Publish replaces what is served. An exporter whose sources are down is still
// ready, and stays so: it must be scraped to say that they are.
func (s *Server) Publish(snapshot *tracker.Snapshot) {
	s.exposition.Publish(snapshot)
	s.fleet.Store(&snapshot.Fleet)
	if !slices.ContainsFunc(snapshot.Sources, unsynced) {
		s.ready.Store(true)
	}
}

func unsynced(source assess.Source) bool {
	// Without KEDA's CRDs there is nothing to sync.
	return source.Source == workload.SourceKubernetes && source.Status != workload.StatusOK && source.Status != workload.StatusNotFound
}

func (s *Server) probes() *http.ServeMux {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		if !s.ready.Load() {
			http.Error(w, "the first list of workloads has not been read", http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(w, "ok")
	})
	return mux
}

// Handler serves every endpoint.
func (s *Server) Handler(options Options) (http.Handler, error) {
	path := options.TelemetryPath
	if !strings.HasPrefix(path, "/") || slices.Contains([]string{"/", "/healthz", "/readyz"}, path) {
		return nil, errors.New("--web.telemetry-path must start with / and be no other endpoint's path")
	}
	mux := s.probes()
	mux.Handle("/", web.Handler(s.fleet.Load))
	mux.Handle("/runbooks/", alerts.RunbookHandler())
	if options.Profiling {
		mux.HandleFunc("/debug/pprof/", pprof.Index)
		mux.HandleFunc("/debug/pprof/profile", pprof.Profile)
	}
	metrics := promhttp.HandlerFor(s.exposition, promhttp.HandlerOpts{MaxRequestsInFlight: maxScrapesAtOnce, ErrorHandling: promhttp.ContinueOnError})
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == path {
			metrics.ServeHTTP(w, r)
		} else {
			mux.ServeHTTP(w, r)
		}
	}), nil
}

// Serve listens, and runs feed beside the listeners, until ctx ends or one of them fails.
func (s *Server) Serve(ctx context.Context, options Options, logger *slog.Logger, feed func(context.Context) error) error {
	handler, err := s.Handler(options)
	if err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	run := func(handler http.Handler, listen func(*http.Server) error) {
		server := &http.Server{
			Handler: handler, MaxHeaderBytes: maxHeaderBytes,
			ReadTimeout: 10 * time.Second, WriteTimeout: time.Minute, IdleTimeout: 5 * time.Minute,
		}
		group.Go(func() error {
			if err := listen(server); !errors.Is(err, http.ErrServerClosed) {
				return err
			}
			return nil
		})
		group.Go(func() error {
			<-ctx.Done()
			ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), shutdownTimeout)
			defer cancel()
			if server.Shutdown(ctx) != nil {
				return server.Close()
			}
			return nil
		})
	}
	run(handler, func(server *http.Server) error { return toolkit.ListenAndServe(server, options.Listen, logger) })
	if options.ProbeAddress != "" {
		run(s.probes(), func(server *http.Server) error {
			server.Addr = options.ProbeAddress
			return server.ListenAndServe()
		})
	}
	group.Go(func() error { return feed(ctx) })
	return group.Wait()
}
