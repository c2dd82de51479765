package tracker

import (
	"cmp"
	"slices"
	"time"

	"keda-backlog-exporter/internal/assess"
	"keda-backlog-exporter/internal/workload"
)

func (t *Tracker) applyPod(record *workload.Pod, change workload.Change, now time.Time) {
	e := t.entry(record.Owner)
	if record.JobUID == "" {
		pod := e.followPod(e.Replicas[record.UID], record, change, t.settings, now)
		if change.Gone() || record.Done() {
			delete(e.Replicas, record.UID)
		} else {
			put(&e.Replicas, record.UID, pod)
		}
		return
	}

	job := e.Jobs[record.JobUID]
	if closing := e.closing[record.JobUID]; closing != nil {
		job = closing.Job
	} else if _, settled := t.settled[record.JobUID]; settled || job == nil && change.Gone() {
		return
	} else if job == nil {
		job = &assess.Job{}
		put(&e.Jobs, record.JobUID, job)
	}

	at := slices.IndexFunc(job.Pods, func(pod *assess.Pod) bool { return pod.UID == record.UID })
	if at < 0 {
		at, job.Pods = len(job.Pods), append(job.Pods, nil)
	}
	before := job.Pods[at]
	job.Pods[at] = e.followPod(before, record, change, t.settings, now)
	e.noteBegun(job, record.Began, change)
	job.PodFailure = cmp.Or(record.Failure, job.PodFailure)
	if wasLive := before == nil || !before.Done(); wasLive && (record.Done() || change.Gone()) {
		if ended := cmp.Or(record.Exited, now); ended.After(job.PodEnded) || change == workload.Existing && failed(job.Pods[at]) && len(job.Pods) == 1 {
			job.PodEnded = ended
		}
	}
	if change.Gone() {
		job.Pods = slices.Delete(job.Pods, at, at+1)
		if job.Job == nil && len(job.Pods) == 0 {
			delete(e.Jobs, record.JobUID)
		}
	}
}

func (e *entry) noteBegun(job *assess.Job, began time.Time, change workload.Change) {
	if began.IsZero() {
		return
	}
	// A Job that had begun before the first list is not counted, just as one that had finished.
	if job.Began.IsZero() && change != workload.Existing {
		e.undelayed = append(e.undelayed, job)
	}
	if job.Began.IsZero() || began.Before(job.Began) {
		job.Began = began
	}
}

// followPod keeps the start of a pod's trouble, which its status does not tell.
func (e *entry) followPod(before *assess.Pod, record *workload.Pod, change workload.Change, settings assess.Settings, now time.Time) *assess.Pod {
	pod := &assess.Pod{Pod: record, Trouble: record.Blocked, TroubleSince: now}
	// For a Job, the back-off after a good while's work is a retry delay, as it is between two pods.
	brief := settings.StartGrace / 5
	if record.JobUID != "" && record.Blocked == workload.StuckCrashLoop && record.Exited.Sub(record.Began) > brief {
		pod.Trouble = ""
	}
	if before == nil {
		if change == workload.Existing || now.Sub(record.Created) < settings.PollInterval {
			pod.TroubleSince = assess.TroubleStart(record)
		}
		return pod
	}
	// A pod that is killed on scale-in or with its Job has not failed at its work.
	if record.Deadline.IsZero() && (record.Restarts > before.Restarts || record.Phase == workload.PodFailed && !failed(before)) {
		e.LastPodFailure = now
	}
	// A crash loop passes through running and ended between its back-offs.
	ranWell := before.Working && !record.Working && record.Exited.Sub(before.Began) > brief
	looping := before.Trouble == workload.StuckCrashLoop && record.Blocked == "" && !ranWell && !record.Recovered
	if looping || before.Trouble == pod.Trouble && !ranWell {
		pod.Trouble, pod.TroubleSince = before.Trouble, before.TroubleSince
	}
	return pod
}
