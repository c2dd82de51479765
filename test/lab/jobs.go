package lab

import (
	"context"
	"strconv"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// JobOutcome is "succeeded", "failed" or "unfinished".
func JobOutcome(job *batchv1.Job) string {
	for _, condition := range job.Status.Conditions {
		switch {
		case condition.Status != corev1.ConditionTrue:
		case condition.Type == batchv1.JobComplete:
			return "succeeded"
		case condition.Type == batchv1.JobFailed:
			return "failed"
		}
	}
	return "unfinished"
}

// CountJobs counts the Jobs that exist in a namespace, by JobOutcome.
func (l *Lab) CountJobs(ctx context.Context, namespace string) (map[string]int, error) {
	jobs, err := l.Client.BatchV1().Jobs(namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	outcomes := map[string]int{}
	for i := range jobs.Items {
		outcomes[JobOutcome(&jobs.Items[i])]++
	}
	return outcomes, nil
}

// CreateJobs gives a deployed ScaledJob further Jobs, as KEDA would make them.
// Wait for KEDA's first poll: it rewrites a new ScaledJob, and then deletes the Jobs of the generation before.
func (l *Lab) CreateJobs(ctx context.Context, w Workload, count int) error {
	owner, err := l.Dynamic.Resource(ScaledJobs).Namespace(w.Namespace).Get(ctx, w.Name, metav1.GetOptions{})
	if err != nil {
		return err
	}
	labels := map[string]string{"scaledjob.keda.sh/name": w.Name, "app.kubernetes.io/managed-by": "keda-operator"}
	job := &batchv1.Job{
		ObjectMeta: metav1.ObjectMeta{
			GenerateName: w.Name + "-", Labels: labels,
			Annotations:     map[string]string{"scaledjob.keda.sh/generation": strconv.FormatInt(owner.GetGeneration(), 10)},
			OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(owner, owner.GroupVersionKind())},
		},
		Spec: batchv1.JobSpec{
			BackoffLimit: new(int32(0)),
			Template:     corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: labels}, Spec: w.podSpec()},
		},
	}
	for range count {
		if _, err := l.Client.BatchV1().Jobs(w.Namespace).Create(ctx, job, metav1.CreateOptions{}); err != nil {
			return err
		}
	}
	return nil
}
