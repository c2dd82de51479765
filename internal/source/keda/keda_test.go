package keda

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"keda-backlog-exporter/internal/source/poll"
	"keda-backlog-exporter/internal/workload"
)

func serve(t *testing.T, handler http.HandlerFunc) Endpoint {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return Endpoint{URL: server.URL}
}

func text(page string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, page) }
}

func status(code int) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(code) }
}

func sourceOf(operators Operators, err error) *Source {
	return &Source{Timeout: time.Minute, Find: func(context.Context) (Operators, error) { return operators, err }}
}

var leaderPage = build("2.20.2") + everyRelease

func TestAFailedReadIsNamedAndGivesNoValues(t *testing.T) {
	stranger := serve(t, func(http.ResponseWriter, *http.Request) { t.Error("a redirect was followed") })
	for name, c := range map[string]struct {
		answer  http.HandlerFunc
		timeout time.Duration
		want    workload.Reason
	}{
		"dropped":    {func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }, time.Minute, workload.StatusUnreachable},
		"forbidden":  {status(http.StatusForbidden), time.Minute, workload.StatusDenied},
		"no backend": {status(http.StatusServiceUnavailable), time.Minute, workload.StatusUnreachable},
		"redirected": {http.RedirectHandler(stranger.URL, http.StatusFound).ServeHTTP, time.Minute, workload.StatusError},
		"hung":       {func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }, 50 * time.Millisecond, workload.StatusTimeout},
		"hung halfway": {func(w http.ResponseWriter, r *http.Request) {
			fmt.Fprint(w, leaderPage)
			w.(http.Flusher).Flush()
			<-r.Context().Done()
		}, 50 * time.Millisecond, workload.StatusTimeout},
		"endless": {func(w http.ResponseWriter, _ *http.Request) {
			_, err := fmt.Fprint(w, leaderPage)
			for filler := make([]byte, 1<<20); err == nil; {
				_, err = w.Write(filler)
			}
		}, time.Minute, workload.StatusMalformed},
	} {
		t.Run(name, func(t *testing.T) {
			source := sourceOf(Operators{Endpoints: []Endpoint{serve(t, c.answer)}}, nil)
			source.Timeout = c.timeout
			if scrape, health := source.poll(t.Context()); scrape != nil || health.Status != c.want || health.Advice == "" {
				t.Errorf("got %+v and %+v, want %s", scrape, health, c.want)
			}
		})
	}
}

func TestOnlyTheLeadersSilenceIsAnOutage(t *testing.T) {
	leader, standby, silent := serve(t, text(leaderPage)), serve(t, text(build("2.20.2"))), serve(t, status(http.StatusBadGateway))

	scrape, health := sourceOf(Operators{Namespace: "keda", Endpoints: []Endpoint{silent, leader}}, nil).poll(t.Context())
	if health.Status != workload.StatusOK || !scrape.Partial || len(scrape.Workloads) != 2 || scrape.Namespace != "keda" {
		t.Errorf("with a silent standby: %+v, %+v", scrape, health)
	}
	if scrape, health = sourceOf(Operators{Endpoints: []Endpoint{standby, silent}}, nil).poll(t.Context()); scrape != nil || health.Status != workload.StatusUnreachable {
		t.Errorf("with a silent leader: %+v, %+v", scrape, health)
	}
}

func TestAStandbyAloneIsNoReading(t *testing.T) {
	const election = `leader_election_master_status{name="operator.keda.sh"} `
	standby, idleLeader := serve(t, text(build("2.20.2")+election+"0\n")), serve(t, text(build("2.20.2")+election+"1\n"))
	if scrape, health := sourceOf(Operators{Endpoints: []Endpoint{standby}}, nil).poll(t.Context()); scrape != nil || health.Status != workload.StatusNotFound {
		t.Errorf("alone: %+v, %+v", scrape, health)
	}
	if _, health := sourceOf(Operators{Endpoints: []Endpoint{standby, idleLeader}}, nil).poll(t.Context()); health.Status != workload.StatusOK {
		t.Errorf("beside a leader with no workloads: %+v", health)
	}
}

func TestKnownOperatorsAreReadThroughAnOutageOfTheAPIServer(t *testing.T) {
	source := sourceOf(Operators{Endpoints: []Endpoint{serve(t, text(leaderPage))}}, nil)
	source.poll(t.Context())
	source.Find = sourceOf(Operators{}, poll.Fail(workload.StatusTimeout)).Find
	if scrape, health := source.poll(t.Context()); scrape == nil || health.Status != workload.StatusOK {
		t.Errorf("got %+v", health)
	}
	source.Find = sourceOf(Operators{}, nil).Find
	if scrape, _ := source.poll(t.Context()); scrape != nil {
		t.Error("a pod that is known to be gone was read")
	}
}

func TestAnOperatorThatIsNotFoundComesWithAdvice(t *testing.T) {
	for advice, c := range map[string]struct {
		source *Source
		want   workload.Reason
	}{
		"prometheus.operator.enabled=true":        {sourceOf(Operators{Disabled: true}, nil), workload.StatusDisabled},
		"No running pod in namespace ops":         {sourceOf(Operators{Namespace: "ops"}, nil), workload.StatusNotFound},
		"Pods cannot be listed in namespace ops":  {sourceOf(Operators{Namespace: "ops"}, poll.Fail(workload.StatusDenied)), workload.StatusDenied},
		"until the Kubernetes API server answers": {sourceOf(Operators{}, context.DeadlineExceeded), workload.StatusTimeout},
	} {
		if _, health := c.source.poll(t.Context()); health.Status != c.want || !strings.Contains(health.Advice, advice) {
			t.Errorf("got %+v, want %s and %q", health, c.want, advice)
		}
	}
}

func TestListedAddresses(t *testing.T) {
	find, err := Listed([]string{"http://keda:8080", "https://keda/own/path"})
	if err != nil {
		t.Fatal(err)
	}
	operators, _ := find(t.Context())
	expectEqual(t, operators.Endpoints, []Endpoint{{URL: "http://keda:8080/metrics"}, {URL: "https://keda/own/path"}})
	for _, bad := range []string{"keda:8080", "ftp://user:hunter2@keda", "http://", "http://user:hunter2@%zz"} {
		if _, err := Listed([]string{bad}); err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s gives %v", bad, err)
		}
	}
}
