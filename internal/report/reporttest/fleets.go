// Package reporttest builds fleets for the tests and benchmarks of their views.
package reporttest

import (
	"fmt"
	"slices"
	"time"

	"keda-backlog-exporter/internal/assess"
	"keda-backlog-exporter/internal/scaling"
	"keda-backlog-exporter/internal/workload"
)

// Now is when every fleet here was assessed.
var Now = time.Date(2026, 3, 14, 3, 0, 0, 0, time.UTC)

const (
	window = 10 * time.Minute
	poll   = 15 * time.Second
)

// Sizes are the numbers of workloads that the benchmarks use.
var Sizes = []int{10, 500, 5000}

// Fleet has been watched for an hour, and all of its sources are well.
func Fleet(workloads ...*assess.Assessment) *assess.Fleet {
	fleet := &assess.Fleet{
		At: Now, Started: Now.Add(-time.Hour), WindowSeconds: window.Seconds(), KEDAVersion: "2.20.2",
		Workloads: slices.SortedFunc(slices.Values(workloads), assess.WorstFirst),
	}
	for _, source := range []string{workload.SourceKubernetes, workload.SourceKEDA, "sqs"} {
		fleet.Sources = append(fleet.Sources, assess.Source{Health: workload.Health{Source: source, Status: workload.StatusOK}, LastSuccess: Now})
	}
	return fleet
}

// Large is a fleet that cycles through every verdict, in 25 namespaces.
func Large(size int) *assess.Fleet {
	workloads := make([]*assess.Assessment, size)
	for i := range workloads {
		workloads[i] = Job(fmt.Sprintf("team-%d", i%25), fmt.Sprintf("worker-%d", i), assess.Verdicts[i%len(assess.Verdicts)].Reason)
	}
	return Fleet(workloads...)
}

// Blind is a ScaledJob of which no reading is known.
func Blind(namespace, name string) *assess.Assessment {
	return &assess.Assessment{
		Key:      workload.Key{Namespace: namespace, Kind: workload.ScaledJob, Name: name},
		Verdict:  verdict(assess.Unknown),
		Triggers: []assess.Trigger{{Index: 1, Type: "aws-sqs-queue", State: assess.TriggerUnseen}},
		Queues:   []workload.Queue{{Path: "region/account/" + name, Status: workload.StatusDenied}},
		Unseen:   []string{"The queue cannot be read."},
		History:  []assess.Sample{{At: Now.Add(-poll)}, {At: Now}},
	}
}

// Job is a ScaledJob of which every reading is known.
func Job(namespace, name string, reason assess.Reason) *assess.Assessment {
	a := Blind(namespace, name)
	a.Verdict, a.Unseen, a.History = verdict(reason), nil, nil
	a.Labels, a.Generation, a.Limit = map[string]string{"team": namespace}, 8, workload.Some(20)
	a.Backlog = assess.Backlog{Messages: workload.Some(1204.0), Waiting: workload.Some(1202.0), InFlight: workload.Some(2.0), Source: "sqs"}
	a.Flow = assess.Flow{JobsPerSecond: workload.Some(0.05), Growth: workload.Some(0.2), NotDraining: true, ObjectiveSeconds: 3600}
	a.Slots = &assess.Slots{Running: 2, Oldest: &assess.Worker{Job: name + "-old", Pod: name + "-old-p", Since: Now.Add(-3 * time.Minute)}}
	a.Triggers = []assess.Trigger{{Type: "aws-sqs-queue", State: assess.TriggerOK, Value: a.Backlog.Messages}}
	a.Scaling = &scaling.Decision{Wanted: 20, LimitedBy: scaling.ByMaximum, Steps: []string{"default strategy: 20 wanted - 20 running = 0"}}
	a.Queues = []workload.Queue{{Path: "eu-west-1/1/" + name, Status: workload.StatusOK, Depth: a.Backlog.Messages, Waiting: a.Backlog.Waiting, InFlight: a.Backlog.InFlight}}
	a.DeadLetters = assess.DeadLetters{Messages: workload.Some(7.0), New: workload.Some(0.0), Routing: workload.RoutingDeadLetter}
	a.DeadLetterQueues = []workload.Queue{{Path: "eu-west-1/1/" + name + "-dlq", Status: workload.StatusOK, Depth: a.DeadLetters.Messages}}
	a.Jobs = &assess.Jobs{Succeeded: 30, Failed: 1, LastSuccess: Now.Add(-14 * time.Minute), P99Seconds: workload.Some(42.0)}
	for age := window - poll; age >= 0; age -= poll {
		a.History = append(a.History, assess.Sample{
			At: Now.Add(-age), Backlog: workload.Some(1204 - age.Seconds()/5), InFlight: a.Backlog.InFlight,
			DeadLetters: a.DeadLetters.Messages, JobsPerSecond: a.Flow.JobsPerSecond,
			Running: workload.Some[int32](2), Starting: workload.Some[int32](0), Stuck: workload.Some[int32](0),
		})
	}
	return a
}

// Object is a ScaledObject that scales a Deployment.
func Object(namespace, name string, reason assess.Reason) *assess.Assessment {
	a := Job(namespace, name, reason)
	a.Kind, a.Jobs, a.Flow.JobsPerSecond, a.Slots.Oldest.Job = workload.ScaledObject, nil, assess.Number{}, ""
	a.Target, a.Autoscaler = &workload.TargetRef{APIVersion: "apps/v1", Kind: "Deployment", Name: name}, "keda-hpa-"+name
	return a
}

// Stuck is a ScaledJob whose new image cannot be pulled, with every section filled in.
func Stuck(namespace, name string) *assess.Assessment {
	a := Job(namespace, name, assess.SlotsStuck)
	a.Verdict.Summary = "18 of 20 slots are stuck: image thumbs:v2.2 cannot be pulled."
	a.Verdict.Evidence, a.Verdict.AfterRollout = []string{"Nothing has finished for 14 min."}, true
	a.LastRollout = Now.Add(-15 * time.Minute)
	a.Slots.Stuck, a.Slots.StuckBy = 18, map[workload.StuckReason]int{workload.StuckImagePull: 18}
	for _, suffix := range []string{"-a", "-b"} {
		worker := assess.Worker{Job: name + suffix, Pod: name + suffix + "-p", Since: Now.Add(-13 * time.Minute)}
		a.Slots.Named = append(a.Slots.Named, assess.StuckSlot{Worker: worker, Reason: workload.StuckImagePull, Image: "thumbs:v2.2"})
	}
	a.Also = []assess.Cause{{Reason: assess.PoisonMessages, Summary: "3 new dead letters."}}
	a.Events = []workload.Event{{Kind: "Job", Name: name + "-c", Reason: "FailedCreate", Cause: "quota", Last: Now.Add(-2 * time.Minute)}}
	a.Findings = []workload.Finding{{Check: "no_deadline", Severity: workload.SeverityWarning, Message: "A hung Job holds its slot.", Fix: "Set activeDeadlineSeconds."}}
	a.Recovery = &assess.Recovery{From: assess.JobsFailing, Since: Now.Add(-9 * time.Minute), Summary: "12 Jobs have succeeded since."}
	a.Unseen = []string{"SQS does not tell the age of messages."}
	return a
}

// Quoting is a fleet with text in every field that can quote a tenant.
func Quoting(text string) *assess.Fleet {
	a := Stuck(text, text)
	a.Labels = map[string]string{text: text}
	a.Verdict.Summary, a.Verdict.Action, a.Verdict.Avoid, a.Verdict.Evidence = text, text, text, []string{text}
	a.Also[0].Summary, a.Slots.Named[0].Image, a.Recovery.Summary, a.Unseen = text, text, text, []string{text}
	a.Triggers[0].Type, a.Triggers[0].Name, a.Scaling.Steps = text, text, []string{text}
	a.Events[0].Reason, a.Findings[0].Message, a.Findings[0].Fix = text, text, text
	fleet := Fleet(a)
	fleet.KEDAVersion, fleet.Sources[0].Blind = text, []string{text}
	return fleet
}

func verdict(reason assess.Reason) assess.Verdict {
	d := reason.Definition()
	return assess.Verdict{Cause: assess.Cause{Reason: reason, Summary: d.Meaning}, Class: d.Class, Since: Now.Add(-12 * time.Minute), Action: d.Action, Avoid: d.Avoid}
}
