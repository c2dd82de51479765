package poll

import (
	"context"
	"slices"
	"sync"
	"time"

	"keda-backlog-exporter/internal/workload"
)

// Visit is the work on one request in one poll.
type Visit struct {
	Request *workload.QueueRequest
	Report  workload.QueueReport

	poller *Poller
	source *sourceState
	round  *round
}

// round holds the calls of one poll.
type round struct{ calls sync.Map }

type callKey struct{ source, operation, subject string }

// Note adds a remark in our own words. It must quote nothing from a tenant or a broker.
func (v *Visit) Note(text string) {
	if !slices.Contains(v.Report.Notes, text) {
		v.Report.Notes = append(v.Report.Notes, text)
	}
}

// Allowed reports whether the queue may be read for the request's namespace.
func (v *Visit) Allowed(path string) bool { return v.poller.Access.Allows(v.Request.Namespace, path) }

// Failed returns the reading of a queue that could not be read, and notes the source's advice.
// A namespace learns nothing about a queue that is not for it, not even that it is missing.
func (v *Visit) Failed(path string, err error) workload.Queue {
	status := StatusOf(err)
	if !v.Allowed(path) || status == workload.StatusRestricted {
		status = workload.StatusRestricted
		v.Note("The exporter's access rules do not let this namespace have a queue read. Its administrator can add one.")
	}
	if advice := v.source.Advice[status]; advice != "" {
		v.Note(advice)
	}
	return workload.Queue{Path: path, Status: status}
}

// AddDeadLetter adds a dead-letter queue to the report, unless it is there already or is the queue itself.
func (v *Visit) AddDeadLetter(queue workload.Queue) {
	samePath := func(other workload.Queue) bool { return other.Path == queue.Path }
	ownQueue := len(v.Report.Queues) == 1 && samePath(v.Report.Queues[0])
	if !ownQueue && !slices.ContainsFunc(v.Report.DeadLetters, samePath) {
		v.Report.DeadLetters = append(v.Report.DeadLetters, queue)
		v.Report.Routing = workload.RoutingDeadLetter
	}
}

// ReadQueue is Call for a call that reads the queue with this path, and applies the access rules.
func ReadQueue[T any](ctx context.Context, v *Visit, operation, path string, fetch func(context.Context) (T, error)) (T, error) {
	if !v.Allowed(path) {
		var none T
		return none, Fail(workload.StatusRestricted)
	}
	return Call(ctx, v, operation, path, fetch)
}

// Call is Send for a visit. Within a poll, all visits that name the same operation
// and subject share one call and its result, which they must not change.
func Call[T any](ctx context.Context, v *Visit, operation, subject string, fetch func(context.Context) (T, error)) (T, error) {
	return share(v, operation, subject, func() (T, error) {
		result, err := Send(ctx, v.poller.Env, v.source.Name, operation, fetch)
		v.source.observe(StatusOf(err), time.Now())
		return result, err
	})
}

// Prepare is Call for work that precedes requests, such as finding credentials.
// Its failure counts against the source, but its success proves nothing.
func Prepare[T any](ctx context.Context, v *Visit, operation, subject string, work func(context.Context) (T, error)) (T, error) {
	return share(v, operation, subject, func() (T, error) {
		ctx, cancel := context.WithTimeout(ctx, v.poller.Timeout)
		defer cancel()
		result, err := work(ctx)
		if err != nil {
			v.source.observe(StatusOf(err), time.Now())
		}
		return result, err
	})
}

func share[T any](v *Visit, operation, subject string, work func() (T, error)) (T, error) {
	shared, _ := v.round.calls.LoadOrStore(callKey{v.source.Name, operation, subject}, sync.OnceValues(work))
	return shared.(func() (T, error))()
}

// Send makes and counts one request, within the timeout. A dropped connection or
// a lone server error is tried again, so that it leaves no gap. Anything else
// waits for the next poll, which eases a throttled server.
func Send[T any](ctx context.Context, env Env, source, operation string, fetch func(context.Context) (T, error)) (result T, err error) {
	ctx, cancel := context.WithTimeout(ctx, env.Timeout)
	defer cancel()
	var status workload.Reason
	for range 2 {
		env.CountRequest(source, operation)
		if result, err = fetch(ctx); err == nil {
			return result, nil
		}
		if status = StatusOf(err); status != workload.StatusUnreachable && status != workload.StatusError {
			break
		}
	}
	// The cause may quote a credential, so only its code goes any further.
	env.Logger.Debug("A request failed", "source", source, "operation", operation, "reason", status)
	return result, Fail(status)
}
