package containerapps

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"strings"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/arm"

	"keda-backlog-exporter/internal/manifest"
	"keda-backlog-exporter/internal/workload"
)

// tagPrefix stands for the annotations' prefix, since a tag's name cannot hold a slash.
const tagPrefix = "keda-backlog-"

// job is what is kept of a Microsoft.App/jobs resource. It is decoded loosely,
// so that one odd job does not spoil the list.
type job struct {
	// workload is nil unless events trigger the job.
	workload *workload.Workload
	group    string
	// digest changes with every rollout.
	digest [sha256.Size]byte
}

func (j *job) UnmarshalJSON(data []byte) error {
	var root manifest.Field
	if err := json.Unmarshal(data, &root.Value); err != nil {
		return err
	}
	configuration := root.At("properties", "configuration")
	id, err := arm.ParseResourceID(root.At("id").Text())
	if err == nil && id.ResourceGroupName != "" && strings.EqualFold(configuration.At("triggerType").Text(), "Event") {
		j.group, j.workload = strings.ToLower(id.ResourceGroupName), parseWorkload(id, root)
		// What was decoded can be encoded.
		spec, _ := json.Marshal([]any{configuration.Value, root.At("properties", "template").Value})
		j.digest = sha256.Sum256(spec)
	}
	return nil
}

// parseWorkload reads a job as the ScaledJob that Azure makes of it, under the same limits.
func parseWorkload(id *arm.ResourceID, root manifest.Field) *workload.Workload {
	configuration := root.At("properties", "configuration")
	scale := configuration.At("eventTriggerConfig", "scale")
	labels, annotations := map[string]any{}, map[string]any{}
	for tag, value := range root.At("tags").Map() {
		if name, ours := strings.CutPrefix(strings.ToLower(tag), tagPrefix); ours {
			// A queue's name is shown, and a URL pasted in its place can hold a password.
			annotations[workload.AnnotationPrefix+name] = manifest.WithoutCredentials(name, manifest.Field{Value: value}.Text())
		} else {
			labels[tag] = value
		}
	}
	w := manifest.Parse(map[string]any{
		"kind":     string(workload.ScaledJob),
		"metadata": map[string]any{"name": id.Name, "labels": labels, "annotations": annotations},
		"spec": map[string]any{
			"pollingInterval": scale.At("pollingInterval").Value,
			"minReplicaCount": scale.At("minExecutions").Value,
			"maxReplicaCount": scale.At("maxExecutions").Value,
			"triggers":        scale.At("rules").Value,
			// An update leaves running executions alone.
			"rollout": map[string]any{"strategy": "gradual"},
			"jobTargetRef": map[string]any{
				"activeDeadlineSeconds": configuration.At("replicaTimeout").Value,
				"backoffLimit":          configuration.At("replicaRetryLimit").Value,
				"parallelism":           configuration.At("eventTriggerConfig", "parallelism").Value,
			},
		},
	})
	created := root.At("systemData", "createdAt").Text()
	w.Kind, w.Platform, w.UID = workload.ContainerAppJob, sourceName, strings.ToLower(id.String())+"@"+created
	w.Created, w.Changed = parseTime(created), parseTime(root.At("systemData", "lastModifiedAt").Text())
	return w
}

// parseTime reads RFC 3339, whose zone Resource Manager leaves out of some UTC times.
func parseTime(text string) time.Time {
	at, err := time.Parse(time.RFC3339, text)
	if err != nil {
		at, _ = time.Parse("2006-01-02T15:04:05", text)
	}
	return at.UTC()
}

type execution struct {
	Name       string
	Properties struct{ Status, StartTime, EndTime string }
}

// record returns the execution as a Job, or false if nothing can be said of it.
func (e execution) record(owner *workload.Workload, now time.Time) (workload.Job, bool) {
	start := parseTime(e.Properties.StartTime)
	record := workload.Job{Owner: owner.Key, OwnerUID: owner.UID, UID: owner.UID + "/" + e.Name, Name: e.Name, Created: cmp.Or(start, now)}
	timeout := time.Duration(owner.Spec.Job.DeadlineSeconds.Value) * time.Second
	switch e.Properties.Status {
	case "Processing":
		return record, true
	case "Running":
		record.Started = record.Created
		return record, true
	case "Succeeded":
		record.Outcome = workload.Succeeded
	case "Stopped":
		record.Outcome = workload.Interrupted
	case "Failed":
		record.Outcome, record.Failure = workload.Failed, workload.FailureOther
	default:
		// Degraded, Unknown or newer: it holds a slot only while it could still be running.
		attempts := float64(owner.Spec.Job.BackoffLimit.Value + 1)
		return record, !start.IsZero() && now.Sub(start).Seconds() < attempts*timeout.Seconds()
	}
	// A running execution can have an end time, and a finished one can lack it.
	end := parseTime(e.Properties.EndTime)
	record.Started, record.Finished = start, end
	if record.Outcome == workload.Failed && timeout > 0 && !start.IsZero() && end.Sub(start) >= timeout {
		record.Failure = workload.FailureDeadline
	}
	return record, true
}
