package lint

import (
	"math"
	"slices"
	"strconv"

	"keda-backlog-exporter/internal/scaling"
	"keda-backlog-exporter/internal/workload"
)

const (
	// certain is for what follows from the spec alone. Only it fails a build by default.
	certain = workload.SeverityError
	// likely is for what harms ordinary workers, but may be meant.
	likely = workload.SeverityWarning
	// remark is for what depends on things that the check cannot see.
	remark = workload.SeverityInfo
)

// subject is one workload under the checks, with what they share worked out once.
type subject struct {
	*workload.Workload
	live           Live
	options        workload.Options
	badAnnotations []workload.BadAnnotation
	triggers       []trigger

	check    string
	findings []workload.Finding
}

type trigger struct {
	*workload.Trigger
	scaling.Traits
	index int
}

func newSubject(w *workload.Workload, live Live) *subject {
	if w.Kind == workload.ContainerAppJob {
		// KEDA's CRDs do not bind it: it has no pod template, and its metadata takes numbers.
		unbound := *w
		unbound.Spec.Partial, unbound.Spec.Mistyped = false, nil
		w = &unbound
	}
	s := &subject{Workload: w, live: live, triggers: make([]trigger, len(w.Spec.Triggers))}
	s.options, s.badAnnotations = w.Options()
	for i := range s.triggers {
		t := trigger{Trigger: &w.Spec.Triggers[i], Traits: scaling.TraitsOf(w.Spec.Triggers[i]), index: i}
		if t.Meaning == scaling.Query && slices.Contains(s.options.BacklogTriggers, i) {
			t.Meaning = scaling.Depth
		}
		s.triggers[i] = t
	}
	return s
}

func (s *subject) report(severity workload.Severity, path []string, message, fix string) {
	s.findings = append(s.findings, workload.Finding{Check: s.check, Severity: severity, Path: path, Message: message, Fix: fix})
}

// mistyped reports whether a field reads as unset only because of its type,
// which bad_value reports.
func (s *subject) mistyped(path []string) bool {
	return slices.ContainsFunc(s.Spec.Mistyped, func(field workload.Mistyped) bool {
		return len(field.Path) <= len(path) && slices.Equal(field.Path, path[:len(field.Path)])
	})
}

// restsAtZero reports whether no worker runs while the triggers are inactive.
func (s *subject) restsAtZero() bool {
	if s.Kind == workload.ScaledObject && s.KEDAFlag("force-activation") {
		return false
	}
	return s.Spec.Object.IdleReplicas.Or(s.Spec.Min.Value) == 0 && !s.mistyped(specPath("minReplicaCount"))
}

func (s *subject) anyTrigger(test func(*trigger) bool) bool {
	return slices.ContainsFunc(s.triggers, func(t trigger) bool { return test(&t) })
}

// runTime is the longest normal run in seconds, and how that is known.
func (s *subject) runTime() (seconds float64, source string) {
	switch {
	case s.options.Unbounded:
	case s.options.ExpectedDuration.Known && s.options.ExpectedDuration.Value.Seconds() >= s.live.P99Seconds.Value:
		return s.options.ExpectedDuration.Value.Seconds(), "the expected duration"
	case s.live.P99Seconds.Known:
		return s.live.P99Seconds.Value, "the observed p99 run time"
	}
	return 0, ""
}

// slot is what one slot of the workload is called.
func (s *subject) slot() string {
	if s.Kind.RunsJobs() {
		return "Job"
	}
	return "replica"
}

func wholeSeconds(seconds float64) int { return int(min(math.Ceil(seconds), math.MaxInt32)) }

func (t *trigger) String() string { return "trigger " + strconv.Itoa(t.index) + " (" + t.Type + ")" }

// readsOutside reports whether the trigger asks another system, which can fail or fall quiet.
func (t *trigger) readsOutside() bool { return t.Meaning != scaling.Resource && t.Type != "cron" }

func (t *trigger) path(keys ...string) []string { return triggerPath(t.index, keys...) }

func triggerPath(index int, keys ...string) []string {
	return append([]string{"spec", "triggers", strconv.Itoa(index)}, keys...)
}

func specPath(keys ...string) []string { return append([]string{"spec"}, keys...) }
