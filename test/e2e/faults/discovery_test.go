//go:build e2e

package faults

import (
	"fmt"
	"strings"
	"testing"

	"keda-backlog-exporter/test/lab"
)

var discoveryTrials = []trial{
	{"queue from env", testQueueFromEnv},
	{"scale targets", testScaleTargets},
	{"both platforms", testBothPlatforms},
}

// of narrows a check to one workload.
func of(name string, checks ...check) check {
	return func(samples lab.Samples) error {
		if err := all(checks...)(samples.Where("workload", name)); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		return nil
	}
}

// The activation threshold keeps KEDA from starting anything.
const dormantTrigger = `{type: aws-sqs-queue, metadata: {%s, activationQueueLength: "100", awsRegion: ` + lab.Region + `, awsEndpoint: "%s", identityOwner: operator}}`

const bothKinds = `
apiVersion: keda.sh/v1alpha1
kind: ScaledJob
metadata: {name: NAME-job}
spec:
  pollingInterval: 2
  triggers: [TRIGGER]
  jobTargetRef: {template: {spec: {containers: [CONTAINER]}}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: NAME}
spec:
  replicas: 0
  selector: {matchLabels: {app: NAME}}
  template: {metadata: {labels: {app: NAME}}, spec: {containers: [CONTAINER]}}
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata: {name: NAME-object}
spec: {pollingInterval: 2, scaleTargetRef: {name: NAME}, triggers: [TRIGGER]}
`

func testQueueFromEnv(t *testing.T, l *lab.Lab) {
	s := emptyScene(t, l)
	ctx, namespace := t.Context(), s.workload.Namespace
	s.observe(lab.ExporterOptions{})
	other := must(l.SQS.CreateQueue(ctx, namespace+"_other", lab.QueueOptions{}))(t)
	lab.Must(t, s.queue.Send(ctx, 7))
	lab.Must(t, s.dead.Send(ctx, 2))
	lab.Must(t, l.Apply(ctx, namespace, fmt.Sprintf(`
apiVersion: v1
kind: ConfigMap
metadata: {name: queues}
data: {URL: %[1]q, QUEUE: %[2]q}
---
apiVersion: v1
kind: Secret
metadata: {name: queues}
stringData: {QUEUE: %[1]q}`, s.queue.URL, other.URL)))

	var checks []check
	for name, env := range map[string]string{
		"literal":   fmt.Sprintf(`env: [{name: QUEUE, value: %q}]`, s.queue.URL),
		"expanded":  fmt.Sprintf(`env: [{name: BASE, value: %q}, {name: QUEUE, value: "$(BASE)%s"}]`, strings.TrimSuffix(s.queue.URL, s.queue.Name), s.queue.Name),
		"key":       `env: [{name: QUEUE, valueFrom: {configMapKeyRef: {name: queues, key: URL}}}]`,
		"env-from":  `envFrom: [{prefix: MY_, configMapRef: {name: queues}}]`,
		"secret":    `env: [{name: QUEUE, valueFrom: {secretKeyRef: {name: queues, key: QUEUE}}}]`,
		"overruled": `envFrom: [{configMapRef: {name: queues}}, {secretRef: {name: queues}}]`,
		"bare":      `env: []`,
	} {
		queue := "queueURLFromEnv: QUEUE"
		switch name {
		case "env-from":
			queue = "queueURLFromEnv: MY_URL"
		case "bare":
			queue = "queueURL: " + s.queue.Name
		}
		lab.Must(t, l.Apply(ctx, namespace, strings.NewReplacer(
			"NAME", name, "TRIGGER", fmt.Sprintf(dormantTrigger, queue, l.SQS.Endpoint), "CONTAINER", `{name: worker, image: "worker:v1", `+env+`}`,
		).Replace(bothKinds)))
		for _, kind := range []string{"-job", "-object"} {
			checks = append(checks, of(name+kind, is(7, queueMessages, "queue", s.queue.Label, "state", "waiting"), is(2, deadLetters, "queue", s.dead.Label)))
		}
	}
	never := absent(queueUp, "queue", other.Label)
	s.within(patience, func(samples lab.Samples) error {
		lab.Must(t, never(samples))
		return all(checks...)(samples)
	})

	t.Log("without KEDA's metrics, only what the exporter looks up itself is left")
	s.observers = nil
	s.observe(lab.ExporterOptions{Args: []string{"--keda.metrics-url=http://" + lab.FreeAddr()}})
	checks = []check{never}
	for _, kind := range []string{"-job", "-object"} {
		for _, name := range []string{"literal", "expanded", "key", "env-from"} {
			checks = append(checks, of(name+kind, is(7, messages), is(2, deadLetters)))
		}
		for _, name := range []string{"secret", "overruled", "bare"} {
			checks = append(checks, of(name+kind, is(1, workloadInfo), absent(messages), absent(deadLetters)))
		}
	}
	s.within(patience, all(checks...))
}

const scalableKind = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: crews.example.test}
spec:
  group: example.test
  scope: Namespaced
  names: {kind: Crew, plural: crews}
  versions:
  - name: v1
    served: true
    storage: true
    schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}
    subresources: {scale: {specReplicasPath: .spec.replicas, statusReplicasPath: .status.replicas, labelSelectorPath: .status.selector}}
`

const targets = `
apiVersion: example.test/v1
kind: Crew
metadata: {name: crew}
spec: {replicas: 2}
status: {replicas: 2, selector: app=crew}
---
apiVersion: v1
kind: Pod
metadata: {name: crew-well, labels: {app: crew}}
spec: {containers: [{name: worker, image: "crew:v1"}]}
---
apiVersion: v1
kind: Pod
metadata: {name: crew-stuck, labels: {app: crew}}
spec: {containers: [{name: worker, image: "crew:v2", env: [{name: LAB_WORKER, value: "{mode: unpullable}"}]}]}
---
apiVersion: v1
kind: Pod
metadata: {name: bystander, labels: {app: bystander}}
spec: {containers: [{name: worker, image: "bystander:v1"}]}
`

const builtInTarget = `
apiVersion: apps/v1
kind: %[1]s
metadata: {name: %[2]s}
spec:
  replicas: 2
  selector: {matchLabels: {app: %[2]s}}
  template: {metadata: {labels: {app: %[2]s}}, spec: {containers: [{name: worker, image: "worker:v1"}]}}
`

func testScaleTargets(t *testing.T, l *lab.Lab) {
	s := emptyScene(t, l)
	ctx, namespace := t.Context(), s.workload.Namespace
	apply := func(format string, args ...any) { lab.Must(t, l.Apply(ctx, namespace, fmt.Sprintf(format, args...))) }
	scale := func(name, target string) {
		apply(`
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata: {name: %s}
spec: {pollingInterval: 2, minReplicaCount: 2, scaleTargetRef: %s, triggers: [`+dormantTrigger+`]}`, name, target, "queueURL: "+s.queue.URL, l.SQS.Endpoint)
	}
	running := func(name string, count float64) check { return of(name, is(count, slots, "state", "running")) }
	apply(scalableKind)
	apply(targets)
	apply(builtInTarget, "StatefulSet", "stateful")
	apply(builtInTarget, "Deployment", "late")
	scale("stateful", "{kind: StatefulSet, name: stateful}")
	s.observe(lab.ExporterOptions{})
	s.within(patience, running("stateful", 2))

	t.Log("ScaledObjects made after their pods, which the exporter has seen and dropped")
	must(l.Kubectl(ctx, "rollout", "status", "deployment/late", "--namespace="+namespace))(t)
	scale("late", "{name: late}")
	scale("custom", "{apiVersion: example.test/v1, kind: Crew, name: crew}")
	s.within(patience, all(running("late", 2), running("custom", 1), of("custom", is(1, "keda_backlog_stuck_slots", "reason", "image_pull"))))

	t.Log("a target that is missing, and then made")
	scale("missing", "{name: missing}")
	s.within(patience, of("missing", is(1, verdict, "reason", "jobs_not_created"), absent(slots)))
	apply(builtInTarget, "Deployment", "missing")
	s.within(patience, all(running("missing", 2), of("missing", absent(verdict, "reason", "jobs_not_created"))))
}
