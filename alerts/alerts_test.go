package alerts_test

import (
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"keda-backlog-exporter/alerts"
	"keda-backlog-exporter/collector"
	"keda-backlog-exporter/docs/runbooks"
	"keda-backlog-exporter/internal/assess"
)

func rules(t *testing.T, change func(*alerts.Options)) []alerts.Rule {
	t.Helper()
	options := alerts.Defaults()
	change(&options)
	file, err := alerts.Build(options)
	if err != nil {
		t.Fatal(err)
	}
	return file.Groups[0].Rules
}

func unchanged(*alerts.Options) {}

func named(t *testing.T, all []alerts.Rule, name string) alerts.Rule {
	t.Helper()
	i := slices.IndexFunc(all, func(rule alerts.Rule) bool { return rule.Alert == name })
	if i < 0 {
		t.Fatalf("there is no alert %s", name)
	}
	return all[i]
}

func TestEveryFaultyVerdictAlertsAndNoGoodOneDoes(t *testing.T) {
	for _, verdict := range assess.Verdicts {
		alerting := slices.ContainsFunc(alerts.ForVerdict(verdict.Reason), func(a *alerts.Alert) bool { return a.Severity != alerts.Info })
		if want := verdict.Class != assess.ClassOK; alerting != want {
			t.Errorf("%s: alerts is %t, want %t", verdict.Reason, alerting, want)
		}
	}
}

func TestAVerdictLeadsToItsOwnRunbook(t *testing.T) {
	for reason, want := range map[assess.Reason]string{
		assess.Healthy: "", assess.Unknown: "", assess.SlotsStuck: alerts.WorkStalled, assess.NoProgress: alerts.NoProgress,
		assess.ScalerStopped: alerts.OperatorDown, assess.PoisonMessages: alerts.DeadLettersArriving,
	} {
		if got := alerts.RunbookFor(reason); got != want {
			t.Errorf("%s: got %q, want %q", reason, got, want)
		}
	}
}

// Within a group a rule sees this evaluation's results only of the rules above it.
func TestARuleReadsOnlyItselfAndRulesAboveIt(t *testing.T) {
	reference := regexp.MustCompile(`\w+:keda_backlog_\w+:\w+|KedaBacklog\w+`)
	var above []string
	for _, rule := range rules(t, unchanged) {
		above = append(above, rule.Record+rule.Alert)
		for _, name := range reference.FindAllString(rule.Expr, -1) {
			if !slices.Contains(above, name) {
				t.Errorf("%s reads %s, which is not above it", rule.Record+rule.Alert, name)
			}
		}
	}
}

func TestTheSelectorIsOnEveryMetric(t *testing.T) {
	metric := regexp.MustCompile(`(?:^|[^:\w])(keda_backlog_\w+)(\{[^}]*\})?`)
	for _, rule := range rules(t, func(o *alerts.Options) { o.Selector = `env="prod"` }) {
		description := rule.Annotations["description"]
		selectedInText := regexp.MustCompile(`\$(this|cluster) := printf "env=`).MatchString(description)
		for _, match := range metric.FindAllStringSubmatch(rule.Expr+" "+description, -1) {
			if !slices.ContainsFunc(collector.Catalogue, func(m *collector.Metric) bool { return m.Name == match[1] }) {
				t.Errorf("%s is not in the catalogue", match[1])
			}
			if bound := selectedInText && strings.Contains(match[2], "` $"); !bound && !strings.Contains(match[2], `env="prod"`) {
				t.Errorf("%s lacks the selector on %s", rule.Record+rule.Alert, match[0])
			}
		}
	}
}

func TestThereIsNoLinkWithoutABase(t *testing.T) {
	for _, rule := range rules(t, unchanged) {
		for name, text := range rule.Annotations {
			if strings.HasSuffix(name, "_url") || strings.Contains(text, "://") {
				t.Errorf("%s has the link %s: %s", rule.Alert, name, text)
			}
		}
	}
}

func TestYourOwnRunbooksComeBeforeTheExporters(t *testing.T) {
	all := rules(t, func(o *alerts.Options) {
		o.ExporterURL, o.RunbookURL = "http://localhost:9877", "http://localhost/wiki/"
	})
	if got := named(t, all, alerts.Starved).Annotations["runbook_url"]; got != "http://localhost/wiki/KedaBacklogStarved.md" {
		t.Errorf("the link is %s", got)
	}
}

func TestExplainAsksTheExporterWhoseAddressIsKnown(t *testing.T) {
	all := rules(t, func(o *alerts.Options) { o.ExporterURL = "http://localhost:9877/r&d" })
	if got := named(t, all, alerts.AtCapacity).Annotations["explain"]; !strings.HasSuffix(got, "}} --exporter-url 'http://localhost:9877/r&d'") {
		t.Errorf("the command is %s", got)
	}
}

func TestThresholdsAndDurationsApply(t *testing.T) {
	all := rules(t, func(o *alerts.Options) {
		o.Speedup, o.DeadLetters, o.StuckShare, o.KeepFiringFor = 15, 25, 0.8, 0
		o.For = map[string]time.Duration{alerts.Starved: 45 * time.Minute}
	})
	if rule := named(t, all, alerts.Starved); rule.For != "3m" || rule.KeepFiringFor != "" {
		t.Errorf("for is %q and keep_firing_for %q", rule.For, rule.KeepFiringFor)
	}
	for name, want := range map[string]string{alerts.DeadLettersArriving: "[40s]) >= 25", alerts.WorkStalled: "> 0.8 *"} {
		if expr := named(t, all, name).Expr; !strings.Contains(expr, want) {
			t.Errorf("%s lacks %q:\n%s", name, want, expr)
		}
	}
}

// The chart cannot run the generator, so it rewrites the committed rules in this way.
func TestReplacingTheTeamLabelCarriesOthers(t *testing.T) {
	fallback := regexp.MustCompile(`(label_replace\()+keda_backlog_workload_info(, "\w+", "\$1", "exported_\w+", "\(\.\+\)"\))+`)
	want := rules(t, func(o *alerts.Options) { o.TeamLabels = []string{"owner", "tier"} })
	for i, rule := range rules(t, unchanged) {
		got := strings.ReplaceAll(rule.Expr+rule.Annotations["description"], "team)", "owner, tier)")
		if fallback.ReplaceAllString(got, "") != fallback.ReplaceAllString(want[i].Expr+want[i].Annotations["description"], "") {
			t.Errorf("got\n%s\nwant\n%s", got, want[i].Expr)
		}
	}
}

func TestBadOptionsAreRefused(t *testing.T) {
	selector := func(text string) func(*alerts.Options) { return func(o *alerts.Options) { o.Selector = text } }
	for _, test := range []struct {
		change func(*alerts.Options)
		want   string
	}{
		{selector(`{job="a"}`), "without braces"},
		{selector(`job=a`), "cannot read"},
		{selector(`job="a",`), "cannot read"},
		{selector(`job="a"} or up{job="b"`), "cannot read"},
		{selector(`job=~"("`), "missing closing )"},
		{selector(`job=~"a\.b"`), "value for job"},
		{selector(`workload_namespace="a"`), "picks scrape targets"},
		{func(o *alerts.Options) { o.ClusterLabel = "k8s.cluster" }, "not a label name"},
		{func(o *alerts.Options) { o.ClusterLabel = "namespace" }, "already in use"},
		{func(o *alerts.Options) { o.TeamLabels = []string{"team", "team"} }, "already in use"},
		{func(o *alerts.Options) { o.TeamLabels = []string{"queue"} }, "already in use"},
		{func(o *alerts.Options) { o.GrafanaURL = "grafana.local" }, "Grafana URL"},
		{func(o *alerts.Options) { o.RunbookURL = "http://localhost/{{.}}" }, "runbook URL"},
		{func(o *alerts.Options) { o.ExporterURL = "http://me:secret@localhost" }, "no credentials"},
		{func(o *alerts.Options) { o.DeadLetters = 0 }, "at least 1"},
		{func(o *alerts.Options) { o.StuckShare = 1 }, "below 1"},
		{func(o *alerts.Options) { o.Speedup = 0 }, "speedup"},
		{func(o *alerts.Options) { o.Disabled = []string{"Starved"} }, `no alert is named "Starved"`},
		{func(o *alerts.Options) { o.For = map[string]time.Duration{alerts.Starved: -1} }, "negative"},
		{func(o *alerts.Options) { o.For = map[string]time.Duration{alerts.DeadLettersArriving: time.Hour} }, "could never fire"},
	} {
		options := alerts.Defaults()
		test.change(&options)
		if _, err := alerts.Rules(options); err == nil || !strings.Contains(err.Error(), test.want) {
			t.Errorf("got %v, want an error with %q", err, test.want)
		}
	}
}

func get(t *testing.T, path string) (int, string) {
	t.Helper()
	response := httptest.NewRecorder()
	alerts.RunbookHandler().ServeHTTP(response, httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/runbooks/"+path, nil))
	return response.Code, response.Body.String()
}

func TestEveryAlertsRunbookIsServed(t *testing.T) {
	_, index := get(t, "")
	for _, name := range alerts.Names() {
		_, page := get(t, name)
		for _, heading := range []string{name + "</h1>", "Meaning</h2>", "Impact</h2>", "Diagnosis</h2>", "Mitigation</h2>"} {
			if !strings.Contains(page, heading) {
				t.Errorf("%s lacks %s", name, heading)
			}
		}
		if !strings.Contains(index, `href="`+name+`.md"`) {
			t.Errorf("the index lacks %s", name)
		}
	}
	for _, path := range []string{"Missing", "runbooks.go", "%2e%2e/alerts.md"} {
		if code, _ := get(t, path); code != http.StatusNotFound {
			t.Errorf("%s gives %d, want 404", path, code)
		}
	}
}

func TestEveryLinkInARunbookLeadsSomewhere(t *testing.T) {
	pages, err := fs.Glob(runbooks.Pages, "*.md")
	if err != nil {
		t.Fatal(err)
	}
	link := regexp.MustCompile(`href="([^."#][^"#]*)?(?:#([^"]+))?"`)
	for _, name := range pages {
		_, page := get(t, name)
		for _, match := range link.FindAllStringSubmatch(page, -1) {
			code, target := http.StatusOK, page
			if match[1] != "" {
				code, target = get(t, match[1])
			}
			if code != http.StatusOK || match[2] != "" && !strings.Contains(target, `id="`+match[2]+`"`) {
				t.Errorf("%s: %s leads nowhere", name, match[0])
			}
		}
	}
}

func TestTheManualNamesOnlyAlertsThatExist(t *testing.T) {
	manual, err := os.ReadFile("../docs/alerts.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, name := range regexp.MustCompile(`KedaBacklog\w+`).FindAllString(string(manual), -1) {
		if !slices.Contains(alerts.Names(), name) {
			t.Errorf("there is no alert %s", name)
		}
	}
}
