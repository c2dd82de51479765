//go:build e2e

// Package lint shows on the real KEDA that what the checks predict comes true,
// and that the fixes they suggest cure it.
package lint

import (
	"encoding/json"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"keda-backlog-exporter/internal/lint/results"
	"keda-backlog-exporter/internal/manifest"
	"keda-backlog-exporter/test/lab"
)

const (
	patience = 60 * time.Second
	// severalPolls is long enough for KEDA to have acted, had it been going to.
	severalPolls = 4 * lab.PollingInterval
)

func TestLint(t *testing.T) {
	l := lab.New(t, lab.Options{Parts: lab.Cluster | lab.SQS})
	// They mostly wait for KEDA's polls, so all run at once whatever -parallel says.
	var group sync.WaitGroup
	for name, test := range map[string]func(*experiment){
		"duplicates-by-strategy": func(e *experiment) { duplicates(e, e.useStrategy("default")) },
		"duplicates-by-trigger":  func(e *experiment) { duplicates(e, e.countInFlight("false")) },
		"starves-by-strategy":    func(e *experiment) { starves(e, e.useStrategy("accurate")) },
		"starves-by-trigger":     func(e *experiment) { starves(e, e.countInFlight("true")) },
		"rollout":                rollout,
		"live":                   live,
		"learned-deadline":       learnedDeadline,
	} {
		group.Go(func() { t.Run(name, func(t *testing.T) { test(newExperiment(t, l, name)) }) })
	}
	group.Wait()
}

// An experiment is a sound ScaledJob, alone in a namespace, whose workers each
// hold one message for longer than the test runs.
type experiment struct {
	*testing.T
	lab      *lab.Lab
	queue    *lab.SQSQueue
	workload lab.Workload
}

func newExperiment(t *testing.T, l *lab.Lab, name string) *experiment {
	queue, err := l.SQS.CreateQueue(t.Context(), name, lab.QueueOptions{})
	lab.Must(t, err)
	return &experiment{T: t, lab: l, queue: queue, workload: lab.Workload{
		Namespace: name, Name: "worker", Max: 10,
		Worker:   lab.Worker{Mode: lab.Succeed, Queue: queue.Name, Work: time.Hour},
		Triggers: []lab.Trigger{queue.Trigger(map[string]string{"queueLength": "1"})},
		Spec:     lab.Fields{"rollout": lab.Fields{"strategy": "gradual"}},
		JobSpec:  lab.Fields{"activeDeadlineSeconds": 7200},
	}}
}

// A change is an edit to the workload, and how a finding's fix words it.
type change struct {
	advice string
	apply  func()
}

func (e *experiment) useStrategy(name string) change {
	return change{"strategy: " + name, func() { e.workload.Spec["scalingStrategy"] = lab.Fields{"strategy": name} }}
}

func (e *experiment) countInFlight(value string) change {
	return change{fmt.Sprintf("scaleOnInFlight: %q", value), func() { e.workload.Triggers[0].Metadata["scaleOnInFlight"] = value }}
}

// lint runs the built program.
func (e *experiment) lint(stdin string, args ...string) (found results.Results, exitCode int) {
	e.Helper()
	binary, err := lab.ExporterBinary()
	lab.Must(e.T, err)
	var stderr strings.Builder
	command := exec.CommandContext(e.Context(), binary, append([]string{"lint", "-o", "json"}, args...)...)
	command.Env, command.Stdin, command.Stderr = append(e.lab.Env(), "AWS_ACCESS_KEY_ID="+lab.ExporterAccessKey), strings.NewReader(stdin), &stderr
	out, err := command.Output()
	if json.Unmarshal(out, &found) != nil {
		e.Fatalf("lint %v: %v\n%s%s", args, err, out, &stderr)
	}
	return found, command.ProcessState.ExitCode()
}

// deploy applies the workload, and lints what kubectl then gets back.
func (e *experiment) deploy() (results.Results, int) {
	e.Helper()
	lab.Must(e.T, e.lab.Deploy(e.Context(), e.workload))
	list, err := e.lab.Kubectl(e.Context(), "get", "scaledjobs", "-n", e.workload.Namespace, "-o", "yaml")
	lab.Must(e.T, err)
	return e.lint(list, "--fail-on=warning", "-")
}

func (e *experiment) deployFlagged(check string, fix change) {
	e.Helper()
	found, code := e.deploy()
	if code != 1 || len(found.Findings) != 1 || found.Findings[0].Check != check || !strings.Contains(found.Findings[0].Fix, fix.advice) {
		e.Fatalf("want only %s, advising %s; got exit %d and %+v", check, fix.advice, code, found)
	}
}

func (e *experiment) deployFixed(fix change) {
	e.Helper()
	fix.apply()
	if found, code := e.deploy(); code != 0 || found.Workloads != 1 || len(found.Findings) != 0 {
		e.Fatalf("after the fix, got exit %d and %+v", code, found)
	}
}

func (e *experiment) queueHas(waiting, inFlight int) func() error {
	return func() error {
		gotWaiting, gotInFlight, err := e.queue.Depth(e.Context())
		if err == nil && (gotWaiting != waiting || gotInFlight != inFlight) {
			err = fmt.Errorf("%d waiting and %d in flight, want %d and %d", gotWaiting, gotInFlight, waiting, inFlight)
		}
		return err
	}
}

// jobs lists the names of the Jobs with any of the outcomes.
func (e *experiment) jobs(outcomes ...string) (names []string) {
	e.Helper()
	list, err := e.lab.Client.BatchV1().Jobs(e.workload.Namespace).List(e.Context(), metav1.ListOptions{})
	lab.Must(e.T, err)
	for _, job := range list.Items {
		if slices.Contains(outcomes, lab.JobOutcome(&job)) {
			names = append(names, job.Name)
		}
	}
	return names
}

// occupy sends messages, and waits until each is held by a Job.
func (e *experiment) occupy(messages int) {
	e.Helper()
	lab.Must(e.T, e.queue.Send(e.Context(), messages))
	lab.Eventually(e.T, patience, e.queueHas(0, messages))
}

// awaitRunning waits for any spare Jobs to exit.
func (e *experiment) awaitRunning(count int) {
	e.Helper()
	lab.Eventually(e.T, patience, func() error {
		if running := e.jobs("unfinished"); len(running) != count {
			return fmt.Errorf("%d Jobs run, want %d", len(running), count)
		}
		return nil
	})
}

// awaitPoll waits until KEDA has polled after the present moment.
func (e *experiment) awaitPoll() {
	e.Helper()
	now := time.Now()
	lab.Eventually(e.T, patience, func() error {
		object, err := e.lab.Dynamic.Resource(lab.ScaledJobs).Namespace(e.workload.Namespace).Get(e.Context(), e.workload.Name, metav1.GetOptions{})
		if err == nil && !manifest.Parse(object.Object).Status.LastActive.After(now) {
			err = errors.New("KEDA has not polled")
		}
		return err
	})
}
