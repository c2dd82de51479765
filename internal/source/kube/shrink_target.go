package kube

import (
	"cmp"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"keda-backlog-exporter/internal/manifest"
	"keda-backlog-exporter/internal/workload"
)

// scaledObjectLabel is on each HPA that KEDA makes.
const scaledObjectLabel = "scaledobject.keda.sh/name"

// targetKey names a scale target.
type targetKey struct {
	namespace string
	workload.TargetRef
}

// scalable is what is kept of a scale target.
type scalable struct {
	targetKey
	replicas int
	selector string
	revision string
}

func newScalable(kind string, object *metav1.ObjectMeta, replicas *int32, selector *metav1.LabelSelector, revision string) *scalable {
	return &scalable{
		targetKey: targetKey{object.Namespace, workload.TargetRef{APIVersion: "apps/v1", Kind: kind, Name: object.Name}},
		replicas:  int(*cmp.Or(replicas, new(int32(1)))), selector: metav1.FormatLabelSelector(selector), revision: revision,
	}
}

func shrinkDeployment(d *appsv1.Deployment) *scalable {
	return newScalable("Deployment", &d.ObjectMeta, d.Spec.Replicas, d.Spec.Selector, d.Annotations["deployment.kubernetes.io/revision"])
}

func shrinkStatefulSet(s *appsv1.StatefulSet) *scalable {
	return newScalable("StatefulSet", &s.ObjectMeta, s.Spec.Replicas, s.Spec.Selector, s.Status.UpdateRevision)
}

func shrinkAutoscaler(hpa *autoscalingv2.HorizontalPodAutoscaler) *workload.Autoscaler {
	owner := metav1.GetControllerOfNoCopy(hpa)
	if owner == nil || owner.Kind != string(workload.ScaledObject) {
		return nil
	}
	record := &workload.Autoscaler{
		Owner: workload.Key{Namespace: hpa.Namespace, Kind: workload.ScaledObject, Name: owner.Name},
		Name:  hpa.Name, Desired: int(hpa.Status.DesiredReplicas), Targets: map[int]float64{},
	}
	for _, metric := range hpa.Spec.Metrics {
		if metric.External == nil {
			continue
		}
		target := cmp.Or(metric.External.Target.AverageValue, metric.External.Target.Value)
		if index, ok := manifest.TriggerIndex(metric.External.Metric.Name); ok && target != nil {
			record.Targets[index] = target.AsApproximateFloat64()
		}
	}
	for _, condition := range hpa.Status.Conditions {
		// An HPA is disabled at zero replicas, where KEDA does the scaling.
		gate := condition.Type == autoscalingv2.AbleToScale || condition.Type == autoscalingv2.ScalingActive
		if gate && condition.Status == corev1.ConditionFalse && condition.Reason != "ScalingDisabled" {
			record.Unable = manifest.Code(condition.Reason)
		}
	}
	return record
}
