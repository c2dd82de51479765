package rabbitmq

import (
	"cmp"
	"context"
	"net/url"
	"strconv"
	"time"

	"keda-backlog-exporter/internal/manifest"
	"keda-backlog-exporter/internal/source/poll"
	"keda-backlog-exporter/internal/workload"
)

// maxMatches is the most queues that a pattern may match, as in KEDA by default.
const maxMatches = 100

type broker struct {
	name   string
	hosts  []string
	server *poll.Server
	// rateSpan is the time over which the broker averages a rate.
	rateSpan time.Duration
}

// object names a queue or an exchange.
type object struct {
	broker      *broker
	vhost, name string
}

func (o object) sibling(name string) object { return object{o.broker, o.vhost, name} }

func (o object) path() string {
	system := poll.Unknown
	if o.broker != nil {
		system = o.broker.name
	}
	return poll.Path(system, cmp.Or(o.vhost, poll.Unknown), o.name)
}

func get[T any](ctx context.Context, kind string, o object, suffix string, query url.Values) (reply T, err error) {
	if !poll.PlainName(o.vhost) || !poll.PlainName(o.name) {
		return reply, poll.Fail(workload.StatusNotFound)
	}
	return poll.GetJSON[T](ctx, o.broker.server, "/api/"+kind+"/"+url.PathEscape(o.vhost)+"/"+url.PathEscape(o.name)+suffix, query)
}

// queue is one reading of a queue, with its dead-letter settings.
type queue struct {
	at      object
	reading workload.Queue
	// counted is false when the reply gave no counts.
	counted bool
	// settled is false while a policy may apply that the broker does not show.
	settled                           bool
	deadLetterExchange, deadLetterKey workload.Opt[string]
}

func (b *broker) queueQuery() url.Values {
	seconds := strconv.Itoa(int(b.rateSpan.Seconds()))
	return url.Values{
		"columns": {"name,vhost,type,state,messages_ready,messages_unacknowledged,message_stats,head_message_timestamp," +
			"arguments,policy,effective_policy_definition,delivery_limit"},
		"msg_rates_age": {seconds}, "msg_rates_incr": {"5"},
	}
}

// listQuery also gets counts from a broker whose statistics are turned off. Asked that of
// one quorum queue, any node but its leader would answer 0; for a list, it asks the leaders.
func (b *broker) listQuery() url.Values {
	query := b.queueQuery()
	query.Set("enable_queue_totals", "true")
	return query
}

func getQueue(ctx context.Context, v *poll.Visit, at object) (*queue, error) {
	q, err := poll.ReadQueue(ctx, v, "GetQueue", at.path(), func(ctx context.Context) (*queue, error) {
		reply, err := get[any](ctx, "queues", at, "", at.broker.queueQuery())
		if err != nil {
			return nil, err
		}
		q := parseQueue(at.broker, manifest.Field{Value: reply}, time.Now())
		if q.at != at {
			return nil, poll.Fail(workload.StatusMalformed)
		}
		return q, nil
	})
	if err != nil || q.counted {
		return q, err
	}
	listed, err := countQueues(ctx, v, at)
	return cmp.Or(listed[at], q), err
}

// countQueues reads a whole vhost, once in a poll for all of its queues.
func countQueues(ctx context.Context, v *poll.Visit, in object) (map[object]*queue, error) {
	b := in.broker
	return poll.Call(ctx, v, "CountQueues", poll.Path(b.name, in.vhost, ""), func(ctx context.Context) (map[object]*queue, error) {
		items, err := poll.GetJSON[[]any](ctx, b.server, "/api/queues/"+url.PathEscape(in.vhost), b.listQuery())
		queues := map[object]*queue{}
		for _, item := range items {
			q := parseQueue(b, manifest.Field{Value: item}, time.Now())
			queues[q.at] = q
		}
		return queues, err
	})
}

// parseQueue reads loosely, since fields change type between versions and states.
func parseQueue(b *broker, reply manifest.Field, now time.Time) *queue {
	arguments, policy := reply.At("arguments"), reply.At("effective_policy_definition")
	setting := func(name string) manifest.Field {
		if argument := arguments.At("x-" + name); argument.Value != nil {
			return argument
		}
		return policy.At(name)
	}
	q := &queue{
		at:                 object{b, reply.At("vhost").Text(), reply.At("name").Text()},
		deadLetterExchange: text(setting("dead-letter-exchange")), deadLetterKey: text(setting("dead-letter-routing-key")),
	}
	q.reading = workload.Queue{Path: q.at.path(), Status: workload.StatusNoData}

	waiting, inFlight := amount(reply.At("messages_ready")), amount(reply.At("messages_unacknowledged"))
	q.counted = waiting.Known
	// With statistics turned off, the broker names a queue's policy but does not show it.
	q.settled = len(policy.Map()) > 0 || waiting.Known && reply.At("policy").Text() == ""
	state := reply.At("state").Text()
	// A stream's count is its whole log, read or not.
	if !waiting.Known || !inFlight.Known || reply.At("type").Text() == "stream" || state == "down" || state == "crashed" || state == "stopped" || state == "minority" {
		return q
	}
	r := &q.reading
	r.Status, r.Waiting, r.InFlight, r.Depth = workload.StatusOK, waiting, inFlight, poll.Amount(waiting.Value+inFlight.Value)
	for _, settled := range []string{"ack_details", "deliver_no_ack_details", "get_no_ack_details"} {
		if rate := amount(reply.At("message_stats", settled, "avg_rate")); rate.Known {
			r.Throughput = poll.Amount(r.Throughput.Value + rate.Value)
		}
	}
	if stamp := amount(reply.At("head_message_timestamp")); stamp.Value > 0 && r.Depth.Value > 0 {
		r.OldestAgeSeconds = poll.Amount(float64(now.Unix()) - stamp.Value)
	}
	r.MaxDeliveries = cmp.Or(amount(reply.At("delivery_limit")), amount(setting("delivery-limit")))
	if ttl := amount(setting("message-ttl")); ttl.Known {
		r.RetentionSeconds = workload.Some(ttl.Value / 1000)
	}
	return q
}

func amount(field manifest.Field) workload.Opt[float64] {
	if number, ok := field.Value.(float64); ok {
		return poll.Amount(number)
	}
	return workload.Opt[float64]{}
}

func text(field manifest.Field) workload.Opt[string] {
	value, ok := field.Value.(string)
	return workload.Opt[string]{Value: value, Known: ok}
}

// listQueues returns where the broker has a queue of each name.
func listQueues(ctx context.Context, v *poll.Visit, b *broker) (map[string][]object, error) {
	return poll.Call(ctx, v, "ListQueues", b.name, func(ctx context.Context) (map[string][]object, error) {
		queues, err := poll.GetJSON[[]struct{ Name, Vhost string }](ctx, b.server, "/api/queues", url.Values{"columns": {"name,vhost"}, "disable_stats": {"true"}})
		byName := map[string][]object{}
		for _, q := range queues {
			byName[q.Name] = append(byName[q.Name], object{b, q.Vhost, q.Name})
		}
		return byName, err
	})
}

// matchQueues has the broker match a pattern, as KEDA does, since its dialect is not Go's.
func matchQueues(ctx context.Context, v *poll.Visit, pattern object) ([]*queue, error) {
	b := pattern.broker
	queues, err := poll.Call(ctx, v, "MatchQueues", poll.Path(b.name, pattern.vhost, pattern.name), func(ctx context.Context) ([]*queue, error) {
		path, query := "/api/queues", b.listQuery()
		if pattern.vhost != "" {
			path += "/" + url.PathEscape(pattern.vhost)
		}
		query.Set("page", "1")
		query.Set("page_size", strconv.Itoa(maxMatches+1))
		query.Set("use_regex", "true")
		query.Set("name", pattern.name)
		page, err := poll.GetJSON[struct{ Items []any }](ctx, b.server, path, query)
		if err == nil && page.Items == nil {
			err = poll.Fail(workload.StatusMalformed)
		}
		var queues []*queue
		for _, item := range page.Items {
			queues = append(queues, parseQueue(b, manifest.Field{Value: item}, time.Now()))
		}
		return queues, err
	})
	if len(queues) > maxMatches {
		v.Note(noteTooMany)
		return nil, poll.Fail(workload.StatusNoData)
	}
	return queues, err
}

type exchange struct {
	Type      string
	Policy    string
	Arguments any
}

type binding struct {
	Source, Destination string
	DestinationType     string `json:"destination_type"`
	Key                 string `json:"routing_key"`
	Arguments           any
}

func getExchange(ctx context.Context, v *poll.Visit, at object) (exchange, error) {
	return poll.Call(ctx, v, "GetExchange", at.path(), func(ctx context.Context) (exchange, error) {
		found, err := get[exchange](ctx, "exchanges", at, "", url.Values{"disable_stats": {"true"}})
		if err == nil && found.Type == "" {
			err = poll.Fail(workload.StatusMalformed)
		}
		// The delayed-message plugin routes as another type does.
		found.Type = cmp.Or(manifest.Field{Value: found.Arguments}.At("x-delayed-type").Text(), found.Type)
		return found, err
	})
}

func bindingsFrom(ctx context.Context, v *poll.Visit, exchange object) ([]binding, error) {
	return poll.Call(ctx, v, "GetExchangeBindings", exchange.path(), func(ctx context.Context) ([]binding, error) {
		return get[[]binding](ctx, "exchanges", exchange, "/bindings/source", nil)
	})
}

func bindingsTo(ctx context.Context, v *poll.Visit, queue object) ([]binding, error) {
	return poll.Call(ctx, v, "GetQueueBindings", queue.path(), func(ctx context.Context) ([]binding, error) {
		return get[[]binding](ctx, "queues", queue, "/bindings", nil)
	})
}
