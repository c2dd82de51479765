package report

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"

	"keda-backlog-exporter/internal/assess"
	"keda-backlog-exporter/internal/human"
	"keda-backlog-exporter/internal/workload"
)

// MaxQueryBytes bounds a query string.
const MaxQueryBytes = 8 << 10

// maxSearchWords bounds the work of one search.
const maxSearchWords = 16

// Query picks workloads. An empty field picks all.
type Query struct {
	Namespaces []string
	Kind       workload.Kind
	Name       string
	Selector   labels.Selector
	States     []State
	Verdicts   []assess.Reason
	// Search holds words that must each be part of the namespace, name, kind,
	// verdict, a label or a queue, in any case.
	Search string
}

// ParseQuery reads the parameters of the API and the page.
func ParseQuery(values url.Values) (Query, error) {
	var q Query
	for _, name := range slices.Sorted(maps.Keys(values)) {
		for _, value := range values[name] {
			if err := q.set(name, value); err != nil {
				return Query{}, err
			}
		}
	}
	return q, nil
}

func (q *Query) set(name, value string) (err error) {
	if value == "" {
		return nil
	}
	switch name {
	case "namespace":
		q.Namespaces = append(q.Namespaces, value)
	case "name":
		q.Name = value
	case "kind":
		q.Kind, err = ParseKind(value)
	case "selector":
		if q.Selector, err = labels.Parse(value); err != nil {
			err = fmt.Errorf("bad label selector: %w", err)
		}
	case "state":
		q.States = append(q.States, State(value))
		if !slices.Contains(States, State(value)) {
			err = fmt.Errorf("%q is not a state; use faulty, unknown or ok", value)
		}
	case "verdict":
		reason := assess.Reason(value)
		q.Verdicts = append(q.Verdicts, reason)
		if reason.Definition().Reason != reason {
			err = fmt.Errorf("%q is not a verdict, such as %s or %s", value, assess.SlotsStuck, assess.Healthy)
		}
	case "q":
		if q.Search = value; len(strings.Fields(value)) > maxSearchWords {
			err = fmt.Errorf("a search takes at most %d words", maxSearchWords)
		}
	default:
		err = fmt.Errorf("%q is not a parameter; use namespace, kind, name, selector, state, verdict or q", name)
	}
	return err
}

// Values is the inverse of ParseQuery.
func (q Query) Values() url.Values {
	values := url.Values{}
	add := func(name, value string) {
		if value != "" {
			values.Add(name, value)
		}
	}
	for _, namespace := range q.Namespaces {
		add("namespace", namespace)
	}
	for _, state := range q.States {
		add("state", string(state))
	}
	for _, verdict := range q.Verdicts {
		add("verdict", string(verdict))
	}
	if q.Selector != nil {
		add("selector", q.Selector.String())
	}
	add("kind", string(q.Kind))
	add("name", q.Name)
	add("q", q.Search)
	return values
}

// Apply returns the fleet with only the workloads that the query picks.
func (q Query) Apply(fleet *assess.Fleet) *assess.Fleet {
	picked := *fleet
	picked.Workloads = []*assess.Assessment{}
	search := strings.Fields(strings.ToLower(q.Search))
	for _, a := range fleet.Workloads {
		if q.picks(a) && mentions(a, search) {
			picked.Workloads = append(picked.Workloads, a)
		}
	}
	return &picked
}

func (q Query) picks(a *assess.Assessment) bool {
	return allows(q.Namespaces, a.Namespace) && allows(q.States, StateOf(a.Verdict.Class)) && allows(q.Verdicts, a.Verdict.Reason) &&
		(q.Kind == "" || q.Kind == a.Kind) && (q.Name == "" || q.Name == a.Name) &&
		(q.Selector == nil || q.Selector.Matches(labels.Set(a.Labels)))
}

func allows[T comparable](allowed []T, value T) bool {
	return len(allowed) == 0 || slices.Contains(allowed, value)
}

func mentions(a *assess.Assessment, search []string) bool {
	if len(search) == 0 {
		return true
	}
	fields := []string{a.String(), reference(a.Key), string(a.Verdict.Reason)}
	for name, value := range a.Labels {
		fields = append(fields, name+"="+value)
	}
	for _, queue := range slices.Concat(a.Queues, a.DeadLetterQueues) {
		fields = append(fields, queue.Path)
	}
	text := strings.ToLower(strings.Join(fields, " "))
	return !slices.ContainsFunc(search, func(word string) bool { return !strings.Contains(text, word) })
}

// WithoutHistory returns the fleet without its samples, which are most of its size.
func WithoutHistory(fleet *assess.Fleet) *assess.Fleet {
	brief := *fleet
	brief.Workloads = make([]*assess.Assessment, len(fleet.Workloads))
	for i, a := range fleet.Workloads {
		copied := *a
		copied.History = nil
		brief.Workloads[i] = &copied
	}
	return &brief
}

// ParseKind reads a kind in any of the forms that kubectl takes.
func ParseKind(text string) (workload.Kind, error) {
	name, _, _ := strings.Cut(strings.ToLower(text), ".")
	switch name {
	case "sj", "scaledjob", "scaledjobs":
		return workload.ScaledJob, nil
	case "so", "scaledobject", "scaledobjects":
		return workload.ScaledObject, nil
	case "containerappjob", "containerappjobs":
		return workload.ContainerAppJob, nil
	}
	return "", fmt.Errorf("%q is not a kind of workload; use scaledjob (sj), scaledobject (so) or containerappjob", text)
}

// ParseReference reads NAME, KIND/NAME, KIND and NAME as two arguments, or the
// NAMESPACE/NAME that reports and alerts write. A word that is a kind is taken for one.
func ParseReference(args []string) (key workload.Key, err error) {
	parts := strings.Split(strings.Join(args, "/"), "/")
	if len(parts) > 2 || slices.Contains(parts, "") {
		return key, fmt.Errorf("%q does not name one workload; give NAME or KIND/NAME, and the namespace with -n", strings.Join(args, " "))
	}
	key.Name = parts[len(parts)-1]
	if len(parts) == 1 {
		return key, nil
	}
	if key.Kind, err = ParseKind(parts[0]); err != nil && len(args) == 1 {
		key.Namespace, err = parts[0], nil
	}
	return key, err
}

// One returns the fleet with only the workload that the query names, or an error
// that says how to name it.
func (q Query) One(fleet *assess.Fleet) (*assess.Fleet, error) {
	picked := q.Apply(fleet)
	switch len(picked.Workloads) {
	case 1:
		return picked, nil
	case 0:
		return nil, q.notFound(fleet)
	}
	return nil, fmt.Errorf("%q names %d workloads; choose one:%s", q.Name, len(picked.Workloads), choices(picked.Workloads))
}

func (q Query) notFound(fleet *assess.Fleet) error {
	problem := fmt.Sprintf("no %s named %q %s", choose(q.Kind == "", "workload", string(q.Kind)), q.Name, q.Scope())
	if alike := lookalikes(q.Name, fleet.Workloads); len(alike) > 0 {
		return fmt.Errorf("%s; did you mean:%s", problem, choices(alike))
	}
	if !Incomplete(fleet, q.Namespaces) {
		return errors.New(problem + "." + cmp.Or(q.WiderScope(), " `status -A` lists all but those annotated "+workload.AnnotationIgnore+"."))
	}
	var troubles strings.Builder
	for _, source := range Sources(fleet) {
		if source.Trouble != "" {
			troubles.WriteString("\n  " + human.Printable(source.Name+": "+source.Trouble))
		}
	}
	return fmt.Errorf("%s, as far as can be seen:%s", problem, troubles.String())
}

// Scope says where the query looks, as in "in namespace shop".
func (q Query) Scope() string {
	scope := "in any namespace"
	if len(q.Namespaces) > 0 {
		scope = choose(len(q.Namespaces) == 1, "in namespace ", "in namespaces ") + list(q.Namespaces)
	}
	if q.Selector != nil && !q.Selector.Empty() {
		scope += " with labels " + q.Selector.String()
	}
	return human.Printable(scope)
}

// WiderScope is a sentence to add where nothing was found, if there are other namespaces to look in.
func (q Query) WiderScope() string {
	return choose(len(q.Namespaces) > 0, " Use -A for all namespaces.", "")
}

// lookalikes are the workloads of this name, else of nearly this name, else those whose Job or pod it may be.
func lookalikes(name string, workloads []*assess.Assessment) []*assess.Assessment {
	names := make([]string, len(workloads))
	for i, a := range workloads {
		names[i] = a.Name
	}
	near := human.Nearest(name, names)
	return slices.DeleteFunc(slices.Clone(workloads), func(a *assess.Assessment) bool {
		return a.Name != near && (near != "" || !strings.HasPrefix(name, a.Name+"-"))
	})
}

func choices(workloads []*assess.Assessment) string {
	const most = 10
	var out strings.Builder
	for _, a := range workloads[:min(len(workloads), most)] {
		out.WriteString("\n  " + human.Shell(reference(a.Key), "-n", a.Namespace))
	}
	if len(workloads) > most {
		fmt.Fprintf(&out, "\n  and %d more", len(workloads)-most)
	}
	return out.String()
}
