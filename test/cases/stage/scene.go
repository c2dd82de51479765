package stage

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"keda-backlog-exporter/test/cases"
	"keda-backlog-exporter/test/lab"
)

const patience = 2 * time.Minute

// A scene is one case being acted out. After an error its steps do nothing,
// so that a script reads as a plain list.
type scene struct {
	// Workload is what the next deploy applies.
	lab.Workload

	ctx   context.Context
	fleet *Fleet
	lab   *lab.Lab
	c     cases.Case
	queue *lab.SQSQueue
	times cases.Times
	err   error
}

func (f *Fleet) scene(ctx context.Context, c cases.Case) *scene {
	s := &scene{ctx: ctx, fleet: f, lab: f.lab, c: c}
	s.Workload = lab.Workload{
		Kind: c.Kind, Namespace: c.Namespace, Name: c.Name, Image: c.Name + ":v1.4",
		Annotations: map[string]string{}, Spec: lab.Fields{},
	}
	if c.Team != "" {
		s.Labels = map[string]string{"team": c.Team}
	}
	if c.Kind == "ScaledJob" {
		s.keepHistory(5)
	}
	s.do(func() error { return s.lab.CreateNamespace(ctx, c.Namespace) })
	return s
}

func (s *scene) do(step func() error) {
	if s.err == nil {
		s.err = step()
	}
}

func (s *scene) until(check func() error) {
	s.do(func() error { return lab.Wait(s.ctx, patience, check) })
}

func (s *scene) wait(d time.Duration) {
	s.do(func() error {
		lab.Sleep(s.ctx, d)
		return s.ctx.Err()
	})
}

func (s *scene) keepHistory(jobs int) {
	s.Spec["successfulJobsHistoryLimit"], s.Spec["failedJobsHistoryLimit"] = jobs, jobs
}

// useQueue creates the case's queue, and makes it the trigger.
func (s *scene) useQueue(options lab.QueueOptions, metadata map[string]string) {
	s.do(func() (err error) {
		if s.queue, err = s.lab.SQS.CreateQueue(s.ctx, QueueName(s.c), options); err == nil {
			s.Triggers = []lab.Trigger{s.queue.Trigger(metadata)}
		}
		return err
	})
}

func (s *scene) useQueueWithDeadLetters() {
	s.do(func() error {
		deadLetters, err := s.lab.SQS.CreateQueue(s.ctx, QueueName(s.c)+"-dlq", lab.QueueOptions{})
		s.useQueue(lab.QueueOptions{DeadLetter: deadLetters}, nil)
		return errors.Join(err, s.err)
	})
}

// deploy applies the workload, on a plain queue unless it has a trigger already.
func (s *scene) deploy(limit int, worker lab.Worker) {
	if s.Triggers == nil {
		s.useQueue(lab.QueueOptions{}, nil)
	}
	if s.queue != nil {
		worker.Queue = s.queue.Name
	}
	s.Max, s.Worker = limit, worker
	s.do(func() error { return s.lab.Deploy(s.ctx, s.Workload) })
}

func (s *scene) rollOut(image string, worker lab.Worker) {
	s.Image = image
	s.deploy(s.Max, worker)
}

func (s *scene) send(count int) {
	s.do(func() error { return s.queue.Send(s.ctx, count) })
}

// feed keeps sending the bodies in turn, or else good messages, until the lab stops.
func (s *scene) feed(interval time.Duration, bodies ...string) {
	if bodies == nil {
		bodies = []string{"work"}
	}
	if s.err == nil {
		go func() { s.fleet.fail(s.c, s.queue.Feed(s.ctx, interval, bodies...)) }()
	}
}

func (s *scene) untilDepth(waiting, inFlight int) {
	s.until(func() error {
		w, f, err := s.queue.Depth(s.ctx)
		if err == nil && (w != waiting || f != inFlight) {
			return fmt.Errorf("%d waiting and %d in flight, want %d and %d", w, f, waiting, inFlight)
		}
		return err
	})
}

// untilPolled waits for KEDA's first reading, and then long enough for an exporter to have seen it.
func (s *scene) untilPolled() {
	s.until(func() error {
		lab.Sleep(s.ctx, lab.PollingInterval)
		samples, err := lab.Scrape(s.ctx, s.lab.Operator.MetricsURL)
		if err != nil {
			return err
		}
		_, err = samples.Value("keda_scaler_metrics_value", "namespace", s.Namespace)
		// A new workload is reconciled twice, and a reconcile that came after the fault would delete the reading.
		return errors.Join(err, samples.Expect(0, "controller_runtime_active_workers", "controller", strings.ToLower(s.Kind)))
	})
	s.wait(5 * lab.PollInterval)
}

// untilJobs waits for at least so many retained Jobs of each outcome.
func (s *scene) untilJobs(succeeded, failed int) {
	s.until(func() error {
		outcomes, err := s.lab.CountJobs(s.ctx, s.Namespace)
		if err != nil {
			return err
		}
		if outcomes["succeeded"] < succeeded || outcomes["failed"] < failed {
			return fmt.Errorf("the Jobs are %v, want %d succeeded and %d failed", outcomes, succeeded, failed)
		}
		return nil
	})
}

// forbid sets a quota of zero on a resource, and waits until it is enforced.
func (s *scene) forbid(resource string) {
	s.do(func() error {
		return s.lab.Apply(s.ctx, s.Namespace, fmt.Sprintf(`{"apiVersion": "v1", "kind": "ResourceQuota", "metadata": {"name": "team-quota"}, "spec": {"hard": {%q: "0"}}}`, resource))
	})
	s.until(func() error {
		quota, err := s.lab.Client.CoreV1().ResourceQuotas(s.Namespace).Get(s.ctx, "team-quota", metav1.GetOptions{})
		if err == nil && len(quota.Status.Hard) == 0 {
			return errors.New("the quota has no status")
		}
		return err
	})
}

// staged notes that the case's condition holds from now on.
func (s *scene) staged() { s.stagedWithThreshold(0) }

func (s *scene) stagedWithThreshold(threshold time.Duration) {
	now := time.Now()
	s.times = cases.Times{Staged: now, Onset: now.Add(threshold)}
	s.publishTimes()
}

func (s *scene) fixed() {
	s.times.Fixed = time.Now()
	s.publishTimes()
}

func (s *scene) publishTimes() {
	if s.err == nil {
		s.fleet.note(s.c, s.times)
	}
}
