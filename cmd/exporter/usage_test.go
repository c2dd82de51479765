package main

import (
	"fmt"
	"net/http/httptest"
	"strings"
	"testing"
)

func TestASlipOnTheCommandLineIsNamed(t *testing.T) {
	t.Setenv("KUBECONFIG", t.TempDir()+"/none")
	t.Setenv("KUBERNETES_SERVICE_HOST", "")
	server := httptest.NewServer(nil)
	defer server.Close()
	for line, want := range map[string]string{
		"stauts":                  "the commands are help, serve, demo, status,",
		"version":                 "did you mean --version?",
		"status --namepsace=shop": "did you mean --namespace?",
		"status --all-namespace":  "did you mean --all-namespaces?",
		"status -namespace shop":  "write --namespace with two dashes",
		"status -context=prod":    "write --context with two dashes",
		"-A status":               "goes after one of these commands: status, explain, lint",
		"status --fail-on=info":   "goes after one of these commands: lint",
		"status thumbnails":       "use explain",
		"status -A -o yaml":       "--output: enum value must be one of text,json",
		"--window=10":             "--window: time: missing unit",
		"status --context":        "expected argument for flag '--context'",
		"--config.check":          "needs --config.file",
		"status --exporter-url=":  "--exporter-url is empty",

		"status -n a,b --exporter-url=" + server.URL:       "repeat the flag",
		"status --namespace= --exporter-url=" + server.URL: `--namespace "" is not`,
	} {
		if err := run(t.Context(), strings.Fields(line)); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s gives %v, want %q", line, err, want)
		}
	}
}
