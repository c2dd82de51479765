package lab

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// KEDANamespace holds the operator's pods and the adapter's Service.
const KEDANamespace = "keda"

// OperatorOptions configure a KEDA operator.
type OperatorOptions struct {
	// LeaderElect must be set on every operator of a lab that has several.
	// A leader that loses the API server exits, as in a cluster.
	LeaderElect bool
	// MetricsOff turns /metrics off, as KEDA's Helm chart does by default.
	MetricsOff bool
	Args       []string
	Env        []string
}

// An Operator is a real KEDA operator, and a Pod object that points at it.
type Operator struct {
	*Process
	PodName    string
	MetricsURL string
	grpcAddr   string
}

// InstallCRDs applies KEDA's CRDs and waits until they are served.
func (l *Lab) InstallCRDs(ctx context.Context) error {
	keda, err := ModuleDir(ctx, "keda", kedaModule)
	if err != nil {
		return err
	}
	files, err := filepath.Glob(filepath.Join(keda, "config", "crd", "bases", "*.yaml"))
	if err != nil {
		return err
	}
	for _, file := range files {
		manifest, err := os.ReadFile(file)
		if err != nil {
			return err
		}
		if err := l.Apply(ctx, "", string(manifest)); err != nil {
			return err
		}
	}
	return Wait(ctx, startTimeout, func() error {
		l.mapper.Reset()
		for _, file := range files {
			group, resource, _ := strings.Cut(strings.TrimSuffix(filepath.Base(file), ".yaml"), "_")
			if _, err := l.mapper.KindFor(schema.GroupVersionResource{Group: group, Resource: resource}); err != nil {
				return err
			}
		}
		return nil
	})
}

// StartOperator starts a further operator. The adapter talks only to the lab's first.
func (l *Lab) StartOperator(ctx context.Context, options OperatorOptions) (*Operator, error) {
	metricsPort, probeAddr := FreePort(), FreeAddr()
	o := &Operator{
		PodName:    l.uniqueName("keda-operator-pod"),
		MetricsURL: "http://" + Loopback(metricsPort) + "/metrics",
		grpcAddr:   FreeAddr(),
	}
	o.Process = &Process{
		Name: "keda-operator",
		Args: append([]string{
			"--cert-dir=" + certDir, "--zap-log-level=error", "--kube-api-qps=500", "--kube-api-burst=1000",
			"--metrics-bind-address=" + Loopback(metricsPort),
			"--health-probe-bind-address=" + probeAddr,
			"--metrics-service-bind-address=" + o.grpcAddr,
			"--enable-prometheus-metrics=" + strconv.FormatBool(!options.MetricsOff),
			"--leader-elect=" + strconv.FormatBool(options.LeaderElect),
		}, options.Args...),
		Env:   append(kedaEnv(), options.Env...),
		Ready: ReadyHTTP("http://" + probeAddr + "/readyz"),
	}
	if err := l.CreateNamespace(ctx, KEDANamespace); err != nil {
		return nil, err
	}
	if err := l.Run(ctx, o.Process); err != nil {
		return nil, err
	}

	container := corev1.Container{Name: "keda-operator", Image: "keda:" + KEDAVersion, Args: o.Args}
	if !options.MetricsOff {
		container.Ports = []corev1.ContainerPort{{Name: "metrics", ContainerPort: int32(metricsPort)}}
	}
	pods := l.Client.CoreV1().Pods(KEDANamespace)
	pod, err := pods.Create(ctx, &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: o.PodName, Labels: map[string]string{"app": "keda-operator"}},
		// No node will confirm a deletion, so it must be immediate.
		Spec: corev1.PodSpec{NodeName: "control-plane", TerminationGracePeriodSeconds: new(int64(0)), Containers: []corev1.Container{container}},
	}, metav1.CreateOptions{})
	if err != nil {
		return nil, err
	}
	status := newPodStatus(pod)
	status.schedule()
	status.ContainerStatuses[0].State = running()
	pod.Status = status.summarize()
	_, err = pods.UpdateStatus(ctx, pod, metav1.UpdateOptions{})
	return o, err
}

func kedaEnv() []string {
	return []string{
		"POD_NAMESPACE=" + KEDANamespace, "KEDA_CLUSTER_OBJECT_NAMESPACE=" + KEDANamespace, "WATCH_NAMESPACE=",
		// Its own key lets an interceptor tell KEDA's requests from the exporter's.
		"AWS_ACCESS_KEY_ID=" + KEDAAccessKey,
	}
}

const adapterService = `
apiVersion: v1
kind: Service
metadata: {name: keda-metrics-apiserver}
spec: {type: ExternalName, externalName: localhost}
---
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata: {name: v1beta1.external.metrics.k8s.io}
spec:
  group: external.metrics.k8s.io
  version: v1beta1
  groupPriorityMinimum: 100
  versionPriority: 100
  insecureSkipTLSVerify: true
  service: {namespace: %s, name: keda-metrics-apiserver, port: %d}
`

func (l *Lab) startAdapter(ctx context.Context) error {
	port := FreePort()
	l.Adapter = &Process{
		Name: "keda-adapter",
		Args: []string{
			"--bind-address=127.0.0.1", "--secure-port=" + strconv.Itoa(port), "--port=" + strconv.Itoa(FreePort()),
			"--cert-dir=" + certDir, "--tls-cert-file=" + certFile, "--tls-private-key-file=" + keyFile,
			"--authentication-kubeconfig=" + l.Kubeconfig, "--authorization-kubeconfig=" + l.Kubeconfig, "--lister-kubeconfig=" + l.Kubeconfig,
			"--metrics-service-address=" + l.Operator.grpcAddr, "--zap-log-level=error",
		},
		Env:   kedaEnv(),
		Ready: ReadyTCP(Loopback(port)),
	}
	if err := l.Run(ctx, l.Adapter); err != nil {
		return err
	}
	if err := l.Apply(ctx, KEDANamespace, fmt.Sprintf(adapterService, KEDANamespace, port)); err != nil {
		return err
	}
	return Wait(ctx, 2*time.Minute, func() error { return l.apiGet(ctx, "/apis/external.metrics.k8s.io/v1beta1") })
}
