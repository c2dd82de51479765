package brokers_test

import (
	"net/http"
	"testing"

	"keda-backlog-exporter/internal/source/poll/polltest"
	"keda-backlog-exporter/internal/workload"
)

func beside(request workload.QueueRequest, metadata ...string) workload.QueueRequest {
	request.Siblings = []workload.Trigger{polltest.Request("", request.Trigger.Type, metadata...).Trigger}
	return request
}

func TestAQueueThatCouldBeAnotherIsAGuess(t *testing.T) {
	w := newWorld(t)
	orders := queueURL(ownAccount, "orders")
	w.check(everything,
		reportCase{beside(withQueue(orders, sqsRequest("both hidden", ""))), asGuess("sqs")},
		reportCase{beside(withQueue(orders, sqsRequest("the other is written", "")), "queueURL", queueURL(ownAccount, "other")), healthy["sqs"]},
		reportCase{beside(withQueue("orders", polltest.Request("two topics", "kafka", "consumerGroup", "g"))), "promql:kafka/g/orders=7 guessed |"},
		reportCase{polltest.Request("hidden KubeMQ", "external", "scalerAddress", w.servers["external_scaler"].address,
			"kubemqAddressFromEnv", "BROKER", "queueName", "orders"), "external/kubemq/orders=7 guessed |"},
	)
}

func TestWhatAnAuthenticationOutranksIsNotBelieved(t *testing.T) {
	rabbit := func(name, authKey string, metadata ...string) workload.QueueRequest {
		request := polltest.Request(name, "rabbitmq", append(metadata, "queueName", "orders")...)
		request.AuthKeys = []string{authKey}
		return request
	}
	azure := polltest.Request("connection", "azure-queue", "connection", "AccountName=other", "queueName", "orders")
	azure.AuthKeys = []string{"connection"}
	newWorld(t).check(everything,
		reportCase{rabbit("vhost over the path", "vhostName", "host", "amqp://rabbitmq/other"), asGuess("rabbitmq")},
		reportCase{withQueue("rabbit/%2F/orders", rabbit("annotated", "vhostName", "host", "amqp://rabbitmq/other")), healthy["rabbitmq"]},
		reportCase{rabbit("metadata over the vhost", "vhostName", "host", "amqp://rabbitmq/other", "vhostName", "/"), healthy["rabbitmq"]},
		reportCase{rabbit("host over a variable", "host", "hostFromEnv", "URL", "host", "amqp://rabbitmq/other"), asGuess("rabbitmq")},
		reportCase{rabbit("metadata over the host", "host", "host", "amqp://rabbitmq/"), healthy["rabbitmq"]},
		reportCase{azure, asGuess("azure_queue")},
	)
}

// The stand-in answers as a node does that does not lead the quorum queue, with statistics turned off.
func TestRabbitMQWithoutStatisticsIsCountedFromTheList(t *testing.T) {
	w := newWorld(t)
	w.servers["rabbitmq"].set(func(out http.ResponseWriter, r *http.Request) {
		queue, isList := object{"vhost": "/", "name": "orders", "type": "quorum", "state": "running"}, r.URL.EscapedPath() == "/api/queues/%2F"
		if r.FormValue("enable_queue_totals") == "true" {
			queue["messages_ready"], queue["messages_unacknowledged"] = map[bool]int{true: 7}[isList], 0
		}
		if isList {
			reply(out, []object{queue})
		} else {
			reply(out, queue)
		}
	})
	w.check(everything, reportCase{polltest.Request("rabbit", "rabbitmq", "host", "amqp://rabbitmq:5672/", "queueName", "orders"), "rabbit/%2F/orders=7 |"})
}
