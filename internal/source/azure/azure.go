// Package azure holds what the Azure sources share: clouds, the exporter's identity and errors.
package azure

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/url"
	"sync"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/cloud"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/azidentity"

	"keda-backlog-exporter/internal/config"
	"keda-backlog-exporter/internal/source/poll"
	"keda-backlog-exporter/internal/workload"
)

// Cloud is one of Azure's clouds.
type Cloud struct {
	cloud.Configuration
	QueueSuffix string
}

// CloudNamed returns a cloud by KEDA's name for it, or the public one.
func CloudNamed(at config.Place, name string) (Cloud, error) {
	switch cmp.Or(name, "AzurePublicCloud") {
	case "AzurePublicCloud":
		return Cloud{cloud.AzurePublic, "queue.core.windows.net"}, nil
	case "AzureUSGovernmentCloud":
		return Cloud{cloud.AzureGovernment, "queue.core.usgovcloudapi.net"}, nil
	case "AzureChinaCloud":
		return Cloud{cloud.AzureChina, "queue.core.chinacloudapi.cn"}, nil
	}
	return Cloud{}, at.Errorf("must be AzurePublicCloud, AzureUSGovernmentCloud or AzureChinaCloud")
}

// ParseURL checks an address that will be sent the exporter's token.
func ParseURL(at config.Place, text string) (*url.URL, error) {
	address, err := poll.ParseURL(at, text)
	if err == nil && address.Scheme != "https" && !poll.IsLoopback(address.Hostname()) {
		return nil, at.Errorf("must be an https:// address, since it is sent a token")
	}
	return address, err
}

// Options returns a client's options. Retries are the poller's business.
func (c Cloud) Options() policy.ClientOptions {
	return policy.ClientOptions{
		Cloud:     c.Configuration,
		Transport: poll.Client(poll.Pooled(http.DefaultTransport.(*http.Transport).Clone()), poll.MaxReplyBytes),
		Retry:     policy.RetryOptions{MaxRetries: -1},
		// ParseURL allows plain HTTP only on loopback.
		InsecureAllowCredentialWithHTTP: true,
	}
}

// Identity returns the exporter's credential, which is looked for on first use.
func (c Cloud) Identity() azcore.TokenCredential {
	return identity(sync.OnceValues(func() (*azidentity.DefaultAzureCredential, error) {
		return azidentity.NewDefaultAzureCredential(&azidentity.DefaultAzureCredentialOptions{ClientOptions: policy.ClientOptions{Cloud: c.Configuration}})
	}))
}

type identity func() (*azidentity.DefaultAzureCredential, error)

func (i identity) GetToken(ctx context.Context, options policy.TokenRequestOptions) (token azcore.AccessToken, err error) {
	credential, err := i()
	if err == nil {
		token, err = credential.GetToken(ctx, options)
	}
	if err != nil {
		return token, poll.Fail(workload.StatusNoCredentials)
	}
	return token, nil
}

// Classify names the reason for an error of the SDK.
func Classify(err error) error {
	if response, ok := errors.AsType[*azcore.ResponseError](err); ok {
		if response.ErrorCode == "ServerBusy" {
			return poll.Fail(workload.StatusThrottled)
		}
		return poll.FailHTTP(response.StatusCode)
	}
	if poll.StatusOf(err) == workload.StatusError {
		// Neither the network nor the server's status is at fault, so the reply is.
		return poll.Fail(workload.StatusMalformed)
	}
	return err
}
