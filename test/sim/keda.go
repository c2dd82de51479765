package sim

import (
	"fmt"
	"math"
	"slices"
	"time"

	"keda-backlog-exporter/internal/scaling"
	"keda-backlog-exporter/internal/workload"
)

const hpaInterval = 15 * time.Second

// KEDA is the operator and the HPA. Like the real one it keeps its last values
// through errors, and never says when it polled.
type KEDA struct {
	// Minor is the release, 2.Minor.
	Minor                              int
	Polling, Cooldown, ScaleDownWindow time.Duration
	// Stopped means that it no longer polls, while its metrics still answer.
	Stopped bool
	// MetricsOff is a stock install, and MetricsDown an endpoint that does not answer.
	MetricsOff, MetricsDown bool
	// AdapterDown leaves the HPA with no metrics.
	AdapterDown bool
	// ByCPU is the count that the HPA works out from a cpu trigger.
	ByCPU int
	// FailureThreshold is the failures that a fallback waits out.
	FailureThreshold int

	nextPoll  time.Duration
	series    workload.Scaler
	failures  int
	proposals []int
	hpa       workload.Autoscaler
	// traits is worked out at the first poll, since it is slow.
	traits []scaling.Traits
}

func (k *KEDA) version() string { return fmt.Sprintf("2.%d.0", k.Minor) }

// Restart empties the operator's metrics, and it polls again after a while.
func (k *KEDA) Restart(w *World) { k.series, k.nextPoll = workload.Scaler{}, w.elapsed+20*time.Second }

// latency is in whole milliseconds before 2.14, and then mostly the same from poll to poll.
func (w *World) latency() workload.Opt[float64] {
	if w.KEDA.Minor < 14 {
		return count(1 + w.Rand.IntN(4)/3)
	}
	return workload.Some(w.Rand.Float64() / 100)
}

func (w *World) runKEDA() {
	k := &w.KEDA
	if pause := w.Workload.Pause(); pause.Full {
		if k.Minor >= 17 {
			k.series.Triggers = nil
		}
		w.Cluster.replicas, k.nextPoll = pause.Replicas.Or(w.Cluster.replicas), w.elapsed
		return
	}
	if k.Stopped {
		return
	}
	if w.elapsed >= k.nextPoll {
		k.nextPoll, k.series.LoopLatency = w.elapsed+k.Polling, w.latency()
		if w.Workload.Kind.RunsJobs() {
			w.pollForJobs()
		} else {
			w.pollForReplicas()
		}
	}
	if !w.Workload.Kind.RunsJobs() && w.elapsed%hpaInterval == 0 {
		w.runHPA()
	}
}

// readTriggers is one poll of every trigger.
func (w *World) readTriggers() (readings []scaling.Reading, active, failed bool) {
	k, status := &w.KEDA, &w.Workload.Status
	k.series.Errors.Known, status.Polled, status.Failing = true, nil, nil
	for i, queue := range w.Queues {
		if i == len(k.traits) {
			k.traits = append(k.traits, scaling.TraitsOf(w.Workload.Spec.Triggers[i]))
		}
		traits := &k.traits[i]
		if queue.Skipped || traits.Meaning == scaling.Resource {
			continue
		}
		if k.Minor >= 19 {
			status.Polled = append(status.Polled, i)
		}
		metric := k.metric(i)
		metric.Latency = w.latency()
		value := queue.value(traits)
		if queue.Denied || queue.Deleted {
			failed = true
			k.series.Errors.Value++
			if !w.Workload.Kind.RunsJobs() {
				metric.Errors = workload.Some(metric.Errors.Value + 1)
			}
			if fallback := w.Workload.Spec.Object.FallbackReplicas; fallback.Known {
				status.Failing = append(status.Failing, i)
				if k.failures >= k.FailureThreshold {
					metric.Value = workload.Some(traits.Target.Value * float64(fallback.Value))
				}
			}
			continue
		}
		reading := scaling.Reading{Index: i, Value: value, Target: traits.Target.Or(1), Active: value > traits.Activation.Value}
		metric.Value, metric.Active, metric.Errors.Known = workload.Some(value), workload.Some(reading.Active), true
		readings = append(readings, reading)
	}
	if k.failures++; !failed {
		k.failures = 0
	}
	if modifiers := w.Workload.Spec.Object.Modifiers; modifiers.InUse && !failed {
		sum := scaling.Reading{Index: scaling.CompositeIndex, Target: scaling.ParseNumber(modifiers.Target).Value}
		for _, reading := range readings {
			sum.Value += reading.Value
		}
		sum.Active = sum.Value > scaling.ParseNumber(modifiers.ActivationTarget).Value
		readings, k.series.Composite = []scaling.Reading{sum}, workload.Some(sum.Value)
	}
	return readings, slices.ContainsFunc(readings, func(r scaling.Reading) bool { return r.Active }), failed
}

func (k *KEDA) metric(index int) *workload.ScalerMetric {
	at := slices.IndexFunc(k.series.Triggers, func(m workload.ScalerMetric) bool { return m.Index == index })
	if at < 0 {
		at = len(k.series.Triggers)
		k.series.Triggers = append(k.series.Triggers, workload.ScalerMetric{Index: index, Metric: fmt.Sprintf("s%d-queue", index)})
	}
	return &k.series.Triggers[at]
}

func (q *Queue) value(traits *scaling.Traits) float64 {
	value := q.Level + float64(len(q.waiting))
	if traits.CountsInFlight.Or(true) {
		value += float64(len(q.inFlight))
	}
	if traits.CountsDelayed {
		value += float64(q.Delayed)
	}
	if target := traits.Target.Value; q.Partitions > 0 && math.Floor(value/target) > float64(q.Partitions) {
		return float64(q.Partitions) * target
	}
	return value
}

func (w *World) writeStatus(active, failed bool) {
	status := &w.Workload.Status
	if failed {
		w.warn(string(w.Workload.Kind), w.Workload.Name, "KEDAScalerFailed")
	}
	// 2.15 calls any error of a ScaledJob partial, and never takes that back.
	stuck := w.KEDA.Minor == 15 && w.Workload.Kind.RunsJobs() && (failed || status.Ready.Status == "Unknown")
	status.Ready = workload.Condition{Status: "True", Reason: string(w.Workload.Kind) + "Ready"}
	status.Active = workload.Condition{Status: "False", Reason: "ScalerNotActive"}
	if active {
		status.Active = workload.Condition{Status: "True", Reason: "ScalerActive"}
	}
	switch {
	case !failed && !stuck, w.Workload.Spec.Object.FallbackReplicas.Known, w.Workload.Kind.RunsJobs() && w.KEDA.Minor < 15:
	case active, stuck:
		status.Ready = workload.Condition{Status: "Unknown", Reason: "PartialTriggerError"}
	default:
		status.Ready = workload.Condition{Status: "False", Reason: "TriggerError"}
	}
}

func (w *World) pollForJobs() {
	readings, active, failed := w.readTriggers()
	active = active || w.Workload.Spec.Min.Value > 0
	w.writeStatus(active, failed)
	if active {
		w.Workload.Status.LastActive = w.stamp()
		for range scaling.Jobs(&w.Workload.Spec, readings, w.jobState(), scaling.ParseVersion(w.KEDA.version())).Create {
			w.createJob()
		}
	}
	w.pruneJobs()
}

func (w *World) pollForReplicas() {
	_, active, failed := w.readTriggers()
	spec, status, pause, c := &w.Workload.Spec, &w.Workload.Status, w.Workload.Pause(), &w.Cluster
	if c.TargetMissing {
		status.Ready = workload.Condition{Status: "False", Reason: "ErrorGettingCurrentReplicas"}
		return
	}
	status.Fallback = workload.Condition{Status: "False"}
	if spec.Object.FallbackReplicas.Known && w.KEDA.failures > w.KEDA.FailureThreshold {
		status.Fallback.Status, active = "True", true
	}
	active = active || w.KEDA.ByCPU > 0 && len(w.Queues) == 1
	w.writeStatus(active, failed)
	switch {
	case active && c.replicas == 0 && (pause.ScaleOut || c.ScaleRefused):
	case active:
		c.replicas, status.LastActive = max(c.replicas, spec.Min.Value, 1), w.stamp()
	case failed:
	case spec.Min.Value > 0:
		c.replicas = max(c.replicas, spec.Min.Value)
	case !pause.ScaleIn && w.Now().Sub(status.LastActive) > w.Real(w.KEDA.Cooldown):
		c.replicas = 0
	}
}

func (w *World) runHPA() {
	k, c, spec := &w.KEDA, &w.Cluster, &w.Workload.Spec
	k.hpa = workload.Autoscaler{Owner: w.Workload.Key, Name: "keda-hpa-" + w.Workload.Name, Desired: c.replicas}
	if c.replicas == 0 || c.TargetMissing {
		k.proposals = nil
		return
	}
	if k.AdapterDown {
		k.hpa.Unable = "FailedGetExternalMetric"
		return
	}
	readings, _, failed := w.readTriggers()
	state := scaling.ReplicaState{Replicas: c.replicas, Ready: c.replicas, Forced: true, Pause: w.Workload.Pause(), Fallback: w.Workload.Status.Fallback.True()}
	if failed && !state.Fallback {
		k.hpa.Unable = "FailedGetExternalMetric"
		return
	}
	k.proposals = append(k.proposals, max(scaling.Replicas(spec, readings, state).Wanted, k.ByCPU))
	k.proposals = k.proposals[max(len(k.proposals)-1-int(k.ScaleDownWindow/hpaInterval), 0):]
	// The HPA scales out to the latest proposal, at a limited pace, and in to the highest recent one.
	k.hpa.Desired = min(max(k.proposals[len(k.proposals)-1], min(slices.Max(k.proposals), c.replicas)), max(2*c.replicas, c.replicas+4))
	if !c.ScaleRefused {
		c.replicas = k.hpa.Desired
	}
}
