package assess

import "keda-backlog-exporter/internal/workload"

// failedPods includes those that a pod failure policy keeps out of the Job's own count.
func (job *Job) failedPods() (count int) {
	for _, pod := range job.Pods {
		if pod.Phase == workload.PodFailed {
			count++
		}
	}
	return max(count, job.FailedPods)
}

// failedAttempts adds the runs that failed in place, as they do under KEDA's default restart policy.
func (job *Job) failedAttempts() int {
	count := job.failedPods()
	for _, pod := range job.Pods {
		// A crash loop is told as a stuck slot.
		if pod.Done() || pod.Trouble == workload.StuckCrashLoop {
			continue
		}
		// A run that has just failed is not yet among the restarts.
		if count += pod.Restarts; pod.Blocked == workload.StuckCrashLoop {
			count++
		}
	}
	return count
}
