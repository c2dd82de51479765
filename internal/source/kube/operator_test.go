package kube

import (
	"context"
	"fmt"
	"net/http"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"

	"keda-backlog-exporter/internal/source/keda"
	"keda-backlog-exporter/internal/source/poll/polltest"
	"keda-backlog-exporter/internal/workload"
)

// The address is one set aside for documentation, and is never dialled.
const operatorPod = `{apiVersion: v1, kind: Pod, metadata: {name: %s, namespace: %s, labels: {app: keda-operator}},
	spec: {containers: [{name: keda-operator}]}, status: {phase: %s, podIP: 192.0.2.7}}`

func TestFromOutsideTheOperatorIsReadThroughTheAPIServer(t *testing.T) {
	s := newAPIServer(t)
	var err error
	if s.cluster, err = connect(&rest.Config{Host: s.cluster.config.Host, BearerToken: "token"}, false); err != nil {
		t.Fatal(err)
	}
	s.put(operatorPod, "leader", "keda", "Running")
	s.answer("/api/v1/namespaces/keda/pods/leader:8080/proxy/metrics", func(w http.ResponseWriter, r *http.Request) {
		expectEqual(t, r.Header.Get("Authorization"), "Bearer token")
		fmt.Fprintln(w, `keda_build_info{version="2.20.2"} 1`)
	})
	find := s.cluster.OperatorFinder("")
	found, err := find(t.Context())
	if err != nil || len(found.Endpoints) != 1 || found.Endpoints[0].Transport == nil {
		t.Fatalf("found %+v, %v", found, err)
	}
	recorder := polltest.Start(t, func(ctx context.Context, _ func() []workload.QueueRequest, sink workload.Sink) {
		(&keda.Source{Find: find, Interval: time.Hour, Timeout: time.Minute, Sink: sink}).Run(ctx)
	})
	polltest.Await(t, "KEDA", workload.StatusOK, func() workload.Reason { return recorder.Health(workload.SourceKEDA).Status })
	expectEqual(t, recorder.Inputs()[0].Scrape, &workload.Scrape{Version: "2.20.2", Namespace: "keda"})
}

func TestInsideTheClusterOnlyRunningPodsAreDialledAndWithoutTheToken(t *testing.T) {
	s := newAPIServer(t)
	s.cluster.inside = true
	s.put(operatorPod, "leader", "keda", "Running")
	s.put(operatorPod, "evicted", "keda", "Failed")
	s.put(operatorPod, "lookalike", "shop", "Running")
	found, err := s.cluster.OperatorFinder("")(t.Context())
	expectEqual(t, err, nil)
	expectEqual(t, found, keda.Operators{Namespace: "keda", Endpoints: []keda.Endpoint{{URL: "http://192.0.2.7:8080/metrics"}}})
}

func TestWhereTheOperatorIsLookedFor(t *testing.T) {
	service := reply(`{"spec": {"service": {"namespace": "autoscaling"}}}`)
	for name, c := range map[string]struct {
		flag    string
		service http.HandlerFunc
		want    string
	}{
		"the flag wins":                 {"ops", service, "ops"},
		"then the APIService":           {"", service, "autoscaling"},
		"else keda, if there is none":   {"", status(http.StatusNotFound), "keda"},
		"or if it may not be read":      {"", status(http.StatusForbidden), "keda"},
		"but nowhere during an outage ": {"", status(http.StatusInternalServerError), ""},
	} {
		t.Run(name, func(t *testing.T) {
			s := newAPIServer(t)
			s.answer("apiservices", c.service)
			found, err := s.cluster.OperatorFinder(c.flag)(t.Context())
			expectEqual(t, found.Namespace, c.want)
			expectEqual(t, err != nil, c.want == "")
			expectEqual(t, s.asked("/pods"), s.asked("/namespaces/"+c.want+"/pods"))
		})
	}
}

func TestTheMetricsPortComesFromThePod(t *testing.T) {
	for containers, want := range map[string]string{
		`{name: a}`: "8080",
		`{name: a, ports: [{name: metricsservice, containerPort: 9666}, {name: metrics, containerPort: 81}]}`: "81",
		`{name: a, args: ["--metrics-bind-address=:82"], ports: [{name: metrics, containerPort: 81}]}`:        "82",
		`{name: a, command: [/keda, --metrics-bind-address, "[::]:83"]}`:                                      "83",
		`{name: a, args: ["--metrics-bind-address=:80@elsewhere"]}`:                                           "8080",
		`{name: keda-operator}, {name: mesh-proxy, ports: [{name: metrics, containerPort: 15090}]}`:           "8080",
		`{name: a, args: [--enable-prometheus-metrics=true, --enable-opentelemetry-metrics=false]}`:           "8080",
		`{name: a, args: [--enable-prometheus-metrics=false, --leader-elect]}`:                                "",
		`{name: a, args: [--metrics-bind-address=0]}`:                                                         "",
	} {
		if port, serving := metricsPort(decode[corev1.Pod](t, "spec: {containers: ["+containers+"]}")); port != want || serving != (want != "") {
			t.Errorf("%s gives %q, %t", containers, port, serving)
		}
	}
}
