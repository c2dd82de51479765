//go:build e2e

package fleet

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"keda-backlog-exporter/test/cases"
	"keda-backlog-exporter/test/lab"
)

func TestPredictedDrainTimeComesTrue(t *testing.T) {
	t.Parallel()
	// Six workers take three messages a second, and one a second arrives.
	w := lab.Workload{Namespace: "drain-time", Name: "worker", Max: 6, Worker: lab.Worker{Mode: lab.Drain, Work: 2 * time.Second}}
	queue := deployOnQueue(t, w, lab.QueueOptions{})
	lab.Must(t, queue.Send(t.Context(), 230))
	feeding, stopFeeding := context.WithCancel(t.Context())
	fed := make(chan error, 1)
	go func() { fed <- queue.Feed(feeding, time.Second, "work") }()
	defer func() {
		stopFeeding()
		lab.Must(t, <-fed)
	}()

	eventuallyExports(t, w, func(s lab.Samples) error {
		if n, err := s.Value("keda_backlog_slots", "state", "running"); err != nil || n < 6 {
			return errors.Join(fmt.Errorf("%v workers run, want 6", n), err)
		}
		return nil
	})
	// The prediction is for steady flow, so the window must hold nothing else.
	time.Sleep(lab.Window)
	samples, err := fleet.Exporter.Scrape(t.Context())
	lab.Must(t, err)
	predictedAt := time.Now()
	predicted, err := samples.Workload(w.Namespace, w.Name).Value("keda_backlog_drain_seconds")
	lab.Must(t, err)

	lab.Eventually(t, runLimit, func() error {
		waiting, _, err := queue.Depth(t.Context())
		if waiting > 0 {
			return fmt.Errorf("%d messages wait", waiting)
		}
		return err
	})
	actual := time.Since(predictedAt).Seconds()
	t.Logf("predicted %.1f s, took %.1f s", predicted, actual)
	if math.Abs(predicted-actual) > 0.2*actual {
		t.Error("the prediction is more than 20% out")
	}
}

func TestADeletedQueueHasNoBacklog(t *testing.T) {
	t.Parallel()
	c := cases.ByID("queue-deleted")
	awaitSettled(t)
	deleted := fleet.Cases.Timeline()[c.ID].Staged
	if !slices.ContainsFunc(observations(), func(o observation) bool {
		return o.at.Before(deleted) && o.of(c).Expect(0, "keda_backlog_messages") == nil
	}) {
		t.Error("the backlog never read 0 while the queue existed")
	}
	keda, err := lab.Scrape(t.Context(), fleet.Lab.Operator.MetricsURL)
	lab.Must(t, err)
	// KEDA's own value is still the last good one, which is the trap.
	lab.Must(t, keda.Expect(0, "keda_scaler_metrics_value", "namespace", c.Namespace))

	for _, o := range observations() {
		if o.at.Sub(deleted) < lab.StartGrace {
			continue
		}
		s := o.of(c)
		lab.Must(t, errors.Join(
			s.ExpectAbsent("keda_backlog_messages"),
			s.ExpectAbsent("keda_backlog_queue_messages"),
			s.ExpectAbsent("keda_backlog_trigger_value"),
			s.ExpectAbsent("keda_backlog_drain_seconds"),
			s.Expect(0, "keda_backlog_queue_up", "reason", "not_found"),
			s.Expect(0, "keda_backlog_trigger_up"),
		))
	}
}

func TestADeletedScaledJobLeavesNoSeries(t *testing.T) {
	t.Parallel()
	w := lab.Workload{Namespace: "deleted", Name: "worker", Max: 2, Worker: lab.Worker{Mode: lab.Succeed, Work: time.Second}}
	lab.Must(t, deployOnQueue(t, w, lab.QueueOptions{}).Send(t.Context(), 50))
	eventuallyExports(t, w, func(s lab.Samples) error {
		if n, err := s.Value("keda_backlog_jobs_finished_total", "outcome", "succeeded"); err != nil || n == 0 {
			return errors.Join(errors.New("no Job has succeeded"), err)
		}
		return nil
	})

	lab.Must(t, fleet.Lab.Dynamic.Resource(lab.ScaledJobs).Namespace(w.Namespace).Delete(t.Context(), w.Name, metav1.DeleteOptions{}))
	noSeries := func() error {
		if left := latest(w.Namespace); len(left) > 0 {
			return fmt.Errorf("series are left:\n%s", left)
		}
		return nil
	}
	lab.Eventually(t, lab.Window, noSeries)
	// Its Jobs are collected later, and KEDA keeps its series; neither may bring it back.
	lab.Consistently(t, lab.Window, noSeries)
}

func TestTheBacklogIsSeenWhereKEDAIsBlind(t *testing.T) {
	t.Parallel()
	awaitSettled(t)
	for _, id := range []string{"paused", "polling-stopped"} {
		c := cases.ByID(id)
		s := latest(c.Namespace)
		backlog, err := s.Value("keda_backlog_messages")
		lab.Must(t, errors.Join(err, s.ExpectAbsent("keda_backlog_trigger_value")))
		// One message a second has arrived, and none was taken.
		if sent := time.Since(fleet.Cases.Timeline()[id].Staged).Seconds(); math.Abs(backlog-sent) > 0.2*sent {
			t.Errorf("%s: the backlog is %v, want about %.0f", id, backlog, sent)
		}
	}
}

func TestCronHasNoBacklog(t *testing.T) {
	t.Parallel()
	c := cases.ByID("cron")
	awaitSettled(t)
	s := latest(c.Namespace)
	lab.Must(t, errors.Join(s.ExpectAbsent("keda_backlog_messages"), s.Expect(2, "keda_backlog_slots", "state", "running")))
}
