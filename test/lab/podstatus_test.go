package lab

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
)

// The phases are those of the pod lifecycle. KEDA tells pending from running Jobs by them.
func TestPodPhaseFollowsTheContainers(t *testing.T) {
	exited := func(code int32) corev1.ContainerStatus {
		return corev1.ContainerStatus{State: terminated(running(), code)}
	}
	alive := corev1.ContainerStatus{State: running()}
	unpullable := corev1.ContainerStatus{State: waiting("ImagePullBackOff", "")}
	crashing := corev1.ContainerStatus{State: waiting("CrashLoopBackOff", ""), LastTerminationState: exited(1).State}
	type all = []corev1.ContainerStatus
	for name, test := range map[string]struct {
		policy           corev1.RestartPolicy
		init, containers all
		want             corev1.PodPhase
	}{
		"success":                  {corev1.RestartPolicyOnFailure, all{exited(0)}, all{exited(0)}, corev1.PodSucceeded},
		"failure":                  {corev1.RestartPolicyNever, nil, all{exited(1)}, corev1.PodFailed},
		"failure before a restart": {corev1.RestartPolicyOnFailure, nil, all{exited(1)}, corev1.PodRunning},
		"sidecar left running":     {corev1.RestartPolicyNever, nil, all{exited(0), alive}, corev1.PodRunning},
		"one image missing":        {corev1.RestartPolicyNever, nil, all{unpullable, alive}, corev1.PodPending},
		"crash loop":               {corev1.RestartPolicyAlways, nil, all{crashing}, corev1.PodRunning},
		"init failure":             {corev1.RestartPolicyNever, all{exited(1)}, all{{State: waiting("PodInitializing", "")}}, corev1.PodFailed},
		"init crash loop":          {corev1.RestartPolicyAlways, all{crashing}, all{{State: waiting("PodInitializing", "")}}, corev1.PodPending},
	} {
		status := podStatus{corev1.PodStatus{InitContainerStatuses: test.init, ContainerStatuses: test.containers}, test.policy}
		if got := status.phase(); got != test.want {
			t.Errorf("%s: the phase is %s, want %s", name, got, test.want)
		}
	}
}
