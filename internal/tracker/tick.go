package tracker

import (
	"cmp"
	"maps"
	"slices"
	"sort"
	"time"

	"keda-backlog-exporter/internal/assess"
	"keda-backlog-exporter/internal/scaling"
	"keda-backlog-exporter/internal/workload"
)

// Tick assesses every workload. It is called once a poll interval.
func (t *Tracker) Tick() *Snapshot { return t.assessAll(true) }

// Preview assesses without adding a sample to any history, for
// when an answer is wanted sooner than the next tick.
func (t *Tracker) Preview() *Snapshot { return t.assessAll(false) }

func (t *Tracker) assessAll(remember bool) *Snapshot {
	t.mu.Lock()
	defer t.mu.Unlock()
	now := t.now()
	t.noticeClockJump(now)
	env := t.env(now)
	snapshot := &Snapshot{
		Fleet: assess.Fleet{
			At: now, Started: t.started, WindowSeconds: t.settings.Window.Seconds(),
			KEDAVersion: t.lastScrape.version, KEDANamespace: t.lastScrape.namespace,
			Sources: []assess.Source{}, Workloads: make([]*assess.Assessment, 0, len(t.entries)),
		},
		Counters: make(map[workload.Key]*Counters, len(t.entries)), UnseenEnds: t.unseenEnds,
	}

	for key, e := range t.entries {
		e.closeJobs(env, now)
		e.countStartDelays()
		e.forgetOld(t.settings.Window, now)
		if e.empty() {
			delete(t.entries, key)
		}
		if !e.shown() || env.Sources[e.Workload.Platform].Status == workload.StatusStarting {
			continue
		}
		visible := env.Sees(e.Workload)
		if !visible {
			e.Watched = now
		}
		e.Events = t.events.about(&e.State)
		state := e.State
		if !remember {
			state.Memory = state.Memory.Scratch()
		}
		assessment, memory := assess.Assess(&state, env, now)
		if remember {
			e.Memory = memory
		}
		snapshot.Workloads = append(snapshot.Workloads, assessment)
		if visible && key.Kind.RunsJobs() {
			snapshot.Counters[key] = e.counters.publish()
		}
	}
	slices.SortFunc(snapshot.Workloads, assess.WorstFirst)
	for _, state := range env.Sources {
		snapshot.Sources = append(snapshot.Sources, state.Source)
	}
	slices.SortFunc(snapshot.Sources, func(a, b assess.Source) int { return cmp.Compare(a.Source, b.Source) })

	// A refusal is retried, and so reported, ever more rarely.
	t.events.forget(now.Add(-3 * t.settings.Window))
	horizon := now.Add(-t.settings.Window).Unix()
	maps.DeleteFunc(t.settled, func(_ string, gone int64) bool { return gone != 0 && gone < horizon })
	return snapshot
}

// noticeClockJump starts the windows afresh when time has run backwards or skipped
// one of them, as after a clock correction or a suspended process. Counters stay.
func (t *Tracker) noticeClockJump(now time.Time) {
	elapsed := now.Sub(cmp.Or(t.ticked, t.started))
	t.ticked = now
	if elapsed >= 0 && elapsed <= t.settings.Window {
		return
	}
	t.started = now
	for _, e := range t.entries {
		e.Memory, e.KEDA, e.Reports, e.Scalings, e.Watched = assess.Memory{}, assess.Evidence{}, nil, nil, now
	}
}

func (t *Tracker) env(now time.Time) *assess.Env {
	env := &assess.Env{
		Settings: t.settings, Started: t.started, Version: scaling.ParseVersion(t.lastScrape.version),
		Sources: map[string]assess.SourceState{}, DeadLetterUsers: map[string]int{},
	}
	for name, s := range t.sources {
		env.Sources[name] = t.stateOf(s, now)
	}
	env.ReportsActivity = env.Version != scaling.Version{} && !env.Version.Before(19)
	for _, e := range t.entries {
		if e.Workload == nil {
			continue
		}
		env.ReportsActivity = env.ReportsActivity || e.Workload.Kind == workload.ScaledJob && len(e.Workload.Status.Polled) > 0
		var paths []string
		for _, report := range e.Reports {
			for _, queue := range report.DeadLetters {
				paths = append(paths, queue.Path)
			}
		}
		slices.Sort(paths)
		for _, path := range slices.Compact(paths) {
			env.DeadLetterUsers[path]++
		}
	}
	return env
}

func (e *entry) forgetOld(window time.Duration, now time.Time) {
	old := sort.Search(len(e.Ends), func(i int) bool { return now.Sub(e.Ends[i].At) <= window })
	e.Ends = e.Ends[max(min(old, len(e.Ends)-assess.RecentEnds), 0):]
	e.Scalings = slices.DeleteFunc(e.Scalings, func(s assess.Scaling) bool { return now.Sub(s.At) > assess.ScalingWindows*window })
}
