//go:build e2e

package rules

import (
	"keda-backlog-exporter/collector"
	"keda-backlog-exporter/internal/assess"
	"keda-backlog-exporter/internal/workload"
)

const (
	queuePath = "eu-west-1/123456789012/"
	queue     = queuePath + "thumbnails"
	dlq       = queue + "-dlq"
)

var (
	thumbnails = labels("workload_namespace", "payments", "workload_kind", "ScaledJob", "workload", "thumbnails")
	// ofThumbnails is the labels of an alert for that workload.
	ofThumbnails = thumbnails.Merge(labels("namespace", "payments", "team", "checkout"))
	ofItsDLQ     = ofThumbnails.Merge(labels("queue", dlq))
)

// newReplica reads all its sources, and sees the one healthy workload thumbnails.
func newReplica(pod string) *replica {
	r := emptyReplica(pod)
	for _, name := range []string{"kubernetes", "keda", "sqs"} {
		source := r.source(name)
		source.set(always, collector.SourceUp, 1)
		source.set(always, collector.SourceStatus, 1, "reason", "ok")
		source.ramp(always, collector.SourceLastSuccess, 0, 60)
	}
	r.deploy("payments", "thumbnails", "checkout", dlq)
	return r
}

func (r *replica) source(name string) subject { return subject{r, labels("source", name)} }

func (r *replica) thumbnails() subject { return subject{r, thumbnails} }

// deploy adds a healthy workload with 412 messages waiting.
func (r *replica) deploy(namespace, name, team, deadLetterQueue string) subject {
	w := subject{r, labels("workload_namespace", namespace, "workload_kind", "ScaledJob", "workload", name)}
	w.set(always, collector.WorkloadInfo, 1, "team", team)
	w.verdict(always, assess.Healthy)
	w.backlog(always, 412, 0)
	w.slots(always, 20, 0)
	w.set(always, collector.SlotsLimit, 20)
	w.set(always, collector.RolloutInterruptions, 0)
	w.set(always, collector.DeadLetters, 0, "queue", deadLetterQueue)
	w.set(always, collector.QueueUp, 1, "queue", queuePath+name, "reason", "ok")
	w.set(always, collector.QueueUp, 1, "queue", deadLetterQueue, "reason", "ok")
	return w
}

func (s subject) verdict(during span, reason assess.Reason) {
	s.unset(during, collector.Verdict)
	s.set(during, collector.Verdict, 1, "reason", string(reason))
}

func (s subject) backlog(during span, waiting, inFlight float64) {
	own := queuePath + string(s.identity["workload"])
	s.set(during, collector.Messages, waiting+inFlight)
	s.set(during, collector.QueueMessages, waiting, "queue", own, "state", "waiting")
	s.set(during, collector.QueueMessages, inFlight, "queue", own, "state", "in_flight")
}

func (s subject) slots(during span, running, stuck float64) {
	s.set(during, collector.Slots, running, "state", "running")
	s.set(during, collector.Slots, 0, "state", "starting")
	s.set(during, collector.Slots, stuck, "state", "stuck")
}

// stick has n of the 20 slots stuck.
func (s subject) stick(during span, n float64, reason workload.StuckReason) {
	s.verdict(during, assess.SlotsStuck)
	s.slots(during, 20-n, n)
	s.set(during, collector.StuckSlots, n, "reason", string(reason))
}

func (s subject) warmUp(during span) {
	s.verdict(during, assess.Unknown)
	s.set(during, collector.WarmingUp, 1)
}

func (s subject) deadLetters(during span, depth float64) {
	s.set(during, collector.DeadLetters, depth, "queue", dlq)
}

func (s subject) unreadable(during span, path string, reason workload.Reason) {
	s.drop(during, s.identity.Merge(labels("queue", path)))
	s.set(during, collector.QueueUp, 0, "queue", path, "reason", string(reason))
}

func (s subject) down(during span, reason workload.Reason) {
	s.set(during, collector.SourceUp, 0)
	s.unset(during, collector.SourceStatus)
	s.set(during, collector.SourceStatus, 1, "reason", string(reason))
}

func (s subject) neverSeen(until float64, reason workload.Reason) {
	s.down(span{0, until}, reason)
	s.unset(span{0, until}, collector.SourceLastSuccess)
}

// restarted is the replica that a rollout ends, and its successor, which starts later and warms up for a window.
func restarted(stage func(*replica), gap span) []*replica {
	old, successor := newReplica("old"), newReplica("new")
	stage(old)
	stage(successor)
	successor.thumbnails().warmUp(span{gap.to, gap.to + 10})
	old.drop(span{gap.from, always.to}, nil)
	successor.drop(span{0, gap.to}, nil)
	return []*replica{old, successor}
}

// replicas stages the same on each of the named pods.
func replicas(stage func(*replica), pods ...string) (all []*replica) {
	for _, pod := range pods {
		r := newReplica(pod)
		stage(r)
		all = append(all, r)
	}
	return all
}

func one(stage func(*replica)) []*replica { return replicas(stage, "a") }
