// Package sqs reads Amazon SQS queues and finds their dead-letter queues. It
// never receives a message, which would move it towards the dead-letter queue.
package sqs

import (
	"cmp"
	"context"
	"net/url"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/arn"
	awssqs "github.com/aws/aws-sdk-go-v2/service/sqs"

	"keda-backlog-exporter/internal/config"
	"keda-backlog-exporter/internal/source/poll"
	"keda-backlog-exporter/internal/workload"
)

// Settings is the sqs section. SQS is read without it.
type Settings struct {
	Roles      []Role             `yaml:"roles"`
	CloudWatch CloudWatchSettings `yaml:"cloudwatch"`
}

// Role is assumed to read the queues of the account that it belongs to.
type Role struct {
	ARN        string `yaml:"role_arn"`
	ExternalID string `yaml:"external_id"`
}

const (
	noteNoCredentials = "The exporter has no AWS credentials, so dead letters are unseen. Give it a role that may call sqs:GetQueueAttributes and sqs:GetQueueUrl."
	noteDenied        = "AWS refused the exporter. Its credentials must be current and allow sqs:GetQueueAttributes and sqs:GetQueueUrl; for another account, list a role under sqs.roles."
	noteUnlisted      = "The queue's endpoint or region is neither AWS's own nor the exporter's AWS_ENDPOINT_URL, so it is not read."
	noteUnnamed       = "The queue's URL cannot be seen, so dead letters are unseen. Put it in the " + workload.AnnotationQueue + " annotation."
	noteGuessed       = "The queue is known only by name, and was looked for in the exporter's own account. Put its URL in the " + workload.AnnotationQueue + " annotation to be sure."
	noteForeign       = "CloudWatch is not read, since the queue was not found in the exporter's own account. Allow sqs:GetQueueUrl, or list a role for its account under sqs.roles."
	noteBadAnnotation = "A queue annotation is not an SQS queue's URL, ARN or name, and was set aside."
)

var advice = map[workload.Reason]string{workload.StatusNoCredentials: noteNoCredentials, workload.StatusDenied: noteDenied, workload.StatusUnlisted: noteUnlisted}

// Open implements poll.Settings.
func (s *Settings) Open(at config.Place, env poll.Env) (poll.Source, error) {
	r := &reader{sessions: sessions{roles: map[string]Role{}, pause: 3 * env.Interval}}
	for i, role := range s.Roles {
		name, err := arn.Parse(role.ARN)
		if err != nil || name.Service != "iam" || name.AccountID == "" || !strings.HasPrefix(name.Resource, "role/") {
			return poll.Source{}, at.At("roles", i, "role_arn").Errorf("must be a role's ARN, such as arn:aws:iam::123456789012:role/monitor")
		}
		if _, taken := r.sessions.roles[name.AccountID]; taken {
			return poll.Source{}, at.At("roles", i).Errorf("account %s has a role already", name.AccountID)
		}
		r.sessions.roles[name.AccountID] = role
	}
	source := poll.Source{Name: "sqs", Reader: r, Advice: advice}
	if s.CloudWatch.Enabled {
		r.cloudWatch = newCloudWatch(s.CloudWatch, env, &r.sessions)
		source.Run = r.cloudWatch.run
	}
	return source, nil
}

type reader struct {
	sessions sessions
	// cloudWatch is nil unless it is enabled.
	cloudWatch *cloudWatch
}

// Claim gives each region a lane.
func (*reader) Claim(request *workload.QueueRequest) (string, bool) {
	if request.Trigger.Type != "aws-sqs-queue" {
		return "", false
	}
	q, _ := parseQueue(request.Trigger.Metadata["queueURL"])
	return cmp.Or(q.region, request.Trigger.Metadata["awsRegion"]), true
}

func (r *reader) Read(ctx context.Context, visit *poll.Visit) {
	v := &sqsVisit{Visit: visit, reader: r}
	v.session, v.sessionErr = poll.Prepare(ctx, visit, "LoadSettings", "", r.sessions.get)

	var source queue
	var found reading
	for _, candidate := range v.candidates() {
		source, found = v.read(ctx, candidate, queue{})
		v.Report.Queues, v.Report.Routing = []workload.Queue{found.Queue}, found.routing
		v.Report.Guessed = v.Report.Guessed || candidate.account == "" || candidate.region == "" && v.triggerRegion() == ""
		if found.Status != workload.StatusNotFound {
			break
		}
	}
	if len(v.Report.Queues) == 0 {
		v.Note(noteUnnamed)
	} else if v.Report.Guessed && v.sessionErr == nil && found.Status != workload.StatusNoCredentials {
		v.Note(noteGuessed)
	}

	if found.Status == workload.StatusOK && r.cloudWatch != nil {
		v.addStatistics(ctx, source, &v.Report.Queues[0])
	}
	if found.routing == workload.RoutingDeadLetter {
		_, deadLetters := v.read(ctx, found.deadLetter, source)
		v.AddDeadLetter(deadLetters.Queue)
	}
	if annotated, ok := v.annotation(v.Request.DeadLetterQueue); ok {
		_, deadLetters := v.read(ctx, annotated, source)
		v.AddDeadLetter(deadLetters.Queue)
	}
}

type sqsVisit struct {
	*poll.Visit
	reader     *reader
	session    *session
	sessionErr error
}

func (v *sqsVisit) annotation(text string) (queue, bool) {
	q, ok := parseQueue(text)
	if !ok && text != "" {
		v.Note(noteBadAnnotation)
	}
	return q, ok
}

// candidates lists the queues that the trigger may mean, the likeliest first.
func (v *sqsVisit) candidates() []queue {
	written, isWritten := parseQueue(v.Request.Trigger.Metadata["queueURL"])
	if isWritten && written.account != "" {
		return []queue{written}
	}
	names := namesInMetric(v.Request.Metric)
	if isWritten {
		names = []string{written.name}
	}
	// The annotation is the whole workload's, so it may mean another trigger's queue.
	annotated, isAnnotated := v.annotation(v.Request.Queue)
	if isAnnotated && (len(names) == 0 || slices.Contains(names, annotated.name)) {
		v.Report.Guessed = len(names) == 0 && v.Request.SharesQueue("queueURL")
		return []queue{annotated}
	}
	var queues []queue
	for _, name := range names {
		queues = append(queues, queue{name: name})
	}
	if isAnnotated && !isWritten {
		queues = append(queues, annotated)
	}
	return queues
}

func (v *sqsVisit) triggerRegion() string {
	if region := v.Request.Trigger.Metadata["awsRegion"]; poll.PlainName(region) && plainWord.MatchString(region) {
		return region
	}
	return ""
}

// read reads a queue, which lies beside another unless it says where it is.
func (v *sqsVisit) read(ctx context.Context, q, beside queue) (queue, reading) {
	if q.account == "" {
		q.account, q.origin = beside.account, beside.origin
	}
	q.region = cmp.Or(q.region, beside.region, v.triggerRegion())
	found, err := v.fetch(ctx, &q)
	if err != nil {
		found = reading{Queue: v.Failed(q.path(), err)}
	}
	return q, found
}

// fetch reads a queue, and fills in its region and account as they become known.
func (v *sqsVisit) fetch(ctx context.Context, q *queue) (reading, error) {
	if v.sessionErr != nil {
		return reading{}, v.sessionErr
	}
	s := v.session
	q.region = cmp.Or(q.region, s.config.Region)
	if !v.listed(*q) {
		return reading{}, poll.Fail(workload.StatusUnlisted)
	}
	var err error
	if q.account == "" {
		if q.account, err = v.ownAccount(ctx, *q); err != nil {
			return reading{}, err
		}
	}
	caller, err := v.caller(ctx, q.region, s.identity(q.account))
	if err != nil {
		return reading{}, err
	}
	return poll.ReadQueue(ctx, v.Visit, "GetQueueAttributes", q.path(), func(ctx context.Context) (reading, error) {
		address, err := s.address(ctx, q.region, s.client.Options().BaseEndpoint)
		if err != nil {
			return reading{}, err
		}
		input := &awssqs.GetQueueAttributesInput{QueueUrl: new(address.JoinPath(q.account, q.name).String()), AttributeNames: attributeNames}
		output, err := s.client.GetQueueAttributes(ctx, input, caller)
		if err != nil {
			return reading{}, s.classify(ctx, err)
		}
		return parseAttributes(*q, output.Attributes)
	})
}

func (v *sqsVisit) caller(ctx context.Context, region, identity string) (func(*awssqs.Options), error) {
	credentials, err := poll.Prepare(ctx, v.Visit, "Credentials", identity, func(ctx context.Context) (aws.Credentials, error) {
		return v.session.credentials(ctx, identity)
	})
	return v.session.as(region, credentials), err
}

// addStatistics adds what CloudWatch last said. It finds a queue by name alone,
// so for another account's queue it would describe a namesake.
func (v *sqsVisit) addStatistics(ctx context.Context, q queue, reading *workload.Queue) {
	if v.session.identity(q.account) == "" {
		if own, _ := v.ownAccount(ctx, q); own != q.account {
			v.Note(noteForeign)
			return
		}
	}
	statistics := v.reader.cloudWatch.lookUp(q)
	reading.Throughput, reading.OldestAgeSeconds = statistics.throughput, statistics.age
	if reading.Depth.Value == 0 {
		// CloudWatch lags by minutes.
		reading.OldestAgeSeconds = workload.Some(0.0)
	}
}

// listed reports whether the exporter's endpoint is where the tenant says the queue is.
func (v *sqsVisit) listed(q queue) bool {
	if text := v.Request.Trigger.Metadata["awsEndpoint"]; text != "" {
		if endpoint, err := url.Parse(text); err != nil || !v.session.listed(endpoint) {
			return false
		}
	}
	return v.session.serves(q.region) && (q.origin == nil || v.session.listed(q.origin))
}

// ownAccount returns the account in which a bare name is looked up.
func (v *sqsVisit) ownAccount(ctx context.Context, q queue) (string, error) {
	s := v.session
	if account := s.ownAccount.Load(); account != nil {
		return *account, nil
	}
	caller, err := v.caller(ctx, q.region, "")
	if err != nil {
		return "", err
	}
	return poll.Call(ctx, v.Visit, "GetQueueUrl", q.path(), func(ctx context.Context) (string, error) {
		output, err := s.client.GetQueueUrl(ctx, &awssqs.GetQueueUrlInput{QueueName: &q.name}, caller)
		if err != nil {
			return "", s.classify(ctx, err)
		}
		found, ok := parseQueue(aws.ToString(output.QueueUrl))
		if !ok || found.account == "" {
			return "", poll.Fail(workload.StatusMalformed)
		}
		s.ownAccount.Store(&found.account)
		return found.account, nil
	})
}
