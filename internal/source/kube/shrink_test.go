package kube

import (
	"regexp"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"keda-backlog-exporter/internal/workload"
)

var orders = workload.Key{Namespace: "shop", Kind: workload.ScaledJob, Name: "orders"}

// at is the time that T1, T2 and so on stand for in a manifest.
func at(second int) time.Time { return time.Date(2026, 1, 1, 0, 0, second, 0, time.UTC) }

func object[T any](t *testing.T, text string) *T {
	t.Helper()
	return decode[T](t, regexp.MustCompile(`\bT(\d)\b`).ReplaceAllString(text, `"2026-01-01T00:00:0${1}Z"`))
}

// expectRecord compares through a text form, in which times have no location.
func expectRecord[T any](t *testing.T, got, want *T) {
	t.Helper()
	text := func(record *T) string {
		encoded, err := yaml.Marshal(record)
		if err != nil {
			t.Fatal(err)
		}
		return regexp.MustCompile(`"?\d{4}-\S+`).ReplaceAllStringFunc(string(encoded), func(stamp string) string {
			parsed, _ := time.Parse(time.RFC3339, strings.Trim(stamp, `"`))
			return parsed.UTC().String()
		})
	}
	expectEqual(t, text(got), text(want))
}

func TestShrinkJob(t *testing.T) {
	const metadata = `metadata: {namespace: shop, name: orders-x, uid: j, creationTimestamp: T1, labels: {scaledjob.keda.sh/name: orders}`
	for name, c := range map[string]struct {
		job  string
		want workload.Job
	}{
		"as KEDA makes it": {
			`, annotations: {scaledjob.keda.sh/generation: "8"}, ownerReferences: [{kind: ScaledJob, uid: o, controller: true}]}, status: {startTime: T2, failed: 2}`,
			workload.Job{OwnerUID: "o", Generation: 8, Started: at(2), FailedPods: 2},
		},
		"another's, with the label": {`, annotations: {scaledjob.keda.sh/generation: x}, ownerReferences: [{kind: CronJob, uid: o, controller: true}]}`, workload.Job{}},
		"complete": {
			`}, status: {conditions: [{type: SuccessCriteriaMet, status: "True", lastTransitionTime: T3}, {type: Complete, status: "True", lastTransitionTime: T4}]}`,
			workload.Job{Outcome: workload.Succeeded, Ending: at(3), Finished: at(4)},
		},
		"past its deadline": {
			`}, status: {conditions: [{type: Failed, status: "True", reason: DeadlineExceeded, lastTransitionTime: T4}]}`,
			workload.Job{Outcome: workload.Failed, Failure: workload.FailureDeadline, Finished: at(4)},
		},
		"out of retries": {
			`}, status: {conditions: [{type: Failed, status: "True", reason: BackoffLimitExceeded, lastTransitionTime: T4}]}`,
			workload.Job{Outcome: workload.Failed, Finished: at(4)},
		},
		"waiting for its pods to go": {`}, status: {conditions: [{type: FailureTarget, status: "True", lastTransitionTime: T3}]}`, workload.Job{Ending: at(3)}},
		"being deleted":              {`, deletionTimestamp: T5}`, workload.Job{Ending: at(5)}},
		"made suspended":             {`}, spec: {suspend: true}`, workload.Job{Suspended: at(1)}},
		"suspended later":            {`}, spec: {suspend: true}, status: {conditions: [{type: Suspended, status: "True", lastTransitionTime: T3}]}`, workload.Job{Suspended: at(3)}},
		"resumed":                    {`}, spec: {suspend: false}, status: {conditions: [{type: Suspended, status: "True"}, {type: Failed, status: "False"}]}`, workload.Job{}},
	} {
		t.Run(name, func(t *testing.T) {
			c.want.Owner, c.want.UID, c.want.Name, c.want.Created = orders, "j", "orders-x", at(1)
			job := object[batchv1.Job](t, "{"+metadata+c.job+"}")
			expectRecord(t, shrinkJob(job), &c.want)
		})
	}
}

func TestShrinkPod(t *testing.T) {
	const (
		runs     = `state: {running: {startedAt: T2}}`
		succeeds = `state: {terminated: {exitCode: 0, startedAt: T2, finishedAt: T3}}`
		pulls    = `image: "app:v2", state: {waiting: {reason: ImagePullBackOff, message: secret}}`
	)
	for name, c := range map[string]struct {
		metadata, policy, status string
		want                     workload.Pod
	}{
		"being created": {"", "Never", `containerStatuses: [{name: a, state: {waiting: {reason: ContainerCreating}}}]`, workload.Pod{}},
		"unschedulable": {"", "Never", `conditions: [{type: PodScheduled, status: "False"}]`, workload.Pod{Blocked: workload.StuckUnschedulable}},
		"unpullable":    {"", "Never", `containerStatuses: [{name: a, ` + pulls + `}]`, workload.Pod{Blocked: workload.StuckImagePull, Image: "app:v2"}},
		"with a bad init container": {
			"", "Never", `initContainerStatuses: [{name: i, image: init, state: {waiting: {reason: CreateContainerConfigError}}}]`,
			workload.Pod{Blocked: workload.StuckConfigError, Image: "init"},
		},
		"working beside a bad sidecar": {"", "Never", `containerStatuses: [{name: b, ` + pulls + `}, {name: a, ` + runs + `}]`, workload.Pod{Began: at(2), Working: true}},
		"with a default container": {
			"annotations: {kubectl.kubernetes.io/default-container: b}", "Never", `containerStatuses: [{name: a, ` + runs + `}, {name: b, ` + succeeds + `}]`,
			workload.Pod{Began: at(2), Exited: at(3), Lingering: true},
		},
		"about to be restarted": {"", "Always", `containerStatuses: [{name: a, ` + succeeds + `}, {name: b, ` + runs + `}]`, workload.Pod{Began: at(2), Exited: at(3)}},
		"looping for lack of memory": {
			"", "OnFailure", `containerStatuses: [{name: a, restartCount: 3, state: {waiting: {reason: CrashLoopBackOff}}, lastState: {terminated: {exitCode: 137, reason: OOMKilled, startedAt: T2, finishedAt: T3}}}]`,
			workload.Pod{Blocked: workload.StuckCrashLoop, Restarts: 3, Began: at(2), Exited: at(3), Failure: workload.FailureOutOfMemory},
		},
		"with a command that cannot start": {
			"", "Never", `phase: Failed, containerStatuses: [{name: a, state: {terminated: {exitCode: 128, startedAt: "1970-01-01T00:00:00Z", finishedAt: T3}}}]`,
			workload.Pod{Phase: workload.PodFailed, Began: at(3), Exited: at(3), Failure: workload.FailureExitCode},
		},
		"killed as its last restart began": {
			"deletionTimestamp: T5", "OnFailure", `phase: Failed, containerStatuses: [{name: a, state: {terminated: {exitCode: 143, startedAt: T2, finishedAt: T3}}, lastState: {terminated: {exitCode: 137, reason: OOMKilled}}}]`,
			workload.Pod{Phase: workload.PodFailed, Began: at(2), Exited: at(3), Deadline: at(5), Failure: workload.FailureOutOfMemory},
		},
		"past its own deadline": {
			"", "Never", `phase: Failed, reason: DeadlineExceeded, containerStatuses: [{name: a, state: {terminated: {exitCode: 143}}}]`,
			workload.Pod{Phase: workload.PodFailed, Failure: workload.FailureDeadline},
		},
		"lost by its kubelet": {
			"", "Never", `phase: Failed, containerStatuses: [{name: a, state: {terminated: {exitCode: 137, reason: ContainerStatusUnknown}}}]`, workload.Pod{Phase: workload.PodFailed},
		},
		"on a lost node": {
			"", "Never", `conditions: [{type: Ready, status: "False", lastTransitionTime: T4}, {type: ContainersReady, status: "True"}], containerStatuses: [{name: a, ` + runs + `}]`,
			workload.Pod{Began: at(2), Exited: at(4)},
		},
		"behind a readiness gate": {
			"", "Never", `conditions: [{type: Ready, status: "False", reason: ReadinessGatesNotReady}, {type: ContainersReady, status: "True"}], containerStatuses: [{name: a, ` + runs + `}]`,
			workload.Pod{Began: at(2), Working: true},
		},
		"with an init container on its next try":   {"", "OnFailure", `initContainerStatuses: [{name: i, restartCount: 2, ` + runs + `}]`, workload.Pod{}},
		"with an init container that came through": {"", "OnFailure", `initContainerStatuses: [{name: i, restartCount: 2, ` + succeeds + `}]`, workload.Pod{Recovered: true}},
		"evicted":   {"", "Never", `phase: Failed, reason: Evicted`, workload.Pod{Phase: workload.PodFailed, Failure: workload.FailureEvicted}},
		"preempted": {"deletionTimestamp: T5", "Never", `conditions: [{type: DisruptionTarget, status: "True"}]`, workload.Pod{Deadline: at(5), Failure: workload.FailureEvicted}},
	} {
		t.Run(name, func(t *testing.T) {
			pod := object[corev1.Pod](t, `{metadata: {name: p, uid: u, creationTimestamp: T1, `+c.metadata+`},
				spec: {restartPolicy: `+c.policy+`, containers: [{name: a}, {name: b}]}, status: {`+c.status+`}}`)
			c.want.Owner, c.want.UID, c.want.Name, c.want.Created = orders, "u", "p", at(1)
			expectRecord(t, shrinkPod(pod, orders), &c.want)
		})
	}
}

func TestAnInjectedProxyIsNotTheWorker(t *testing.T) {
	for containers, want := range map[string]string{"[{name: linkerd-proxy}, {name: app}]": "app", "[{name: linkerd-proxy}]": "linkerd-proxy"} {
		pod := object[corev1.Pod](t, `{spec: {containers: `+containers+`}, status: {containerStatuses: [{name: linkerd-proxy}, {name: app}]}}`)
		expectEqual(t, workerOf(pod).Name, want)
	}
}

func TestOnlyAJobsPodIsASlots(t *testing.T) {
	pod := object[corev1.Pod](t, `{metadata: {namespace: shop, labels: {scaledjob.keda.sh/name: orders}, ownerReferences: [{kind: Job, uid: j, controller: true}]},
		status: {conditions: [{type: Initialized, status: "True"}, {type: Ready, status: "False"}]}}`)
	expectRecord(t, shrinkJobPod(pod), &workload.Pod{Owner: orders, JobUID: "j", Conditions: []string{"Initialized"}})
	pod.OwnerReferences[0].Kind = "ReplicaSet"
	expectEqual(t, shrinkJobPod(pod), nil)
}

func TestShrinkTargets(t *testing.T) {
	key := func(kind string) targetKey {
		return targetKey{"shop", workload.TargetRef{APIVersion: "apps/v1", Kind: kind, Name: "web"}}
	}
	expectEqual(t, shrinkDeployment(object[appsv1.Deployment](t,
		`{metadata: {namespace: shop, name: web, annotations: {deployment.kubernetes.io/revision: "3"}}, spec: {selector: {matchLabels: {app: web}}}}`)),
		&scalable{key("Deployment"), 1, "app=web", "3"})
	expectEqual(t, shrinkStatefulSet(object[appsv1.StatefulSet](t,
		`{metadata: {namespace: shop, name: web}, spec: {replicas: 0, selector: {matchExpressions: [{key: app, operator: In, values: [a, b]}]}}, status: {updateRevision: r}}`)),
		&scalable{key("StatefulSet"), 0, "app in (a,b)", "r"})
}

func TestShrinkAutoscaler(t *testing.T) {
	hpa := object[autoscalingv2.HorizontalPodAutoscaler](t, `
metadata: {namespace: shop, name: own-name, ownerReferences: [{kind: ScaledObject, name: web, controller: true}]}
spec:
  metrics:
  - {type: Resource, resource: {name: cpu}}
  - {external: {metric: {name: s1-queue}, target: {averageValue: 2500m}}}
  - {external: {metric: {name: s2-lag}, target: {value: "7"}}}
  - {external: {metric: {name: composite-metric}, target: {value: "9"}}}
status: {desiredReplicas: 4, conditions: [{type: ScalingActive, status: "False", reason: ScalingDisabled}, {type: ScalingLimited, status: "False", reason: Within}]}`)
	want := &workload.Autoscaler{Owner: workload.Key{Namespace: "shop", Kind: workload.ScaledObject, Name: "web"}, Name: "own-name", Desired: 4, Targets: map[int]float64{1: 2.5, 2: 7}}
	expectEqual(t, shrinkAutoscaler(hpa), want)
	hpa.Status.Conditions[0].Reason, want.Unable = "FailedGetExternalMetric", "FailedGetExternalMetric"
	expectEqual(t, shrinkAutoscaler(hpa), want)
	hpa.OwnerReferences = nil
	expectEqual(t, shrinkAutoscaler(hpa), nil)
}

func TestAnEnvironmentIsKeptOnlyWhereAQueueIsNamedInIt(t *testing.T) {
	for key, kept := range map[string]bool{"queueURLFromEnv": true, "passwordFromEnv": false} {
		record := shrinkScaled(&unstructured.Unstructured{Object: *decode[map[string]any](t, `{kind: ScaledJob, spec: {triggers: [{metadata: {`+key+`: Q}}]}}`)})
		expectEqual(t, record.env != nil, kept)
	}
}

func TestAQueueAnnotationLosesItsCredentials(t *testing.T) {
	record := shrinkScaled(&unstructured.Unstructured{Object: *decode[map[string]any](t,
		`metadata: {annotations: {keda-backlog/queue: "amqp://user:hunter2@rabbit/orders", keda-backlog/dead-letter-queue: "arn:aws:sqs:eu-west-1:1:dead"}}`)})
	expectEqual(t, record.Annotations, map[string]string{workload.AnnotationQueue: "amqp://rabbit/orders", workload.AnnotationDeadLetterQueue: "arn:aws:sqs:eu-west-1:1:dead"})
}

func TestShrinkEvent(t *testing.T) {
	for text, want := range map[string]*workload.Event{
		`involvedObject: {kind: Pod, name: web}`:                                                          nil,
		`involvedObject: {kind: Job, name: "any text"}`:                                                   nil,
		`{involvedObject: {kind: ReplicaSet, name: my-web-abc}, reason: FailedCreate, lastTimestamp: T2}`: {Kind: "Deployment", Name: "my-web", Reason: "FailedCreate", Last: at(2)},
		`{involvedObject: {kind: Job, name: a}, reason: "pw=x", eventTime: "2026-01-01T00:00:01.000000Z", series: {lastObservedTime: "2026-01-01T00:00:03.000000Z"}}`: {Kind: "Job", Name: "a", Reason: "Other", Last: at(3)},
	} {
		expectRecord(t, shrinkEvent(object[corev1.Event](t, text)), want)
	}
}

func TestAnEventsCauseIsNeverTakenFromAName(t *testing.T) {
	for message, want := range map[string]string{
		`Error creating: pods "a-x" is forbidden: exceeded quota: small, requested: pods=1`:                    "quota",
		`pods "a-x" is forbidden: failed quota: compute: must specify limits.cpu`:                              "quota",
		`admission webhook "policy.example.test" denied the request`:                                           "admission",
		`pods "a-x" is forbidden: violates PodSecurity "restricted:latest"`:                                    "admission",
		`pods "a-" is forbidden: error looking up service account timeout/w: serviceaccount "w" not found`:     "missing_service_account",
		`Job.batch "a-x" is invalid: metadata.labels: must be no more than 63 characters`:                      "name_too_long",
		`operation error SQS: GetQueueAttributes, api error AWS.SimpleQueueService.NonExistentQueue: no queue`: "not_found",
		`api error AccessDenied: not allowed`:                                                                  "denied",
		`dial tcp 127.0.0.1:5672: i/o timeout`:                                                                 "timeout",
		`dial tcp 127.0.0.1:5672: connect: connection refused`:                                                 "unreachable",
		`failed for timeout/a, queue denied-claims, image admission/quota`:                                     "",
		`nothing known went wrong in namespace timeout`:                                                        "",
	} {
		if got := causeOf(message, "a", "timeout"); got != want {
			t.Errorf("%s gives %q, want %q", message, got, want)
		}
	}
}
