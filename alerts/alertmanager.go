package alerts

import (
	"bytes"
	_ "embed"
	"text/template"
	"time"

	"keda-backlog-exporter/collector"
)

// The example's own templates are Alertmanager's, so ours use other delimiters.
var (
	//go:embed alertmanager.yml.tmpl
	alertmanagerSource string
	alertmanagerConfig = template.Must(template.New("").Delims("[[", "]]").Parse(alertmanagerSource))

	// MessageTemplate defines the title and text of a notification.
	//
	//go:embed message.tmpl
	MessageTemplate []byte
)

// Alertmanager returns an example configuration that routes, groups and inhibits these alerts.
func Alertmanager(options Options) ([]byte, error) {
	if err := options.Validate(); err != nil {
		return nil, err
	}
	w := writer{options}
	var team string
	if len(options.TeamLabels) > 0 {
		team = options.TeamLabels[0]
	}
	var text bytes.Buffer
	err := alertmanagerConfig.Execute(&text, map[string]string{
		"Workload": w.workload(), "Queue": w.queue(), "Team": team,
		"WorkloadLabel": collector.LabelWorkload,
		"PageWait":      w.Scale(10 * time.Second), "TicketWait": w.Scale(interval), "GroupInterval": w.Scale(5 * time.Minute),
		"Arriving": DeadLettersArriving, "Remain": DeadLettersRemain,
		"Pages": is(labelAlertName, TriggerFailing, WorkStalled, StallPersists, JobsFailing),
	})
	return text.Bytes(), err
}
