package assess

import (
	"cmp"
	"slices"
	"time"

	"keda-backlog-exporter/internal/workload"
)

// slot is one slot's state. It is starting unless it is running or has a reason to be stuck.
type slot struct {
	StuckSlot
	running bool
}

func (j *judge) readSlots() {
	var slots []slot
	switch {
	case !j.visible:
		return
	case j.Workload.Kind.RunsJobs():
		slots = j.jobSlots()
	case j.Target != nil && j.Target.Replicas.Known:
		slots = j.replicaSlots()
	default:
		return
	}

	out := &Slots{}
	for i := range slots {
		switch s := &slots[i]; {
		case s.Reason != "":
			out.addStuck(s.StuckSlot, 1)
		case s.running:
			out.Running++
			j.youngestWorker = latest(j.youngestWorker, s.Since)
			if out.Oldest == nil || olderFirst(s.Worker, *out.Oldest) < 0 {
				oldest := s.Worker
				out.Oldest = &oldest
			}
		default:
			out.Starting++
		}
	}
	if !j.Workload.Kind.RunsJobs() {
		j.addMissingReplicas(out)
	}
	if out.Oldest != nil {
		j.memory.oldestWorker = out.Oldest.Since
	}
	j.out.Slots = out
}

func olderFirst(a, b Worker) int {
	return cmp.Or(a.Since.Compare(b.Since), cmp.Compare(a.Job, b.Job), cmp.Compare(a.Pod, b.Pod))
}

func (s *Slots) addStuck(stuck StuckSlot, count int) {
	if s.StuckBy == nil {
		s.StuckBy = map[workload.StuckReason]int{}
	}
	s.Stuck += count
	s.StuckBy[stuck.Reason] += count
	if stuck.Job == "" && stuck.Pod == "" {
		return
	}
	at, _ := slices.BinarySearchFunc(s.Named, stuck, func(a, b StuckSlot) int { return olderFirst(a.Worker, b.Worker) })
	if at < MaxNamedSlots {
		s.Named = slices.Insert(s.Named[:min(len(s.Named), MaxNamedSlots-1)], at, stuck)
	}
}

func (j *judge) jobSlots() []slot {
	slots := make([]slot, 0, len(j.Jobs))
	refused := j.lastEvent("FailedCreate").Last
	for _, job := range j.Jobs {
		if job.Job == nil {
			continue
		}
		s := j.jobSlot(job, refused)
		s.Job = job.Name
		slots = append(slots, s)
		if j.pendingForKEDA(job) {
			j.pendingJobs++
		}
	}
	j.markOverruns(slots)
	return slots
}

func (j *judge) jobSlot(job *Job, refused time.Time) slot {
	switch {
	case !job.Suspended.IsZero():
		return j.stuckAfter(j.grace(), workload.StuckSuspended, job.Suspended)
	case !j.onKubernetes() && job.Started.IsZero():
		return j.stuckAfter(j.grace(), workload.StuckNotStarted, job.Created)
	case !j.onKubernetes():
		return runningSince(job.Started)
	}

	// One working pod makes a working Job; failing that, one stuck pod a stuck one.
	var best slot
	live, succeeded := false, false
	for _, pod := range job.Pods {
		if pod.Done() {
			succeeded = succeeded || pod.Phase == workload.PodSucceeded
			continue
		}
		if s := j.podSlot(pod); !live || s.running && !best.running || !best.running && best.Reason == "" {
			best, live = s, true
		}
	}
	switch {
	case live:
		return best
	case !job.Ending.IsZero():
		s := j.stuckAfter(j.grace(), workload.StuckTerminating, job.Ending)
		s.running = s.Reason == ""
		return s
	case succeeded && j.within(job.PodEnded, j.env.PollInterval):
		return runningSince(job.PodEnded)
	}

	due := latest(job.Created, job.Started, job.PodEnded.Add(retryDelay(job.FailedPods)))
	wait := j.grace()
	if !refused.Before(due) {
		wait = j.definiteGrace()
	}
	return j.stuckAfter(wait, workload.StuckNoPod, due)
}

// retryDelay is how long the Job controller waits before it replaces a failed pod.
func retryDelay(failures int) time.Duration {
	if failures == 0 {
		return 0
	}
	return min(10*time.Second<<min(failures-1, 6), 10*time.Minute)
}

// loopingRestarts is how many restarts make a briefly running container a crash loop still.
const loopingRestarts = 3

func (j *judge) podSlot(pod *Pod) (s slot) {
	working := pod.Working && pod.Blocked == ""
	looping := pod.Trouble == workload.StuckCrashLoop &&
		(!working || pod.Restarts >= loopingRestarts && j.within(pod.Began, j.definiteGrace()))
	switch {
	case !pod.Deadline.IsZero():
		if s = j.stuckAfter(j.grace(), workload.StuckTerminating, pod.Deadline); s.Reason == "" && working {
			s = runningSince(pod.Began)
		}
	case pod.Lingering:
		s = j.stuckAfter(j.grace(), workload.StuckSidecar, pod.Exited)
		s.running = s.Reason == ""
	case looping && !j.within(pod.TroubleSince, j.definiteGrace()):
		s = j.stuckAfter(0, workload.StuckCrashLoop, pod.TroubleSince)
	case working:
		s = runningSince(pod.Began)
	case DefineStuck(pod.Blocked).Definite && !j.within(pod.TroubleSince, j.definiteGrace()):
		s = j.stuckAfter(0, pod.Blocked, pod.TroubleSince)
	default:
		s = j.stuckAfter(j.grace(), cmp.Or(pod.Blocked, workload.StuckNotStarted), latest(pod.Created, pod.Exited))
	}
	s.Pod, s.Image = pod.Name, pod.Image
	return s
}

// definiteGrace is how long a fault that never mends by waiting is given.
func (j *judge) definiteGrace() time.Duration { return min(j.grace(), j.env.StartGrace) / 5 }

func runningSince(since time.Time) slot {
	return slot{StuckSlot: StuckSlot{Worker: Worker{Since: since}}, running: true}
}

func (j *judge) stuckAfter(wait time.Duration, reason workload.StuckReason, since time.Time) slot {
	s := slot{StuckSlot: StuckSlot{Worker: Worker{Since: since}}}
	if j.now.Sub(since) > wait {
		s.Reason = reason
	}
	return s
}

// markOverruns spares two kinds of healthy old Job: a warm pool that waits for
// messages, and workers that outlive their learned run time by draining a queue.
func (j *judge) markOverruns(slots []slot) {
	limit, learned := j.overrunAfter()
	if !limit.Known || learned && j.drainingWithoutEnds() {
		return
	}
	var overrun []*slot
	for i := range slots {
		if slots[i].running && !j.within(slots[i].Since, limit.Value) {
			overrun = append(overrun, &slots[i])
		}
	}
	if pool := j.Workload.Spec.Min.Value; pool > 0 && (learned || !j.sustained(signWork, min(limit.Value, j.env.Window))) {
		slices.SortFunc(overrun, func(a, b *slot) int { return olderFirst(a.Worker, b.Worker) })
		overrun = overrun[min(pool, len(overrun)):]
	}
	for _, s := range overrun {
		s.running, s.Reason = false, workload.StuckOverrun
	}
}

// drainingWithoutEnds reports that messages are being finished while no Job is.
// Just after a start, that cannot be ruled out while messages wait.
func (j *judge) drainingWithoutEnds() bool {
	span := min(j.grace(), j.env.Window) / 2
	if len(j.endsSince(j.now.Add(-span))) > 0 {
		return false
	}
	return j.seen(signFinished, span) || j.within(j.env.Started, span) && j.out.Backlog.Messages.Value > float64(len(j.Jobs))
}

func (j *judge) pendingForKEDA(job *Job) bool {
	if !j.onKubernetes() {
		return job.Started.IsZero()
	}
	required := j.Workload.Spec.Job.PendingPodConditions
	return !slices.ContainsFunc(job.Pods, func(pod *Pod) bool {
		if len(required) == 0 {
			return pod.Phase == workload.PodRunning || pod.Phase == workload.PodSucceeded
		}
		return !slices.ContainsFunc(required, func(condition string) bool { return !slices.Contains(pod.Conditions, condition) })
	})
}

// replicaSlots leaves out a pod that is shutting down in good time: it is no longer a replica.
func (j *judge) replicaSlots() []slot {
	slots := make([]slot, 0, len(j.Replicas))
	for _, pod := range j.Replicas {
		if s := j.podSlot(pod); !pod.Done() && (pod.Deadline.IsZero() || s.Reason != "") {
			slots = append(slots, s)
		}
	}
	return slots
}

func (j *judge) addMissingReplicas(out *Slots) {
	missing := j.Target.Replicas.Value - out.Total()
	// Pods that come one by one, as a StatefulSet's do, are progress.
	if missing <= 0 || missing < j.memory.missingPods || j.memory.missingPods == 0 {
		j.memory.shortSince = j.now
	}
	j.memory.missingPods = max(missing, 0)
	wait := j.grace()
	if j.within(j.lastEvent("FailedCreate").Last, j.now.Sub(j.memory.shortSince)+j.env.Window) {
		wait = j.definiteGrace()
	}
	if missing > 0 && !j.within(j.memory.shortSince, wait) {
		out.addStuck(StuckSlot{Reason: workload.StuckNoPod}, missing)
	} else {
		out.Starting += j.memory.missingPods
	}
}

// TroubleStart is the best guess at when a pod that is first seen in trouble got into it.
func TroubleStart(pod *workload.Pod) time.Time {
	if pod.Restarts >= loopingRestarts {
		return pod.Created
	}
	return latest(pod.Created, pod.Exited)
}
