package brokers_test

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"keda-backlog-exporter/internal/source/brokers"
	"keda-backlog-exporter/internal/source/containerapps/armtest"
	"keda-backlog-exporter/internal/source/external/scalertest"
	"keda-backlog-exporter/internal/source/poll/polltest"
	"keda-backlog-exporter/internal/workload"
)

const (
	// secret is in every credential, and in every error that a stand-in sends.
	secret       = "hunter2"
	ownAccount   = "111111111111"
	subscription = "00000000-0000-0000-0000-000000000001"
)

// standIn is a loopback server whose answers a test can replace.
type standIn struct {
	url, address string

	mu      sync.Mutex
	fault   http.HandlerFunc
	traffic bytes.Buffer
}

func newStandIn(t *testing.T, usual http.Handler) *standIn {
	t.Helper()
	s := new(standIn)
	server, address := scalertest.Start(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		r.Body = io.NopCloser(bytes.NewReader(body))
		s.mu.Lock()
		fmt.Fprintf(&s.traffic, "%s %s %v %s\n", r.Method, r.URL, r.Header, body)
		fault := s.fault
		s.mu.Unlock()
		if fault != nil {
			fault(w, r)
		} else {
			usual.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(server.Close)
	s.url, s.address = server.URL, address
	return s
}

func (s *standIn) set(fault http.HandlerFunc) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.fault = fault
}

// heard counts how often the text was in a request.
func (s *standIn) heard(text string) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return strings.Count(s.traffic.String(), text)
}

func (s *standIn) await(t *testing.T, text string) {
	t.Helper()
	polltest.Await(t, "a request with "+text, true, func() bool { return s.heard(text) > 0 })
}

// world is a stand-in for every source. They all hold the same queues.
type world struct {
	*polltest.Recorder
	t       *testing.T
	dir     string
	servers map[string]*standIn
	// stranger is listed nowhere, and must never hear from the exporter.
	stranger, identity *standIn
	arm                armtest.Server
	// depths and deadLetterOf are keyed by queue name.
	depths, deadLetterOf sync.Map
}

// newWorld sets the environment, so that no SDK looks beyond loopback.
func newWorld(t *testing.T) *world {
	t.Helper()
	w := &world{t: t, dir: t.TempDir()}
	w.depths.Store("orders", 7)
	w.depths.Store("orders-poison", 2)
	w.deadLetterOf.Store("orders", "orders-poison")
	w.arm.Put(eventJob("media", "resize"))
	w.stranger, w.identity = newStandIn(t, http.NotFoundHandler()), newStandIn(t, http.HandlerFunc(armtest.IssueToken))
	w.servers = map[string]*standIn{
		"sqs": newStandIn(t, http.HandlerFunc(w.serveSQS)), "cloudwatch": newStandIn(t, http.HandlerFunc(serveCloudWatch)),
		"rabbitmq": newStandIn(t, http.HandlerFunc(w.serveRabbitMQ)), "azure_queue": newStandIn(t, http.HandlerFunc(w.serveAzureQueue)),
		"promql": newStandIn(t, http.HandlerFunc(w.servePrometheus)), "container_apps": newStandIn(t, &w.arm),
		"external_scaler": newStandIn(t, scalertest.Handler(func(metadata map[string]string) (int, error) {
			depth, _ := w.depth(metadata["queueName"])
			return depth, nil
		})),
	}
	w.write("password", secret)
	w.write("connection", "QueueEndpoint="+w.servers["azure_queue"].url+"/store;SharedAccessSignature=sig="+secret+"\n")
	w.write("aws-keys", "[default]\naws_access_key_id=FIRSTKEY\naws_secret_access_key="+secret)

	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "AWS_") || strings.HasPrefix(name, "AZURE_") {
			t.Setenv(name, "")
		}
	}
	for _, variable := range append(armtest.IdentityEnv(w.identity.url),
		"AWS_EC2_METADATA_DISABLED=true", "AWS_REGION=eu-west-1", "AWS_CONFIG_FILE="+os.DevNull, "AWS_SHARED_CREDENTIALS_FILE="+filepath.Join(w.dir, "aws-keys"),
		"AWS_ENDPOINT_URL="+w.servers["sqs"].url, "AWS_ENDPOINT_URL_CLOUDWATCH="+w.servers["cloudwatch"].url) {
		name, value, _ := strings.Cut(variable, "=")
		t.Setenv(name, value)
	}
	return w
}

func (w *world) write(name, text string) string {
	w.t.Helper()
	path := filepath.Join(w.dir, name)
	if err := cmp.Or(os.WriteFile(path+".new", []byte(text), 0o600), os.Rename(path+".new", path)); err != nil {
		w.t.Fatal(err)
	}
	return path
}

// everything configures every source. $name stands for a stand-in's host and port.
const everything = `
sqs: {cloudwatch: {enabled: true, interval: 50ms}}
rabbitmq:
- {name: rabbit, url: "http://$rabbitmq", hosts: [rabbitmq.shop.svc], basic_auth: {username: monitor, password_file: password}}
azure_queue:
  accounts: [{name: store, connection_string_file: connection}]
promql:
- name: kafka
  url: http://$promql
  authorization: {credentials_file: password}
  trigger_types: [kafka]
  queue_key: topic
  backlog: sum(lag{topic=${queue}, group=${metadata.consumerGroup}})
  dead_letters: sum(size{topic=${dead_letter_queue}})
external_scalers:
- {name: kubemq, address: "$external_scaler", metadata: {kubemqAddress: "kubemq.shop:50000"}, metadata_files: {authToken: password}}
container_apps:
  url: http://$container_apps
  subscriptions: [{id: ` + subscription + `}]
`

// start runs the brokers, and at the end checks what must hold in every test.
func (w *world) start(config string, requests ...workload.QueueRequest) {
	w.t.Helper()
	for name, server := range w.servers {
		config = strings.ReplaceAll(config, "$"+name, server.address)
	}
	var log bytes.Buffer
	set, err := brokers.New(brokers.Options{
		ConfigFile: w.write("config.yml", config), PollInterval: 40 * time.Millisecond, Timeout: 3 * time.Second, Window: time.Second,
		Logger: slog.New(slog.NewTextHandler(&log, &slog.HandlerOptions{Level: slog.LevelDebug})),
	})
	if err != nil {
		w.t.Fatal(err)
	}
	w.t.Cleanup(func() {
		if sent, err := json.Marshal(w.Inputs()); err != nil || strings.Contains(string(sent)+log.String(), secret) {
			w.t.Errorf("a secret was reported or logged (%v)", err)
		}
		if w.stranger.heard("\n") > 0 {
			w.t.Errorf("an unlisted address was dialled:\n%s", &w.stranger.traffic)
		}
	})
	w.Recorder = polltest.Start(w.t, set.Run, requests...)
}

// requests returns a request for the queue orders on every broker, named after its source.
func (w *world) requests() []workload.QueueRequest {
	return []workload.QueueRequest{
		polltest.Request("sqs", "aws-sqs-queue", "queueURL", queueURL(ownAccount, "orders")),
		polltest.Request("rabbitmq", "rabbitmq", "host", "amqp://rabbitmq:5672/", "queueName", "orders"),
		polltest.Request("azure_queue", "azure-queue", "accountName", "store", "queueName", "orders"),
		withDeadLetters("orders-poison", polltest.Request("promql", "kafka", "topic", "orders", "consumerGroup", "billing")),
		withDeadLetters("orders-poison", polltest.Request("external_scaler", "external",
			"scalerAddress", w.servers["external_scaler"].address, "kubemqAddress", "kubemq:50000", "queueName", "orders")),
	}
}

// healthy is the summary of each of those requests' reports.
var healthy = map[string]string{
	"sqs":             "eu-west-1/111111111111/orders=7 | eu-west-1/111111111111/orders-poison=2",
	"rabbitmq":        "rabbit/%2F/orders=7 | rabbit/%2F/orders-poison=2",
	"azure_queue":     "azure/store/orders=7 | azure/store/orders-poison=2",
	"promql":          "promql:kafka/billing/orders=7 | promql:kafka/-/orders-poison=2",
	"external_scaler": "external/kubemq/orders=7 | external/kubemq/orders-poison=2",
}

// asGuess is a source's healthy summary, for a queue that was only matched by name.
func asGuess(source string) string { return strings.Replace(healthy[source], " |", " guessed |", 1) }

func withDeadLetters(annotation string, request workload.QueueRequest) workload.QueueRequest {
	request.DeadLetterQueue = annotation
	return request
}

func withQueue(annotation string, request workload.QueueRequest) workload.QueueRequest {
	request.Queue = annotation
	return request
}

func queueURL(account, name string) string {
	return "https://sqs.eu-west-1.amazonaws.com/" + account + "/" + name
}

// summary shows a report as its queues, a bar, and its dead-letter queues.
func summary(report workload.QueueReport) string {
	if report.Source == "" {
		return "no report"
	}
	var words []string
	add := func(queues []workload.Queue) {
		for _, q := range queues {
			if q.Status != workload.StatusOK && q == (workload.Queue{Path: q.Path, Status: q.Status}) {
				words = append(words, q.Path+"="+string(q.Status))
			} else {
				words = append(words, fmt.Sprint(q.Path, "=", q.Depth.Or(-1)))
			}
		}
	}
	add(report.Queues)
	if report.Guessed {
		words = append(words, "guessed")
	}
	words = append(words, "|")
	add(report.DeadLetters)
	return strings.Join(words, " ")
}

func (w *world) expect(name, want string) {
	w.t.Helper()
	polltest.Await(w.t, name, want, func() string { return summary(w.Report(name)) })
}

func (w *world) expectHealth(source string, want workload.Reason) {
	w.t.Helper()
	polltest.Await(w.t, source+"'s health", want, func() workload.Reason { return w.Health(source).Status })
}

func (w *world) expectNote(name, text string) {
	w.t.Helper()
	if notes := strings.Join(w.Report(name).Notes, "\n"); !strings.Contains(notes, text) {
		w.t.Errorf("%s has no note about %q in:\n%s", name, text, notes)
	}
}

// reportCase is a request and the summary of the report that it must get.
type reportCase struct {
	request workload.QueueRequest
	want    string
}

func (w *world) check(config string, cases ...reportCase) {
	w.t.Helper()
	var requests []workload.QueueRequest
	for _, c := range cases {
		requests = append(requests, c.request)
	}
	w.start(config, requests...)
	for _, c := range cases {
		w.expect(c.request.Name, c.want)
	}
}

func (w *world) depth(name string) (int, bool) {
	depth, found := w.depths.Load(name)
	count, _ := depth.(int)
	return count, found
}

type object = map[string]any

func reply(out http.ResponseWriter, body any) { _ = json.NewEncoder(out).Encode(body) }

func awsError(code string) http.HandlerFunc {
	return func(out http.ResponseWriter, _ *http.Request) {
		out.WriteHeader(http.StatusBadRequest)
		reply(out, object{"__type": "com.amazonaws.sqs#" + code, "message": secret})
	}
}

func (w *world) serveSQS(out http.ResponseWriter, r *http.Request) {
	if r.Header.Get("X-Amz-Target") == "" {
		fmt.Fprint(out, `<AssumeRoleResponse><AssumeRoleResult><Credentials><AccessKeyId>ROLEKEY</AccessKeyId><SecretAccessKey>`+secret+
			`</SecretAccessKey><SessionToken>t</SessionToken><Expiration>2999-01-01T00:00:00Z</Expiration></Credentials></AssumeRoleResult></AssumeRoleResponse>`)
		return
	}
	var input struct{ QueueURL, QueueName string }
	_ = json.NewDecoder(r.Body).Decode(&input)
	parts := strings.Split(cmp.Or(input.QueueURL, ownAccount+"/"+input.QueueName), "/")
	account, name := parts[len(parts)-2], parts[len(parts)-1]
	depth, found := w.depth(name)
	switch {
	case !found:
		awsError("QueueDoesNotExist")(out, r)
	case input.QueueName != "":
		reply(out, object{"QueueUrl": w.stranger.url + "/" + account + "/" + name})
	case (account != ownAccount) != strings.Contains(r.Header.Get("Authorization"), "ROLEKEY") && account != "333333333333":
		awsError("AccessDeniedException")(out, r)
	default:
		attributes := object{"ApproximateNumberOfMessages": fmt.Sprint(depth - 1), "ApproximateNumberOfMessagesNotVisible": "1", "ApproximateNumberOfMessagesDelayed": "9"}
		if target, redrives := w.deadLetterOf.Load(name); redrives {
			attributes["RedrivePolicy"] = fmt.Sprintf(`{"deadLetterTargetArn":"arn:aws:sqs:eu-west-1:%s:%s","maxReceiveCount":"3"}`, account, target)
		}
		reply(out, object{"Attributes": attributes})
	}
}

func serveCloudWatch(out http.ResponseWriter, r *http.Request) {
	results := ""
	for i := 1; r.FormValue(fmt.Sprintf("MetricDataQueries.member.%d.Id", i)) != ""; i++ {
		results += "<member><Id>" + r.FormValue(fmt.Sprintf("MetricDataQueries.member.%d.Id", i)) +
			"</Id><StatusCode>Complete</StatusCode><Values><member>90</member><member>30</member></Values></member>"
	}
	if r.FormValue("MetricDataQueries.member.501.Id") != "" {
		out.WriteHeader(http.StatusBadRequest)
	}
	fmt.Fprint(out, "<GetMetricDataResponse><GetMetricDataResult><MetricDataResults>"+results+"</MetricDataResults></GetMetricDataResult></GetMetricDataResponse>")
}

func (w *world) serveRabbitMQ(out http.ResponseWriter, r *http.Request) {
	queue := func(name string, depth int) object {
		policy := object{}
		if target, routes := w.deadLetterOf.Load(name); routes {
			policy = object{"dead-letter-exchange": "", "dead-letter-routing-key": target}
		}
		return object{"vhost": "/", "name": name, "messages_ready": depth - 1, "messages_unacknowledged": 1, "effective_policy_definition": policy}
	}
	if r.URL.Path == "/api/queues" || r.FormValue("use_regex") != "" {
		all := []object{}
		for name, depth := range w.depths.Range {
			if strings.HasPrefix(name.(string), strings.TrimSuffix(r.FormValue("name"), ".*")) {
				all = append(all, queue(name.(string), depth.(int)))
			}
		}
		if r.FormValue("page") != "" {
			reply(out, object{"items": all})
		} else {
			reply(out, all)
		}
		return
	}
	name, _ := url.PathUnescape(strings.TrimPrefix(r.URL.EscapedPath(), "/api/queues/%2F/"))
	if depth, found := w.depth(name); found {
		reply(out, queue(name, depth))
	} else {
		http.NotFound(out, r)
	}
}

func (w *world) serveAzureQueue(out http.ResponseWriter, r *http.Request) {
	if depth, found := w.depth(filepath.Base(r.URL.Path)); found {
		out.Header().Set("X-Ms-Approximate-Messages-Count", fmt.Sprint(depth))
	} else {
		http.NotFound(out, r)
	}
}

func (w *world) servePrometheus(out http.ResponseWriter, r *http.Request) {
	result := []object{}
	if depth, found := w.depth(strings.Split(r.FormValue("query"), `"`)[1]); found {
		result = append(result, object{"metric": object{}, "value": []any{1.5, fmt.Sprint(depth)}})
	}
	reply(out, object{"status": "success", "data": object{"resultType": "vector", "result": result}})
}
