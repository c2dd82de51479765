//go:build e2e

package faults

import (
	"errors"

	"keda-backlog-exporter/internal/workload"
	"keda-backlog-exporter/test/lab"
)

const (
	messages      = "keda_backlog_messages"
	queueMessages = "keda_backlog_queue_messages"
	queueUp       = "keda_backlog_queue_up"
	deadLetters   = "keda_backlog_dead_letter_messages"
	triggerValue  = "keda_backlog_trigger_value"
	slots         = "keda_backlog_slots"
	finished      = "keda_backlog_jobs_finished_total"
	verdict       = "keda_backlog_verdict"
	workloadInfo  = "keda_backlog_workload_info"
	sourceUp      = "keda_backlog_source_up"
	sourceStatus  = "keda_backlog_source_status"
	unseenEnds    = "keda_backlog_unseen_job_ends_total"
)

const containerApps = "container_apps"

// onlyFrom lists the metrics that only a source can give.
func onlyFrom(source string) []string {
	switch source {
	case "kubernetes", containerApps:
		return []string{slots, finished, "keda_backlog_throughput_jobs_per_second"}
	case "keda":
		return []string{triggerValue}
	}
	return []string{queueMessages, deadLetters}
}

// A check judges one scrape of an exporter that watches only the scene.
type check func(lab.Samples) error

func all(checks ...check) check {
	return func(samples lab.Samples) (err error) {
		for _, c := range checks {
			err = errors.Join(err, c(samples))
		}
		return err
	}
}

func is(want float64, metric string, labels ...string) check {
	return func(samples lab.Samples) error { return samples.Expect(want, metric, labels...) }
}

func absent(metric string, labels ...string) check {
	return func(samples lab.Samples) error { return samples.ExpectAbsent(metric, labels...) }
}

func either(checks ...check) check {
	return func(samples lab.Samples) (err error) {
		for _, c := range checks {
			problem := c(samples)
			if problem == nil {
				return nil
			}
			err = errors.Join(err, problem)
		}
		return err
	}
}

func down(source string, reasons ...workload.Reason) check {
	var statuses []check
	for _, reason := range reasons {
		statuses = append(statuses, is(1, sourceStatus, "source", source, "reason", string(reason)))
	}
	checks := []check{is(0, sourceUp, "source", source), either(statuses...)}
	for _, metric := range onlyFrom(source) {
		checks = append(checks, absent(metric))
	}
	return all(checks...)
}
