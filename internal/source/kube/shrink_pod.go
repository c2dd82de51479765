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

// injectedFirst is the sidecars that admission webhooks put ahead of a pod's own containers.
var injectedFirst = []string{"linkerd-proxy", "istio-proxy", "kuma-sidecar", "consul-dataplane", "gke-gcsfuse-sidecar"}

// podFailures is the kubelet's reasons for ending a whole pod.
var podFailures = map[string]workload.FailureReason{"Evicted": workload.FailureEvicted, "DeadlineExceeded": workload.FailureDeadline}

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
	record.Failure, record.Recovered = containerFailure(pod, worker), record.Exited.IsZero() && initRecovered(pod)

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
		case record.Working && nodeLost(pod, condition):
			record.Working, record.Exited = false, condition.LastTransitionTime.Time
		}
	}
	record.Failure = cmp.Or(podFailures[pod.Status.Reason], record.Failure)
	return record
}

// nodeLost recognises the node controller's mark on the pods of a silent node, whose containers
// stay "running". A kubelet gives a reason whenever it finds a pod not ready.
func nodeLost(pod *corev1.Pod, ready corev1.PodCondition) bool {
	return ready.Type == corev1.PodReady && ready.Status == corev1.ConditionFalse && ready.Reason == "" &&
		slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
			return c.Type == corev1.ContainersReady && c.Status == corev1.ConditionTrue
		})
}

func initRecovered(pod *corev1.Pod) (recovered bool) {
	for _, status := range pod.Status.InitContainerStatuses {
		if status.RestartCount == 0 {
			continue
		}
		if ended := status.State.Terminated; !status.Ready && (ended == nil || ended.ExitCode != 0) {
			return false
		}
		recovered = true
	}
	return recovered
}

// workerOf is the status of the pod's default container, else of the first of its own.
func workerOf(pod *corev1.Pod) corev1.ContainerStatus {
	names := []string{pod.Annotations[defaultContainerAnnotation]}
	if containers := pod.Spec.Containers; len(containers) > 0 {
		own := slices.IndexFunc(containers, func(c corev1.Container) bool { return !slices.Contains(injectedFirst, c.Name) })
		names = append(names, containers[max(own, 0)].Name)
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
}

func containerFailure(pod *corev1.Pod, worker corev1.ContainerStatus) workload.FailureReason {
	for _, status := range slices.Concat([]corev1.ContainerStatus{worker}, pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		ended, before := status.State.Terminated, status.LastTerminationState.Terminated
		// The Job controller deletes a pod as its last restart begins, so the run before that one holds the cause.
		if ended == nil || pod.DeletionTimestamp != nil && before != nil && ended.ExitCode != 0 && ended.Reason != "OOMKilled" {
			ended = before
		}
		switch {
		// The kubelet makes up an exit code for a container that it has lost track of.
		case ended == nil, ended.Reason == "ContainerStatusUnknown":
		case ended.Reason == "OOMKilled":
			return workload.FailureOutOfMemory
		case ended.ExitCode != 0:
			return workload.FailureExitCode
		}
	}
	return ""
}
