// Package external asks a KEDA external scaler, such as KubeMQ's, about a queue
// other than its trigger's. A scaler dials what its metadata names, so it is
// sent the administrator's metadata and nothing of the tenant's but a queue name.
package external

import (
	"cmp"
	"context"
	"maps"
	"net/url"
	"os"
	"slices"
	"strings"

	promconfig "github.com/prometheus/common/config"

	"keda-backlog-exporter/internal/config"
	"keda-backlog-exporter/internal/scaling"
	"keda-backlog-exporter/internal/source/poll"
	"keda-backlog-exporter/internal/workload"
)

// Settings is the external_scalers section.
type Settings []ScalerSettings

// ScalerSettings is one scaler in front of one broker. Its defaults are KubeMQ's.
type ScalerSettings struct {
	Name       string                `yaml:"name"`
	Address    string                `yaml:"address"`
	TLS        *promconfig.TLSConfig `yaml:"tls_config"`
	MetricName string                `yaml:"metric_name"`
	QueueKey   string                `yaml:"queue_key"`
	Metadata   map[string]string     `yaml:"metadata"`
	// MetadataFiles holds the paths of values that are secret.
	MetadataFiles map[string]string `yaml:"metadata_files"`
}

const (
	kubeMQMetric = "kubemq-queue-waiting"

	noteUnlisted     = "The trigger's scaler, or the broker behind it, is not listed under external_scalers in the exporter's configuration file, so dead letters are unseen."
	noteNoDeadLetter = "Dead letters are unseen. Name their queue in the " + workload.AnnotationDeadLetterQueue + " annotation."
	noteFalseZero    = "KubeMQ's scaler reads a queue that does not exist as empty, so check how the dead-letter queue's name is spelled."
)

type scaler struct {
	ScalerSettings
	server *url.URL
	client client
}

// Open implements poll.Settings.
func (s *Settings) Open(at config.Place, _ poll.Env) (poll.Source, error) {
	var scalers reader
	names := poll.Names{}
	for i, settings := range *s {
		opened, err := settings.open(at.At(i))
		if err != nil {
			return poll.Source{}, err
		}
		if err := names.Add(at.At(i), opened.Name); err != nil {
			return poll.Source{}, err
		}
		scalers = append(scalers, opened)
	}
	return poll.Source{Name: "external_scaler", Reader: scalers, Unconfigured: len(scalers) == 0}, nil
}

func (s ScalerSettings) open(at config.Place) (*scaler, error) {
	server := hostPort(s.Address)
	if server == nil {
		return nil, at.At("address").Errorf("must be host:port, as in a trigger's scalerAddress")
	}
	s.Name, s.MetricName, s.QueueKey = cmp.Or(s.Name, server.Hostname()), cmp.Or(s.MetricName, kubeMQMetric), cmp.Or(s.QueueKey, "queueName")
	if s.MetricName == kubeMQMetric && s.Metadata["kubemqAddress"] == "" {
		return nil, at.At("metadata").Errorf("needs kubemqAddress; for another scaler than KubeMQ's, set metric_name")
	}
	for key, file := range s.MetadataFiles {
		s.MetadataFiles[key] = promconfig.JoinDir(at.Dir(), file)
	}
	s.TLS.SetDirectory(at.Dir())
	client, err := newClient(server.Host, s.TLS)
	if err != nil {
		return nil, at.At("tls_config").Errorf("%w", err)
	}
	return &scaler{ScalerSettings: s, server: server, client: client}, nil
}

// hostPort returns nil unless the text is host:port and no more.
func hostPort(text string) *url.URL {
	address, err := url.Parse("//" + text)
	if err != nil || address.Host != text || address.Hostname() == "" || address.Port() == "" {
		return nil
	}
	return address
}

// serves reports whether the trigger names this scaler and, so far as can be seen, its broker.
func (s *scaler) serves(request *workload.QueueRequest) bool {
	same := func(written, listed string) bool {
		a, b := hostPort(written), hostPort(listed)
		return written == listed || a != nil && b != nil && poll.SameServer(a, request.Namespace, b)
	}
	metadata := request.Trigger.Metadata
	for key, listed := range s.Metadata {
		if metadata[key] != "" && !same(metadata[key], listed) {
			return false
		}
	}
	return same(strings.TrimPrefix(metadata["scalerAddress"], "dns:///"), s.Address)
}

// mayBeAnother reports that the trigger takes from a Secret what tells this broker from others.
func (s *scaler) mayBeAnother(request *workload.QueueRequest) bool {
	for key := range s.Metadata {
		if metadata := request.Trigger.Metadata; metadata[key] == "" && metadata[key+"FromEnv"] != "" {
			return true
		}
	}
	return false
}

type reader []*scaler

func (r reader) scalerFor(request *workload.QueueRequest) *scaler {
	if i := slices.IndexFunc(r, func(s *scaler) bool { return s.serves(request) }); i >= 0 {
		return r[i]
	}
	return nil
}

// isDepth tells KubeMQ from scalers whose value may be anything.
func isDepth(request *workload.QueueRequest) bool {
	return scaling.TraitsOf(request.Trigger).Meaning == scaling.Depth
}

func (r reader) Claim(request *workload.QueueRequest) (string, bool) {
	kind := request.Trigger.Type
	if kind != "external" && kind != "external-push" || request.DeadLetterQueue == "" && !isDepth(request) {
		return "", false
	}
	return cmp.Or(r.scalerFor(request), &scaler{}).Name, true
}

func (r reader) Read(ctx context.Context, v *poll.Visit) {
	s, deadLetters := r.scalerFor(v.Request), v.Request.DeadLetterQueue
	if s == nil {
		v.Note(noteUnlisted)
		if deadLetters != "" {
			v.AddDeadLetter(v.Failed(poll.Path("external", poll.Unknown, deadLetters), poll.Fail(workload.StatusUnlisted)))
		}
		return
	}
	if name := v.Request.Trigger.Metadata[s.QueueKey]; isDepth(v.Request) && poll.PlainName(name) {
		v.Report.Queues, v.Report.Guessed = []workload.Queue{s.read(ctx, v, name)}, s.mayBeAnother(v.Request)
	}
	if deadLetters == "" {
		v.Note(noteNoDeadLetter)
		return
	}
	reading := s.read(ctx, v, deadLetters)
	v.AddDeadLetter(reading)
	if s.MetricName == kubeMQMetric && reading.Depth == workload.Some(0.0) {
		v.Note(noteFalseZero)
	}
}

func (s *scaler) read(ctx context.Context, v *poll.Visit, name string) workload.Queue {
	path := poll.Path("external", s.Name, name)
	depth, err := poll.ReadQueue(ctx, v, "GetMetrics", path, func(ctx context.Context) (float64, error) {
		metadata := map[string]string{}
		maps.Copy(metadata, s.Metadata)
		for key, file := range s.MetadataFiles {
			secret, err := os.ReadFile(file)
			if err != nil {
				return 0, err
			}
			metadata[key] = strings.TrimSpace(string(secret))
		}
		metadata[s.QueueKey] = name
		return s.client.getMetrics(ctx, &metricsRequest{metric: s.MetricName, metadata: metadata})
	})
	if err != nil {
		return v.Failed(path, err)
	}
	return workload.Queue{Path: path, Status: workload.StatusOK, Depth: workload.Some(depth)}
}
