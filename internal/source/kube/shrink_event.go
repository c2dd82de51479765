package kube

import (
	"regexp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"keda-backlog-exporter/internal/manifest"
	"keda-backlog-exporter/internal/workload"
)

var eventKinds = []string{"ScaledJob", "ScaledObject", "Job", "HorizontalPodAutoscaler", "ReplicaSet", "StatefulSet"}

// eventCauses turns a message, which can quote a connection string, into a code. The first match wins.
var eventCauses = []struct{ cause, phrase string }{
	{"quota", "exceeded quota"}, {"quota", "failed quota"}, {"quota", "insufficient quota"}, {"quota", "status unknown for quota"},
	{"admission", "admission webhook"}, {"admission", "calling webhook"}, {"admission", "validatingadmissionpolicy"},
	{"admission", "violates podsecurity"}, {"admission", "usage per container"},
	{"name_too_long", "no more than 63"},
	{"missing_service_account", "error looking up service account"},
	{"bad_metadata", "error parsing"},
	{"not_found", "nonexistentqueue"}, {"not_found", "does not exist"}, {"not_found", "not found"}, {"not_found", "not_found"},
	{"denied", "denied"}, {"denied", "forbidden"}, {"denied", "unauthorized"}, {"denied", "access_refused"}, {"denied", "authentication failed"},
	{"timeout", "i/o timeout"}, {"timeout", "timeout"}, {"timeout", "deadline exceeded"},
	{"unreachable", "connection refused"}, {"unreachable", "no such host"},
	{"invalid", "is invalid"},
}

func shrinkEvent(event *corev1.Event) *workload.Event {
	about := event.InvolvedObject
	if !slices.Contains(eventKinds, about.Kind) || len(validation.IsDNS1123Subdomain(about.Name)) > 0 {
		return nil
	}
	times := []time.Time{event.LastTimestamp.Time, event.EventTime.Time}
	if event.Series != nil {
		times = append(times, event.Series.LastObservedTime.Time)
	}
	record := &workload.Event{
		Namespace: event.Namespace, Kind: about.Kind, Name: about.Name,
		Reason: manifest.Code(event.Reason), Last: slices.MaxFunc(times, time.Time.Compare),
	}
	// A ReplicaSet is named after its Deployment and a hash.
	if at := strings.LastIndex(record.Name, "-"); about.Kind == "ReplicaSet" && at > 0 {
		record.Kind, record.Name = "Deployment", record.Name[:at]
	}
	record.Cause = causeOf(event.Message, record.Name, record.Namespace)
	return record
}

// messageWord is a word, a name or a URL's path.
var messageWord = regexp.MustCompile(`[a-z0-9][a-z0-9/-]*`)

// maxMessageBytes is four times what Kubernetes's own events API allows.
const maxMessageBytes = 4 << 10

func causeOf(message string, names ...string) string {
	message = strings.ToLower(message[:min(len(message), maxMessageBytes)])
	// A name such as timeout-reports is no cause. Only a phrase of one word can be mistaken for one.
	nameless := messageWord.ReplaceAllStringFunc(message, func(word string) string {
		if slices.Contains(names, word) || strings.ContainsAny(word, "/-") {
			return " "
		}
		return word
	})
	for _, known := range eventCauses {
		if strings.Contains(nameless, known.phrase) || strings.Contains(known.phrase, " ") && strings.Contains(message, known.phrase) {
			return known.cause
		}
	}
	return ""
}
