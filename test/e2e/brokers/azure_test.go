//go:build e2e

package brokers

import (
	"cmp"
	"context"
	"fmt"
	"testing"

	"github.com/Azure/azure-sdk-for-go/sdk/storage/azqueue/v2"

	"keda-backlog-exporter/test/lab"
)

const account = lab.AzureAccount

type azurite struct{ *lab.Azurite }

func (s *site) startAzurite(ctx context.Context) error {
	server, err := s.StartAzurite(ctx)
	if err != nil {
		return err
	}
	s.azurite = &azurite{server}
	return s.write("azure-connection", server.Connection)
}

func (*azurite) settings() lab.Fields {
	return lab.Fields{"accounts": []lab.Fields{{"name": account, "connection_string_file": "azure-connection", "peek": true}}}
}

// storageQueue moves a message that fails to the -poison queue, as Azure Functions does.
type storageQueue struct {
	name         string
	main, poison *azqueue.QueueClient
}

func (a *azurite) create(t *testing.T, name string) storageQueue {
	t.Helper()
	q := storageQueue{name, a.Service.NewQueueClient(name), a.Service.NewQueueClient(name + "-poison")}
	_, err := q.main.Create(t.Context(), nil)
	lab.Must(t, err)
	return q
}

func (q storageQueue) withPoisonQueue(t *testing.T) storageQueue {
	t.Helper()
	_, err := q.poison.Create(t.Context(), nil)
	lab.Must(t, err)
	return q
}

func (q storageQueue) send(ctx context.Context, body string) error {
	_, err := q.main.EnqueueMessage(ctx, body, nil)
	return err
}

func (q storageQueue) Receive(ctx context.Context) (*lab.Message, error) {
	reply, err := q.main.DequeueMessage(ctx, &azqueue.DequeueMessageOptions{VisibilityTimeout: new(int32(3600))})
	if err != nil || len(reply.Messages) == 0 {
		return nil, err
	}
	message := reply.Messages[0]
	remove := func(ctx context.Context) error {
		_, err := q.main.DeleteMessage(ctx, *message.MessageID, *message.PopReceipt, nil)
		return err
	}
	return &lab.Message{Body: *message.MessageText, Ack: remove, Reject: func(ctx context.Context) error {
		_, createErr := q.poison.Create(ctx, nil)
		_, err := q.poison.EnqueueMessage(ctx, *message.MessageText, nil)
		return cmp.Or(createErr, err, remove(ctx))
	}}, nil
}

func (s *site) testAzureQueue(t *testing.T) {
	const namespace = "azure"
	// A message that workers keep taking and never finish.
	stubborn := s.azurite.create(t, "stubborn")
	lab.Must(t, stubborn.send(t.Context(), "work"))
	for range 2 {
		lab.Eventually(t, patience, func() error {
			reply, err := stubborn.main.DequeueMessage(t.Context(), &azqueue.DequeueMessageOptions{VisibilityTimeout: new(int32(1))})
			if len(reply.Messages) == 0 {
				return fmt.Errorf("no message: %w", err)
			}
			return nil
		})
	}
	s.watch(t, namespace, "stubborn", s.azurite.Trigger(stubborn.name), nil)

	images := s.azurite.create(t, "images")
	trigger := s.azurite.Trigger(images.name)
	trigger.AuthenticationRef = s.secret(t, namespace, "connection", s.azurite.Connection)
	delete(trigger.Metadata, "connection")
	s.poison(t, poisonCase{namespace: namespace, trigger: trigger, queue: images, deadLetterPath: "azure/labaccount/images-poison", madeOnDemand: true})

	expect(t, s.exporter, namespace, "stubborn", func(own lab.Samples) error {
		a, err := s.assessment(t, namespace, "stubborn")
		if err == nil && (len(a.Queues) != 1 || a.Queues[0].Redelivered.Value != 1) {
			err = fmt.Errorf("want one redelivered message in %+v", a.Queues)
		}
		return cmp.Or(err, own.Expect(1, messages), atLeast(own, 5, oldestAge), own.ExpectAbsent(deadLetters))
	})
	peeked, err := stubborn.main.PeekMessage(t.Context(), nil)
	lab.Must(t, err)
	if count := *peeked.Messages[0].DequeueCount; count != 2 {
		t.Errorf("the message was dequeued %d times, and only twice by the test", count)
	}
	_, err = stubborn.main.Delete(t.Context(), nil)
	lab.Must(t, err)
	expect(t, s.exporter, namespace, "stubborn", func(own lab.Samples) error {
		return cmp.Or(own.Expect(0, queueUp, "reason", "not_found"), own.ExpectAbsent(messages))
	})
}
