package scaling

// triggerType is what KEDA's source says of one type of trigger.
type triggerType struct {
	meaning Meaning
	// targetKeys are tried in order; the first is the one that KEDA documents.
	targetKeys    []string
	defaultTarget float64
	// activationKey is empty where it is "activation" and the capitalised target key.
	activationKey     string
	defaultActivation float64
}

const noActivation = "-"

var triggerTypes = func() map[string]triggerType {
	types := map[string]triggerType{}
	add := func(t triggerType, names ...string) {
		for _, name := range names {
			types[name] = t
		}
	}
	of := func(meaning Meaning, target float64, keys ...string) triggerType {
		return triggerType{meaning: meaning, targetKeys: keys, defaultTarget: target}
	}
	activatedBy := func(key string, t triggerType) triggerType {
		t.activationKey = key
		return t
	}

	add(of(Depth, 5, "queueLength"), "aws-sqs-queue", "azure-queue")
	add(triggerType{meaning: Depth, targetKeys: []string{"queueLength"}, defaultTarget: 10, defaultActivation: 10}, "artemis-queue")
	add(activatedBy("activationValue", of(Depth, 20, "value", "queueLength")), "rabbitmq")
	add(of(Depth, 5, "messageCount"), "azure-servicebus")
	add(of(Depth, 10, "lagThreshold"), "kafka", "apache-kafka", "liiklus", "nats-jetstream")
	add(of(Depth, 5, "listLength"), "redis", "redis-cluster", "redis-sentinel")
	add(activatedBy("activationLagCount", of(Depth, 5)),
		"redis-streams", "redis-cluster-streams", "redis-sentinel-streams")
	add(of(Depth, 10, "targetQueueSize"), "activemq")
	add(of(Depth, 5, "targetQueueSize"), "temporal")
	add(of(Depth, 0, "value"), "beanstalkd")
	add(of(Depth, 100, "value"), "gcp-cloudtasks")
	add(activatedBy("activationValue", of(Depth, 10, "value", "subscriptionSize")), "gcp-pubsub")
	add(of(Depth, 64, "unprocessedEventThreshold"), "azure-eventhub")
	add(of(Depth, 100, "changeFeedLagThreshold"), "azure-cosmosdb")
	add(of(Depth, 20, "queueDepth"), "ibmmq")
	add(of(Depth, 10, "depthThreshold"), "nsq")
	add(of(Depth, 10, "msgBacklogThreshold"), "pulsar")
	add(of(Depth, 0, "messageCountTarget"), "solace-event-queue")
	add(of(Depth, 1, "targetPipelinesQueueLength"), "azure-pipelines")
	add(activatedBy(noActivation, of(Depth, 1, "targetWorkflowQueueLength")), "github-runner")
	add(activatedBy(noActivation, of(Depth, 1)), "forgejo-runner")
	add(activatedBy("activationThreshold", of(Depth, 1)), "selenium-grid")
	add(of(Depth, 5, "blobCount"), "azure-blob")
	add(of(Depth, 100, "targetObjectCount"), "gcp-storage")
	add(of(Depth, 2, "objectCount"), "openstack-swift")

	add(of(Query, 0, "threshold"), "prometheus", "loki", "dynatrace", "new-relic", "sumologic",
		"azure-data-explorer", "azure-log-analytics", "openstack-metric")
	add(of(Query, 100, "threshold"), "graphite")
	add(of(Query, 0, "targetValue"), "aws-dynamodb", "azure-app-insights", "azure-monitor", "elasticsearch",
		"opensearch", "kubernetes-resource", "metrics-api", "mssql", "splunk-observability")
	add(of(Query, 5, "targetValue"), "gcp-stackdriver")
	add(activatedBy("activationValue", of(Query, 5, "targetValue")), "gcp-spanner")
	add(activatedBy("activationValue", of(Query, 0, "targetValue")), "solarwinds", "splunk")
	add(of(Query, 0, "targetQueryValue"), "cassandra", "clickhouse", "postgresql", "solr")
	add(of(Query, 0, "queryValue"), "arangodb", "couchdb", "mongodb", "mysql")
	add(activatedBy("activationQueryValue", of(Query, 0, "targetValue", "queryValue")), "datadog")
	add(of(Query, 0, "targetMetricValue"), "aws-cloudwatch", "huawei-cloudeye")
	add(of(Query, 0, "thresholdValue"), "influxdb")
	add(of(Query, 0, "value"), "etcd")

	add(activatedBy(noActivation, of(Resource, 0, "value")), "cpu", "memory")
	add(activatedBy(noActivation, of(Other, 1)), "cron")
	add(of(Other, 2, "shardCount"), "aws-kinesis-stream", "aws-dynamodb-streams")
	add(of(Other, 0, "value"), "kubernetes-workload")
	add(of(Other, 0, "threshold"), "predictkube")
	add(of(Other, 0, "targetValue"), "elastic-forecast")
	add(activatedBy(noActivation, of(Other, 0)), "solace-direct-messaging")
	return types
}()

// kubeMQ is the one external scaler whose metric is known to be a depth.
var kubeMQ = triggerType{meaning: Depth, targetKeys: []string{"targetWaiting"}, defaultTarget: 10}

// unknownType covers external scalers, and types newer than the table.
var unknownType = triggerType{meaning: Query, activationKey: noActivation}
