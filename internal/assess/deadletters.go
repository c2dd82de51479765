package assess

import (
	"slices"
	"time"

	"keda-backlog-exporter/internal/workload"
)

// deadLetterLevel is the dead-letter depth with the brief swings of an approximate count left out.
type deadLetterLevel struct {
	// queues holds the paths of the queues summed; another set starts a new level.
	queues []string
	since  time.Time
	level  float64
	// awaited is the route on which a queue was known not to exist yet, so that all in it is new.
	awaited workload.Opt[string]
	// arrived is the sum of all rises, and rises holds those of the window.
	arrived float64
	rises   []rise
}

type rise struct {
	at    time.Time
	count float64
}

func (j *judge) readDeadLetters() {
	out := &j.out.DeadLetters
	for _, report := range j.trusted {
		// One trigger without a dead-letter queue is what its owner needs to hear.
		if report != nil && report.Routing != "" && (out.Routing == "" || out.Routing == workload.RoutingDeadLetter) {
			out.Routing = report.Routing
		}
	}
	var paths []string
	for _, queue := range j.out.DeadLetterQueues {
		paths = append(paths, queue.Path)
		out.Shared = out.Shared || j.env.DeadLetterUsers[queue.Path] > 1
	}
	state := &j.memory.deadLetters
	state.rises = slices.DeleteFunc(slices.Clone(state.rises), func(r rise) bool { return !j.within(r.at, j.env.Window) })
	// An annotated queue is never awaited, though a report from before the annotation may say so.
	if j.Options.DeadLetterQueue == "" && slices.ContainsFunc(j.trusted, func(r *workload.QueueReport) bool { return r != nil && r.AwaitsDeadLetters }) {
		state.awaited = workload.Some(j.deadLetterRoute())
	}
	if out.Messages = sumQueues(j.out.DeadLetterQueues).Depth; !out.Messages.Known {
		return
	}

	if !slices.Equal(state.queues, paths) {
		level := out.Messages.Value
		if state.awaited == workload.Some(j.deadLetterRoute()) {
			level = min(state.level, level)
		}
		*state = deadLetterLevel{queues: paths, since: j.now, level: level, arrived: state.arrived}
	}
	if low, high, settled := j.recentDeadLetters(state.since); settled {
		if low > state.level {
			state.rises = append(state.rises, rise{j.now, low - state.level})
			state.arrived += low - state.level
		}
		state.level = min(max(state.level, low), high)
		if state.level == 0 {
			state.rises = nil
		}
		out.New.Known = true
	}
	if arrived := state.recent(); arrived > 0 {
		out.New = workload.Some(arrived)
	}
}

// deadLetterRoute identifies what the dead-letter queues are found from.
func (j *judge) deadLetterRoute() string {
	route := j.Options.DeadLetterQueue
	for _, queue := range j.out.Queues {
		route += " " + queue.Path
	}
	return route
}

// recent is how many dead letters arrived in the window.
func (l *deadLetterLevel) recent() (count float64) {
	for _, r := range l.rises {
		count += r.count
	}
	return count
}

// recentDeadLetters gives the range of the depth over an eighth of the window,
// which by default outlasts the minute that SQS's counts may take to settle.
func (j *judge) recentDeadLetters(since time.Time) (low, high float64, settled bool) {
	low, high = j.out.DeadLetters.Messages.Value, j.out.DeadLetters.Messages.Value
	for _, sample := range slices.Backward(j.memory.history) {
		if !sample.DeadLetters.Known || sample.At.Before(since) {
			break
		}
		low, high = min(low, sample.DeadLetters.Value), max(high, sample.DeadLetters.Value)
		if j.now.Sub(sample.At) >= j.env.Window/8 {
			return low, high, true
		}
	}
	return low, high, false
}
