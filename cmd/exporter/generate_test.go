package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func generatedRules(t *testing.T, flags ...string) (string, error) {
	t.Helper()
	dir := t.TempDir()
	if err := run(t.Context(), append([]string{"generate", "--output-dir", dir}, flags...)); err != nil {
		return "", err
	}
	rules, err := os.ReadFile(filepath.Join(dir, "rules.yaml"))
	return string(rules), err
}

func TestGenerateWithNoOptionsGivesTheCommittedRules(t *testing.T) {
	got, err := generatedRules(t)
	want, readErr := os.ReadFile("../../alerts/rules.yaml")
	if err != nil || readErr != nil || got != string(want) {
		t.Errorf("the rules differ (errors: %v, %v)", err, readErr)
	}
}

func TestGenerateTakesItsFlags(t *testing.T) {
	rules, err := generatedRules(t, "--selector", `env="prod"`, "--cluster-label=site", "--team-label=owner", "--recent=20m",
		"--for=KedaBacklogStarved=1d", "--keep-firing-for=0", "--disable=KedaBacklogFlapping", "--links.runbooks=http://localhost/wiki")
	if err != nil {
		t.Fatal(err)
	}
	for text, want := range map[string]bool{
		`keda_backlog_source_up{env="prod"}`: true, "by (site, ": true, "group_left (owner)": true, "offset 20m": true, "for: 1d": true,
		"http://localhost/wiki/KedaBacklogStarved.md": true, "team": false, "keep_firing_for": false, "KedaBacklogFlapping": false,
	} {
		if strings.Contains(rules, text) != want {
			t.Errorf("having %q should be %t", text, want)
		}
	}
}

func TestGenerateRefusesABadFlag(t *testing.T) {
	for flag, want := range map[string]string{"--for=KedaBacklogStarved=soon": "not a valid duration", "--selector=team=a": "must be matchers"} {
		if _, err := generatedRules(t, flag); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gives %v, want an error with %q", flag, err, want)
		}
	}
}
