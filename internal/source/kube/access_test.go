package kube

import (
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func writeKubeconfig(t *testing.T, cluster, user, current string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "config")
	text := fmt.Sprintf(`{clusters: [{name: c, cluster: {%s}}], users: [{name: u, user: {%s}}], current-context: %q,
  contexts: [{name: staging, context: {cluster: c, user: u}}, {name: production, context: {cluster: c, user: u}}]}`, cluster, user, current)
	if err := os.WriteFile(path, []byte("---\n"+text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestAMissingKubeconfigOrContextIsNamed(t *testing.T) {
	missing := filepath.Join(t.TempDir(), "missing")
	t.Setenv("KUBECONFIG", missing)
	t.Setenv("KUBERNETES_SERVICE_HOST", "")
	withoutCurrent := writeKubeconfig(t, "server: 'https://127.0.0.1:1'", "", "")
	for access, want := range map[Access]string{
		{}:                           missing + " is missing or has no context",
		{Kubeconfig: missing}:        "cannot read the kubeconfig: stat " + missing,
		{Kubeconfig: withoutCurrent}: "no current context; give --context with one of: production, staging",
		{Kubeconfig: withoutCurrent, Context: "prod"}: `no context "prod"; give --context with one of: production, staging`,
	} {
		_, connectErr := Connect(access)
		_, namespaceErr := access.Namespace()
		for _, err := range []error{connectErr, namespaceErr} {
			if err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("%+v gives %v, want %q", access, err, want)
			}
		}
	}
}

func TestAFailedLoginIsNotBlamedOnTheNetwork(t *testing.T) {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, "hunter2", http.StatusUnauthorized)
	}))
	server.Config.ErrorLog = slog.NewLogLogger(slog.DiscardHandler, slog.LevelError)
	server.StartTLS()
	defer server.Close()
	untrusted := "server: '" + server.URL + "'"
	trusted := untrusted + ", insecure-skip-tls-verify: true"
	for want, path := range map[string]string{
		"certificate":                        writeKubeconfig(t, untrusted, "token: a", "staging"),
		"log in again":                       writeKubeconfig(t, trusted, "token: a", "staging"),
		"executable no-such-login not found": writeKubeconfig(t, trusted, "exec: {apiVersion: client.authentication.k8s.io/v1beta1, command: no-such-login}", "staging"),
	} {
		cluster, err := Connect(Access{Kubeconfig: path})
		if err == nil {
			err = cluster.CheckLogin(t.Context(), time.Minute)
		}
		if text := fmt.Sprint(err); !strings.Contains(text, want) || !strings.Contains(text, server.Listener.Addr().String()) || strings.Contains(text, "hunter2") {
			t.Errorf("got %v, want %q and the address", err, want)
		}
	}
}

func TestAHungServerIsNamed(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }))
	defer server.Close()
	cluster, err := Connect(Access{Kubeconfig: writeKubeconfig(t, "server: '"+server.URL+"'", "", "staging")})
	if err == nil {
		err = cluster.CheckLogin(t.Context(), 50*time.Millisecond)
	}
	if want := server.Listener.Addr().String() + " does not answer in time"; !strings.Contains(fmt.Sprint(err), want) {
		t.Errorf("got %v, want %q", err, want)
	}
}
