package brokers_test

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"keda-backlog-exporter/internal/config"
	"keda-backlog-exporter/internal/source/brokers"
)

func load(t *testing.T, text string) (*brokers.Set, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "config.yml")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return brokers.New(brokers.Options{ConfigFile: path, PollInterval: time.Second, Timeout: time.Second})
}

const rule = "promql:\n- name: r\n  url: http://p\n  trigger_types: [kafka]\n"

var mistakes = map[string]string{
	"\nrabbit: []": `:2: unknown key "rabbit"`,
	"rabbitmq:\n- url: http://a\n  basic_auth:\n    pasword: x":    `:4: unknown key "pasword"`,
	"rabbitmq:\n- url: http://a\n  tls_config:\n    ca_fil: x":     `:4: unknown key "ca_fil"`,
	"rabbitmq:\n  url: http://a":                                   ":2: expected a list",
	"rabbitmq:\n- url: http://a\n  basic_auth: " + secret:          ":3: expected keys with values",
	"rabbitmq:\n- url: http://u:" + secret + "@a":                  ":2: rabbitmq.0.url: must hold no credentials",
	"rabbitmq:\n- url: amqp://a":                                   ":2: rabbitmq.0.url: must be an http",
	"rabbitmq:\n- url: http://a:1\n- url: http://a:2":              ":3: rabbitmq.1.name: must be a name that no other",
	"rabbitmq:\n- url: http://a\n  follow_redirects: true":         ":3: rabbitmq.0.follow_redirects: redirects are never",
	"rabbitmq:\n- url: https://a\n  tls_config: {ca_file: absent}": ":2: rabbitmq.0: unable to read CA cert",
	"sqs: {}\nsqs: {}":                                               `:2: mapping key "sqs" already defined`,
	"sqs: {}\n---\nrabbitmq: []":                                     ":2: the file must hold one YAML document",
	"sqs:\n\troles: []":                                              ":2: is indented with a tab",
	"sqs:\n  roles:\n  - role_arn: monitor":                          ":3: sqs.roles.0.role_arn: must be a role's ARN",
	"sqs:\n  cloudwatch:\n    interval: 5":                           ":3: expected a duration",
	"kubernetes: maybe":                                              ":1: expected true or false",
	"kubernetes: false":                                              ":1: kubernetes: is false, and no other platform",
	"access:":                                                        ":1: access: has no rules",
	"access:\n- namespaces: [a]":                                     ":2: access.0: needs both",
	"access:\n- namespaces: [a]\n  queues: [orders]":                 ":3: access.0.queues.0: must be a pattern of three parts",
	"access:\n- namespaces: [a]\n  queues: ['a/b/${team}']":          ":3: access.0.queues.0: must be a pattern of three parts",
	"azure_queue:\n  cloud: Mars":                                    ":2: azure_queue.cloud: must be",
	"azure_queue:\n  accounts:\n  - name: a.b/c":                     ":3: azure_queue.accounts.0.name: must be a storage account's name",
	"azure_queue:\n  accounts:\n  - {name: abc, url: 'http://host'}": ":3: azure_queue.accounts.0.url: must be an https",
	"external_scalers:\n- address: http://a:1":                       ":2: external_scalers.0.address: must be host:port",
	"external_scalers:\n- address: a:1":                              ":2: external_scalers.0.metadata: needs kubemqAddress",
	"container_apps:\n  subscriptions:\n  - id: prod":                ":3: container_apps.subscriptions.0.id: must be a subscription's GUID",
	rule:                                   ":2: promql.0: needs at least one of",
	rule + `  backlog: lag{t="${queue}"}`:  ":5: promql.0.backlog: has a placeholder inside quotes",
	rule + `  backlog: lag{t=~${queue}}`:   ":5: promql.0.backlog: may use a placeholder only as",
	rule + `  backlog: lag{t!=${queue}}`:   ":5: promql.0.backlog: may use a placeholder only as",
	rule + `  backlog: lag{t=${topic}}`:    ":5: promql.0.backlog: has a placeholder other than",
	rule + `  backlog: sum(lag)`:           ":5: promql.0.backlog: must use ${queue}",
	strings.Repeat("#", config.MaxBytes+1): ": the file is larger than 1 MiB",
}

func TestAMistakeIsReportedWithFileAndLine(t *testing.T) {
	for text, want := range mistakes {
		if _, err := load(t, text); err == nil || !strings.Contains(err.Error(), "config.yml"+want) || strings.Contains(err.Error(), secret) {
			t.Errorf("%.80q:\n got %v\nwant %s", text, err, want)
		}
	}
}

func TestUsualFormsOfAFileAreRead(t *testing.T) {
	for _, text := range []string{"", "# nothing yet\n", "---\nsqs:\nrabbitmq:\nkubernetes:\n---\n", "\ufeffsqs: {}\r\n", `{"access": []}`} {
		if set, err := load(t, text); err != nil || !set.Kubernetes() {
			t.Errorf("%q: %v", text, err)
		}
	}
}

func TestTheManualsExamplesAreValid(t *testing.T) {
	for _, page := range []string{"brokers.md", "configuration.md"} {
		text, err := os.ReadFile(filepath.Join("..", "..", "..", "docs", page))
		examples := regexp.MustCompile("(?s)```yaml\n(.*?)```").FindAllSubmatch(text, -1)
		if len(examples) == 0 {
			t.Fatalf("%s has no examples: %v", page, err)
		}
		for _, example := range examples {
			if _, err := load(t, string(example[1])); err != nil {
				t.Errorf("%s: %v in:\n%s", page, err, example[1])
			}
		}
	}
}

func FuzzConfig(f *testing.F) {
	for text := range mistakes {
		f.Add(text[:min(len(text), 200)])
	}
	f.Fuzz(func(t *testing.T, text string) {
		if strings.Contains(text, "file") {
			text = strings.ReplaceAll(text, "/", "")
		}
		if set, err := load(t, text); (set == nil) == (err == nil) || err != nil && !strings.Contains(err.Error(), "config.yml") {
			t.Errorf("got %v, %v", set, err)
		}
	})
}
