package collector

import (
	"slices"
	"strings"
	"testing"

	"github.com/prometheus/common/expfmt"

	"keda-backlog-exporter/internal/assess"
	"keda-backlog-exporter/internal/tracker"
	"keda-backlog-exporter/internal/workload"
)

// series returns the lines of a scrape of one workload, without the labels that name it.
func series(t *testing.T, a assess.Assessment, workloadLabels ...string) (lines []string) {
	t.Helper()
	c, err := New(workloadLabels)
	if err != nil {
		t.Fatal(err)
	}
	a.Key = workload.Key{Namespace: "shop", Kind: workload.ScaledJob, Name: "orders"}
	var page strings.Builder
	for _, family := range c.Gather(&tracker.Snapshot{Fleet: assess.Fleet{Workloads: []*assess.Assessment{&a}}}) {
		if _, err := expfmt.MetricFamilyToText(&page, family); err != nil {
			t.Fatal(err)
		}
	}
	for line := range strings.Lines(page.String()) {
		if before, after, named := strings.Cut(line, `workload="orders",workload_kind="ScaledJob",workload_namespace="shop"`); named {
			lines = append(lines, strings.TrimPrefix(strings.TrimSuffix(before, ",")+strings.TrimSpace(after), "keda_backlog_"))
		}
	}
	return lines
}

func TestWhatIsUnknownIsAbsent(t *testing.T) {
	got := series(t, assess.Assessment{
		Verdict:          assess.Verdict{Cause: assess.Cause{Reason: assess.Unknown}},
		Flow:             assess.Flow{ObjectiveSeconds: 3600},
		Triggers:         []assess.Trigger{{Type: "redis", State: assess.TriggerFrozen}, {Index: 1, Type: "cpu", State: assess.TriggerValueless}},
		Queues:           []workload.Queue{{Path: "a/b/q", Status: workload.StatusDenied}},
		DeadLetterQueues: []workload.Queue{{Path: "a/b/dlq", Status: workload.StatusTimeout}},
	})
	want := []string{
		`drain_objective_seconds{} 3600`,
		`queue_up{queue="a/b/q",reason="denied"} 0`,
		`queue_up{queue="a/b/dlq",reason="timeout"} 0`,
		`trigger_up{trigger_index="0",trigger_type="redis"} 0`,
		`verdict{reason="unknown"} 1`,
		`workload_info{} 1`,
	}
	if !slices.Equal(got, want) {
		t.Errorf("got\n%s\nwant\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

func TestNoTenantCanSpoilTheScrape(t *testing.T) {
	queue := workload.Queue{Path: "a/b/\"q\"\n\xff", Status: workload.StatusOK, Depth: workload.Some(1.0)}
	finding := workload.Finding{Check: "bad_value", Severity: workload.SeverityError}
	got := series(t, assess.Assessment{
		Queues: []workload.Queue{queue}, DeadLetterQueues: []workload.Queue{queue}, Findings: []workload.Finding{finding, finding},
		Flow: assess.Flow{NotDraining: true},
	})
	if distinct := slices.Compact(slices.Sorted(slices.Values(got))); len(distinct) != len(got) {
		t.Errorf("a series appears twice: %q", got)
	}
	for _, want := range []string{`dead_letter_messages{queue="a/b/\"q\"\n` + "\uFFFD" + `"} 1`, `drain_seconds{} +Inf`} {
		if !slices.Contains(got, want) {
			t.Errorf("%q lacks %s", got, want)
		}
	}
}

func TestOnlyListedLabelsAreCopiedAndNoneClashes(t *testing.T) {
	labels := map[string]string{"team": "a", "app.kubernetes.io/part-of": "b", "job": "c", "other": "d"}
	got := series(t, assess.Assessment{Labels: labels}, "team", "app.kubernetes.io/part-of", "job", "absent")
	if want := `workload_info{app_kubernetes_io_part_of="b",label_job="c",team="a"} 1`; !slices.Contains(got, want) {
		t.Errorf("%q lacks %s", got, want)
	}
}
