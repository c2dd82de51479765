package brokers_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"keda-backlog-exporter/internal/source/containerapps/armtest"
	"keda-backlog-exporter/internal/source/poll/polltest"
	"keda-backlog-exporter/internal/workload"
)

func sqsRequest(name, metric string, metadata ...string) workload.QueueRequest {
	request := polltest.Request(name, "aws-sqs-queue", metadata...)
	request.Metric = metric
	return request
}

func TestSQSQueuesAreFoundHoweverTheyAreNamed(t *testing.T) {
	w := newWorld(t)
	w.depths.Store("jobs.fifo", 3)
	w.depths.Store("plain-fifo", 4)
	found, guessed := healthy["sqs"], asGuess("sqs")
	other := strings.ReplaceAll(found, ownAccount, "222222222222")
	w.check(`sqs: {roles: [{role_arn: "arn:aws:iam::222222222222:role/monitor", external_id: agreed}]}`,
		reportCase{sqsRequest("bare name", "", "queueURL", "orders", "awsRegion", "eu-west-1"), guessed},
		reportCase{sqsRequest("loopback by another name", "", "awsRegion", "eu-west-1", "awsEndpoint", w.servers["sqs"].url,
			"queueURL", strings.Replace(w.servers["sqs"].url, "127.0.0.1", "localhost", 1)+"/"+ownAccount+"/orders"), found},
		reportCase{sqsRequest("label", "s0-aws-sqs-orders"), guessed},
		reportCase{sqsRequest("FIFO label", "s1-aws-sqs-jobs-fifo"), "eu-west-1/111111111111/jobs.fifo=3 guessed |"},
		reportCase{sqsRequest("label that looks FIFO", "s0-aws-sqs-plain-fifo"), "eu-west-1/111111111111/plain-fifo=4 guessed |"},
		reportCase{withQueue("arn:aws:sqs:eu-west-1:222222222222:orders", sqsRequest("annotation that agrees", "s0-aws-sqs-orders")), other},
		reportCase{withQueue(queueURL(ownAccount, "jobs.fifo"), sqsRequest("annotation for another trigger", "s0-aws-sqs-orders")), guessed},
		reportCase{withQueue("eu-west-1/"+ownAccount+"/orders", sqsRequest("annotation alone", "")), found},
		reportCase{sqsRequest("nothing to go by", ""), "|"},
		reportCase{sqsRequest("account with no role", "", "queueURL", queueURL("444444444444", "orders")), "eu-west-1/444444444444/orders=denied |"},
		reportCase{sqsRequest("China", "", "queueURL", "https://sqs.cn-north-1.amazonaws.com.cn/"+ownAccount+"/plain-fifo"), "cn-north-1/111111111111/plain-fifo=4 |"},
		reportCase{withDeadLetters("plain-fifo", sqsRequest("two dead-letter queues", "", "queueURL", queueURL(ownAccount, "orders"))), found + " eu-west-1/111111111111/plain-fifo=4"},
	)
	w.expectNote("nothing to go by", workload.AnnotationQueue)
	w.expectHealth("sqs", workload.StatusOK)
	server := w.servers["sqs"]
	if server.heard("ExternalId=agreed") != 1 || server.heard("/cn-north-1/sqs/") == 0 || server.heard("AmazonSQS.") != server.heard("AmazonSQS.GetQueue") {
		t.Error("want one AssumeRole, a request signed for China, and no operation but GetQueueAttributes and GetQueueUrl")
	}
	if queue := w.Report("annotation alone").Queues[0]; queue.Waiting.Value != 6 || queue.InFlight.Value != 1 || queue.Delayed.Value != 9 || queue.MaxDeliveries.Value != 3 {
		t.Errorf("got %+v", queue)
	}
}

func TestCloudWatchIsBatchedAndNeverDescribesANamesake(t *testing.T) {
	w := newWorld(t)
	requests := []workload.QueueRequest{sqsRequest("foreign", "", "queueURL", queueURL("333333333333", "orders"))}
	for i := range 260 {
		name := fmt.Sprint("q", i)
		w.depths.Store(name, 1)
		requests = append(requests, sqsRequest(name, "", "queueURL", queueURL(ownAccount, name)))
	}
	w.start("sqs: {cloudwatch: {enabled: true, interval: 1y}}", requests...)
	for _, request := range requests[1:] {
		polltest.Await(t, request.Name, [2]float64{90, 1}, func() [2]float64 {
			queue := append(w.Report(request.Name).Queues, workload.Queue{})[0]
			return [2]float64{queue.OldestAgeSeconds.Value, queue.Throughput.Value}
		})
	}
	w.expect("foreign", strings.ReplaceAll(healthy["sqs"], ownAccount, "333333333333"))
	w.expectNote("foreign", "CloudWatch is not read")
	if metrics := w.servers["cloudwatch"].heard(".MetricName="); metrics != 2*260 {
		t.Errorf("%d metrics were paid for, want two for each queue", metrics)
	}
}

func TestQueuesBehindAHiddenAddressAreMatchedByName(t *testing.T) {
	w := newWorld(t)
	w.depths.Store("lonely", 1)
	w.check(everything,
		reportCase{polltest.Request("rabbit", "rabbitmq", "queueName", "orders"), asGuess("rabbitmq")},
		reportCase{withQueue("rabbit/%2F/orders", polltest.Request("rabbit annotated", "rabbitmq", "queueName", "orders")), healthy["rabbitmq"]},
		reportCase{polltest.Request("rabbit missing", "rabbitmq", "queueName", "none"), "rabbit/unknown/none=not_found |"},
		reportCase{polltest.Request("rabbit dots", "rabbitmq", "queueName", ".."), "|"},
		reportCase{polltest.Request("rabbit pattern", "rabbitmq", "queueName", "lone.*", "useRegex", "true"), "rabbit/%2F/lonely=1 guessed |"},
		reportCase{polltest.Request("azure", "azure-queue", "queueName", "orders"), asGuess("azure_queue")},
		reportCase{withQueue("store/orders", polltest.Request("azure annotated", "azure-queue", "queueName", "orders")), healthy["azure_queue"]},
		reportCase{polltest.Request("azure connection", "azure-queue", "queueName", "lonely", "connection", "AccountName=store;"), "azure/store/lonely=1 |"},
		reportCase{polltest.Request("kafka with no group", "kafka", "topic", "orders"), "|"},
	)
	w.expectNote("azure connection", "no -poison queue")
	if !w.Report("azure connection").AwaitsDeadLetters || w.Report("azure").AwaitsDeadLetters {
		t.Error("only the queue without a poison queue awaits one")
	}
}

func TestNamesakesAreAmbiguous(t *testing.T) {
	w := newWorld(t)
	w.check(`
rabbitmq: [{name: a, url: "http://$rabbitmq"}, {name: b, url: "http://$rabbitmq"}]
azure_queue: {accounts: [{name: one, url: "http://$azure_queue/one"}, {name: two, url: "http://$azure_queue/two"}]}`,
		reportCase{polltest.Request("rabbit", "rabbitmq", "queueName", "orders"), "unknown/unknown/orders=ambiguous |"},
		reportCase{polltest.Request("azure", "azure-queue", "queueName", "orders"), "azure/unknown/orders=ambiguous |"},
	)
	w.expectNote("rabbit", "several vhosts or brokers")
	w.servers["azure_queue"].await(t, "Bearer "+armtest.Token)
}

func TestOnlyOneWholeValueIsAQueryResult(t *testing.T) {
	w := newWorld(t)
	w.start(everything, polltest.Request("kafka", "kafka", "topic", "orders", "consumerGroup", "g"))
	for _, c := range [][2]string{
		{`"data":{"resultType":"scalar","result":[1,"4"]}`, "4"},
		{`"data":{"resultType":"vector","result":[{"value":[1,"NaN"]}]}`, "no_data"},
		{`"data":{"resultType":"vector","result":[{"value":[1,"1"]},{"value":[1,"2"]}]}`, "ambiguous"},
		{`"data":{"resultType":"vector","result":[{"value":[1,"1"]}]},"warnings":["a store is down"]`, "no_data"},
		{`"data":{"resultType":"matrix","result":[{"values":[[1,"1"]]}]}`, "malformed"},
		{`"data":{"resultType":"vector","result":[{"value":[1,"-3"]}]}`, "no_data"},
	} {
		w.servers["promql"].set(func(out http.ResponseWriter, _ *http.Request) { fmt.Fprint(out, `{"status":"success",`+c[0]+`}`) })
		w.expect("kafka", "promql:kafka/g/orders="+c[1]+" |")
	}
}
