//go:build e2e

// Package brokers takes each broker from a dead-lettered message to the built
// exporter's metrics and verdict, with the real KEDA scaling from it.
package brokers

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"sigs.k8s.io/yaml"

	"keda-backlog-exporter/internal/assess"
	"keda-backlog-exporter/test/lab"
)

const (
	patience = 2 * time.Minute
	password = lab.BrokerPassword

	messages    = "keda_backlog_messages"
	deadLetters = "keda_backlog_dead_letter_messages"
	queueUp     = "keda_backlog_queue_up"
	sourceUp    = "keda_backlog_source_up"
	oldestAge   = "keda_backlog_oldest_message_age_seconds"
)

// site is the lab with every broker, and an exporter that is configured for them.
type site struct {
	*lab.Lab
	exporter        *lab.Exporter
	rabbit          *rabbit
	azurite         *azurite
	redis, postgres *database
	kubeMQ          *kubeMQ
	builds          memoryQueue
}

func TestBrokers(t *testing.T) {
	s := &site{Lab: lab.New(t, lab.Options{Parts: lab.Cluster | lab.SQS | lab.Prometheus})}
	lab.Must(t, together(t.Context(), s.startRabbit, s.startAzurite, s.startRedis, s.startKubeMQ,
		func(ctx context.Context) error { return s.startPostgres(ctx, t) }))
	lab.Must(t, s.exportDepths(t.Context()))
	var err error
	s.exporter, err = s.StartExporter(t.Context(), lab.ExporterOptions{Args: []string{"--config.file=" + s.writeConfig(t, "cluster.yml", lab.Fields{
		"sqs":              lab.Fields{"cloudwatch": lab.Fields{"enabled": true, "interval": "4s"}},
		"rabbitmq":         s.rabbit.settings(),
		"azure_queue":      s.azurite.settings(),
		"external_scalers": s.kubeMQ.settings(),
		"promql":           s.promQLSettings(),
	})}})
	lab.Must(t, err)

	// The cases mostly wait, so all run at once whatever -parallel says.
	var cases sync.WaitGroup
	for name, run := range map[string]func(*testing.T){
		"RabbitMQ over AMQP":  s.testRabbitAMQP,
		"RabbitMQ over HTTP":  s.testRabbitHTTP,
		"RabbitMQ routes":     s.testRabbitRoutes,
		"RabbitMQ counts":     s.testRabbitCounts,
		"RabbitMQ vhost":      s.testRabbitHiddenVhost,
		"Azure Storage Queue": s.testAzureQueue,
		"KubeMQ":              s.testKubeMQ,
		"KubeMQ unaided":      s.testKubeMQUnaided,
		"Redis":               s.testRedis,
		"PostgreSQL":          s.testPostgres,
		"Prometheus":          s.testPrometheus,
		"SQS names":           s.testSQSNames,
		"CloudWatch":          s.testCloudWatch,
		"Container Apps Jobs": s.testContainerApps,
		"wrong credentials":   s.testWrongCredentials,
	} {
		cases.Go(func() { t.Run(name, run) })
	}
	cases.Wait()

	for _, path := range []string{"/metrics", "/api/v1/workloads"} {
		body, err := lab.Get(t.Context(), s.exporter.URL+path)
		lab.Must(t, err)
		if output := string(body) + s.exporter.Log(); strings.Contains(output, password) || strings.Contains(output, lab.AzureKey) {
			t.Errorf("a credential is in %s or in the log", path)
		}
	}
}

func together(ctx context.Context, starts ...func(context.Context) error) error {
	errs := make([]error, len(starts))
	var group sync.WaitGroup
	for i, start := range starts {
		group.Go(func() { errs[i] = start(ctx) })
	}
	group.Wait()
	return errors.Join(errs...)
}

func (s *site) write(name, text string) error {
	return os.WriteFile(filepath.Join(s.Dir, name), []byte(text), 0o600)
}

func (s *site) writeConfig(t *testing.T, name string, settings lab.Fields) string {
	t.Helper()
	text, err := yaml.Marshal(settings)
	lab.Must(t, cmp.Or(err, s.write(name, string(text))))
	return filepath.Join(s.Dir, name)
}

// secret puts a trigger's parameter where the exporter cannot see it, and returns the reference.
func (s *site) secret(t *testing.T, namespace, parameter, value string) lab.Fields {
	t.Helper()
	lab.Must(t, s.CreateNamespace(t.Context(), namespace))
	for _, manifest := range []string{
		fmt.Sprintf(`{apiVersion: v1, kind: Secret, metadata: {name: broker}, stringData: {value: %q}}`, value),
		`{apiVersion: keda.sh/v1alpha1, kind: TriggerAuthentication, metadata: {name: broker},
  spec: {secretTargetRef: [{parameter: ` + parameter + `, name: broker, key: value}]}}`,
	} {
		lab.Must(t, s.Apply(t.Context(), namespace, manifest))
	}
	return lab.Fields{"name": "broker"}
}

// expect waits until a check of one workload's series passes.
func expect(t *testing.T, exporter *lab.Exporter, namespace, name string, check func(lab.Samples) error) {
	t.Helper()
	lab.Eventually(t, patience, exporter.Check(t.Context(), func(all lab.Samples) error {
		own := all.Workload(namespace, name)
		if err := check(own); err != nil {
			return fmt.Errorf("%w\nwith:\n%s\n%s", err, own.Select(queueUp), own.Select("keda_backlog_verdict"))
		}
		return nil
	}))
}

// assessment returns what the exporter's API says about a workload.
func (s *site) assessment(t *testing.T, namespace, name string) (*assess.Assessment, error) {
	t.Helper()
	var fleet assess.Fleet
	body, err := lab.Get(t.Context(), s.exporter.URL+"/api/v1/workloads")
	if err := cmp.Or(err, json.Unmarshal(body, &fleet)); err != nil {
		return new(assess.Assessment), err
	}
	for _, a := range fleet.Workloads {
		if a.Namespace == namespace && a.Name == name {
			return a, nil
		}
	}
	return new(assess.Assessment), fmt.Errorf("%s/%s is not listed", namespace, name)
}

func verdict(samples lab.Samples, reason string) error {
	return samples.Expect(1, "keda_backlog_verdict", "reason", reason)
}

// queue is a broker's queue as workers and producers use it.
type queue interface {
	lab.Queue
	send(ctx context.Context, body string) error
}

// poisonCase is a ScaledJob whose workers dead-letter what they cannot handle.
type poisonCase struct {
	namespace   string
	trigger     lab.Trigger
	annotations map[string]string
	queue       queue
	// deadLetterPath is the dead-letter queue's label.
	deadLetterPath string
	// madeOnDemand means that it does not exist before its first message.
	madeOnDemand bool
}

// poison has KEDA work through good messages and one bad one.
func (s *site) poison(t *testing.T, c poisonCase) {
	t.Helper()
	ctx, succeeded := t.Context(), func(own lab.Samples, want float64) error {
		if got, err := own.Value("keda_backlog_jobs_finished_total", "outcome", "succeeded"); got < want {
			return errors.Join(err, fmt.Errorf("%v Jobs succeeded, want %v", got, want))
		}
		return nil
	}
	s.Node.AddQueue(c.namespace, c.queue)
	lab.Must(t, s.Deploy(ctx, lab.Workload{
		Namespace: c.namespace, Name: "worker", Max: 2, Annotations: c.annotations, Triggers: []lab.Trigger{c.trigger},
		Worker: lab.Worker{Mode: lab.Succeed, Queue: c.namespace, Work: 200 * time.Millisecond},
	}))
	empty := func(own lab.Samples) error {
		if c.madeOnDemand {
			return cmp.Or(own.Expect(0, messages), own.ExpectAbsent(deadLetters))
		}
		return cmp.Or(own.Expect(0, messages), own.Expect(0, deadLetters, "queue", c.deadLetterPath))
	}
	expect(t, s.exporter, c.namespace, "worker", empty)
	for range 4 {
		lab.Must(t, c.queue.send(ctx, "work"))
	}
	expect(t, s.exporter, c.namespace, "worker", func(own lab.Samples) error { return cmp.Or(succeeded(own, 4), empty(own)) })

	lab.Must(t, c.queue.send(ctx, lab.Poison))
	expect(t, s.exporter, c.namespace, "worker", func(own lab.Samples) error {
		return cmp.Or(own.Expect(1, deadLetters, "queue", c.deadLetterPath), own.Expect(0, messages), verdict(own, "poison_messages"))
	})
}

// watch deploys a workload whose one worker takes nothing, so that its queue stays as the test left it.
func (s *site) watch(t *testing.T, namespace, name string, trigger lab.Trigger, annotations map[string]string) {
	t.Helper()
	lab.Must(t, s.Deploy(t.Context(), lab.Workload{
		Namespace: namespace, Name: name, Annotations: annotations, Triggers: []lab.Trigger{trigger}, Max: 1,
	}))
}

func atLeast(samples lab.Samples, least float64, metric string, labels ...string) error {
	got, err := samples.Value(metric, labels...)
	if err == nil && got < least {
		return fmt.Errorf("%s is %v, want at least %v", metric, got, least)
	}
	return err
}

// testWrongCredentials sees the real servers refuse a second exporter, and a rotation mend that.
func (s *site) testWrongCredentials(t *testing.T) {
	const namespace = "rotation"
	rabbitSettings, azureSettings := s.rabbit.settings(), s.azurite.settings()
	rabbitSettings[0]["basic_auth"] = lab.Fields{"username": "monitor", "password_file": "rotated-password"}
	azureSettings["accounts"] = []lab.Fields{{"name": account, "connection_string_file": "rotated-connection"}}
	lab.Must(t, cmp.Or(s.write("rotated-password", "wrong"), s.write("rotated-connection", strings.Replace(s.azurite.Connection, lab.AzureKey, "d3Jvbmc=", 1))))

	s.rabbit.declare(t, "/", queueSpec{name: "rotation"})
	s.watch(t, namespace, "rabbit", s.rabbit.Trigger("amqp", "/", "rotation"), nil)
	s.watch(t, namespace, "azure", s.azurite.Trigger(s.azurite.create(t, "rotation").name), nil)
	exporter, err := s.StartExporter(t.Context(), lab.ExporterOptions{Args: []string{
		"--namespace=" + namespace, "--config.file=" + s.writeConfig(t, "rotation.yml", lab.Fields{"rabbitmq": rabbitSettings, "azure_queue": azureSettings}),
	}})
	lab.Must(t, err)
	defer exporter.Stop()
	await := func(up float64, reason string) {
		lab.Eventually(t, patience, exporter.Check(t.Context(), func(all lab.Samples) error {
			return cmp.Or(
				all.Expect(up, sourceUp, "source", "rabbitmq"), all.Workload(namespace, "rabbit").Expect(up, queueUp, "reason", reason),
				all.Expect(up, sourceUp, "source", "azure_queue"), all.Workload(namespace, "azure").Expect(up, queueUp, "reason", reason),
				all.Expect(1, sourceUp, "source", "kubernetes"))
		}))
	}
	await(0, "denied")
	lab.Must(t, cmp.Or(s.write("rotated-password", password+"\n"), s.write("rotated-connection", s.azurite.Connection+"\n")))
	await(1, "ok")
}
