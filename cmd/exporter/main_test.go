package main

import (
	"slices"
	"strings"
	"testing"
)

func TestShortFlagsTakeAnEqualsSignAsInKubectl(t *testing.T) {
	got := kubectlShortFlags([]string{"status", "-n=shop", "-l=team=a", "-o", "json", "--", "-n=file"})
	if want := []string{"status", "-nshop", "-lteam=a", "-o", "json", "--", "-n=file"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestBadFlagsAreRefusedByName(t *testing.T) {
	for flag, named := range map[string]string{
		"--poll-interval=0s":         "--poll-interval",
		"--window=20s":               "--window",
		"--start-grace=-1s":          "--start-grace",
		"--selector=a in (":          "--selector",
		"--namespace=a,b":            "repeat the flag",
		"--workload-labels=a.b,a-b":  "a_b",
		"--web.config.file=missing":  "--web.config.file",
		"--config.file=missing.yaml": "missing.yaml",
		"--kubeconfig=missing":       "missing",
		"--no-such-flag":             "--help",
	} {
		// The missing kubeconfig keeps a flag that is wrongly accepted from reaching any cluster.
		args := []string{flag}
		if !strings.HasPrefix(flag, "--kubeconfig") {
			args = append(args, "--kubeconfig="+t.TempDir()+"/none")
		}
		if err := run(t.Context(), args); err == nil || !strings.Contains(err.Error(), named) {
			t.Errorf("%s gave %v, which should name %s", flag, err, named)
		}
	}
}
