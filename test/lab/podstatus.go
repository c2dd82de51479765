package lab

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// podStatus derives a pod's phase and conditions from its containers' states, as a kubelet does.
type podStatus struct {
	corev1.PodStatus
	restartPolicy corev1.RestartPolicy
}

func newPodStatus(pod *corev1.Pod) *podStatus {
	s := &podStatus{PodStatus: corev1.PodStatus{Phase: corev1.PodPending, QOSClass: pod.Status.QOSClass}, restartPolicy: pod.Spec.RestartPolicy}
	state := waiting("ContainerCreating", "")
	if len(pod.Spec.InitContainers) > 0 {
		state = waiting("PodInitializing", "")
	}
	statuses := func(containers []corev1.Container) (all []corev1.ContainerStatus) {
		for _, c := range containers {
			all = append(all, corev1.ContainerStatus{Name: c.Name, Image: c.Image, State: state})
		}
		return all
	}
	s.InitContainerStatuses, s.ContainerStatuses = statuses(pod.Spec.InitContainers), statuses(pod.Spec.Containers)
	return s
}

func (s *podStatus) schedule() {
	s.StartTime = new(metav1.Now())
	s.HostIP, s.PodIP = "127.0.0.1", "127.0.0.1"
	s.setCondition(corev1.PodScheduled, true, "")
}

func (s *podStatus) summarize() corev1.PodStatus {
	if s.StartTime == nil {
		s.setCondition(corev1.PodScheduled, false, corev1.PodReasonUnschedulable)
		s.Conditions[0].Message = "0/1 nodes are available: 1 Insufficient memory."
		return corev1.PodStatus{Phase: corev1.PodPending, QOSClass: s.QOSClass, Conditions: s.Conditions}
	}
	for i := range s.InitContainerStatuses {
		c := &s.InitContainerStatuses[i]
		c.Ready, c.Started = succeeded(*c), new(c.State.Running != nil)
	}
	for i := range s.ContainerStatuses {
		c := &s.ContainerStatuses[i]
		c.Ready, c.Started = c.State.Running != nil, new(c.State.Running != nil)
	}
	ready := every(s.ContainerStatuses, func(c corev1.ContainerStatus) bool { return c.Ready })
	s.Phase = s.phase()
	notReady := "ContainersNotReady"
	if s.Phase == corev1.PodSucceeded {
		notReady = "PodCompleted"
	}
	s.setCondition(corev1.PodInitialized, every(s.InitContainerStatuses, succeeded), "ContainersNotInitialized")
	s.setCondition(corev1.ContainersReady, ready, notReady)
	s.setCondition(corev1.PodReady, ready, notReady)
	return s.PodStatus
}

func (s *podStatus) phase() corev1.PodPhase {
	ended := func(c corev1.ContainerStatus) bool {
		return c.State.Terminated != nil && !s.restarts(c.State.Terminated.ExitCode)
	}
	switch {
	case slices.ContainsFunc(s.InitContainerStatuses, func(c corev1.ContainerStatus) bool { return ended(c) && !succeeded(c) }):
		return corev1.PodFailed
	case every(s.ContainerStatuses, ended) && every(s.ContainerStatuses, succeeded):
		return corev1.PodSucceeded
	case every(s.ContainerStatuses, ended):
		return corev1.PodFailed
	case every(s.ContainerStatuses, func(c corev1.ContainerStatus) bool {
		return c.State.Waiting == nil || c.LastTerminationState.Terminated != nil
	}):
		return corev1.PodRunning
	default:
		return corev1.PodPending
	}
}

func (s *podStatus) restarts(exitCode int32) bool {
	return s.restartPolicy == corev1.RestartPolicyAlways || s.restartPolicy == corev1.RestartPolicyOnFailure && exitCode != 0
}

// terminate ends every container, as the deletion of the pod does.
func (s *podStatus) terminate() {
	s.restartPolicy = corev1.RestartPolicyNever
	for i := range s.ContainerStatuses {
		if c := &s.ContainerStatuses[i]; c.State.Terminated == nil {
			c.State = terminated(c.State, exitTerminated)
		}
	}
}

func (s *podStatus) setCondition(kind corev1.PodConditionType, holds bool, reasonIfNot string) {
	condition := corev1.PodCondition{Type: kind, Status: corev1.ConditionTrue, LastTransitionTime: metav1.Now()}
	if !holds {
		condition.Status, condition.Reason = corev1.ConditionFalse, reasonIfNot
	}
	i := slices.IndexFunc(s.Conditions, func(c corev1.PodCondition) bool { return c.Type == kind })
	if i < 0 {
		s.Conditions = append(s.Conditions, condition)
	} else if s.Conditions[i].Status != condition.Status {
		s.Conditions[i] = condition
	}
}

func waiting(reason, message string) corev1.ContainerState {
	return corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: reason, Message: message}}
}

func running() corev1.ContainerState {
	return corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: metav1.Now()}}
}

func terminated(before corev1.ContainerState, exitCode int32) corev1.ContainerState {
	state := &corev1.ContainerStateTerminated{ExitCode: exitCode, Reason: "Error", FinishedAt: metav1.Now()}
	if before.Running != nil {
		state.StartedAt = before.Running.StartedAt
	}
	switch exitCode {
	case 0:
		state.Reason = "Completed"
	case exitOOM:
		state.Reason = "OOMKilled"
	}
	return corev1.ContainerState{Terminated: state}
}

func succeeded(c corev1.ContainerStatus) bool {
	return c.State.Terminated != nil && c.State.Terminated.ExitCode == 0
}

func every(containers []corev1.ContainerStatus, holds func(corev1.ContainerStatus) bool) bool {
	return !slices.ContainsFunc(containers, func(c corev1.ContainerStatus) bool { return !holds(c) })
}
