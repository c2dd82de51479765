package lint

import (
	"encoding/json"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	"sigs.k8s.io/yaml"

	"keda-backlog-exporter/internal/manifest"
	"keda-backlog-exporter/internal/scaling"
	"keda-backlog-exporter/internal/workload"
)

// Both are clean. A case patches one of them.
const (
	job = `
kind: ScaledJob
metadata: {name: orders, namespace: shop}
spec:
  maxReplicaCount: 10
  rollout: {strategy: gradual}
  jobTargetRef:
    activeDeadlineSeconds: 600
    backoffLimit: 0
    template: {spec: {containers: [{resources: {requests: {cpu: 500m, memory: 1Gi}}}]}}
  triggers: [{type: aws-sqs-queue, metadata: {queueLength: "1"}}]`
	object = `
kind: ScaledObject
metadata: {name: web, namespace: shop}
spec:
  maxReplicaCount: 10
  scaleTargetRef: {name: web}
  fallback: {failureThreshold: 3, replicas: 1}
  triggers: [{type: aws-sqs-queue, metadata: {queueLength: "1"}}]`

	accurate    = `scalingStrategy: {strategy: accurate}`
	visibleOnly = `triggers: [{type: aws-sqs-queue, metadata: {queueLength: "1", scaleOnInFlight: "false"}}]`
	cronOnly    = `triggers: [{type: cron, metadata: {desiredReplicas: "3"}}]`
	noLimit     = `jobTargetRef: {activeDeadlineSeconds: null}`
)

type testCase struct {
	name string
	// base defaults to job. spec and metadata are the insides of flow maps.
	base, spec, metadata string
	live                 Live
	// want is every finding, as "check severity", and says a phrase of the first.
	want, says string
}

func (c testCase) workload(t testing.TB) *workload.Workload {
	t.Helper()
	must := func(text []byte, err error) []byte {
		if err != nil {
			t.Fatal(err)
		}
		return text
	}
	if c.base == "" {
		c.base = job
	}
	patch := must(yaml.YAMLToJSON([]byte("{spec: {" + c.spec + "}, metadata: {" + c.metadata + "}}")))
	var patched map[string]any
	must(nil, json.Unmarshal(must(jsonpatch.MergePatch(must(yaml.YAMLToJSON([]byte(c.base))), patch)), &patched))
	return manifest.Parse(patched)
}

func oneTrigger(kind, metadata string) string {
	return "triggers: [{type: " + kind + ", metadata: {" + metadata + "}}]"
}

func custom(percentage string) string {
	return "scalingStrategy: {strategy: custom, customScalingRunningJobPercentage: " + percentage + "}"
}

func pending(conditions string) string {
	return visibleOnly + ", scalingStrategy: {strategy: accurate, pendingPodConditions: [" + conditions + "]}"
}

func ours(name, value string) string {
	return "annotations: {keda-backlog/" + name + `: "` + value + `"}`
}

func broker(routing workload.Routing, queue workload.Queue, dead ...workload.Queue) Live {
	queue.Path = "region/account/orders"
	return Live{Queues: []*workload.QueueReport{{Routing: routing, Queues: []workload.Queue{queue}, DeadLetters: dead}}}
}

func hiddenFor(seconds, p99 float64) Live {
	live := broker(workload.RoutingDeadLetter, workload.Queue{VisibilitySeconds: workload.Some(seconds)})
	live.P99Seconds = workload.Opt[float64]{Value: p99, Known: p99 > 0}
	return live
}

func keptFor(sourceDays, deadDays float64) Live {
	return broker(workload.RoutingDeadLetter, workload.Queue{RetentionSeconds: workload.Some(sourceDays * day)},
		workload.Queue{Path: "dlq", RetentionSeconds: workload.Some(deadDays * day), KeepsEnqueueTime: true})
}

var cases = []testCase{
	{name: "a sound ScaledJob"},
	{name: "a sound ScaledObject", base: object},

	{name: "accurate with SQS's default counting", spec: accurate, want: "strategy_duplicates error", says: "With 3 Jobs at work and nothing waiting, KEDA starts 3 more"},
	{name: "accurate over RabbitMQ's HTTP API", spec: accurate + "," + oneTrigger("rabbitmq", "protocol: http"), want: "strategy_duplicates error", says: "excludeUnacknowledged"},
	{name: "accurate with an Azure queue", spec: accurate + "," + oneTrigger("azure-queue", ""), want: "strategy_duplicates warning"},
	{name: "eager with messages in flight", spec: "scalingStrategy: {strategy: eager}", want: "strategy_duplicates warning"},
	{name: "custom that deducts half", spec: custom(`"0.5"`), want: "strategy_duplicates warning", says: "starts 2 more"},
	{name: "custom that equals default", spec: custom(`"1.0"`)},
	{name: "accurate with visible messages", spec: accurate + "," + visibleOnly},
	{name: "accurate with room for one Job", spec: accurate + ", maxReplicaCount: 1"},
	{name: "accurate with a protocol that only a Secret tells", spec: accurate + "," + oneTrigger("rabbitmq", "hostFromEnv: HOST")},
	{name: "accurate with a rate", spec: accurate + "," + oneTrigger("rabbitmq", `protocol: http, mode: MessageRate, value: "1"`)},

	{name: "default with visible messages", spec: visibleOnly, want: "strategy_starves error", says: `strategy: accurate, or give the trigger scaleOnInFlight: "true"`},
	{name: "default over AMQP", spec: oneTrigger("rabbitmq", `host: "amqp://rabbit", value: "1"`), want: "strategy_starves error"},
	{name: "default with Jobs that take many", spec: oneTrigger("redis", `listLength: "50"`), want: "strategy_starves warning"},
	{name: "custom that deducts only when many run", spec: visibleOnly + "," + custom(`"0.2"`), want: "strategy_starves warning", says: "With 9 Jobs"},
	{name: "a deduction", spec: `scalingStrategy: {strategy: custom, customScalingRunningJobPercentage: "1", customScalingQueueLengthDeduction: 2}`, want: "strategy_starves warning", says: "takes 2 Jobs off"},
	{
		name: "triggers that need different strategies", want: "strategy_starves error", says: "Another trigger needs the default strategy",
		spec: `triggers: [{type: aws-sqs-queue}, {type: aws-sqs-queue, metadata: {queueLength: "1", scaleOnInFlight: "false"}}]`,
	},
	{name: "default with long-lived workers", spec: visibleOnly, metadata: ours("expected-duration", "unbounded")},
	{name: "default with a query", spec: oneTrigger("postgresql", `targetQueryValue: "1"`)},

	{name: "conditions that are true too early", spec: pending("PodScheduled, Initialized"), want: "pending_conditions warning", says: "before the worker starts"},
	{name: "a phase for a condition", spec: pending("Running"), want: "pending_conditions warning", says: "never finds them all true"},
	{name: "a misspelt condition", spec: pending("ready"), want: "pending_conditions warning", says: "never finds them all true"},
	{name: "a repeated condition", spec: pending("Ready, Ready"), want: "pending_conditions warning", says: "never finds them all true"},
	{name: "conditions under default", spec: "scalingStrategy: {pendingPodConditions: [Ready]}", want: "pending_conditions info", says: "no effect"},
	{name: "conditions that wait for the worker", spec: pending("PodScheduled, Ready, example.com/warm")},

	{name: "no rollout strategy", spec: "rollout: null", want: "rollout_kills_jobs warning", says: "spec.rollout.strategy: gradual"},
	{name: "the deprecated field wins", spec: "rolloutStrategy: immediate", want: "rollout_kills_jobs info", says: "spec.rolloutStrategy: gradual"},
	{name: "an old operator", spec: "rollout: null", live: Live{Version: scaling.ParseVersion("2.13.1")}, want: "rollout_kills_jobs warning", says: "restart"},
	{name: "the deprecated gradual", spec: "rollout: null, rolloutStrategy: gradual"},
	{name: "workers that never exit", spec: "rollout: null," + noLimit, metadata: ours("expected-duration", "unbounded")},

	{name: "no deadline", spec: noLimit, want: "no_deadline warning"},
	{name: "no deadline, with run times", spec: noLimit, live: Live{P99Seconds: workload.Some(40.0)}, want: "no_deadline warning", says: "between 80 and 120"},
	{name: "no deadline, with an expectation", spec: noLimit, metadata: ours("expected-duration", "5m"), want: "no_deadline warning", says: "between 600 and 900"},
	{name: "no deadline in a warm pool", spec: noLimit + ", minReplicaCount: 2", want: "no_deadline info"},
	{name: "a deadline on the pod", spec: "jobTargetRef: {activeDeadlineSeconds: null, template: {spec: {activeDeadlineSeconds: 60}}}"},

	{name: "default retries", spec: "jobTargetRef: {backoffLimit: null}", want: "retries_multiply info", says: "7 times"},
	{name: "retries with no redelivery", spec: "jobTargetRef: {backoffLimit: 3}," + cronOnly},

	{name: "default history at speed", live: Live{JobsPerSecond: workload.Some(1.0)}, want: "history_churn info", says: "200 finished Jobs"},
	{name: "a huge history at speed", spec: "failedJobsHistoryLimit: 5000", live: Live{JobsPerSecond: workload.Some(1.0)}, want: "history_churn warning"},
	{name: "a huge history", spec: "successfulJobsHistoryLimit: 5000", want: "history_churn info"},
	{name: "default history at rest", live: Live{JobsPerSecond: workload.Some(0.01)}},
	{name: "history that expires", spec: "jobTargetRef: {ttlSecondsAfterFinished: 30}", live: Live{JobsPerSecond: workload.Some(1.0)}},

	{name: "no maximum", spec: "maxReplicaCount: null", want: "implicit_maximum warning", says: "100 Jobs, which request 50 CPU cores and 100 GiB"},
	{name: "no maximum above a minimum", spec: "maxReplicaCount: null, minReplicaCount: 5, jobTargetRef: {parallelism: 2}", want: "implicit_maximum warning", says: "105 Jobs with 210 pods, which request 105 CPU"},
	{name: "no maximum of replicas", base: object, spec: "maxReplicaCount: null", want: "implicit_maximum warning", says: "100 replicas."},
	{name: "no maximum on a schedule", base: object, spec: "maxReplicaCount: null, fallback: null, cooldownPeriod: 0," + cronOnly},

	{name: "an activation threshold", spec: oneTrigger("aws-sqs-queue", `activationQueueLength: "5"`), want: "activation_strands warning", says: "up to 5 waits"},
	{name: "Artemis's default threshold", base: object, spec: oneTrigger("artemis-queue", ""), want: "activation_strands warning", says: "10, its default"},
	{name: "a threshold on a query that counts", spec: oneTrigger("prometheus", `threshold: "0.5", activationThreshold: "3"`), metadata: ours("backlog-triggers", "0"), want: "activation_strands warning"},
	{name: "a threshold on a query", spec: oneTrigger("prometheus", `threshold: "0.5", activationThreshold: "3"`)},
	{name: "a threshold above a minimum", base: object, spec: "minReplicaCount: 1," + oneTrigger("aws-sqs-queue", `activationQueueLength: "5"`)},
	{name: "a threshold with a sweep", spec: `triggers: [{type: cron}, {type: aws-sqs-queue, metadata: {activationQueueLength: "5"}}]`},

	{name: "a cooldown of one poll", base: object, spec: "cooldownPeriod: 30", want: "cooldown_too_short warning", says: "cooldownPeriod: 90"},
	{name: "a cooldown shorter than unseen work", base: object, spec: visibleOnly, metadata: ours("expected-duration", "10m"), want: "cooldown_too_short warning", says: "cooldownPeriod: 630"},
	{name: "no stabilisation", base: object, spec: "advanced: {horizontalPodAutoscalerConfig: {behavior: {scaleDown: {stabilizationWindowSeconds: 0}}}}", want: "cooldown_too_short info"},
	{name: "a cooldown shorter than counted work", base: object, metadata: ours("expected-duration", "10m")},
	{name: "a cooldown that never applies", base: object, spec: "cooldownPeriod: 0, minReplicaCount: 1"},

	{name: "no fallback", base: object, spec: "fallback: null", want: "no_fallback info"},
	{name: "no fallback when idle", base: object, spec: "fallback: null, minReplicaCount: 2, idleReplicaCount: 0", want: "no_fallback info"},
	{name: "no fallback above zero", base: object, spec: "fallback: null, minReplicaCount: 1"},

	{name: "an unquoted target", spec: oneTrigger("aws-sqs-queue", "queueLength: 0"), want: "bad_value error", says: "spec.triggers[0].metadata.queueLength is not a string"},
	{name: "a zero target", spec: oneTrigger("aws-sqs-queue", `queueLength: "0"`), want: "bad_value error"},
	{name: "a negative target", spec: oneTrigger("prometheus", `threshold: "-1"`), want: "bad_value error"},
	{name: "an infinite target", spec: oneTrigger("prometheus", `threshold: "Inf"`), want: "bad_value error", says: "not a finite number"},
	{name: "a fraction for an integer", spec: oneTrigger("aws-sqs-queue", `queueLength: "1.0"`), want: "bad_value error", says: "whole number"},
	{name: "a fraction where one is read", base: object, spec: oneTrigger("rabbitmq", `value: "0.5", activationValue: "0.5"`)},
	{name: "a quantity of memory", base: object, spec: oneTrigger("memory", `value: 500Mi`)},
	{name: "a misspelt target", spec: oneTrigger("aws-sqs-queue", `queueLenght: "1"`), want: "bad_value warning", says: "Rename it to queueLength"},
	{name: "a target from a variable", spec: oneTrigger("nsq", `depthThresholdFromEnv: DEPTH`)},
	{name: "a threshold that is no number", spec: oneTrigger("aws-sqs-queue", `activationQueueLength: NaN`), want: "bad_value error"},
	{name: "a negative threshold on a depth", spec: oneTrigger("aws-sqs-queue", `activationQueueLength: "-1"`), want: "bad_value warning"},
	{name: "a negative threshold on a query", spec: oneTrigger("prometheus", `threshold: "1", activationThreshold: "-1"`)},
	{name: "placeholders", spec: `maxReplicaCount: "${MAX}",` + oneTrigger("aws-sqs-queue", `queueLength: "${N}"`), want: "bad_value info, bad_value info"},
	{name: "a placeholder that reached the cluster", metadata: "uid: u1", spec: oneTrigger("aws-sqs-queue", `queueLength: "${N}"`), want: "bad_value error"},
	{name: "a quoted maximum", spec: `maxReplicaCount: "10"`, want: "bad_value error", says: "without quotes"},
	{name: "a zero maximum", spec: "maxReplicaCount: 0", want: "bad_value error"},
	{name: "a minimum above the maximum", spec: "minReplicaCount: 11", want: "bad_value error", says: "twice"},
	{name: "a minimum above the default maximum", base: object, spec: "minReplicaCount: 101, maxReplicaCount: null", want: "bad_value error, implicit_maximum warning"},
	{name: "idle with no minimum", base: object, spec: "idleReplicaCount: 0", want: "bad_value error"},
	{name: "idle with a written minimum of 0", base: object, spec: "idleReplicaCount: 0, minReplicaCount: 0"},
	{name: "a zero deadline", spec: "jobTargetRef: {activeDeadlineSeconds: 0}", want: "bad_value error"},
	{name: "a restart policy that Jobs refuse", spec: "jobTargetRef: {template: {spec: {restartPolicy: Always}}}", want: "bad_value error"},
	{name: "an unknown kind of authentication", spec: "triggers: [{type: cron, authenticationRef: {name: a, kind: Secret}}]", want: "bad_value error"},
	{name: "an unknown strategy", spec: "scalingStrategy: {strategy: Accurate}", want: "bad_value error"},
	{name: "eager before it existed", spec: "scalingStrategy: {strategy: eager}", live: Live{Version: scaling.ParseVersion("2.14.0")}, want: "bad_value warning"},
	{name: "the old name of immediate", spec: "rollout: {strategy: default}", want: "bad_value warning, rollout_kills_jobs warning"},
	{name: "an unquoted percentage", spec: custom("1"), want: "bad_value error"},
	{name: "a percent sign", spec: custom(`"50%"`), want: "bad_value error"},
	{name: "a percentage for a share", spec: custom(`"50"`), want: "bad_value warning"},
	{name: "a zero percentage", spec: visibleOnly + "," + custom(`"0"`), want: "bad_value warning"},
	{name: "a negative percentage", spec: visibleOnly + "," + custom(`"-1"`), want: "bad_value error"},
	{name: "custom with no percentage", spec: custom("null"), want: "bad_value warning", says: "silently uses the default"},
	{name: "a formula with no target", base: object, spec: "advanced: {scalingModifiers: {formula: a}}", want: "bad_value error"},
	{name: "a formula in place of targets", base: object, spec: `advanced: {scalingModifiers: {formula: a, target: "2"}},` + oneTrigger("prometheus", `threshold: "0"`)},
	{name: "a duration with no unit", metadata: ours("expected-duration", "300"), want: "bad_value error", says: "such as 90s"},
	{name: "a misspelt annotation", metadata: ours("expected-duraton", "5m"), want: "bad_value error", says: "Rename it to keda-backlog/expected-duration"},
	{name: "a misspelt prefix", metadata: `annotations: {keda-backlog.io/ignore: "true"}`, want: "bad_value error", says: "Rename it to keda-backlog/ignore"},
	{name: "an annotation like none of ours", metadata: ours("owner", "shop"), want: "bad_value warning"},
	{name: "a pause that looks like none", metadata: `annotations: {autoscaling.keda.sh/paused: "no"}`, want: "bad_value warning"},
	{name: "too many triggers", spec: "triggers: [" + strings.Repeat("{},", manifest.MaxTriggers+1) + "]", want: "bad_value warning", says: "not checked"},
	{name: "a patch", spec: "jobTargetRef: null, rollout: null, maxReplicaCount: null, minReplicaCount: 200", want: "bad_value info", says: "read as a patch"},

	{name: "a name of 64", metadata: "name: " + strings.Repeat("a", 64), want: "name_too_long error"},
	{name: "a name of 63", metadata: "name: " + strings.Repeat("a", 63)},
	{name: "an HPA name of 64", base: object, metadata: "name: " + strings.Repeat("a", 55), want: "name_too_long warning", says: "to 54 characters"},
	{name: "a long name with a named HPA", base: object, metadata: "name: " + strings.Repeat("a", 55), spec: "advanced: {horizontalPodAutoscalerConfig: {name: web}}"},

	{name: "a password in a URL", spec: oneTrigger("rabbitmq", `host: "http://me:hunter2@rabbit"`), want: "inline_credentials error", says: "credential in host"},
	{name: "a password from a variable", spec: oneTrigger("mysql", `passwordFromEnv: PASSWORD`)},

	{name: "a missing authentication", spec: "triggers: [{type: cron, authenticationRef: {name: aws}}]", live: Live{MissingAuth: []int{0, 7}}, want: "missing_reference error", says: `no TriggerAuthentication "aws" in namespace shop`},
	{name: "a missing target", base: object, live: Live{MissingTarget: true}, want: "missing_reference error", says: `no Deployment "web"`},

	{name: "no dead-letter queue", live: broker(workload.RoutingNone, workload.Queue{}), want: "no_dead_letter_queue warning", says: "region/account/orders"},
	{name: "workers that set messages aside", live: broker(workload.RoutingNone, workload.Queue{}), metadata: ours("dead-letter-queue", "bad")},
	{name: "routing that is unknown", live: broker("", workload.Queue{})},
	{name: "an exchange with no binding", live: broker(workload.RoutingDropped, workload.Queue{}), want: "dead_letters_dropped error"},

	{name: "runs that outlast the visibility", live: hiddenFor(30, 45), want: "visibility_too_short warning", says: "to 90 seconds"},
	{name: "an expectation that outlasts it", base: object, live: hiddenFor(30, 0), metadata: ours("expected-duration", "1m"), want: "visibility_too_short warning"},
	{name: "runs within the visibility", live: hiddenFor(60, 45)},
	{name: "runs of unknown length", live: hiddenFor(1, 0)},
	{name: "long runs of many messages", live: hiddenFor(30, 3600), metadata: ours("expected-duration", "unbounded")},

	{name: "dead letters kept for less", live: keptFor(4, 2), want: "dead_letter_retention warning"},
	{name: "dead letters kept for as long", live: keptFor(4, 4), want: "dead_letter_retention info"},
	{name: "dead letters kept for hours", live: keptFor(0.1, 0.25), want: "dead_letter_retention warning", says: "by morning"},
	{name: "dead letters kept for longer", live: keptFor(4, 7)},
	{name: "dead letters kept as long as can be", live: keptFor(14, 14)},

	{name: "a skipped check", spec: accurate + ", rollout: null," + noLimit, metadata: ours("skip-checks", "strategy_duplicates, no_deadline"), want: "rollout_kills_jobs warning"},
	{name: "all checks skipped", spec: accurate, metadata: ours("skip-checks", "all")},
	{name: "an ignored workload", spec: accurate, metadata: ours("ignore", "true")},
	{name: "a misspelt skip", spec: noLimit, metadata: ours("skip-checks", "no-deadline"), want: "bad_value warning, no_deadline warning", says: "Write no_deadline"},
	{name: "worst first", spec: "jobTargetRef: {backoffLimit: 1}, maxReplicaCount: null", want: "implicit_maximum warning, retries_multiply info"},
}

func ids(findings []workload.Finding) string {
	var list []string
	for _, f := range findings {
		list = append(list, f.Check+" "+string(f.Severity))
	}
	return strings.Join(list, ", ")
}

func TestChecks(t *testing.T) {
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			w := c.workload(t)
			findings := Check(w, c.live)
			if ids(findings) != c.want {
				t.Fatalf("got %+v, want %q", findings, c.want)
			}
			if c.says != "" && !strings.Contains(findings[0].Message+" "+findings[0].Fix, c.says) {
				t.Errorf("%+v does not say %q", findings[0], c.says)
			}
			for _, f := range findings {
				if len(f.Path) == 0 || !strings.HasSuffix(f.Message, ".") || !strings.HasSuffix(f.Fix, ".") || strings.Contains(f.Message+f.Fix, "%!") {
					t.Errorf("malformed: %+v", f)
				}
			}
			if !reflect.DeepEqual(w, c.workload(t)) {
				t.Error("Check changed the workload")
			}
		})
	}
}

func TestEveryCheckIsTestedAndDocumented(t *testing.T) {
	page, err := os.ReadFile("../../docs/lint.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, id := range Checks() {
		if !slices.ContainsFunc(cases, func(c testCase) bool { return strings.HasPrefix(c.want, id+" ") }) {
			t.Errorf("no case is flagged by %s", id)
		}
		if !strings.Contains(string(page), "\n### "+id+"\n") {
			t.Errorf("docs/lint.md has no section for %s", id)
		}
	}
}

func TestAFindingNeverQuotesAValue(t *testing.T) {
	c := testCase{
		metadata: `annotations: {keda-backlog/start-grace: hunter2, keda-backlog/skip-checks: hunter2, autoscaling.keda.sh/paused: hunter2}`,
		spec: `minReplicaCount: hunter2, rollout: {strategy: hunter2}, scalingStrategy: {strategy: custom, customScalingRunningJobPercentage: hunter2},` +
			oneTrigger("redis", "listLength: hunter2, activationListLength: hunter2, password: hunter2, listName: [hunter2]"),
	}
	findings := Check(c.workload(t), Live{})
	if text, _ := json.Marshal(findings); len(findings) < 10 || strings.Contains(string(text), "hunter2") {
		t.Errorf("got %s", text)
	}
}

func TestAContainerAppJobGetsNoAdviceMeantForKubernetes(t *testing.T) {
	w := testCase{spec: "rollout: null, maxReplicaCount: 0, jobTargetRef: null," + oneTrigger("azure-queue", "activationQueueLength: 2")}.workload(t)
	w.Kind = workload.ContainerAppJob
	if got := ids(Check(w, Live{})); got != "activation_strands warning" {
		t.Errorf("got %s", got)
	}
}

// One iteration is one poll of 5,000 workloads.
func BenchmarkCheck(b *testing.B) {
	for _, c := range []testCase{
		{name: "clean", live: keptFor(4, 14)},
		{name: "six findings each", live: hiddenFor(30, 45), spec: accurate + ", rollout: null, maxReplicaCount: null, jobTargetRef: {activeDeadlineSeconds: null, backoffLimit: null}"},
	} {
		b.Run(c.name, func(b *testing.B) {
			w := c.workload(b)
			b.ReportAllocs()
			for b.Loop() {
				for range 5000 {
					Check(w, c.live)
				}
			}
		})
	}
}
