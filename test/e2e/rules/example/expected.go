//go:build e2e

package example

import (
	"slices"

	"keda-backlog-exporter/alerts"
	"keda-backlog-exporter/test/cases"
)

// byVerdict is written out, and not taken from the alerts' own table, which it checks.
var byVerdict = map[string][]string{
	"slots_stuck":      {alerts.WorkStalled},
	"jobs_not_created": {alerts.WorkStalled},
	"trigger_failing":  {alerts.TriggerFailing},
	"scaler_stopped":   {alerts.TriggerFailing},
	"jobs_failing":     {alerts.JobsFailing},
	"poison_messages":  {alerts.DeadLettersArriving},
	"no_progress":      {alerts.NoProgress, alerts.StallPersists},
	"fallback":         {alerts.Fallback},
	"below_activation": {alerts.BelowActivation},
	"starved":          {alerts.Starved},
	"over_scaling":     {alerts.OverScaling},
	"flapping":         {alerts.Flapping},
	"at_capacity":      {alerts.AtCapacity},
	"paused":           {alerts.PausedWithBacklog},
}

// Expected lists the alerts that a case must raise if it lasts, in order.
func Expected(c cases.Case) []string {
	if c.Stuck == "unschedulable" {
		return []string{alerts.SlotsStuck, alerts.StallPersists}
	}
	return byVerdict[c.Verdict]
}

// Allowed reports whether an alert is expected of a case, or is a true warning that it may also raise.
func Allowed(c cases.Case, alert string) bool {
	return slices.Contains(Expected(c), alert) ||
		alert == alerts.DeadLettersRemain && c.DeadLetters ||
		alert == alerts.RolloutInterruptedJobs && c.AfterRollout
}
