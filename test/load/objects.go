package load

import (
	"context"
	"fmt"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"keda-backlog-exporter/test/lab"
)

const (
	envVars        = 15
	scaledJobLabel = "scaledjob.keda.sh/name"
	image          = "workers/queue-worker:v1.42.0"
)

func asFields(template corev1.PodTemplateSpec) (lab.Fields, error) {
	return runtime.DefaultUnstructuredConverter.ToUnstructured(&template)
}

func podTemplate(workload string) corev1.PodTemplateSpec {
	container := corev1.Container{
		Name: "worker", Image: image, Args: []string{"consume", "--once"},
		Resources: corev1.ResourceRequirements{Requests: corev1.ResourceList{"cpu": resource.MustParse("250m"), "memory": resource.MustParse("256Mi")}},
	}
	for i := range envVars {
		container.Env = append(container.Env, corev1.EnvVar{Name: fmt.Sprintf("WORKER_SETTING_%02d", i), Value: fmt.Sprintf("a-value-of-ordinary-length-%02d", i)})
	}
	return corev1.PodTemplateSpec{
		ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{scaledJobLabel: workload}},
		Spec:       corev1.PodSpec{RestartPolicy: corev1.RestartPolicyNever, Containers: []corev1.Container{container}},
	}
}

func controlledBy(apiVersion, kind, name string, uid types.UID) []metav1.OwnerReference {
	return []metav1.OwnerReference{{APIVersion: apiVersion, Kind: kind, Name: name, UID: uid, Controller: new(true), BlockOwnerDeletion: new(true)}}
}

// run is a Job and its pod.
type run struct {
	job *batchv1.Job
	pod *corev1.Pod
}

func (l *Load) labelAsKEDA(job *batchv1.Job, i int) {
	job.Namespace, job.OwnerReferences = Namespace(i), controlledBy("keda.sh/v1alpha1", "ScaledJob", Name(i), l.uids[i])
	job.Annotations = map[string]string{"scaledjob.keda.sh/generation": "1"}
	job.Labels = map[string]string{
		scaledJobLabel: Name(i), "app.kubernetes.io/name": Name(i), "app.kubernetes.io/part-of": Name(i),
		"app.kubernetes.io/managed-by": "keda-operator", "app.kubernetes.io/version": lab.KEDAVersion,
	}
}

// startRun makes the writes that KEDA, the Job controller and a kubelet make to start a Job of workload i.
func (l *Load) startRun(ctx context.Context, i int, name string) (r run, err error) {
	jobs, pods := l.lab.Client.BatchV1().Jobs(Namespace(i)), l.lab.Client.CoreV1().Pods(Namespace(i))
	r.job = &batchv1.Job{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: batchv1.JobSpec{BackoffLimit: new(int32(0)), Template: podTemplate(Name(i))}}
	l.labelAsKEDA(r.job, i)
	if r.job, err = jobs.Create(ctx, r.job, metav1.CreateOptions{}); err != nil {
		return r, err
	}
	r.pod = &corev1.Pod{ObjectMeta: r.job.Spec.Template.ObjectMeta, Spec: r.job.Spec.Template.Spec}
	r.pod.Name, r.pod.OwnerReferences, r.pod.Spec.NodeName = name+"-pod", controlledBy("batch/v1", "Job", name, r.job.UID), "node-1"
	if r.pod, err = pods.Create(ctx, r.pod, metav1.CreateOptions{}); err != nil {
		return r, err
	}

	now := metav1.Now()
	r.pod.Status.Phase, r.pod.Status.StartTime = corev1.PodRunning, &now
	for _, condition := range []corev1.PodConditionType{corev1.PodScheduled, corev1.PodReadyToStartContainers, corev1.PodInitialized, corev1.ContainersReady, corev1.PodReady} {
		r.pod.Status.Conditions = append(r.pod.Status.Conditions, corev1.PodCondition{Type: condition, Status: corev1.ConditionTrue, LastTransitionTime: now})
	}
	r.pod.Status.ContainerStatuses = []corev1.ContainerStatus{{
		Name: "worker", Image: image, Ready: true, ImageID: fmt.Sprintf("%s@sha256:%064d", image, 0), ContainerID: fmt.Sprintf("containerd://%064d", 0),
		State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: now}},
	}}
	if r.pod, err = pods.UpdateStatus(ctx, r.pod, metav1.UpdateOptions{}); err != nil {
		return r, err
	}
	r.job.Status = batchv1.JobStatus{StartTime: &now, Active: 1, Ready: new(int32(1))}
	r.job, err = jobs.UpdateStatus(ctx, r.job, metav1.UpdateOptions{})
	return r, err
}

func (l *Load) finishRun(ctx context.Context, r run) (done run, err error) {
	job, pod, now := r.job.DeepCopy(), r.pod.DeepCopy(), metav1.Now()
	pod.Status.Phase = corev1.PodSucceeded
	worker := &pod.Status.ContainerStatuses[0]
	worker.Ready, worker.State = false, corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{Reason: "Completed", StartedAt: *pod.Status.StartTime, FinishedAt: now}}
	if done.pod, err = l.lab.Client.CoreV1().Pods(pod.Namespace).UpdateStatus(ctx, pod, metav1.UpdateOptions{}); err != nil {
		return done, err
	}
	job.Status = batchv1.JobStatus{StartTime: job.Status.StartTime, CompletionTime: &now, Succeeded: 1, Ready: new(int32(0))}
	for _, condition := range []batchv1.JobConditionType{batchv1.JobSuccessCriteriaMet, batchv1.JobComplete} {
		job.Status.Conditions = append(job.Status.Conditions, batchv1.JobCondition{
			Type: condition, Status: corev1.ConditionTrue, Reason: batchv1.JobReasonCompletionsReached, LastProbeTime: now, LastTransitionTime: now,
		})
	}
	done.job, err = l.lab.Client.BatchV1().Jobs(job.Namespace).UpdateStatus(ctx, job, metav1.UpdateOptions{})
	return done, err
}

func (l *Load) deleteRun(ctx context.Context, r run) error {
	options := metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationBackground), GracePeriodSeconds: new(int64(0))}
	if err := l.lab.Client.BatchV1().Jobs(r.job.Namespace).Delete(ctx, r.job.Name, options); err != nil {
		return err
	}
	return l.lab.Client.CoreV1().Pods(r.pod.Namespace).Delete(ctx, r.pod.Name, options)
}
