//go:build e2e

package faults

import (
	"fmt"
	"syscall"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"keda-backlog-exporter/alerts"
	"keda-backlog-exporter/internal/workload"
	"keda-backlog-exporter/test/lab"
)

var exporterTrials = []trial{
	{"two replicas rolling", testRolling},
	{"killed mid-burst", testKilledMidBurst},
	{"SIGTERM while all hangs", testTerminated},
	{"workload recreated", testRecreated},
}

func testKilledMidBurst(t *testing.T, l *lab.Lab) {
	s := newScene(t, l)
	s.start(lab.ExporterOptions{})
	ctx, o := t.Context(), s.observers[0]
	// Each of these Jobs ends when it is given a message, so the test decides when.
	tickets := must(l.SQS.CreateQueue(ctx, s.workload.Namespace+"_tickets", lab.QueueOptions{}))(t)
	s.addJobs(4, lab.Worker{Mode: lab.Await, Queue: tickets.Name})
	released := 1
	release := func(count int) {
		released, s.succeeded = released+count, s.succeeded+float64(count)
		lab.Must(t, tickets.Send(ctx, count))
		s.awaitSuccesses(released)
	}
	release(1)
	s.awaitWell()

	o.Kill()
	s.observers = nil
	release(1)
	exporterDown := labels{"alertname": alerts.ExporterDown}
	s.until(func() error { return s.hasAlert(o.cluster, "firing", exporterDown) })

	// Prometheus takes a count that starts again from 0 in its stride. One that took in the retained Jobs would count them twice.
	lab.Must(t, o.Start(ctx))
	s.observers = []*observer{o}
	s.resetCounters()
	s.awaitWell()
	release(2)
	s.awaitWell()
	s.awaitAlert("resolved", exporterDown)
	s.expectAlerts(alerts.ExporterDown)
}

// A firing alert outlives the exporter that raised it, through its successor's warm-up.
func testRolling(t *testing.T, l *lab.Lab) {
	s := emptyScene(t, l)
	s.workload.Worker, s.workload.Max, s.shifting = lab.Worker{Mode: lab.Unpullable}, held, true
	s.deploy()
	lab.Must(t, s.queue.Send(t.Context(), held))
	old := s.observe(lab.ExporterOptions{})
	stalled := labels{"alertname": alerts.WorkStalled}
	s.awaitAlert("firing", stalled)

	s.observeAs(old.cluster, lab.ExporterOptions{})
	s.awaitPrometheus(sourceUp, len(s.sources))
	s.finishJob()
	s.within(noticeWithin, all(is(1, finished, "outcome", "succeeded"), is(held, messages)))

	old.Signal(syscall.SIGTERM)
	if code := old.ExitCode(); code != 0 {
		t.Errorf("SIGTERM gave exit code %d", code)
	}
	lab.Must(t, monitoring.Prometheus.RemoveTarget(t.Context(), old.Addr))
	s.observers = s.observers[1:]
	// Longer than ExporterDown waits, and than a firing alert is kept.
	for end := time.Now().Add(7 * time.Minute / lab.Speedup); time.Now().Before(end); time.Sleep(lab.PollInterval) {
		s.scrape(s.observers[0])
		lab.Must(t, s.hasAlert(old.cluster, "firing", stalled))
	}
	s.expectAlerts(alerts.WorkStalled)
}

func testTerminated(t *testing.T, l *lab.Lab) {
	s := newScene(t, l)
	api, options := newAPIGate(t, l)
	keda, kedaOptions := newKEDAGate(t, l)
	options.Args = kedaOptions.Args
	s.start(options)
	api.hang()
	keda.hang()
	defer l.SQS.Intercept(lab.ExporterAccessKey, s.queue.Name, lab.NeverAnswer)()
	s.within(noticeWithin, all(
		down("kubernetes", workload.StatusTimeout), down("keda", workload.StatusTimeout), down("sqs", workload.StatusTimeout),
		absent(messages), is(1, verdict, "reason", "unknown")))
	o := s.observers[0]
	for _, probe := range []string{"/healthz", "/readyz"} {
		get(t, o.URL+probe)
	}

	// Stop kills a process that takes too long, which gives another code.
	if o.Stop(); o.ExitCode() != 0 {
		t.Errorf("SIGTERM gave exit code %d", o.ExitCode())
	}
}

// KEDA's page keeps the series of a deleted workload, and the new one must not inherit them or the counts.
func testRecreated(t *testing.T, l *lab.Lab) {
	s := newScene(t, l)
	g, options := newAPIGate(t, l)
	s.start(options)
	ctx, namespace, o := t.Context(), s.workload.Namespace, s.observers[0]
	remove := func() {
		lab.Must(t, l.Dynamic.Resource(lab.ScaledJobs).Namespace(namespace).Delete(ctx, s.workload.Name, metav1.DeleteOptions{}))
		s.observers, s.shifting = nil, true
		s.until(func() error {
			if left := must(l.Kubectl(ctx, "get", "scaledjobs,jobs", "--namespace="+namespace, "--output=name"))(t); left != "" {
				return fmt.Errorf("still there: %s", left)
			}
			return nil
		})
	}
	recreate := func() {
		lab.Must(t, s.queue.Delete(ctx))
		must(l.SQS.CreateQueue(ctx, s.queue.Name, lab.QueueOptions{DeadLetter: s.dead}))(t)
		s.deploy()
		s.fill()
		s.succeeded, s.shifting, o.counted = 0, true, 0
	}

	remove()
	s.poll(noticeWithin, o.Check(ctx, func(samples lab.Samples) error {
		if left := samples.Workload(namespace, s.workload.Name); len(left) > 0 {
			return fmt.Errorf("a deleted workload has series:\n%s", left)
		}
		return nil
	}))
	recreate()
	s.observers = []*observer{o}
	s.start()

	t.Log("and again, in a gap of the watch")
	g.refuse()
	remove()
	recreate()
	g.expireWatches()
	g.listen()
	s.poll(patience, o.Check(ctx, s.up("kubernetes")))
	s.observers = []*observer{o}
	s.start()
}
