//go:build e2e

package lint

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/sqs"

	"keda-backlog-exporter/test/lab"
)

// live stages what only a cluster and its broker can tell, and expects the same
// findings from the command and from the metric.
func live(e *experiment) {
	ctx, namespace := e.Context(), e.workload.Namespace
	queue := func(name string, options lab.QueueOptions, retention string) *lab.SQSQueue {
		q, err := e.lab.SQS.CreateQueue(ctx, name, options)
		lab.Must(e.T, err)
		_, err = e.lab.SQS.Client.SetQueueAttributes(ctx, &sqs.SetQueueAttributesInput{QueueUrl: &q.URL, Attributes: map[string]string{"MessageRetentionPeriod": retention}})
		lab.Must(e.T, err)
		return q
	}
	const hour, week, fortnight = "3600", "604800", "1209600"
	lasting, brief := queue("lasting", lab.QueueOptions{}, fortnight), queue("brief", lab.QueueOptions{}, hour)
	sound := queue("sound", lab.QueueOptions{DeadLetter: lasting}, week)
	hasty := queue("hasty", lab.QueueOptions{DeadLetter: brief, Visibility: 30 * time.Second}, week)
	unauthorised := sound.Trigger(nil)
	unauthorised.AuthenticationRef = lab.Fields{"name": "missing"}

	for name, triggers := range map[string][]lab.Trigger{
		"sound":    {sound.Trigger(nil)},
		"hasty":    {hasty.Trigger(nil)},
		"endless":  {e.queue.Trigger(nil), brief.Trigger(nil)},
		"stranger": {unauthorised},
	} {
		w := e.workload
		w.Name, w.Triggers, w.Annotations = name, triggers, map[string]string{"keda-backlog/expected-duration": "2m"}
		lab.Must(e.T, e.lab.Deploy(ctx, w))
	}
	lab.Must(e.T, e.lab.Apply(ctx, namespace, `
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata: {name: aimless}
spec:
  scaleTargetRef: {name: missing}
  triggers: [{type: cron, metadata: {timezone: UTC, start: 0 6 * * *, end: 0 7 * * *, desiredReplicas: "1"}}]`))
	want := []string{
		"aimless missing_reference error",
		"endless no_dead_letter_queue warning",
		"hasty dead_letter_retention warning",
		"hasty visibility_too_short warning",
		"stranger missing_reference error",
	}
	compare := func(got []string) error {
		if slices.Sort(got); !slices.Equal(slices.Compact(got), want) {
			return fmt.Errorf("got:\n%s\nwant:\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
		}
		return nil
	}

	exporter, err := e.lab.StartExporter(ctx, lab.ExporterOptions{Args: []string{"--namespace=" + namespace}})
	lab.Must(e.T, err)
	lab.Eventually(e.T, patience, exporter.Check(ctx, func(samples lab.Samples) error {
		var got []string
		for _, sample := range samples.Select("keda_backlog_config_finding") {
			got = append(got, fmt.Sprintf("%s %s %s", sample.Metric["workload"], sample.Metric["check"], sample.Metric["severity"]))
		}
		return compare(got)
	}))

	for _, source := range []string{"--keda.metrics-url=" + e.lab.Operator.MetricsURL, "--exporter-url=" + exporter.URL} {
		found, code := e.lint("", "-n", namespace, source)
		var got []string
		for _, f := range found.Findings {
			got = append(got, fmt.Sprintf("%s %s %s", f.Name, f.Check, f.Severity))
		}
		lab.Must(e.T, compare(got))
		if code != 1 || found.Workloads != 5 || len(found.Notes) != 0 {
			e.Errorf("%s: got exit %d and %+v", source, code, found)
		}
	}
}

// learnedDeadline expects a short look to learn run times from the Jobs that are still there.
func learnedDeadline(e *experiment) {
	const messages = 25
	e.workload.Worker.Work, e.workload.JobSpec, e.workload.Max = 2*time.Second, nil, messages
	lab.Must(e.T, e.queue.Send(e.Context(), messages))
	lab.Must(e.T, e.lab.Deploy(e.Context(), e.workload))
	lab.Eventually(e.T, patience, e.queueHas(0, 0))
	e.awaitRunning(0)

	found, code := e.lint("", "-n", e.workload.Namespace)
	advice := regexp.MustCompile(`between (\d+) and \d+, which is 2 to 3 times the observed p99`)
	for _, f := range found.Findings {
		if match := advice.FindStringSubmatch(f.Fix); match != nil && code == 0 {
			if least, _ := strconv.Atoi(match[1]); least >= 4 {
				return
			}
		}
	}
	e.Errorf("want a deadline of at least twice the 2 s of work; got exit %d and %+v", code, found)
}
