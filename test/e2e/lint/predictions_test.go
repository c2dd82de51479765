//go:build e2e

package lint

import (
	"fmt"
	"slices"

	"keda-backlog-exporter/internal/lint"
	"keda-backlog-exporter/test/lab"
)

func duplicates(e *experiment, fix change) {
	e.useStrategy("accurate").apply()
	e.deployFlagged(lint.StrategyDuplicates, fix)
	e.occupy(3)
	// No message is ever finished, so a Job that succeeds found nothing to do.
	lab.Eventually(e.T, patience, func() error {
		if spare := len(e.jobs("succeeded")); spare < 9 {
			return fmt.Errorf("only %d spare Jobs", spare)
		}
		return nil
	})

	e.deployFixed(fix)
	lab.Eventually(e.T, patience, func() error {
		before := len(e.jobs("succeeded", "unfinished"))
		lab.Sleep(e.Context(), severalPolls)
		if more := len(e.jobs("succeeded", "unfinished")) - before; more != 0 {
			return fmt.Errorf("%d more Jobs in %s", more, severalPolls)
		}
		return nil
	})
	// The quiet is not KEDA having stopped.
	lab.Must(e.T, e.queue.Send(e.Context(), 1))
	lab.Eventually(e.T, patience, e.queueHas(0, 4))
}

func starves(e *experiment, fix change) {
	e.countInFlight("false").apply()
	// A poll in the middle of sending would starve these too.
	lab.Must(e.T, e.queue.Send(e.Context(), 3))
	e.deployFlagged(lint.StrategyStarves, fix)
	lab.Eventually(e.T, patience, e.queueHas(0, 3))
	e.awaitRunning(3)

	lab.Must(e.T, e.queue.Send(e.Context(), 2))
	for range 4 {
		e.awaitPoll()
		lab.Must(e.T, e.queueHas(2, 3)())
	}

	e.deployFixed(fix)
	lab.Eventually(e.T, patience, e.queueHas(0, 5))
}

func rollout(e *experiment) {
	fix := change{"strategy: gradual", func() { e.workload.Spec["rollout"] = lab.Fields{"strategy": "gradual"} }}
	delete(e.workload.Spec, "rollout")
	// A deleted Job's message stays in flight, so its successor must wait and not exit.
	e.workload.Worker.Mode = lab.Await
	e.deployFlagged(lint.RolloutKillsJobs, fix)
	e.occupy(3)
	survivors := func(of []string) int {
		return len(slices.DeleteFunc(e.jobs("unfinished"), func(name string) bool { return !slices.Contains(of, name) }))
	}

	running := e.jobs("unfinished")
	e.workload.Max++
	e.deployFlagged(lint.RolloutKillsJobs, fix)
	lab.Eventually(e.T, patience, func() error {
		if count := survivors(running); count != 0 {
			return fmt.Errorf("%d Jobs outlived the edit", count)
		}
		return nil
	})

	e.deployFixed(fix)
	e.awaitPoll()
	lab.Must(e.T, e.queue.Send(e.Context(), 3))
	lab.Eventually(e.T, patience, e.queueHas(0, 6))
	running = e.jobs("unfinished")
	e.workload.Max++
	e.deployFixed(fix)
	for range 3 {
		e.awaitPoll()
	}
	if count := survivors(running); count != len(running) {
		e.Errorf("only %d of %d Jobs outlived the edit", count, len(running))
	}
}
