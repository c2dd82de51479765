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

const (
	messages      = "keda_backlog_messages"
	queueMessages = "keda_backlog_queue_messages"
	queueUp       = "keda_backlog_queue_up"
	deadLetters   = "keda_backlog_dead_letter_messages"
	triggerValue  = "keda_backlog_trigger_value"
	slots         = "keda_backlog_slots"
	finished      = "keda_backlog_jobs_finished_total"
	verdict       = "keda_backlog_verdict"
	workloadInfo  = "keda_backlog_workload_info"
	sourceUp      = "keda_backlog_source_up"
	sourceStatus  = "keda_backlog_source_status"
	unseenEnds    = "keda_backlog_unseen_job_ends_total"
)

// supported lists the metrics that only one source can give.
var supported = map[string][]string{
	"kubernetes": {slots, finished, "keda_backlog_throughput_jobs_per_second"},
	"keda":       {triggerValue},
	"sqs":        {queueMessages, deadLetters},
}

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

// A check judges one scrape of an exporter that watches only the scene.
type check func(lab.Samples) error

var notInName = regexp.MustCompile(`[^a-z0-9]+`)

func nameOf(t *testing.T) string {
	return notInName.ReplaceAllString(strings.ToLower(path.Base(t.Name())), "-")
}

// emptyScene makes the namespace and the queues.
func emptyScene(t *testing.T, l *lab.Lab) *scene {
	t.Helper()
	name := nameOf(t)
	s := &scene{Lab: l, t: t, alerted: map[string]bool{}}
	lab.Must(t, l.CreateNamespace(t.Context(), name))
	// The suffix keeps an interceptor from matching another scene's queue.
	s.dead = must(l.SQS.CreateQueue(t.Context(), name+"_queue_dead", lab.QueueOptions{}))(t)
	s.queue = must(l.SQS.CreateQueue(t.Context(), name+"_queue", lab.QueueOptions{DeadLetter: s.dead}))(t)
	s.workload = lab.Workload{
		Namespace: name, Name: "orders", Max: 10, Triggers: []lab.Trigger{s.queue.Trigger(nil)},
		Annotations: map[string]string{workload.AnnotationExpectedDuration: "unbounded"},
		Worker:      lab.Worker{Mode: lab.Hang, Queue: s.queue.Name},
	}
	// An idle lab is a quick one for the trials that follow.
	t.Cleanup(func() {
		_ = l.Dynamic.Resource(lab.ScaledJobs).Namespace(name).DeleteCollection(l.Context(), metav1.DeleteOptions{}, metav1.ListOptions{})
	})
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

func all(checks ...check) check {
	return func(samples lab.Samples) (err error) {
		for _, c := range checks {
			err = errors.Join(err, c(samples))
		}
		return err
	}
}

func is(want float64, metric string, labels ...string) check {
	return func(samples lab.Samples) error { return samples.Expect(want, metric, labels...) }
}

func absent(metric string, labels ...string) check {
	return func(samples lab.Samples) error { return samples.ExpectAbsent(metric, labels...) }
}

func either(checks ...check) check {
	return func(samples lab.Samples) (err error) {
		for _, c := range checks {
			problem := c(samples)
			if problem == nil {
				return nil
			}
			err = errors.Join(err, problem)
		}
		return err
	}
}

func down(source string, reasons ...workload.Reason) check {
	var statuses []check
	for _, reason := range reasons {
		statuses = append(statuses, is(1, sourceStatus, "source", source, "reason", string(reason)))
	}
	checks := []check{is(0, sourceUp, "source", source), either(statuses...)}
	for _, metric := range supported[source] {
		checks = append(checks, absent(metric))
	}
	return all(checks...)
}

// up checks that sources are read, and that what they give is right.
func (s *scene) up(sources ...string) check {
	return func(samples lab.Samples) error {
		var checks []check
		for _, source := range sources {
			checks = append(checks, is(1, sourceUp, "source", source), map[string]check{
				"kubernetes": all(s.slotsAreRight, is(s.succeeded, finished, "outcome", "succeeded")),
				"keda":       all(is(held, triggerValue), is(held, messages)),
				"sqs":        all(is(held, queueMessages, "state", "in_flight"), is(held, messages), is(0, deadLetters, "queue", s.dead.Label)),
			}[source])
		}
		return all(checks...)(samples)
	}
}

// KEDA now and then starts a spare Job, so the API server is asked.
func (s *scene) slotsAreRight(samples lab.Samples) error {
	jobs, err := s.CountJobs(s.t.Context(), s.workload.Namespace)
	return errors.Join(err, samples.Expect(float64(jobs["unfinished"]), slots, "state", "running"))
}

// awaitWell waits until the exporters and Prometheus see the scene as it is.
func (s *scene) awaitWell() {
	s.t.Helper()
	s.within(patience, s.up("kubernetes", "keda", "sqs"))
	s.shifting = false
	s.awaitPrometheus(`keda_backlog_source_up`, len(supported))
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

// finishJob runs a Job that takes no message and succeeds.
func (s *scene) finishJob() {
	s.t.Helper()
	want := must(s.CountJobs(s.t.Context(), s.workload.Namespace))(s.t)["succeeded"] + 1
	s.succeeded++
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

// A fault is something that breaks, and what should come of it.
type fault struct {
	inject, heal func()
	// seen must come to hold within a few polls, and still hold once the alert has fired.
	seen check
	// advice, if set, is part of what the exporter must say meanwhile.
	advice string
	// meanwhile, if set, runs during the fault.
	meanwhile func()
	// alert has the labels of the one alert that must fire and resolve.
	alert labels
}

type labels = map[string]string

func (s *scene) survive(f fault) {
	s.t.Helper()
	began := time.Now()
	f.inject()
	s.within(noticeWithin, f.seen)
	s.t.Logf("seen after %s", time.Since(began).Round(time.Second))
	if f.advice != "" {
		s.expectAdvice(f.advice)
	}
	if f.meanwhile != nil {
		f.meanwhile()
	}
	s.awaitAlert("firing", f.alert)
	s.within(noticeWithin, f.seen)

	f.heal()
	s.awaitWell()
	s.awaitAlert("resolved", f.alert)
	s.expectAlerts(f.alert["alertname"])
}

// newAlerts returns the latest word on each alert for a cluster that has not been accounted for.
func (s *scene) newAlerts(cluster string) map[string]lab.Alert {
	found := map[string]lab.Alert{}
	for _, a := range monitoring.Alertmanager.Alerts() {
		if id := fmt.Sprint(a.Labels, a.StartsAt); a.Labels["cluster"] == cluster && !s.alerted[id] {
			found[id] = a
		}
	}
	return found
}

func (s *scene) awaitAlert(status string, want labels) {
	s.t.Helper()
	for _, o := range s.observers {
		s.until(func() error { return s.hasAlert(o.cluster, status, want) })
	}
}

func (s *scene) hasAlert(cluster, status string, want labels) error {
	found := s.newAlerts(cluster)
	for _, a := range found {
		with := maps.Clone(a.Labels)
		if maps.Copy(with, want); a.Status == status && maps.Equal(with, a.Labels) {
			return nil
		}
	}
	return fmt.Errorf("no %s alert has %v among %v", status, want, slices.Collect(maps.Keys(found)))
}

// expectAlerts fails the test unless, since it was last called, these alerts fired once each and no other did.
func (s *scene) expectAlerts(want ...string) {
	s.t.Helper()
	byCluster := map[string]map[string]lab.Alert{}
	for _, o := range s.observers {
		byCluster[o.cluster] = s.newAlerts(o.cluster)
	}
	for cluster, found := range byCluster {
		var names, texts []string
		for id, a := range found {
			s.alerted[id], names, texts = true, append(names, a.Labels["alertname"]), append(texts, a.Annotations["description"])
		}
		if slices.Sort(names); !slices.Equal(names, slices.Sorted(slices.Values(want))) {
			s.t.Errorf("%s had the alerts %v, want %v:\n%s", cluster, names, want, strings.Join(texts, "\n"))
		}
	}
}

// expectAdvice checks that the log, the API and the page all say what to do.
func (s *scene) expectAdvice(text string) {
	s.t.Helper()
	for _, o := range s.observers {
		s.until(func() error {
			for _, output := range []string{o.Log(), get(s.t, o.URL+"/api/v1/workloads"), get(s.t, o.URL+"/")} {
				if !strings.Contains(output, text) {
					return fmt.Errorf("%q is not in:\n%s", text, output)
				}
			}
			return nil
		})
	}
}

func get(t *testing.T, url string) string {
	t.Helper()
	return string(must(lab.Get(t.Context(), url))(t))
}

// forgive accounts for an alert that fires or not by how long a step happens to take. It may fire once.
func (s *scene) forgive(name string) {
	s.t.Helper()
	for _, o := range s.observers {
		s.until(func() error {
			active, err := monitoring.Prometheus.Query(s.t.Context(), fmt.Sprintf("ALERTS{cluster=%q}", o.cluster))
			return errors.Join(err, active.ExpectAbsent("ALERTS", "alertname", name))
		})
		seen := map[string]bool{}
		for id, a := range s.newAlerts(o.cluster) {
			if key := fmt.Sprint(a.Labels); a.Labels["alertname"] == name && !seen[key] {
				s.alerted[id], seen[key] = true, true
			}
		}
	}
}

func (s *scene) resetCounters() {
	s.succeeded = 0
	for _, o := range s.observers {
		o.counted = 0
	}
}
