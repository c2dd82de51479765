//go:build e2e

package faults

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strconv"
	"sync"
	"testing"

	"connectrpc.com/connect"

	"keda-backlog-exporter/internal/source/external/scalertest"
	"keda-backlog-exporter/internal/workload"
	"keda-backlog-exporter/test/lab"
)

// depths stands for a broker that the exporter sees only through a scaler or Prometheus.
type depths struct{ byName sync.Map }

func (d *depths) stock(b *broker, pathPrefix string) {
	b.put = func(name string, count int) string {
		before, _ := d.byName.LoadOrStore(name, 0)
		d.byName.Store(name, before.(int)+count)
		return pathPrefix + name
	}
	b.stock(b.source, func() { d.byName.Delete(b.workload.Namespace) })
}

// waiting calls a missing queue an error, as most scalers do. KubeMQ's reads it as empty.
func (d *depths) waiting(metadata map[string]string) (int, error) {
	if depth, found := d.byName.Load(metadata["queueName"]); found {
		return depth.(int), nil
	}
	return 0, connect.NewError(connect.CodeNotFound, errors.New("no such queue"))
}

func (d *depths) export(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Content-Type", "text/plain; version=0.0.4")
	for name, depth := range d.byName.Range {
		fmt.Fprintf(w, "lab_depth{name=%q} %d\n", name, depth)
	}
}

func onExternalScaler(t *testing.T, l *lab.Lab) *broker {
	const kubeMQ = "kubemq.messaging:50000"
	b, queues, addr := newBroker(t, l, "external_scaler"), new(depths), lab.FreeAddr()
	// KEDA and the exporter must dial one address. KEDA keeps its connection, so it connects before the gate takes the port.
	listener, forKEDA := must(net.Listen("tcp", addr))(t), newServer(scalertest.Handler(queues.waiting))
	go forKEDA.Serve(listener) //nolint:errcheck // It ends when it is closed.
	t.Cleanup(func() { _ = forKEDA.Close() })
	b.workload.Triggers = []lab.Trigger{{Type: "external", Metadata: labels{
		"scalerAddress": addr, "kubemqAddress": kubeMQ, "queueName": b.workload.Namespace, "targetWaiting": "1",
	}}}
	queues.stock(b, "external/kubemq/")
	lab.Must(t, listener.Close())

	authToken, expiry := newToken(t)
	b.expired = expiry
	b.behind(newStandInGate(t, addr, scalertest.Handler(func(metadata map[string]string) (int, error) {
		if !authToken.accepts(metadata["authToken"]) {
			return 0, connect.NewError(connect.CodeUnauthenticated, errors.New("expired"))
		}
		return queues.waiting(metadata)
	})), func(w http.ResponseWriter, r *http.Request) {
		_ = connect.NewErrorWriter().Write(w, r, connect.NewError(connect.CodeResourceExhausted, errors.New("slow down")))
	})
	b.options = configured(t, lab.Fields{"external_scalers": []lab.Fields{
		{"name": "kubemq", "address": addr, "metadata": labels{"kubemqAddress": kubeMQ}, "metadata_files": labels{"authToken": authToken.file}},
	}})
	return b
}

// onPromQL reads the real Prometheus through a proxy that asks for a token. KEDA reads it directly.
func onPromQL(t *testing.T, l *lab.Lab) *broker {
	// A scrape that a loaded machine misses is no deleted queue.
	const query = "sum(last_over_time(lab_depth{name=%s}[8s]))"
	b, queues, prometheus := newBroker(t, l, "promql"), new(depths), monitoring.Prometheus
	name := b.workload.Namespace
	page := httptest.NewServer(http.HandlerFunc(queues.export))
	t.Cleanup(page.Close)
	lab.Must(t, prometheus.AddTarget(t.Context(), page.Listener.Addr().String(), labels{"job": name}))

	bearer, expiry := newToken(t)
	proxy := httputil.NewSingleHostReverseProxy(must(url.Parse(prometheus.URL))(t))
	proxy.ErrorLog = unlogged
	g := newStandInGate(t, lab.FreeAddr(), bearer.guard(proxy.ServeHTTP))
	b.behind(g, tooManyRequests)
	b.expired, b.missing = expiry, workload.StatusNoData
	b.options = configured(t, lab.Fields{"promql": []lab.Fields{{
		"name": "lab", "url": "http://" + g.addr, "authorization": labels{"credentials_file": bearer.file}, "trigger_types": []string{"prometheus"},
		"backlog": fmt.Sprintf(query, "${queue}"), "dead_letters": fmt.Sprintf(query, "${dead_letter_queue}"),
	}}})

	b.workload.Triggers = []lab.Trigger{{Type: "prometheus", Metadata: labels{
		"serverAddress": prometheus.URL, "query": fmt.Sprintf(query, strconv.Quote(name)), "threshold": "1",
	}}}
	b.workload.Annotations[workload.AnnotationQueue], b.workload.Annotations[workload.AnnotationBacklogTriggers] = name, "all"
	queues.stock(b, "promql:lab/-/")
	// KEDA reads an empty result as 0.
	remove := b.deleted.inject
	b.unreported, b.deleted.inject = true, func() {
		b.shifting = true
		remove()
	}
	return b
}
