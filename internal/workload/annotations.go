package workload

import (
	"errors"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
)

// Our annotations, all optional.
const (
	AnnotationPrefix           = "keda-backlog/"
	AnnotationExpectedDuration = AnnotationPrefix + "expected-duration"
	AnnotationStartGrace       = AnnotationPrefix + "start-grace"
	AnnotationDrainObjective   = AnnotationPrefix + "drain-objective"
	AnnotationQueue            = AnnotationPrefix + "queue"
	AnnotationDeadLetterQueue  = AnnotationPrefix + "dead-letter-queue"
	AnnotationBacklogTriggers  = AnnotationPrefix + "backlog-triggers"
	AnnotationIgnore           = AnnotationPrefix + "ignore"
	AnnotationSkipChecks       = AnnotationPrefix + "skip-checks"
)

// AnnotationNames lists all of our annotations.
var AnnotationNames = []string{
	AnnotationExpectedDuration, AnnotationStartGrace, AnnotationDrainObjective, AnnotationQueue,
	AnnotationDeadLetterQueue, AnnotationBacklogTriggers, AnnotationIgnore, AnnotationSkipChecks,
}

// KEDAAnnotationPrefix starts the annotations that steer KEDA itself.
const KEDAAnnotationPrefix = "autoscaling.keda.sh/"

const maxQueueNameBytes = 512

// Options is what a workload's annotations ask for.
type Options struct {
	ExpectedDuration Opt[time.Duration]
	Unbounded        bool
	StartGrace       Opt[time.Duration]
	DrainObjective   time.Duration
	Queue            string
	DeadLetterQueue  string
	// BacklogTriggers holds the indexes of the query-style triggers that count items.
	BacklogTriggers []int
	Ignore          bool
	SkipChecks      []string
}

// BadAnnotation is an annotation that was set aside. Problem never quotes the value.
type BadAnnotation struct {
	Name    string
	Problem error
}

// ErrUnknownAnnotation marks a name under our prefix that means nothing to us.
var ErrUnknownAnnotation = errors.New("is not a known annotation")

// Options reads the annotations. A bad one is reported, and its default applies.
func (w *Workload) Options() (Options, []BadAnnotation) {
	options := Options{DrainObjective: time.Hour}
	var bad []BadAnnotation
	for _, name := range slices.Sorted(maps.Keys(w.Annotations)) {
		if !strings.HasPrefix(name, AnnotationPrefix) {
			continue
		}
		if err := options.set(name, strings.TrimSpace(w.Annotations[name]), w.Spec.Triggers); err != nil {
			bad = append(bad, BadAnnotation{Name: name, Problem: err})
		}
	}
	return options, bad
}

func (o *Options) set(name, value string, triggers []Trigger) (err error) {
	switch name {
	case AnnotationExpectedDuration:
		if o.Unbounded = strings.EqualFold(value, "unbounded"); !o.Unbounded {
			o.ExpectedDuration, err = positiveDuration(value)
		}
	case AnnotationStartGrace:
		o.StartGrace, err = positiveDuration(value)
	case AnnotationDrainObjective:
		var objective Opt[time.Duration]
		objective, err = positiveDuration(value)
		o.DrainObjective = objective.Or(o.DrainObjective)
	case AnnotationQueue:
		o.Queue, err = queueName(value)
	case AnnotationDeadLetterQueue:
		o.DeadLetterQueue, err = queueName(value)
	case AnnotationBacklogTriggers:
		o.BacklogTriggers, err = triggerIndexes(value, triggers)
	case AnnotationIgnore:
		if o.Ignore, err = strconv.ParseBool(value); err != nil {
			err = errors.New(`must be "true" or "false"`)
		}
	case AnnotationSkipChecks:
		o.SkipChecks = splitList(value)
	default:
		err = ErrUnknownAnnotation
	}
	return err
}

func positiveDuration(value string) (Opt[time.Duration], error) {
	duration, err := time.ParseDuration(value)
	if err != nil || duration <= 0 {
		return Opt[time.Duration]{}, errors.New("must be a positive duration with a unit of s, m or h, such as 90s or 1h30m")
	}
	return Some(duration), nil
}

func queueName(value string) (string, error) {
	if value == "" || len(value) > maxQueueNameBytes || strings.ContainsFunc(value, unicode.IsControl) {
		return "", errors.New("must name a queue in one line of at most 512 bytes")
	}
	return value, nil
}

// triggerIndexes takes a list of trigger indexes, names or types, or "all".
func triggerIndexes(value string, triggers []Trigger) ([]int, error) {
	problem := errors.New(`must list triggers of this workload by index, name or type, or be "all"`)
	listed := map[int]bool{}
	for _, item := range splitList(value) {
		known := false
		for i, trigger := range triggers {
			if item == "all" || item == strconv.Itoa(i) || item == trigger.Name || item == trigger.Type {
				listed[i], known = true, true
			}
		}
		if !known {
			return nil, problem
		}
	}
	if len(listed) == 0 {
		return nil, problem
	}
	return slices.Sorted(maps.Keys(listed)), nil
}

func splitList(value string) []string {
	return strings.FieldsFunc(value, func(r rune) bool { return r == ',' || unicode.IsSpace(r) })
}

// Pause is how a workload is held back on purpose.
type Pause struct {
	// Full means that KEDA does not poll at all.
	Full bool
	// Replicas is the count that a fully paused ScaledObject is held at, if any.
	Replicas          Opt[int]
	ScaleIn, ScaleOut bool
}

// Pause reads KEDA's pause annotations.
func (w *Workload) Pause() Pause {
	pause := Pause{Full: w.KEDAFlag("paused")}
	if w.Kind != ScaledObject {
		return pause
	}
	if value, set := w.Annotations[KEDAAnnotationPrefix+"paused-replicas"]; set {
		pause.Full = true
		if replicas, err := strconv.Atoi(value); err == nil {
			pause.Replicas = Some(replicas)
		}
	}
	pause.ScaleIn, pause.ScaleOut = w.KEDAFlag("paused-scale-in"), w.KEDAFlag("paused-scale-out")
	return pause
}

// KEDAFlag reads one of KEDA's boolean annotations as KEDA does: any value that
// does not parse as false turns it on.
func (w *Workload) KEDAFlag(name string) bool {
	value, set := w.Annotations[KEDAAnnotationPrefix+name]
	if !set {
		return false
	}
	on, err := strconv.ParseBool(value)
	return on || err != nil
}
