package server

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"keda-backlog-exporter/collector"
	"keda-backlog-exporter/internal/assess"
	"keda-backlog-exporter/internal/tracker"
	"keda-backlog-exporter/internal/workload"
)

func start(t *testing.T, options Options) (*Server, func(path string) *httptest.ResponseRecorder) {
	t.Helper()
	s := New(collector.NewExposition(&collector.Collector{}))
	handler, err := s.Handler(options)
	if err != nil {
		t.Fatal(err)
	}
	return s, func(path string) *httptest.ResponseRecorder {
		response := httptest.NewRecorder()
		handler.ServeHTTP(response, httptest.NewRequest(http.MethodGet, path, nil))
		return response
	}
}

func kubernetes(status workload.Reason) *tracker.Snapshot {
	return &tracker.Snapshot{Fleet: assess.Fleet{Sources: []assess.Source{{Health: workload.Health{Source: workload.SourceKubernetes, Status: status}}}}}
}

func TestReadyAfterTheFirstSyncAndThroughLaterOutages(t *testing.T) {
	s, get := start(t, Options{TelemetryPath: "/metrics"})
	for _, step := range []struct {
		status workload.Reason
		ready  int
		up     string
	}{
		{workload.StatusStarting, http.StatusServiceUnavailable, "0"},
		{workload.StatusDenied, http.StatusServiceUnavailable, "0"},
		{workload.StatusOK, http.StatusOK, "1"},
		{workload.StatusTimeout, http.StatusOK, "0"},
	} {
		s.Publish(kubernetes(step.status))
		if ready, healthy := get("/readyz").Code, get("/healthz").Code; ready != step.ready || healthy != http.StatusOK {
			t.Errorf("%s: /readyz gave %d and /healthz %d", step.status, ready, healthy)
		}
		if want := `keda_backlog_source_up{source="kubernetes"} ` + step.up; !strings.Contains(get("/metrics").Body.String(), want) {
			t.Errorf("%s: the scrape lacks %s", step.status, want)
		}
	}
}

func TestReadyWithoutKEDAsCRDs(t *testing.T) {
	s, get := start(t, Options{TelemetryPath: "/metrics"})
	s.Publish(kubernetes(workload.StatusNotFound))
	if code := get("/readyz").Code; code != http.StatusOK {
		t.Errorf("/readyz gave %d", code)
	}
}

func TestProfilesAreServedOnlyOnRequest(t *testing.T) {
	for profiling, want := range map[bool]int{false: http.StatusNotFound, true: http.StatusOK} {
		_, get := start(t, Options{TelemetryPath: "/metrics", Profiling: profiling})
		if code := get("/debug/pprof/heap").Code; code != want {
			t.Errorf("with profiling %v, a heap profile gave %d", profiling, code)
		}
	}
}
