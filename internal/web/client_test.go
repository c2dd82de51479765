package web

import (
	"encoding/pem"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"keda-backlog-exporter/internal/report"
)

// These tests hold the command line's client and the real handler to each other.

func clientOf(t *testing.T, address, configFile string) *report.Client {
	t.Helper()
	client, err := report.NewClient(address, configFile)
	if err != nil {
		t.Fatal(err)
	}
	return client
}

func wantError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) || strings.ContainsAny(err.Error(), "\x1b") || strings.Contains(err.Error(), "hunter2") {
		t.Errorf("got %v, want %q and no password or escape", err, want)
	}
}

func TestTheClientListsAndFindsBehindAPrefix(t *testing.T) {
	server := httptest.NewServer(http.StripPrefix("/proxy", handlerOf(sample())))
	defer server.Close()
	client := clientOf(t, server.URL+"/proxy/?state=ok", "")

	fleet, err := client.List(t.Context(), report.Query{Namespaces: []string{"shop"}})
	if err != nil || len(fleet.Workloads) != 2 || fleet.Workloads[0].Backlog.Messages.Known {
		t.Errorf("List gives %+v, %v", fleet, err)
	}
	fleet, err = client.One(t.Context(), report.Query{Name: "thumbnails"})
	if err != nil || len(fleet.Workloads[0].History) != 40 {
		t.Errorf("One gives %+v, %v", fleet, err)
	}
	_, err = client.One(t.Context(), report.Query{Name: "thumbnails", Namespaces: []string{"shop"}})
	wantError(t, err, "scaledjob/thumbnails -n payments")
	_, err = clientOf(t, server.URL+"/proxy/"+report.APIPath, "").One(t.Context(), report.Query{Name: "thumbnail"})
	wantError(t, err, "scaledjob/thumbnails -n payments")
}

func TestTheClientTakesTLSAndBasicAuthFromPrometheusSettings(t *testing.T) {
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if user, password, _ := r.BasicAuth(); user != "oncall" || password != "hunter2" {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		handlerOf(sample()).ServeHTTP(w, r)
	}))
	defer server.Close()
	dir := t.TempDir()
	for name, content := range map[string]string{
		"ca.crt":   string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})),
		"tls.yml":  "tls_config: {ca_file: ca.crt}",
		"both.yml": "tls_config: {ca_file: ca.crt}\nbasic_auth: {username: oncall, password: hunter2}",
	} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	list := func(configFile string) error {
		_, err := clientOf(t, server.URL, configFile).List(t.Context(), report.Query{})
		return err
	}
	wantError(t, list(""), "certificate")
	wantError(t, list(filepath.Join(dir, "tls.yml")), "401 Unauthorized; give valid credentials")
	if err := list(filepath.Join(dir, "both.yml")); err != nil {
		t.Error(err)
	}
}

func TestTheClientRefusesWhatIsNoFleet(t *testing.T) {
	answering := func(body string) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, body) })
	}
	for _, c := range []struct {
		handler http.Handler
		want    string
	}{
		{handlerOf(nil), "503 Service Unavailable: the exporter is starting"},
		{http.NotFoundHandler(), "404 Not Found; check"},
		{answering("<html>"), "not with a list of workloads"},
		{answering(`{"status":"success"}`), "not with a list of workloads"},
		{answering(`{"at":"2026-01-01T00:00:00Z","workloads":[null]}`), "not with a list of workloads"},
		{answering(`{"error":"\u001b[2J"}`), "\ufffd[2J"},
	} {
		server := httptest.NewServer(c.handler)
		client := clientOf(t, strings.Replace(server.URL, "//", "//oncall:hunter2@", 1), "")
		_, err := client.List(t.Context(), report.Query{})
		wantError(t, err, c.want)
		server.Close()
		_, err = client.List(t.Context(), report.Query{})
		wantError(t, err, "cannot reach the exporter")
	}
	for _, address := range []string{"localhost:9877", "ftp://localhost", "http://", "http://oncall:hunter2@local host"} {
		_, err := report.NewClient(address, "")
		wantError(t, err, "must be an http or https address")
	}
}
