//go:build e2e

package rules

import (
	"cmp"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"

	"keda-backlog-exporter/alerts"
	"keda-backlog-exporter/collector"
	"keda-backlog-exporter/internal/assess"
	"keda-backlog-exporter/internal/generate"
	"keda-backlog-exporter/internal/replay"
	"keda-backlog-exporter/internal/workload"
	"keda-backlog-exporter/test/cases"
	"keda-backlog-exporter/test/e2e/rules/example"
	"keda-backlog-exporter/test/lab"
)

var update = flag.Bool("update", false, "rewrite the times to alert in docs/alerts.md")

// recorded is the recording as Prometheus would have scraped it at default timings.
type recorded struct {
	*replica
	started time.Time
	length  time.Duration
}

func (r recorded) since(at time.Time) time.Duration { return at.Sub(r.started) * lab.Speedup }

func scrapeRecording(t *testing.T) recorded {
	t.Helper()
	recording, err := replay.Load(replay.Fleet)
	lab.Must(t, err)
	metrics, err := collector.New([]string{"team"})
	lab.Must(t, err)
	r := recorded{replica: emptyReplica("recorded"), started: recording.Started}
	var latest model.Vector
	for snapshot := range recording.Play() {
		for ; r.length < r.since(snapshot.At); r.length += step {
			for _, sample := range latest {
				r.add(model.LabelSet(sample.Metric), int(r.length/step), float64(sample.Value))
			}
		}
		latest, err = expfmt.ExtractSamples(&expfmt.DecodeOptions{}, metrics.Gather(snapshot)...)
		lab.Must(t, err)
	}
	r.length -= step
	return r
}

// A fired is an alert, and the evaluations at which it fired.
type fired struct {
	name, namespace string
	at              []time.Duration
}

// evaluate runs the default rules. promtool shows a result only where it expected
// another, so it is told to expect no alert at any evaluation.
func (r recorded) evaluate(t *testing.T) (all []*fired) {
	t.Helper()
	var checks []lab.Fields
	for at := step; at <= r.length; at += step {
		checks = append(checks, lab.Fields{"expr": `timestamp(ALERTS{alertstate="firing"})`, "eval_time": model.Duration(at)})
	}
	dir := writeTests(t, alerts.Defaults(), []lab.Fields{unitTest("recording", []*replica{r.replica}, "promql_expr_test", checks)})
	report, err := execute(t, dir, program(t, "promtool"), "test", "rules", "test.yaml")

	sample := regexp.MustCompile(`(\{alertname="(\w+)"(?:[^}]*, namespace="([^"]*)")?[^}]*\}) ([\d.E+]+)`)
	byLabels := map[string]*fired{}
	for _, match := range sample.FindAllStringSubmatch(report, -1) {
		if byLabels[match[1]] == nil {
			byLabels[match[1]] = &fired{name: match[2], namespace: match[3]}
			all = append(all, byLabels[match[1]])
		}
		seconds, err := strconv.ParseFloat(match[4], 64)
		lab.Must(t, err)
		byLabels[match[1]].at = append(byLabels[match[1]].at, time.Duration(seconds)*time.Second)
	}
	if len(all) == 0 || strings.Contains(report, "err: ") {
		t.Fatalf("promtool: %v\n%s", err, report)
	}
	return all
}

func limit(c cases.Case) time.Duration {
	if assess.DefineStuck(workload.StuckReason(c.Stuck)).Definite || slices.Contains([]string{"jobs_not_created", "trigger_failing", "fallback"}, c.Verdict) {
		return 5 * time.Minute
	}
	return 15 * time.Minute
}

func clock(d time.Duration) string {
	d = d.Round(time.Second)
	return fmt.Sprintf("%d:%02d", d/time.Minute, d%time.Minute/time.Second)
}

func TestRecordedIncidentsAlertInTime(t *testing.T) {
	text, err := os.ReadFile(lab.RepoPath("internal", "replay", "recordings", replay.Fleet+".timeline.json"))
	var timeline cases.Timeline
	lab.Must(t, errors.Join(err, json.Unmarshal(text, &timeline)))
	r := scrapeRecording(t)
	all := r.evaluate(t)

	for _, f := range all {
		i := slices.IndexFunc(cases.All, func(c cases.Case) bool { return c.Namespace == f.namespace })
		if i < 0 || !example.Allowed(cases.All[i], f.name) {
			t.Errorf("unexpected %s in namespace %q, from %s to %s", f.name, f.namespace, f.at[0], slices.Max(f.at))
		} else if slices.Max(f.at)-f.at[0] != time.Duration(len(f.at)-1)*step {
			t.Errorf("%s: %s resolved and fired again: %v", cases.All[i].ID, f.name, f.at)
		}
	}

	rows := [][]string{{"Incident", "Cause", "Alert", "Time (min:s)", "Limit"}}
	for _, c := range cases.All {
		if !assess.Reason(c.Verdict).Definition().Class.Faulty() {
			continue
		}
		name, times := example.Expected(c)[0], timeline[c.ID]
		i := slices.IndexFunc(all, func(f *fired) bool { return f.namespace == c.Namespace && f.name == name })
		if i < 0 {
			t.Errorf("%s: %s never fired", c.ID, name)
			continue
		}
		// Here each evaluation follows its scrape at once. At worst it comes a step later.
		took, last := all[i].at[0]+step-r.since(times.Onset), slices.Max(all[i].at)
		if took > limit(c) {
			t.Errorf("%s: %s took %s, want at most %s", c.ID, name, took, limit(c))
		}
		if c.Fixed && (last == r.length || last-r.since(times.Fixed) > 5*time.Minute) {
			t.Errorf("%s: %s still fired %s after the fix", c.ID, name, last-r.since(times.Fixed))
		} else if !c.Fixed && last != r.length {
			t.Errorf("%s: %s resolved at %s, while the fault held", c.ID, name, last)
		}
		rows = append(rows, []string{c.ID, "`" + cmp.Or(c.Stuck, c.Verdict) + "`", name, clock(took), clock(limit(c))})
	}
	publish(t, generate.Table(rows))
}

func publish(t *testing.T, table string) {
	t.Helper()
	path := lab.RepoPath("docs", "alerts.md")
	page, err := os.ReadFile(path)
	lab.Must(t, err)
	current, err := generate.Fill(page, map[string]string{"times": table})
	lab.Must(t, err)
	if *update {
		lab.Must(t, os.WriteFile(path, current, 0o600))
	} else if !slices.Equal(page, current) {
		t.Errorf("docs/alerts.md has other times; run this test with -update to publish these:\n%s", table)
	}
}

// The staged scrapes may hold only series of a shape that the exporter really gives.
func TestStagedLabelSetsAreThoseOfRealScrapes(t *testing.T) {
	shape := func(s series) string {
		return fmt.Sprint(s.labels[model.MetricNameLabel], slices.Sorted(maps.Keys(s.labels)))
	}
	// No namespace is unreadable in the recording.
	scraped := map[string]bool{shape(series{labels: labels(model.MetricNameLabel, collector.BlindNamespaces.Name, collector.BlindNamespaces.Labels[0], "")}): true}
	for _, s := range scrapeRecording(t).series {
		scraped[shape(s)] = true
	}
	for _, f := range faults {
		for _, r := range restarted(f.during(incident), span{45, 49}) {
			for _, s := range r.series {
				if !scraped[shape(s)] {
					t.Fatalf("%s stages %s, which no real scrape has", f.alert, s.labels)
				}
			}
		}
	}
}
