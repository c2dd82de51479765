package kube

import (
	"reflect"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/randfill"
)

// filler fills every field, so that a record which comes to need a pruned one fails the test.
func filler(seed int64) *randfill.Filler {
	return randfill.NewWithSeed(seed).NilChance(0).NumElements(1, 2).MaxDepth(8).Funcs(
		func(at *metav1.Time, c randfill.Continue) { *at = metav1.NewTime(time.Unix(c.Int63n(1<<31), 0)) },
		func(owner *metav1.OwnerReference, c randfill.Continue) {
			c.FillNoCustom(owner)
			owner.Controller, owner.Kind = new(true), []string{"Job", "ScaledJob"}[c.Intn(2)]
		},
	)
}

func reencode(t *testing.T, from interface{ Marshal() ([]byte, error) }, into ...interface{ Unmarshal([]byte) error }) {
	t.Helper()
	data, err := from.Marshal()
	if err != nil {
		t.Fatal(err)
	}
	for _, target := range into {
		if err := target.Unmarshal(data); err != nil {
			t.Fatal(err)
		}
	}
}

func TestPruningChangesNoRecord(t *testing.T) {
	for seed := range int64(50) {
		var pod, wholePod corev1.Pod
		var job, wholeJob batchv1.Job
		filler(seed).Fill(&pod)
		filler(seed).Fill(&job)
		pod.Spec.RestartPolicy, pod.Status.ContainerStatuses[0].Name = corev1.RestartPolicyNever, pod.Spec.Containers[0].Name

		var slimPod prunedPod
		var slimPods prunedPodList
		reencode(t, &pod, &wholePod, &slimPod)
		reencode(t, &corev1.PodList{ListMeta: metav1.ListMeta{Continue: "more"}, Items: []corev1.Pod{pod}}, &slimPods)
		if want, got := shrinkJobPod(&wholePod), shrinkJobPod(&slimPod.Pod); !reflect.DeepEqual(got, want) {
			t.Fatalf("seed %d: the pruned pod gives %+v, want %+v", seed, got, want)
		}
		if !reflect.DeepEqual(slimPods.Items[0], slimPod.Pod) || slimPods.Continue != "more" || slimPod.ManagedFields != nil || slimPod.Spec.Containers[0].Env != nil {
			t.Fatalf("seed %d: the list is not pruned as the pod is", seed)
		}

		var slimJob prunedJob
		reencode(t, &job, &wholeJob, &slimJob)
		if want, got := shrinkJob(&wholeJob), shrinkJob(&slimJob.Job); !reflect.DeepEqual(got, want) {
			t.Fatalf("seed %d: the pruned Job gives %+v, want %+v", seed, got, want)
		}
	}
}

func FuzzPruningOnlyShortens(f *testing.F) {
	seed, _ := (&corev1.Pod{Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "worker", Image: "image"}}}}).Marshal()
	f.Add(seed)
	f.Add([]byte{0x12, 0xff})
	f.Fuzz(func(t *testing.T, data []byte) {
		if pruned := podMask.apply(data); len(pruned) > len(data) {
			t.Fatalf("%d bytes became %d", len(data), len(pruned))
		}
	})
}
