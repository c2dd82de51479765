package lab

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Fields is part of a manifest.
type Fields = map[string]any

// A Trigger is one of a workload's KEDA triggers.
type Trigger struct {
	Type              string            `json:"type"`
	Name              string            `json:"name,omitempty"`
	MetricType        string            `json:"metricType,omitempty"`
	Metadata          map[string]string `json:"metadata"`
	AuthenticationRef Fields            `json:"authenticationRef,omitempty"`
}

// A Workload is a ScaledJob, or a ScaledObject and its Deployment.
type Workload struct {
	// Kind is ScaledJob, the default, or ScaledObject.
	Kind                string
	Namespace, Name     string
	Labels, Annotations map[string]string
	// Image defaults to <Name>:v1. It is only a name: Worker says how pods behave.
	Image    string
	Worker   Worker
	Triggers []Trigger
	// Min and Max are left to KEDA's defaults when zero.
	Min, Max int
	// Spec sets further fields of the spec, and JobSpec those of a ScaledJob's jobTargetRef.
	Spec, JobSpec Fields
}

// Deploy applies a workload and its namespace. Deploying it again with a
// different Image or Worker is a rollout. A Job is not retried unless JobSpec says so.
func (l *Lab) Deploy(ctx context.Context, w Workload) error {
	if err := l.CreateNamespace(ctx, w.Namespace); err != nil {
		return err
	}
	for _, object := range w.objects() {
		manifest, err := json.Marshal(object)
		if err != nil {
			return err
		}
		if err := l.Apply(ctx, w.Namespace, string(manifest)); err != nil {
			return err
		}
	}
	return nil
}

func (w Workload) kind() string { return cmp.Or(w.Kind, "ScaledJob") }

func (w Workload) podSpec() corev1.PodSpec {
	spec := w.Worker.PodSpec(cmp.Or(w.Image, w.Name+":v1"))
	if w.kind() == "ScaledJob" {
		spec.RestartPolicy = corev1.RestartPolicyNever
	}
	return spec
}

func (w Workload) objects() []Fields {
	template := corev1.PodTemplateSpec{
		ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{"app": w.Name}},
		Spec:       w.podSpec(),
	}
	spec := Fields{"pollingInterval": int(PollingInterval / time.Second), "triggers": w.Triggers}
	if w.Min > 0 {
		spec["minReplicaCount"] = w.Min
	}
	if w.Max > 0 {
		spec["maxReplicaCount"] = w.Max
	}

	var objects []Fields
	if w.kind() == "ScaledJob" {
		job := Fields{"backoffLimit": 0, "template": template}
		maps.Copy(job, w.JobSpec)
		spec["jobTargetRef"] = job
	} else {
		spec["scaleTargetRef"] = Fields{"name": w.Name}
		spec["cooldownPeriod"] = 300 / Speedup
		objects = append(objects, Fields{
			"apiVersion": "apps/v1", "kind": "Deployment", "metadata": Fields{"name": w.Name},
			"spec": Fields{"selector": Fields{"matchLabels": template.Labels}, "template": template},
		})
	}
	maps.Copy(spec, w.Spec)
	return append(objects, Fields{
		"apiVersion": "keda.sh/v1alpha1", "kind": w.kind(), "spec": spec,
		"metadata": metav1.ObjectMeta{Name: w.Name, Labels: w.Labels, Annotations: w.Annotations},
	})
}
