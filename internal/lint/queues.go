package lint

import (
	"fmt"

	"keda-backlog-exporter/internal/human"
	"keda-backlog-exporter/internal/workload"
)

const (
	day = 24 * 60 * 60
	// longestRetention is the most that SQS allows, the one broker whose retention runs on across queues.
	longestRetention = 14 * day
)

// queueName names a report's queue, or its trigger where a pattern matches several.
func queueName(report *workload.QueueReport) string {
	if len(report.Queues) == 1 {
		return "Queue " + report.Queues[0].Path
	}
	return fmt.Sprintf("A queue of trigger %d", report.Index)
}

func noDeadLetterQueue(s *subject) {
	for _, report := range s.live.Queues {
		// An annotated queue means that the workers move bad messages themselves.
		if report.Routing == workload.RoutingNone && len(report.DeadLetters) == 0 && s.options.DeadLetterQueue == "" {
			s.report(likely, triggerPath(report.Index),
				queueName(report)+" has no dead-letter queue. A message that always fails takes a worker again and again until the broker discards it, and nothing shows that it did.",
				"Give the queue a dead-letter queue and a limit on deliveries. If the workers set bad messages aside themselves, name that queue in "+workload.AnnotationDeadLetterQueue+".")
		}
	}
}

func deadLettersDropped(s *subject) {
	for _, report := range s.live.Queues {
		if report.Routing == workload.RoutingDropped {
			s.report(certain, triggerPath(report.Index),
				queueName(report)+" sends its dead letters along a route that ends in no queue, so the broker discards them without a trace.",
				"Declare the dead-letter exchange, and bind a queue to it with a key that matches the dead-letter routing key.")
		}
	}
}

func visibilityTooShort(s *subject) {
	run, source := s.runTime()
	for _, report := range s.live.Queues {
		for _, queue := range report.Queues {
			// Never certain: a worker may extend the timeout, or handle many messages in one run.
			if timeout := queue.VisibilitySeconds; timeout.Known && timeout.Value < run {
				s.report(likely, triggerPath(report.Index),
					fmt.Sprintf("Queue %s hides a message for %s, which is less than %s of %s. Unless the worker extends it, the message reappears in the middle of its run, is done twice, and moves towards the dead-letter queue.",
						queue.Path, human.Seconds(timeout.Value), source, human.Seconds(run)),
					fmt.Sprintf("Raise the queue's visibility timeout to %d seconds, or have the worker extend it as it goes.", wholeSeconds(2*run)))
				break
			}
		}
	}
}

func deadLetterRetention(s *subject) {
	seen := map[string]bool{}
	for _, report := range s.live.Queues {
		var source float64
		for _, queue := range report.Queues {
			source = max(source, queue.RetentionSeconds.Value)
		}
		for _, dead := range report.DeadLetters {
			severity, message := retentionFault(&dead, source)
			if message != "" && !seen[dead.Path] {
				seen[dead.Path] = true
				s.report(severity, triggerPath(report.Index), message, "Raise the dead-letter queue's retention to 14 days.")
			}
		}
	}
}

func retentionFault(dead *workload.Queue, source float64) (workload.Severity, string) {
	kept := dead.RetentionSeconds.Value
	switch {
	case !dead.RetentionSeconds.Known || kept >= longestRetention:
	case dead.KeepsEnqueueTime && kept <= source:
		// Equal times are the broker's default, and bite only after a long wait.
		severity := remark
		if kept < source || kept < day {
			severity = likely
		}
		return severity, fmt.Sprintf("Dead-letter queue %s keeps a message for %s from when it was first sent, and the source queue for %s. One that waited long expires as it arrives, before anyone has seen it.",
			dead.Path, human.Seconds(kept), human.Seconds(source))
	case kept < day:
		return likely, fmt.Sprintf("Dead-letter queue %s keeps a message for only %s, so one that arrives at night can be gone by morning.", dead.Path, human.Seconds(kept))
	}
	return "", ""
}
