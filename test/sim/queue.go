package sim

import (
	"slices"
	"strconv"
	"time"

	"keda-backlog-exporter/internal/workload"
)

// Message says what a message does to the worker that takes it.
type Message int

// The kinds of message.
const (
	Good Message = iota
	Poison
	// Endless hangs its first worker.
	Endless
	// Slow takes two hours.
	Slow
)

type message struct {
	kind     Message
	receives int
	// returns is when a message in flight comes back into view; held is that its worker keeps putting that off.
	returns time.Duration
	held    bool
}

// Queue is what lies behind one trigger.
type Queue struct {
	// PerMinute is the rate of arrivals, which are evenly spaced unless Poisson is set.
	PerMinute float64
	// Lot is how many arrive together.
	Lot         int
	Poisson     bool
	PoisonShare float64
	// Visibility is how long a message stays in flight once its worker is gone or hung.
	Visibility time.Duration
	// MaxReceives above zero gives the queue a dead-letter queue.
	MaxReceives, DeadLetters int
	Delayed                  int
	// Level is the value of a trigger that reads no queue, such as cron.
	Level float64
	// Partitions caps KEDA's value as Kafka's scaler does.
	Partitions int

	// Unread means that the exporter has no broker for this queue.
	Unread bool
	// CountsAcks means that the broker gives a throughput.
	CountsAcks bool
	// Guessed means that the broker found it by name; Namesake is then the depth of another's queue found in its place.
	Guessed  bool
	Namesake workload.Opt[float64]
	// Phantom is added to the broker's counts of the queue and of its dead letters.
	Phantom int
	Deleted bool
	// NoData means that the broker's query has no result, and Unmade that the dead-letter queue does not exist yet.
	NoData, Unmade bool
	// Name tells the queue from one that the trigger named before.
	Name string
	// Denied fails KEDA's reads with an error, and Skipped without one.
	Denied, Skipped bool

	waiting, inFlight []*message
	due               float64
	// acks counts the messages finished since the last report.
	acks int
}

// AddTrigger adds a trigger with a queue behind it; metadata is keys and values in turn.
func (w *World) AddTrigger(triggerType string, metadata ...string) *Queue {
	trigger := workload.Trigger{Type: triggerType, Metadata: map[string]string{}}
	for pair := range slices.Chunk(metadata, 2) {
		trigger.Metadata[pair[0]] = pair[1]
	}
	queue := &Queue{Visibility: 30 * time.Second, Unread: triggerType != "aws-sqs-queue"}
	w.Workload.Spec.Triggers, w.Queues = append(w.Workload.Spec.Triggers, trigger), append(w.Queues, queue)
	return queue
}

// Send adds messages.
func (q *Queue) Send(count int, kind Message) {
	for range count {
		q.waiting = append(q.waiting, &message{kind: kind})
	}
}

// Orphan adds a message in flight whose worker is gone.
func (q *Queue) Orphan(until time.Duration) {
	q.inFlight = append(q.inFlight, &message{returns: until})
}

// Depth is the true number of messages not yet done.
func (q *Queue) Depth() int { return len(q.waiting) + len(q.inFlight) }

func (q *Queue) advance(w *World) {
	for q.due -= q.PerMinute * step.Minutes() / float64(max(q.Lot, 1)); q.due < 0; {
		kind := Good
		if w.Rand.Float64() < q.PoisonShare {
			kind = Poison
		}
		q.Send(max(q.Lot, 1), kind)
		if q.Poisson {
			q.due += w.Rand.ExpFloat64()
		} else {
			q.due++
		}
	}
	q.inFlight = slices.DeleteFunc(q.inFlight, func(m *message) bool {
		switch {
		case m.held || w.elapsed < m.returns:
			return false
		case q.MaxReceives > 0 && m.receives >= q.MaxReceives:
			q.DeadLetters++
		default:
			q.waiting = append(q.waiting, m)
		}
		return true
	})
}

func (q *Queue) receive(most int) []*message {
	count := min(most, len(q.waiting))
	taken := q.waiting[:count:count]
	q.waiting, q.inFlight = q.waiting[count:], append(q.inFlight, taken...)
	for _, m := range taken {
		m.receives++
		m.held = true
	}
	return taken
}

func (q *Queue) delete(done []*message) {
	q.acks += len(done)
	q.inFlight = slices.DeleteFunc(q.inFlight, func(m *message) bool { return slices.Contains(done, m) })
}

func (q *Queue) abandon(messages []*message, now time.Duration) {
	for _, m := range messages {
		m.held, m.returns = false, now+q.Visibility
	}
}

func count(n int) workload.Opt[float64] { return workload.Some(float64(n)) }

func (q *Queue) counts() workload.Queue {
	return workload.Queue{
		Status: workload.StatusOK, Depth: count(q.Depth()), Waiting: count(len(q.waiting)), InFlight: count(len(q.inFlight)), Delayed: count(q.Delayed),
	}
}

// report is what the broker source would say.
func (q *Queue) report(w *World, index int) *workload.QueueReport {
	queue, letters := q.counts(), workload.Queue{Status: workload.StatusOK, Depth: count(q.DeadLetters + q.Phantom)}
	queue.Depth.Value, queue.Waiting.Value = queue.Depth.Value+float64(q.Phantom), queue.Waiting.Value+float64(q.Phantom)
	queue.VisibilitySeconds = workload.Some(w.Real(q.Visibility).Seconds())
	if q.CountsAcks {
		queue.Throughput, q.acks = workload.Some(float64(q.acks)/w.Real(w.pollInterval).Seconds()), 0
	}
	if q.Namesake.Known {
		queue.Depth, queue.Waiting, queue.InFlight = q.Namesake, q.Namesake, count(0)
	}
	report := &workload.QueueReport{Key: w.Workload.Key, UID: w.Workload.UID, Index: index, Source: "sqs", Guessed: q.Guessed}
	switch {
	case w.BrokerDown:
		queue, letters = workload.Queue{Status: workload.StatusTimeout}, workload.Queue{Status: workload.StatusTimeout}
	case q.Deleted:
		queue = workload.Queue{Status: workload.StatusNotFound}
	case q.NoData:
		queue = workload.Queue{Status: workload.StatusNoData}
	case q.Unmade:
		report.AwaitsDeadLetters = true
	case q.MaxReceives > 0:
		report.Routing = workload.RoutingDeadLetter
	default:
		report.Routing = workload.RoutingNone
	}
	queue.Path = "region/account/queue-" + q.Name + strconv.Itoa(index)
	letters.Path = queue.Path + "-dlq"
	report.Queues = []workload.Queue{queue}
	if q.MaxReceives > 0 && !q.Unmade {
		report.DeadLetters = []workload.Queue{letters}
	}
	return report
}
