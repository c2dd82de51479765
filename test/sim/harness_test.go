package sim

import (
	"flag"
	"fmt"
	"runtime/debug"
	"slices"
	"strings"
	"testing"
	"time"

	"keda-backlog-exporter/internal/assess"
	"keda-backlog-exporter/internal/workload"
)

var (
	seeds     = flag.Uint64("seeds", 1, "how many seeds each scenario is run with")
	firstSeed = flag.Uint64("first-seed", 0, "the first of those seeds")
)

const (
	second = time.Second
	minute = time.Minute
	window = 10 * minute
	// definite and eventual are how soon the two sorts of fault must be named.
	definite = 3 * minute
	eventual = 12 * minute
	// labSpeedup gives a poll interval of one second.
	labSpeedup = 15
)

// The worlds are small and allocate much, so collecting less often saves time.
func init() { debug.SetGCPercent(800) }

// A view is one set of sources that the exporter has.
type view struct {
	name  string
	apply func(*World)
}

var (
	everything = view{"broker and KEDA", func(*World) {}}
	kedaOnly   = view{"KEDA's value only", func(w *World) {
		for _, queue := range w.Queues {
			queue.Unread = true
		}
	}}
	metricsOff  = view{"KEDA's metrics off", func(w *World) { w.KEDA.MetricsOff = true }}
	oldKEDA     = view{"KEDA 2.13", func(w *World) { w.KEDA.Minor = 13 }}
	guessed     = view{"a guessed queue", func(w *World) { w.Queue().Guessed = true }}
	acksCounted = view{"a broker that counts acknowledgements", func(w *World) { w.Queue().CountsAcks = true }}

	allViews    = []view{everything, kedaOnly, metricsOff, oldKEDA, guessed}
	brokerViews = []view{everything, metricsOff, oldKEDA}
	kedaViews   = []view{everything, oldKEDA}
	oneView     = []view{everything}
)

// inEveryWorld runs a test under each view, at default timings and, for the first two, in lab time.
func inEveryWorld(t *testing.T, views []view, labTime bool, given func(*World), test func(*testing.T, *World)) {
	if views == nil {
		views = allViews
	}
	for i, v := range views {
		run := func(seed uint64, speedup int) {
			t.Run(fmt.Sprintf("%s/seed %d x%d", v.name, seed, speedup), func(t *testing.T) {
				w := New(seed, speedup)
				w.Annotate(workload.AnnotationDrainObjective, time.Hour)
				given(w)
				v.apply(w)
				test(t, w)
			})
		}
		for seed := *firstSeed; seed < *firstSeed+*seeds; seed++ {
			run(seed, 1)
		}
		if labTime && i < 2 {
			run(*firstSeed+*seeds, labSpeedup)
		}
	}
}

// A log is the assessments of one stretch of time.
type log struct {
	t       *testing.T
	entries []entry
}

type entry struct {
	after time.Duration
	*assess.Assessment
}

// watch runs the world, and checks at each tick what must always hold.
func watch(t *testing.T, w *World, d time.Duration) log {
	t.Helper()
	l, began := log{t: t}, w.Elapsed()
	w.Run(d, func(a *assess.Assessment) {
		l.entries = append(l.entries, entry{w.Elapsed() - began, a})
		if a.Slots != nil && a.Kind.RunsJobs() && a.Slots.Total() != w.Unfinished() {
			l.fail("the slots sum to %d, and %d Jobs are unfinished", a.Slots.Total(), w.Unfinished())
		}
		if v := a.Verdict; v.Action == "" || !strings.HasSuffix(v.Summary, ".") || strings.Contains(v.Summary+strings.Join(v.Evidence, ""), "%!") {
			l.fail("the verdict is badly worded: %+v", v)
		}
	})
	return l
}

func (l log) fail(format string, args ...any) {
	l.t.Helper()
	var story strings.Builder
	for i, e := range l.entries {
		if i == 0 || e.Verdict.Reason != l.entries[i-1].Verdict.Reason {
			fmt.Fprintf(&story, "\n  %s %s: %s", e.after, e.Verdict.Reason, e.Verdict.Summary)
		}
	}
	l.t.Fatalf("%s%s", fmt.Sprintf(format, args...), story.String())
}

func (l log) last() *assess.Assessment { return l.entries[len(l.entries)-1].Assessment }

// from drops what came before a time.
func (l log) from(after time.Duration) log {
	l.entries = l.entries[slices.IndexFunc(l.entries, func(e entry) bool { return e.after >= after }):]
	return l
}

func (l log) always(what string, holds func(*assess.Assessment) bool) {
	l.t.Helper()
	for _, e := range l.entries {
		if !holds(e.Assessment) {
			l.fail("at %s, want %s", e.after, what)
		}
	}
}

// settlesOn checks that a verdict comes in time and then stays, and that no other fault is named on the way.
func (l log) settlesOn(want assess.Reason, within time.Duration, onTheWay ...assess.Reason) {
	l.t.Helper()
	first := slices.IndexFunc(l.entries, func(e entry) bool { return e.Verdict.Reason == want })
	if first < 0 || l.entries[first].after > within {
		l.fail("want %s within %s", want, within)
	}
	for i, e := range l.entries {
		if got := e.Verdict.Reason; got != want && (i > first || e.Verdict.Class.Faulty() && !slices.Contains(onTheWay, got)) {
			l.fail("at %s, want %s and no other fault", e.after, want)
		}
	}
}

func quiet(a *assess.Assessment) bool {
	return !a.Verdict.Class.Faulty() && (a.Slots == nil || a.Slots.Stuck == 0)
}

func well(a *assess.Assessment) bool {
	return quiet(a) && (a.Verdict.Reason == assess.Healthy || a.Verdict.Reason == assess.Idle)
}

// The steps that scenarios are made of.

type action = func(*World)

func all(actions ...action) action {
	return func(w *World) {
		for _, do := range actions {
			do(w)
		}
	}
}

func sqs(metadata ...string) action {
	return func(w *World) { w.AddTrigger("aws-sqs-queue", append([]string{"queueLength", "1"}, metadata...)...) }
}

func redis(metadata ...string) action {
	return func(w *World) { w.AddTrigger("redis", append([]string{"listLength", "1"}, metadata...)...) }
}

func kafka(w *World) { w.AddTrigger("kafka", "lagThreshold", "50").Partitions = 12 }

func external(w *World) { w.AddTrigger("external", "scalerAddress", "scaler:9090") }

var (
	inFlightUncounted = sqs("scaleOnInFlight", "false")
	deployment        = (*World).Deployment
	containerApp      = (*World).ContainerAppJob
	hangAll           = (*World).HangAll
)

func limit(slots int) action { return func(w *World) { w.Workload.Spec.Max = workload.Some(slots) } }

func minimum(slots int) action { return func(w *World) { w.Workload.Spec.Min = workload.Some(slots) } }

func strategy(name string) action { return func(w *World) { w.Workload.Spec.Job.Strategy = name } }

func polling(d time.Duration) action { return func(w *World) { w.KEDA.Polling = d } }

func work(d time.Duration) action { return func(w *World) { w.Worker.Work = Fixed(d) } }

func steady(perMinute float64) action { return func(w *World) { w.Queue().PerMinute = perMinute } }

func poisson(perMinute float64) action {
	return func(w *World) { w.Queue().PerMinute, w.Queue().Poisson = perMinute, true }
}

func send(count int, kind Message) action { return func(w *World) { w.Queue().Send(count, kind) } }

func visibility(d time.Duration) action { return func(w *World) { w.Queue().Visibility = d } }

func wait(d time.Duration) action { return func(w *World) { w.Run(d, nil) } }

func annotate(name, value string) action {
	return func(w *World) { w.Workload.Annotations[name] = value }
}

func expectedDuration(d time.Duration) action {
	return func(w *World) { w.Annotate(workload.AnnotationExpectedDuration, d) }
}

func rollOut(change func(*Worker)) action {
	return func(w *World) {
		worker := w.Worker
		change(&worker)
		w.RollOut(worker)
	}
}

func blocked(reason workload.StuckReason) func(*Worker) {
	return func(worker *Worker) { worker.Blocked, worker.StartsAfter = reason, Never }
}

func workers(change func(*Worker)) action { return func(w *World) { change(&w.Worker) } }

func drainers(w *World) { w.Worker.Rounds = 1 << 30 }

func deadLetterQueue(w *World) { w.Queue().MaxReceives = 3 }

func noHistory(w *World) {
	w.Workload.Spec.Job.SuccessHistory, w.Workload.Spec.Job.FailureHistory = workload.Some(0), workload.Some(0)
}

func sumOfTriggers(activation string) action {
	return func(w *World) {
		w.Workload.Spec.Object.Modifiers = workload.Modifiers{InUse: true, Target: "2", ActivationTarget: activation}
	}
}
