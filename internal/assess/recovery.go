package assess

import (
	"fmt"
	"strings"
	"time"

	"keda-backlog-exporter/internal/human"
	"keda-backlog-exporter/internal/workload"
)

// recoveryStart is how things stood when a fault last held.
type recoveryStart struct {
	from        Reason
	at          time.Time
	backlog     Number
	deadLetters float64
}

// followRecovery reports, for a window after a fault, on the three signs that a fix worked.
func (j *judge) followRecovery() {
	verdict := j.out.Verdict
	if verdict.Class.Faulty() {
		if j.memory.doubted.IsZero() {
			j.memory.recovery = recoveryStart{verdict.Reason, j.now, j.out.Backlog.Messages, j.memory.deadLetters.arrived}
		}
		return
	}
	start := j.memory.recovery
	if verdict.Class != ClassOK || verdict.Reason == Paused || !j.within(start.at, j.env.Window) {
		return
	}

	recovery := &Recovery{From: start.from, Since: start.at}
	var signs []string
	if j.out.Jobs != nil {
		counts := tally(j.endsSince(start.at))
		recovery.Succeeded, recovery.Failed = workload.Some(counts.succeeded), workload.Some(counts.failed)
		signs = append(signs, fmt.Sprintf("%s succeeded and %d failed", human.Plural(counts.succeeded, "Job"), counts.failed))
	}
	if now := j.out.Backlog.Messages; now.Known && start.backlog.Known {
		recovery.BacklogChange = workload.Some(now.Value - start.backlog.Value)
		signs = append(signs, fmt.Sprintf("the backlog went from %s to %s", human.Count(start.backlog.Value), human.Count(now.Value)))
	}
	if j.out.DeadLetters.New.Known {
		recovery.NewDeadLetters = workload.Some(j.memory.deadLetters.arrived - start.deadLetters)
		signs = append(signs, human.Plural(recovery.NewDeadLetters.Value, "new dead letter"))
	} else if j.out.DeadLetters.Routing != workload.RoutingNone {
		signs = append(signs, "dead letters are unseen")
	}
	recovery.Summary = fmt.Sprintf("In the %s since %s cleared: %s.", j.ago(start.at), start.from, strings.Join(signs, "; "))
	j.out.Recovery = recovery
}
