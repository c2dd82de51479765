//go:build e2e

package faults

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"keda-backlog-exporter/internal/workload"
	"keda-backlog-exporter/test/lab"
)

// held is the scene's backlog: messages in the hands of as many long-lived workers.
const held = 3

// A scene is one ScaledJob whose true state is known, and the exporters that watch it.
type scene struct {
	*lab.Lab
	t         *testing.T
	workload  lab.Workload
	queue     *lab.SQSQueue
	dead      *lab.SQSQueue
	observers []*observer
	// sources holds each source that an exporter should have, with what it gives while all is well.
	sources map[string]check
	// runJob has the platform run a Job that takes no message and succeeds.
	runJob func()
	// succeeded is what the counters should come to, and never pass.
	succeeded float64
	// shifting is set while the backlog is not held.
	shifting bool
	// alerted holds the starts of the alerts that have been accounted for.
	alerted map[string]bool
}

type observer struct {
	*lab.Exporter
	cluster string
	counted float64
}

var notInName = regexp.MustCompile(`[^a-z0-9]+`)

func nameOf(t *testing.T) string {
	return notInName.ReplaceAllString(strings.ToLower(path.Base(t.Name())), "-")
}

// bareScene makes the namespace, and describes a workload with no trigger yet.
func bareScene(t *testing.T, l *lab.Lab) *scene {
	t.Helper()
	name := nameOf(t)
	s := &scene{Lab: l, t: t, alerted: map[string]bool{}}
	lab.Must(t, l.CreateNamespace(t.Context(), name))
	s.workload = lab.Workload{
		Namespace: name, Name: "orders", Max: 10, Worker: lab.Worker{Mode: lab.Hang},
		Annotations: map[string]string{workload.AnnotationExpectedDuration: "unbounded"},
	}
	s.sources = map[string]check{"kubernetes": all(s.slotsAreRight, s.countIsRight), "keda": all(is(held, triggerValue), is(held, messages))}
	s.runJob = s.runKubernetesJob
	// An idle lab is a quick one for the trials that follow.
	t.Cleanup(func() {
		_ = l.Dynamic.Resource(lab.ScaledJobs).Namespace(name).DeleteCollection(l.Context(), metav1.DeleteOptions{}, metav1.ListOptions{})
	})
	return s
}

// emptyScene adds the SQS queues.
func emptyScene(t *testing.T, l *lab.Lab) *scene {
	t.Helper()
	s := bareScene(t, l)
	// The suffix keeps an interceptor from matching another scene's queue.
	name := s.workload.Namespace + "_queue"
	s.dead = must(l.SQS.CreateQueue(t.Context(), name+"_dead", lab.QueueOptions{}))(t)
	s.queue = must(l.SQS.CreateQueue(t.Context(), name, lab.QueueOptions{DeadLetter: s.dead}))(t)
	s.workload.Triggers, s.workload.Worker.Queue = []lab.Trigger{s.queue.Trigger(nil)}, name
	s.sources["sqs"] = all(is(held, queueMessages, "state", "in_flight"), is(held, messages), is(0, deadLetters, "queue", s.dead.Label))
	return s
}

func newScene(t *testing.T, l *lab.Lab) *scene {
	t.Helper()
	s := emptyScene(t, l)
	s.deploy()
	s.fill()
	return s
}

// deploy waits until KEDA has taken the workload up, since it deletes the Jobs made before.
func (s *scene) deploy() {
	s.t.Helper()
	lab.Must(s.t, s.Deploy(s.t.Context(), s.workload))
	s.until(func() error {
		object, err := s.Dynamic.Resource(lab.ScaledJobs).Namespace(s.workload.Namespace).Get(s.t.Context(), s.workload.Name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		if activity, _, _ := unstructured.NestedMap(object.Object, "status", "triggersActivity"); len(activity) == 0 {
			return errors.New("KEDA has not polled the workload")
		}
		return nil
	})
}

func (s *scene) fill() {
	s.t.Helper()
	lab.Must(s.t, s.queue.Send(s.t.Context(), held))
	s.awaitHeld()
}

func (s *scene) awaitHeld() {
	s.t.Helper()
	s.until(func() error {
		_, inFlight, err := s.queue.Depth(s.t.Context())
		if err == nil && inFlight != held {
			err = fmt.Errorf("workers hold %d messages, want %d", inFlight, held)
		}
		return err
	})
	s.shifting = false
}

// observe starts an exporter on the scene's namespace, as a cluster of its own to Prometheus.
func (s *scene) observe(options lab.ExporterOptions) *observer {
	s.t.Helper()
	return s.observeAs(fmt.Sprint(s.workload.Namespace, "-", len(s.observers)), options)
}

func (s *scene) observeAs(cluster string, options lab.ExporterOptions) *observer {
	s.t.Helper()
	options.Args = append(options.Args, "--namespace="+s.workload.Namespace)
	o := &observer{Exporter: must(s.StartExporter(s.t.Context(), options))(s.t), cluster: cluster}
	labels := map[string]string{"job": lab.ExporterJob, "namespace": "monitoring", "pod": o.Addr, "cluster": cluster}
	lab.Must(s.t, monitoring.Prometheus.AddTarget(s.t.Context(), o.Addr, labels))
	s.t.Cleanup(func() {
		o.Kill()
		lab.Must(s.t, monitoring.Prometheus.RemoveTarget(s.Context(), o.Addr))
	})
	s.observers = append(s.observers, o)
	return o
}

// scrape fails the test unless what must always hold does.
func (s *scene) scrape(o *observer) lab.Samples {
	s.t.Helper()
	ctx, cancel := context.WithTimeout(s.t.Context(), noticeWithin)
	defer cancel()
	all := must(o.Scrape(ctx))(s.t)
	if workloads, verdicts := len(all.Select(workloadInfo)), len(all.Select(verdict)); workloads != verdicts {
		s.t.Fatalf("%d workloads have %d verdicts", workloads, verdicts)
	}
	own := all.Workload(s.workload.Namespace, s.workload.Name)
	for _, metric := range []string{messages, triggerValue} {
		// KEDA's reading can be a poll old, so it is exact only once the scene has been seen well.
		if value, err := own.Value(metric); err == nil && value != held && !s.shifting {
			s.t.Fatalf("%s is %v, but the queue holds %d", metric, value, held)
		}
	}
	if count, err := own.Value(finished, "outcome", "succeeded"); err == nil {
		if count < o.counted || count > s.succeeded {
			s.t.Fatalf("the count of successes went from %v to %v, and there were %v", o.counted, count, s.succeeded)
		}
		o.counted = count
		lab.Must(s.t, errors.Join(own.Expect(0, finished, "outcome", "failed"), own.Expect(0, finished, "outcome", "interrupted")))
	}
	return all
}

// within waits for a check to hold for every running exporter.
func (s *scene) within(limit time.Duration, want check) {
	s.t.Helper()
	s.poll(limit, func() (err error) {
		for _, o := range s.observers {
			err = errors.Join(err, want(s.scrape(o)))
		}
		return err
	})
}

// until waits for something outside the exporters, which are scraped meanwhile.
func (s *scene) until(done func() error) {
	s.t.Helper()
	s.poll(patience, func() error {
		for _, o := range s.observers {
			s.scrape(o)
		}
		return done()
	})
}

// poll checks once in each of the exporter's polls, which is as often as anything changes.
func (s *scene) poll(limit time.Duration, done func() error) {
	s.t.Helper()
	began := time.Now()
	for err := done(); err != nil; err = done() {
		if time.Since(began) > limit {
			s.t.Fatalf("still after %s: %v", limit, err)
		}
		time.Sleep(lab.PollInterval)
	}
}

// up checks that sources are read, and that what they give is right.
func (s *scene) up(sources ...string) check {
	var checks []check
	for _, source := range sources {
		checks = append(checks, is(1, sourceUp, "source", source), s.sources[source])
	}
	return all(checks...)
}

// upBut is up for every source but these.
func (s *scene) upBut(lost ...string) check {
	return s.up(slices.DeleteFunc(slices.Collect(maps.Keys(s.sources)), func(source string) bool { return slices.Contains(lost, source) })...)
}

func (s *scene) countIsRight(samples lab.Samples) error {
	return samples.Expect(s.succeeded, finished, "outcome", "succeeded")
}

// KEDA now and then starts a spare Job, so the API server is asked.
func (s *scene) slotsAreRight(samples lab.Samples) error {
	jobs, err := s.CountJobs(s.t.Context(), s.workload.Namespace)
	return errors.Join(err, samples.Expect(float64(jobs["unfinished"]), slots, "state", "running"))
}

// awaitWell waits until the exporters and Prometheus see the scene as it is.
func (s *scene) awaitWell() {
	s.t.Helper()
	s.within(patience, s.upBut())
	s.shifting = false
	s.awaitPrometheus(sourceUp, len(s.sources))
}

func (s *scene) awaitPrometheus(metric string, series int) {
	s.t.Helper()
	for _, o := range s.observers {
		s.until(func() error {
			found, err := monitoring.Prometheus.Query(s.t.Context(), fmt.Sprintf("%s{instance=%q} == 1", metric, o.Addr))
			if err == nil && len(found) != series {
				err = fmt.Errorf("only %v is scraped", found)
			}
			return err
		})
	}
}

// start observes the scene and waits until it is well, with one success on the counters.
func (s *scene) start(options ...lab.ExporterOptions) {
	s.t.Helper()
	s.shifting = true
	for _, o := range options {
		s.observe(o)
	}
	s.finishJob()
	s.awaitWell()
}

// addJobs gives the workload Jobs that KEDA did not ask for.
func (s *scene) addJobs(count int, worker lab.Worker) {
	s.t.Helper()
	w := s.workload
	w.Worker = worker
	lab.Must(s.t, s.CreateJobs(s.t.Context(), w, count))
}

// finishJob adds a success, which the counters must come to show.
func (s *scene) finishJob() {
	s.t.Helper()
	s.succeeded++
	s.runJob()
}

func (s *scene) runKubernetesJob() {
	s.t.Helper()
	want := must(s.CountJobs(s.t.Context(), s.workload.Namespace))(s.t)["succeeded"] + 1
	s.addJobs(1, lab.Worker{Mode: lab.Succeed})
	s.awaitSuccesses(want)
}

func (s *scene) awaitSuccesses(want int) {
	s.t.Helper()
	s.until(func() error {
		jobs, err := s.CountJobs(s.t.Context(), s.workload.Namespace)
		if err == nil && jobs["succeeded"] != want {
			err = fmt.Errorf("the Jobs are %v, want %d successes", jobs, want)
		}
		return err
	})
}

func (s *scene) resetCounters() {
	s.succeeded = 0
	for _, o := range s.observers {
		o.counted = 0
	}
}
