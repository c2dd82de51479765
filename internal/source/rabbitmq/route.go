package rabbitmq

import (
	"context"
	"slices"

	"keda-backlog-exporter/internal/manifest"
	"keda-backlog-exporter/internal/source/poll"
	"keda-backlog-exporter/internal/workload"
)

const (
	// maxDestinations bounds the queues and the exchanges on one queue's dead-letter route.
	maxDestinations = 32

	noteRetry     = "Rejected messages go to a retry queue that sends them back, which is no dead-letter queue. If workers park them in the end, name that queue in the " + workload.AnnotationDeadLetterQueue + " annotation."
	noteDropped   = "The dead-letter exchange is missing or leads to no queue, so RabbitMQ drops rejected messages. Bind a queue to it."
	noteUncertain = "The dead-letter route could not be followed. Name its queue in the " + workload.AnnotationDeadLetterQueue + " annotation."
)

// addDeadLetters adds the queues in which a queue's rejected messages come to rest.
func addDeadLetters(ctx context.Context, v *poll.Visit, source *queue) {
	route := follow(ctx, v, source, nil)
	routing := workload.RoutingNone
	switch {
	case route.uncertain:
		routing = ""
		if source.reading.Status == workload.StatusOK && v.Request.DeadLetterQueue == "" {
			v.Note(noteUncertain)
		}
	case source.deadLetterExchange.Known && len(route.queues) == 0:
		routing = workload.RoutingDropped
		v.Note(noteDropped)
	}
	retried := false
	for _, at := range route.queues {
		if leadsBack(ctx, v, at, source.at, route.keys, map[object]bool{}) {
			retried = true
		} else {
			v.AddDeadLetter(read(ctx, v, at))
		}
	}
	if retried && len(v.Report.DeadLetters) == 0 && v.Request.DeadLetterQueue == "" {
		v.Note(noteRetry)
	}
	// Among a pattern's matches, one that drops messages matters most.
	if routing == workload.RoutingDropped || v.Report.Routing == "" {
		v.Report.Routing = routing
	}
}

// leadsBack reports whether what expires in a queue returns to the source.
func leadsBack(ctx context.Context, v *poll.Visit, at, source object, keys []routingKey, seen map[object]bool) bool {
	if at == source {
		return true
	}
	if seen[at] || len(seen) >= maxDestinations {
		return false
	}
	seen[at] = true
	q, err := getQueue(ctx, v, at)
	if err != nil {
		return false
	}
	route := follow(ctx, v, q, keys)
	return slices.ContainsFunc(route.queues, func(next object) bool { return leadsBack(ctx, v, next, source, route.keys, seen) })
}

// route is where one queue's dead letters may go.
type route struct {
	from object
	// keys holds the routing keys that they may carry.
	keys   []routingKey
	queues []object
	// uncertain means that there may be further queues.
	uncertain bool
	exchanges []object
}

// follow finds a queue's route. Without a dead-letter key, messages keep the
// keys that they arrived with, which the queue's bindings tell if keys is nil.
func follow(ctx context.Context, v *poll.Visit, q *queue, keys []routingKey) *route {
	r := &route{from: q.at, keys: keys, uncertain: !q.settled && (!q.deadLetterExchange.Known || !q.deadLetterKey.Known)}
	switch {
	case !q.deadLetterExchange.Known || r.uncertain:
		return r
	case q.deadLetterKey.Known:
		r.keys = []routingKey{{text: q.deadLetterKey.Value}}
	case keys == nil:
		r.findKeys(ctx, v)
	}
	if q.deadLetterExchange.Value == "" {
		r.throughDefaultExchange(ctx, v)
	} else {
		r.through(ctx, v, q.at.sibling(q.deadLetterExchange.Value))
	}
	return r
}

func (r *route) findKeys(ctx context.Context, v *poll.Visit) {
	bindings, err := bindingsTo(ctx, v, r.from)
	r.uncertain = r.uncertain || err != nil
	for _, b := range bindings {
		source := exchange{Type: "direct"}
		if b.Source != "" {
			source, err = getExchange(ctx, v, r.from.sibling(b.Source))
		}
		if err != nil {
			r.uncertain = true
			return
		}
		r.keys = append(r.keys, b.accepts(source))
	}
}

// accepts returns the keys that pass the binding. Other types ignore the key, or may.
func (b binding) accepts(source exchange) routingKey {
	if source.Type != "direct" && source.Type != "topic" {
		return anyKey
	}
	return routingKey{text: b.Key, pattern: source.Type == "topic"}
}

// throughDefaultExchange sends each key to the queue of that name.
func (r *route) throughDefaultExchange(ctx context.Context, v *poll.Visit) {
	for _, key := range r.keys[:min(len(r.keys), maxDestinations)] {
		if key.pattern {
			r.uncertain = true
		} else if _, err := getQueue(ctx, v, r.from.sibling(key.text)); poll.StatusOf(err) != workload.StatusNotFound {
			r.add(&r.queues, r.from.sibling(key.text))
		}
	}
}

func (r *route) through(ctx context.Context, v *poll.Visit, at object) {
	if !r.add(&r.exchanges, at) {
		return
	}
	found, err := getExchange(ctx, v, at)
	if poll.StatusOf(err) == workload.StatusNotFound {
		return
	}
	var bindings []binding
	if err == nil {
		bindings, err = bindingsFrom(ctx, v, at)
	}
	if err != nil {
		r.uncertain = true
		return
	}
	routed := false
	for _, b := range bindings {
		if !slices.ContainsFunc(r.keys, b.accepts(found).overlaps) || found.Type == "headers" && b.wantsOtherQueue(r.from.name) {
			continue
		}
		routed = true
		if b.DestinationType == "exchange" {
			r.through(ctx, v, at.sibling(b.Destination))
		} else {
			r.add(&r.queues, at.sibling(b.Destination))
		}
	}
	if routed {
		return
	}
	if alternate := (manifest.Field{Value: found.Arguments}).At("alternate-exchange").Text(); alternate != "" {
		r.through(ctx, v, at.sibling(alternate))
	} else if found.Policy != "" {
		// It may set an alternate exchange, and a monitoring user cannot read policies.
		r.uncertain = true
	}
}

// wantsOtherQueue reports whether a headers binding takes only what died elsewhere.
// Any other header is the publisher's, so the binding may match.
func (b binding) wantsOtherQueue(name string) bool {
	arguments := manifest.Field{Value: b.Arguments}
	return arguments.At("x-match").Text() == "all-with-x" && slices.ContainsFunc([]string{"x-first-death-queue", "x-last-death-queue"}, func(header string) bool {
		wanted := text(arguments.At(header))
		return wanted.Known && wanted.Value != name
	})
}

// add reports whether the object was new and there was room for it.
func (r *route) add(list *[]object, at object) bool {
	if slices.Contains(*list, at) {
		return false
	}
	if len(*list) == maxDestinations {
		r.uncertain = true
		return false
	}
	*list = append(*list, at)
	return true
}
