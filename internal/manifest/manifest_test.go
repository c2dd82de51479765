package manifest

import (
	"encoding/json"
	"fmt"
	"math"
	"reflect"
	"strings"
	"testing"
	"time"

	"sigs.k8s.io/yaml"

	"keda-backlog-exporter/internal/workload"
)

const scaledJob = `
kind: ScaledJob
metadata:
  name: orders
  namespace: shop
  uid: u1
  generation: 3
  creationTimestamp: "2026-01-01T00:00:00Z"
  labels: {team: shop}
  annotations:
    keda-backlog/start-grace: 10m
    keda_backlog/ignore: "true"
    autoscaling.keda.sh/paused: "false"
    kubectl.kubernetes.io/last-applied-configuration: hunter2
  managedFields:
  - {time: "2026-01-02T00:00:00Z", fieldsV1: {"f:spec": {}}}
  - {time: "2026-01-03T00:00:00Z", fieldsV1: {"f:status": {}}}
spec:
  pollingInterval: 5
  minReplicaCount: 0
  maxReplicaCount: 20
  successfulJobsHistoryLimit: 1
  failedJobsHistoryLimit: 2
  rolloutStrategy: immediate
  rollout: {strategy: gradual}
  scalingStrategy:
    strategy: custom
    customScalingQueueLengthDeduction: 1
    customScalingRunningJobPercentage: "0.5"
    multipleScalersCalculation: sum
    pendingPodConditions: [Ready]
  jobTargetRef:
    activeDeadlineSeconds: 600
    backoffLimit: 0
    template:
      spec:
        restartPolicy: Never
        containers:
        - {env: [{name: PASSWORD, value: hunter2}], resources: {requests: {cpu: 500m, memory: 1Ki}}}
  triggers:
  - type: rabbitmq
    name: main
    metadata: {host: "amqp://me:hunter2@rabbit/", value: "2"}
    authenticationRef: {name: rabbit}
status:
  lastActiveTime: "2026-01-04T00:00:00Z"
  conditions:
  - {type: Ready, status: "False", reason: TriggerError, message: hunter2}
  - {type: Active, status: "True", reason: "dial me:hunter2"}
  triggersActivity: {s0-rabbitmq-orders: {isActive: true}}
  health: {s0-rabbitmq-orders: {status: Failing}, s1-cron: {status: Happy}}
`

const scaledObject = `
kind: ScaledObject
metadata: {name: web}
spec:
  scaleTargetRef: {name: web, envSourceContainerName: app}
  cooldownPeriod: 60
  idleReplicaCount: 0
  fallback: {failureThreshold: 3, replicas: 2}
  advanced:
    scalingModifiers: {formula: a + b, target: "5"}
    horizontalPodAutoscalerConfig: {name: web, behavior: {scaleDown: {stabilizationWindowSeconds: 30}}}
  triggers: [{type: cpu, metricType: Utilization, metadata: {value: "60"}}]
`

func decode(t testing.TB, text string) (object map[string]any) {
	t.Helper()
	if err := yaml.Unmarshal([]byte(text), &object); err != nil {
		t.Fatal(err)
	}
	return object
}

func expect(t *testing.T, got, want any) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("\n got %+v\nwant %+v", got, want)
	}
}

func TestParseScaledJob(t *testing.T) {
	day := func(n int) time.Time { return time.Date(2026, 1, n, 0, 0, 0, 0, time.UTC) }
	expect(t, Parse(decode(t, scaledJob)), &workload.Workload{
		Key: workload.Key{Namespace: "shop", Kind: workload.ScaledJob, Name: "orders"},
		UID: "u1", Platform: workload.SourceKubernetes, Generation: 3, Created: day(1), Changed: day(2),
		Labels:      map[string]string{"team": "shop"},
		Annotations: map[string]string{"keda-backlog/start-grace": "10m", "keda_backlog/ignore": "true", "autoscaling.keda.sh/paused": "false"},
		Spec: workload.Spec{
			PollingSeconds: workload.Some(5), Min: workload.Some(0), Max: workload.Some(20),
			Requests: workload.Requests{Cores: 0.5, Bytes: 1024},
			Triggers: []workload.Trigger{{
				Type: "rabbitmq", Name: "main", Metadata: map[string]string{"host": "amqp://rabbit/", "value": "2"},
				InlineCredentials: []string{"host"}, Auth: workload.AuthRef{Kind: "TriggerAuthentication", Name: "rabbit"},
			}},
			Job: workload.JobSpec{
				Strategy: "custom", Calculation: "sum", Deduction: 1, RunningPercentage: "0.5", PendingPodConditions: []string{"Ready"},
				RolloutStrategy: "immediate", LegacyRollout: true, SuccessHistory: workload.Some(1), FailureHistory: workload.Some(2),
				DeadlineSeconds: workload.Some(600), BackoffLimit: workload.Some(0), RestartPolicy: "Never",
			},
		},
		Status: workload.Status{
			Ready: workload.Condition{Status: "False", Reason: "TriggerError"}, Active: workload.Condition{Status: "True", Reason: "Other"},
			LastActive: day(4), Polled: []int{0}, Failing: []int{0},
		},
	})
}

func TestParseScaledObject(t *testing.T) {
	expect(t, Parse(decode(t, scaledObject)).Spec, workload.Spec{
		Triggers: []workload.Trigger{{Type: "cpu", MetricType: "Utilization", Metadata: map[string]string{"value": "60"}}},
		Object: workload.ObjectSpec{
			Target: workload.TargetRef{APIVersion: "apps/v1", Kind: "Deployment", Name: "web"}, EnvContainer: "app",
			CooldownSeconds: workload.Some(60), IdleReplicas: workload.Some(0), FallbackReplicas: workload.Some(2), ScaleDownSeconds: workload.Some(30),
			Modifiers: workload.Modifiers{InUse: true, Target: "5"}, NamedHPA: true,
		},
	})
}

func TestAMistypedFieldIsUnsetAndListed(t *testing.T) {
	spec := Parse(decode(t, `
kind: ScaledJob
spec:
  minReplicaCount: 1.5
  maxReplicaCount: ${MAX}
  pollingInterval: null
  triggers: [{type: redis, metadata: {listLength: 5, listName: jobs, unset: null}}]`)).Spec
	expect(t, spec.Min.Known || spec.Max.Known, false)
	expect(t, spec.Partial, true)
	expect(t, spec.Mistyped, []workload.Mistyped{
		{Path: []string{"spec", "maxReplicaCount"}, Want: wholeNumber.name, Placeholder: true},
		{Path: []string{"spec", "minReplicaCount"}, Want: wholeNumber.name},
		{Path: []string{"spec", "triggers", "0", "metadata", "listLength"}, Want: quotedText.name},
	})
}

func TestPodRequests(t *testing.T) {
	for pod, want := range map[string]float64{
		`containers: [{resources: {requests: {cpu: 1}, limits: {cpu: 4}}}, {resources: {limits: {cpu: 250m}}}, {}]`:                 1.25,
		`{containers: [{resources: {requests: {cpu: 1}}}], initContainers: [{resources: {requests: {cpu: 3}}}]}`:                    3,
		`{containers: [{resources: {limits: {cpu: 1}}}], initContainers: [{restartPolicy: Always, resources: {limits: {cpu: 3}}}]}`: 4,
		`{resources: {requests: {cpu: 2}}, containers: [{resources: {requests: {cpu: 1}}}]}`:                                        2,
		`containers: [{resources: {requests: {cpu: "1e-999999999"}}}, {resources: {requests: {cpu: lots}}}]`:                        0,
	} {
		if got := PodRequests(Field{decode(t, pod)}).Cores; math.Abs(got-want) > 1e-9 {
			t.Errorf("%s: %v cores, want %v", pod, got, want)
		}
	}
}

func TestAHugeObjectGivesASmallSteadyRecord(t *testing.T) {
	long, metadata := strings.Repeat("é", 1<<19), map[string]any{}
	for i := range 10_000 {
		metadata[fmt.Sprint(i, "password")] = i
	}
	object := map[string]any{"kind": "ScaledJob", "spec": map[string]any{
		"triggers":        []any{map[string]any{"type": long, "name": long, "metadata": metadata}},
		"scalingStrategy": map[string]any{"strategy": long, "pendingPodConditions": make([]any, 10_000)},
	}}
	if record, _ := json.Marshal(Parse(object)); len(record) > 16<<10 {
		t.Errorf("the record takes %d bytes", len(record))
	}
	expect(t, Parse(object), Parse(object))
}

func TestTooManyTriggers(t *testing.T) {
	parse := func(count int) *workload.Workload {
		return Parse(map[string]any{"spec": map[string]any{"triggers": make([]any, count)}})
	}
	expect(t, len(parse(MaxTriggers).Spec.Triggers), MaxTriggers)
	expect(t, strings.Contains(parse(MaxTriggers+1).Unreadable, fmt.Sprint(MaxTriggers)), true)
}

func TestTriggerIndex(t *testing.T) {
	for metric, want := range map[string]int{"s0-aws-sqs-a": 0, "s12-cron": 12, "composite-metric": -1, "s64-x": -1, "7-x": -1, "": -1} {
		if index, ok := TriggerIndex(metric); ok != (want >= 0) || ok && index != want {
			t.Errorf("%q gives %d, %v", metric, index, ok)
		}
	}
}

// A recording stores records as JSON, so any object must give one that survives that.
func FuzzParse(f *testing.F) {
	for _, seed := range []string{scaledJob, scaledObject, `spec: {triggers: {a: 1}, jobTargetRef: [1], maxReplicaCount: 1e30}`} {
		text, _ := json.Marshal(decode(f, seed))
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		var object map[string]any
		if json.Unmarshal(text, &object) != nil {
			return
		}
		first, err := json.Marshal(Parse(object))
		if err != nil {
			t.Fatal(err)
		}
		var record workload.Workload
		if err := json.Unmarshal(first, &record); err != nil {
			t.Fatal(err)
		}
		second, _ := json.Marshal(record)
		expect(t, string(second), string(first))
	})
}

func BenchmarkParse(b *testing.B) {
	object := decode(b, scaledJob)
	for b.Loop() {
		Parse(object)
	}
}

func TestHealthLeftBehindByARemovedFallbackIsDropped(t *testing.T) {
	var object map[string]any
	if err := yaml.Unmarshal([]byte(`{kind: ScaledObject, status: {health: {s0-redis-orders: {status: Failing}}}}`), &object); err != nil {
		t.Fatal(err)
	}
	if failing := Parse(object).Status.Failing; failing != nil {
		t.Errorf("triggers %v are still failing", failing)
	}
}
