package lab

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// The kubelet's restart delays, in lab time.
const (
	firstBackoff = 10 * time.Second / Speedup
	lastBackoff  = 5 * time.Minute / Speedup
)

// A podRun is the life of one pod on the stand-in node.
type podRun struct {
	node *StandInNode
	// life bounds API calls, which go on after the pod is told to stop.
	life   context.Context
	pod    *corev1.Pod
	status *podStatus
}

// play runs the pod. Its context ends when the pod is deleted.
func (r *podRun) play(ctx context.Context) {
	worker, err := workerOf(r.pod)
	if err != nil {
		r.complain(err)
		return
	}
	queue, err := r.node.queue(worker.Queue)
	if err != nil {
		r.complain(err)
		return
	}
	if worker.Mode == Unschedulable || worker.ScheduleAfter > 0 {
		r.publish()
		if worker.Mode == Unschedulable || !Sleep(ctx, worker.ScheduleAfter) {
			return
		}
	}
	pods := r.node.client.CoreV1().Pods(r.pod.Namespace)
	r.call(func() error {
		return pods.Bind(r.life, &corev1.Binding{
			ObjectMeta: metav1.ObjectMeta{Name: r.pod.Name, UID: r.pod.UID},
			Target:     corev1.ObjectReference{Kind: "Node", Name: nodeName},
		}, metav1.CreateOptions{})
	})
	r.status.schedule()

	if r.initialize(ctx, worker.Init) {
		for i := range r.status.ContainerStatuses[1:] {
			r.status.ContainerStatuses[i+1].State = running()
		}
		r.runContainer(ctx, &r.status.ContainerStatuses[0], worker, queue)
	}

	<-ctx.Done()
	if worker.WillNotTerminate {
		return
	}
	if r.status.Phase != corev1.PodSucceeded && r.status.Phase != corev1.PodFailed {
		r.status.terminate()
		r.publish()
	}
	r.call(func() error {
		return pods.Delete(r.life, r.pod.Name, metav1.DeleteOptions{GracePeriodSeconds: new(int64(0)), Preconditions: &metav1.Preconditions{UID: &r.pod.UID}})
	})
}

// initialize reports whether the init containers succeeded.
func (r *podRun) initialize(ctx context.Context, fault Mode) bool {
	for i := range r.status.InitContainerStatuses {
		c := &r.status.InitContainerStatuses[i]
		if fault != Idle && fault != Succeed {
			r.runContainer(ctx, c, Worker{Mode: fault}, bottomless{})
			return false
		}
		c.State = terminated(running(), 0)
	}
	return true
}

// runContainer returns once the container has ended for good or cannot start, or the pod is deleted.
func (r *podRun) runContainer(ctx context.Context, c *corev1.ContainerStatus, worker Worker, queue Queue) {
	set := func(state corev1.ContainerState) {
		c.State = state
		r.publish()
	}
	switch worker.Mode {
	case NeverStart:
		r.publish()
		return
	case ConfigError:
		set(waiting("CreateContainerConfigError", `secret "credentials" not found`))
		return
	case Unpullable:
		set(waiting("ErrImagePull", fmt.Sprintf("failed to pull image %q: not found", c.Image)))
		if Sleep(ctx, firstBackoff) {
			set(waiting("ImagePullBackOff", fmt.Sprintf("Back-off pulling image %q", c.Image)))
		}
		return
	}
	for backoff := firstBackoff; ; backoff = min(2*backoff, lastBackoff) {
		set(running())
		exitCode := worker.work(ctx, queue)
		if ctx.Err() != nil {
			return
		}
		set(terminated(c.State, exitCode))
		if !r.status.restarts(exitCode) {
			return
		}
		c.LastTerminationState = c.State
		set(waiting("CrashLoopBackOff", fmt.Sprintf("back-off %s restarting failed container=%s", backoff, c.Name)))
		if !Sleep(ctx, backoff) {
			return
		}
		c.RestartCount++
	}
}

// publish patches the status alone: an update would undo the Job controller's change of finalizers.
func (r *podRun) publish() {
	patch, err := json.Marshal([]Fields{
		{"op": "replace", "path": "/metadata/uid", "value": r.pod.UID},
		{"op": "replace", "path": "/status", "value": r.status.summarize()},
	})
	if err != nil {
		r.complain(err)
		return
	}
	r.call(func() error {
		_, err := r.node.client.CoreV1().Pods(r.pod.Namespace).Patch(r.life, r.pod.Name, types.JSONPatchType, patch, metav1.PatchOptions{}, "status")
		return err
	})
}

// call retries through an outage of the API server, and gives up on a pod that is gone.
func (r *podRun) call(request func() error) {
	for {
		err := request()
		if apierrors.IsInvalid(err) {
			r.complain(err)
			return
		}
		if err == nil || apierrors.IsNotFound(err) || apierrors.IsConflict(err) || !Sleep(r.life, time.Second) {
			return
		}
	}
}

func (r *podRun) complain(err error) {
	fmt.Fprintf(os.Stderr, "lab: pod %s/%s: %v\n", r.pod.Namespace, r.pod.Name, err)
}
