//go:build e2e

package install

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/crypto/bcrypt"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"keda-backlog-exporter/test/e2e/install/chart"
	"keda-backlog-exporter/test/lab"
)

// everything turns on each of the chart's objects and settings.
const everything = `
commonLabels: {owner: platform}
replicaCount: 2
watchNamespaces: [everything]
selector: tier=batch
config: {access: []}
credentialSecrets: [broker.monitor]
webConfig: {existingSecret: web}
imagePullSecrets: [{name: pull}]
serviceAccount: {annotations: {eks.amazonaws.com/role-arn: "arn:aws:iam::123456789012:role/monitor"}}
podAnnotations: {note: "{{ not a template }}"}
tolerations: [{operator: Exists}]
extraEnv: [{name: AWS_REGION, value: eu-west-1}]
extraVolumes: [{name: scratch, emptyDir: {}}]
extraVolumeMounts: [{name: scratch, mountPath: /scratch}]
extraManifests: [{apiVersion: v1, kind: ConfigMap, metadata: {name: extra}}]
networkPolicy: {enabled: true, egress: [{ports: [{port: 443}]}]}
dashboards: {enabled: true, annotations: {grafana_folder: KEDA}}
serviceMonitor:
  enabled: true
  namespace: default
  additionalLabels: {release: stack}
  honorLabels: true
  scheme: https
  tlsConfig: {serverName: exporter, ca: {secret: {name: web, key: ca.crt}}}
  basicAuth: {username: {name: login, key: user}, password: {name: login, key: password}}
  relabelings: [{action: replace, targetLabel: cluster, replacement: east}]
  metricRelabelings: [{action: drop, sourceLabels: [__name__], regex: go_.*}]
prometheusRule:
  enabled: true
  additionalLabels: {release: stack}
  alerts: {KedaBacklogAtCapacity: {for: 15m}}
`

var labTime = fmt.Sprintf("pollInterval: %v\nwindow: %v\nstartGrace: %v\n", lab.PollInterval, lab.Window, lab.StartGrace)

// restrictedNamespace makes one whose pods must meet the strictest Pod Security Standard.
func restrictedNamespace(t *testing.T, name string) {
	t.Helper()
	lab.Must(t, cluster.Apply(t.Context(), "", `
apiVersion: v1
kind: Namespace
metadata: {name: `+name+`, labels: {pod-security.kubernetes.io/enforce: restricted}}`))
}

// awaitPods waits until the real controllers have made the pods, and the Service selects them.
func awaitPods(t *testing.T, namespace string, want int) {
	t.Helper()
	lab.Eventually(t, patience, func() error {
		selector := got(cluster.Client.CoreV1().Services(namespace).Get(t.Context(), chart.Name, metav1.GetOptions{}))(t).Spec.Selector
		options := metav1.ListOptions{LabelSelector: metav1.FormatLabelSelector(&metav1.LabelSelector{MatchLabels: selector})}
		if pods := got(cluster.Client.CoreV1().Pods(namespace).List(t.Context(), options))(t).Items; len(pods) != want {
			return fmt.Errorf("the Service selects %d pods, want %d", len(pods), want)
		}
		return nil
	})
}

// stage deploys workloads that between them need each right that the chart grants.
func stage(t *testing.T, namespace string) (seen func(lab.Samples) error) {
	t.Helper()
	ctx := t.Context()
	deadLetters := got(cluster.SQS.CreateQueue(ctx, namespace+"-dlq", lab.QueueOptions{}))(t)
	queue := got(cluster.SQS.CreateQueue(ctx, namespace, lab.QueueOptions{DeadLetter: deadLetters}))(t)
	lab.Must(t, errors.Join(queue.Send(ctx, 7), deadLetters.Send(ctx, 3)))
	job := lab.Workload{
		Namespace: namespace, Name: "jobs", Max: 2, Labels: map[string]string{"team": "shop"},
		Worker: lab.Worker{Mode: lab.Unpullable}, Triggers: []lab.Trigger{queue.Trigger(nil)},
	}
	object := job
	object.Kind, object.Name, object.Max = "ScaledObject", "replicas", 1
	lab.Must(t, errors.Join(cluster.Deploy(ctx, job), cluster.Deploy(ctx, object)))
	// A ReplicaSet is known only by its scale, and this queue only by a ConfigMap.
	lab.Must(t, cluster.Apply(ctx, namespace, fmt.Sprintf(`---
{apiVersion: v1, kind: ConfigMap, metadata: {name: queues}, data: {URL: %q}}
---
apiVersion: apps/v1
kind: ReplicaSet
metadata: {name: scaled}
spec:
  selector: {matchLabels: {app: scaled}}
  template: {metadata: {labels: {app: scaled}}, spec: {containers: [{name: worker, image: worker}]}}
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata: {name: scaled, annotations: {autoscaling.keda.sh/paused: "true"}}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: ReplicaSet, name: scaled}
  triggers: [{type: cron, metadata: {timezone: UTC, start: "0 0 * * *", end: "0 1 * * *", desiredReplicas: "1"}}]
---
apiVersion: keda.sh/v1alpha1
kind: ScaledJob
metadata: {name: from-env, annotations: {autoscaling.keda.sh/paused: "true"}}
spec:
  jobTargetRef: {template: {spec: {containers: [{name: worker, image: worker, envFrom: [{configMapRef: {name: queues}}]}]}}}
  triggers: [{type: aws-sqs-queue, metadata: {queueURLFromEnv: URL, awsRegion: %s}}]
`, queue.URL, lab.Region)))

	return func(s lab.Samples) error {
		jobs := s.Workload(namespace, "jobs")
		return errors.Join(
			s.Expect(1, "keda_backlog_source_up", "source", "kubernetes"),
			s.Expect(1, "keda_backlog_source_up", "source", "keda"),
			jobs.Expect(1, "keda_backlog_workload_info", "team", "shop"),
			jobs.Expect(1, "keda_backlog_verdict", "reason", "slots_stuck"),
			jobs.Expect(7, "keda_backlog_trigger_value"),
			jobs.Expect(3, "keda_backlog_dead_letter_messages"),
			s.Workload(namespace, "replicas").Expect(1, "keda_backlog_stuck_slots", "reason", "image_pull"),
			s.Workload(namespace, "scaled").Expect(1, "keda_backlog_slots", "state", "running"),
			s.Workload(namespace, "from-env").Expect(7, "keda_backlog_messages"),
		)
	}
}

func TestWithNoValuesTheExporterWatchesTheCluster(t *testing.T) {
	t.Parallel()
	const home, watched = "cluster-wide", "cluster-wide-shop"
	restrictedNamespace(t, home)
	got(chart.Install(t.Context(), cluster, home, ""))(t)
	awaitPods(t, home, 1)

	seen := stage(t, watched)
	// At default timings a stuck slot would take a minute to count.
	kubeconfig := got(chart.Install(t.Context(), cluster, home, labTime))(t)
	runPod(t, home, kubeconfig).eventually(t, seen)
	if refused := refusedResources(t, home); len(refused) > 0 {
		t.Errorf("the exporter was refused %v", refused)
	}
	expectReadOnly(t, kubeconfig, home, watched, lab.KEDANamespace)
}

func TestWithRolesTheExporterWatchesOnlyItsNamespaces(t *testing.T) {
	t.Parallel()
	const home, watched, unwatched = "namespaced", "namespaced-shop", "namespaced-other"
	seen := stage(t, watched)
	stage(t, unwatched)
	kubeconfig := got(chart.Install(t.Context(), cluster, home, labTime+"watchNamespaces: ["+watched+"]"))(t)
	runPod(t, home, kubeconfig).eventually(t, func(s lab.Samples) error {
		return errors.Join(seen(s), s.ExpectAbsent("keda_backlog_verdict", "workload_namespace", unwatched))
	})
	// It may ask for the one optional cluster-wide kind, and must do without.
	if refused := slices.DeleteFunc(refusedResources(t, home), func(r string) bool { return r == "clustertriggerauthentications" }); len(refused) > 0 {
		t.Errorf("the exporter was refused %v", refused)
	}
	expectReadOnly(t, kubeconfig, home, watched, lab.KEDANamespace)
	if _, err := clientOf(t, kubeconfig).CoreV1().Pods(unwatched).List(t.Context(), metav1.ListOptions{}); !apierrors.IsForbidden(err) {
		t.Errorf("listing the pods of another namespace gave %v", err)
	}
}

// ownOperator keeps a release out of KEDA's namespace, where its Role would clash with another test's.
func ownOperator() string {
	return fmt.Sprintf("keda: {metricsURLs: [%q]}\n", cluster.Operator.MetricsURL)
}

func TestEveryOptionPassesTheAPIServerAndTheOperatorsCRDs(t *testing.T) {
	t.Parallel()
	const home = "everything"
	restrictedNamespace(t, home)
	got(chart.Install(t.Context(), cluster, home, everything+ownOperator()))(t)
	awaitPods(t, home, 2)
	// Unlike Helm, the lab refuses a field that the schema lacks.
	lab.Must(t, cluster.Apply(t.Context(), home, got(chart.Render(t.Context(), home, everything+ownOperator()))(t)))

	wrong := got(chart.Render(t.Context(), home, "serviceMonitor: {enabled: true, relabelings: [{action: rename}]}", "--show-only=templates/servicemonitor.yaml"))(t)
	if err := cluster.Apply(t.Context(), home, wrong); !apierrors.IsInvalid(err) {
		t.Errorf("the CRD does not check its objects: %v", err)
	}
}

func TestThePlainManifestsPassTheAPIServer(t *testing.T) {
	t.Parallel()
	// An overlay, as a user would write. It also keeps the ClusterRole apart from the chart's.
	dir := t.TempDir()
	lab.Must(t, os.WriteFile(filepath.Join(dir, "kustomization.yaml"), fmt.Appendf(nil,
		"namespace: plain\nnamePrefix: own-\nlabels: [{pairs: {release: stack}}]\nresources: [%s, %s]\nimages: [{name: localhost/keda-backlog-exporter, newName: own/exporter}]",
		got(filepath.Rel(dir, lab.RepoPath("deploy", "manifests", "prometheus-operator")))(t), got(filepath.Rel(dir, lab.RepoPath("dashboards")))(t)), 0o600))
	restrictedNamespace(t, "plain")
	got(cluster.Kubectl(t.Context(), "apply", "--validate=strict", "-k", dir))(t)

	pod := got(cluster.Client.AppsV1().Deployments("plain").Get(t.Context(), "own-"+chart.Name, metav1.GetOptions{}))(t).Spec.Template.Spec
	if pod.Containers[0].Image != "own/exporter:dev" {
		t.Errorf("the image is %s", pod.Containers[0].Image)
	}
	client := clientOf(t, got(cluster.ServiceAccountKubeconfig(t.Context(), "plain", pod.ServiceAccountName))(t))
	lab.Eventually(t, patience, func() error {
		_, err := client.BatchV1().Jobs("").List(t.Context(), metav1.ListOptions{Limit: 1})
		return err
	})
}

func TestWithTLSAndAPasswordTheProbesStillAnswer(t *testing.T) {
	t.Parallel()
	const home = "secured"
	dir := t.TempDir()
	lab.Must(t, errors.Join(lab.WriteCertificate(dir), cluster.CreateNamespace(t.Context(), home)))
	lab.Must(t, os.WriteFile(filepath.Join(dir, "web-config.yaml"), fmt.Appendf(nil,
		"tls_server_config: {cert_file: tls.crt, key_file: tls.key}\nbasic_auth_users: {prometheus: %q}",
		got(bcrypt.GenerateFromPassword([]byte("open"), bcrypt.MinCost))(t)), 0o600))
	got(cluster.Kubectl(t.Context(), "-n", home, "create", "secret", "generic", "web", "--from-file="+dir))(t)
	values := ownOperator() + "watchNamespaces: [" + home + "]\nwebConfig: {existingSecret: web}"
	p := runPod(t, home, got(chart.Install(t.Context(), cluster, home, values))(t))

	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(got(os.ReadFile(filepath.Join(dir, "ca.crt")))(t))
	client := http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}}}
	for url, want := range map[string]int{
		"https://prometheus:open@" + p.addrs["http"]: http.StatusOK,
		"https://" + p.addrs["http"]:                 http.StatusUnauthorized,
		"http://" + p.addrs["probes"]:                http.StatusNotFound,
	} {
		response := got(client.Do(got(http.NewRequestWithContext(t.Context(), http.MethodGet, url+"/metrics", nil))(t)))(t) //nolint:bodyclose // It is closed on the next line.
		if lab.Must(t, response.Body.Close()); response.StatusCode != want {
			t.Errorf("%s/metrics gives %s, want %d", url, response.Status, want)
		}
	}
}

func TestTheConfigFileAndItsCredentialsReachTheExporter(t *testing.T) {
	t.Parallel()
	const home = "configured"
	broker := lab.FreeAddr()
	lab.Must(t, cluster.Serve(broker, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, password, _ := r.BasicAuth(); password != "open" || !strings.HasSuffix(r.URL.Path, "/orders") {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		_, _ = fmt.Fprint(w, `{"name": "orders", "vhost": "/", "messages_ready": 9, "messages_unacknowledged": 0, "arguments": {}, "effective_policy_definition": {}}`)
	})))
	lab.Must(t, cluster.Deploy(t.Context(), lab.Workload{
		Namespace: home, Name: "orders", Annotations: map[string]string{"autoscaling.keda.sh/paused": "true"},
		Triggers: []lab.Trigger{{Type: "rabbitmq", Metadata: map[string]string{"host": "http://" + broker, "queueName": "orders", "value": "1"}}},
	}))
	got(cluster.Kubectl(t.Context(), "-n", home, "create", "secret", "generic", "rabbitmq-monitor", "--from-literal=password=open"))(t)
	values := labTime + ownOperator() + `
watchNamespaces: [` + home + `]
credentialSecrets: [rabbitmq-monitor]
config:
  rabbitmq:
    - name: main
      url: http://` + broker + `
      basic_auth:
        username: monitor
        password_file: /etc/keda-backlog-exporter/secrets/rabbitmq-monitor/password`
	runPod(t, home, got(chart.Install(t.Context(), cluster, home, values))(t)).eventually(t, func(s lab.Samples) error {
		return s.Workload(home, "orders").Expect(9, "keda_backlog_queue_messages", "state", "waiting")
	})
}
