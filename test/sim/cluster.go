package sim

import (
	"slices"
	"strconv"
	"time"

	"keda-backlog-exporter/internal/scaling"
	"keda-backlog-exporter/internal/workload"
)

// Cluster is the Job and Deployment controllers, and what stands in their way.
type Cluster struct {
	// JobQuota limits the unfinished Jobs, and PodQuota the pods.
	JobQuota, PodQuota workload.Opt[int]
	Suspends           bool
	// Deadline is activeDeadlineSeconds, and Retries is backoffLimit.
	Deadline time.Duration
	Retries  int

	TargetMissing, ScaleRefused bool

	jobs     []*job
	finished []*job
	pods     []*pod
	replicas int
	revision int
}

type job struct {
	workload.Job
	worker  Worker
	pod     *pod
	retryAt time.Time
}

// RollOut changes the worker. KEDA deletes a ScaledJob's Jobs; a Deployment replaces its pods one at a time.
func (w *World) RollOut(worker Worker) {
	w.Worker = worker
	if !w.Workload.Kind.RunsJobs() {
		w.Cluster.revision++
		return
	}
	w.Workload.Generation++
	w.Workload.Changed = w.stamp()
	w.KEDA.nextPoll = w.elapsed + 2*step
	if w.KEDA.Minor >= 17 {
		w.KEDA.series.Triggers = nil
	}
	w.tellWorkload()
	for _, j := range slices.Concat(w.Cluster.jobs, w.Cluster.finished) {
		w.deleteJob(j)
	}
	w.Cluster.jobs, w.Cluster.finished = nil, nil
}

// HangAll hangs every worker, the running ones too.
func (w *World) HangAll() {
	w.Worker.Hangs = true
	for _, p := range w.Cluster.pods {
		p.worker.Hangs = true
	}
}

// Unfinished is the true number of slots that Jobs hold.
func (w *World) Unfinished() int { return len(w.Cluster.jobs) }

func (w *World) jobState() scaling.JobState {
	state := scaling.JobState{Unfinished: len(w.Cluster.jobs)}
	for _, j := range w.Cluster.jobs {
		if j.pod == nil || j.pod.Phase != workload.PodRunning {
			state.Pending++
		}
	}
	return state
}

func (w *World) createJob() {
	c := &w.Cluster
	if c.JobQuota.Known && len(c.jobs) >= c.JobQuota.Value {
		if w.KEDA.Minor >= 19 {
			w.warn(string(w.Workload.Kind), w.Workload.Name, "KEDAJobCreateFailed")
		}
		return
	}
	name := w.newName()
	j := &job{worker: w.Worker, Job: workload.Job{
		Owner: w.Workload.Key, OwnerUID: w.Workload.UID, UID: name, Name: name, Generation: w.Workload.Generation, Created: w.stamp(),
	}}
	if c.Suspends {
		j.Suspended = w.stamp()
	} else if w.onKubernetes() {
		j.Started = w.stamp()
	}
	c.jobs = append(c.jobs, j)
	w.tellJob(j, workload.Seen)
}

func (w *World) deleteJob(j *job) {
	w.tellJob(j, workload.Deleted)
	if j.pod != nil {
		w.removePod(j.pod)
	}
}

func (w *World) pruneJobs() {
	spec := &w.Workload.Spec.Job
	room := map[workload.Outcome]int{workload.Succeeded: spec.SuccessHistory.Or(100), workload.Failed: spec.FailureHistory.Or(100)}
	for _, j := range w.Cluster.finished {
		room[j.Outcome]--
	}
	w.Cluster.finished = slices.DeleteFunc(w.Cluster.finished, func(j *job) bool {
		if room[j.Outcome]++; room[j.Outcome] > 0 {
			return false
		}
		w.deleteJob(j)
		return true
	})
}

func (w *World) runCluster() {
	c := &w.Cluster
	for _, p := range c.pods {
		w.runPod(p)
	}
	if w.Workload.Kind.RunsJobs() {
		c.pods = slices.DeleteFunc(c.pods, func(p *pod) bool { return p.Done() })
		c.jobs = slices.DeleteFunc(c.jobs, w.runJob)
	} else {
		w.runDeployment()
	}
}

// runJob reports whether the Job has finished.
func (w *World) runJob(j *job) bool {
	c := &w.Cluster
	switch {
	case !j.Suspended.IsZero(), !j.Ending.IsZero():
	case c.Deadline > 0 && w.Now().Sub(j.Created) > w.Real(c.Deadline) && j.worker.WillNotTerminate:
		j.Ending, j.pod.Deadline = w.stamp(), w.stamp()
		w.tellJob(j, workload.Seen)
		w.tellPod(j.pod, workload.Seen)
	case c.Deadline > 0 && w.Now().Sub(j.Created) > w.Real(c.Deadline):
		if j.pod != nil {
			w.removePod(j.pod)
		}
		j.Outcome, j.Failure, j.pod = workload.Failed, workload.FailureDeadline, nil
	case j.pod == nil && w.Now().Before(j.retryAt):
	case j.pod == nil:
		j.pod = w.createPod(j.worker, j.UID, "Job", j.Name)
	case j.pod.Phase == workload.PodSucceeded:
		j.Outcome = workload.Succeeded
	case j.pod.Phase == workload.PodFailed && j.FailedPods >= c.Retries:
		j.FailedPods++
		j.Outcome = workload.Failed
	case j.pod.Phase == workload.PodFailed:
		j.retryAt, j.pod = w.Now().Add(10*time.Second<<j.FailedPods), nil
		j.FailedPods++
		w.tellJob(j, workload.Seen)
	case j.Started.IsZero() && j.pod.Working:
		j.Started = j.pod.Began
		w.tellJob(j, workload.Seen)
	}
	if j.Outcome == "" {
		return false
	}
	j.Finished, c.finished = w.stamp(), append(c.finished, j)
	w.tellJob(j, workload.Seen)
	return true
}

func (w *World) runDeployment() {
	c := &w.Cluster
	old := slices.IndexFunc(c.pods, func(p *pod) bool { return p.revision != c.revision })
	allWork := !slices.ContainsFunc(c.pods, func(p *pod) bool { return p.revision == c.revision && (!p.Working || p.worker.CrashesAfter > 0) })
	switch {
	case len(c.pods) < c.replicas, old >= 0 && len(c.pods) == c.replicas:
		w.createPod(w.Worker, "", "Deployment", w.Workload.Name)
	case old >= 0 && (allWork || len(c.pods) > c.replicas+1 || c.replicas == 0):
		w.removePod(c.pods[old])
	case old < 0 && len(c.pods) > c.replicas:
		w.removePod(c.pods[len(c.pods)-1])
	}
}

func (w *World) createPod(worker Worker, jobUID, ownerKind, ownerName string) *pod {
	c := &w.Cluster
	if c.PodQuota.Known && len(c.pods) >= c.PodQuota.Value {
		w.warn(ownerKind, ownerName, "FailedCreate")
		return nil
	}
	name := w.newName()
	p := &pod{worker: worker, revision: c.revision, next: w.elapsed + 2*step + worker.StartsAfter, Pod: workload.Pod{
		Owner: w.Workload.Key, JobUID: jobUID, UID: name, Name: name, Created: w.stamp(), Phase: workload.PodPending,
		Blocked: worker.Blocked, Image: "orders:v" + strconv.FormatInt(w.Workload.Generation, 10),
	}}
	c.pods = append(c.pods, p)
	w.tellPod(p, workload.Seen)
	return p
}

func (w *World) removePod(p *pod) {
	w.letGo(p)
	w.Cluster.pods = slices.DeleteFunc(w.Cluster.pods, func(other *pod) bool { return other == p })
	w.tellPod(p, workload.Deleted)
}
