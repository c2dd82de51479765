package lint

import (
	"fmt"
	"math"
	"strings"

	"keda-backlog-exporter/internal/human"
	"keda-backlog-exporter/internal/scaling"
)

var (
	maximumPath  = specPath("maxReplicaCount")
	cooldownPath = specPath("cooldownPeriod")
	fallbackPath = specPath("fallback")
)

func implicitMaximum(s *subject) {
	// A schedule asks for the count that it names, and no more.
	if s.Spec.Max.Known || s.mistyped(maximumPath) || !s.anyTrigger(func(t *trigger) bool { return t.Type != "cron" }) {
		return
	}
	ceiling := scaling.Ceiling(s.Kind, &s.Spec)
	pods := ceiling * max(s.Spec.Job.Parallelism.Value, 1)
	size := human.Plural(ceiling, s.slot())
	if pods != ceiling {
		size += fmt.Sprintf(" with %d pods", pods)
	}
	var requests []string
	if cores := s.Spec.Requests.Cores; cores > 0 {
		requests = append(requests, human.Count(cores*float64(pods))+" CPU cores")
	}
	if bytes := s.Spec.Requests.Bytes; bytes > 0 {
		requests = append(requests, human.Count(bytes*float64(pods)/(1<<30))+" GiB of memory")
	}
	if len(requests) > 0 {
		size += ", which request " + strings.Join(requests, " and ")
	}
	s.report(likely, maximumPath, "There is no maxReplicaCount, so a burst can start "+size+".",
		"Set spec.maxReplicaCount to what the cluster, and whatever the workers call, can take.")
}

func activationStrands(s *subject) {
	// A schedule wakes the workers anyway, and a formula has a threshold of its own.
	if !s.restsAtZero() || s.Spec.Object.Modifiers.InUse || s.anyTrigger(func(t *trigger) bool { return t.Type == "cron" }) {
		return
	}
	for _, t := range s.triggers {
		if t.Meaning != scaling.Depth || t.Activation.Value < 1 {
			continue
		}
		threshold := human.Count(math.Floor(t.Activation.Value))
		if t.Metadata[t.ActivationKey] == "" {
			threshold += ", its default"
		}
		s.report(likely, t.path("metadata", t.ActivationKey),
			fmt.Sprintf("KEDA starts no %s until the value of %s is above %s. A backlog of up to %s waits until more arrives, however long that takes.",
				s.slot(), &t, threshold, human.Count(math.Floor(t.Activation.Value))),
			fmt.Sprintf(`Set %s: "0". To work in batches, add a cron trigger that sweeps up the rest.`, t.ActivationKey))
	}
}

// The defaults of KEDA and of the HPA, in seconds.
const (
	defaultCooldown = 300
	hpaSyncPeriod   = 15
)

func cooldownTooShort(s *subject) {
	if !s.anyTrigger((*trigger).readsOutside) {
		return
	}
	if window := s.Spec.Object.ScaleDownSeconds; window.Known && window.Value < hpaSyncPeriod {
		s.report(remark, specPath("advanced", "horizontalPodAutoscalerConfig", "behavior", "scaleDown", "stabilizationWindowSeconds"),
			"The HPA removes replicas on a single low reading, and adds them again on the next high one.",
			"Remove stabilizationWindowSeconds to get the default of 300, or set it longer than the usual gap between bursts.")
	}
	if !s.restsAtZero() || s.mistyped(cooldownPath) {
		return
	}
	cooldown, poll := s.Spec.Object.CooldownSeconds.Or(defaultCooldown), wholeSeconds(s.Spec.PollingInterval().Seconds())
	run, source := s.runTime()
	switch {
	case run > float64(cooldown) && !s.anyTrigger(func(t *trigger) bool { return !t.counts(false) }):
		s.report(likely, cooldownPath,
			fmt.Sprintf("The triggers leave out messages in flight, and the cooldown of %d s is shorter than %s of %s. KEDA scales to zero while the last messages are being worked on.", cooldown, source, human.Seconds(run)),
			fmt.Sprintf("Set spec.cooldownPeriod: %d or more.", wholeSeconds(run)+poll))
	case cooldown <= poll && !s.mistyped(specPath("pollingInterval")):
		s.report(likely, cooldownPath,
			fmt.Sprintf("The cooldown of %d s is no longer than the polling interval of %d s. One quiet poll scales to zero, and the next piece of work waits for a cold start.", cooldown, poll),
			fmt.Sprintf("Set spec.cooldownPeriod: %d or more.", 3*poll))
	}
}

func noFallback(s *subject) {
	if s.Spec.Object.FallbackReplicas.Known || !s.restsAtZero() || !s.anyTrigger((*trigger).readsOutside) ||
		s.mistyped(specPath("fallback", "replicas")) {
		return
	}
	s.report(remark, fallbackPath, "If the scaler fails while the workload is at zero, it stays at zero, whatever is waiting.",
		"Set spec.fallback: {failureThreshold: 3, replicas: 1}, or keep spec.minReplicaCount: 1.")
}
