package azurequeue

import (
	"cmp"
	"context"
	"os"
	"strings"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azqueue/v2"
	promconfig "github.com/prometheus/common/config"

	"keda-backlog-exporter/internal/config"
	"keda-backlog-exporter/internal/source/azure"
	"keda-backlog-exporter/internal/source/poll"
	"keda-backlog-exporter/internal/workload"
)

// AccountSettings is one storage account. Without a file it is read under the exporter's identity.
type AccountSettings struct {
	Name                 string `yaml:"name"`
	URL                  string `yaml:"url"`
	ConnectionStringFile string `yaml:"connection_string_file"`
	// Peek downloads the first messages, to learn their age. It changes nothing.
	Peek bool `yaml:"peek"`
}

const (
	// peekSize is the most that the service shows.
	peekSize = 32
	// A message that is visible again after this many deliveries has failed more than once.
	repeatedDeliveries = 2
)

type account struct {
	name  string
	peeks bool
	// connect is called in every poll, so that a rotated file takes effect.
	connect func(context.Context) (*azqueue.ServiceClient, error)
}

func (s AccountSettings) open(at config.Place, cloud azure.Cloud, identity azcore.TokenCredential) (*account, error) {
	if !accountName.MatchString(s.Name) {
		return nil, at.At("name").Errorf("must be a storage account's name: 3 to 24 lower-case letters and digits")
	}
	a := &account{name: s.Name, peeks: s.Peek}
	options := &azqueue.ClientOptions{ClientOptions: cloud.Options()}
	if s.ConnectionStringFile != "" {
		if s.URL != "" {
			return nil, at.At("url").Errorf("cannot be set beside connection_string_file, which holds the address")
		}
		file := promconfig.JoinDir(at.Dir(), s.ConnectionStringFile)
		a.connect = func(context.Context) (*azqueue.ServiceClient, error) { return connectFromFile(file, options) }
		return a, nil
	}
	address, err := azure.ParseURL(at.At("url"), cmp.Or(s.URL, "https://"+s.Name+"."+cloud.QueueSuffix))
	if err != nil {
		return nil, err
	}
	client, err := azqueue.NewServiceClient(address.String(), identity, options)
	a.connect = func(context.Context) (*azqueue.ServiceClient, error) { return client, nil }
	return a, err
}

func connectFromFile(file string, options *azqueue.ClientOptions) (*azqueue.ServiceClient, error) {
	text, err := os.ReadFile(file)
	if err != nil {
		return nil, err
	}
	client, err := azqueue.NewServiceClientFromConnectionString(strings.TrimSpace(string(text)), options)
	if err != nil {
		return nil, poll.Fail(workload.StatusNoCredentials)
	}
	return client, nil
}

func call[T any](ctx context.Context, v *poll.Visit, a *account, operation, name string, fetch func(context.Context, *azqueue.QueueClient) (T, error)) (none T, _ error) {
	service, err := poll.Prepare(ctx, v, "Connect", a.name, a.connect)
	if err != nil {
		return none, err
	}
	return poll.ReadQueue(ctx, v, operation, path(a.name, name), func(ctx context.Context) (T, error) {
		result, err := fetch(ctx, service.NewQueueClient(name))
		return result, azure.Classify(err)
	})
}

// depth counts hidden messages too; the service does not tell them apart.
func (a *account) depth(ctx context.Context, v *poll.Visit, name string) (float64, error) {
	return call(ctx, v, a, "GetQueueMetadata", name, func(ctx context.Context, queue *azqueue.QueueClient) (float64, error) {
		properties, err := queue.GetProperties(ctx, nil)
		if count := properties.ApproximateMessagesCount; err == nil && count != nil && *count >= 0 {
			return float64(*count), nil
		}
		return 0, cmp.Or(err, poll.Fail(workload.StatusMalformed))
	})
}

// front is all that is kept of a peek.
type front struct{ age, redelivered workload.Opt[float64] }

func (a *account) peek(ctx context.Context, v *poll.Visit, name string) (front, error) {
	return call(ctx, v, a, "PeekMessages", name, func(ctx context.Context, queue *azqueue.QueueClient) (front, error) {
		peeked, err := queue.PeekMessages(ctx, &azqueue.PeekMessagesOptions{NumberOfMessages: new(int32(peekSize))})
		if err != nil {
			return front{}, err
		}
		// The service's own clock stamped the messages.
		now := cmp.Or(peeked.Date, new(time.Now()))
		f := front{redelivered: workload.Some(0.0)}
		for _, message := range peeked.Messages {
			if message.InsertionTime != nil {
				f.age = workload.Some(max(f.age.Value, now.Sub(*message.InsertionTime).Seconds()))
			}
			if message.DequeueCount != nil && *message.DequeueCount >= repeatedDeliveries {
				f.redelivered.Value++
			}
		}
		return f, nil
	})
}
