package lab

import (
	"context"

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

// CreateJobs creates Jobs that KEDA takes for those of a ScaledJob's first generation.
// The owner may be nil, since KEDA goes by the label.
func (l *Lab) CreateJobs(ctx context.Context, w Workload, count int, owner *metav1.OwnerReference) error {
	labels := map[string]string{"scaledjob.keda.sh/name": w.Name, "app.kubernetes.io/managed-by": "keda-operator"}
	job := &batchv1.Job{
		ObjectMeta: metav1.ObjectMeta{GenerateName: w.Name + "-", Labels: labels, Annotations: map[string]string{"scaledjob.keda.sh/generation": "1"}},
		Spec: batchv1.JobSpec{
			BackoffLimit: new(int32(0)),
			Template:     corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: labels}, Spec: w.podSpec()},
		},
	}
	if owner != nil {
		job.OwnerReferences = []metav1.OwnerReference{*owner}
	}
	for range count {
		if _, err := l.Client.BatchV1().Jobs(w.Namespace).Create(ctx, job, metav1.CreateOptions{}); err != nil {
			return err
		}
	}
	return nil
}
