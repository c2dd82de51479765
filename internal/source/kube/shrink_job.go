package kube

import (
	"strconv"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"keda-backlog-exporter/internal/workload"
)

// KEDA puts these on each Job, and the first on its pods too.
const (
	scaledJobLabel       = "scaledjob.keda.sh/name"
	generationAnnotation = "scaledjob.keda.sh/generation"
)

// kueueLabel marks a Job that Kueue keeps suspended until it has quota.
const kueueLabel = "kueue.x-k8s.io/queue-name"

func scaledJobOf(object *metav1.ObjectMeta) workload.Key {
	return workload.Key{Namespace: sharedText(object.Namespace), Kind: workload.ScaledJob, Name: sharedText(object.Labels[scaledJobLabel])}
}

func shrinkJob(job *batchv1.Job) *workload.Job {
	record := &workload.Job{
		Owner: scaledJobOf(&job.ObjectMeta), UID: string(job.UID), Name: job.Name,
		Created: job.CreationTimestamp.Time, FailedPods: int(job.Status.Failed),
	}
	record.Generation, _ = strconv.ParseInt(job.Annotations[generationAnnotation], 10, 64)
	if owner := metav1.GetControllerOfNoCopy(job); owner != nil && owner.Kind == string(workload.ScaledJob) {
		record.OwnerUID = sharedText(string(owner.UID))
	}
	if job.Status.StartTime != nil {
		record.Started = job.Status.StartTime.Time
	}
	suspended := job.Spec.Suspend != nil && *job.Spec.Suspend
	if suspended {
		record.Suspended, record.Queued = record.Created, job.Labels[kueueLabel] != ""
	}
	if job.DeletionTimestamp != nil {
		record.Ending = job.DeletionTimestamp.Time
	}
	for _, condition := range job.Status.Conditions {
		if condition.Status != corev1.ConditionTrue {
			continue
		}
		at := condition.LastTransitionTime.Time
		switch condition.Type {
		case batchv1.JobComplete:
			record.Outcome, record.Finished = workload.Succeeded, at
		case batchv1.JobFailed:
			record.Outcome, record.Finished = workload.Failed, at
			if condition.Reason == batchv1.JobReasonDeadlineExceeded {
				record.Failure = workload.FailureDeadline
			}
		case batchv1.JobFailureTarget, batchv1.JobSuccessCriteriaMet:
			record.Ending = at
		case batchv1.JobSuspended:
			if suspended {
				record.Suspended = at
			}
		}
	}
	return record
}
