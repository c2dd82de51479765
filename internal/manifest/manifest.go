// Package manifest cuts a decoded ScaledJob or ScaledObject down to a workload
// record. The cluster watch and the offline linter both read through it.
package manifest

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"keda-backlog-exporter/internal/workload"
)

// MaxTriggers is the most triggers that a workload may have and still be read.
const MaxTriggers = 64

// Parse reads an object as decoded from JSON or YAML. A field of the wrong
// type counts as unset, so it never fails.
func Parse(object map[string]any) *workload.Workload {
	root := Field{object}
	metadata, spec := root.At("metadata"), root.At("spec")
	w := &workload.Workload{
		Key: workload.Key{
			Namespace: metadata.At("namespace").Text(),
			Kind:      workload.Kind(root.At("kind").Text()),
			Name:      metadata.At("name").Text(),
		},
		UID:        metadata.At("uid").Text(),
		Platform:   workload.SourceKubernetes,
		Generation: int64(metadata.At("generation").Int().Value),
		Created:    metadata.At("creationTimestamp").time(),
		Changed:    specChanged(metadata),
		Labels:     metadata.At("labels").texts(func(string) bool { return true }),
		Annotations: metadata.At("annotations").texts(func(name string) bool {
			return MeantForUs(name) || strings.HasPrefix(name, workload.KEDAAnnotationPrefix)
		}),
		Status: parseStatus(root.At("status")),
	}
	triggers := spec.At("triggers").List()
	if len(triggers) > MaxTriggers {
		w.Unreadable = "It has more than 64 triggers, which is the most that are read."
		return w
	}
	w.Spec = workload.Spec{
		PollingSeconds: spec.At("pollingInterval").Int(),
		Min:            spec.At("minReplicaCount").Int(),
		Max:            spec.At("maxReplicaCount").Int(),
		Mistyped:       mistyped(root),
	}
	for _, trigger := range triggers {
		w.Spec.Triggers = append(w.Spec.Triggers, parseTrigger(trigger))
	}
	if w.Kind == workload.ScaledJob {
		pod := spec.At("jobTargetRef", "template", "spec")
		w.Spec.Job, w.Spec.Requests = parseJobSpec(spec), PodRequests(pod)
		w.Spec.Partial = len(triggers) == 0 || pod.At("containers").Value == nil
	} else {
		w.Spec.Object = parseObjectSpec(spec)
		w.Spec.Partial = len(triggers) == 0 || w.Spec.Object.Target.Name == ""
		// KEDA keeps a trigger's health current only for a fallback, and leaves it behind when that is removed.
		if spec.At("fallback").Value == nil {
			w.Status.Failing = nil
		}
	}
	return w
}

// MeantForUs reports whether an annotation has our prefix, or a misspelling of
// it such as keda_backlog/ or keda-backlog.io/.
func MeantForUs(annotation string) bool {
	prefix, _, _ := strings.Cut(annotation, "/")
	return strings.HasPrefix(letters(prefix), "kedabacklog")
}

func parseTrigger(field Field) workload.Trigger {
	trigger := NewTrigger(field.At("type").name(), field.At("metadata"))
	trigger.Name, trigger.MetricType = field.At("name").name(), field.At("metricType").name()
	if name := field.At("authenticationRef", "name").name(); name != "" {
		trigger.Auth = workload.AuthRef{Kind: cmp.Or(field.At("authenticationRef", "kind").name(), "TriggerAuthentication"), Name: name}
	}
	return trigger
}

// NewTrigger builds a trigger from its type and metadata, with credentials removed.
func NewTrigger(triggerType string, metadata Field) workload.Trigger {
	trigger := workload.Trigger{Type: triggerType, Metadata: metadata.texts(func(string) bool { return true })}
	// This goes over the input, since a key file is too long to have been kept.
	for key, value := range metadata.Map() {
		clean, found := scrub(key, Field{value}.Text())
		if _, kept := trigger.Metadata[key]; kept {
			trigger.Metadata[key] = clean
		}
		if found && len(key) <= maxNameBytes {
			trigger.InlineCredentials = append(trigger.InlineCredentials, key)
		}
	}
	slices.Sort(trigger.InlineCredentials)
	trigger.InlineCredentials = firstFew(trigger.InlineCredentials)
	return trigger
}

func parseJobSpec(spec Field) workload.JobSpec {
	strategy, job := spec.At("scalingStrategy"), spec.At("jobTargetRef")
	parsed := workload.JobSpec{
		Strategy:          strategy.At("strategy").name(),
		Calculation:       strategy.At("multipleScalersCalculation").name(),
		Deduction:         strategy.At("customScalingQueueLengthDeduction").Int().Value,
		RunningPercentage: strategy.At("customScalingRunningJobPercentage").name(),
		// KEDA lets the deprecated field win.
		RolloutStrategy: cmp.Or(spec.At("rolloutStrategy").name(), spec.At("rollout", "strategy").name()),
		SuccessHistory:  spec.At("successfulJobsHistoryLimit").Int(),
		FailureHistory:  spec.At("failedJobsHistoryLimit").Int(),
		DeadlineSeconds: job.At("activeDeadlineSeconds").Int(),
		BackoffLimit:    job.At("backoffLimit").Int(),
		Parallelism:     job.At("parallelism").Int(),
		TTLSeconds:      job.At("ttlSecondsAfterFinished").Int(),
		RestartPolicy:   job.At("template", "spec", "restartPolicy").name(),
		PodDeadline:     job.At("template", "spec", "activeDeadlineSeconds").Value != nil,
		LegacyRollout:   spec.At("rolloutStrategy").Text() != "",
	}
	for _, condition := range firstFew(strategy.At("pendingPodConditions").List()) {
		parsed.PendingPodConditions = append(parsed.PendingPodConditions, condition.name())
	}
	return parsed
}

func parseObjectSpec(spec Field) workload.ObjectSpec {
	target, modifiers := spec.At("scaleTargetRef"), spec.At("advanced", "scalingModifiers")
	return workload.ObjectSpec{
		Target: workload.TargetRef{
			APIVersion: cmp.Or(target.At("apiVersion").name(), "apps/v1"),
			Kind:       cmp.Or(target.At("kind").name(), "Deployment"),
			Name:       target.At("name").name(),
		},
		EnvContainer:     target.At("envSourceContainerName").name(),
		CooldownSeconds:  spec.At("cooldownPeriod").Int(),
		IdleReplicas:     spec.At("idleReplicaCount").Int(),
		FallbackReplicas: spec.At("fallback", "replicas").Int(),
		ScaleDownSeconds: spec.At("advanced", "horizontalPodAutoscalerConfig", "behavior", "scaleDown", "stabilizationWindowSeconds").Int(),
		NamedHPA:         spec.At("advanced", "horizontalPodAutoscalerConfig", "name").Text() != "",
		Modifiers: workload.Modifiers{
			InUse:            modifiers.At("formula").Text() != "",
			Target:           modifiers.At("target").name(),
			ActivationTarget: modifiers.At("activationTarget").name(),
			MetricType:       modifiers.At("metricType").name(),
		},
	}
}

// specChanged is the latest write by a manager that owns part of the spec.
func specChanged(metadata Field) time.Time {
	var changed time.Time
	for _, entry := range metadata.At("managedFields").List() {
		if at := entry.At("time").time(); entry.At("fieldsV1", "f:spec").Value != nil && at.After(changed) {
			changed = at
		}
	}
	return changed
}
