package results

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"keda-backlog-exporter/internal/assess"
	"keda-backlog-exporter/internal/workload"
)

var update = flag.Bool("update", false, "rewrite the golden files")

const sample = "../files/testdata/orders.yaml"

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func text(t *testing.T, r *Results) string {
	t.Helper()
	var out strings.Builder
	check(t, r.WriteText(&out))
	check(t, r.WriteUnreadable(&out))
	return out.String()
}

func pipe(manifest string) *Results { return OfFiles([]string{"-"}, strings.NewReader(manifest)) }

func TestGoldenOutput(t *testing.T) {
	r := OfFiles([]string{sample}, nil)
	asJSON, err := json.MarshalIndent(r, "", "  ")
	check(t, err)
	for path, got := range map[string]string{"testdata/orders.txt": text(t, r), "testdata/orders.json": string(asJSON) + "\n"} {
		if *update {
			check(t, os.WriteFile(path, []byte(got), 0o600))
		}
		want, err := os.ReadFile(path)
		check(t, err)
		if got != string(want) {
			t.Errorf("%s differs; run with -update if this is meant:\n%s", path, got)
		}
	}
}

func TestExitCode(t *testing.T) {
	const object = "kind: ScaledObject\nspec: {scaleTargetRef: {name: a}, triggers: [{type: kafka}], %s}"
	// The codes are for error, warning, info and never.
	for spec, want := range map[string]string{
		"maxReplicaCount: 5, minReplicaCount: 1": "0000",
		"maxReplicaCount: 5":                     "0010",
		"minReplicaCount: 1":                     "0110",
		"maxReplicaCount: 0":                     "1110",
		"maxReplicaCount: 0}\n---\n{[":           "2222",
	} {
		r, got := pipe(fmt.Sprintf(object, spec)), ""
		for _, threshold := range Thresholds() {
			got += fmt.Sprint(r.ExitCode(threshold))
		}
		if got != want {
			t.Errorf("%s: got %s, want %s", spec, got, want)
		}
	}
}

func TestTheSummaryNeverPassesNothingOffAsClean(t *testing.T) {
	for manifest, want := range map[string]string{
		"kind: Pod": "Found no ScaledJob or ScaledObject.\n",
		"a: b: c":   "Nothing was checked.\n<stdin>:1: not valid YAML or JSON: mapping values are not allowed in this context\n",
	} {
		if got := text(t, pipe(manifest)); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestNamesCannotSteerTheTerminal(t *testing.T) {
	got := text(t, pipe(`{kind: ScaledJob, metadata: {name: "a\e[2J\nforged"}, spec: {triggers: [{type: "\u202e", metadata: {"\r::password": x}}]}}`))
	if !strings.Contains(got, "inline_credentials") || strings.ContainsAny(got, "\x1b\r\u202e") || strings.Contains(got, "\nforged") {
		t.Errorf("got %q", got)
	}
}

func TestAClusterThatIsPartlyUnseen(t *testing.T) {
	source := func(name string, status workload.Reason) assess.Source {
		return assess.Source{Health: workload.Health{Source: name, Status: status}}
	}
	fleet := &assess.Fleet{
		Sources: []assess.Source{source("kubernetes", workload.StatusOK), source("keda", workload.StatusDisabled), source("sqs", workload.StatusNoCredentials)},
		Workloads: []*assess.Assessment{{
			Key:      workload.Key{Namespace: "shop", Kind: workload.ScaledJob, Name: "orders"},
			Queues:   []workload.Queue{{Path: "a/b/orders", Status: workload.StatusDenied}},
			Findings: []workload.Finding{{Check: "no_deadline", Severity: workload.SeverityWarning, Message: "Hangs.", Fix: "Set it."}},
		}},
	}
	want := `warning: ScaledJob shop/orders [no_deadline]
  Hangs.
  Fix: Set it.

shop/orders: queue a/b/orders was not checked (denied).
The checks that need sqs did not run: no_credentials
Checked 1 workload: 1 warning.
`
	if r := OfFleet(fleet); text(t, r) != want || r.ExitCode("error") != 0 {
		t.Errorf("got exit %d and\n%s", r.ExitCode("error"), text(t, r))
	}
	fleet.Sources[0].Blind = []string{"other"}
	if code := OfFleet(fleet).ExitCode(Never); code != 2 {
		t.Errorf("exit %d with a namespace unread", code)
	}
}

func BenchmarkOfFiles(b *testing.B) {
	manifest, err := os.ReadFile(sample)
	check(b, err)
	for _, count := range []int{1, 5000} {
		b.Run(fmt.Sprint(count), func(b *testing.B) {
			folder := b.TempDir()
			for i := range count {
				check(b, os.WriteFile(filepath.Join(folder, fmt.Sprint(i, ".yaml")), manifest, 0o600))
			}
			for b.Loop() {
				if r := OfFiles([]string{folder}, nil); r.Workloads != count {
					b.Fatalf("read %d", r.Workloads)
				}
			}
		})
	}
}
