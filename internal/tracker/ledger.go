package tracker

import (
	"cmp"
	"slices"
	"time"

	"keda-backlog-exporter/internal/assess"
	"keda-backlog-exporter/internal/workload"
)

// maxRunTimes is how many successes the run time is learned from.
const maxRunTimes = 100

// closingJob is a Job that has ended, kept briefly in case its pods' last news is late.
type closingJob struct {
	*assess.Job
	outcome  workload.Outcome
	ended    time.Time
	noticed  time.Time
	retained bool
}

func (t *Tracker) applyJob(record *workload.Job, change workload.Change, now time.Time) {
	if _, settled := t.settled[record.UID]; settled {
		if change.Gone() {
			t.settled[record.UID] = now.Unix()
		}
		return
	}
	e := t.entry(record.Owner)
	job := e.Jobs[record.UID]
	if job == nil {
		job = &assess.Job{}
	}
	wasOpen := job.Job != nil
	if record.FailedPods > 0 && (!wasOpen || record.FailedPods > job.FailedPods) && !slices.ContainsFunc(job.Pods, failed) {
		// The failed pod is gone or not yet seen, so the retry delay counts from now.
		job.PodEnded = now
	}
	job.Job = record
	if record.Owner.Kind != workload.ScaledJob {
		// With no pods, the Job itself tells when its work began.
		e.noteBegun(job, record.Started, change)
	}
	if record.Created.After(e.LastCreated) {
		e.LastCreated = record.Created
	}

	switch {
	case record.Outcome == "" && change == workload.Vanished:
		// It ended during a gap, in a way that nobody can tell; a rate over that gap would be too low.
		if wasOpen {
			t.unseenEnds++
			e.Watched = now
		}
		delete(e.Jobs, record.UID)
	case record.Outcome == "" && change != workload.Deleted:
		put(&e.Jobs, record.UID, job)
	default:
		delete(e.Jobs, record.UID)
		t.settled[record.UID] = 0
		if change.Gone() {
			t.settled[record.UID] = now.Unix()
		}
		put(&e.closing, record.UID, &closingJob{
			Job: job, outcome: cmp.Or(record.Outcome, workload.Interrupted), ended: cmp.Or(record.Finished, now), noticed: now,
			retained: change == workload.Existing && !wasOpen,
		})
	}
}

func failed(pod *assess.Pod) bool { return pod.Phase == workload.PodFailed }

// closeJobs counts the Jobs that ended since the last tick.
func (e *entry) closeJobs(env *assess.Env, now time.Time) {
	var ready []*closingJob
	for uid, job := range e.closing {
		switch {
		case e.Workload == nil || job.OwnerUID != "" && job.OwnerUID != e.Workload.UID:
			// Its owner may be on its way. If none comes, the Job is nobody's to count.
			if now.Sub(job.noticed) <= env.Freshness() || env.Sources[workload.SourceKubernetes].Down() && now.Sub(job.noticed) <= env.Window {
				continue
			}
		case job.awaitsPods(e.Workload) && now.Sub(job.noticed) < env.PollInterval/2:
			continue
		default:
			ready = append(ready, job)
		}
		delete(e.closing, uid)
	}
	if len(e.closing) == 0 {
		e.closing = nil
	}
	slices.SortFunc(ready, func(a, b *closingJob) int { return cmp.Or(a.ended.Compare(b.ended), cmp.Compare(a.UID, b.UID)) })
	for _, job := range ready {
		e.close(job, now)
	}
	if len(ready) > 0 {
		slices.SortStableFunc(e.Ends, func(a, b assess.End) int { return a.At.Compare(b.At) })
	}
}

// countStartDelays keeps back a Job that only its pod has told of so far, for as long as that pod is there.
func (e *entry) countStartDelays() {
	var later []*assess.Job
	for _, job := range e.undelayed {
		switch {
		case e.Workload == nil:
		case job.Job != nil:
			e.counters.observeStartDelay(job.Began.Sub(job.Created))
		case len(job.Pods) > 0:
			later = append(later, job)
		}
	}
	e.undelayed = later
}

func (job *closingJob) awaitsPods(w *workload.Workload) bool {
	if job.retained || w.Platform != workload.SourceKubernetes || job.outcome == workload.Interrupted {
		return false
	}
	return job.Began.IsZero() || job.outcome == workload.Failed && job.failure() == workload.FailureOther
}

// wasWorking is false for the stuck Jobs that a roll-back rightly clears away.
func (job *closingJob) wasWorking() bool {
	return slices.ContainsFunc(job.Pods, func(pod *assess.Pod) bool { return pod.Working && pod.Trouble == "" }) ||
		len(job.Pods) == 0 && !job.Began.IsZero() && job.PodFailure == ""
}

// failure is the Job's own reason, else that of the pod that failed last.
func (job *closingJob) failure() workload.FailureReason {
	return cmp.Or(job.Failure, job.PodFailure, workload.FailureOther)
}

func (e *entry) close(job *closingJob, now time.Time) {
	end := assess.End{At: job.ended, Outcome: job.outcome, Retained: job.retained}
	// Without a pod's own start, the Job's is the nearest thing; a Job whose pod never ran has no run time.
	began := job.Began
	if began.IsZero() && job.outcome == workload.Succeeded {
		began = job.Started
	}
	runTime := max(job.ended.Sub(began), 0)

	switch job.outcome {
	case workload.Succeeded:
		if job.ended.After(e.LastSuccess) {
			e.LastSuccess = job.ended
		}
		if job.retained {
			e.RetainedSuccesses++
		}
		end.Spare = !job.retained && e.Memory.RanEmpty(runTime, now)
		if !end.Spare && !began.IsZero() {
			e.RunTimes = append(e.RunTimes[max(len(e.RunTimes)+1-maxRunTimes, 0):], runTime.Seconds())
		}
	case workload.Failed:
		end.Failure = job.failure()
	case workload.Interrupted:
	}
	e.Ends = append(e.Ends, end)
	if job.retained {
		return
	}
	e.counters.count(end, job.Generation > 0 && job.Generation < e.Workload.Generation && job.wasWorking())
	if job.outcome != workload.Interrupted && !began.IsZero() {
		e.counters.observeDuration(runTime)
	}
}
