//go:build e2e

package faults

import (
	"crypto/tls"
	"fmt"
	"net/http"
	"path/filepath"
	"testing"

	"golang.org/x/crypto/bcrypt"
	"k8s.io/client-go/util/cert"

	"keda-backlog-exporter/test/lab"
)

func expectStatus(t *testing.T, client *http.Client, want int, url string) {
	t.Helper()
	response, err := client.Get(url)
	lab.Must(t, err)
	if lab.Must(t, response.Body.Close()); response.StatusCode != want {
		t.Errorf("%s gives %s, want %d", url, response.Status, want)
	}
}

func testTLSAndPassword(t *testing.T, l *lab.Lab) {
	dir, addr, probes := t.TempDir(), lab.FreeAddr(), lab.FreeAddr()
	lab.Must(t, lab.WriteCertificate(dir))
	hash := must(bcrypt.GenerateFromPassword([]byte(canary), bcrypt.MinCost))(t)
	config := writeFile(t, dir, "web.yml", fmt.Sprintf("tls_server_config: {cert_file: tls.crt, key_file: tls.key}\nbasic_auth_users: {oncall: %q}\n", hash))
	exporter := &lab.Process{
		Name: "exporter", Path: must(lab.ExporterBinary())(t), Ready: lab.ReadyHTTP("http://" + probes + "/readyz"),
		Args: []string{"--web.listen-address=" + addr, "--web.probe-address=" + probes, "--web.config.file=" + config, "--web.enable-pprof", "--namespace=default"},
	}
	lab.Must(t, l.Run(t.Context(), exporter))
	defer exporter.Kill()

	client := &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: must(cert.NewPool(filepath.Join(dir, "ca.crt")))(t)}}}
	for _, path := range []string{"/metrics", "/", "/api/v1/workloads", "/runbooks/", "/debug/pprof/"} {
		expectStatus(t, client, http.StatusOK, "https://oncall:"+canary+"@"+addr+path)
		expectStatus(t, client, http.StatusUnauthorized, "https://oncall:wrong@"+addr+path)
		expectStatus(t, client, http.StatusUnauthorized, "https://"+addr+path)
		expectStatus(t, client, http.StatusNotFound, "http://"+probes+path)
	}
	expectStatus(t, client, http.StatusBadRequest, "http://"+addr+"/metrics")
	expectStatus(t, client, http.StatusOK, "http://"+probes+"/healthz")
	expectNowhere(t, map[string]string{"the log": exporter.Log()}, canary, string(hash))
}

func testProfiling(t *testing.T, l *lab.Lab) {
	o := emptyScene(t, l).watch()
	for _, path := range []string{"/debug/pprof/", "/debug/pprof/heap", "/debug/pprof/profile", "/debug/pprof/cmdline", "/debug/vars"} {
		expectStatus(t, http.DefaultClient, http.StatusNotFound, o.URL+path)
	}
}
