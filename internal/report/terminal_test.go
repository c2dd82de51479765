package report

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"keda-backlog-exporter/internal/assess"
	"keda-backlog-exporter/internal/report/reporttest"
	"keda-backlog-exporter/internal/workload"
)

var (
	fromExporter = Origin{Program: "kbe", ExporterURL: "http://localhost:9877", OwnFlags: []string{"--exporter-url", "http://localhost:9877"}}
	fromLook     = Origin{Program: "kbe", KubectlFlags: []string{"--context", "prod eu"}}
	colourCode   = regexp.MustCompile(`\x1b\[[0-9;]+m`)
)

func show(t *testing.T, terminal Terminal, write func(Terminal) error) string {
	t.Helper()
	var out strings.Builder
	terminal.Out = &out
	if err := write(terminal); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func status(t *testing.T, fleet *assess.Fleet, query Query, origin Origin) string {
	t.Helper()
	return show(t, Terminal{}, func(terminal Terminal) error { return terminal.Status(fleet, query, origin) })
}

func explain(t *testing.T, fleet *assess.Fleet, origin Origin) string {
	t.Helper()
	return show(t, Terminal{}, func(terminal Terminal) error { return terminal.Explain(fleet, origin) })
}

// wantInOrder takes any run of white space for one space.
func wantInOrder(t *testing.T, text string, parts ...string) {
	t.Helper()
	rest := strings.Join(strings.Fields(text), " ")
	for _, part := range parts {
		var found bool
		if _, rest, found = strings.Cut(rest, part); !found {
			t.Fatalf("%q is missing or out of order in:\n%s", part, text)
		}
	}
}

func wantNone(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if strings.Contains(text, part) {
			t.Errorf("%q is in:\n%s", part, text)
		}
	}
}

func TestStatusListsTheFleetThenTheWorstInWords(t *testing.T) {
	cron := reporttest.Object("ops", "nightly", assess.Idle)
	cron.Backlog, cron.DeadLetters = assess.Backlog{NotApplicable: true}, assess.DeadLetters{}
	fleet := reporttest.Fleet(cron, reporttest.Blind("shop", "orders"), reporttest.Stuck("payments", "thumbnails"))
	wantInOrder(t, status(t, fleet, Query{}, fromExporter),
		"NAMESPACE NAME VERDICT BACKLOG TREND SLOTS STUCK JOBS-DONE DEAD-LETTERS SEEN-FOR",
		"payments scaledjob/thumbnails slots_stuck 1,204 +12/min 20/20 18 3/min 7 12 min",
		"shop scaledjob/orders unknown unknown unknown unknown unknown unknown unknown 12 min",
		"ops scaledobject/nightly idle - - 2/20 0 - - 12 min",
		"1 of 3 workloads needs attention; 1 cannot be judged.",
		"payments/thumbnails slots_stuck 18 of 20 slots are stuck", "Do: Remove the cause",
		"kbe explain scaledjob/thumbnails -n payments --exporter-url http://localhost:9877")
}

func TestStatusOfOneHealthyNamespaceIsBrief(t *testing.T) {
	text := status(t, reporttest.Fleet(reporttest.Job("shop", "orders", assess.Healthy)), Query{Namespaces: []string{"shop"}}, fromLook)
	wantInOrder(t, text, "scaledjob/orders healthy", "No fault in 1 workload.")
	wantNone(t, text, "NAMESPACE", "SEEN-FOR", "Next", "Limits")
}

func TestStatusOfNothingSaysWhereItLooked(t *testing.T) {
	wantInOrder(t, status(t, reporttest.Fleet(), Query{Namespaces: []string{"shop"}}, fromLook), "No workloads found in namespace shop. Use -A")
}

func TestStatusSummarisesOnlyTheWorst(t *testing.T) {
	text := status(t, reporttest.Large(170), Query{}, fromExporter)
	if got := strings.Count(text, "Do: "); got != mostSummaries {
		t.Errorf("%d summaries, want %d", got, mostSummaries)
	}
	wantInOrder(t, text, "130 of 170 workloads need attention", "The table has 120 more.")
}

func TestUnknownWorkloadsWithOneRemedyGetOneSummary(t *testing.T) {
	text := status(t, Query{States: []State{Unknown}}.Apply(reporttest.Large(85)), Query{}, fromExporter)
	wantInOrder(t, text, "5 of 5 workloads cannot be judged", "Do: Fix the named source", "The table has 4 more.")
}

func TestAShortLookSaysWhatItCannotTell(t *testing.T) {
	a := reporttest.Blind("shop", "orders")
	a.WarmingUp = true
	fleet := reporttest.Fleet(a)
	fleet.Started = fleet.At.Add(-32 * time.Second)
	fleet.Sources[1] = assess.Source{Health: workload.Health{Source: "keda", Status: workload.StatusDisabled, Advice: "Turn its metrics on"}}
	for _, text := range []string{status(t, fleet, Query{}, fromLook), explain(t, fleet, fromLook)} {
		wantInOrder(t, text, "keda: disabled Turn its metrics on.", "This look lasted 32 s", "--observe=10m,", "--context 'prod eu'")
	}
	wantInOrder(t, status(t, fleet, Query{}, fromExporter), "1 workload has been watched for less than the 10 min window")
	wantNone(t, explain(t, fleet, fromExporter), "--observe")
}

func TestExplainGivesEverySection(t *testing.T) {
	fleet := reporttest.Fleet(reporttest.Stuck("payments", "thumbnails"))
	fleet.Replay = true
	wantInOrder(t, explain(t, fleet, fromExporter),
		"payments/thumbnails (ScaledJob): slots_stuck, seen for 12 min", "image thumbs:v2.2 cannot be pulled",
		"Do: Remove the cause", "Caution: Do not raise the maximum", "Evidence - Nothing has finished",
		"Backlog 1,204 (1,202 waiting, 2 in flight), read from sqs", "Trend +12/min, not draining",
		"Slots 2 running, 0 starting, 18 stuck; the limit is 20", "Last success 14 min ago",
		"Last rollout 15 min ago (generation 8); the trouble began soon after",
		"Recovery", "12 Jobs have succeeded since", "Other causes - poison_messages 3 new dead letters",
		"Stuck Jobs (the oldest 2 of 18)", "thumbnails-a thumbnails-a-p image_pull 13 min thumbs:v2.2",
		"FailedCreate quota Job/thumbnails-c 2 min ago", "KEDA's sum - default strategy: 20 wanted",
		"0 aws-sqs-queue ok 1,204", "eu-west-1/1/thumbnails-dlq dead letters ok 7",
		"no_deadline", "Fix: Set activeDeadlineSeconds", "Not seen - SQS does not tell", ReplayNote,
		"kubectl -n payments describe pod/thumbnails-a-p",
		"Commands that change the cluster", "kubectl -n payments delete job/thumbnails-a job/thumbnails-b",
		"http://localhost:9877/runbooks/")
}

func TestATriggerWithoutAValueSaysWhy(t *testing.T) {
	for kind, want := range map[workload.Kind]string{workload.ScaledObject: "read by the HPA", workload.ContainerAppJob: "not shown by Azure"} {
		a := reporttest.Object("shop", "orders", assess.Healthy)
		a.Kind, a.Triggers[0].State = kind, assess.TriggerValueless
		wantInOrder(t, explain(t, reporttest.Fleet(a), fromLook), "Triggers", want)
	}
}

func TestUnknownIsNeverShownAsZero(t *testing.T) {
	fleet := reporttest.Fleet(reporttest.Blind("shop", "orders"))
	text := explain(t, fleet, fromLook) + status(t, fleet, Query{}, fromLook)
	if regexp.MustCompile(`\b0\b`).MatchString(text) {
		t.Errorf("a zero in:\n%s", text)
	}
	wantInOrder(t, text, "Backlog unknown", "Dead letters unknown", "Slots unknown", "Jobs unknown", "KEDA's sum - Unknown", "denied unknown")
}

func TestSmallReadingsAreNeverRoundedToZero(t *testing.T) {
	for value, want := range map[float64]string{
		0: "0", -0.004: ">-0.01", 0.00001: "<0.01", 0.256: "0.26", 0.999: "1", 2.54: "2.5", 9.99: "10", -12.4: "-12", 1204.4: "1,204",
	} {
		if got := Decimal(value); got != want {
			t.Errorf("Decimal(%v) = %q, want %q", value, got, want)
		}
	}
}

func TestTenantTextCannotSteerTheTerminal(t *testing.T) {
	const text = "a\x1b[2J\r\n\tb\u009b31m\u202e\x7f\x00\U000e0001é"
	fleet := reporttest.Quoting(text + "\xff")
	for _, write := range []func(Terminal) error{
		func(terminal Terminal) error {
			return terminal.Status(fleet, Query{Namespaces: []string{text}}, fromLook)
		},
		func(terminal Terminal) error { return terminal.Explain(fleet, fromLook) },
	} {
		out := colourCode.ReplaceAllString(show(t, Terminal{Colour: true, Width: 80}, write), "")
		wantNone(t, out, "\x1b", "\r", "\t", "\u009b", "\u202e", "\x7f", "\x00", "\xff", "\U000e0001")
		wantInOrder(t, out, "a\ufffd[2J\ufffd\ufffd\ufffdb", "é")
	}

	out := show(t, Terminal{}, func(terminal Terminal) error { return terminal.JSON(reporttest.Quoting(text)) })
	wantNone(t, out, "\x1b", "\u009b", "\u202e", "\x7f")
	var decoded assess.Fleet
	if err := json.Unmarshal([]byte(out), &decoded); err != nil || decoded.Workloads[0].Name != text {
		t.Errorf("the JSON does not give the name back: %v\n%s", err, out)
	}
}

func TestColourChangesNothingElse(t *testing.T) {
	write := func(terminal Terminal) error { return terminal.Status(reporttest.Large(20), Query{}, fromExporter) }
	coloured, colourless := show(t, Terminal{Colour: true}, write), show(t, Terminal{}, write)
	if coloured == colourless || colourCode.ReplaceAllString(coloured, "") != colourless {
		t.Errorf("with colour:\n%s\nwithout:\n%s", coloured, colourless)
	}
}

func TestProseWrapsAndCommandsDoNot(t *testing.T) {
	fleet := reporttest.Fleet(reporttest.Stuck("payments", "thumbnails"))
	lines := strings.Split(show(t, Terminal{Width: 50}, func(terminal Terminal) error { return terminal.Explain(fleet, fromLook) }), "\n")
	for _, want := range []string{
		"  18 of 20 slots are stuck: image thumbs:v2.2", "  cannot be pulled.",
		"  kubectl --context 'prod eu' -n payments delete job/thumbnails-a job/thumbnails-b",
	} {
		if !slices.Contains(lines, want) {
			t.Errorf("no line %q in:\n%s", want, strings.Join(lines, "\n"))
		}
	}
}

func TestProgressIsOneLineAndOnlyOnATerminal(t *testing.T) {
	file, err := os.Create(filepath.Join(t.TempDir(), "out"))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = file.Close() })
	write := func(terminal Terminal) error {
		terminal.Progress(3*time.Second, strings.Repeat("KEDA ", 50))
		terminal.EndProgress()
		return nil
	}
	if terminal := NewTerminal(file); terminal.Colour || show(t, terminal, write) != "" {
		t.Error("a file is taken for a terminal")
	}
	if got, want := show(t, Terminal{Live: true, Width: 22}, write), eraseLine+"3 s: waiting for KEDA"+eraseLine; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestExitCodes(t *testing.T) {
	of := func(reasons ...assess.Reason) *assess.Fleet {
		fleet := reporttest.Fleet()
		for _, reason := range reasons {
			fleet.Workloads = append(fleet.Workloads, reporttest.Job("shop", string(reason), reason))
		}
		return fleet
	}
	changed := func(fleet *assess.Fleet, change func(*assess.Fleet)) *assess.Fleet { change(fleet); return fleet }
	blindTo := func(namespace string) *assess.Fleet {
		return changed(of(assess.Idle), func(f *assess.Fleet) { f.Sources[0].Blind = []string{namespace} })
	}
	for name, c := range map[string]struct {
		fleet *assess.Fleet
		want  int
	}{
		"no workloads":               {of(), 0},
		"idle, healthy and paused":   {of(assess.Idle, assess.Healthy, assess.Paused), 0},
		"a fault beats unknown":      {of(assess.Unknown, assess.AtCapacity), 1},
		"unknown beats healthy":      {of(assess.Healthy, assess.Unknown), 3},
		"Kubernetes cannot be read":  {changed(of(), func(f *assess.Fleet) { f.Sources[0].Status = workload.StatusDenied }), 3},
		"KEDA's metrics are off":     {changed(of(assess.Idle), func(f *assess.Fleet) { f.Sources[1].Status = workload.StatusDisabled }), 0},
		"Azure cannot be read":       {changed(of(assess.Idle), func(f *assess.Fleet) { f.Sources[2].Health = workload.Health{Source: "container_apps"} }), 3},
		"blind to this namespace":    {blindTo("shop"), 3},
		"blind to another namespace": {blindTo("bank"), 0},
		"a newer exporter's class":   {changed(of(assess.Idle), func(f *assess.Fleet) { f.Workloads[0].Verdict.Class = "novel" }), 3},
	} {
		if got := Worst(c.fleet, []string{"shop"}).ExitCode(); got != c.want {
			t.Errorf("%s: exit code %d, want %d", name, got, c.want)
		}
	}
}

func BenchmarkTerminal(b *testing.B) {
	terminal := Terminal{Out: io.Discard, Colour: true, Width: 120}
	for _, size := range reporttest.Sizes {
		fleet := reporttest.Large(size)
		for _, view := range []struct {
			name  string
			write func() error
		}{
			{"status", func() error { return terminal.Status(fleet, Query{}, fromExporter) }},
			{"json", func() error { return terminal.JSON(WithoutHistory(fleet)) }},
			{"explain", func() error { return terminal.Explain(Query{Name: "worker-3"}.Apply(fleet), fromExporter) }},
		} {
			b.Run(fmt.Sprintf("%s/%d", view.name, size), func(b *testing.B) {
				b.ReportAllocs()
				for b.Loop() {
					if err := view.write(); err != nil {
						b.Fatal(err)
					}
				}
			})
		}
	}
}
