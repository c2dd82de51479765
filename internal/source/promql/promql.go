// Package promql reads any broker through a Prometheus that has its metrics,
// by queries that the administrator wrote.
package promql

import (
	"cmp"
	"context"
	"encoding/json"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"keda-backlog-exporter/internal/config"
	"keda-backlog-exporter/internal/scaling"
	"keda-backlog-exporter/internal/source/poll"
	"keda-backlog-exporter/internal/workload"
)

// Settings is the promql section.
type Settings []RuleSettings

// RuleSettings says how to read the queues of some trigger types.
type RuleSettings struct {
	Name         string   `yaml:"name"`
	TriggerTypes []string `yaml:"trigger_types"`
	// Namespaces limits the rule, for when tenants have different brokers.
	Namespaces []string `yaml:"namespaces"`
	// QueueKey is the key in a trigger's metadata that names its queue.
	QueueKey      string `yaml:"queue_key"`
	Backlog       string `yaml:"backlog"`
	OldestAge     string `yaml:"oldest_age"`
	DeadLetters   string `yaml:"dead_letters"`
	poll.Endpoint `yaml:",inline"`
}

const (
	noteNoQueue      = "The queue's name or another value that its query needs cannot be seen. Name the queue in the " + workload.AnnotationQueue + " annotation."
	noteNoDeadLetter = "Dead letters are unseen. Name their queue in the " + workload.AnnotationDeadLetterQueue + " annotation."
)

var advice = map[workload.Reason]string{
	workload.StatusNoData:    "A query gave no value, or only a partial one. Check the queue's name and that Prometheus has the broker's metrics.",
	workload.StatusAmbiguous: "A query gave several series. Its template must aggregate them, with sum or max.",
	workload.StatusError:     "Prometheus refused a query. Check its template in the configuration file.",
}

type rule struct {
	RuleSettings
	server *poll.Server
	// A template that is not configured is nil.
	backlog, oldestAge, deadLetters *template
}

// Open implements poll.Settings.
func (s *Settings) Open(at config.Place, _ poll.Env) (poll.Source, error) {
	var rules reader
	names := poll.Names{}
	for i, settings := range *s {
		r, err := settings.open(at.At(i))
		if err := cmp.Or(names.Add(at.At(i), settings.Name), err); err != nil {
			return poll.Source{}, err
		}
		rules = append(rules, r)
	}
	return poll.Source{Name: "promql", Reader: rules, Advice: advice}, nil
}

func (s RuleSettings) open(at config.Place) (r *rule, err error) {
	if len(s.TriggerTypes) == 0 {
		return nil, at.At("trigger_types").Errorf("must list the types of trigger that the rule reads, such as [kafka]")
	}
	if s.Backlog+s.OldestAge+s.DeadLetters == "" {
		return nil, at.Errorf("needs at least one of backlog, oldest_age and dead_letters")
	}
	parse := func(key, query string, needs ...string) *template {
		if query == "" || err != nil {
			return nil
		}
		t, problem := parseTemplate(query)
		switch {
		case problem != nil:
			err = at.At(key).Errorf("%w", problem)
		case !slices.ContainsFunc(needs, t.uses):
			err = at.At(key).Errorf("must use ${%s}, or every queue would get the same value", needs[0])
		}
		return &t
	}
	r = &rule{
		RuleSettings: s,
		backlog:      parse("backlog", s.Backlog, placeholderQueue),
		oldestAge:    parse("oldest_age", s.OldestAge, placeholderQueue),
		deadLetters:  parse("dead_letters", s.DeadLetters, placeholderDeadLetter, placeholderQueue),
	}
	if err == nil {
		r.server, err = s.Connect(at)
	}
	return r, err
}

type reader []*rule

func (r reader) ruleFor(request *workload.QueueRequest) *rule {
	for _, rule := range r {
		if slices.Contains(rule.TriggerTypes, request.Trigger.Type) && (rule.Namespaces == nil || slices.Contains(rule.Namespaces, request.Namespace)) {
			return rule
		}
	}
	return nil
}

func (r reader) Claim(request *workload.QueueRequest) (string, bool) {
	if rule := r.ruleFor(request); rule != nil {
		return rule.Name, true
	}
	return "", false
}

func (r reader) Read(ctx context.Context, v *poll.Visit) {
	q := query{r.ruleFor(v.Request), v}
	if q.backlog != nil || q.oldestAge != nil {
		q.readQueue(ctx)
	}
	if q.deadLetters == nil {
		return
	}
	// Some brokers keep dead letters within the queue, under no name of their own.
	subject, suffix, note := placeholderQueue, ":dead-letters", noteNoQueue
	if q.deadLetters.uses(placeholderDeadLetter) {
		subject, suffix, note = placeholderDeadLetter, "", noteNoDeadLetter
	}
	if path, ok := q.path(subject, q.deadLetters); ok {
		v.AddDeadLetter(q.depth(ctx, path+suffix, q.deadLetters))
	} else {
		v.Note(note)
	}
}

// query is a rule at work on one request.
type query struct {
	*rule
	visit *poll.Visit
}

func (q query) readQueue(ctx context.Context) {
	path, ok := q.path(placeholderQueue, q.backlog, q.oldestAge)
	if !ok {
		q.visit.Note(noteNoQueue)
		return
	}
	queue := workload.Queue{Path: path, Status: workload.StatusOK}
	if q.backlog != nil {
		queue = q.depth(ctx, path, q.backlog)
	}
	if q.oldestAge != nil && queue.Status == workload.StatusOK {
		var err error
		if queue.OldestAgeSeconds, err = q.evaluate(ctx, path, q.oldestAge); err != nil && q.backlog == nil {
			queue = q.visit.Failed(path, err)
		}
	}
	q.visit.Report.Queues = []workload.Queue{queue}
	// Two triggers that each count a queue cannot both mean the annotated one.
	request := q.visit.Request
	q.visit.Report.Guessed = request.Trigger.Metadata[q.QueueKey] == "" && request.SharesQueue(q.QueueKey) && scaling.TraitsOf(request.Trigger).Meaning == scaling.Depth
}

func (q query) value(placeholder string) string {
	request := q.visit.Request
	switch placeholder {
	case placeholderQueue:
		return cmp.Or(request.Trigger.Metadata[q.QueueKey], request.Queue)
	case placeholderDeadLetter:
		return request.DeadLetterQueue
	case placeholderNamespace:
		return request.Namespace
	}
	return request.Trigger.Metadata[strings.TrimPrefix(placeholder, metadataPrefix)]
}

// path holds every value that goes into the templates, so that access rules see
// all that a tenant chose. It fails on a missing value, which would match other series.
func (q query) path(subject string, templates ...*template) (string, bool) {
	var seen, scope []string
	for _, t := range templates {
		for _, name := range cmp.Or(t, &template{}).placeholders {
			if !poll.PlainName(q.value(name)) {
				return "", false
			}
			if name != subject && !slices.Contains(seen, name) {
				seen, scope = append(seen, name), append(scope, strings.ReplaceAll(q.value(name), ",", "%2C"))
			}
		}
	}
	return poll.Path("promql:"+q.Name, cmp.Or(strings.Join(scope, ","), "-"), q.value(subject)), true
}

func (q query) depth(ctx context.Context, path string, t *template) workload.Queue {
	depth, err := q.evaluate(ctx, path, t)
	if err != nil {
		return q.visit.Failed(path, err)
	}
	return workload.Queue{Path: path, Status: workload.StatusOK, Depth: depth}
}

func (q query) evaluate(ctx context.Context, path string, t *template) (workload.Opt[float64], error) {
	if !q.visit.Allowed(path) {
		return workload.Opt[float64]{}, poll.Fail(workload.StatusRestricted)
	}
	text := t.fill(q.value)
	return poll.Call(ctx, q.visit, "Query", q.Name+" "+text, func(ctx context.Context) (workload.Opt[float64], error) {
		answer, err := poll.GetJSON[reply](ctx, q.server, "/api/v1/query", url.Values{"query": {text}})
		if poll.StatusOf(err) == workload.StatusNotFound {
			// It is the API that is missing, not the queue.
			err = poll.Fail(workload.StatusMalformed)
		}
		if err != nil {
			return workload.Opt[float64]{}, err
		}
		return answer.value()
	})
}

type reply struct {
	Status string
	// Warnings mark a partial answer, as when one store behind Thanos is down.
	Warnings []string
	Data     struct {
		ResultType string
		Result     json.RawMessage
	}
}

func (r reply) value() (none workload.Opt[float64], _ error) {
	var series []struct{ Value [2]any }
	result := r.Data.Result
	if r.Data.ResultType == "scalar" {
		result = slices.Concat([]byte(`[{"value":`), result, []byte(`}]`))
	}
	switch {
	case r.Status != "success" || json.Unmarshal(result, &series) != nil:
		return none, poll.Fail(workload.StatusMalformed)
	case len(series) == 0 || len(r.Warnings) > 0:
		return none, poll.Fail(workload.StatusNoData)
	case len(series) > 1:
		return none, poll.Fail(workload.StatusAmbiguous)
	}
	text, _ := series[0].Value[1].(string)
	number, err := strconv.ParseFloat(text, 64)
	if err != nil {
		return none, poll.Fail(workload.StatusMalformed)
	}
	if value := poll.Amount(number); value.Known {
		return value, nil
	}
	return none, poll.Fail(workload.StatusNoData)
}
