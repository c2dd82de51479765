// Package lab runs a real Kubernetes control plane, KEDA, an SQS emulator,
// Prometheus and Alertmanager as plain processes on loopback, with a stand-in
// for the node. Programs are installed on first use. Any number of labs can
// run at once.
//
//	l := lab.New(t, lab.Options{Parts: lab.Cluster | lab.SQS})
//	queue, err := l.SQS.CreateQueue(ctx, "orders", lab.QueueOptions{})
//	err = l.Deploy(ctx, lab.Workload{
//		Namespace: "shop", Name: "orders", Max: 5,
//		Worker:    lab.Worker{Mode: lab.Succeed, Queue: queue.Name, Work: time.Second},
//		Triggers:  []lab.Trigger{queue.Trigger(nil)},
//	})
//	exporter, err := l.StartExporter(ctx, lab.ExporterOptions{})
package lab

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/restmapper"
)

// Lab time runs Speedup times faster than the defaults of KEDA and the exporter.
const (
	Speedup         = 15
	PollInterval    = 15 * time.Second / Speedup
	Window          = 10 * time.Minute / Speedup
	StartGrace      = 5 * time.Minute / Speedup
	PollingInterval = 30 * time.Second / Speedup
)

// Parts says what a lab runs. A part brings with it the parts that it needs.
type Parts uint

const (
	// ControlPlane is etcd and the API server, with RBAC on.
	ControlPlane Parts = 1 << iota
	crds
	controllers
	operator
	adapter
	node
	// SQS is the SQS emulator.
	SQS
	// Prometheus scrapes every exporter that the lab starts.
	Prometheus
	// Alertmanager comes with a webhook receiver.
	Alertmanager

	// CRDs are KEDA's kinds, with no operator.
	CRDs = crds | ControlPlane
	// Controllers is the controller manager.
	Controllers = controllers | ControlPlane
	// KEDA is the operator.
	KEDA = operator | CRDs
	// Adapter is KEDA's metrics adapter, which a ScaledObject needs to pass one replica.
	Adapter = adapter | KEDA | Controllers
	// Node is the stand-in that runs pods.
	Node = node | ControlPlane

	// Cluster is all that ScaledJobs need.
	Cluster = KEDA | Controllers | Node
	// Everything is every part.
	Everything = Cluster | Adapter | SQS | Prometheus | Alertmanager
)

// Options configure a lab. With no parts it only runs the caller's own processes.
type Options struct {
	Parts        Parts
	Operator     OperatorOptions
	Prometheus   PrometheusOptions
	Alertmanager AlertmanagerOptions
	// APIServerArgs are added to the API server's.
	APIServerArgs []string
}

// A Lab is a running set of parts. The fields of a part that is not running are nil.
type Lab struct {
	// Dir holds the logs and data. It is removed by Stop.
	Dir string

	// Kubeconfig, Config, Client and Dynamic act as the cluster's administrator.
	Kubeconfig string
	Config     *rest.Config
	Client     kubernetes.Interface
	Dynamic    dynamic.Interface

	Etcd, APIServer, ControllerManager, Adapter *Process

	Operator     *Operator
	Node         *StandInNode
	SQS          *SQSEmulator
	Prometheus   *PrometheusServer
	Alertmanager *AlertmanagerServer

	mapper      *restmapper.DeferredDiscoveryRESTMapper
	awsEndpoint string
	// life ends when the lab stops.
	life context.Context
	end  context.CancelFunc

	mu        sync.Mutex
	processes []*Process
	names     map[string]int
}

// New starts a lab that stops with the test. A failed test keeps its logs.
func New(t testing.TB, options Options) *Lab {
	t.Helper()
	l, err := Start(t.Context(), options)
	Must(t, err)
	t.Cleanup(func() { Must(t, l.Stop(t.Failed())) })
	return l
}

// Start starts a lab and waits until every part is ready. The caller must Stop it.
func Start(ctx context.Context, options Options) (*Lab, error) {
	dir, err := os.MkdirTemp("", "keda-backlog-lab-")
	if err != nil {
		return nil, err
	}
	// Without the emulator the endpoint is a closed port, so that nothing reaches AWS.
	l := &Lab{Dir: dir, awsEndpoint: "http://" + FreeAddr(), names: map[string]int{}}
	l.life, l.end = context.WithCancel(context.WithoutCancel(ctx))

	type step struct {
		part  Parts
		start func(context.Context) error
	}
	chains := [][]step{
		{
			{ControlPlane, func(ctx context.Context) error { return l.startControlPlane(ctx, options.APIServerArgs) }},
			{crds, l.InstallCRDs},
			{operator, func(ctx context.Context) (err error) {
				l.Operator, err = l.StartOperator(ctx, options.Operator)
				return err
			}},
			{adapter, l.startAdapter},
			{controllers, l.startControllerManager},
			{node, l.startNode},
		},
		{{SQS, l.startSQS}},
		{
			{Alertmanager, func(ctx context.Context) (err error) {
				l.Alertmanager, err = l.StartAlertmanager(ctx, options.Alertmanager)
				return err
			}},
			{Prometheus, func(ctx context.Context) (err error) {
				options.Prometheus.Alertmanager = l.Alertmanager
				l.Prometheus, err = l.StartPrometheus(ctx, options.Prometheus)
				return err
			}},
		},
	}
	group, ctx := errgroup.WithContext(ctx)
	for _, chain := range chains {
		group.Go(func() error {
			for _, s := range chain {
				if options.Parts&s.part == 0 {
					continue
				}
				if err := s.start(ctx); err != nil {
					return err
				}
			}
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		return nil, errors.Join(err, l.Stop(true))
	}
	return l, nil
}

// Stop kills the lab's processes and removes its directory, or all of it but the logs.
func (l *Lab) Stop(keepLogs bool) error {
	l.end()
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, p := range slices.Backward(l.processes) {
		p.Kill()
	}
	if !keepLogs {
		return os.RemoveAll(l.Dir)
	}
	fmt.Fprintf(os.Stderr, "lab: the logs are in %s\n", l.Dir)
	entries, err := os.ReadDir(l.Dir)
	for _, entry := range entries {
		if entry.IsDir() {
			err = errors.Join(err, os.RemoveAll(filepath.Join(l.Dir, entry.Name())))
		}
	}
	return err
}

// Context ends when the lab stops. It suits background work such as a producer.
func (l *Lab) Context() context.Context { return l.life }

// Run starts a process in the lab's directory, waits until it is ready, and
// kills it with the lab. An empty Path means the lab's own program of that Name.
func (l *Lab) Run(ctx context.Context, p *Process) (err error) {
	if p.Path == "" {
		if p.Path, err = Path(ctx, p.Name); err != nil {
			return err
		}
	}
	p.dir, p.baseEnv = l.Dir, l.Env()
	p.LogPath = filepath.Join(l.Dir, l.uniqueName(p.Name)+".log")
	l.mu.Lock()
	l.processes = append(l.processes, p)
	l.mu.Unlock()
	return p.Start(ctx)
}

// Env is the environment for any program run against the lab. It replaces the
// caller's cluster and AWS identity, so that no test can reach the real ones.
func (l *Lab) Env() []string {
	env := slices.DeleteFunc(os.Environ(), func(v string) bool {
		return strings.HasPrefix(v, "AWS_") || strings.HasPrefix(v, "KUBERNETES_")
	})
	return append(env,
		"KUBECONFIG="+filepath.Join(l.Dir, adminKubeconfig),
		"AWS_ENDPOINT_URL="+l.awsEndpoint,
		"AWS_REGION="+Region,
		"AWS_ACCESS_KEY_ID="+labAccessKey,
		"AWS_SECRET_ACCESS_KEY="+dummySecretKey,
		"AWS_EC2_METADATA_DISABLED=true",
		"AWS_CONFIG_FILE="+os.DevNull,
		"AWS_SHARED_CREDENTIALS_FILE="+os.DevNull,
	)
}

// Serve serves a handler on a loopback address, such as FreeAddr's, until the lab stops.
func (l *Lab) Serve(addr string, handler http.Handler) error {
	listener, err := net.Listen("tcp", addr)
	if err != nil {
		return err
	}
	server := &http.Server{Handler: handler, ReadHeaderTimeout: time.Minute}
	context.AfterFunc(l.life, func() { _ = server.Close() })
	go func() { _ = server.Serve(listener) }()
	return nil
}

// uniqueName returns name the first time, then name-2, name-3 and so on.
func (l *Lab) uniqueName(name string) string {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.names[name]++
	if n := l.names[name]; n > 1 {
		return fmt.Sprintf("%s-%d", name, n)
	}
	return name
}
