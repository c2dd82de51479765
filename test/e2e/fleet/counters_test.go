//go:build e2e

package fleet

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	watchtools "k8s.io/client-go/tools/watch"

	"keda-backlog-exporter/test/cases"
	"keda-backlog-exporter/test/lab"
)

// watchOutcomes follows a namespace's Jobs with a plain watch, which shares no
// code with the exporter, and returns a function that counts their outcomes.
func watchOutcomes(t *testing.T, namespace string) func() map[string]int {
	t.Helper()
	jobs := fleet.Lab.Client.BatchV1().Jobs(namespace)
	list, err := jobs.List(t.Context(), metav1.ListOptions{})
	lab.Must(t, err)
	watcher, err := watchtools.NewRetryWatcherWithContext(t.Context(), list.ResourceVersion, &cache.ListWatch{WatchFuncWithContext: jobs.Watch})
	lab.Must(t, err)

	var outcomes sync.Map
	go func() {
		for event := range watcher.ResultChan() {
			job, ok := event.Object.(*batchv1.Job)
			if !ok {
				outcomes.Store(types.UID("broken watch"), "unfinished")
				return
			}
			outcome := lab.JobOutcome(job)
			if event.Type == watch.Deleted && outcome == "unfinished" {
				outcome = "interrupted"
			}
			outcomes.Store(job.UID, outcome)
		}
	}()
	return func() map[string]int {
		counts := map[string]int{}
		for _, outcome := range outcomes.Range {
			counts[outcome.(string)]++
		}
		return counts
	}
}

// deployOnQueue deploys a workload on a new queue, and waits until the exporter reads it as empty.
func deployOnQueue(t *testing.T, w lab.Workload, options lab.QueueOptions) *lab.SQSQueue {
	t.Helper()
	queue, err := fleet.Lab.SQS.CreateQueue(t.Context(), w.Namespace+"-"+w.Name, options)
	lab.Must(t, err)
	w.Worker.Queue, w.Triggers = queue.Name, []lab.Trigger{queue.Trigger(nil)}
	lab.Must(t, fleet.Lab.Deploy(t.Context(), w))
	eventuallyExports(t, w, func(s lab.Samples) error { return s.Expect(0, "keda_backlog_messages") })
	return queue
}

// eventuallyExports waits for a workload's series to pass a check.
func eventuallyExports(t *testing.T, w lab.Workload, check func(lab.Samples) error) {
	t.Helper()
	lab.Eventually(t, reachWithin, func() error { return check(latest(w.Namespace)) })
}

func latest(namespace string) lab.Samples {
	all := observations()
	if len(all) == 0 {
		return nil
	}
	return all[len(all)-1].namespaces[namespace]
}

func expectCounters(s lab.Samples, want map[string]int) (err error) {
	for _, outcome := range []string{"succeeded", "failed", "interrupted"} {
		err = errors.Join(err, s.Expect(float64(want[outcome]), "keda_backlog_jobs_finished_total", "outcome", outcome))
	}
	return err
}

func TestCountersEqualAnIndependentWatch(t *testing.T) {
	t.Parallel()
	noHistory := lab.Fields{"successfulJobsHistoryLimit": 0, "failedJobsHistoryLimit": 0}
	for _, test := range []struct {
		name     string
		workload lab.Workload
		// Each round is nine good messages and a poison one.
		rounds  int
		atLeast map[string]int
	}{
		{
			"history limits of zero",
			lab.Workload{Namespace: "count-no-history", Max: 10, Spec: noHistory},
			23, map[string]int{"succeeded": 200, "failed": 23},
		},
		{
			"deleted on finishing, with retries and parallelism",
			lab.Workload{Namespace: "count-ttl", Max: 4, JobSpec: lab.Fields{"ttlSecondsAfterFinished": 0, "backoffLimit": 1, "parallelism": 2, "completions": 2}},
			4, map[string]int{"succeeded": 10},
		},
	} {
		t.Run(test.name, func(t *testing.T) {
			t.Parallel()
			w := test.workload
			w.Name, w.Worker = "worker", lab.Worker{Mode: lab.Succeed, Work: 100 * time.Millisecond}
			outcomes := watchOutcomes(t, w.Namespace)
			deadLetters, err := fleet.Lab.SQS.CreateQueue(t.Context(), w.Namespace+"-dlq", lab.QueueOptions{})
			lab.Must(t, err)
			queue := deployOnQueue(t, w, lab.QueueOptions{DeadLetter: deadLetters, MaxReceives: 1})
			round := append(slices.Repeat([]string{"work"}, 9), lab.Poison)
			lab.Must(t, queue.SendBodies(t.Context(), slices.Repeat(round, test.rounds)...))

			lab.Eventually(t, runLimit, func() error {
				time.Sleep(lab.PollInterval)
				waiting, inFlight, err := queue.Depth(t.Context())
				if counts := outcomes(); err == nil && waiting+inFlight+counts["unfinished"] > 0 {
					return fmt.Errorf("%d messages are left, and the Jobs are %v", waiting+inFlight, counts)
				}
				return err
			})
			eventuallyExports(t, w, func(s lab.Samples) error {
				return errors.Join(expectCounters(s, outcomes()), s.Expect(float64(test.rounds), "keda_backlog_dead_letter_messages"))
			})
			// A last Job may still come of a poll that was under way.
			time.Sleep(3 * lab.PollingInterval)
			eventuallyExports(t, w, func(s lab.Samples) error { return expectCounters(s, outcomes()) })
			t.Logf("both counted %v", outcomes())
			for outcome, least := range test.atLeast {
				if got := outcomes()[outcome]; got < least {
					t.Errorf("only %d Jobs %s, want at least %d", got, outcome, least)
				}
			}
		})
	}
}

func TestAJobDeletedUnfinishedIsInterrupted(t *testing.T) {
	t.Parallel()
	w := lab.Workload{Namespace: "count-interrupted", Name: "worker", Max: 3, Worker: lab.Worker{Mode: lab.Hang}}
	outcomes := watchOutcomes(t, w.Namespace)
	queue := deployOnQueue(t, w, lab.QueueOptions{})
	lab.Must(t, queue.Send(t.Context(), 3))
	eventuallyExports(t, w, func(s lab.Samples) error { return s.Expect(3, "keda_backlog_queue_messages", "state", "in_flight") })

	w.Image, w.Worker, w.Triggers = "worker:v2", lab.Worker{Mode: lab.Idle}, []lab.Trigger{queue.Trigger(nil)}
	lab.Must(t, fleet.Lab.Deploy(t.Context(), w))
	eventuallyExports(t, w, func(s lab.Samples) error {
		if counts := outcomes(); counts["interrupted"] < 3 {
			return fmt.Errorf("the rollout left the Jobs %v, want 3 interrupted", counts)
		}
		return expectCounters(s, outcomes())
	})
}

func TestJobsFinishedBeforeTheStartAreNotCounted(t *testing.T) {
	t.Parallel()
	c := cases.ByID("old-failures")
	awaitVerdict(t, c)
	jobs, err := fleet.Lab.CountJobs(t.Context(), c.Namespace)
	lab.Must(t, err)
	if jobs["failed"] != 100 {
		t.Fatalf("the Jobs are %v, want 100 failed", jobs)
	}
	lab.Must(t, expectCounters(latest(c.Namespace), nil))
}
