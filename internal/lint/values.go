package lint

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"keda-backlog-exporter/internal/human"
	"keda-backlog-exporter/internal/manifest"
	"keda-backlog-exporter/internal/scaling"
	"keda-backlog-exporter/internal/workload"
)

func badValues(s *subject) {
	s.badShape()
	s.badAnnotationValues()
	for i := range s.triggers {
		s.badTarget(&s.triggers[i])
		s.badActivation(&s.triggers[i])
		if kind := s.triggers[i].Auth.Kind; kind != "" {
			s.oneOf(certain, kind, triggerPath(i, "authenticationRef", "kind"), "The trigger gets no credentials.", "TriggerAuthentication", "ClusterTriggerAuthentication")
		}
	}
	s.badCounts()
	switch s.Kind {
	case workload.ScaledJob:
		s.badJobSettings()
	case workload.ScaledObject:
		s.badModifiers()
	case workload.ContainerAppJob:
	}
}

// fieldName writes a path as kubectl explain and the API server's errors do.
func fieldName(path []string) string {
	if len(path) > 2 && path[1] == "triggers" {
		path = append([]string{"spec", "triggers[" + path[2] + "]"}, path[3:]...)
	}
	return strings.Join(path, ".")
}

// badField reports a field, unless its type has been reported already.
func (s *subject) badField(severity workload.Severity, path []string, problem, fix string) {
	if !s.mistyped(path) {
		s.report(severity, path, fieldName(path)+" "+problem, fix)
	}
}

// badText is badField for a text that may yet be filled in by a tool.
func (s *subject) badText(severity workload.Severity, path []string, text, problem, fix string) {
	if s.UID == "" && manifest.IsPlaceholder(text) {
		severity, problem, fix = remark, isPlaceholder, fillPlaceholder
	}
	s.badField(severity, path, problem, fix)
}

const (
	isPlaceholder   = "is a placeholder, so it was not checked."
	fillPlaceholder = "Lint the manifest once its variables are filled in."
)

func (s *subject) badShape() {
	if s.Unreadable != "" {
		s.report(likely, specPath("triggers"), s.Unreadable+" The spec was not checked.", "Split the workload.")
	}
	if s.Spec.Partial {
		s.report(remark, specPath(), "The spec lacks its triggers or what they scale, so it was read as a patch: only the values in it were checked.",
			"Lint the finished manifest, such as the output of kustomize build.")
	}
	for _, field := range s.Spec.Mistyped {
		name := fieldName(field.Path)
		if field.Placeholder {
			s.report(remark, field.Path, name+" "+isPlaceholder, fillPlaceholder)
		} else {
			s.report(certain, field.Path, name+" is not "+field.Want+", so the API server refuses the manifest.", "Write it as "+field.Want+".")
		}
	}
}

func (s *subject) badCounts() {
	spec, job := &s.Spec, &s.Spec.Job
	atLeast := func(least int, value workload.Opt[int], keys ...string) {
		if value.Known && value.Value < least {
			s.badField(certain, specPath(keys...), fmt.Sprintf("is %d, and must be at least %d to work.", value.Value, least), "Raise it, or remove it to get the default.")
		}
	}
	if s.Kind == workload.ContainerAppJob {
		return
	}
	atLeast(0, spec.Min, "minReplicaCount")
	atLeast(1, spec.PollingSeconds, "pollingInterval")
	atLeast(0, spec.Object.CooldownSeconds, "cooldownPeriod")
	atLeast(0, spec.Object.IdleReplicas, "idleReplicaCount")
	atLeast(0, spec.Object.FallbackReplicas, "fallback", "replicas")
	atLeast(0, job.SuccessHistory, "successfulJobsHistoryLimit")
	atLeast(0, job.FailureHistory, "failedJobsHistoryLimit")
	atLeast(1, job.DeadlineSeconds, "jobTargetRef", "activeDeadlineSeconds")
	atLeast(0, job.BackoffLimit, "jobTargetRef", "backoffLimit")
	atLeast(1, job.Parallelism, "jobTargetRef", "parallelism")

	// A patch does not tell whether the other bound is set elsewhere.
	known := func(value workload.Opt[int], key string) bool {
		return value.Known || !spec.Partial && !s.mistyped(specPath(key))
	}
	switch ceiling := spec.Max.Or(scaling.Ceiling(s.Kind, spec)); {
	case spec.Max.Known && ceiling < 1:
		s.badField(certain, maximumPath, fmt.Sprintf("is %d, so nothing can run, and a recent KEDA refuses the manifest.", ceiling),
			`Raise it to 1 or more. To stop the workload, annotate `+workload.KEDAAnnotationPrefix+`paused: "true".`)
	case spec.Min.Value > ceiling && known(spec.Max, "maxReplicaCount"):
		outcome := "so KEDA refuses the ScaledObject."
		if s.Kind == workload.ScaledJob {
			outcome = "so KEDA takes the maximum for its minimum, and can run twice that many Jobs."
		}
		s.badField(certain, specPath("minReplicaCount"), fmt.Sprintf("is %d, above the maximum of %d, %s", spec.Min.Value, ceiling, outcome),
			"Lower it, or raise spec.maxReplicaCount.")
	}
	// KEDA compares with the HPA's minimum, so a minReplicaCount of 0 counts as 1 if it is written out.
	idle := spec.Object.IdleReplicas
	if idle.Known && (!spec.Min.Known || idle.Value >= max(spec.Min.Value, 1)) && known(spec.Min, "minReplicaCount") {
		s.badField(certain, specPath("idleReplicaCount"), fmt.Sprintf("is %d, not below the minimum of %d, so KEDA refuses the ScaledObject.", idle.Value, spec.Min.Value),
			"Remove it, or raise spec.minReplicaCount above it.")
	}
}

func (s *subject) oneOf(severity workload.Severity, value string, path []string, outcome string, allowed ...string) {
	if value != "" && !slices.Contains(allowed, value) {
		s.badText(severity, path, value, "is not a value that is allowed there. "+outcome, "Use one of: "+strings.Join(allowed, ", ")+".")
	}
}

func (s *subject) badJobSettings() {
	job := &s.Spec.Job
	const refusedOrIgnored = "A recent KEDA refuses the manifest, and an older one silently uses its default."
	s.oneOf(certain, job.Strategy, strategyPath, refusedOrIgnored, "default", "custom", "accurate", "eager")
	s.oneOf(certain, job.Calculation, specPath("scalingStrategy", "multipleScalersCalculation"), refusedOrIgnored, "max", "min", "avg", "sum")
	s.oneOf(certain, job.RestartPolicy, specPath("jobTargetRef", "template", "spec", "restartPolicy"), "Every Job that KEDA creates is refused.", "Never", "OnFailure")
	// "default" is what older releases documented, and does there what it says.
	severity := certain
	if job.RolloutStrategy == "default" {
		severity = likely
	}
	rollout, _ := s.rolloutField()
	s.oneOf(severity, job.RolloutStrategy, rollout, refusedOrIgnored, "gradual", "immediate")

	if job.Strategy == string(scaling.Eager) && s.strategy() != scaling.Eager {
		s.badField(likely, strategyPath, "is eager, which this release of KEDA does not know, so it uses the default strategy.", "Upgrade to KEDA 2.15 or later, or choose another strategy.")
	}
	if job.Strategy == string(scaling.Custom) {
		s.badPercentage(job.RunningPercentage)
	}
}

func (s *subject) badPercentage(text string) {
	path := specPath("scalingStrategy", "customScalingRunningJobPercentage")
	const fix = `Set it to a share above 0 and up to 1, such as "0.5" for half of the running Jobs.`
	switch share := scaling.ParseNumber(text); {
	case text == "" && s.Spec.Partial:
	case text == "":
		s.badField(likely, path, "is missing, so KEDA silently uses the default strategy and ignores the deduction.", fix)
	case !share.Known:
		s.badText(certain, path, text, "is not a finite number, so the custom strategy does not do what it says.", fix)
	case share.Value < 0:
		s.badField(certain, path, "is negative, so every running Job makes KEDA start more.", fix)
	case share.Value == 0:
		s.badField(likely, path, "is 0, so running Jobs are never deducted and maxReplicaCount limits only how many start in one poll.", fix)
	case share.Value > 1:
		s.badField(likely, path, fmt.Sprintf("is a share and not a percentage, so each running Job holds back %s new ones.", human.Count(share.Value)), fix)
	}
}

func (s *subject) badModifiers() {
	modifiers := &s.Spec.Object.Modifiers
	if !modifiers.InUse || modifiers.Target == "" && s.Spec.Partial {
		return
	}
	if scaling.ParseNumber(modifiers.Target).Value <= 0 {
		s.badText(certain, specPath("advanced", "scalingModifiers", "target"), modifiers.Target,
			"is not a positive number, and KEDA refuses a formula without one.", `Set it to the formula's value for one replica, such as "5".`)
	}
	if text := modifiers.ActivationTarget; text != "" && !scaling.ParseNumber(text).Known {
		s.badText(certain, specPath("advanced", "scalingModifiers", "activationTarget"), text, notFinite, `Set it to a number, such as "0".`)
	}
}

const notFinite = "is not a finite number, so KEDA cannot scale on it."

// These are the depths whose settings KEDA reads as fractions. It reads all the others' as integers.
var fractionalDepths = []string{"beanstalkd", "gcp-cloudtasks", "gcp-pubsub", "rabbitmq"}

// unwholeFor reports whether a number is one that the trigger's scaler cannot read.
func unwholeFor(t *trigger, text string) bool {
	if _, err := strconv.ParseInt(text, 10, 64); err == nil {
		return false
	}
	return scaling.TraitsOf(*t.Trigger).Meaning == scaling.Depth && !slices.Contains(fractionalDepths, t.Type) && !strings.HasPrefix(t.Type, "external")
}

func (s *subject) badTarget(t *trigger) {
	text := strings.TrimSpace(t.Metadata[t.TargetKey])
	if text == "" {
		s.misspeltKey(t, t.TargetKey)
		return
	}
	target, fix := scaling.ParseNumber(text), `Set it to what one `+s.slot()+` should handle, such as "5".`
	if t.Meaning == scaling.Resource {
		target, fix = manifest.Quantity(text), `Set it to a percentage such as "60" or, with metricType: AverageValue, to a quantity such as 500m.`
	}
	// A formula has a target of its own, and Solace turns each of its three off with a 0.
	unused := s.Spec.Object.Modifiers.InUse || t.Type == "solace-event-queue" && t.Meaning != scaling.Depth
	switch {
	case !target.Known:
		s.badText(certain, t.path("metadata", t.TargetKey), text, notFinite, fix)
	case target.Value <= 0 && !unused:
		s.badField(certain, t.path("metadata", t.TargetKey), "is "+human.Count(target.Value)+". The trigger's value is divided by it, so KEDA cannot scale on this trigger.", fix)
	case unwholeFor(t, text):
		s.badField(certain, t.path("metadata", t.TargetKey), notWhole, fix)
	}
}

const notWhole = "is not written as a whole number, which this scaler needs, so KEDA cannot start it."

func (s *subject) badActivation(t *trigger) {
	text := strings.TrimSpace(t.Metadata[t.ActivationKey])
	if text == "" {
		s.misspeltKey(t, t.ActivationKey)
		return
	}
	const fix = `Set it to "0", so that any work activates the trigger.`
	switch threshold := scaling.ParseNumber(text); {
	case !threshold.Known:
		s.badText(certain, t.path("metadata", t.ActivationKey), text, notFinite, fix)
	case unwholeFor(t, text):
		s.badField(certain, t.path("metadata", t.ActivationKey), notWhole, fix)
	case threshold.Value < 0 && t.Meaning == scaling.Depth:
		s.badField(likely, t.path("metadata", t.ActivationKey), "is negative, so even an empty queue keeps the trigger active.", fix)
	}
}

// misspeltKey looks for a slip in the spelling of a key that is not set.
func (s *subject) misspeltKey(t *trigger, key string) {
	var slip string
	for other := range t.Metadata {
		if other != key && key != "" && (slip == "" || other < slip) && human.Nearest(other, []string{key}) != "" {
			slip = other
		}
	}
	if slip != "" {
		s.badField(likely, t.path("metadata", slip), "means nothing to the scaler, and KEDA ignores it without a word.", "Rename it to "+key+".")
	}
}
