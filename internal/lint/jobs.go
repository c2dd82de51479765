package lint

import (
	"fmt"
	"slices"

	"keda-backlog-exporter/internal/human"
)

// The defaults of Kubernetes and KEDA.
const (
	defaultBackoffLimit = 6
	defaultHistoryLimit = 100
)

var (
	rolloutPath  = specPath("rollout", "strategy")
	deadlinePath = specPath("jobTargetRef", "activeDeadlineSeconds")
	backoffPath  = specPath("jobTargetRef", "backoffLimit")
)

func (s *subject) rolloutField() (path []string, name string) {
	if s.Spec.Job.LegacyRollout {
		return specPath("rolloutStrategy"), "spec.rolloutStrategy"
	}
	return rolloutPath, "spec.rollout.strategy"
}

func rolloutKillsJobs(s *subject) {
	// Workers that never exit would keep their old image for ever under gradual.
	if s.Spec.Job.RolloutStrategy == "gradual" || s.options.Unbounded || s.mistyped(rolloutPath) {
		return
	}
	severity := likely
	if s.Spec.Job.RolloutStrategy == "immediate" {
		severity = remark
	}
	message := "Every change to the spec, even to maxReplicaCount in an incident, deletes the running Jobs in the middle of their work."
	if s.live.Version.Before(14) {
		message += " In this release of KEDA, so does a restart of the operator."
	}
	path, field := s.rolloutField()
	s.report(severity, path, message, "Set "+field+": gradual, so that running Jobs finish and only new ones get the change.")
}

func noDeadline(s *subject) {
	job := &s.Spec.Job
	if job.DeadlineSeconds.Known || job.PodDeadline || s.options.Unbounded || s.mistyped(deadlinePath) {
		return
	}
	fix := "Set spec.jobTargetRef.activeDeadlineSeconds to 2 or 3 times the longest normal run, plus the time that a pod needs to start."
	if seconds, source := s.runTime(); seconds > 0 {
		fix = fmt.Sprintf("Set spec.jobTargetRef.activeDeadlineSeconds between %d and %d, which is 2 to 3 times %s of %s, and add the time that a pod needs to start.",
			wholeSeconds(2*seconds), wholeSeconds(3*seconds), source, human.Seconds(seconds))
	}
	severity := likely
	if s.Spec.Min.Value > 0 {
		severity = remark
		fix += " The deadline also runs while a warm Job waits for its message, and ends it as failed."
	}
	s.report(severity, deadlinePath, "A Job that hangs or can never start holds its slot for ever, and enough of them stop all new work.", fix)
}

// These brokers hand a message out again when its worker fails.
var redelivering = []string{
	"activemq", "artemis-queue", "aws-sqs-queue", "azure-queue", "azure-servicebus", "beanstalkd",
	"gcp-pubsub", "nats-jetstream", "nsq", "pulsar", "rabbitmq", "solace-event-queue",
}

func retriesMultiply(s *subject) {
	retries := s.Spec.Job.BackoffLimit.Or(defaultBackoffLimit)
	if retries <= 0 || s.options.Unbounded || s.mistyped(backoffPath) || !s.anyTrigger(func(t *trigger) bool { return slices.Contains(redelivering, t.Type) }) {
		return
	}
	s.report(remark, backoffPath,
		fmt.Sprintf("The broker already retries each message, and Kubernetes runs a failing Job %d times on top of that. Each run takes whichever message is next, and the Job holds its slot through the waits between them.", retries+1),
		"Set spec.jobTargetRef.backoffLimit: 0 and the pod's restartPolicy: Never, and leave retries to the broker.")
}

// Where history starts to weigh on the API server.
const (
	busyJobsPerSecond = 0.2
	longHistory       = 100
	hugeHistory       = 1000
)

func historyChurn(s *subject) {
	job, rate := &s.Spec.Job, s.live.JobsPerSecond
	successes, failures := job.SuccessHistory.Or(defaultHistoryLimit), job.FailureHistory.Or(defaultHistoryLimit)
	kept, field := successes+failures, "successfulJobsHistoryLimit"
	if failures > successes {
		field = "failedJobsHistoryLimit"
	}
	if job.TTLSeconds.Known {
		kept = min(kept, wholeSeconds(rate.Value*float64(job.TTLSeconds.Value)))
	}
	const (
		cost = "KEDA keeps up to %d finished Jobs with their pods, and goes through them all in every poll."
		fix  = "Set spec.successfulJobsHistoryLimit: 5 and spec.failedJobsHistoryLimit: 20. The exporter counts every Job whatever the limits."
	)
	severity := remark
	switch {
	case rate.Value >= busyJobsPerSecond && kept >= longHistory:
		if kept >= hugeHistory {
			severity = likely
		}
		s.report(severity, specPath(field), fmt.Sprintf(cost+" At %.0f Jobs a minute, that load never lets up.", kept, rate.Value*60), fix)
	case kept >= hugeHistory:
		s.report(severity, specPath(field), fmt.Sprintf(cost, kept), fix)
	}
}
