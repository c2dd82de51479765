package replay_test

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"flag"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/testutil/promlint"
	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"

	"keda-backlog-exporter/collector"
	"keda-backlog-exporter/internal/assess"
	"keda-backlog-exporter/internal/replay"
	"keda-backlog-exporter/internal/tracker"
	"keda-backlog-exporter/internal/workload"
	"keda-backlog-exporter/test/cases"
)

var update = flag.Bool("update", false, "rewrite the golden scrape")

var played = sync.OnceValues(func() ([]*tracker.Snapshot, error) {
	recording, err := replay.Load(replay.Fleet)
	if err != nil {
		return nil, err
	}
	return slices.Collect(recording.Play()), nil
})

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func find(snapshot *tracker.Snapshot, c cases.Case) *assess.Assessment {
	at := slices.IndexFunc(snapshot.Workloads, func(a *assess.Assessment) bool { return a.Namespace == c.Namespace && a.Name == c.Name })
	if at < 0 {
		return nil
	}
	return snapshot.Workloads[at]
}

func TestEveryCaseReachesAndHoldsItsVerdict(t *testing.T) {
	var timeline cases.Timeline
	if err := json.Unmarshal(must(os.ReadFile("recordings/fleet.timeline.json")), &timeline); err != nil {
		t.Fatal(err)
	}
	snapshots := must(played())
	for _, c := range cases.All {
		t.Run(c.ID, func(t *testing.T) {
			times := timeline[c.ID]
			var reached *assess.Assessment
			for _, snapshot := range snapshots {
				a := find(snapshot, c)
				if a == nil || snapshot.At.Before(times.Staged) || c.Fixed && snapshot.At.After(times.Fixed) {
					continue
				}
				switch {
				case c.Accepts(string(a.Verdict.Reason)):
					reached = a
				case c.Healthy() && a.Verdict.Reason == assess.Unknown && a.WarmingUp:
				case reached != nil, c.Healthy() && a.Verdict.Class.Faulty():
					t.Fatalf("%s after the onset, want %s, got %+v", snapshot.At.Sub(times.Onset), c.Verdict, a.Verdict)
				}
			}
			if reached == nil {
				t.Fatalf("never %s", c.Verdict)
			}
			if c.Stuck != "" && reached.Slots.StuckBy[workload.StuckReason(c.Stuck)] == 0 || c.AfterRollout && !reached.Verdict.AfterRollout {
				t.Errorf("want %+v, got %+v with %+v", c, reached.Verdict, reached.Slots)
			}
			if last := find(snapshots[len(snapshots)-1], c); c.Fixed && !cases.Well(string(last.Verdict.Reason)) {
				t.Errorf("after the fix: %+v", last.Verdict)
			}
		})
	}
}

func lastScrape() []*dto.MetricFamily {
	snapshots := must(played())
	return must(collector.New([]string{"team"})).Gather(snapshots[len(snapshots)-1])
}

func TestTheLastScrapeIsAsRecorded(t *testing.T) {
	var text bytes.Buffer
	for _, family := range lastScrape() {
		// Floating-point sums may differ in their last digits between processors.
		for _, metric := range family.GetMetric() {
			if gauge := metric.GetGauge(); gauge != nil && gauge.GetValue() < 1e6 {
				gauge.Value = new(float64(int64(gauge.GetValue()*1000)) / 1000)
			}
		}
		must(expfmt.MetricFamilyToText(&text, family))
	}
	const golden = "testdata/scrape.txt"
	if *update {
		if err := os.WriteFile(golden, text.Bytes(), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if diff := cmp.Diff(strings.Split(string(must(os.ReadFile(golden))), "\n"), strings.Split(text.String(), "\n")); diff != "" {
		t.Errorf("the scrape has changed; if that is meant, run go test ./internal/replay -update\n%s", diff)
	}
}

func TestEveryScrapeIsConsistentAndPassesTheLinter(t *testing.T) {
	snapshots := must(played())
	for i := len(snapshots) - 1; i >= 0; i -= 10 {
		families := new(collector.Collector).Gather(snapshots[i])
		// Gatherers checks types, label names and duplicate series.
		if _, err := (prometheus.Gatherers{prometheus.GathererFunc(func() ([]*dto.MetricFamily, error) { return families, nil })}).Gather(); err != nil {
			t.Fatal(err)
		}
		if problems := must(promlint.NewWithMetricFamilies(families).Lint()); len(problems) > 0 {
			t.Fatal(problems)
		}
	}
}

func TestEachWorkloadHasOneVerdictAndAHealthyOneAtMost60Series(t *testing.T) {
	series, verdicts := map[string]int{}, map[string]int{}
	for _, family := range lastScrape() {
		for _, metric := range family.GetMetric() {
			at := slices.IndexFunc(metric.GetLabel(), func(l *dto.LabelPair) bool { return l.GetName() == "workload_namespace" })
			if at < 0 {
				continue
			}
			namespace := metric.GetLabel()[at].GetValue()
			series[namespace]++
			if histogram := metric.GetHistogram(); histogram != nil {
				const sumAndCount = 2
				series[namespace] += len(histogram.GetBucket()) + sumAndCount
			}
			if family.GetName() == collector.Verdict.Name {
				verdicts[namespace]++
			}
		}
	}
	for _, c := range cases.All {
		if verdicts[c.Namespace] != 1 || c.Healthy() && series[c.Namespace] > 60 {
			t.Errorf("%s has %d verdicts and %d series", c.ID, verdicts[c.Namespace], series[c.Namespace])
		}
	}
}

func TestARecordingReadsBackAsWritten(t *testing.T) {
	now, path := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC), filepath.Join(t.TempDir(), "run.jsonl.gz")
	want := &replay.Recording{Settings: assess.Defaults, Started: now, Steps: []replay.Step{
		{At: now, Input: &workload.Input{Queues: &workload.QueueReport{Queues: []workload.Queue{{Path: "zero, beside unknown", Depth: workload.Some(0.0)}}}}},
		{At: now},
	}}
	recorder := must(replay.NewRecorder(path, want.Settings, func() time.Time { return now }))
	for _, step := range want.Steps {
		recorder.Record(step.Input, func() {})
	}
	if err := recorder.Close(); err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(want, must(replay.Read(bytes.NewReader(must(os.ReadFile(path)))))); diff != "" {
		t.Error(diff)
	}
}

func TestARecordingWithAnUnknownFieldIsRefused(t *testing.T) {
	var file bytes.Buffer
	writer := gzip.NewWriter(&file)
	must(writer.Write([]byte(`{} {"Input": {"Renamed": 1}}`)))
	if err := writer.Close(); err != nil {
		t.Fatal(err)
	}
	if _, err := replay.Read(&file); err == nil || !strings.Contains(err.Error(), "Renamed") {
		t.Errorf("got %v, want the field named", err)
	}
}
