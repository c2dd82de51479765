// Package kube watches a cluster for KEDA's workloads and all that they run.
// Every object is cut down to a small record as it arrives.
package kube

import (
	"context"
	"net/http"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"
	_ "k8s.io/client-go/plugin/pkg/client/auth/oidc" // As kubectl has it.
	"k8s.io/client-go/rest"

	"keda-backlog-exporter/internal/manifest"
	"keda-backlog-exporter/internal/source/poll"
	"keda-backlog-exporter/internal/workload"
)

// Cluster is a connection to an API server.
type Cluster struct {
	// Clock follows the API server's.
	Clock *Clock

	config  *rest.Config
	http    *http.Client
	typed   *rest.RESTClient
	dynamic dynamic.Interface
	inside  bool
	silence time.Duration
}

// Connect prepares the clients, and touches no network.
func Connect(access Access) (*Cluster, error) {
	config, err := access.loader().ClientConfig()
	if err != nil {
		return nil, access.explain(err)
	}
	own, err := rest.InClusterConfig()
	return connect(config, err == nil && own.Host == config.Host)
}

func connect(config *rest.Config, inside bool) (*Cluster, error) {
	config.UserAgent, config.QPS, config.Burst, config.WarningHandler = "keda-backlog-exporter", 100, 200, rest.NoWarnings{}
	c := &Cluster{Clock: newClock(), config: config, inside: inside, silence: longestSilence}
	var err error
	if c.http, err = rest.HTTPClientFor(config); err != nil {
		return nil, err
	}
	if c.dynamic, err = dynamic.NewForConfigAndClient(config, c.http); err != nil {
		return nil, err
	}

	typed := rest.CopyConfig(config)
	typed.GroupVersion, typed.APIPath = &corev1.SchemeGroupVersion, "/api"
	typed.NegotiatedSerializer = serializer.NewCodecFactory(newScheme()).WithoutConversion()
	typed.ContentType = runtime.ContentTypeProtobuf
	c.typed, err = rest.RESTClientForConfigAndClient(typed, c.http)
	return c, err
}

var (
	pods         = corev1.SchemeGroupVersion.WithResource("pods")
	events       = corev1.SchemeGroupVersion.WithResource("events")
	configMaps   = corev1.SchemeGroupVersion.WithResource("configmaps")
	jobs         = batchv1.SchemeGroupVersion.WithResource("jobs")
	deployments  = appsv1.SchemeGroupVersion.WithResource("deployments")
	statefulSets = appsv1.SchemeGroupVersion.WithResource("statefulsets")
	autoscalers  = autoscalingv2.SchemeGroupVersion.WithResource("horizontalpodautoscalers")

	kedaGroup     = schema.GroupVersion{Group: "keda.sh", Version: "v1alpha1"}
	scaledJobs    = kedaGroup.WithResource("scaledjobs")
	scaledObjects = kedaGroup.WithResource("scaledobjects")
	auths         = kedaGroup.WithResource("triggerauthentications")
	clusterAuths  = kedaGroup.WithResource("clustertriggerauthentications")
)

func (c *Cluster) request(resource schema.GroupVersionResource, namespace string) *rest.Request {
	prefix := "/apis"
	if resource.Group == "" {
		prefix = "/api"
	}
	return c.typed.Get().AbsPath(prefix, resource.Group, resource.Version).NamespaceIfScoped(namespace, namespace != "").Resource(resource.Resource)
}

func withOptions(request *rest.Request, options metav1.ListOptions) *rest.Request {
	return request.SpecificallyVersionedParams(&options, metav1.ParameterCodec, metav1.SchemeGroupVersion)
}

// list reads built-in kinds as protobuf, and KEDA's as plain maps: its Go module is too heavy to import.
func (c *Cluster) list(ctx context.Context, resource schema.GroupVersionResource, namespace string, options metav1.ListOptions) (runtime.Object, error) {
	if resource.Group == kedaGroup.Group {
		return c.dynamic.Resource(resource).Namespace(namespace).List(ctx, options)
	}
	return withOptions(c.request(resource, namespace), options).Do(ctx).Get()
}

func (c *Cluster) watch(ctx context.Context, resource schema.GroupVersionResource, namespace string, options metav1.ListOptions) (watch.Interface, error) {
	options.Watch = true
	return untilSilent(ctx, c.silence, func(ctx context.Context) (watch.Interface, error) {
		if resource.Group == kedaGroup.Group {
			return c.dynamic.Resource(resource).Namespace(namespace).Watch(ctx, options)
		}
		return withOptions(c.request(resource, namespace), options).Watch(ctx)
	})
}

// document reads any object, for the few fields that are wanted of it.
func document(ctx context.Context, request *rest.Request) (manifest.Field, error) {
	body, err := request.SetHeader("Accept", runtime.ContentTypeJSON).DoRaw(ctx)
	if err != nil {
		return manifest.Field{}, err
	}
	var object map[string]any
	err = utiljson.Unmarshal(body, &object)
	return manifest.Field{Value: object}, err
}

// statusOf names the reason for an error, whose own text may quote anything.
func statusOf(err error) workload.Reason {
	if status, ok := err.(apierrors.APIStatus); ok {
		err = poll.FailHTTP(int(status.Status().Code))
	}
	return poll.StatusOf(err)
}
