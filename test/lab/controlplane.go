package lab

import (
	"context"
	"crypto/rand"
	"errors"
	"os"
	"path/filepath"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/discovery/cached/memory"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/restmapper"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

// Paths within the lab's directory, where every process runs.
const (
	adminKubeconfig = "admin.kubeconfig"
	certDir         = "pki"
	certFile        = certDir + "/tls.crt"
	keyFile         = certDir + "/tls.key"
)

func (l *Lab) startControlPlane(ctx context.Context, extraArgs []string) error {
	port, token := FreePort(), rand.Text()
	if err := errors.Join(
		WriteCertificate(filepath.Join(l.Dir, certDir)),
		os.WriteFile(filepath.Join(l.Dir, "tokens.csv"), []byte(token+",admin,admin,system:masters\n"), 0o600),
	); err != nil {
		return err
	}
	if err := l.connect("https://"+Loopback(port), token); err != nil {
		return err
	}

	etcdURL, peerURL := "http://"+FreeAddr(), "http://"+FreeAddr()
	l.Etcd = &Process{Name: "etcd", Ready: ReadyHTTP(etcdURL + "/health"), Args: []string{
		"--data-dir=etcd", "--unsafe-no-fsync", "--log-level=warn",
		"--listen-client-urls=" + etcdURL, "--advertise-client-urls=" + etcdURL,
		"--listen-peer-urls=" + peerURL, "--initial-advertise-peer-urls=" + peerURL, "--initial-cluster=default=" + peerURL,
	}}
	if err := l.Run(ctx, l.Etcd); err != nil {
		return err
	}

	l.APIServer = &Process{
		Name: "kube-apiserver",
		Args: append([]string{
			"--etcd-servers=" + etcdURL,
			"--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", "--secure-port=" + strconv.Itoa(port),
			"--endpoint-reconciler-type=none", "--service-cluster-ip-range=10.96.0.0/16",
			"--tls-cert-file=" + certFile, "--tls-private-key-file=" + keyFile,
			"--authorization-mode=RBAC", "--token-auth-file=tokens.csv",
			"--service-account-issuer=lab", "--service-account-key-file=" + keyFile, "--service-account-signing-key-file=" + keyFile,
			"--disable-admission-plugins=ServiceAccount",
			// The API server presents these to KEDA's adapter.
			"--proxy-client-cert-file=" + certFile, "--proxy-client-key-file=" + keyFile,
			"--requestheader-client-ca-file=" + certFile, "--requestheader-allowed-names=lab",
			"--requestheader-username-headers=X-Remote-User", "--requestheader-group-headers=X-Remote-Group",
			"--requestheader-extra-headers-prefix=X-Remote-Extra-",
		}, extraArgs...),
		Ready: func(ctx context.Context) error { return l.apiGet(ctx, "/readyz") },
	}
	return l.Run(ctx, l.APIServer)
}

func (l *Lab) apiGet(ctx context.Context, path string) error {
	return l.Client.CoreV1().RESTClient().Get().AbsPath(path).Do(ctx).Error()
}

func (l *Lab) connect(server, token string) (err error) {
	l.Config = &rest.Config{
		Host: server, BearerToken: token, QPS: -1, WarningHandler: rest.NoWarnings{},
		TLSClientConfig: rest.TLSClientConfig{CAFile: filepath.Join(l.Dir, certFile)},
	}
	if l.Client, err = kubernetes.NewForConfig(l.Config); err != nil {
		return err
	}
	if l.Dynamic, err = dynamic.NewForConfig(l.Config); err != nil {
		return err
	}
	l.mapper = restmapper.NewDeferredDiscoveryRESTMapper(memory.NewMemCacheClient(l.Client.Discovery()))
	l.Kubeconfig, err = l.writeKubeconfig(adminKubeconfig, token)
	return err
}

func (l *Lab) writeKubeconfig(file, token string) (string, error) {
	path := filepath.Join(l.Dir, file)
	return path, clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{"lab": {Server: l.Config.Host, CertificateAuthority: l.Config.CAFile}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{"lab": {Token: token}},
		Contexts:       map[string]*clientcmdapi.Context{"lab": {Cluster: "lab", AuthInfo: "lab"}},
		CurrentContext: "lab",
	}, path)
}

func (l *Lab) startControllerManager(ctx context.Context) error {
	l.ControllerManager = &Process{
		Name: "kube-controller-manager",
		Args: []string{
			"--kubeconfig=" + l.Kubeconfig, "--leader-elect=false", "--secure-port=0",
			"--controllers=job,ttl-after-finished,garbagecollector,deployment,replicaset,statefulset," +
				"horizontalpodautoscaling,resourcequota,namespace,serviceaccount,clusterrole-aggregation",
			"--kube-api-qps=500", "--kube-api-burst=1000", "--concurrent-job-syncs=20",
			// The HPA asks twice per KEDA poll by default; once spares the emulator.
			"--horizontal-pod-autoscaler-sync-period=" + PollingInterval.String(),
			"--horizontal-pod-autoscaler-downscale-stabilization=" + StartGrace.String(),
		},
		// The controllers are running once one has made this account.
		Ready: func(ctx context.Context) error {
			_, err := l.Client.CoreV1().ServiceAccounts(corev1.NamespaceDefault).Get(ctx, "default", metav1.GetOptions{})
			return err
		},
	}
	return l.Run(ctx, l.ControllerManager)
}
