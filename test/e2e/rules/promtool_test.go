//go:build e2e

package rules

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/prometheus/common/model"
	"sigs.k8s.io/yaml"

	"keda-backlog-exporter/alerts"
	"keda-backlog-exporter/test/lab"
)

func program(t *testing.T, name string) string {
	t.Helper()
	path, err := lab.Path(t.Context(), name)
	lab.Must(t, err)
	return path
}

func execute(t *testing.T, dir, path string, args ...string) (string, error) {
	t.Helper()
	command := exec.CommandContext(t.Context(), path, args...)
	command.Dir = dir
	output, err := command.CombinedOutput()
	return string(output), err
}

func run(t *testing.T, dir, path string, args ...string) {
	t.Helper()
	if output, err := execute(t, dir, path, args...); err != nil {
		t.Fatalf("%s %s: %v\n%s", path, args, err, output)
	}
}

func writeRules(t *testing.T, options alerts.Options) (dir string) {
	t.Helper()
	dir = t.TempDir()
	rules, err := alerts.Rules(options)
	lab.Must(t, err)
	lab.Must(t, os.WriteFile(filepath.Join(dir, "rules.yaml"), rules, 0o600))
	return dir
}

// writeTests writes promtool's unit tests, each of which has a store of its own.
func writeTests(t *testing.T, options alerts.Options, tests []lab.Fields) (dir string) {
	t.Helper()
	dir = writeRules(t, options)
	text, err := yaml.Marshal(lab.Fields{"rule_files": []string{"rules.yaml"}, "evaluation_interval": model.Duration(step), "tests": tests})
	lab.Must(t, errors.Join(err, os.WriteFile(filepath.Join(dir, "test.yaml"), text, 0o600)))
	return dir
}

func testRules(t *testing.T, promtool string, options alerts.Options, tests []lab.Fields) {
	t.Helper()
	run(t, writeTests(t, options, tests), promtool, "test", "rules", "test.yaml")
}

func unitTest(name string, of []*replica, kind string, checks []lab.Fields) lab.Fields {
	input := []inputSeries{}
	for _, r := range of {
		input = append(input, r.input()...)
	}
	return lab.Fields{"name": name, "interval": model.Duration(step), "input_series": input, kind: checks}
}

// A firing is one alert that fires without a break.
type firing struct {
	alert  string
	labels model.LabelSet
	span
}

func (f firing) allLabels() model.LabelSet {
	severity := alerts.All[slices.Index(alerts.Names(), f.alert)].Severity
	return f.labels.Merge(labels("alertname", f.alert, "severity", string(severity)))
}

// A scenario must give exactly the wanted alerts, apart from those it ignores.
type scenario struct {
	name     string
	replicas []*replica
	want     []firing
	ignore   []string
}

// checks compare when each alert first and last fired, and for how many evaluations.
func (s scenario) checks(cluster model.LabelSet) (checks []lab.Fields) {
	selected := fmt.Sprintf(`ALERTS{alertstate="firing", cluster=%q, alertname!~%q}`, cluster["cluster"], strings.Join(s.ignore, "|"))
	minute := "(timestamp(" + selected + ") / 60)[2h:30s]"
	for expr, value := range map[string]func([]int) float64{
		"min_over_time(" + minute + ")":         func(steps []int) float64 { return float64(steps[0]) * step.Minutes() },
		"max_over_time(" + minute + ")":         func(steps []int) float64 { return float64(slices.Max(steps)) * step.Minutes() },
		"count_over_time(" + selected + "[2h])": func(steps []int) float64 { return float64(len(steps)) },
	} {
		samples := []lab.Fields{}
		for _, f := range s.want {
			set := f.allLabels().Merge(cluster).Merge(labels("alertstate", "firing"))
			samples = append(samples, lab.Fields{"labels": set.String(), "value": value(f.steps())})
		}
		checks = append(checks, lab.Fields{"expr": expr, "eval_time": model.Duration(horizon), "exp_samples": samples})
	}
	return checks
}

// alone tests a scenario in a store with no cluster label.
func (s scenario) alone() []lab.Fields {
	return []lab.Fields{unitTest(s.name, s.replicas, "promql_expr_test", s.checks(nil))}
}

// sideBySide makes each scenario a cluster in one store, so none may leak into another.
func sideBySide(scenarios []scenario) []lab.Fields {
	var all []*replica
	var checks []lab.Fields
	for _, s := range scenarios {
		cluster := labels("cluster", s.name)
		for _, r := range s.replicas {
			all = append(all, &replica{r.target.Merge(cluster), r.series})
		}
		checks = append(checks, s.checks(cluster)...)
	}
	return []lab.Fields{unitTest("one store", all, "promql_expr_test", checks)}
}

// promtools are the pinned version, and the oldest that the rules support.
func promtools(t *testing.T) map[string]string {
	t.Helper()
	oldest, err := lab.Debian("prometheus=2.42.*").Path(t.Context(), "promtool")
	lab.Must(t, err)
	return map[string]string{"current": program(t, "promtool"), "2.42": oldest}
}

func withEachPromtool(t *testing.T, test func(t *testing.T, promtool string)) {
	t.Helper()
	for version, promtool := range promtools(t) {
		t.Run(version, func(t *testing.T) { test(t, promtool) })
	}
}

func TestPromtoolAcceptsTheRules(t *testing.T) {
	fitted, bare := alerts.Defaults(), alerts.Defaults()
	fitted.Selector, fitted.ClusterLabel, fitted.TeamLabels = `job="kbe",env=~"prod.*"`, "k8s_cluster", []string{"owner", "tier"}
	fitted.GrafanaURL, fitted.ExporterURL, fitted.Speedup = "http://localhost:3000", "http://localhost:9877", lab.Speedup
	bare.ClusterLabel, bare.TeamLabels, bare.KeepFiringFor = "", nil, 0
	withEachPromtool(t, func(t *testing.T, promtool string) {
		for _, dir := range []string{lab.RepoPath("alerts"), writeRules(t, fitted), writeRules(t, bare)} {
			run(t, dir, promtool, "check", "rules", "--lint=all", "--lint-fatal", "rules.yaml")
		}
	})
}
