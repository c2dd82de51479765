package sim

import (
	"maps"
	"slices"
	"strconv"
	"time"

	"keda-backlog-exporter/internal/assess"
	"keda-backlog-exporter/internal/tracker"
	"keda-backlog-exporter/internal/workload"
)

// exporter stands in for the sources.
type exporter struct {
	tracker      *tracker.Tracker
	pollInterval time.Duration
	started      time.Duration
	// watching is whether the platform's changes arrive, and told holds the Jobs and pods that have.
	watching, listed bool
	told             map[string]workload.Input
	toldTarget       workload.Target
	toldStatus       workload.Status
}

// StartExporter starts a new exporter, which knows nothing of the past.
func (w *World) StartExporter() { w.startExporter(assess.Defaults.PollInterval) }

func (w *World) startExporter(pollInterval time.Duration) {
	settings := assess.Settings{PollInterval: w.Real(pollInterval), Window: w.Real(assess.Defaults.Window), StartGrace: w.Real(assess.Defaults.StartGrace)}
	w.exporter = exporter{tracker: tracker.New(settings, w.Now), pollInterval: pollInterval, started: w.elapsed, told: map[string]workload.Input{}}
}

// Look is what status and explain conclude in this long. Any running exporter goes on afterwards with a gap.
func (w *World) Look(d time.Duration) *assess.Assessment {
	running := w.exporter
	defer func() { w.exporter, w.watching = running, false }()
	w.startExporter(2 * time.Second)
	w.Run(d, nil)
	return w.assessmentIn(w.tracker.Preview())
}

func (w *World) onKubernetes() bool { return w.Workload.Platform == workload.SourceKubernetes }

// observe returns a snapshot when a tick is due.
func (w *World) observe() *tracker.Snapshot {
	if w.tracker == nil {
		return nil
	}
	if w.PlatformDown {
		w.watching = false
	} else if !w.watching {
		w.list()
	}
	due := (w.elapsed-w.started-step)%w.pollInterval == 0
	if status := w.Workload.Status; due || status.LastActive != w.toldStatus.LastActive || status.Active != w.toldStatus.Active || status.Ready != w.toldStatus.Ready {
		w.tellWorkload()
	}
	w.tellTarget(due)
	if !due {
		return nil
	}
	w.health(w.Workload.Platform, w.PlatformDown)
	w.scrape()
	w.readQueues()
	if !w.listed {
		w.tracker.Tick()
		return nil
	}
	return w.tracker.Tick()
}

func (w *World) list() {
	change, before := workload.Existing, w.told
	if w.listed {
		change = workload.Seen
	}
	w.watching, w.listed, w.told = true, true, map[string]workload.Input{}
	w.tellWorkload()
	for _, j := range slices.Concat(w.Cluster.finished, w.Cluster.jobs) {
		w.tellJob(j, change)
		if j.pod != nil {
			w.tellPod(j.pod, change)
		}
	}
	for _, p := range w.Cluster.pods {
		w.tellPod(p, change)
	}
	for _, uid := range slices.Sorted(maps.Keys(before)) {
		if _, kept := w.told[uid]; !kept {
			input := before[uid]
			input.Change = workload.Vanished
			w.tracker.Apply(input)
		}
	}
	w.tellTarget(true)
}

func (w *World) tell(uid string, input workload.Input) {
	if !w.watching {
		return
	}
	if input.Change.Gone() {
		delete(w.told, uid)
	} else if uid != "" {
		w.told[uid] = input
	}
	w.tracker.Apply(input)
}

func (w *World) tellJob(j *job, change workload.Change) {
	w.tell(j.UID, workload.Input{Change: change, Job: new(j.Job)})
}

func (w *World) tellPod(p *pod, change workload.Change) {
	if w.onKubernetes() {
		w.tell(p.UID, workload.Input{Change: change, Pod: new(p.Pod)})
	}
}

func (w *World) warn(kind, name, reason string) {
	w.tell("", workload.Input{Event: &workload.Event{Namespace: w.Workload.Namespace, Kind: kind, Name: name, Reason: reason, Cause: "quota", Last: w.stamp()}})
}

func (w *World) tellWorkload() {
	record := w.Workload
	record.Annotations, w.toldStatus = maps.Clone(record.Annotations), record.Status
	record.Spec.PollingSeconds = workload.Some(int(w.Real(w.KEDA.Polling).Seconds()))
	record.Spec.Object.CooldownSeconds = workload.Some(int(w.Real(w.KEDA.Cooldown).Seconds()))
	if !w.onKubernetes() {
		record.Status = workload.Status{}
	}
	w.tell("", workload.Input{Workload: &record})
	if w.SharesDeadLetters {
		neighbour := record
		neighbour.Name = "neighbour"
		w.tell("", workload.Input{Workload: &neighbour})
	}
}

func (w *World) tellTarget(always bool) {
	if w.Workload.Kind.RunsJobs() {
		return
	}
	target := workload.Target{Owner: w.Workload.Key, Missing: true}
	if c := &w.Cluster; !c.TargetMissing {
		target = workload.Target{Owner: w.Workload.Key, Replicas: workload.Some(c.replicas), Revision: strconv.Itoa(c.revision)}
	}
	if always || target != w.toldTarget {
		w.toldTarget = target
		w.tell("", workload.Input{Target: &target})
		if w.KEDA.hpa.Name != "" {
			w.tell("", workload.Input{Autoscaler: new(w.KEDA.hpa)})
		}
	}
}

func (w *World) health(source string, down bool) {
	health := &workload.Health{Source: source, Status: workload.StatusOK}
	if down {
		health.Status, health.Advice = workload.StatusUnreachable, "Mend "+source+"."
	}
	w.tracker.Apply(workload.Input{Health: health})
}

func (w *World) scrape() {
	if !w.onKubernetes() {
		return
	}
	down := w.KEDA.MetricsOff || w.KEDA.MetricsDown
	if w.health(workload.SourceKEDA, down); down {
		return
	}
	series := w.KEDA.series
	series.Key, series.Triggers = w.Workload.Key, slices.Clone(series.Triggers)
	w.tracker.Apply(workload.Input{Scrape: &workload.Scrape{Version: w.KEDA.version(), Workloads: []workload.Scaler{series}}})
}

func (w *World) readQueues() {
	for i, queue := range w.Queues {
		if queue.Unread {
			continue
		}
		w.health("sqs", w.BrokerDown)
		w.tracker.Apply(workload.Input{Queues: queue.report(w, i)})
		if w.SharesDeadLetters {
			report := queue.report(w, i)
			report.Name = "neighbour"
			w.tracker.Apply(workload.Input{Queues: report})
		}
	}
}
