//go:build e2e

package faults

import (
	"bytes"
	"encoding/json"
	"net/http"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"keda-backlog-exporter/test/lab"
)

// onRabbitMQ gives the exporter a user of its own, whose password the real server stops taking.
func onRabbitMQ(t *testing.T, l *lab.Lab) *broker {
	b := newBroker(t, l, "rabbitmq")
	name := b.workload.Namespace
	g := newGate(t, "http://"+rabbit.HTTPAddr, http.DefaultTransport, nil)
	// The management API never throttles, but a proxy in front of it can.
	b.behind(g, tooManyRequests)

	password := newSecret(t, firstSecret)
	accept := func(text string) {
		manageRabbit(t, http.MethodPut, "users/"+name, lab.Fields{"password": text, "tags": "monitoring"})
	}
	accept(firstSecret)
	manageRabbit(t, http.MethodPut, "permissions/%2F/"+name, lab.Fields{"configure": "^$", "write": "^$", "read": "^$"})
	b.expired = password.expiry(accept)
	b.options = configured(t, lab.Fields{"rabbitmq": []lab.Fields{
		{"name": "lab", "url": "http://" + g.addr, "basic_auth": lab.Fields{"username": name, "password_file": password.file}},
	}})

	connection := must(amqp.Dial(rabbit.URL("amqp", "/")))(t)
	t.Cleanup(func() { _ = connection.Close() })
	channel := must(connection.Channel())(t)
	b.put = func(queue string, count int) string {
		must(channel.QueueDeclare(queue, true, false, false, false, nil))(t)
		if queue == name {
			// This consumer stands for the workers, and acknowledges nothing.
			must(channel.Consume(queue, "", false, false, false, false, nil))(t)
		}
		for range count {
			lab.Must(t, channel.PublishWithContext(t.Context(), "", queue, false, false, amqp.Publishing{}))
		}
		return "lab/%2F/" + queue
	}
	b.unrouted, b.route = is(0, routed), func(queue string) {
		if queue == "" {
			manageRabbit(t, http.MethodDelete, "policies/%2F/"+name, nil)
			return
		}
		manageRabbit(t, http.MethodPut, "policies/%2F/"+name, lab.Fields{
			"pattern": "^" + name + "$", "apply-to": "queues", "definition": lab.Fields{"dead-letter-exchange": "", "dead-letter-routing-key": queue},
		})
	}
	b.stock(b.source, func() {
		// While a queue goes, the server can list it with no counts, which KEDA reads as 0.
		b.shifting = true
		must(channel.QueueDelete(name, false, false, false))(t)
	})
	b.sources[b.source] = all(b.sources[b.source], is(held, queueMessages, "state", "in_flight"))
	b.workload.Triggers = []lab.Trigger{rabbit.Trigger("http", "/", name)}
	b.deploy()
	return b
}

func manageRabbit(t *testing.T, method, path string, body lab.Fields) {
	t.Helper()
	request := must(http.NewRequestWithContext(t.Context(), method, rabbit.URL("http", "")+"api/"+path, bytes.NewReader(must(json.Marshal(body))(t))))(t)
	request.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultClient.Do(request)
	lab.Must(t, err)
	if lab.Must(t, response.Body.Close()); response.StatusCode >= http.StatusMultipleChoices {
		t.Fatalf("%s %s: %s", method, path, response.Status)
	}
}
