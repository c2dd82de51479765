//go:build e2e

package brokers

import (
	"cmp"
	"context"
	"fmt"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"keda-backlog-exporter/test/lab"
)

type rabbit struct{ *lab.RabbitMQ }

func (s *site) startRabbit(ctx context.Context) error {
	server, err := s.StartRabbitMQ(ctx, lab.RabbitMQOptions{VHosts: []string{"/", "shop", "routes"}, Policies: []lab.Fields{
		{"vhost": "shop", "name": "dead", "pattern": "^invoices$", "apply-to": "queues", "definition": lab.Fields{"dead-letter-exchange": "dead"}},
		{"vhost": "routes", "name": "loses", "pattern": "^overridden$", "apply-to": "queues", "definition": lab.Fields{"dead-letter-exchange": "nowhere"}},
	}})
	s.rabbit = &rabbit{server}
	return cmp.Or(err, s.write("rabbitmq-password", password))
}

func (r *rabbit) settings() []lab.Fields {
	return []lab.Fields{{"name": "lab", "url": "http://" + r.HTTPAddr, "basic_auth": lab.Fields{"username": "monitor", "password_file": "rabbitmq-password"}}}
}

// queueSpec is a queue, and the exchange that it is bound to if any.
type queueSpec struct {
	name      string
	arguments amqp.Table
	from      route
}

// route is a binding, and the declaration of its source.
type route struct {
	exchange, kind, key string
	arguments           amqp.Table
}

type rabbitQueue struct {
	*amqp.Channel
	name string
}

// declare declares queues and returns the first.
func (r *rabbit) declare(t *testing.T, vhost string, specs ...queueSpec) rabbitQueue {
	t.Helper()
	connection, err := amqp.Dial(r.URL("amqp", vhost))
	lab.Must(t, err)
	t.Cleanup(func() { _ = connection.Close() })
	channel, err := connection.Channel()
	lab.Must(t, err)
	for _, spec := range specs {
		_, err := channel.QueueDeclare(spec.name, true, false, false, false, spec.arguments)
		lab.Must(t, err)
		if from := spec.from; from.exchange != "" {
			lab.Must(t, channel.ExchangeDeclare(from.exchange, from.kind, true, false, false, false, nil))
			lab.Must(t, channel.QueueBind(spec.name, from.key, from.exchange, false, from.arguments))
		}
	}
	return rabbitQueue{channel, specs[0].name}
}

func (q rabbitQueue) send(ctx context.Context, body string) error {
	return q.PublishWithContext(ctx, "", q.name, false, false, amqp.Publishing{Body: []byte(body), Timestamp: time.Now().Add(-time.Hour)})
}

func (q rabbitQueue) Receive(context.Context) (*lab.Message, error) {
	delivery, found, err := q.Get(q.name, false)
	if !found {
		return nil, err
	}
	return &lab.Message{
		Body:   string(delivery.Body),
		Ack:    func(context.Context) error { return delivery.Ack(false) },
		Reject: func(context.Context) error { return delivery.Reject(false) },
	}, nil
}

// take waits for a message.
func take(t *testing.T, q lab.Queue) (message *lab.Message) {
	t.Helper()
	lab.Eventually(t, patience, func() (err error) {
		if message, err = q.Receive(t.Context()); message == nil {
			return fmt.Errorf("no message: %w", err)
		}
		return nil
	})
	return message
}
