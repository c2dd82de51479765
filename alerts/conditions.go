package alerts

import (
	"fmt"

	"keda-backlog-exporter/collector"
	"keda-backlog-exporter/internal/assess"
	"keda-backlog-exporter/internal/workload"
)

var (
	// reportableReasons leaves out an administrator's choice not to read a queue, and passing states.
	reportableReasons = isNot(labelReason,
		workload.StatusOK, workload.StatusStarting, workload.StatusUnconfirmed, workload.StatusUnlisted, workload.StatusRestricted)
	// outageReasons are a broker's fault, not that of one queue.
	outageReasons = is(labelReason, workload.StatusTimeout, workload.StatusUnreachable, workload.StatusThrottled, workload.StatusError)

	fromKEDA       = is(labelSource, workload.SourceKEDA)
	fromKubernetes = is(labelSource, workload.SourceKubernetes)
	fromBroker     = isNot(labelSource, workload.SourceKEDA, workload.SourceKubernetes)
)

func (w writer) verdict(reasons ...assess.Reason) string {
	return w.series(collector.Verdict, is(labelReason, reasons...))
}

// routed adds the label that Alertmanager configurations route by. A templated
// label would not do: where it is empty, ALERTS shows the template's source.
func routed(owners string) string { return copyLabel(owners, labelNamespace, collector.LabelNamespace) }

// forWorkload gives a condition its workload's labels, and keeps the alert
// firing until some replica can say that the fault has ended.
func (w writer) forWorkload(name, condition string) string {
	return w.heldWhile(name, condition, unsettledWorkloads)
}

func (w writer) heldWhile(name, condition, doubtful string) string {
	held := and(firing(name), w.workload(), doubtful)
	return and(routed(workloadOwners), w.workload(), or(condition, w.workload(), held))
}

// forQueue does the same for a queue. The alert is held while one of the doubtful workloads uses it.
func (w writer) forQueue(name, owners, condition, doubtful string) string {
	return and(routed(owners), w.queue(), or(condition, w.queue(), and(firing(name), w.queue(), doubtful)))
}

// forDeadLetters holds an alert for as long as the depth cannot be read.
func (w writer) forDeadLetters(name, condition string) string {
	blind := or(unsettledWorkloads, w.workload(), w.series(collector.QueueUp, reportableReasons))
	doubtful := unless(and(deadLetterUsers, w.workload(), blind), w.queue(), deadLetterDepth)
	return w.forQueue(name, deadLetterOwners, condition, doubtful)
}

// forSource aggregates a condition by cluster and source, and holds the alert while the exporter is away.
func (w writer) forSource(name, condition string) string {
	return by("group", w.source(), or(condition, w.source(), and(firing(name), w.cluster(), w.away(longestGap))))
}

// yielding keeps an alert from starting while another tells of the same incident.
func (w writer) yielding(name, condition string, others ...string) string {
	return unless(condition, w.workload(), unless(firing(others...), w.workload(), firing(name)))
}

// stuckMostly selects the workloads with the verdict slots_stuck in which too few started slots work.
func (w writer) stuckMostly(matchers ...string) string {
	stuck := "sum without (reason) (" + w.series(collector.StuckSlots, matchers...) + ")"
	started := "sum without (state) (" + w.series(collector.Slots, is("state", "running", "stuck")) + ")"
	return and(fmt.Sprintf("%s > %v * %s", stuck, w.StuckShare, started), w.workload(), w.verdict(assess.SlotsStuck))
}

// withWork drops the workloads known to have nothing waiting. An unknown backlog is not an empty one.
func (w writer) withWork(condition string) string {
	return unless(condition, w.workload(), w.remembered(waitingMessages, w.Window)+" <= 0")
}

func (w writer) workStalled() string {
	stuck := w.stuckMostly(isNot(labelReason, workload.StuckUnschedulable))
	// A stall needs waiting work, so even in warm-up a good verdict rules it out.
	doubtful := unless(unsettledWorkloads, w.workload(), w.verdict(assess.Idle, assess.Healthy))
	return w.heldWhile(WorkStalled, w.withWork(or(stuck, w.workload(), w.verdict(assess.JobsNotCreated))), doubtful)
}

// stallPersists is also the net for messages that nothing works on, for no reason that can be seen.
func (w writer) stallPersists() string {
	slow := or(w.withWork(w.stuckMostly()), w.workload(), w.verdict(assess.NoProgress))
	unattended := and(waitingMessages+" > 0", w.workload(), by("sum", w.workload(), w.series(collector.Slots))+" == 0")
	unexplained := unless(and(unattended, w.workload(), w.verdict(assess.Unknown)), w.cluster(), active(OperatorDown))
	return w.forWorkload(StallPersists, w.yielding(StallPersists, or(slow, w.workload(), unexplained), WorkStalled))
}

func (w writer) slotsStuck() string {
	some := or(w.series(collector.StuckSlots)+" > 0", w.workload(), w.verdict(assess.JobsNotCreated))
	return w.forWorkload(SlotsStuck, w.yielding(SlotsStuck, some, WorkStalled, StallPersists, JobsFailing))
}

// lately selects what is present, or was until so recently that the verdicts it caused still stand.
func (w writer) lately(series string) string { return w.remembered(series, aftermath) }

// despiteBroker selects the workloads with one of the verdicts that a lost broker does not explain.
// A broker that refuses fails KEDA's polls, and one that hangs stops them.
func (w writer) despiteBroker(reasons ...assess.Reason) string {
	outage := and(w.lately(w.series(collector.QueueUp, outageReasons)), w.cluster(), w.lately(active(SourceLost, fromBroker)))
	return unless(w.verdict(reasons...), w.workload(), outage)
}

// triggerFailing leaves a dead operator, API server or broker to the cluster's one alert.
func (w writer) triggerFailing() string {
	clusterFault := or(w.lately(active(OperatorDown)), w.cluster(), w.lately(active(SourceLost, fromKubernetes)))
	explained := and(w.verdict(assess.ScalerStopped), w.cluster(), clusterFault)
	return w.forWorkload(TriggerFailing, join(w.despiteBroker(assess.TriggerFailing, assess.ScalerStopped), "unless", explained))
}

func (w writer) rolloutInterruptedJobs() string {
	return and(routed(workloadOwners), w.workload(), w.over("increase", w.series(collector.RolloutInterruptions), w.Window)+" > 0")
}

func (w writer) pausedWithBacklog() string {
	backlog := w.remembered(waitingMessages, w.Window) + " > 0"
	return w.forWorkload(PausedWithBacklog, and(w.verdict(assess.Paused), w.workload(), backlog))
}

// deadLettersArriving compares the depth with the high-water mark, which a brief false dip
// does not lower: with its lowest in the window, and with its last before a gap.
func (w writer) deadLettersArriving() string {
	lowest := w.over("min_over_time", deadLetterHighWater, w.Window)
	earlier := fmt.Sprintf("last_over_time(%s[%s] offset %s)", deadLetterHighWater, w.Scale(longestGap), w.Scale(w.Window))
	rise := func(from string) string { return fmt.Sprintf("%s - %s >= %d", deadLetterDepth, from, w.DeadLetters) }
	return w.forDeadLetters(DeadLettersArriving, or(rise(lowest), w.queue(), rise(earlier)))
}

func (w writer) deadLettersRemain() string {
	return w.forDeadLetters(DeadLettersRemain, deadLetterHighWater+" > 0")
}

// queueUnreadable leaves out what a broker's or a trigger's own alert explains.
func (w writer) queueUnreadable() string {
	readable := w.series(collector.QueueUp) + " == 1"
	failing := unless(w.series(collector.QueueUp, reportableReasons), w.queue(), readable)
	sameAsBroker := w.series(collector.SourceStatus, fromBroker)
	inOutage := and(w.series(collector.QueueUp, outageReasons), w.installation(), w.down(fromBroker))
	own := unless(unless(failing, w.installation(labelReason), sameAsBroker), w.queue(), inOutage)
	doubtful := unless(and(unreadableUsers, w.workload(), unsettledWorkloads), w.queue(), readable)
	return w.forQueue(QueueUnreadable, unreadableOwners, unless(own, w.workload(), firing(TriggerFailing)), doubtful)
}

func (w writer) exporterDown() string {
	return by("group", w.cluster(), or(w.away(memory), "", "absent("+w.series(collector.SourceUp)+")"))
}

func (w writer) sourceLost() string {
	return w.forSource(SourceLost, selector(lostSources, isNot(labelSource, workload.SourceKEDA)))
}

// operatorDown also covers an operator whose metrics were never on, or that serves them and polls nothing.
// Without the API server KEDA is bound to fail, so that is left to its own alert.
func (w writer) operatorDown() string {
	stopped := by("count", w.cluster(), by("group", w.workload(), w.despiteBroker(assess.ScalerStopped)))
	evidence := or(
		or(selector(lostSources, fromKEDA), w.cluster(), stopped+" > 1"),
		w.cluster(),
		and(stopped, w.cluster(), w.down(fromKEDA)),
	)
	noAPI := w.lately(active(SourceLost, fromKubernetes))
	blind := or(or(w.away(longestGap), w.cluster(), noAPI), w.cluster(), and(w.down(fromKEDA), w.installation(), w.series(collector.WarmingUp)))
	held := and(firing(OperatorDown), w.cluster(), blind)
	return by("group", w.cluster(), or(unless(evidence, w.cluster(), noAPI), w.cluster(), held))
}

func (w writer) sourceNeverSeen() string {
	return w.forSource(SourceNeverSeen, unless(w.down(), w.installation(labelSource), lostSources))
}

func (w writer) namespaceUnreadable() string {
	return w.forSource(NamespaceUnreadable, w.partlyBlind())
}
