package engine

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"keda-backlog-exporter/internal/assess"
	"keda-backlog-exporter/internal/source/kube"
	"keda-backlog-exporter/internal/tracker"
	"keda-backlog-exporter/internal/workload"
)

// refusingCluster returns options for a loopback API server that answers everything with the code.
func refusingCluster(t *testing.T, code int) Options {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { http.Error(w, "hunter2", code) }))
	t.Cleanup(server.Close)
	options := Options{Settings: assess.Settings{PollInterval: 100 * time.Millisecond, Window: 10 * time.Second, StartGrace: time.Second}}
	options.Kubeconfig = filepath.Join(t.TempDir(), "kubeconfig")
	config := fmt.Sprintf(`{current-context: c, contexts: [{name: c, context: {cluster: c}}], clusters: [{name: c, cluster: {server: %q}}]}`, server.URL)
	if err := os.WriteFile(options.Kubeconfig, []byte(config), 0o600); err != nil {
		t.Fatal(err)
	}
	return options
}

func TestBadOptionsAreRefusedByTheirFlag(t *testing.T) {
	for flag, spoil := range map[string]func(*Options){
		"--poll-interval":    func(o *Options) { o.PollInterval = 0 },
		"--window must":      func(o *Options) { o.Window = 7 * o.PollInterval },
		"2000 times":         func(o *Options) { o.Window = time.Hour },
		"--start-grace":      func(o *Options) { o.StartGrace = -time.Second },
		"--namespace":        func(o *Options) { o.Namespaces = []string{"Shop"} },
		"--selector":         func(o *Options) { o.Selector = "a in" },
		"--keda.namespace":   func(o *Options) { o.KEDANamespace = "a/b" },
		"--keda.metrics-url": func(o *Options) { o.KEDAMetricsURLs = []string{"keda:8080"} },
	} {
		options := refusingCluster(t, http.StatusForbidden)
		spoil(&options)
		if _, err := New(options); err == nil || !strings.Contains(err.Error(), flag) {
			t.Errorf("got %v, want a word on %s", err, flag)
		}
	}
}

func TestALookAtAnUnreadableClusterIsAnErrorAndNoEmptyTable(t *testing.T) {
	for code, advice := range map[int]string{http.StatusUnauthorized: "log in again", http.StatusForbidden: "RBAC role", http.StatusNotFound: "CRDs are not installed"} {
		for _, observe := range []time.Duration{0, time.Hour} {
			fleet, err := Look(t.Context(), refusingCluster(t, code), observe, nil)
			if fleet != nil || err == nil || !strings.Contains(err.Error(), advice) || strings.Contains(err.Error(), "hunter2") {
				t.Errorf("%d gives %v, %v", code, fleet, err)
			}
		}
	}
}

func TestAnEngineThatReadsNothingStillPublishes(t *testing.T) {
	e, err := New(refusingCluster(t, http.StatusForbidden))
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	const want = "keda:denied kubernetes:denied "
	var got string
	err = e.Run(ctx, func(snapshot *tracker.Snapshot) {
		if ctx.Err() != nil {
			return
		}
		got = ""
		for _, source := range snapshot.Sources {
			got += fmt.Sprintf("%s:%s ", source.Source, source.Status)
		}
		if got == want {
			cancel()
		}
	})
	if err != nil || got != want {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestTheScopeAlsoCoversOtherPlatforms(t *testing.T) {
	for want, scope := range map[string]kube.Scope{
		"a b c ": {}, "a b ": {Namespaces: []string{"media"}}, "b ": {Selector: "team=video"}, "c ": {Only: "c"},
	} {
		e := &Engine{tracker: tracker.New(assess.Defaults, time.Now)}
		e.includes, _ = scope.Filter()
		// The last report moves c to another team.
		for _, text := range []string{"Media a audio", "Media b video", "Other c video", "Other c audio"} {
			fields := strings.Fields(text)
			e.Apply(workload.Input{Workload: &workload.Workload{
				Key:      workload.Key{Namespace: fields[0], Kind: workload.ContainerAppJob, Name: fields[1]},
				Platform: "container_apps", Labels: map[string]string{"team": fields[2]},
			}})
		}
		var got string
		for _, a := range e.tracker.Tick().Workloads {
			got += a.Name + " "
		}
		if got != want {
			t.Errorf("%+v shows %q, want %q", scope, got, want)
		}
	}
}

func TestEachChangeOfHealthIsLoggedOnce(t *testing.T) {
	var log bytes.Buffer
	health := healthLog{logger: slog.New(slog.NewTextHandler(&log, nil))}
	for _, status := range strings.Fields("starting ok ok timeout timeout timeout denied ok ok") {
		health.note(workload.Health{Source: "sqs", Status: workload.Reason(status)})
	}
	if up, down := strings.Count(log.String(), "Source is up"), strings.Count(log.String(), "Source is down"); up != 2 || down != 2 {
		t.Errorf("the log is:\n%s", &log)
	}
}

func TestResourceGroupsAreNotAskedOfTheAPIServer(t *testing.T) {
	config := filepath.Join(t.TempDir(), "config.yaml")
	if err := os.WriteFile(config, []byte("container_apps: {subscriptions: [{id: 00000000-0000-0000-0000-000000000001}]}"), 0o600); err != nil {
		t.Fatal(err)
	}
	for given, want := range map[string]string{"": "[]", "shop my_group": "[shop]", "my_group": "no cluster", "Not/Either": "refused"} {
		options := refusingCluster(t, http.StatusForbidden)
		options.ConfigFile, options.Namespaces = config, strings.Fields(given)
		got := "refused"
		if e, err := New(options); err == nil && e.cluster == nil {
			got = "no cluster"
		} else if err == nil {
			got = fmt.Sprint(e.options.Namespaces)
		}
		if got != want {
			t.Errorf("--namespace %q gives %s, want %s", given, got, want)
		}
	}
}
