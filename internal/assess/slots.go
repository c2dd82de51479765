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
	doubtful := 0
	switch {
	case !j.visible:
		return
	case j.Workload.Kind.RunsJobs():
		slots = j.jobSlots()
		doubtful = j.markOverruns(slots)
	case j.Target != nil && j.Target.Replicas.Known:
		slots = j.replicaSlots()
	default:
		return
	}

	out := &Slots{Doubtful: doubtful}
	for i := range slots {
		switch s := &slots[i]; {
		case s.Reason != "":
			out.addStuck(s.StuckSlot, 1)
		case s.running:
			out.Running++
			j.youngestWorker = latest(j.youngestWorker, s.Since)
			if j.isNew(s.Since) {
				j.newWorkers++
			}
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
	if main := out.mainReason(); out.Stuck > 0 && main.Definite {
		j.memory.definite, j.memory.definiteSeen = main.Reason, j.now
	}
	j.out.Slots = out
}

// mainReason is the reason that holds the most slots.
func (s *Slots) mainReason() StuckDefinition {
	main := StuckReasons[0]
	for _, definition := range StuckReasons {
		if s.StuckBy[definition.Reason] > s.StuckBy[main.Reason] {
			main = definition
		}
	}
	return main
}

// mostlyStuck counts the slots that KEDA is about to refill too, since quick Jobs leave them empty between its polls.
func (j *judge) mostlyStuck() bool {
	slots, refills := j.out.Slots, 0
	if j.out.Scaling != nil {
		refills = j.out.Scaling.Create
	}
	return slots.Stuck > 0 && 2*slots.Stuck >= slots.Total()+refills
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
		if job.failedAttempts() > 0 {
			j.retryingJobs++
		}
	}
	return slots
}

func (j *judge) jobSlot(job *Job, refused time.Time) slot {
	switch {
	case job.Queued:
		return j.stuckAfter(j.grace(), workload.StuckUnschedulable, job.Suspended)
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

	due := latest(job.Created, job.Started, job.PodEnded.Add(retryDelay(job.failedPods())))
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
	case looping && j.pastDoubt(pod):
		s = j.stuckAfter(0, workload.StuckCrashLoop, pod.TroubleSince)
	case working:
		s = runningSince(pod.Began)
	case DefineStuck(pod.Trouble).Definite && j.pastDoubt(pod):
		s = j.stuckAfter(0, pod.Trouble, pod.TroubleSince)
	default:
		s = j.stuckAfter(j.grace(), cmp.Or(pod.Blocked, workload.StuckNotStarted), latest(pod.Created, pod.Exited))
	}
	s.Pod, s.Image = pod.Name, pod.Image
	return s
}

// pastDoubt reports that a pod's definite fault is no mere stumble: it has lasted,
// or it is the very fault that has just held a slot, as when a deadline replaces the Jobs.
func (j *judge) pastDoubt(pod *Pod) bool {
	recurs := pod.Trouble == j.memory.definite && j.within(j.memory.definiteSeen, j.grace())
	return recurs || !j.within(pod.TroubleSince, j.definiteGrace())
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

// replicaSlots leaves out a pod that is shutting down in good time, or that has been replaced: it is no longer a replica.
func (j *judge) replicaSlots() []slot {
	slots := make([]slot, 0, len(j.Replicas))
	var overdue []slot
	for _, pod := range j.Replicas {
		switch s := j.podSlot(pod); {
		case pod.Done():
		case pod.Deadline.IsZero():
			slots = append(slots, s)
		case s.Reason != "":
			overdue = append(overdue, s)
		}
	}
	slices.SortFunc(overdue, func(a, b slot) int { return olderFirst(a.Worker, b.Worker) })
	unfilled := max(j.Target.Replicas.Value-len(slots), 0)
	return append(slots, overdue[:min(unfilled, len(overdue))]...)
}

func (j *judge) addMissingReplicas(out *Slots) {
	missing := j.Target.Replicas.Value - out.Total()
	// Pods that come one by one, as a StatefulSet's do, are progress.
	if missing <= 0 || missing < j.memory.missingPods || j.memory.missingPods == 0 {
		j.memory.shortSince = j.now
	}
	j.memory.missingPods = max(missing, 0)
	short := j.now.Sub(j.memory.shortSince)
	refused := j.within(j.lastEvent("FailedCreate").Last, short+j.env.Window)
	// A StatefulSet makes no pod while the one before it is stuck, which is then the fault to name.
	if missing > 0 && (refused && short > j.definiteGrace() || out.Stuck == 0 && short > j.grace()) {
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
