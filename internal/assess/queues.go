package assess

import (
	"maps"
	"slices"
	"strings"
	"time"

	"keda-backlog-exporter/internal/scaling"
	"keda-backlog-exporter/internal/workload"
)

// readQueues sorts the brokers' reports into those that can be used and the rest.
func (j *judge) readQueues() {
	j.trusted = make([]*workload.QueueReport, len(j.Triggers))
	j.depths = make([]workload.Queue, len(j.Triggers))
	for i := range j.Triggers {
		report, reported := j.Reports[i]
		if !reported {
			continue
		}
		total := sumQueues(report.Queues)
		doubt := workload.StatusStale
		if j.within(report.At, j.env.Freshness()) {
			doubt = j.checkGuess(i, report.QueueReport, total)
		}
		j.out.Queues = addQueues(j.out.Queues, report.Queues, doubt)
		// The dead letters behind a doubtful guess may be a stranger's.
		if doubt == workload.StatusOK || doubt == workload.StatusStale {
			j.out.DeadLetterQueues = addQueues(j.out.DeadLetterQueues, report.DeadLetters, doubt)
		}
		if doubt == workload.StatusOK {
			j.trusted[i], j.depths[i] = report.QueueReport, total
		}
	}
}

// addQueues adds each queue once, without its numbers if they are in doubt.
func addQueues(list, queues []workload.Queue, doubt workload.Reason) []workload.Queue {
	earlier := len(list)
	for _, queue := range queues {
		if queue.Status == workload.StatusOK && doubt != workload.StatusOK {
			queue = workload.Queue{Path: queue.Path, Status: doubt}
		}
		at := slices.IndexFunc(list[:earlier], func(q workload.Queue) bool { return q.Path == queue.Path })
		if at < 0 {
			list = append(list, queue)
		} else if queue.Status == workload.StatusOK {
			list[at] = queue
		}
	}
	return list
}

// sumQueues adds up counts; each is unknown unless every queue gives it.
func sumQueues(queues []workload.Queue) workload.Queue {
	if len(queues) == 0 {
		return workload.Queue{}
	}
	total := queues[0]
	for _, queue := range queues[1:] {
		total.Depth, total.Waiting = plus(total.Depth, queue.Depth), plus(total.Waiting, queue.Waiting)
		total.InFlight, total.Delayed = plus(total.InFlight, queue.InFlight), plus(total.Delayed, queue.Delayed)
		total.Throughput = plus(total.Throughput, queue.Throughput)
	}
	return total
}

// guess is how a guessed queue has compared with KEDA's reading.
type guess struct {
	path string
	// agreed is the last agreement. Two empty queues always agree, so proven
	// means that they also did while there were messages.
	agreed time.Time
	proven bool
	recent []guessRange
}

// guessRange is the values that KEDA could have read from the queue at one poll.
type guessRange struct {
	at        time.Time
	low, high float64
}

// guessTolerance allows for approximate counts, and for movement between two polls.
const guessTolerance = 0.2

func (j *judge) checkGuess(i int, report *workload.QueueReport, total workload.Queue) workload.Reason {
	if !report.Guessed {
		return workload.StatusOK
	}
	g := j.memory.guesses[i]
	if total.Path != g.path {
		g = guess{path: total.Path}
	}
	// KEDA's reading is up to one of its polls old, so any depth since then may match it.
	g.recent = slices.DeleteFunc(slices.Clone(g.recent), func(r guessRange) bool { return !j.within(r.at, j.kedaPoll()+2*j.env.PollInterval) })
	reading, canCompare := j.out.Triggers[i].Value, false
	if total.Depth.Known {
		exact := j.Traits[i].ValueOf(total)
		g.recent = append(g.recent, guessRange{j.now, exact.Or(total.Waiting.Value), exact.Or(total.Depth.Value)})
		canCompare = reading.Known && j.countsItems(i)
	}
	if canCompare {
		low, high := g.recent[0].low, g.recent[0].high
		for _, r := range g.recent {
			low, high = min(low, r.low), max(high, r.high)
		}
		atLeast := j.out.Triggers[i].Capped && reading.Value <= high
		if atLeast || reading.Value >= low*(1-guessTolerance) && reading.Value <= high*(1+guessTolerance) {
			g.agreed, g.proven = j.now, g.proven || reading.Value > 0
		}
	}
	// A queue that has matched only while empty gets less benefit of the doubt.
	leeway := j.onePoll()
	if g.proven {
		leeway = j.patience()
	}
	if !canCompare && g.proven {
		g.agreed = j.now
	}
	status := workload.StatusUnconfirmed
	if j.within(g.agreed, leeway) {
		status = workload.StatusOK
	} else if canCompare {
		status, g.proven = workload.StatusMismatch, false
	}
	guesses := map[int]guess{}
	maps.Copy(guesses, j.memory.guesses)
	guesses[i], j.memory.guesses = g, guesses
	return status
}

// countsItems reports whether KEDA's value for a trigger is a number of items to do.
func (j *judge) countsItems(i int) bool {
	meaning := j.Traits[i].Meaning
	return meaning == scaling.Depth || meaning == scaling.Query && slices.Contains(j.Options.BacklogTriggers, i)
}

// readBacklog sums the triggers' work. A partial sum would be a wrong number,
// so one trigger that cannot be read makes the whole unknown.
func (j *judge) readBacklog() {
	var parts []workload.Queue
	var sources []string
	counted := map[string]bool{}
	for i, report := range j.trusted {
		switch {
		case j.depths[i].Depth.Known:
			sources, j.memory.brokerRead = append(sources, report.Source), j.now
			for _, queue := range report.Queues {
				if !counted[queue.Path] {
					counted[queue.Path], parts = true, append(parts, queue)
				}
			}
		case j.countsItems(i):
			sources, parts = append(sources, workload.SourceKEDA), append(parts, j.depthFromKEDA(i))
		case len(j.Reports[i].queues()) > 0:
			parts = append(parts, workload.Queue{})
		}
	}
	total := sumQueues(parts)
	j.out.Backlog = Backlog{NotApplicable: len(parts) == 0 && j.Workload.Unreadable == ""}
	if !total.Depth.Known {
		return
	}
	identity := strings.Join(sources, "+")
	for _, part := range parts {
		identity += " " + part.Path
	}
	if identity != j.memory.backlogSource {
		j.memory.backlogSource, j.memory.trendFrom = identity, j.now
	}
	slices.Sort(sources)
	j.out.Backlog = Backlog{Messages: total.Depth, Waiting: total.Waiting, InFlight: total.InFlight, Source: strings.Join(slices.Compact(sources), "+")}
	j.out.Flow.MessagesPerSecond = total.Throughput
}

func (r Report) queues() []workload.Queue {
	if r.QueueReport == nil {
		return nil
	}
	return r.Queues
}

func (j *judge) depthFromKEDA(i int) workload.Queue {
	trigger := j.out.Triggers[i]
	metric, _ := j.KEDA.metric(i)
	// The broker learns of a deleted queue before KEDA's frozen value gives itself away.
	gone := j.depths[i].Status == workload.StatusNotFound && !j.trusted[i].Guessed &&
		j.within(j.memory.brokerRead, j.patience())
	// KEDA reads a query with no result as 0.
	noResult := j.depths[i].Status == workload.StatusNoData && j.Traits[i].Meaning == scaling.Query && trigger.Value.Value == 0
	if !trigger.Value.Known || trigger.Value.Value < 0 || trigger.Capped || j.mayBeInvented(i) || gone || noResult {
		return workload.Queue{}
	}
	depth := workload.Queue{Path: metric.Metric, Depth: trigger.Value}
	if j.Traits[i].CountsInFlight == workload.Some(false) {
		depth.Waiting = trigger.Value
	}
	return depth
}

// mayBeInvented reports a value that stands still at its lowest, and could be the scaler's stand-in for no reading.
func (j *judge) mayBeInvented(i int) bool {
	value := j.out.Triggers[i].Value
	metric, _ := j.KEDA.metric(i)
	return value.Value > 0 && value.Value <= j.Traits[i].MostInvented && value == metric.lowest && !j.within(metric.changed, j.env.Window/2)
}

// waiting is the messages that no worker holds. Where the source does not say,
// each running worker is taken to hold one.
func (j *judge) waiting() float64 {
	backlog := j.out.Backlog
	if backlog.Waiting.Known || j.out.Slots == nil {
		return backlog.Waiting.Value
	}
	return max(backlog.Messages.Value-float64(j.out.Slots.Running), 0)
}
