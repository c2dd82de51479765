// Package rabbitmq reads queues through the management API, and follows their
// dead-letter exchanges to the queues behind them.
package rabbitmq

import (
	"cmp"
	"context"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"keda-backlog-exporter/internal/config"
	"keda-backlog-exporter/internal/source/poll"
	"keda-backlog-exporter/internal/workload"
)

// Settings is the rabbitmq section.
type Settings []BrokerSettings

// BrokerSettings is one cluster's management API.
type BrokerSettings struct {
	// Name starts the paths of the broker's queues. It defaults to the URL's host.
	Name string `yaml:"name"`
	// Hosts lists further names by which triggers know the broker.
	Hosts         []string `yaml:"hosts"`
	poll.Endpoint `yaml:",inline"`
}

const (
	noteUnconfigured = "Dead letters are unseen. List the broker's management API under rabbitmq in the exporter's configuration file."
	noteUnlisted     = "The trigger's host is not a listed broker, so it is not read. Add it to the configuration file, as a broker or under a broker's hosts."
	noteUnnamed      = "The trigger's queue name, vhost or host cannot be read."
	remedy           = " Put broker/vhost/name in the " + workload.AnnotationQueue + " annotation."
	noteGuessed      = "The trigger's host or vhost cannot be seen, so the queue was matched by name." + remedy
	noteAmbiguous    = "The trigger's host or vhost cannot be seen, and several vhosts or brokers have a queue of this name." + remedy
	noteTooMany      = "The pattern matches more than 100 queues, which is the most that are read."
	noteNoCounts     = "RabbitMQ gives no counts for a queue: it is new, down or a stream."
	noteDenied       = "RabbitMQ refused the exporter. Its user needs the monitoring tag, and in each vhost the empty permissions ^$ ^$ ^$."
)

var notes = map[workload.Reason]string{workload.StatusDenied: noteDenied, workload.StatusAmbiguous: noteAmbiguous}

// Open implements poll.Settings.
func (s *Settings) Open(at config.Place, env poll.Env) (poll.Source, error) {
	var brokers reader
	names := poll.Names{}
	// The broker samples every 5 s, and keeps a minute of samples whatever its settings.
	rateSpan := min(max(env.Window/10, 10*time.Second), time.Minute).Truncate(5 * time.Second)
	for i, settings := range *s {
		server, err := settings.Connect(at.At(i))
		if err != nil {
			return poll.Source{}, err
		}
		host := server.URL.Hostname()
		b := &broker{name: cmp.Or(settings.Name, host), hosts: append(slices.Clone(settings.Hosts), host), server: server, rateSpan: rateSpan}
		if err := names.Add(at.At(i), b.name); err != nil {
			return poll.Source{}, err
		}
		brokers = append(brokers, b)
	}
	return poll.Source{Name: "rabbitmq", Reader: brokers, Unconfigured: len(brokers) == 0, Advice: notes}, nil
}

type reader []*broker

// target is what a trigger says about its queue.
type target struct {
	// brokers holds those that may have the queue.
	brokers reader
	// vhost is empty when it cannot be seen.
	vhost, name string
	pattern     bool
	certain     bool
}

func (r reader) Claim(request *workload.QueueRequest) (string, bool) {
	if request.Trigger.Type != "rabbitmq" {
		return "", false
	}
	if t := r.target(request); len(t.brokers) == 1 {
		return t.brokers[0].name, true
	}
	return "", true
}

func (r reader) target(request *workload.QueueRequest) target {
	metadata := request.Trigger.Metadata
	t := target{brokers: r, vhost: metadata["vhostName"], name: metadata["queueName"]}
	t.pattern, _ = strconv.ParseBool(metadata["useRegex"])
	// KEDA prefers the authentication's host to a variable's, and its vhost to the one in the host's path.
	if metadata["host"] != "" && (metadata["hostFromEnv"] == "" || !slices.Contains(request.AuthKeys, "host")) {
		address, err := url.Parse(metadata["host"])
		if err != nil {
			return target{name: t.name}
		}
		t.brokers = slices.DeleteFunc(slices.Clone(r), func(b *broker) bool {
			return !slices.ContainsFunc(b.hosts, func(host string) bool { return poll.SameHost(address.Hostname(), request.Namespace, host) })
		})
		if t.vhost != "" || !slices.Contains(request.AuthKeys, "vhostName") {
			path := address.EscapedPath()
			inPath, _ := url.PathUnescape(path[strings.LastIndex(path, "/")+1:])
			t.vhost, t.certain = cmp.Or(t.vhost, inPath, "/"), len(t.brokers) == 1
			return t
		}
	}
	// The annotation is the whole workload's, so it only says where the queue is.
	if at, ok := t.brokers.parsePath(request.Queue); ok {
		t.brokers, t.vhost, t.certain = reader{at.broker}, cmp.Or(t.vhost, at.vhost), true
	}
	return t
}

// parsePath reads broker/vhost/name, for a listed broker.
func (r reader) parsePath(path string) (object, bool) {
	system, vhost, name, ok := poll.SplitPath(path)
	i := slices.IndexFunc(r, func(b *broker) bool { return b.name == system })
	if !ok || i < 0 {
		return object{}, false
	}
	return object{r[i], vhost, name}, true
}

func (r reader) Read(ctx context.Context, v *poll.Visit) {
	t := r.target(v.Request)
	switch {
	case len(r) == 0:
		v.Note(noteUnconfigured)
		return
	case !poll.PlainName(t.name), t.vhost != "" && !poll.PlainName(t.vhost):
		v.Note(noteUnnamed)
		return
	}

	home, queues, err := t.find(ctx, v)
	if err != nil {
		v.Report.Queues = []workload.Queue{v.Failed(home.path(), err)}
	} else if v.Report.Guessed = !t.certain; v.Report.Guessed {
		v.Note(noteGuessed)
	}
	for _, q := range queues {
		v.Report.Queues = append(v.Report.Queues, reading(v, q))
	}
	for _, q := range queues {
		addDeadLetters(ctx, v, q)
	}

	annotated, isPath := r.parsePath(v.Request.DeadLetterQueue)
	if !isPath {
		annotated = home.sibling(v.Request.DeadLetterQueue)
	}
	if annotated.name != "" && annotated.broker != nil && annotated.vhost != "" {
		// Beside a queue that was not found by its name, nothing can confirm the guess.
		if isPath || t.certain || err == nil {
			v.AddDeadLetter(read(ctx, v, annotated))
		}
	}
}

// find returns the trigger's queues, and as much as is known of where they are.
func (t target) find(ctx context.Context, v *poll.Visit) (object, []*queue, error) {
	home := object{vhost: t.vhost, name: t.name}
	if len(t.brokers) == 0 {
		v.Note(noteUnlisted)
		return home, nil, poll.Fail(workload.StatusUnlisted)
	}
	if len(t.brokers) == 1 {
		home.broker = t.brokers[0]
	}

	var places []object
	var failure error
	for _, b := range t.brokers {
		vhosts, err := t.vhostsOn(ctx, v, b)
		failure = cmp.Or(failure, err)
		for _, vhost := range vhosts {
			places = append(places, object{b, vhost, t.name})
		}
	}
	switch {
	case len(places) == 0:
		return home, nil, cmp.Or(failure, poll.Fail(workload.StatusNotFound))
	case len(places) > 1:
		return home, nil, poll.Fail(workload.StatusAmbiguous)
	}

	home = places[0]
	if !t.pattern {
		q, err := getQueue(ctx, v, home)
		if err != nil {
			return home, nil, err
		}
		return home, []*queue{q}, nil
	}
	queues, err := matchQueues(ctx, v, object{home.broker, t.vhost, t.name})
	queues = slices.DeleteFunc(slices.Clone(queues), func(q *queue) bool { return q.at.vhost != home.vhost })
	switch {
	case err == nil && len(queues) == 0:
		err = poll.Fail(workload.StatusNotFound)
	case slices.ContainsFunc(queues, func(q *queue) bool { return !v.Allowed(q.at.path()) }):
		// Part of the sum would be a wrong number, and the names are not for this namespace.
		return home, nil, poll.Fail(workload.StatusRestricted)
	}
	return home, queues, err
}

// vhostsOn lists the broker's vhosts that may hold the queue.
func (t target) vhostsOn(ctx context.Context, v *poll.Visit, b *broker) ([]string, error) {
	if t.vhost != "" && len(t.brokers) == 1 {
		return []string{t.vhost}, nil
	}
	var found []object
	if t.pattern {
		queues, err := matchQueues(ctx, v, object{b, t.vhost, t.name})
		if err != nil {
			return nil, err
		}
		for _, q := range queues {
			found = append(found, q.at)
		}
	} else {
		byName, err := listQueues(ctx, v, b)
		if err != nil {
			return nil, err
		}
		found = byName[t.name]
	}
	var vhosts []string
	for _, at := range found {
		if (t.vhost == "" || at.vhost == t.vhost) && v.Allowed(at.path()) && !slices.Contains(vhosts, at.vhost) {
			vhosts = append(vhosts, at.vhost)
		}
	}
	return vhosts, nil
}

func read(ctx context.Context, v *poll.Visit, at object) workload.Queue {
	q, err := getQueue(ctx, v, at)
	if err != nil {
		return v.Failed(at.path(), err)
	}
	return reading(v, q)
}

func reading(v *poll.Visit, q *queue) workload.Queue {
	if q.reading.Status != workload.StatusOK {
		v.Note(noteNoCounts)
	}
	return q.reading
}
