package lab

import (
	"context"
	"fmt"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	coreinformers "k8s.io/client-go/informers/core/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
)

const nodeName = "stand-in"

// A StandInNode plays scheduler, kubelet and worker for every pod that has no node.
type StandInNode struct {
	client kubernetes.Interface
	queues sync.Map
	// pods is touched only by the informer's handlers, which run one at a time.
	pods map[types.UID]context.CancelFunc
}

// AddQueue lets workers name a queue. SQS queues are added as they are created.
func (n *StandInNode) AddQueue(name string, queue Queue) { n.queues.Store(name, queue) }

func (n *StandInNode) queue(name string) (Queue, error) {
	if name == "" {
		return bottomless{}, nil
	}
	queue, ok := n.queues.Load(name)
	if !ok {
		return nil, fmt.Errorf("the lab has no queue %q", name)
	}
	return queue.(Queue), nil
}

func (l *Lab) startNode(ctx context.Context) error {
	n := &StandInNode{client: l.Client, pods: map[types.UID]context.CancelFunc{}}
	informer := coreinformers.NewPodInformer(l.Client, corev1.NamespaceAll, 0, cache.Indexers{})
	_, err := informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc:    func(object any) { n.observe(l.life, object.(*corev1.Pod)) },
		UpdateFunc: func(_, object any) { n.observe(l.life, object.(*corev1.Pod)) },
		DeleteFunc: n.forget,
	})
	if err != nil {
		return err
	}
	go informer.RunWithContext(l.life)
	cache.WaitForCacheSync(ctx.Done(), informer.HasSynced)
	l.Node = n
	return ctx.Err()
}

func (n *StandInNode) observe(life context.Context, pod *corev1.Pod) {
	terminate, known := n.pods[pod.UID]
	switch {
	case known && pod.DeletionTimestamp != nil:
		terminate()
	case !known && pod.Spec.NodeName == "" && pod.DeletionTimestamp == nil:
		var untilDeleted context.Context
		untilDeleted, n.pods[pod.UID] = context.WithCancel(life)
		run := &podRun{node: n, life: life, pod: pod, status: newPodStatus(pod)}
		go run.play(untilDeleted)
	}
}

func (n *StandInNode) forget(object any) {
	if tombstone, ok := object.(cache.DeletedFinalStateUnknown); ok {
		object = tombstone.Obj
	}
	uid := object.(*corev1.Pod).UID
	if terminate, known := n.pods[uid]; known {
		terminate()
		delete(n.pods, uid)
	}
}
