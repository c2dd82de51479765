//go:build e2e

package rules

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"keda-backlog-exporter/docs/runbooks"
	"keda-backlog-exporter/test/lab"
)

// A step of a runbook is a block marked sh. One that the lab cannot run is marked text.
var stepPattern = regexp.MustCompile("(?s)```sh\n(.*?)```")

// onCall is a shell with the runbooks' variables set, on a lab with something to look at.
type onCall struct {
	*lab.Lab
	exporter           *lab.Exporter
	queue, deadLetters *lab.SQSQueue
	env                []string
	// ran holds the steps that have been run.
	ran map[string]bool
}

const runbookNamespace = "payments"

// newOnCall stages a ScaledJob whose Jobs never end, a ScaledObject of the same name with two revisions, and two dead letters.
func newOnCall(t *testing.T) *onCall {
	t.Helper()
	ctx := t.Context()
	c := &onCall{Lab: lab.New(t, lab.Options{Parts: lab.Cluster | lab.SQS}), ran: map[string]bool{}}
	var err error
	c.deadLetters, err = c.SQS.CreateQueue(ctx, "thumbnails-dlq", lab.QueueOptions{})
	lab.Must(t, err)
	c.queue, err = c.SQS.CreateQueue(ctx, "thumbnails", lab.QueueOptions{DeadLetter: c.deadLetters})
	lab.Must(t, errors.Join(err, c.deadLetters.SendBodies(ctx, `{"say": "it's $HOME"}`, "second"), c.queue.Send(ctx, 2)))

	w := lab.Workload{Namespace: runbookNamespace, Name: "thumbnails", Image: "worker:v1", Max: 4, Triggers: []lab.Trigger{c.queue.Trigger(nil)}}
	lab.Must(t, c.Deploy(ctx, w))
	w.Kind = "ScaledObject"
	for i, image := range []string{"worker:v1", "worker:v2"} {
		w.Image = image
		lab.Must(t, c.Deploy(ctx, w))
		c.await(t, fmt.Sprint(i+1), "deployment", `{.metadata.annotations.deployment\.kubernetes\.io/revision}`)
	}
	c.exporter, err = c.StartExporter(ctx, lab.ExporterOptions{})
	lab.Must(t, err)

	tools, err := lab.Conda("awscli=2.36.47", "jq=1.8.2", "curl=8.23.0").Dir(ctx)
	binary, binaryErr := lab.ExporterBinary()
	lab.Must(t, errors.Join(err, binaryErr))
	path := []string{filepath.Dir(binary), filepath.Dir(program(t, "kubectl")), filepath.Join(tools, "bin"), os.Getenv("PATH")}
	c.env = append(c.Env(), "PATH="+strings.Join(path, string(os.PathListSeparator)), "HOME="+t.TempDir(),
		"NS="+runbookNamespace, "KIND=ScaledJob", "NAME=thumbnails", "TARGET=deployment/thumbnails", "IMAGE=worker:v0", "MAX=3",
		"QUEUE="+c.queue.Name, "DLQ="+c.deadLetters.Name, "EXPORTER="+c.exporter.URL)
	return c
}

// await waits for a field of the object named thumbnails.
func (c *onCall) await(t *testing.T, want, kind, jsonPath string) {
	t.Helper()
	lab.Eventually(t, time.Minute, func() error {
		got, err := c.Kubectl(t.Context(), "-n", runbookNamespace, "get", kind, "thumbnails", "-o", "jsonpath="+jsonPath)
		if got != want {
			return errors.Join(fmt.Errorf("%s of the %s is %q, want %q", jsonPath, kind, got, want), err)
		}
		return nil
	})
}

// oldestWorker returns the names of a live Job and its pod.
func (c *onCall) oldestWorker(t *testing.T) (job, pod string) {
	t.Helper()
	lab.Eventually(t, time.Minute, func() error {
		pods, err := c.Client.CoreV1().Pods(runbookNamespace).List(t.Context(), metav1.ListOptions{LabelSelector: "job-name"})
		lab.Must(t, err)
		for _, p := range pods.Items {
			job, pod = p.Labels["job-name"], p.Name
			if j, err := c.Client.BatchV1().Jobs(runbookNamespace).Get(t.Context(), job, metav1.GetOptions{}); err == nil && j.DeletionTimestamp == nil {
				return nil
			}
		}
		return errors.New("no Job has a pod")
	})
	return job, pod
}

// shell runs a step. The exporter's exit codes 1 and 3 report a verdict.
func (c *onCall) shell(t *testing.T, step string) string {
	t.Helper()
	c.ran[step] = true
	const prelude = `keda-backlog-exporter() { command keda-backlog-exporter "$@" || [[ $? = [13] ]]; }`
	// Without the exit, a failure within a chain of && would go unnoticed.
	command := exec.CommandContext(t.Context(), "bash", "-eu", "-o", "pipefail", "-c", prelude+"\n"+step+"exit $?")
	command.Env = c.env
	if strings.Contains(step, "$JOB") || strings.Contains(step, "$POD") {
		job, pod := c.oldestWorker(t)
		command.Env = append(slices.Clone(c.env), "JOB="+job, "POD="+pod)
	}
	output, err := command.CombinedOutput()
	if err != nil {
		t.Errorf("%s%v\n%s", step, err, output)
	}
	return string(output)
}

func allSteps(t *testing.T) (steps []string) {
	t.Helper()
	pages, err := fs.Glob(runbooks.Pages, "*.md")
	lab.Must(t, err)
	for _, name := range pages {
		page, err := runbooks.Pages.ReadFile(name)
		lab.Must(t, err)
		if strings.Count(string(page), "```text") > strings.Count(string(page), "not run in the lab") {
			t.Errorf("%s does not say of each command that the lab skips that it was not run", name)
		}
		for _, match := range stepPattern.FindAllStringSubmatch(string(page), -1) {
			steps = append(steps, match[1])
		}
	}
	return steps
}

func TestTheRunbooksCommandsWork(t *testing.T) {
	c, steps := newOnCall(t), allSteps(t)
	do := func(having string) string {
		t.Helper()
		i := slices.IndexFunc(steps, func(step string) bool { return strings.Contains(step, having) })
		if i < 0 {
			t.Fatalf("no runbook has %q", having)
		}
		return c.shell(t, steps[i])
	}

	// Lowering parallelism spares the running Jobs.
	job, _ := c.oldestWorker(t)
	do("maxReplicaCount")
	c.await(t, "3", "scaledjob", "{.spec.maxReplicaCount}")
	lab.Consistently(t, 2*lab.PollingInterval, func() error {
		_, err := c.Client.BatchV1().Jobs(runbookNamespace).Get(t.Context(), job, metav1.GetOptions{})
		return err
	})

	do("rollout undo")
	c.await(t, "worker:v1", "deployment", "{.spec.template.spec.containers[0].image}")
	do("$IMAGE")
	c.await(t, "worker:v0", "scaledjob", "{.spec.jobTargetRef.template.spec.containers[0].image}")

	// While paused, a deleted Job is not replaced.
	do("paused=true")
	c.await(t, "True", "scaledjob", `{.status.conditions[?(@.type=="Paused")].status}`)
	lab.Sleep(t.Context(), lab.PollingInterval)
	_, err := c.Kubectl(t.Context(), "-n", runbookNamespace, "delete", "jobs", "--all", "--cascade=foreground")
	lab.Must(t, err)
	lab.Consistently(t, 2*lab.PollingInterval, func() error {
		if jobs, err := c.CountJobs(t.Context(), runbookNamespace); err != nil || jobs["unfinished"] > 0 {
			return errors.Join(fmt.Errorf("the Jobs are %v", jobs), err)
		}
		return nil
	})
	do("paused-")
	c.oldestWorker(t)

	// Looking leaves the dead letters in place, and the replay moves exactly one, unchanged.
	const body = `it's $HOME`
	if output := do("--visibility-timeout 0"); !strings.Contains(output, body) {
		t.Errorf("the dead letter was not shown:\n%s", output)
	}
	do("send-message")
	for queue, want := range map[*lab.SQSQueue]int{c.queue: 3, c.deadLetters: 1} {
		if waiting, inFlight, err := queue.Depth(t.Context()); err != nil || waiting != want || inFlight != 0 {
			t.Errorf("%s has %d waiting and %d in flight, want %d waiting (error: %v)", queue.Name, waiting, inFlight, want, err)
		}
	}
	if output := c.shell(t, "aws sqs receive-message --max-number-of-messages 10 --visibility-timeout 0 --queue-url "+c.queue.URL+"\n"); !strings.Contains(output, body) {
		t.Errorf("the replayed message is not in the queue:\n%s", output)
	}

	for _, step := range steps {
		if !c.ran[step] {
			c.shell(t, step)
		}
	}
}
