//go:build e2e

package brokers

import (
	"cmp"
	"errors"
	"fmt"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"keda-backlog-exporter/test/lab"
)

func deadLetterTo(exchange string, key ...string) amqp.Table {
	arguments := amqp.Table{"x-dead-letter-exchange": exchange}
	if len(key) > 0 {
		arguments["x-dead-letter-routing-key"] = key[0]
	}
	return arguments
}

// The usual set-up: the host sits in a Secret, so the queue is matched by name across vhosts.
func (s *site) testRabbitAMQP(t *testing.T) {
	orders := s.rabbit.declare(t, "shop", queueSpec{name: "orders", arguments: deadLetterTo("", "orders.dead")}, queueSpec{name: "orders.dead"})
	trigger := s.rabbit.Trigger("amqp", "shop", "orders")
	trigger.AuthenticationRef = s.secret(t, "rabbit-amqp", "host", trigger.Metadata["host"])
	delete(trigger.Metadata, "host")
	s.poison(t, poisonCase{namespace: "rabbit-amqp", trigger: trigger, queue: orders, deadLetterPath: "lab/shop/orders.dead"})
}

// A quorum queue whose dead-letter exchange comes from a policy.
func (s *site) testRabbitHTTP(t *testing.T) {
	invoices := s.rabbit.declare(t, "shop",
		queueSpec{name: "invoices", arguments: amqp.Table{"x-queue-type": "quorum"}},
		queueSpec{name: "invoices.dead", from: route{exchange: "dead", kind: "topic", key: "invoices.#"}},
		queueSpec{name: "refunds.dead", from: route{exchange: "dead", kind: "topic", key: "refunds.#"}})
	s.poison(t, poisonCase{namespace: "rabbit-http", trigger: s.rabbit.Trigger("http", "shop", "invoices"), queue: invoices, deadLetterPath: "lab/shop/invoices.dead"})
}

// The broker itself is the judge: a rejected message must turn up in the one queue that the exporter names.
func (s *site) testRabbitRoutes(t *testing.T) {
	const namespace = "rabbit-routes"
	diedIn := func(queue string) amqp.Table {
		return amqp.Table{"x-match": "all-with-x", "x-first-death-queue": queue}
	}
	routes := map[string][]queueSpec{
		"direct": {
			{name: "direct", arguments: deadLetterTo("dx", "red")},
			{name: "direct.dead", from: route{"dx", "direct", "red", nil}}, {name: "direct.other", from: route{"dx", "direct", "blue", nil}},
		},
		"own-key":    {{name: "own-key", arguments: deadLetterTo("dx")}, {name: "own-key.dead", from: route{"dx", "direct", "own-key", nil}}},
		"overridden": {{name: "overridden", arguments: deadLetterTo("dx", "green")}, {name: "overridden.dead", from: route{"dx", "direct", "green", nil}}},
		"fanout":     {{name: "fanout", arguments: deadLetterTo("fx")}, {name: "fanout.dead", from: route{"fx", "fanout", "ignored", nil}}},
		"hashed":     {{name: "hashed", arguments: deadLetterTo("cx")}, {name: "hashed.dead", from: route{"cx", "x-consistent-hash", "1", nil}}},
		"headers": {
			{name: "headers", arguments: deadLetterTo("hx")},
			{name: "headers.dead", from: route{"hx", "headers", "", diedIn("headers")}}, {name: "headers.other", from: route{"hx", "headers", "", diedIn("other")}},
		},
		"chained":   {{name: "chained", arguments: deadLetterTo("outer", "a.b")}, {name: "chained.dead", from: route{"inner", "topic", "*.b", nil}}},
		"alternate": {{name: "alternate", arguments: deadLetterTo("picky")}, {name: "alternate.dead", from: route{"rest", "fanout", "", nil}}},
	}
	channel := s.rabbit.declare(t, "routes",
		queueSpec{name: "retried", arguments: deadLetterTo("", "retried.wait")},
		queueSpec{name: "retried.wait", arguments: amqp.Table{"x-message-ttl": 1000, "x-dead-letter-exchange": "", "x-dead-letter-routing-key": "retried"}},
		queueSpec{name: "unbound", arguments: deadLetterTo("empty")}, queueSpec{name: "missing", arguments: deadLetterTo("nowhere")})
	lab.Must(t, cmp.Or(
		channel.ExchangeDeclare("empty", "fanout", true, false, false, false, nil),
		channel.ExchangeDeclare("outer", "fanout", true, false, false, false, nil),
		channel.ExchangeDeclare("inner", "topic", true, false, false, false, nil),
		channel.ExchangeBind("inner", "", "outer", false, nil),
		channel.ExchangeDeclare("picky", "direct", true, false, false, false, amqp.Table{"alternate-exchange": "rest"})))
	for name, specs := range routes {
		q := s.rabbit.declare(t, "routes", specs...)
		lab.Must(t, q.send(t.Context(), lab.Poison))
		lab.Must(t, take(t, q).Reject(t.Context()))
		s.watch(t, namespace, name, s.rabbit.Trigger("amqp", "routes", name), nil)
	}
	for _, name := range []string{"retried", "unbound", "missing", "absent"} {
		s.watch(t, namespace, name, s.rabbit.Trigger("amqp", "routes", name), nil)
	}

	for name := range routes {
		expect(t, s.exporter, namespace, name, func(own lab.Samples) error {
			return cmp.Or(own.Expect(1, deadLetters), own.Expect(1, deadLetters, "queue", "lab/routes/"+name+".dead"))
		})
	}
	for name, routing := range map[string]string{"retried": "none", "unbound": "dropped", "missing": "dropped"} {
		lab.Eventually(t, patience, func() error {
			a, err := s.assessment(t, namespace, name)
			if err == nil && (string(a.DeadLetters.Routing) != routing || len(a.DeadLetterQueues) > 0) {
				err = fmt.Errorf("%s has routing %q to %v, want %q", name, a.DeadLetters.Routing, a.DeadLetterQueues, routing)
			}
			return err
		})
	}
	expect(t, s.exporter, namespace, "absent", func(own lab.Samples) error {
		return cmp.Or(own.Expect(0, queueUp, "reason", "not_found"), own.ExpectAbsent(messages))
	})
}

func (s *site) testRabbitCounts(t *testing.T) {
	const namespace = "rabbit-counts"
	first := s.rabbit.declare(t, "/", queueSpec{name: "shard/1", arguments: deadLetterTo("", "shards.dead")}, queueSpec{name: "shards.dead"})
	second := s.rabbit.declare(t, "/", queueSpec{name: "shard/2", arguments: deadLetterTo("", "shards.dead")})
	for range 3 {
		lab.Must(t, cmp.Or(first.send(t.Context(), "work"), second.send(t.Context(), "work")))
	}
	take(t, first)
	pattern := s.rabbit.Trigger("http", "/", `^shard/(?!9)\d$`)
	pattern.Metadata["useRegex"] = "true"
	s.watch(t, namespace, "shards", pattern, nil)
	expect(t, s.exporter, namespace, "shards", func(own lab.Samples) error {
		return cmp.Or(
			own.Expect(6, messages), own.Expect(6, "keda_backlog_trigger_value"), own.Expect(0, deadLetters, "queue", "lab/%2F/shards.dead"),
			own.Expect(2, "keda_backlog_queue_messages", "queue", "lab/%2F/shard%2F1", "state", "waiting"),
			own.Expect(1, "keda_backlog_queue_messages", "queue", "lab/%2F/shard%2F1", "state", "in_flight"),
			atLeast(own, 3600, oldestAge, "queue", "lab/%2F/shard%2F2"))
	})

	// Four messages a second or a little fewer, as the checks pace them.
	busy := s.rabbit.declare(t, "/", queueSpec{name: "busy"})
	s.watch(t, namespace, "busy", s.rabbit.Trigger("amqp", "/", "busy"), nil)
	lab.Eventually(t, patience, func() error {
		lab.Must(t, busy.send(t.Context(), "work"))
		lab.Must(t, take(t, busy).Ack(t.Context()))
		a, err := s.assessment(t, namespace, "busy")
		if rate := a.Flow.MessagesPerSecond.Value; rate < 1 || rate > 5 {
			return errors.Join(err, fmt.Errorf("the throughput is %v", a.Flow.MessagesPerSecond))
		}
		return nil
	})

	s.rabbit.declare(t, "shop", queueSpec{name: "busy"})
	hidden := s.rabbit.Trigger("amqp", "/", "busy")
	hidden.AuthenticationRef = s.secret(t, namespace, "host", hidden.Metadata["host"])
	delete(hidden.Metadata, "host")
	s.watch(t, namespace, "namesake", hidden, nil)
	expect(t, s.exporter, namespace, "namesake", func(own lab.Samples) error { return own.Expect(0, queueUp, "reason", "ambiguous") })
	s.watch(t, namespace, "namesake", hidden, map[string]string{"keda-backlog/queue": "lab/%2F/busy"})
	expect(t, s.exporter, namespace, "namesake", func(own lab.Samples) error { return own.Expect(1, queueUp, "queue", "lab/%2F/busy") })
}

// KEDA takes the vhost from the authentication, so the empty namesake at the host's path is not the queue.
func (s *site) testRabbitHiddenVhost(t *testing.T) {
	const namespace = "rabbit-vhost"
	s.rabbit.declare(t, "/", queueSpec{name: "parcels"})
	parcels := s.rabbit.declare(t, "shop", queueSpec{name: "parcels"})
	for range 3 {
		lab.Must(t, parcels.send(t.Context(), "work"))
	}
	trigger := s.rabbit.Trigger("amqp", "/", "parcels")
	trigger.AuthenticationRef = s.secret(t, namespace, "vhostName", "shop")
	s.watch(t, namespace, "parcels", trigger, nil)
	expect(t, s.exporter, namespace, "parcels", func(own lab.Samples) error {
		return cmp.Or(own.Expect(3, messages), own.Expect(0, queueUp, "reason", "ambiguous"))
	})
	s.watch(t, namespace, "parcels", trigger, map[string]string{"keda-backlog/queue": "lab/shop/parcels"})
	expect(t, s.exporter, namespace, "parcels", func(own lab.Samples) error {
		return cmp.Or(own.Expect(3, messages), own.Expect(1, queueUp, "queue", "lab/shop/parcels"))
	})
}
