//go:build e2e

package brokers

import (
	"cmp"
	"context"
	"sync"
	"testing"

	"keda-backlog-exporter/internal/source/external/scalertest"
	"keda-backlog-exporter/test/lab"
)

// memoryQueue is a queue with a dead-letter queue, for brokers that cannot be had.
type memoryQueue struct {
	mu      sync.Mutex
	waiting []string
	dead    int
}

func (q *memoryQueue) send(_ context.Context, body string) error {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.waiting = append(q.waiting, body)
	return nil
}

func (q *memoryQueue) Receive(context.Context) (*lab.Message, error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.waiting) == 0 {
		return nil, nil
	}
	body := q.waiting[0]
	q.waiting = q.waiting[1:]
	return &lab.Message{Body: body, Reject: func(context.Context) error {
		q.mu.Lock()
		defer q.mu.Unlock()
		q.dead++
		return nil
	}}, nil
}

func (q *memoryQueue) count(context.Context) (waiting, dead int, _ error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	return len(q.waiting), q.dead, nil
}

type kubeMQ struct {
	address string
	emails  memoryQueue
}

const kubeMQAddress = "kubemq.messaging:50000"

func (s *site) startKubeMQ(context.Context) error {
	k := new(kubeMQ)
	server, address := scalertest.Start(scalertest.Handler(func(metadata map[string]string) (int, error) {
		waiting, dead, err := k.emails.count(s.Context())
		return map[string]int{"emails": waiting, "emails.dead": dead, "trickle": 12}[metadata["queueName"]], err
	}))
	context.AfterFunc(s.Context(), server.Close)
	k.address, s.kubeMQ = address, k
	return nil
}

func (k *kubeMQ) settings() []lab.Fields {
	return []lab.Fields{{"name": "kubemq", "address": k.address, "metadata": lab.Fields{"kubemqAddress": kubeMQAddress}}}
}

// A broker that is not listed still has a backlog, from KEDA's value.
func (s *site) testKubeMQUnaided(t *testing.T) {
	s.watch(t, "kubemq-unaided", "trickle", lab.Trigger{Type: "external", Metadata: map[string]string{
		"scalerAddress": s.kubeMQ.address, "kubemqAddress": "unlisted:50000", "queueName": "trickle", "activationTargetWaiting": "20",
	}}, nil)
	expect(t, s.exporter, "kubemq-unaided", "trickle", func(own lab.Samples) error {
		return cmp.Or(own.Expect(12, messages), own.ExpectAbsent(queueUp), verdict(own, "below_activation"))
	})
}

func (s *site) testKubeMQ(t *testing.T) {
	s.poison(t, poisonCase{
		namespace: "kubemq", queue: &s.kubeMQ.emails, deadLetterPath: "external/kubemq/emails.dead",
		annotations: map[string]string{"keda-backlog/dead-letter-queue": "emails.dead"},
		trigger: lab.Trigger{Type: "external", Metadata: map[string]string{
			"scalerAddress": s.kubeMQ.address, "kubemqAddress": kubeMQAddress, "queueName": "emails", "targetWaiting": "1",
		}},
	})
}
