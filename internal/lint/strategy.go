package lint

import (
	"fmt"
	"slices"
	"strings"

	"keda-backlog-exporter/internal/human"
	"keda-backlog-exporter/internal/scaling"
	"keda-backlog-exporter/internal/workload"
)

// busyJobs is how many Jobs are at work in the example that a finding gives.
const busyJobs = 3

var strategyPath = specPath("scalingStrategy", "strategy")

func (s *subject) strategy() scaling.Strategy { return scaling.StrategyOf(&s.Spec.Job, s.live.Version) }

// room is how many Jobs the strategy has a say over.
func (s *subject) room() int {
	return scaling.Ceiling(s.Kind, &s.Spec) - scaling.Floor(s.Kind, &s.Spec)
}

// creates is how many Jobs KEDA adds when one trigger's value is worth `asked`
// Jobs and `busy` Jobs run beyond the minimum.
func (s *subject) creates(t *trigger, asked, busy int) int {
	target := t.Target.Or(1)
	reading := scaling.Reading{Index: t.index, Value: float64(asked) * target, Target: target, Active: true}
	state := scaling.JobState{Unfinished: scaling.Floor(s.Kind, &s.Spec) + busy}
	return scaling.Jobs(&s.Spec, []scaling.Reading{reading}, state, s.live.Version).Create
}

// example finds a number of busy Jobs, below the maximum, at which a fault shows.
func (s *subject) example(faulty func(busy int) bool) (busy int, found bool) {
	most := s.room() - 1
	for _, busy := range [...]int{min(busyJobs, most), most} {
		if busy > 0 && faulty(busy) {
			return busy, true
		}
	}
	return 0, false
}

// counts reports whether the trigger is a depth that is known to include
// messages in flight, or known to leave them out.
func (t *trigger) counts(inFlight bool) bool {
	return t.Meaning == scaling.Depth && t.CountsInFlight == workload.Some(inFlight)
}

// disagree reports whether no one strategy suits all the triggers.
func (s *subject) disagree() bool {
	return s.anyTrigger(func(t *trigger) bool { return t.counts(true) }) && s.anyTrigger(func(t *trigger) bool { return t.counts(false) })
}

func strategyDuplicates(s *subject) {
	strategy := s.strategy()
	if strategy == scaling.Default {
		return
	}
	for _, t := range s.triggers {
		if !t.counts(true) {
			continue
		}
		busy, found := s.example(func(busy int) bool { return s.creates(&t, busy, busy) > 0 })
		if !found {
			continue
		}
		// eager and custom are chosen to start more than is asked for. KEDA's manual
		// pairs accurate with Azure queues, for workers that delete a message at once.
		severity := likely
		if strategy == scaling.Accurate && t.Type != "azure-queue" {
			severity = certain
		}
		s.report(severity, strategyPath,
			fmt.Sprintf("The value of %s includes messages in flight, and the %s strategy does not deduct all the Jobs that hold them. With %s at work and nothing waiting, KEDA starts %d more, and keeps doing so as they exit with no message.",
				&t, strategy, human.Plural(busy, "Job"), s.creates(&t, busy, busy)),
			s.strategyFix(&t, scaling.Default)+" If the workers delete each message as they receive it, annotate "+workload.AnnotationSkipChecks+": "+StrategyDuplicates+".")
	}
}

func strategyStarves(s *subject) {
	// Long-lived workers take message after message, so each is rightly deducted.
	deducts := scaling.DeductsRunning(&s.Spec.Job, s.live.Version) && !s.options.Unbounded && !s.mistyped(strategyPath)
	for _, t := range s.triggers {
		if !deducts || !t.counts(false) {
			continue
		}
		busy, found := s.example(func(busy int) bool { return s.creates(&t, 1, busy) <= 0 })
		if !found {
			continue
		}
		// A target above 1 hints at Jobs that go on to the next message.
		severity := likely
		if t.Target.Known && t.Target.Value <= 1 && s.strategy() == scaling.Default {
			severity = certain
		}
		s.report(severity, strategyPath,
			fmt.Sprintf("The value of %s leaves out messages in flight, yet the %s strategy deducts the Jobs that hold them. With %s at work, a new message gets no Job although slots are free.",
				&t, s.strategy(), human.Plural(busy, "Job")),
			s.strategyFix(&t, scaling.Accurate)+" If each Job works until the queue is empty, annotate "+workload.AnnotationSkipChecks+": "+StrategyStarves+".")
	}

	if deduction := s.Spec.Job.Deduction; deduction > 0 && s.strategy() == scaling.Custom && s.restsAtZero() {
		s.report(likely, specPath("scalingStrategy", "customScalingQueueLengthDeduction"),
			fmt.Sprintf("KEDA takes %s off what the triggers ask for, so the last messages get none until more arrive.", human.Plural(deduction, "Job")),
			"Remove customScalingQueueLengthDeduction.")
	}
}

// inFlightSettings holds, for the types that have one, the setting that makes
// the value suit each strategy.
var inFlightSettings = map[string]map[scaling.Strategy]string{
	"aws-sqs-queue": {scaling.Default: `scaleOnInFlight: "true"`, scaling.Accurate: `scaleOnInFlight: "false"`},
	"azure-queue":   {scaling.Default: "queueLengthStrategy: all"},
	"rabbitmq":      {scaling.Default: `protocol: http, an http(s) host and no excludeUnacknowledged`, scaling.Accurate: `excludeUnacknowledged: "true"`},
}

// strategyFix offers the strategy that suits the trigger, and the setting that
// makes the trigger suit the other.
func (s *subject) strategyFix(t *trigger, suits scaling.Strategy) string {
	other := scaling.Accurate
	if suits == scaling.Accurate {
		other = scaling.Default
	}
	setting := inFlightSettings[t.Type][other]
	switch {
	case s.disagree() && setting != "":
		return fmt.Sprintf("Another trigger needs the %s strategy: use that, and give this one %s.", other, setting)
	case s.disagree():
		return fmt.Sprintf("This trigger needs the %s strategy and another needs %s: move it to a ScaledJob of its own.", suits, other)
	case setting != "" && s.strategy() == other:
		return fmt.Sprintf("Set spec.scalingStrategy.strategy: %s, or give the trigger %s.", suits, setting)
	}
	return fmt.Sprintf("Set spec.scalingStrategy.strategy: %s.", suits)
}

var (
	// These are true before the worker's container has started.
	earlyConditions = []string{"PodScheduled", "PodReadyToStartContainers", "Initialized"}
	podConditions   = append([]string{"Ready", "ContainersReady"}, earlyConditions...)
	podPhases       = []string{"Pending", "Running", "Succeeded", "Failed"}
)

func pendingConditions(s *subject) {
	conditions := s.Spec.Job.PendingPodConditions
	if len(conditions) == 0 {
		return
	}
	const fix = "Remove pendingPodConditions, so that a Job is pending until its pod runs, or set it to [Ready]."
	path := specPath("scalingStrategy", "pendingPodConditions")
	// Anything else may be a readiness gate.
	neverTrue := func(condition string) bool {
		return slices.Contains(podPhases, condition) || !slices.Contains(podConditions, condition) && human.Nearest(condition, podConditions) != ""
	}
	switch strategy := s.strategy(); {
	case strategy != scaling.Accurate && strategy != scaling.Eager:
		s.report(remark, path, fmt.Sprintf("The %s strategy never looks at pending Jobs, so pendingPodConditions has no effect.", strategy),
			"Remove pendingPodConditions. Only the accurate and eager strategies read it.")
	case len(slices.Compact(slices.Sorted(slices.Values(conditions)))) < len(conditions), slices.ContainsFunc(conditions, neverTrue):
		s.report(likely, path, "An entry is repeated, misspelt or a pod phase, so KEDA never finds them all true. Every running Job counts as pending and holds back a new one.",
			"List each condition once, out of "+strings.Join(podConditions, ", ")+" and the pod's readiness gates.")
	case !slices.ContainsFunc(conditions, func(condition string) bool { return !slices.Contains(earlyConditions, condition) }):
		s.report(likely, path, "These conditions turn true before the worker starts. A Job that is still pulling its image no longer counts as pending, so KEDA starts another for the same message in every poll.", fix)
	}
}
