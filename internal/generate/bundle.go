// Package generate writes the files that derive from the metric catalogue, the
// verdicts and the alerts: a user's bundle, and the repository's own copies.
package generate

import (
	"errors"
	"os"
	"path"
	"path/filepath"

	"keda-backlog-exporter/alerts"
	"keda-backlog-exporter/dashboards"
)

// Files maps slash-separated paths to contents.
type Files map[string][]byte

// The parts of a bundle.
const (
	RulesFile       = "rules.yaml"
	DashboardsDir   = "dashboards"
	AlertmanagerDir = "alertmanager"
)

// Bundle returns the rules, the dashboards and the Alertmanager example.
func Bundle(options alerts.Options) (Files, error) {
	rules, err := alerts.Rules(options)
	if err != nil {
		return nil, err
	}
	routing, err := alerts.Alertmanager(options)
	if err != nil {
		return nil, err
	}
	files := Files{
		RulesFile: rules,
		path.Join(AlertmanagerDir, "alertmanager.yml"):  routing,
		path.Join(AlertmanagerDir, "keda-backlog.tmpl"): alerts.MessageTemplate,
	}
	boards, err := dashboards.Files(dashboards.Options{Selector: options.Selector, ClusterLabel: options.ClusterLabel})
	for name, content := range boards {
		files[path.Join(DashboardsDir, name)] = content
	}
	return files, err
}

// Write puts the files under a directory, replacing those of the same name.
func (f Files) Write(dir string) error {
	for name, content := range f {
		target := filepath.Join(dir, filepath.FromSlash(name))
		//nolint:gosec // Prometheus and Grafana read these as other users.
		if err := errors.Join(os.MkdirAll(filepath.Dir(target), 0o755), os.WriteFile(target, content, 0o644)); err != nil {
			return err
		}
	}
	return nil
}
