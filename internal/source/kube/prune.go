package kube

import (
	"google.golang.org/protobuf/encoding/protowire"
	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// mask names the protobuf fields to keep of a message; a nil mask keeps all of it.
// The numbers are those of the API's generated.proto files, which never change.
type mask map[protowire.Number]mask

// Most of a pod or Job is its spec and managed fields, and decoding those only to drop them was most of a list's cost.
var (
	// Name, namespace, UID, resource version, creation, deletion, labels, annotations and owners.
	metadataMask = mask{1: nil, 3: nil, 5: nil, 6: nil, 8: nil, 9: nil, 11: nil, 12: nil, 13: nil}
	// Metadata, the containers' names and the restart policy, and status.
	podMask = mask{1: metadataMask, 2: {2: {1: nil}, 3: nil}, 3: nil}
	// Metadata, suspend, and status.
	jobMask = mask{1: metadataMask, 2: {10: nil}, 3: nil}
)

// apply returns the kept fields of a message. Malformed bytes are passed on for the decoder to refuse.
func (m mask) apply(message []byte) (out []byte) {
	for len(message) > 0 {
		number, kind, size := protowire.ConsumeField(message)
		if size < 0 {
			return append(out, message...)
		}
		if inner, kept := m[number]; kept && (inner == nil || kind != protowire.BytesType) {
			out = append(out, message[:size]...)
		} else if kept {
			_, _, tag := protowire.ConsumeTag(message)
			value, _ := protowire.ConsumeBytes(message[tag:])
			out = protowire.AppendBytes(append(out, message[:tag]...), inner.apply(value))
		}
		message = message[size:]
	}
	return out
}

func listOf(items mask) mask { return mask{1: nil, 2: items} }

type (
	prunedPod     struct{ corev1.Pod }
	prunedPodList struct{ corev1.PodList }
	prunedJob     struct{ batchv1.Job }
	prunedJobList struct{ batchv1.JobList }
)

func (p *prunedPod) Unmarshal(data []byte) error { return p.Pod.Unmarshal(podMask.apply(data)) }
func (p *prunedJob) Unmarshal(data []byte) error { return p.Job.Unmarshal(jobMask.apply(data)) }

func (p *prunedPodList) Unmarshal(data []byte) error {
	return p.PodList.Unmarshal(listOf(podMask).apply(data))
}

func (p *prunedJobList) Unmarshal(data []byte) error {
	return p.JobList.Unmarshal(listOf(jobMask).apply(data))
}

// unwrap gives a pruned object its usual type.
func unwrap(object any) any {
	switch object := object.(type) {
	case *prunedPod:
		return &object.Pod
	case *prunedJob:
		return &object.Job
	}
	return object
}

// newScheme knows only the kinds that are watched. The full clientset would link
// every API group, and cost more memory than all the records.
func newScheme() *runtime.Scheme {
	scheme := runtime.NewScheme()
	core, batch, apps, autoscaling := corev1.SchemeGroupVersion, batchv1.SchemeGroupVersion, appsv1.SchemeGroupVersion, autoscalingv2.SchemeGroupVersion
	scheme.AddKnownTypeWithName(core.WithKind("Pod"), &prunedPod{})
	scheme.AddKnownTypeWithName(core.WithKind("PodList"), &prunedPodList{})
	scheme.AddKnownTypeWithName(batch.WithKind("Job"), &prunedJob{})
	scheme.AddKnownTypeWithName(batch.WithKind("JobList"), &prunedJobList{})
	scheme.AddKnownTypes(core, &corev1.Event{}, &corev1.EventList{})
	scheme.AddKnownTypes(apps, &appsv1.Deployment{}, &appsv1.DeploymentList{}, &appsv1.StatefulSet{}, &appsv1.StatefulSetList{})
	scheme.AddKnownTypes(autoscaling, &autoscalingv2.HorizontalPodAutoscaler{}, &autoscalingv2.HorizontalPodAutoscalerList{})
	metav1.AddToGroupVersion(scheme, core)
	metav1.AddToGroupVersion(scheme, batch)
	metav1.AddToGroupVersion(scheme, apps)
	metav1.AddToGroupVersion(scheme, autoscaling)
	return scheme
}
