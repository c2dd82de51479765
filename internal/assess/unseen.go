package assess

import (
	"fmt"
	"slices"

	"keda-backlog-exporter/internal/human"
	"keda-backlog-exporter/internal/scaling"
	"keda-backlog-exporter/internal/workload"
)

// noteUnseen says what cannot be told, so that silence is not taken for health.
func (j *judge) noteUnseen() {
	note := func(format string, args ...any) {
		if text := fmt.Sprintf(format, args...); !slices.Contains(j.out.Unseen, text) {
			j.out.Unseen = append(j.out.Unseen, text)
		}
	}
	if j.filling() {
		note("Only %s of the %s window has been seen. Trends, new dead letters, starvation, over-scaling, flapping, lack of progress and lack of capacity take longer to show.",
			human.Duration(j.warmedFor()), human.Duration(j.env.Window))
	}
	for i, trigger := range j.out.Triggers {
		switch {
		case j.depths[i].Depth.Known:
		case trigger.State == TriggerUnseen && j.scraping():
			note("KEDA has not yet been seen to poll trigger %d, so its value may be a frozen one.", i)
		case trigger.State == TriggerUnseen:
			note("KEDA's metrics cannot be read, so the value of trigger %d is unknown.", i)
		case trigger.Capped:
			note("Trigger %d reads %s, which may be KEDA's cap and not the depth.", i, human.Count(trigger.Value.Value))
		case j.mayBeInvented(i):
			note("Trigger %d stays at %s, which may be no lag at all: KEDA counts 1 for each partition with no committed offset, unless scaleToZeroOnInvalidOffset is set.", i, human.Count(trigger.Value.Value))
		case j.Traits[i].Meaning == scaling.Query && !j.countsItems(i):
			note("Trigger %d (%s) is not taken for a backlog. If it counts items, list it in %s.", i, trigger.Type, workload.AnnotationBacklogTriggers)
		}
		if report := j.Reports[i]; report.QueueReport != nil {
			for _, text := range report.Notes {
				note("%s", text)
			}
		}
	}
	for _, queue := range j.out.Queues {
		switch queue.Status {
		case workload.StatusMismatch:
			note("Queue %s was a guess, and its depth does not agree with KEDA's. Name the right one in %s.", queue.Path, workload.AnnotationQueue)
		case workload.StatusUnconfirmed:
			note("Queue %s is a guess, and is not used until KEDA's reading confirms it. Or name it in %s.", queue.Path, workload.AnnotationQueue)
		}
	}
	if hpa := j.Autoscaler; j.visible && hpa != nil && hpa.Unable != "" {
		note("HPA %s cannot work out a count: %s.", hpa.Name, hpa.Unable)
	}
	// That no queue takes dead letters is a known fact, and a lint finding.
	letters := j.out.DeadLetters
	if !letters.Messages.Known && !j.out.Backlog.NotApplicable && letters.Routing != workload.RoutingNone && letters.Routing != workload.RoutingDropped {
		note("Dead letters are unseen.")
	}
}
