//go:build e2e

package faults

import (
	"bufio"
	"bytes"
	"context"
	"crypto/tls"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"path/filepath"
	"regexp"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"keda-backlog-exporter/test/lab"
)

// A gate is a loopback proxy between one exporter and one server.
type gate struct {
	t    *testing.T
	addr string
	// behind is the server, or the proxy to it.
	behind http.Handler
	proxy  *httputil.ReverseProxy
	// certificate is nil for plain HTTP.
	certificate *tls.Certificate
	server      *http.Server
	// answer, if set, stands in for the server.
	answer atomic.Pointer[http.HandlerFunc]
	// streamed and paged count the requests for each kind of list.
	streamed, paged atomic.Int64

	mu sync.Mutex
	// flowing is closed unless the gate hangs.
	flowing chan struct{}
	// era ends with every request in flight.
	era    context.Context
	endEra context.CancelFunc
}

var unlogged = log.New(io.Discard, "", 0)

// newServer also speaks gRPC's HTTP/2 without TLS.
func newServer(handler http.Handler) *http.Server {
	server := &http.Server{Handler: handler, ErrorLog: unlogged, Protocols: new(http.Protocols)}
	server.Protocols.SetHTTP1(true)
	server.Protocols.SetHTTP2(true)
	server.Protocols.SetUnencryptedHTTP2(true)
	return server
}

func newGate(t *testing.T, target string, transport http.RoundTripper, certificate *tls.Certificate) *gate {
	t.Helper()
	address := must(url.Parse(target))(t)
	address.Path = ""
	g := &gate{addr: lab.FreeAddr(), proxy: httputil.NewSingleHostReverseProxy(address), certificate: certificate}
	g.proxy.Transport, g.proxy.FlushInterval, g.proxy.ErrorLog = transport, -1, unlogged
	g.proxy.ModifyResponse = func(response *http.Response) error {
		response.Body = gatedBody{response.Body, g, response.Request.Context()}
		return nil
	}
	return g.open(t, g.proxy)
}

// newStandInGate has a handler for its server.
func newStandInGate(t *testing.T, addr string, standIn http.Handler) *gate {
	t.Helper()
	return (&gate{addr: addr}).open(t, standIn)
}

func (g *gate) open(t *testing.T, behind http.Handler) *gate {
	t.Helper()
	g.t, g.behind, g.flowing = t, behind, make(chan struct{})
	g.era, g.endEra = context.WithCancel(t.Context())
	g.flow()
	g.listen()
	t.Cleanup(g.refuse)
	return g
}

// newKEDAGate also returns the exporter's options for going through it.
func newKEDAGate(t *testing.T, l *lab.Lab) (*gate, lab.ExporterOptions) {
	t.Helper()
	g := newGate(t, l.Operator.MetricsURL, http.DefaultTransport, nil)
	return g, lab.ExporterOptions{Args: []string{"--keda.metrics-url=http://" + g.addr}}
}

// newAPIGate speaks HTTP/2 over TLS, as the API server does, and passes the exporter's token on.
func newAPIGate(t *testing.T, l *lab.Lab) (*gate, lab.ExporterOptions) {
	t.Helper()
	certificate := must(tls.LoadX509KeyPair(l.Config.CAFile, filepath.Join(filepath.Dir(l.Config.CAFile), "tls.key")))(t)
	g := newGate(t, l.Config.Host, must(rest.TransportFor(rest.AnonymousClientConfig(l.Config)))(t), &certificate)
	config := must(clientcmd.LoadFromFile(l.Kubeconfig))(t)
	for _, cluster := range config.Clusters {
		cluster.Server = "https://" + g.addr
	}
	path := filepath.Join(t.TempDir(), "kubeconfig")
	lab.Must(t, clientcmd.WriteToFile(*config, path))
	return g, lab.ExporterOptions{Kubeconfig: path}
}

func (g *gate) listen() {
	listener := must(net.Listen("tcp", g.addr))(g.t)
	server := newServer(g)
	if g.server = server; g.certificate == nil {
		go server.Serve(listener) //nolint:errcheck // It ends when it is closed.
		return
	}
	server.TLSConfig = &tls.Config{Certificates: []tls.Certificate{*g.certificate}}
	go server.ServeTLS(listener, "", "") //nolint:errcheck // It ends when it is closed.
}

// refuse drops every connection and closes the port, until listen.
func (g *gate) refuse() { _ = g.server.Close() }

// hang holds every request and reply with its connection open, until flow.
func (g *gate) hang() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.flowing = make(chan struct{})
}

func (g *gate) flow() {
	g.mu.Lock()
	defer g.mu.Unlock()
	close(g.flowing)
}

// endWatches ends every reply in flight as the server would, and loses what a hang held back.
func (g *gate) endWatches() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.endEra()
	g.era, g.endEra = context.WithCancel(g.t.Context())
}

func (g *gate) answerWith(handler http.HandlerFunc) { g.answer.Store(&handler) }

func (g *gate) pass() { g.answer.Store(nil) }

// await reports whether the gate flows before ctx ends.
func (g *gate) await(ctx context.Context) bool {
	g.mu.Lock()
	flowing := g.flowing
	g.mu.Unlock()
	select {
	case <-flowing:
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

func (g *gate) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if !g.await(r.Context()) {
		return
	}
	if r.URL.Query().Has("sendInitialEvents") {
		g.streamed.Add(1)
	} else if r.URL.Query().Has("limit") {
		g.paged.Add(1)
	}
	// As a child of the era, the request has ended by the time that endWatches returns.
	g.mu.Lock()
	ctx, cancel := context.WithCancel(g.era)
	g.mu.Unlock()
	defer cancel()
	context.AfterFunc(r.Context(), cancel)
	if answer := g.answer.Load(); answer != nil {
		(*answer)(w, r.WithContext(ctx))
	} else {
		g.behind.ServeHTTP(w, r.WithContext(ctx))
	}
}

type gatedBody struct {
	io.ReadCloser
	gate *gate
	ctx  context.Context
}

func (b gatedBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if !b.gate.await(b.ctx) {
		return 0, io.EOF
	}
	return n, err
}

const tooOld = `{"type": "ERROR", "object": {"apiVersion": "v1", "kind": "Status", "status": "Failure", "reason": "Expired", "code": 410}}`

// expireWatches calls each resumed watch too old, once. A young API server still has every change, and would replay them.
func (g *gate) expireWatches() { g.answerWith(g.expiring()) }

func (g *gate) expiring() http.HandlerFunc {
	var expired sync.Map
	return func(w http.ResponseWriter, r *http.Request) {
		if query := r.URL.Query(); query.Has("watch") && !query.Has("sendInitialEvents") {
			if _, before := expired.LoadOrStore(r.URL.Path, true); !before {
				w.Header().Set("Content-Type", "application/json")
				_, _ = io.WriteString(w, tooOld)
				return
			}
		}
		g.proxy.ServeHTTP(w, r)
	}
}

var timestamp = regexp.MustCompile(`\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d`)

// shiftTime moves the cluster's clock as the exporter sees it: the Date header and every object's timestamps.
func (g *gate) shiftTime(by time.Duration) {
	const layout = "2006-01-02T15:04:05"
	proxy := *g.proxy
	proxy.ModifyResponse = func(response *http.Response) error {
		response.Header.Set("Date", time.Now().Add(by).UTC().Format(http.TimeFormat))
		response.Body = &editedBody{Closer: response.Body, lines: bufio.NewReader(response.Body), edit: func(line []byte) []byte {
			return timestamp.ReplaceAllFunc(line, func(text []byte) []byte {
				at, _ := time.Parse(layout, string(text))
				return []byte(at.Add(by).Format(layout))
			})
		}}
		return nil
	}
	g.answerWith(func(w http.ResponseWriter, r *http.Request) {
		r.Header.Set("Accept", "application/json")
		r.Header.Del("Accept-Encoding")
		proxy.ServeHTTP(w, r)
	})
}

type editedBody struct {
	io.Closer
	lines  *bufio.Reader
	edit   func([]byte) []byte
	unread bytes.Buffer
}

func (b *editedBody) Read(p []byte) (int, error) {
	if b.unread.Len() == 0 {
		line, _ := b.lines.ReadBytes('\n')
		b.unread.Write(b.edit(line))
	}
	return b.unread.Read(p)
}
