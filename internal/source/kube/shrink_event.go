package kube

import (
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"keda-backlog-exporter/internal/manifest"
	"keda-backlog-exporter/internal/workload"
)

var eventKinds = []string{"ScaledJob", "ScaledObject", "Job", "HorizontalPodAutoscaler", "ReplicaSet", "StatefulSet"}

// eventCauses turns a message, which can quote a connection string, into a code. The first match wins.
var eventCauses = []struct{ cause, phrase string }{
	{"quota", "quota"},
	{"admission", "admission"}, {"admission", "violates podsecurity"}, {"admission", "usage per container"},
	{"name_too_long", "no more than 63"},
	{"missing_service_account", "error looking up service account"},
	{"bad_metadata", "error parsing"},
	{"not_found", "nonexistentqueue"}, {"not_found", "does not exist"}, {"not_found", "not found"}, {"not_found", "not_found"},
	{"denied", "denied"}, {"denied", "forbidden"}, {"denied", "unauthorized"}, {"denied", "access_refused"}, {"denied", "authentication failed"},
	{"timeout", "timeout"}, {"timeout", "deadline exceeded"},
	{"unreachable", "connection refused"}, {"unreachable", "no such host"},
	{"invalid", "is invalid"},
}

func shrinkEvent(event *corev1.Event) *workload.Event {
	about := event.InvolvedObject
	if !slices.Contains(eventKinds, about.Kind) {
		return nil
	}
	times := []time.Time{event.LastTimestamp.Time, event.EventTime.Time}
	if event.Series != nil {
		times = append(times, event.Series.LastObservedTime.Time)
	}
	record := &workload.Event{
		Namespace: event.Namespace, Kind: about.Kind, Name: about.Name[:min(len(about.Name), 253)],
		Reason: manifest.Code(event.Reason), Last: slices.MaxFunc(times, time.Time.Compare),
	}
	// A ReplicaSet is named after its Deployment and a hash.
	if at := strings.LastIndex(record.Name, "-"); about.Kind == "ReplicaSet" && at > 0 {
		record.Kind, record.Name = "Deployment", record.Name[:at]
	}
	// The object's own name is in most messages, and must not be taken for a cause.
	message := strings.ToLower(strings.ReplaceAll(event.Message, record.Name, ""))
	for _, known := range eventCauses {
		if strings.Contains(message, known.phrase) {
			record.Cause = known.cause
			break
		}
	}
	return record
}
