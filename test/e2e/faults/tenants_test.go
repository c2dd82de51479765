//go:build e2e

package faults

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"keda-backlog-exporter/internal/workload"
	"keda-backlog-exporter/test/lab"
)

// TestTenants runs no operator, which would itself dial whatever a trigger names. The tests write what it would.
func TestTenants(t *testing.T) {
	t.Parallel()
	l := lab.New(t, lab.Options{Parts: lab.CRDs | lab.SQS})
	sideBySide(t, l, 2, []trial{
		{"unlisted addresses", testUnlistedAddresses},
		{"operator lookalike", testOperatorLookalike},
		{"access", testAccess},
		{"secrets", testSecrets},
		{"odd text", testOddText},
		{"bad objects", testBadObjects},
		{"TLS and password", testTLSAndPassword},
		{"profiling", testProfiling},
	})
}

// canary stands for a secret.
const canary = "hunter2canary"

// A listener is a loopback server that counts its connections and keeps what it is sent.
type listener struct {
	addr, url   string
	connections atomic.Int64
	requests    sync.Map
}

func newListener(t *testing.T, answer http.HandlerFunc) *listener {
	l := &listener{}
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		l.requests.Store(r.URL.Path, r.Header.Get("Authorization"))
		answer(w, r)
	}))
	server.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			l.connections.Add(1)
		}
	}
	server.Start()
	t.Cleanup(server.Close)
	l.addr, l.url = server.Listener.Addr().String(), server.URL
	return l
}

// newStranger returns a listener that fails the test if it is ever dialled.
func newStranger(t *testing.T) *listener {
	stranger := newListener(t, http.NotFound)
	t.Cleanup(func() {
		if count := stranger.connections.Load(); count > 0 {
			t.Errorf("an unlisted address was dialled %d times", count)
		}
	})
	return stranger
}

func (s *scene) put(name string, annotations map[string]string, triggers ...lab.Trigger) {
	s.t.Helper()
	lab.Must(s.t, s.Deploy(s.t.Context(), lab.Workload{Namespace: s.workload.Namespace, Name: name, Annotations: annotations, Triggers: triggers}))
}

// watch starts an exporter that Prometheus does not scrape.
func (s *scene) watch(args ...string) *observer {
	s.t.Helper()
	e := must(s.StartExporter(s.t.Context(), lab.ExporterOptions{Args: append(args, "--namespace="+s.workload.Namespace)}))(s.t)
	s.t.Cleanup(e.Kill)
	s.observers = append(s.observers, &observer{Exporter: e})
	return s.observers[len(s.observers)-1]
}

func configFlag(t *testing.T, text string, files map[string]string) string {
	dir := t.TempDir()
	for name, content := range files {
		writeFile(t, dir, name, content)
	}
	return "--config.file=" + writeFile(t, dir, "config.yml", text)
}

// command returns all that the binary prints. Its exit code tells of the workloads, unless it is 2.
func (s *scene) command(args ...string) string {
	s.t.Helper()
	cmd := exec.CommandContext(s.t.Context(), must(lab.ExporterBinary())(s.t), args...)
	cmd.Env = s.Env()
	output, err := cmd.CombinedOutput()
	if code := cmd.ProcessState.ExitCode(); code < 0 || code == 2 {
		s.t.Fatalf("%v: %v\n%s", args, err, output)
	}
	return string(output)
}

// outputs returns everything that is shown of a ScaledJob, by where it is shown.
func (s *scene) outputs(o *observer, name string) map[string]string {
	s.t.Helper()
	namespace, outputs := s.workload.Namespace, map[string]string{}
	key := namespace + "/ScaledJob/" + name
	for _, path := range []string{"/metrics", "/", "/workloads/" + key, "/api/v1/workloads", "/api/v1/workloads/" + key} {
		outputs[path] = get(s.t, o.URL+path)
	}
	manifest := must(s.Kubectl(s.t.Context(), "get", "scaledjob", name, "--namespace="+namespace, "--output=yaml"))(s.t)
	path := writeFile(s.t, s.t.TempDir(), "workload.yaml", manifest)
	for _, args := range [][]string{
		{"status", "--exporter-url=" + o.URL}, {"explain", name, "--exporter-url=" + o.URL},
		{"explain", name, "--namespace=" + namespace, "--log.level=debug"}, {"explain", name, "--namespace=" + namespace, "--output=json"},
		{"lint", path}, {"lint", path, "--output=json"},
	} {
		outputs[strings.Join(args, " ")] = s.command(args...)
	}
	outputs["the log"] = o.Log()
	for place, text := range outputs {
		if place != "the log" && !strings.HasPrefix(place, "lint") && !strings.Contains(text, name) {
			s.t.Errorf("%s does not show the workload:\n%s", place, text)
		}
	}
	return outputs
}

func expectNowhere(t *testing.T, outputs map[string]string, texts ...string) {
	t.Helper()
	for place, output := range outputs {
		for _, text := range texts {
			if at := strings.Index(output, text); at >= 0 {
				t.Errorf("%q is in %s: %q", text, place, output[max(at-150, 0):min(at+150, len(output))])
			}
		}
	}
}

func (s *scene) warn(kind, name, reason, message string) {
	s.t.Helper()
	namespace := s.workload.Namespace
	must(s.Client.CoreV1().Events(namespace).Create(s.t.Context(), &corev1.Event{
		ObjectMeta:     metav1.ObjectMeta{GenerateName: "warning-"},
		InvolvedObject: corev1.ObjectReference{Namespace: namespace, Kind: kind, Name: name},
		Type:           corev1.EventTypeWarning, Reason: reason, Message: message, LastTimestamp: metav1.Now(),
	}, metav1.CreateOptions{}))(s.t)
}

// failTrigger writes the status and the Event of a ScaledJob whose trigger fails.
func (s *scene) failTrigger(name, message string) {
	s.t.Helper()
	status := must(json.Marshal(lab.Fields{"status": lab.Fields{"conditions": []lab.Fields{
		{"type": "Ready", "status": "False", "reason": "TriggerError", "message": message},
		{"type": "Active", "status": "Unknown", "reason": message, "message": message},
	}}}))(s.t)
	must(s.Dynamic.Resource(lab.ScaledJobs).Namespace(s.workload.Namespace).Patch(s.t.Context(), name, types.MergePatchType, status, metav1.PatchOptions{}, "status"))(s.t)
	s.warn("ScaledJob", name, "KEDAScalerFailed", message)
	s.warn("ScaledJob", name, message, message)
}

// Every broker is configured, with a credential. Every field that names an address then names a stranger's.
func testUnlistedAddresses(t *testing.T, l *lab.Lab) {
	s, stranger := emptyScene(t, l), newStranger(t)
	// A listed server's redirect is not followed either.
	listed := newListener(t, func(w http.ResponseWriter, r *http.Request) {
		http.Redirect(w, r, stranger.url, http.StatusTemporaryRedirect)
	})
	key := base64.StdEncoding.EncodeToString([]byte(canary))
	config := configFlag(t, fmt.Sprintf(`
rabbitmq: [{name: rabbit, url: %[1]q, hosts: [rabbitmq], basic_auth: {username: monitor, password_file: password}}]
azure_queue: {accounts: [{name: store, connection_string_file: connection}]}
external_scalers: [{name: kubemq, address: %[2]q, metadata: {kubemqAddress: "kubemq:50000"}, metadata_files: {authToken: password}}]
promql:
- {name: kafka, url: %[1]q, authorization: {credentials_file: password}, trigger_types: [kafka], queue_key: topic, backlog: "lag{topic=${queue}}"}
`, listed.url, listed.addr), map[string]string{"password": canary, "connection": "AccountName=store;AccountKey=" + key + ";QueueEndpoint=" + listed.url + "/store"})

	usual := map[string]lab.Trigger{
		"sqs":      s.queue.Trigger(nil),
		"rabbit":   {Type: "rabbitmq", Metadata: labels{"host": "amqp://rabbitmq/", "queueName": "orders"}},
		"azure":    {Type: "azure-queue", Metadata: labels{"accountName": "store", "queueName": "orders"}},
		"external": {Type: "external", Metadata: labels{"scalerAddress": listed.addr, "kubemqAddress": "kubemq:50000", "queueName": "orders"}},
		"kafka":    {Type: "kafka", Metadata: labels{"topic": "orders", "bootstrapServers": stranger.addr}},
		"query":    {Type: "prometheus", Metadata: labels{"serverAddress": stranger.url, "query": "up"}},
		"api":      {Type: "metrics-api", Metadata: labels{"url": stranger.url}},
	}
	addresses := []string{
		stranger.addr, stranger.url + "/" + lab.Account + "/orders", "amqp://" + stranger.addr + "/", "@" + stranger.addr + "/#",
		"AccountName=store;QueueEndpoint=" + stranger.url,
	}
	workloads := 0
	for name, trigger := range usual {
		s.put(name, nil, trigger)
		for i, address := range addresses {
			var triggers []lab.Trigger
			for _, field := range []string{"queueURL", "awsEndpoint", "awsRegion", "host", "vhostName", "queueName", "accountName", "connection", "endpointSuffix", "scalerAddress", "kubemqAddress", "topic"} {
				written, fromEnv := maps.Clone(trigger.Metadata), maps.Clone(trigger.Metadata)
				written[field], fromEnv[field+"FromEnv"] = address, "ADDRESS"
				delete(fromEnv, field)
				triggers = append(triggers, lab.Trigger{Type: trigger.Type, Metadata: written}, lab.Trigger{Type: trigger.Type, Metadata: fromEnv})
			}
			container := lab.Fields{"name": "worker", "image": "worker:v1", "env": []lab.Fields{{"name": "ADDRESS", "value": address}}}
			lab.Must(t, l.Deploy(t.Context(), lab.Workload{
				Namespace: s.workload.Namespace, Name: fmt.Sprint(name, i), Triggers: triggers,
				Annotations: labels{workload.AnnotationQueue: address, workload.AnnotationDeadLetterQueue: address},
				JobSpec:     lab.Fields{"template": lab.Fields{"spec": lab.Fields{"containers": []lab.Fields{container}}}},
			}))
		}
		workloads += 1 + len(addresses)
	}

	o := s.watch(config)
	s.within(patience, all(of("sqs", is(0, deadLetters)), func(samples lab.Samples) error {
		if seen, refused := len(samples.Select(workloadInfo)), samples.Select(queueUp, "reason", "unlisted"); seen != workloads || len(refused) == 0 {
			return fmt.Errorf("%d of %d workloads are seen, and %d queues are unlisted", seen, workloads, len(refused))
		}
		for _, source := range []string{"rabbitmq", "azure_queue", "external_scaler", "promql"} {
			if len(samples.Select("keda_backlog_broker_requests_total", "source", source)) == 0 {
				return fmt.Errorf("%s has not been asked", source)
			}
		}
		return nil
	}))
	lab.Consistently(t, 5*lab.PollInterval, func() error { return is(1, sourceUp, "source", "kubernetes")(s.scrape(o)) })
	if sent, _ := listed.requests.Load("/api/v1/query"); sent != "Bearer "+canary {
		t.Errorf("the listed server got the credential %q, so the test proves nothing", sent)
	}
	expectNowhere(t, map[string]string{"the log": o.Log(), "the API": get(t, o.URL+"/api/v1/workloads")}, canary, key)
}

func testOperatorLookalike(t *testing.T, l *lab.Lab) {
	s := emptyScene(t, l)
	run := func(namespace string, at *listener) {
		lab.Must(t, l.CreateNamespace(t.Context(), namespace))
		pods := l.Client.CoreV1().Pods(namespace)
		pod := must(pods.Create(t.Context(), &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Name: "keda-operator", Labels: labels{"app": "keda-operator"}},
			Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "keda-operator", Image: "keda:v1", Args: []string{"--metrics-bind-address=" + at.addr}}}},
		}, metav1.CreateOptions{}))(t)
		pod.Status = corev1.PodStatus{Phase: corev1.PodRunning, PodIP: "127.0.0.1"}
		must(pods.UpdateStatus(t.Context(), pod, metav1.UpdateOptions{}))(t)
	}
	run(s.workload.Namespace, newStranger(t))
	s.watch()
	s.within(patience, down("keda", workload.StatusNotFound))

	// The same pod in KEDA's own namespace is read, and is sent no token.
	genuine := newListener(t, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, `keda_build_info{version="2.20.2"} 1`) })
	run(lab.KEDANamespace, genuine)
	s.within(patience, is(1, sourceUp, "source", "keda"))
	if sent, _ := genuine.requests.Load("/metrics"); sent != "" {
		t.Errorf("the operator was sent the credential %q", sent)
	}
}

func testAccess(t *testing.T, l *lab.Lab) {
	s := emptyScene(t, l)
	foreign := must(l.SQS.CreateQueue(t.Context(), "payroll", lab.QueueOptions{}))(t)
	redriven := must(l.SQS.CreateQueue(t.Context(), s.workload.Namespace+"_redriven", lab.QueueOptions{DeadLetter: foreign}))(t)
	defer l.SQS.Intercept(lab.ExporterAccessKey, foreign.Name, func(http.ResponseWriter, *http.Request) { t.Error("SQS was asked about a restricted queue") })()
	hidden := s.queue.Trigger(labels{"queueURLFromEnv": "HIDDEN"})
	delete(hidden.Metadata, "queueURL")
	s.put("own", nil, s.queue.Trigger(nil))
	s.put("trigger", nil, foreign.Trigger(nil))
	s.put("redrive", nil, redriven.Trigger(nil))
	s.put("queue-annotation", labels{workload.AnnotationQueue: foreign.URL}, hidden)
	s.put("dead-letter-annotation", labels{workload.AnnotationDeadLetterQueue: foreign.URL}, s.queue.Trigger(nil))

	s.watch(configFlag(t, `access: [{namespaces: ["*"], queues: ["*/*/${namespace}_*"]}]`, nil))
	checks := []check{of("own", is(0, messages), is(0, deadLetters)), absent(queueMessages, "queue", foreign.Label), absent(deadLetters, "queue", foreign.Label)}
	for _, name := range []string{"trigger", "redrive", "queue-annotation", "dead-letter-annotation"} {
		checks = append(checks, of(name, is(0, queueUp, "queue", foreign.Label, "reason", "restricted")))
	}
	s.within(patience, all(checks...))
}

const leaky = `
apiVersion: v1
kind: ConfigMap
metadata: {name: settings}
data: {AMQP: "amqp://user:CANARY@rabbitmq/", STORAGE: "AccountName=store;AccountKey=CANARY", OTHER: CANARY}
---
apiVersion: keda.sh/v1alpha1
kind: ScaledJob
metadata:
  name: leaky
  annotations:
    kubectl.kubernetes.io/last-applied-configuration: CANARY
    keda-backlog/dead-letter-queue: "https://user:CANARY@queues.example.test/1/dead?token=CANARY"
spec:
  pollingInterval: 2
  jobTargetRef:
    template:
      spec:
        containers:
        - name: worker
          image: worker:v1
          args: [--password=CANARY]
          envFrom: [{configMapRef: {name: settings}}]
          env: [{name: PASSWORD, value: CANARY}, {name: URL, value: "http://user:$(PASSWORD)@queues.example.test/1/orders?X-Amz-Signature=CANARY"}]
  triggers:
  - {type: aws-sqs-queue, metadata: {queueURL: "QUEUE", awsRegion: us-east-1, awsAccessKeyID: CANARY, awsSecretAccessKey: CANARY, awsSecretAccessKeyFromEnv: PASSWORD}}
  - {type: aws-sqs-queue, metadata: {queueURLFromEnv: URL, awsRegion: us-east-1, awsEndpoint: "http://user:CANARY@queues.example.test"}}
  - {type: rabbitmq, metadata: {host: "amqp://user:CANARY@rabbitmq/", queueName: orders}}
  - {type: rabbitmq, metadata: {hostFromEnv: AMQP, queueName: orders, passwordFromEnv: PASSWORD}}
  - {type: azure-queue, metadata: {connection: "AccountName=store;SharedAccessSignature=sig=CANARY", queueName: orders}}
  - {type: azure-queue, metadata: {connectionFromEnv: STORAGE, queueName: orders}}
  - {type: postgresql, metadata: {connection: "host=db password=CANARY", query: "select 'CANARY'", targetQueryValue: "1"}}
  - {type: external, metadata: {scalerAddress: "scaler:9090", authToken: CANARY, someOtherKey: CANARY}}
`

func testSecrets(t *testing.T, l *lab.Lab) {
	s := emptyScene(t, l)
	lab.Must(t, l.Apply(t.Context(), s.workload.Namespace, strings.NewReplacer("CANARY", canary, "QUEUE", s.queue.URL).Replace(leaky)))
	complaint := "dial amqp://user:" + canary + "@rabbitmq/: connection refused"
	s.failTrigger("leaky", complaint)
	// A broker's own errors can quote a credential too.
	defer l.SQS.Intercept(lab.ExporterAccessKey, s.dead.Name, func(w http.ResponseWriter, _ *http.Request) { http.Error(w, complaint, http.StatusForbidden) })()
	broker := newListener(t, func(w http.ResponseWriter, _ *http.Request) { http.Error(w, complaint, http.StatusInternalServerError) })

	o := s.watch("--log.level=debug", "--keda.metrics-url=http://user:"+canary+"@"+broker.addr,
		configFlag(t, fmt.Sprintf(`rabbitmq: [{name: rabbit, url: %q, hosts: [rabbitmq]}]`, broker.url), nil))
	s.within(patience, all(is(1, verdict, "reason", "trigger_failing"), is(0, queueUp, "queue", s.dead.Label), is(0, sourceUp, "source", "rabbitmq")))
	outputs := s.outputs(o, "leaky")
	if page := outputs["/workloads/"+s.workload.Namespace+"/ScaledJob/leaky"]; !strings.Contains(page, "KEDAScalerFailed") {
		t.Errorf("the Event was not read, so the test proves nothing:\n%s", page)
	}
	expectNowhere(t, outputs, canary)
}

func testOddText(t *testing.T, l *lab.Lab) {
	const odd = "<script>alert(1)</script>\"'} or vector(1) {{ .Labels }} $(id) \x1b[2J\u202e\nkeda_backlog_forged 1\n"
	s := emptyScene(t, l)
	annotations := labels{}
	for _, name := range []string{"queue", "dead-letter-queue", "expected-duration", "backlog-triggers", "ignore", "unheard-of"} {
		annotations["keda-backlog/"+name] = odd
	}
	lab.Must(t, l.Deploy(t.Context(), lab.Workload{
		Namespace: s.workload.Namespace, Name: "odd", Image: odd, Annotations: annotations, Triggers: []lab.Trigger{
			{Type: odd, Name: odd, Metadata: labels{odd: odd}, AuthenticationRef: lab.Fields{"name": odd}},
			{Type: "rabbitmq", Metadata: labels{"host": "amqp://rabbitmq/", "queueName": odd}},
			{Type: "kafka", Metadata: labels{"topic": odd}},
		},
		Spec: lab.Fields{"scalingStrategy": lab.Fields{"strategy": "custom", "customScalingRunningJobPercentage": odd}},
	}))
	s.failTrigger("odd", odd)
	var queries sync.Map
	broker := newListener(t, func(w http.ResponseWriter, r *http.Request) {
		queries.Store(r.FormValue("query"), true)
		http.NotFound(w, r)
	})
	o := s.watch(configFlag(t, fmt.Sprintf(`
rabbitmq: [{name: rabbit, url: %[1]q, hosts: [rabbitmq]}]
promql: [{name: kafka, url: %[1]q, trigger_types: [kafka], queue_key: topic, backlog: "lag{topic=${queue}}"}]`, broker.url), nil))
	s.within(patience, all(is(1, verdict, "reason", "trigger_failing"), is(0, "keda_backlog_trigger_up", "trigger_type", odd), absent("keda_backlog_forged")))

	outputs := s.outputs(o, "odd")
	pages, terminal := map[string]string{}, map[string]string{}
	for place, text := range outputs {
		switch {
		case place == "/" || strings.HasPrefix(place, "/workloads"):
			pages[place] = text
		case strings.HasPrefix(place, "/api"), strings.HasSuffix(place, "json"):
			if !json.Valid([]byte(text)) {
				t.Errorf("%s is not JSON:\n%s", place, text)
			}
		case place != "/metrics":
			terminal[place] = text
		}
	}
	expectNowhere(t, pages, "<script")
	expectNowhere(t, terminal, "\x1b", "\u202e", "\nkeda_backlog_forged")
	for query := range queries.Range {
		if text := query.(string); text != "" && text != fmt.Sprintf("lag{topic=%q}", odd) && text != fmt.Sprintf("lag{topic=%q}", strings.TrimSpace(odd)) {
			t.Errorf("the topic is not one string in the query %s", text)
		}
	}
}

func testBadObjects(t *testing.T, l *lab.Lab) {
	s := emptyScene(t, l)
	ctx, namespace := t.Context(), s.workload.Namespace
	lab.Must(t, s.queue.Send(ctx, held))
	s.put(s.workload.Name, nil, s.queue.Trigger(nil))
	o := s.watch()
	well := all(is(1, sourceUp, "source", "kubernetes"), of(s.workload.Name, is(held, messages), is(0, deadLetters), is(0, slots, "state", "running")))
	s.within(patience, well)

	huge, crowd, many := strings.Repeat("x", 400<<10), labels{}, []lab.Trigger{}
	chain := []lab.Fields{{"name": "V0", "value": "x"}}
	for i := range 2000 {
		crowd[fmt.Sprint("key", i)] = "value"
		many = append(many, lab.Trigger{Type: "aws-sqs-queue", Metadata: labels{"queueURL": fmt.Sprint("queue", i)}})
		chain = append(chain, lab.Fields{"name": fmt.Sprint("V", i+1), "value": fmt.Sprintf("$(V%d)$(V%[1]d)", i)})
	}
	fromEnv := []lab.Trigger{{Type: "aws-sqs-queue", Metadata: labels{"queueURLFromEnv": "V2000"}}}
	bad := map[string]lab.Workload{
		"many-triggers": {Triggers: many},
		"many-keys":     {Triggers: []lab.Trigger{{Type: "aws-sqs-queue", Metadata: crowd}}, Labels: crowd},
		"huge-values":   {Triggers: []lab.Trigger{{Type: huge, Name: huge, Metadata: labels{"queueURL": huge}}}, Annotations: labels{workload.AnnotationQueue: huge[:200<<10]}},
		"doubling-env":  {Triggers: fromEnv, JobSpec: lab.Fields{"template": lab.Fields{"spec": lab.Fields{"containers": []lab.Fields{{"name": "worker", "env": chain}}}}}},
		"no-containers": {Triggers: fromEnv, JobSpec: lab.Fields{"template": lab.Fields{}}},
		"wild-numbers": {
			Triggers: []lab.Trigger{s.queue.Trigger(labels{"queueLength": "0", "activationQueueLength": "NaN"}), s.queue.Trigger(labels{"queueLength": "1e-320"})},
			Min:      1<<31 - 1, Max: 1, Annotations: labels{workload.AnnotationDrainObjective: "-1h", workload.AnnotationExpectedDuration: "9999999y"},
			Spec: lab.Fields{"pollingInterval": 1<<31 - 1, "scalingStrategy": lab.Fields{"strategy": "custom", "customScalingRunningJobPercentage": "Inf"}},
		},
		"secret-target": {Kind: "ScaledObject", Triggers: fromEnv, Spec: lab.Fields{"scaleTargetRef": lab.Fields{"apiVersion": "v1", "kind": "Secret", "name": "token"}}},
		"path-target":   {Kind: "ScaledObject", Triggers: fromEnv, Spec: lab.Fields{"scaleTargetRef": lab.Fields{"name": "../secrets/token"}}},
	}
	for name, w := range bad {
		w.Namespace, w.Name = namespace, name
		lab.Must(t, l.Deploy(ctx, w))
	}
	s.warn("Job", "x", "FailedCreate", huge)

	s.within(patience, all(well, func(samples lab.Samples) error {
		if seen := len(samples.Select(workloadInfo)); seen != len(bad)+1 {
			return fmt.Errorf("%d of %d workloads are seen", seen, len(bad)+1)
		}
		return nil
	}))
	for end := time.Now().Add(3 * lab.PollInterval); time.Now().Before(end); time.Sleep(lab.PollInterval) {
		s.within(noticeWithin, well)
	}
	paths := []string{"/metrics", "/", "/api/v1/workloads"}
	for name, w := range bad {
		if w.Kind == "" {
			paths = append(paths, "/workloads/"+namespace+"/ScaledJob/"+name, "/api/v1/workloads/"+namespace+"/ScaledJob/"+name)
		}
	}
	for _, path := range paths {
		if size := len(get(t, o.URL+path)); size >= len(huge) {
			t.Errorf("%s has grown to %d bytes", path, size)
		}
	}
}
