//go:build e2e

// Package example wires the generated rules and Alertmanager example to the lab.
package example

import (
	"path/filepath"

	"sigs.k8s.io/yaml"

	"keda-backlog-exporter/alerts"
	"keda-backlog-exporter/internal/generate"
	"keda-backlog-exporter/test/lab"
)

// MessagePath receives what the message template words, in Slack's format.
const MessagePath = "/message"

// Options are the defaults in lab time.
func Options() alerts.Options {
	options := alerts.Defaults()
	options.Speedup = lab.Speedup
	return options
}

// Install writes a bundle into dir and has the lab use it. The example is
// changed only as a user would: its receivers get integrations.
func Install(dir string, options alerts.Options, into *lab.Options) error {
	files, err := generate.Bundle(options)
	if err != nil {
		return err
	}
	var config struct {
		Templates []string     `json:"templates"`
		Route     any          `json:"route"`
		Inhibit   any          `json:"inhibit_rules"`
		Receivers []lab.Fields `json:"receivers"`
	}
	if err := yaml.UnmarshalStrict(files[generate.AlertmanagerDir+"/alertmanager.yml"], &config); err != nil {
		return err
	}
	for i, name := range config.Templates {
		config.Templates[i] = filepath.Join(dir, generate.AlertmanagerDir, name)
	}
	for _, receiver := range config.Receivers {
		receiver["webhook_configs"] = []lab.Fields{{"url": lab.WebhookPlaceholder}}
		receiver["slack_configs"] = []lab.Fields{{
			"api_url": lab.WebhookPlaceholder + MessagePath, "send_resolved": true,
			"title": `{{ template "keda_backlog.title" . }}`, "text": `{{ template "keda_backlog.text" . }}`,
		}}
	}
	text, err := yaml.Marshal(config)
	if err != nil {
		return err
	}
	into.Alertmanager.Config = string(text)
	into.Prometheus.RuleFiles = append(into.Prometheus.RuleFiles, filepath.Join(dir, generate.RulesFile))
	return files.Write(dir)
}
