package kube

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/klog/v2"

	"keda-backlog-exporter/internal/source/poll/polltest"
	"keda-backlog-exporter/internal/workload"
)

func TestMain(m *testing.M) {
	klog.SetSlogLogger(slog.New(slog.DiscardHandler))
	os.Exit(m.Run())
}

// watched is a running source and all that it has reported.
type watched struct {
	*polltest.Recorder
	*apiServer
}

// patient timing suits the tests in which nothing hangs.
var patient = Timing{Interval: 20 * time.Millisecond, Timeout: time.Minute}

func (s *apiServer) run(timing Timing, scope Scope) watched {
	return watched{polltest.Start(s.t, func(ctx context.Context, _ func() []workload.QueueRequest, sink workload.Sink) {
		NewSource(s.cluster, scope, timing, sink).Run(ctx)
	}), s}
}

func (w watched) awaitHealth(want workload.Reason, blind ...string) {
	w.t.Helper()
	polltest.Await(w.t, "health", fmt.Sprint(want, blind), func() string {
		health := w.Health(workload.SourceKubernetes)
		return fmt.Sprint(health.Status, health.Blind)
	})
}

// awaitWatches is needed before a change, since the stand-in replays nothing to a late watch.
func (w watched) awaitWatches(resources ...string) {
	w.t.Helper()
	for _, resource := range resources {
		polltest.Await(w.t, "a watch of "+resource, true, func() bool { return w.watching(resource) })
	}
}

func (w watched) jobChanges(name string) (changes []workload.Change) {
	for _, input := range w.Inputs() {
		if input.Job != nil && input.Job.Name == name {
			changes = append(changes, input.Change)
		}
	}
	return changes
}

// awaitTarget takes a ScaledObject's state as its replicas, "unknown" or "missing", and then its pods.
func (w watched) awaitTarget(name, want string) {
	w.t.Helper()
	polltest.Await(w.t, name, want, func() string {
		state, pods := "unreported", map[string]bool{}
		for _, input := range w.Inputs() {
			switch target, pod := input.Target, input.Pod; {
			case pod != nil && pod.Owner.Name == name && input.Change.Gone():
				delete(pods, pod.Name)
			case pod != nil && pod.Owner.Name == name:
				pods[pod.Name] = true
			case target == nil || target.Owner.Name != name:
			case target.Missing:
				state = "missing"
			case target.Replicas.Known:
				state = fmt.Sprint(target.Replicas.Value)
			default:
				state = "unknown"
			}
		}
		return strings.Join(append([]string{state}, slices.Sorted(maps.Keys(pods))...), " ")
	})
}

func (w watched) awaitReferences(name, want string) {
	w.t.Helper()
	polltest.Await(w.t, name, want, func() (found string) {
		for _, input := range w.Inputs() {
			if references := input.References; references != nil && references.Name == name {
				found = fmt.Sprint(references.Env[0], references.MissingAuth)
			}
		}
		return found
	})
}

const (
	ownedJob   = `{apiVersion: batch/v1, kind: Job, metadata: {name: %s, labels: {scaledjob.keda.sh/name: orders}}}`
	deployment = `{apiVersion: apps/v1, kind: Deployment, metadata: {name: %[1]s}, spec: {replicas: 1, selector: {matchLabels: {app: %[1]s}}}}`
	replica    = `{apiVersion: v1, kind: Pod, metadata: {name: %[1]s-pod, labels: {app: %[1]s, pod-template-hash: abc},
		ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: %[1]s-abc, controller: true}]}}`
	scaledTarget = `{apiVersion: keda.sh/v1alpha1, kind: ScaledObject, metadata: {name: %s}, spec: {scaleTargetRef: %s}}`
	crewKinds    = `{"resources": [{"name": "crews", "kind": "Crew"}, {"name": "crews/scale", "kind": "Scale"}]}`
)

func TestARelistSaysWhatWentInTheGap(t *testing.T) {
	for name, streams := range map[string]bool{"streamed": true, "paged": false} {
		t.Run(name, func(t *testing.T) {
			s := newAPIServer(t)
			s.streams = streams
			const count = 2*pageSize + 1
			for i := range count {
				s.put(ownedJob, fmt.Sprint("job", i))
			}
			s.put(`{apiVersion: batch/v1, kind: Job, metadata: {name: foreign}}`)
			w := s.run(patient, Scope{})
			w.awaitHealth(workload.StatusOK)
			expectEqual(t, len(slices.DeleteFunc(w.Inputs(), func(input workload.Input) bool { return input.Job == nil })), count)
			expectEqual(t, s.asked(`/jobs\?.*limit=`), map[bool]int{false: 3}[streams])

			w.awaitWatches("jobs")
			s.remove("jobs", "job0")
			s.put(ownedJob, "new")
			s.expire("job1")
			polltest.Await(t, "job1", 2, func() int { return len(w.jobChanges("job1")) })
			expectEqual(t, w.jobChanges("job0"), []workload.Change{workload.Existing, workload.Deleted})
			expectEqual(t, w.jobChanges("job1"), []workload.Change{workload.Existing, workload.Vanished})
			expectEqual(t, w.jobChanges("job2"), []workload.Change{workload.Existing})
			expectEqual(t, w.jobChanges("new"), []workload.Change{workload.Seen})
		})
	}
}

func TestAListThatBreaksOffRemovesNothing(t *testing.T) {
	s := newAPIServer(t)
	for i := range pageSize + 1 {
		s.put(ownedJob, fmt.Sprint("job", i))
	}
	w := s.run(patient, Scope{})
	w.awaitHealth(workload.StatusOK)
	w.awaitWatches("jobs")
	s.answer("continue=", status(http.StatusInternalServerError))
	s.expire()
	w.awaitHealth(workload.StatusError)
	s.answer("continue=", nil)
	w.awaitHealth(workload.StatusOK)
	if slices.ContainsFunc(w.Inputs(), func(input workload.Input) bool { return input.Change.Gone() }) {
		t.Error("a Job was reported as gone")
	}
}

func TestAFaultIsNamedAndHeals(t *testing.T) {
	for name, c := range map[string]struct {
		requests string
		answer   http.HandlerFunc
		want     workload.Reason
		advice   string
	}{
		"no CRDs":          {"keda.sh", status(http.StatusNotFound), workload.StatusNotFound, "CRDs are not installed"},
		"no right to pods": {"/pods", status(http.StatusForbidden), workload.StatusDenied, "list and watch pods in all namespaces"},
		"a hung server":    {"probe", hang, workload.StatusTimeout, "does not answer in time"},
		"throttling":       {"probe", status(http.StatusTooManyRequests), workload.StatusThrottled, "throttling"},
		"a slow relist": {"/jobs?", func(w http.ResponseWriter, r *http.Request) {
			if !r.URL.Query().Has("fieldSelector") {
				time.Sleep(time.Second)
				w.WriteHeader(http.StatusBadRequest)
			}
		}, workload.StatusStale, "slow to list them again"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newAPIServer(t)
			w := s.run(Timing{Interval: 20 * time.Millisecond, Timeout: 200 * time.Millisecond}, Scope{})
			w.awaitHealth(workload.StatusOK)
			w.awaitWatches("jobs", "pods", "scaledjobs")
			s.answer(c.requests, c.answer)
			s.expire()
			polltest.Await(t, "the advice", true, func() bool {
				return slices.ContainsFunc(w.Inputs(), func(input workload.Input) bool {
					return input.Health != nil && input.Health.Status == c.want && strings.Contains(input.Health.Advice, c.advice)
				})
			})
			s.answer(c.requests, nil)
			w.awaitHealth(workload.StatusOK)
		})
	}
}

func TestASilentWatchIsResumedWithoutAList(t *testing.T) {
	s := newAPIServer(t)
	// The reflector takes an empty watch of under a second for a failure.
	s.cluster.silence = 1200 * time.Millisecond
	const watches = `/jobs\?.*resourceVersion=1&.*watch=true`
	s.run(patient, Scope{}).awaitHealth(workload.StatusOK)
	polltest.Await(t, "a second watch", true, func() bool { return s.asked(watches) > 1 })
	expectEqual(t, s.asked(`/jobs\?.*limit=`), 1)
}

func TestAWatchThatIsNeverAnsweredTimesOut(t *testing.T) {
	s := newAPIServer(t)
	s.cluster.silence = 50 * time.Millisecond
	s.answer("watch=true", hang)
	_, err := s.cluster.watch(t.Context(), jobs, "", metav1.ListOptions{})
	expectEqual(t, statusOf(err), workload.StatusTimeout)
}

func TestOneNamespaceNeverHidesAnother(t *testing.T) {
	s := newAPIServer(t)
	s.put(`{apiVersion: keda.sh/v1alpha1, kind: ScaledObject, metadata: {name: web, namespace: bank}, spec: {scaleTargetRef: {name: web}}}`)
	s.answer("/bank/", status(http.StatusForbidden))
	w := s.run(patient, Scope{Namespaces: []string{"shop", "bank", "shop"}})
	w.awaitHealth(workload.StatusOK, "bank")

	// The namespace opens, and its first look at its targets takes a while.
	before := len(w.Inputs())
	s.answer("/bank/deployments", func(w http.ResponseWriter, r *http.Request) {
		time.Sleep(200 * time.Millisecond)
		s.serveObjects(w, r)
	})
	s.answer("/bank/", nil)
	w.awaitHealth(workload.StatusOK)
	for _, input := range w.Inputs()[before:] {
		if input.Health != nil && input.Health.Status != workload.StatusOK {
			t.Fatalf("the whole source was reported as %s", input.Health.Status)
		}
	}
}

func TestPodsFollowTheirScaledObject(t *testing.T) {
	s := newAPIServer(t)
	for _, name := range []string{"web", "api"} {
		s.put(deployment, name)
		s.put(replica, name)
	}
	s.put(scaledTarget, "first", "{name: web}")
	w := s.run(patient, Scope{})
	w.awaitTarget("first", "1 web-pod")
	w.awaitWatches("scaledobjects", "deployments")

	// KEDA refuses a second ScaledObject for one target.
	s.put(scaledTarget, "second", "{name: web}")
	w.awaitTarget("second", "unknown")
	s.put(scaledTarget, "first", "{name: api}")
	w.awaitTarget("first", "1 api-pod")
	w.awaitTarget("second", "1 web-pod")
	s.put(scaledTarget, "first", "{name: web}")
	w.awaitTarget("second", "unknown")
	s.remove("scaledobjects", "first")
	w.awaitTarget("second", "1 web-pod")

	s.put(scaledTarget, "third", "{name: later}")
	w.awaitTarget("third", "missing")
	s.put(deployment, "later")
	w.awaitTarget("third", "1")
}

func TestTargetsOfOtherKinds(t *testing.T) {
	s := newAPIServer(t)
	s.answer("/apis/example.test/v1", reply(crewKinds))
	s.answer("/apis/example.test/v1/namespaces/", status(http.StatusNotFound))
	s.answer("/apis/example.test/v1/namespaces/shop/crews/crew/scale", reply(`{"spec": {"replicas": 4}, "status": {"selector": "app=crew"}}`))
	s.answer("/apis/example.test/v1/namespaces/shop/crews/garbled/scale", reply(`{"spec": {"replicas": 4}, "status": {"selector": "(("}}`))
	s.answer("/apis/hung.test/", hang)
	s.put(replica, "crew")
	s.put(replica, "bystander")
	const crew = "{apiVersion: example.test/v1, kind: Crew, name: %s}"
	cases := map[string][2]string{
		"crew":    {fmt.Sprintf(crew, "crew"), "4 crew-pod"},
		"garbled": {fmt.Sprintf(crew, "garbled"), "unknown"},
		"absent":  {fmt.Sprintf(crew, "absent"), "missing"},
		"path":    {fmt.Sprintf(crew, "../secrets/token"), "missing"},
		"secret":  {"{apiVersion: v1, kind: Secret, name: token}", "missing"},
		"version": {"{apiVersion: v1/namespaces/shop/secrets, kind: Secret, name: token}", "missing"},
	}
	// One after another, their time-outs would outlast the test.
	for i := range 100 {
		cases[fmt.Sprint("a-hung", i)] = [2]string{fmt.Sprintf("{apiVersion: hung.test/v1, kind: Crew, name: crew%d}", i), "unknown"}
	}
	for name, c := range cases {
		s.put(scaledTarget, name, c[0])
	}
	w := s.run(Timing{Interval: 20 * time.Millisecond, Timeout: 500 * time.Millisecond}, Scope{})
	for name, c := range cases {
		w.awaitTarget(name, c[1])
	}
	expectEqual(t, s.asked("secrets"), 0)
}

const (
	settings  = `{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {URL: %q}}`
	template  = `{spec: {containers: [{envFrom: [{configMapRef: {name: settings}}]}]}}`
	fromEnv   = `triggers: [{type: rabbitmq, metadata: {hostFromEnv: URL, passwordFromEnv: URL}, authenticationRef: {name: login}}]`
	scaledJob = `{apiVersion: keda.sh/v1alpha1, kind: ScaledJob, metadata: {name: %s}, spec: {jobTargetRef: {template: %s}, ` + fromEnv + `}}`
)

func TestReferencesAreLookedUpAndKeptCurrent(t *testing.T) {
	s := newAPIServer(t)
	s.put(settings, "amqp://user:hunter2@one/")
	s.put(scaledJob, "job", template)
	s.put(`{apiVersion: keda.sh/v1alpha1, kind: ScaledObject, metadata: {name: object}, spec: {scaleTargetRef: {name: web}, %s}}`, fromEnv)
	s.answer("/apis/apps/v1", func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/apis/apps/v1" {
			s.serveObjects(w, r)
			return
		}
		fmt.Fprint(w, `{"resources": [{"name": "deployments", "kind": "Deployment"}, {"name": "deployments/scale"}]}`)
	})
	w := s.run(patient, Scope{})
	w.awaitReferences("job", "map[host:amqp://one/] [0]")
	w.awaitReferences("object", "map[] [0]")

	w.awaitWatches("triggerauthentications")
	s.put(`{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {template: %s}}`, template)
	s.put(`{apiVersion: keda.sh/v1alpha1, kind: TriggerAuthentication, metadata: {name: login}}`)
	s.put(settings, "amqp://two/")
	w.awaitReferences("job", "map[host:amqp://two/] []")
	w.awaitReferences("object", "map[host:amqp://two/] []")

	// An outage changes nothing, and a withdrawn right is an answer.
	s.answer("configmaps", status(http.StatusInternalServerError))
	asked := s.asked("configmaps")
	polltest.Await(t, "retries", true, func() bool { return s.asked("configmaps") > asked+6 })
	w.awaitReferences("job", "map[host:amqp://two/] []")
	s.answer("configmaps", status(http.StatusForbidden))
	w.awaitReferences("job", "map[] []")
}

func TestOneWorkloadCausesABoundedNumberOfRequests(t *testing.T) {
	s := newAPIServer(t)
	s.put(scaledJob, "greedy", `{spec: {containers: [{envFrom: [`+func() (sources string) {
		for i := range 10 * maxConfigMaps {
			sources += fmt.Sprintf("{configMapRef: {name: absent%d}},", i)
		}
		return sources
	}()+`]}]}}`)
	s.run(Timing{Interval: time.Hour, Timeout: time.Minute}, Scope{}).awaitHealth(workload.StatusOK)
	expectEqual(t, s.asked("configmaps"), maxConfigMaps)
}
