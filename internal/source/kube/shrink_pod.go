package kube

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"keda-backlog-exporter/internal/workload"
)

const (
	defaultContainerAnnotation = "kubectl.kubernetes.io/default-container"
	maxImageBytes              = 256
)

var blockedBy = map[string]workload.StuckReason{
	"ErrImagePull": workload.StuckImagePull, "ImagePullBackOff": workload.StuckImagePull,
	"InvalidImageName": workload.StuckImagePull, "ErrImageNeverPull": workload.StuckImagePull,
	"ImageInspectError": workload.StuckImagePull, "RegistryUnavailable": workload.StuckImagePull,
	"SignatureValidationFailed":  workload.StuckImagePull,
	"CreateContainerConfigError": workload.StuckConfigError, "CreateContainerError": workload.StuckConfigError,
	"RunContainerError": workload.StuckConfigError, "CrashLoopBackOff": workload.StuckCrashLoop,
}

func shrinkJobPod(pod *corev1.Pod) *workload.Pod {
	job := metav1.GetControllerOfNoCopy(pod)
	if job == nil || job.Kind != "Job" {
		return nil
	}
	record := shrinkPod(pod, scaledJobOf(&pod.ObjectMeta))
	record.JobUID = string(job.UID)
	for _, condition := range pod.Status.Conditions {
		if condition.Status == corev1.ConditionTrue {
			record.Conditions = append(record.Conditions, string(condition.Type))
		}
	}
	record.Conditions = sharedList(record.Conditions)
	return record
}

func shrinkPod(pod *corev1.Pod, owner workload.Key) *workload.Pod {
	record := &workload.Pod{Owner: owner, UID: string(pod.UID), Name: pod.Name, Created: pod.CreationTimestamp.Time, Phase: workload.Phase(sharedText(string(pod.Status.Phase)))}
	if pod.DeletionTimestamp != nil {
		record.Deadline = pod.DeletionTimestamp.Time
	}
	worker := workerOf(pod)
	readWorker(record, pod, worker)

	// A sidecar's trouble does not stop a worker that runs.
	if !record.Working && !record.Lingering && !record.Done() {
		for _, status := range slices.Concat(pod.Status.InitContainerStatuses, []corev1.ContainerStatus{worker}) {
			if waiting := status.State.Waiting; waiting != nil && blockedBy[waiting.Reason] != "" {
				record.Blocked, record.Image = blockedBy[waiting.Reason], status.Image[:min(len(status.Image), maxImageBytes)]
				record.Restarts = max(record.Restarts, int(status.RestartCount))
				break
			}
		}
	}
	for _, condition := range pod.Status.Conditions {
		switch {
		case condition.Type == corev1.PodScheduled && condition.Status == corev1.ConditionFalse:
			record.Blocked = workload.StuckUnschedulable
		case condition.Type == corev1.DisruptionTarget && condition.Status == corev1.ConditionTrue:
			record.Failure = workload.FailureEvicted
		}
	}
	if pod.Status.Reason == "Evicted" {
		record.Failure = workload.FailureEvicted
	}
	return record
}

// workerOf is the status of the pod's default container, else of its first.
func workerOf(pod *corev1.Pod) corev1.ContainerStatus {
	names := []string{pod.Annotations[defaultContainerAnnotation]}
	if len(pod.Spec.Containers) > 0 {
		names = append(names, pod.Spec.Containers[0].Name)
	}
	for _, name := range names {
		if at := slices.IndexFunc(pod.Status.ContainerStatuses, func(s corev1.ContainerStatus) bool { return s.Name == name }); at >= 0 {
			return pod.Status.ContainerStatuses[at]
		}
	}
	return corev1.ContainerStatus{}
}

func readWorker(record *workload.Pod, pod *corev1.Pod, worker corev1.ContainerStatus) {
	record.Restarts = int(worker.RestartCount)
	if ended := cmp.Or(worker.State.Terminated, worker.LastTerminationState.Terminated); ended != nil {
		record.Began, record.Exited = ended.StartedAt.Time, ended.FinishedAt.Time
		// A container that could not be started has the epoch for a start.
		if record.Began.Before(record.Created) {
			record.Began = record.Exited
		}
	}
	if running := worker.State.Running; running != nil {
		record.Began, record.Working = running.StartedAt.Time, true
	}
	if ended := worker.State.Terminated; ended != nil && !record.Done() {
		policy := pod.Spec.RestartPolicy
		final := policy == corev1.RestartPolicyNever || policy == corev1.RestartPolicyOnFailure && ended.ExitCode == 0
		record.Lingering = final && slices.ContainsFunc(pod.Status.ContainerStatuses, func(s corev1.ContainerStatus) bool { return s.State.Terminated == nil })
	}

	for _, status := range slices.Concat([]corev1.ContainerStatus{worker}, pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		ended := cmp.Or(status.State.Terminated, status.LastTerminationState.Terminated)
		if ended != nil && ended.Reason == "OOMKilled" {
			record.Failure = workload.FailureOutOfMemory
		} else if ended != nil && ended.ExitCode != 0 {
			record.Failure = workload.FailureExitCode
		}
		if record.Failure != "" {
			return
		}
	}
}
