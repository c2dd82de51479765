package lab

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httputil"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"
)

// The emulator's account and region, and the dummy keys that it accepts.
const (
	Account = "123456789012"
	Region  = "us-east-1"
	// KEDAAccessKey signs KEDA's requests, and ExporterAccessKey the exporter's.
	KEDAAccessKey     = "LABKEDA"
	ExporterAccessKey = "LABEXPORTER"

	labAccessKey   = "LABADMIN"
	dummySecretKey = "lab-dummy-secret"
)

// SQSEmulator is moto, behind a proxy that lets a test intercept requests.
type SQSEmulator struct {
	*Process
	// Endpoint is AWS_ENDPOINT_URL for every process of the lab.
	Endpoint string
	Client   *sqs.Client

	lab          *Lab
	proxy        http.Handler
	interceptors sync.Map
}

// serveMoto stands in for moto_server, with two changes that alter no answer.
// It serves one request at a time, since moto loses messages under concurrent
// receives. And it counts a queue once for each read, where moto counts it
// three times for each attribute asked for, which takes a whole core.
const serveMoto = `
import logging, sys, threading, unittest.mock, werkzeug
from moto.moto_server.werkzeug_app import DomainDispatcherApplication, create_backend_app
from moto.sqs.models import Queue, SQSBackend
app, lock, read = DomainDispatcherApplication(create_backend_app), threading.Lock(), SQSBackend.get_queue_attributes
def read_once(backend, queue, names):
    with unittest.mock.patch.object(Queue, "attributes", backend.get_queue(queue).attributes): return read(backend, queue, names)
def one_at_a_time(*request):
    with lock: return app(*request)
SQSBackend.get_queue_attributes = read_once
logging.getLogger("werkzeug").setLevel(logging.ERROR)
werkzeug.run_simple("127.0.0.1", int(sys.argv[1]), one_at_a_time, threaded=True)
`

func (l *Lab) startSQS(ctx context.Context) error {
	python, err := motoPin.Path(ctx, "python")
	if err != nil {
		return err
	}
	port := FreePort()
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: Loopback(port)})
	// Requests wait here, where those whose client has given up are dropped.
	proxy.Transport = &http.Transport{MaxConnsPerHost: 4}
	// A client sees a stopped emulator as a dropped connection.
	proxy.ErrorHandler = func(http.ResponseWriter, *http.Request, error) { panic(http.ErrAbortHandler) }
	s := &SQSEmulator{Endpoint: l.awsEndpoint, lab: l, proxy: proxy}
	s.Client = sqs.New(sqs.Options{
		Region: Region, BaseEndpoint: &s.Endpoint,
		Credentials: credentials.NewStaticCredentialsProvider(labAccessKey, dummySecretKey, ""),
	})
	s.Process = &Process{
		Name: "moto", Path: python, Args: []string{"-c", serveMoto, strconv.Itoa(port)},
		Ready: func(ctx context.Context) error {
			if err := ReadyTCP(Loopback(port))(ctx); err != nil {
				return err
			}
			_, err := s.Client.ListQueues(ctx, &sqs.ListQueuesInput{})
			return err
		},
	}
	l.SQS = s
	if err := l.Serve(strings.TrimPrefix(s.Endpoint, "http://"), http.HandlerFunc(s.serve)); err != nil {
		return err
	}
	return l.Run(ctx, s.Process)
}

// Intercept hands to a handler every request that is signed with the access key
// and whose body holds the text, such as a queue's name, until undo is called.
func (s *SQSEmulator) Intercept(accessKey, text string, handler http.HandlerFunc) (undo func()) {
	rule := &interceptor{accessKey, text, handler}
	s.interceptors.Store(rule, nil)
	return func() { s.interceptors.Delete(rule) }
}

type interceptor struct {
	accessKey, text string
	handler         http.HandlerFunc
}

// NeverAnswer is a handler that holds a request until its client gives up.
func NeverAnswer(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }

func (s *SQSEmulator) serve(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return
	}
	r.Body = io.NopCloser(bytes.NewReader(body))
	handler := s.proxy
	for key := range s.interceptors.Range {
		rule := key.(*interceptor)
		if strings.Contains(r.Header.Get("Authorization"), "Credential="+rule.accessKey+"/") && bytes.Contains(body, []byte(rule.text)) {
			handler = rule.handler
		}
	}
	handler.ServeHTTP(w, r)
}

// QueueOptions configure an SQS queue. A name that ends in .fifo makes a FIFO queue.
type QueueOptions struct {
	// Visibility defaults to an hour, so that a held message stays in flight.
	Visibility time.Duration
	// DeadLetter receives a message that has been taken MaxReceives times, by default twice.
	DeadLetter  *SQSQueue
	MaxReceives int
}

// An SQSQueue is a queue on the emulator.
type SQSQueue struct {
	Name, URL string
	// Label is the exporter's name for the queue: region/account/name.
	Label    string
	emulator *SQSEmulator
}

// CreateQueue creates a queue and lets the node's workers name it.
func (s *SQSEmulator) CreateQueue(ctx context.Context, name string, options QueueOptions) (*SQSQueue, error) {
	attributes := map[string]string{"VisibilityTimeout": strconv.Itoa(int(cmp.Or(options.Visibility, time.Hour).Seconds()))}
	if strings.HasSuffix(name, ".fifo") {
		attributes["FifoQueue"] = "true"
	}
	if options.DeadLetter != nil {
		attributes["RedrivePolicy"] = fmt.Sprintf(`{"deadLetterTargetArn":"arn:aws:sqs:%s:%s:%s","maxReceiveCount":%d}`,
			Region, Account, options.DeadLetter.Name, cmp.Or(options.MaxReceives, 2))
	}
	created, err := s.Client.CreateQueue(ctx, &sqs.CreateQueueInput{QueueName: &name, Attributes: attributes})
	if err != nil {
		return nil, err
	}
	queue := &SQSQueue{Name: name, URL: *created.QueueUrl, Label: Region + "/" + Account + "/" + name, emulator: s}
	if s.lab.Node != nil {
		s.lab.Node.AddQueue(name, queue)
	}
	return queue, nil
}

// Trigger returns a trigger that asks for one slot per message, with any further metadata.
func (q *SQSQueue) Trigger(metadata map[string]string) Trigger {
	all := map[string]string{
		"queueURL": q.URL, "queueLength": "1", "awsRegion": Region, "awsEndpoint": q.emulator.Endpoint, "identityOwner": "operator",
	}
	maps.Copy(all, metadata)
	return Trigger{Type: "aws-sqs-queue", Metadata: all}
}

// Send sends count messages that a worker can handle.
func (q *SQSQueue) Send(ctx context.Context, count int) error {
	return q.SendBodies(ctx, slices.Repeat([]string{"work"}, count)...)
}

// SendBodies sends one message for each body, such as Poison.
func (q *SQSQueue) SendBodies(ctx context.Context, bodies ...string) error {
	for batch := range slices.Chunk(bodies, 10) {
		entries := make([]types.SendMessageBatchRequestEntry, len(batch))
		for i, body := range batch {
			entries[i] = types.SendMessageBatchRequestEntry{Id: aws.String(strconv.Itoa(i)), MessageBody: &body}
			if strings.HasSuffix(q.Name, ".fifo") {
				unique := rand.Text()
				entries[i].MessageGroupId, entries[i].MessageDeduplicationId = &unique, &unique
			}
		}
		sent, err := q.emulator.Client.SendMessageBatch(ctx, &sqs.SendMessageBatchInput{QueueUrl: &q.URL, Entries: entries})
		if err != nil {
			return err
		}
		if len(sent.Failed) > 0 {
			return fmt.Errorf("%s refused a message: %s", q.Name, aws.ToString(sent.Failed[0].Message))
		}
	}
	return nil
}

// Receive implements Queue.
func (q *SQSQueue) Receive(ctx context.Context) (*Message, error) {
	client := q.emulator.Client
	received, err := client.ReceiveMessage(ctx, &sqs.ReceiveMessageInput{QueueUrl: &q.URL, MaxNumberOfMessages: 1})
	if err != nil || len(received.Messages) == 0 {
		return nil, err
	}
	message := received.Messages[0]
	return &Message{
		Body: aws.ToString(message.Body),
		Ack: func(ctx context.Context) error {
			_, err := client.DeleteMessage(ctx, &sqs.DeleteMessageInput{QueueUrl: &q.URL, ReceiptHandle: message.ReceiptHandle})
			return err
		},
		Reject: func(ctx context.Context) error {
			_, err := client.ChangeMessageVisibility(ctx, &sqs.ChangeMessageVisibilityInput{QueueUrl: &q.URL, ReceiptHandle: message.ReceiptHandle, VisibilityTimeout: 0})
			return err
		},
	}, nil
}

// Depth returns the emulator's own counts.
func (q *SQSQueue) Depth(ctx context.Context) (waiting, inFlight int, err error) {
	const visible, hidden = types.QueueAttributeNameApproximateNumberOfMessages, types.QueueAttributeNameApproximateNumberOfMessagesNotVisible
	reply, err := q.emulator.Client.GetQueueAttributes(ctx, &sqs.GetQueueAttributesInput{QueueUrl: &q.URL, AttributeNames: []types.QueueAttributeName{visible, hidden}})
	if err != nil {
		return 0, 0, err
	}
	_, err = fmt.Sscan(reply.Attributes[string(visible)]+" "+reply.Attributes[string(hidden)], &waiting, &inFlight)
	return waiting, inFlight, err
}

// Delete deletes the queue.
func (q *SQSQueue) Delete(ctx context.Context) error {
	_, err := q.emulator.Client.DeleteQueue(ctx, &sqs.DeleteQueueInput{QueueUrl: &q.URL})
	return err
}

// Feed sends the bodies in turn, one each interval, until ctx ends.
func (q *SQSQueue) Feed(ctx context.Context, interval time.Duration, bodies ...string) error {
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for i := 0; ; i++ {
		if err := q.SendBodies(ctx, bodies[i%len(bodies)]); err != nil && ctx.Err() == nil {
			return err
		}
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return nil
		}
	}
}
