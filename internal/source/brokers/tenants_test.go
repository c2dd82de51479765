package brokers_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"keda-backlog-exporter/internal/source/poll/polltest"
	"keda-backlog-exporter/internal/workload"
)

// Every field that a broker reads is given the stranger's address in every form.
// The world fails the test if the stranger hears anything.
func TestNoFieldMakesTheExporterDialAnUnlistedAddress(t *testing.T) {
	w := newWorld(t)
	url, address := w.stranger.url, w.stranger.address
	values := []string{
		url, address, url + "/" + ownAccount + "/orders", "amqp://" + address + "/", "@" + address + "/", address + "/#", "//" + address, "../../" + address,
		"http://sqs.eu-west-1.amazonaws.com@" + address + "/" + ownAccount + "/orders", "arn:aws:sqs:" + address + ":" + ownAccount + ":orders",
		"AccountName=store;QueueEndpoint=" + url, address + "/x/orders",
	}
	otherKeys := []string{"awsEndpoint", "awsRegion", "vhostName", "connection", "endpointSuffix", "serverAddress", "certFile"}
	var requests []workload.QueueRequest
	add := func(request workload.QueueRequest) {
		request.Name = fmt.Sprint(request.Name, len(requests))
		requests = append(requests, request)
	}
	for _, usual := range w.requests() {
		for _, value := range values {
			for _, key := range slices.AppendSeq(slices.Clone(otherKeys), maps.Keys(usual.Trigger.Metadata)) {
				changed := usual
				changed.Trigger.Metadata = maps.Clone(usual.Trigger.Metadata)
				changed.Trigger.Metadata[key] = value
				add(changed)
			}
			hidden := usual
			hidden.Trigger.Metadata, hidden.Metric = map[string]string{"queueName": "orders"}, "s0-aws-sqs-"+value
			add(withDeadLetters(value, usual))
			add(withDeadLetters(value, withQueue(value, hidden)))
		}
	}
	w.start(everything, requests...)
	for _, request := range requests {
		polltest.Await(t, request.Name+" has a report", true, func() bool { return w.Report(request.Name).Source != "" })
	}
	// A scaler dials what its metadata names.
	if scaler := w.servers["external_scaler"]; scaler.heard("kubemqAddress") != scaler.heard("kubemqAddress\x12\x11kubemq.shop:50000") || scaler.heard("certFile") > 0 {
		t.Error("a tenant's metadata reached the scaler")
	}
	if w.servers["sqs"].heard(address) > 0 {
		t.Error("a tenant's URL was sent to SQS")
	}
	for _, source := range sources {
		w.expectHealth(source, workload.StatusOK)
	}
}

func TestUnlistedSystemsAreSaidToBeSo(t *testing.T) {
	w := newWorld(t)
	w.check(everything,
		reportCase{polltest.Request("endpoint", "aws-sqs-queue", "queueURL", queueURL(ownAccount, "orders"), "awsEndpoint", w.stranger.url), "eu-west-1/111111111111/orders=unlisted |"},
		reportCase{polltest.Request("host", "aws-sqs-queue", "queueURL", w.stranger.url+"/1/orders", "awsRegion", "eu-west-1"), "eu-west-1/1/orders=unlisted |"},
		reportCase{polltest.Request("broker", "rabbitmq", "host", "amqp://rabbitmq.other/", "queueName", "orders"), "unknown/%2F/orders=unlisted |"},
		reportCase{polltest.Request("account", "azure-queue", "accountName", "other", "queueName", "orders"), "azure/other/orders=unlisted |"},
		reportCase{withDeadLetters("dead", polltest.Request("scaler", "external", "scalerAddress", w.stranger.address)), "| external/unknown/dead=unlisted"},
	)
	w.expectHealth("sqs", workload.StatusOK)
}

func TestWithNoConfigurationOnlySQSIsRead(t *testing.T) {
	w := newWorld(t)
	w.start("", w.requests()...)
	w.expectWell("sqs")
	for source, section := range map[string]string{"rabbitmq": "rabbitmq", "azure_queue": "azure_queue", "external_scaler": "external_scalers"} {
		polltest.Await(t, source+" has a report", true, func() bool { return w.Count(source) > 1 })
		w.expectNote(source, "under "+section)
	}
	for _, source := range sources[1:] {
		if w.Health(source).Status != "" || w.servers[source].heard("\n") > 0 {
			t.Errorf("%s is in use: %+v", source, w.Health(source))
		}
	}
}

func TestAccessRulesCoverQueuesDeadLettersAnnotationsAndQueries(t *testing.T) {
	w := newWorld(t)
	w.depths.Store("shop-in", 5)
	w.deadLetterOf.Store("shop-in", "orders-poison")
	cases := []reportCase{
		{polltest.Request("redrive", "aws-sqs-queue", "queueURL", queueURL(ownAccount, "shop-in")), "eu-west-1/111111111111/shop-in=5 | eu-west-1/111111111111/orders-poison=restricted"},
		{withQueue(queueURL(ownAccount, "orders"), polltest.Request("annotated", "aws-sqs-queue")), "eu-west-1/111111111111/orders=restricted |"},
		{polltest.Request("route", "rabbitmq", "host", "amqp://rabbitmq", "queueName", "shop-in"), "rabbit/%2F/shop-in=5 | rabbit/%2F/orders-poison=restricted"},
		{polltest.Request("search", "rabbitmq", "queueName", "orders"), "rabbit/unknown/orders=restricted |"},
		{polltest.Request("pattern", "rabbitmq", "host", "amqp://rabbitmq", "queueName", ".*", "useRegex", "true"), "rabbit/%2F/.*=restricted |"},
		{withDeadLetters("orders", polltest.Request("poison", "azure-queue", "accountName", "store", "queueName", "shop-in")), "azure/store/shop-in=5 | azure/store/orders=restricted"},
		{polltest.Request("group", "kafka", "topic", "shop-in", "consumerGroup", "shop"), "promql:kafka/shop/shop-in=5 |"},
		{polltest.Request("other group", "kafka", "topic", "shop-in", "consumerGroup", "bank"), "promql:kafka/bank/shop-in=restricted |"},
	}
	for _, request := range w.requests() {
		want := strings.NewReplacer("=7", "=restricted", "=2", "=restricted").Replace(healthy[request.Name])
		if request.DeadLetterQueue == "" {
			want = want[:strings.Index(want, "|")+1]
		}
		cases = append(cases, reportCase{request, want})
	}
	w.check(everything+`
access:
- namespaces: ["*"]
  queues: ["eu-*/*/${namespace}-*", "rabbit/*/${namespace}-*", "azure/store/${namespace}-*", "promql:kafka/${namespace}/*"]
- namespaces: [bank]
  queues: ["*/*/*"]
`, cases...)
	w.expectNote("redrive", "access rules")
	for _, source := range sources {
		if w.servers[source].heard("orders") > 0 {
			t.Errorf("%s was asked about a restricted queue", source)
		}
	}
}
