// Package load fills a lab's API server with many workloads, and stands in for
// KEDA's metrics and for SQS, whose real counterparts cannot carry that many here.
package load

import (
	"context"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"keda-backlog-exporter/test/lab"
)

// Namespaces is how many namespaces the workloads are dealt over.
const Namespaces = 20

// A Shape is the size of a load.
type Shape struct {
	Name       string
	ScaledJobs int
	// Jobs are dealt over the ScaledJobs. Each has a pod, and every other one has finished.
	Jobs int
	// UnrelatedPods belong to nothing. With any, there is also a ScaledObject, so that they are watched.
	UnrelatedPods int
	// BrokerDelay is how long SQS takes to answer.
	BrokerDelay time.Duration
}

// A Load is a Shape on a lab.
type Load struct {
	Shape
	lab  *lab.Lab
	uids []types.UID
	sqs  *fakeSQS
	keda string
}

// Namespace gives workload i's namespace.
func Namespace(i int) string { return fmt.Sprintf("team-%02d", i%Namespaces) }

// Name gives workload i's name, which is also its queue's.
func Name(i int) string { return fmt.Sprintf("worker-%04d", i) }

// Start loads a lab that has KEDA's CRDs and no controllers.
func Start(ctx context.Context, l *lab.Lab, shape Shape) (*Load, error) {
	load := &Load{Shape: shape, lab: l, uids: make([]types.UID, shape.ScaledJobs), sqs: &fakeSQS{addr: lab.FreeAddr(), Shape: shape}, keda: lab.FreeAddr()}
	for i := range Namespaces {
		if err := l.CreateNamespace(ctx, Namespace(i)); err != nil {
			return nil, err
		}
	}
	var group errgroup.Group
	group.SetLimit(8)
	group.Go(func() error { return l.Serve(load.sqs.addr, load.sqs) })
	group.Go(func() error { return l.Serve(load.keda, fakeKEDA{shape}) })
	for i := range shape.ScaledJobs {
		group.Go(func() error { return load.createScaledJob(ctx, i) })
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	return load, load.cloneObjects(ctx)
}

// Args points an exporter at the stand-ins.
func (l *Load) Args() []string { return []string{"--keda.metrics-url=http://" + l.keda + "/metrics"} }

// Env is the environment that goes with Args.
func (l *Load) Env() []string { return []string{"AWS_ENDPOINT_URL=http://" + l.sqs.addr} }

// BrokerCalls is how many calls SQS has answered.
func (l *Load) BrokerCalls() int64 { return l.sqs.calls.Load() }

func (l *Load) createScaledJob(ctx context.Context, i int) error {
	template, err := asFields(podTemplate(Name(i)))
	if err != nil {
		return err
	}
	object := &unstructured.Unstructured{Object: lab.Fields{
		"apiVersion": "keda.sh/v1alpha1", "kind": "ScaledJob",
		"metadata": lab.Fields{
			"name": Name(i), "labels": lab.Fields{"shard": fmt.Sprint(i / Namespaces % 2)},
			// The standing Jobs never end, and must not turn overrun in mid-measurement.
			"annotations": lab.Fields{"keda-backlog/expected-duration": "24h"},
		},
		"spec": lab.Fields{
			"maxReplicaCount": int64(max(2*l.Jobs/l.ScaledJobs, 10)), "rollout": lab.Fields{"strategy": "gradual"},
			"jobTargetRef": lab.Fields{"backoffLimit": int64(0), "activeDeadlineSeconds": int64(86400), "template": template},
			"triggers": []any{lab.Fields{"type": "aws-sqs-queue", "metadata": lab.Fields{
				"queueURL": "https://sqs.us-east-1.amazonaws.com/" + lab.Account + "/" + Name(i), "awsRegion": lab.Region, "queueLength": "1",
			}}},
		},
	}}
	created, err := l.lab.Dynamic.Resource(lab.ScaledJobs).Namespace(Namespace(i)).Create(ctx, object, metav1.CreateOptions{})
	if err != nil {
		return err
	}
	l.uids[i] = created.GetUID()
	return l.reportPoll(ctx, i)
}

// reportPoll writes the status that KEDA writes at each poll.
func (l *Load) reportPoll(ctx context.Context, i int) error {
	active := `"status":"True","reason":"ScalerActive"`
	if l.Jobs == 0 {
		active = `"status":"False","reason":"ScalerNotActive"`
	}
	patch := fmt.Sprintf(`{"status":{"lastActiveTime":%q,"conditions":[{"type":"Ready","status":"True","reason":"ScaledJobReady"},{"type":"Active",%s}]}}`,
		time.Now().UTC().Format(time.RFC3339), active)
	_, err := l.lab.Dynamic.Resource(lab.ScaledJobs).Namespace(Namespace(i)).Patch(ctx, Name(i), types.MergePatchType, []byte(patch), metav1.PatchOptions{}, "status")
	return err
}
