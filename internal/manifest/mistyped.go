package manifest

import (
	"math"
	"slices"
	"strconv"
	"strings"

	"keda-backlog-exporter/internal/workload"
)

// A fieldType is what KEDA's CRDs ask of a field.
type fieldType struct {
	name string
	fits func(value any) bool
}

func is[T any](value any) bool {
	_, ok := value.(T)
	return ok
}

var (
	quotedText  = fieldType{"a string in quotes", is[string]}
	list        = fieldType{"a list", is[[]any]}
	mapping     = fieldType{"a map", is[map[string]any]}
	wholeNumber = fieldType{"a whole number without quotes", func(value any) bool {
		fraction, isFloat := value.(float64)
		return is[int](value) || is[int64](value) || isFloat && math.Mod(fraction, 1) == 0
	}}
)

// typedFields lists the fields that Parse reads. A * is every item or entry.
var typedFields = slices.Concat(
	fieldsOf(mapping, "metadata.annotations", "spec.rollout", "spec.scalingStrategy", "spec.fallback",
		"spec.triggers.*", "spec.triggers.*.metadata", "spec.triggers.*.authenticationRef"),
	fieldsOf(list, "spec.triggers", "spec.scalingStrategy.pendingPodConditions"),
	fieldsOf(quotedText, "metadata.annotations.*", "spec.triggers.*.metadata.*", "spec.scalingStrategy.customScalingRunningJobPercentage",
		"spec.advanced.scalingModifiers.target", "spec.advanced.scalingModifiers.activationTarget"),
	fieldsOf(wholeNumber, "spec.pollingInterval", "spec.minReplicaCount", "spec.maxReplicaCount", "spec.idleReplicaCount",
		"spec.cooldownPeriod", "spec.successfulJobsHistoryLimit", "spec.failedJobsHistoryLimit",
		"spec.fallback.replicas", "spec.fallback.failureThreshold", "spec.scalingStrategy.customScalingQueueLengthDeduction",
		"spec.jobTargetRef.activeDeadlineSeconds", "spec.jobTargetRef.backoffLimit", "spec.jobTargetRef.parallelism",
		"spec.jobTargetRef.ttlSecondsAfterFinished"),
)

type typedField struct {
	pattern []string
	want    fieldType
}

func fieldsOf(want fieldType, patterns ...string) []typedField {
	fields := make([]typedField, len(patterns))
	for i, pattern := range patterns {
		fields[i] = typedField{strings.Split(pattern, "."), want}
	}
	return fields
}

// mistyped finds the fields that hold the wrong type. Null counts as unset.
func mistyped(root Field) []workload.Mistyped {
	var found []workload.Mistyped
	path := make([]string, 0, 8)
	for _, field := range typedFields {
		visit(root, path, field.pattern, func(path []string, at Field) {
			if !field.want.fits(at.Value) {
				found = append(found, workload.Mistyped{Path: slices.Clone(path), Want: field.want.name, Placeholder: IsPlaceholder(at.Text())})
			}
		})
	}
	slices.SortFunc(found, func(a, b workload.Mistyped) int { return slices.Compare(a.Path, b.Path) })
	return firstFew(found)
}

func visit(at Field, path, pattern []string, each func(path []string, at Field)) {
	switch {
	case at.Value == nil:
	case len(pattern) == 0:
		each(path, at)
	case pattern[0] != "*":
		visit(at.At(pattern[0]), append(path, pattern[0]), pattern[1:], each)
	case path[len(path)-1] == "triggers":
		for i, item := range at.List() {
			visit(item, append(path, strconv.Itoa(i)), pattern[1:], each)
		}
	default:
		for key, value := range at.Map() {
			visit(Field{value}, append(path, Field{key}.name()), pattern[1:], each)
		}
	}
}
