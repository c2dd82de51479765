package load

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"

	"strings"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/client-go/kubernetes/scheme"

	"keda-backlog-exporter/test/lab"
)

// cloneObjects takes one Job and pod through the API server, so that they have its
// defaults and managed fields, and stores copies of them straight in etcd, which
// takes seconds where the API server would take many minutes.
func (l *Load) cloneObjects(ctx context.Context) error {
	running, err := l.startRun(ctx, 0, "original")
	if err != nil {
		return err
	}
	finished, err := l.finishRun(ctx, running)
	if err != nil {
		return err
	}
	if err := l.deleteRun(ctx, finished); err != nil {
		return err
	}

	store := &etcdWriter{codec: scheme.Codecs.EncoderForVersion(protobuf.NewSerializer(scheme.Scheme, scheme.Scheme), groups)}
	for _, arg := range l.lab.Etcd.Args {
		if address, found := strings.CutPrefix(arg, "--advertise-client-urls="); found {
			store.url = address
		}
	}
	for n := range l.Jobs {
		i, original := n%l.ScaledJobs, []run{running, finished}[n/l.ScaledJobs%2]
		job, pod := original.job.DeepCopy(), original.pod.DeepCopy()
		job.Name, job.UID = fmt.Sprintf("%s-%05d", Name(i), n), uuid.NewUUID()
		l.labelAsKEDA(job, i)
		pod.Namespace, pod.Name, pod.UID = job.Namespace, job.Name+"-x7k2p", uuid.NewUUID()
		pod.Labels[scaledJobLabel], pod.OwnerReferences = Name(i), controlledBy("batch/v1", "Job", job.Name, job.UID)
		store.put(ctx, "jobs", job)
		store.put(ctx, "pods", pod)
	}
	for n := range l.UnrelatedPods {
		pod := running.pod.DeepCopy()
		pod.Namespace, pod.Name, pod.UID = Namespace(n), fmt.Sprintf("web-%05d", n), uuid.NewUUID()
		pod.Labels, pod.OwnerReferences = map[string]string{"app": "web"}, nil
		store.put(ctx, "pods", pod)
	}
	if store.flush(ctx); store.err != nil || l.UnrelatedPods == 0 {
		return store.err
	}
	cron := lab.Trigger{Type: "cron", Metadata: map[string]string{"timezone": "UTC", "start": "0 8 * * *", "end": "0 9 * * *", "desiredReplicas": "1"}}
	return l.lab.Deploy(ctx, lab.Workload{Kind: "ScaledObject", Namespace: Namespace(0), Name: "replicas", Triggers: []lab.Trigger{cron}})
}

var groups = schema.GroupVersions{corev1.SchemeGroupVersion, batchv1.SchemeGroupVersion}

// etcdWriter batches writes to etcd's JSON gateway, and keeps the first error.
type etcdWriter struct {
	url     string
	codec   runtime.Encoder
	pending []lab.Fields
	err     error
}

func (w *etcdWriter) put(ctx context.Context, resource string, object interface {
	runtime.Object
	metav1.Object
},
) {
	object.SetResourceVersion("")
	value, err := runtime.Encode(w.codec, object)
	w.err = cmp.Or(w.err, err)
	key := fmt.Appendf(nil, "/registry/%s/%s/%s", resource, object.GetNamespace(), object.GetName())
	const mostInOneTransaction = 128
	if w.pending = append(w.pending, lab.Fields{"requestPut": lab.Fields{"key": key, "value": value}}); len(w.pending) == mostInOneTransaction {
		w.flush(ctx)
	}
}

func (w *etcdWriter) flush(ctx context.Context) {
	if w.err == nil && len(w.pending) > 0 {
		w.err = w.commit(ctx)
	}
	w.pending = nil
}

func (w *etcdWriter) commit(ctx context.Context) error {
	body, err := json.Marshal(lab.Fields{"success": w.pending})
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, w.url+"/v3/kv/txn", bytes.NewReader(body))
	if err != nil {
		return err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("etcd answered %s", response.Status)
	}
	return nil
}
