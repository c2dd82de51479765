//go:build e2e

package brokers

import (
	"cmp"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"keda-backlog-exporter/test/lab"
)

// A FIFO queue whose URL sits in a Secret is found from KEDA's label, as a bare name is.
func (s *site) testSQSNames(t *testing.T) {
	const namespace = "sqs-names"
	ctx := t.Context()
	dead, err := s.SQS.CreateQueue(ctx, "hidden-dead.fifo", lab.QueueOptions{})
	lab.Must(t, err)
	hidden, err := s.SQS.CreateQueue(ctx, "hidden.fifo", lab.QueueOptions{DeadLetter: dead})
	lab.Must(t, err)
	lab.Must(t, cmp.Or(hidden.Send(ctx, 3), dead.Send(ctx, 2)))
	s.watch(t, namespace, "bare", hidden.Trigger(map[string]string{"queueURL": hidden.Name}), nil)

	s.secret(t, namespace, "unused", hidden.URL)
	trigger := hidden.Trigger(map[string]string{"queueURLFromEnv": "QUEUE"})
	delete(trigger.Metadata, "queueURL")
	container := lab.Fields{"name": "worker", "image": "worker:v1", "env": []lab.Fields{
		{"name": "QUEUE", "valueFrom": lab.Fields{"secretKeyRef": lab.Fields{"name": "broker", "key": "value"}}},
	}}
	lab.Must(t, s.Deploy(ctx, lab.Workload{
		Namespace: namespace, Name: "secret", Triggers: []lab.Trigger{trigger}, Max: 1,
		JobSpec: lab.Fields{"template": lab.Fields{"spec": lab.Fields{"containers": []lab.Fields{container}}}},
	}))
	for _, name := range []string{"bare", "secret"} {
		expect(t, s.exporter, namespace, name, func(own lab.Samples) error {
			return cmp.Or(own.Expect(3, "keda_backlog_queue_messages", "queue", hidden.Label, "state", "waiting"), own.Expect(2, deadLetters, "queue", dead.Label))
		})
	}
}

func (s *site) testCloudWatch(t *testing.T) {
	aged, err := s.SQS.CreateQueue(t.Context(), "aged", lab.QueueOptions{})
	lab.Must(t, err)
	lab.Must(t, aged.Send(t.Context(), 1))
	// The emulator's SQS publishes no metrics, so the test does.
	s.putMetric(t, "ApproximateAgeOfOldestMessage", 3*time.Minute, 40)
	s.putMetric(t, "ApproximateAgeOfOldestMessage", 2*time.Minute, 100)
	s.putMetric(t, "NumberOfMessagesDeleted", 3*time.Minute, 60)
	s.putMetric(t, "NumberOfMessagesDeleted", 2*time.Minute, 180)
	s.watch(t, "cloudwatch", "aged", aged.Trigger(nil), nil)
	lab.Eventually(t, patience, s.exporter.Check(t.Context(), func(all lab.Samples) error {
		a, err := s.assessment(t, "cloudwatch", "aged")
		if err == nil && a.Flow.MessagesPerSecond.Value != 2 {
			err = fmt.Errorf("the throughput is %v, want 2", a.Flow.MessagesPerSecond)
		}
		return cmp.Or(all.Expect(1, sourceUp, "source", "cloudwatch"), all.Expect(100, oldestAge, "queue", aged.Label), err,
			atLeast(all, 1, "keda_backlog_broker_requests_total", "source", "cloudwatch"))
	}))
}

func (s *site) putMetric(t *testing.T, name string, ago time.Duration, value int) {
	t.Helper()
	const datum = "MetricData.member.1."
	form := url.Values{
		"Action": {"PutMetricData"}, "Version": {"2010-08-01"}, "Namespace": {"AWS/SQS"},
		datum + "MetricName": {name}, datum + "Value": {fmt.Sprint(value)}, datum + "Timestamp": {time.Now().Add(-ago).UTC().Format(time.RFC3339)},
		datum + "Dimensions.member.1.Name": {"QueueName"}, datum + "Dimensions.member.1.Value": {"aged"},
	}
	request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, s.SQS.Endpoint, strings.NewReader(form.Encode()))
	lab.Must(t, err)
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	// The emulator reads the service and region from the signature, and checks no more.
	request.Header.Set("Authorization", "AWS4-HMAC-SHA256 Credential=LAB/20000101/"+lab.Region+"/monitoring/aws4_request, SignedHeaders=host, Signature=0")
	response, err := http.DefaultClient.Do(request)
	lab.Must(t, err)
	if lab.Must(t, response.Body.Close()); response.StatusCode != http.StatusOK {
		t.Fatalf("PutMetricData: %s", response.Status)
	}
}
