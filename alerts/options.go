// Package alerts generates the Prometheus rules and serves their runbooks.
//
// An alert's labels say only what is affected. The cause and the numbers are
// queried into its text, so a change of cause never starts a new alert.
package alerts

import (
	"errors"
	"fmt"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/common/model"

	"keda-backlog-exporter/collector"
)

// Options fit the rules to one monitoring system. Start from Defaults.
type Options struct {
	// Selector is label matchers that pick the exporter's scrape targets.
	Selector string
	// ClusterLabel tells clusters apart in a shared store. It need not exist.
	ClusterLabel string
	// TeamLabels are copied from keda_backlog_workload_info to the alerts.
	TeamLabels []string

	// RunbookURL, ExporterURL and GrafanaURL are the bases of links. An empty one gives no link.
	RunbookURL, ExporterURL, GrafanaURL string

	// DeadLetters is the rise in a dead-letter queue that pages.
	DeadLetters uint
	// StuckShare is the share of started slots that must be exceeded for stuck slots to page.
	StuckShare float64

	// For overrides how long the named alerts wait before they fire.
	For map[string]time.Duration
	// Disabled names alerts to leave out.
	Disabled []string
	// Window is how long a dead letter or an interrupted Job counts as new.
	Window time.Duration
	// KeepFiringFor bridges brief recoveries. Zero leaves the field out, for older rulers.
	KeepFiringFor time.Duration
	// Speedup divides every duration, for tests.
	Speedup uint
}

// Defaults returns the options of the committed rules.
func Defaults() Options {
	return Options{
		ClusterLabel: "cluster", TeamLabels: []string{"team"},
		DeadLetters: 1, StuckShare: 0.5,
		Window: 10 * time.Minute, KeepFiringFor: 2 * time.Minute, Speedup: 1,
	}
}

const maxSpeedup = 300

// Validate reports every option that would give broken or silent rules.
func (o Options) Validate() error {
	problems := []error{
		validateSelector(o.Selector), o.validateLabels(),
		validateLinkBase("runbook", o.RunbookURL), validateLinkBase("exporter", o.ExporterURL), validateLinkBase("Grafana", o.GrafanaURL),
	}
	require := func(ok bool, format string, args ...any) {
		if !ok {
			problems = append(problems, fmt.Errorf(format, args...))
		}
	}
	require(o.DeadLetters >= 1, "the dead-letter threshold must be at least 1")
	require(o.StuckShare >= 0 && o.StuckShare < 1, "the stuck share must be at least 0 and below 1, not %v", o.StuckShare)
	require(o.KeepFiringFor >= 0, "keep-firing-for cannot be negative")
	require(o.Speedup >= 1 && o.Speedup <= maxSpeedup, "the speedup must be from 1 to %d, not %d", maxSpeedup, o.Speedup)
	shortest := o.wait(deadLettersArriving) + 2*interval
	require(o.Window >= shortest, "the window must be at least %s, or %s could never fire", model.Duration(shortest), DeadLettersArriving)
	for _, name := range slices.Concat(slices.Sorted(maps.Keys(o.For)), o.Disabled) {
		require(slices.Contains(Names(), name), "no alert is named %q; choose from %s", name, strings.Join(Names(), ", "))
		require(o.For[name] >= 0, "the wait of %s cannot be negative", name)
	}
	return errors.Join(problems...)
}

func (o Options) wait(alert *Alert) time.Duration {
	if wait, ok := o.For[alert.Name]; ok {
		return wait
	}
	return alert.For
}

// Scale writes a duration as Prometheus reads it, divided by the speedup.
func (o Options) Scale(d time.Duration) string {
	return model.Duration(float64(d) / float64(o.Speedup)).String()
}

func (o Options) validateLabels() error {
	taken := []string{labelNamespace, labelSeverity, labelAlertName, labelAlertState}
	names := o.TeamLabels
	if o.ClusterLabel != "" {
		names = append([]string{o.ClusterLabel}, names...)
	}
	for _, name := range names {
		if !model.LegacyValidation.IsValidLabelName(name) || strings.HasPrefix(name, model.ReservedLabelPrefix) {
			return fmt.Errorf("%q is not a label name: use letters, digits and _", name)
		}
		if slices.Contains(taken, name) || isExporterLabel(name) {
			return fmt.Errorf("the label %q is already in use", name)
		}
		taken = append(taken, name)
	}
	return nil
}

func isExporterLabel(name string) bool {
	return name == model.MetricNameLabel ||
		slices.ContainsFunc(collector.Catalogue, func(m *collector.Metric) bool { return slices.Contains(m.AllLabels(), name) })
}

var matcherPattern = regexp.MustCompile(`^ *([a-zA-Z_]\w*) *(=~|!~|!=|=) *("(?:[^"\\]|\\.)*") *(?:, *\b|$)`)

func validateSelector(selector string) error {
	for rest := selector; rest != ""; {
		match := matcherPattern.FindStringSubmatch(rest)
		if match == nil {
			return fmt.Errorf(`the selector must be matchers without braces, such as job="keda-backlog-exporter",env=~"prod.*"; cannot read %q`, rest)
		}
		name, operator := match[1], match[2]
		value, err := strconv.Unquote(match[3])
		if err == nil && strings.HasSuffix(operator, "~") {
			_, err = regexp.Compile(value)
		}
		if err != nil {
			return fmt.Errorf("the selector's value for %s: %w", name, err)
		}
		if isExporterLabel(name) {
			return fmt.Errorf("the selector picks scrape targets, and %s is not on all of a target's series", name)
		}
		rest = rest[len(match[0]):]
	}
	return nil
}

// validateLinkBase refuses braces, which would be read as a template.
func validateLinkBase(what, base string) error {
	if base == "" {
		return nil
	}
	parsed, err := url.Parse(base)
	if err != nil || !slices.Contains([]string{"http", "https"}, parsed.Scheme) || parsed.Host == "" || parsed.User != nil || strings.ContainsAny(base, "?#{} ") {
		return fmt.Errorf("the %s URL must be an http or https address with no credentials, query, fragment, brace or space", what)
	}
	return nil
}
