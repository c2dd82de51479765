package workload

import "slices"

// QueueRequest asks the brokers for the queue behind one trigger.
type QueueRequest struct {
	Key
	UID   string
	Index int
	// Trigger has the values of its <key>FromEnv keys filled in where they are known.
	Trigger Trigger
	// AuthKeys lists those of AddressKeys that the trigger's authentication may give. Their values are unseen.
	AuthKeys []string
	// Metric is KEDA's metric label for the trigger, such as s0-aws-sqs-orders.
	Metric string
	// Queue and DeadLetterQueue come from the workload's annotations.
	Queue           string
	DeadLetterQueue string
	// Siblings holds the workload's other triggers of the same type, if Queue is set.
	Siblings []Trigger
}

// SharesQueue reports whether the annotated queue could as well be a sibling's, which also lacks the key.
func (r *QueueRequest) SharesQueue(key string) bool {
	return slices.ContainsFunc(r.Siblings, func(sibling Trigger) bool { return sibling.Metadata[key] == "" })
}

// QueueReport answers a QueueRequest. A report goes stale after a few polls,
// so a broker reports in every poll, on failure too.
type QueueReport struct {
	Key
	UID   string
	Index int
	// Source names the broker, as in Health.
	Source string
	// Queues holds the trigger's queue, or each match of its pattern. It is
	// empty when the broker reads only the dead letters.
	Queues []Queue `json:",omitempty"`
	// Guessed means that the queue may be a namesake of the trigger's. The
	// report is then used only while its depth agrees with KEDA's reading.
	Guessed     bool    `json:",omitempty"`
	DeadLetters []Queue `json:",omitempty"`
	// AwaitsDeadLetters means that the dead-letter queue does not exist yet, and is made with its first message.
	AwaitsDeadLetters bool `json:",omitempty"`
	// Routing is what becomes of a message that keeps failing.
	Routing Routing `json:",omitempty"`
	// Notes say, in our own words, what cannot be seen and how to mend that.
	Notes []string `json:",omitempty"`
}

// Routing is what a broker does with a message that keeps failing.
type Routing string

// The routings. The empty one is unknown.
const (
	RoutingDeadLetter Routing = "dead_letter_queue"
	RoutingNone       Routing = "none"
	// RoutingDropped is a dead-letter route that leads to no queue.
	RoutingDropped Routing = "dropped"
)

// Queue is one reading of one queue. Unless Status is StatusOK, every number is unknown.
type Queue struct {
	// Path is unique across brokers and ends in the queue's name.
	Path   string `json:"path"`
	Status Reason `json:"status"`
	// Depth is waiting plus in flight, and is known whenever the broker gives a count.
	Depth    Opt[float64] `json:"depth,omitzero"`
	Waiting  Opt[float64] `json:"waiting,omitzero"`
	InFlight Opt[float64] `json:"inFlight,omitzero"`
	Delayed  Opt[float64] `json:"delayed,omitzero"`
	// Throughput is messages acknowledged or deleted per second.
	Throughput       Opt[float64] `json:"messagesPerSecond,omitzero"`
	OldestAgeSeconds Opt[float64] `json:"oldestAgeSeconds,omitzero"`
	// Redelivered counts the peeked messages that were dequeued repeatedly.
	Redelivered       Opt[float64] `json:"redelivered,omitzero"`
	VisibilitySeconds Opt[float64] `json:"visibilitySeconds,omitzero"`
	RetentionSeconds  Opt[float64] `json:"retentionSeconds,omitzero"`
	MaxDeliveries     Opt[float64] `json:"maxDeliveries,omitzero"`
	// KeepsEnqueueTime means that retention in this dead-letter queue counts
	// from when a message first entered its source queue.
	KeepsEnqueueTime bool `json:"keepsEnqueueTime,omitempty"`
}
