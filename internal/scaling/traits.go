// Package scaling redoes KEDA's arithmetic, and knows what each trigger's value means.
package scaling

import (
	"math"
	"strconv"
	"strings"

	"keda-backlog-exporter/internal/workload"
)

// Meaning is what a trigger's value measures.
type Meaning int

// The meanings.
const (
	// Other is a rate, a schedule or anything else that is never a backlog.
	Other Meaning = iota
	// Depth is a count of items to do.
	Depth
	// Query is whatever the user's query or scaler returns.
	Query
	// Resource is CPU or memory, which KEDA never reads.
	Resource
)

// Traits is what a trigger's type and metadata say about its value.
type Traits struct {
	Meaning Meaning
	// TargetKey and ActivationKey are metadata keys, empty where there is none.
	TargetKey     string
	ActivationKey string
	Target        workload.Opt[float64]
	// Activation is the value above which the trigger is active.
	Activation workload.Opt[float64]
	// CountsInFlight is whether messages being worked on stay in the value.
	CountsInFlight workload.Opt[bool]
	CountsDelayed  bool
	// MostInvented is the highest value that the scaler may give for an empty queue.
	MostInvented float64

	// A scaler stops counting at ceiling, or at some multiple of step.
	ceiling, step float64
	movingCeiling bool
}

// TraitsOf reads a trigger.
func TraitsOf(trigger workload.Trigger) Traits {
	// KEDA trims every value before it parses it.
	metadata := make(map[string]string, len(trigger.Metadata))
	for key, value := range trigger.Metadata {
		metadata[key] = strings.TrimSpace(value)
	}
	kind, listed := triggerTypes[trigger.Type]
	switch {
	case kind.activationKey == "activationLagCount":
		kind.targetKeys = []string{streamTargetKey(metadata)}
	case trigger.Type == "datadog" && enabled(metadata, "useClusterAgentProxy", false):
		kind.activationKey = "activationTargetValue"
	case strings.HasPrefix(trigger.Type, "external") && metadata["kubemqAddress"]+metadata["kubemqAddressFromEnv"] != "":
		kind = kubeMQ
	case !listed:
		kind = unknownType
	}

	traits := Traits{Meaning: kind.meaning, ActivationKey: kind.activationKey}
	for _, key := range kind.targetKeys {
		if metadata[key] != "" {
			traits.TargetKey = key
			break
		}
	}
	if traits.TargetKey == "" && len(kind.targetKeys) > 0 {
		traits.TargetKey = kind.targetKeys[0]
	}
	if target := setting(metadata, traits.TargetKey, kind.defaultTarget); target.Value > 0 {
		traits.Target = target
	}
	switch traits.ActivationKey {
	case noActivation:
		traits.ActivationKey = ""
	case "":
		traits.ActivationKey = "activation" + strings.ToUpper(kind.targetKeys[0][:1]) + kind.targetKeys[0][1:]
	}
	if listed || traits.ActivationKey != "" {
		traits.Activation = setting(metadata, traits.ActivationKey, kind.defaultActivation)
	}
	traits.refine(trigger.Type, metadata)
	return traits
}

func streamTargetKey(metadata map[string]string) string {
	switch {
	case metadata["consumerGroup"] == "":
		return "streamLength"
	case ParseNumber(metadata["lagCount"]).Value != 0:
		return "lagCount"
	}
	return "pendingEntriesCount"
}

// manyPartitions is more than nearly any topic has.
const manyPartitions = 128

// refine applies the settings that change what a type's value means.
func (t *Traits) refine(triggerType string, metadata map[string]string) {
	depthOnlyIf := func(depth bool) {
		if !depth {
			t.Meaning = Other
		}
	}
	matchesAreSummed := !enabled(metadata, "useRegex", false) || metadata["operation"] == "" || metadata["operation"] == "sum"
	switch triggerType {
	case "aws-sqs-queue":
		t.CountsInFlight = workload.Some(enabled(metadata, "scaleOnInFlight", true))
		t.CountsDelayed = enabled(metadata, "scaleOnDelayed", false)
	case "azure-queue":
		t.CountsInFlight = workload.Some(!strings.EqualFold(metadata["queueLengthStrategy"], "visibleonly"))
	case "rabbitmq":
		depthOnlyIf(metadata["mode"] == "" || metadata["mode"] == "QueueLength")
		depthOnlyIf(matchesAreSummed)
		switch protocol := metadata["protocol"]; {
		case enabled(metadata, "excludeUnacknowledged", false), protocol == "amqp":
			t.CountsInFlight = workload.Some(false)
		case protocol == "http", enabled(metadata, "useRegex", false):
			t.CountsInFlight = workload.Some(true)
		case strings.Contains(metadata["host"], "://"):
			t.CountsInFlight = workload.Some(strings.HasPrefix(metadata["host"], "http"))
		}
	case "azure-servicebus":
		depthOnlyIf(matchesAreSummed)
	case "ibmmq":
		// Of several queues it takes the deepest, unless told otherwise.
		depthOnlyIf(!strings.Contains(metadata["queueName"]+metadata["queueNames"], ",") || metadata["operation"] == "sum")
	case "nats-jetstream", "beanstalkd", "github-runner", "selenium-grid":
		t.CountsInFlight = workload.Some(true)
	case "redis", "redis-cluster", "redis-sentinel":
		t.CountsInFlight = workload.Some(false)
	case "redis-streams", "redis-cluster-streams", "redis-sentinel-streams":
		// Pending entries are only those already handed out: unread ones are missing.
		depthOnlyIf(t.TargetKey != "pendingEntriesCount")
	case "gcp-pubsub":
		depthOnlyIf(metadata["mode"] == "" || metadata["mode"] == "SubscriptionSize" || metadata["mode"] == "NumUndeliveredMessages")
	case "solace-event-queue":
		depthOnlyIf(metadata["messageSpoolUsageTarget"]+metadata["messageReceiveRateTarget"] == "")
	case "kafka", "apache-kafka":
		// The lag of a partition whose consumer is stuck is then left out.
		depthOnlyIf(!enabled(metadata, "excludePersistentLag", false))
		// A partition with no committed offset then counts as 1.
		if metadata["offsetResetPolicy"] != "earliest" && !enabled(metadata, "scaleToZeroOnInvalidOffset", false) {
			t.MostInvented = manyPartitions
		}
		rounded := enabled(metadata, "ensureEvenDistributionOfPartitions", false)
		t.movingCeiling = rounded || enabled(metadata, "limitToPartitionsWithLag", false)
		if t.movingCeiling || !enabled(metadata, "allowIdleConsumers", false) {
			t.step = t.Target.Or(1)
		}
	case "liiklus", "azure-eventhub", "azure-cosmosdb":
		t.step = t.Target.Or(1)
	case "azure-blob":
		// Older releases count only the first page of the listing.
		t.step = 5000
	case "gcp-storage":
		t.ceiling = setting(metadata, "maxBucketItemsToScan", 1000).Value
	case "azure-pipelines":
		t.ceiling = setting(metadata, "jobsToFetch", 250).Value
	}
}

// Capped reports whether a value may be the scaler's ceiling and not the depth.
// A ceiling of partitions times the target is an exact multiple of the target,
// and is ruled out once a value a whole step higher has been seen.
func (t *Traits) Capped(value, highestSeen float64) bool {
	if t.ceiling > 0 {
		return value >= t.ceiling
	}
	if t.step == 0 || value <= 0 || math.Mod(value, t.step) != 0 {
		return false
	}
	return t.movingCeiling || highestSeen < value+t.step
}

// ValueOf is what KEDA would read from a queue, for when its metrics cannot be read.
func (t *Traits) ValueOf(queue workload.Queue) workload.Opt[float64] {
	var value workload.Opt[float64]
	switch {
	case t.Meaning != Depth:
		return value
	case t.CountsInFlight.Value, queue.InFlight.Known && queue.InFlight.Value == 0, queue.Depth.Known && queue.Depth.Value == 0:
		value = queue.Depth
	case t.CountsInFlight.Known:
		value = queue.Waiting
	}
	if t.CountsDelayed {
		value.Value += queue.Delayed.Value
	}
	return value
}

// ParseNumber reads a number from a manifest; anything not finite is unknown.
func ParseNumber(text string) workload.Opt[float64] {
	value, err := strconv.ParseFloat(text, 64)
	if err != nil {
		return workload.Opt[float64]{}
	}
	return workload.Finite(value)
}

func setting(metadata map[string]string, key string, fallback float64) workload.Opt[float64] {
	switch {
	case key != "" && metadata[key] != "":
		return ParseNumber(metadata[key])
	case key != "" && metadata[key+"FromEnv"] != "":
		return workload.Opt[float64]{}
	}
	return workload.Some(fallback)
}

func enabled(metadata map[string]string, key string, fallback bool) bool {
	if text := metadata[key]; text != "" {
		on, _ := strconv.ParseBool(text)
		return on
	}
	return fallback
}
