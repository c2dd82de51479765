package sqs

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	awsconfig "github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials/stscreds"
	awssqs "github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sts"
	"github.com/aws/smithy-go"
	"github.com/aws/smithy-go/logging"

	"keda-backlog-exporter/internal/source/poll"
	"keda-backlog-exporter/internal/workload"
)

// maxReplyBytes is far above a queue's attributes and a page of CloudWatch's values.
const maxReplyBytes = 2 << 20

// session is the AWS settings as they were loaded once.
type session struct {
	config aws.Config
	http   *http.Client
	client *awssqs.Client
	// endpoint replaces AWS's own, if the environment names one.
	endpoint *url.URL
	// roles holds the credentials for other accounts.
	roles map[string]aws.CredentialsProvider
	// ownAccount is learned from the first bare name that is found.
	ownAccount atomic.Pointer[string]
	// refused is set when the credentials were, since the SDK never rereads a key file.
	refused atomic.Bool
}

// sessions loads the settings when they are first needed, and again after a refusal.
type sessions struct {
	roles map[string]Role
	// pause keeps a region that refuses every key from causing a new sign-in in each poll.
	pause time.Duration

	mu      sync.Mutex
	current *session
	loaded  time.Time
}

func (s *sessions) get(ctx context.Context) (*session, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.current != nil && (!s.current.refused.Load() || time.Since(s.loaded) < s.pause) {
		return s.current, nil
	}
	loaded, err := loadSession(ctx, s.roles)
	if err != nil {
		return nil, poll.Fail(workload.StatusNoCredentials)
	}
	if s.current != nil {
		loaded.http = s.current.http
	}
	s.current, s.loaded = loaded, time.Now()
	return loaded, nil
}

func loadSession(ctx context.Context, roles map[string]Role) (*session, error) {
	config, err := awsconfig.LoadDefaultConfig(ctx,
		awsconfig.WithDefaultRegion("us-east-1"), awsconfig.WithLogger(logging.Nop{}), awsconfig.WithHTTPClient(awshttp.NewBuildableClient()))
	if err != nil {
		return nil, err
	}
	s := &session{
		config: config,
		http:   poll.Client(poll.Pooled(config.HTTPClient.(*awshttp.BuildableClient).GetTransport()), maxReplyBytes),
		client: awssqs.NewFromConfig(config, func(o *awssqs.Options) { o.Retryer = aws.NopRetryer{} }),
		roles:  map[string]aws.CredentialsProvider{},
	}
	if base := s.client.Options().BaseEndpoint; base != nil {
		if s.endpoint, err = url.Parse(*base); err != nil {
			return nil, err
		}
	}
	for account, role := range roles {
		s.roles[account] = aws.NewCredentialsCache(stscreds.NewAssumeRoleProvider(sts.NewFromConfig(config), role.ARN, func(o *stscreds.AssumeRoleOptions) {
			o.RoleSessionName = "keda-backlog-exporter"
			if role.ExternalID != "" {
				o.ExternalID = &role.ExternalID
			}
		}))
	}
	return s, nil
}

// listed reports whether an address that a tenant wrote is AWS's own or the configured one.
func (s *session) listed(address *url.URL) bool {
	if _, isAWS := regionOfHost(address); isAWS {
		return true
	}
	return s.endpoint != nil && poll.SameServer(address, "", s.endpoint)
}

// serves reports whether a request may be sent for the region.
func (s *session) serves(region string) bool {
	return awsRegion.MatchString(region) || s.endpoint != nil && plainWord.MatchString(region)
}

// identity names whose credentials read an account: its own if it has a role, else "".
func (s *session) identity(account string) string {
	if s.roles[account] == nil {
		return ""
	}
	return account
}

func (s *session) credentials(ctx context.Context, identity string) (aws.Credentials, error) {
	own, err := s.config.Credentials.Retrieve(ctx)
	if err != nil {
		s.refused.Store(true)
		return own, poll.Fail(workload.StatusNoCredentials)
	}
	if identity == "" {
		return own, nil
	}
	assumed, err := s.roles[identity].Retrieve(ctx)
	return assumed, s.classify(ctx, err)
}

// as directs one call to a region, under the given credentials.
func (s *session) as(region string, credentials aws.Credentials) func(*awssqs.Options) {
	return func(o *awssqs.Options) {
		o.Region, o.HTTPClient = region, s.http
		o.Credentials = aws.CredentialsProviderFunc(func(context.Context) (aws.Credentials, error) { return credentials, nil })
	}
}

// address returns SQS's address in a region, at base if that is set.
func (s *session) address(ctx context.Context, region string, base *string) (url.URL, error) {
	options := s.client.Options()
	endpoint, err := options.EndpointResolverV2.ResolveEndpoint(ctx, awssqs.EndpointParameters{
		Region: &region, Endpoint: base,
		UseFIPS:      new(options.EndpointOptions.UseFIPSEndpoint == aws.FIPSEndpointStateEnabled),
		UseDualStack: new(options.EndpointOptions.UseDualStackEndpoint == aws.DualStackEndpointStateEnabled),
	})
	return endpoint.URI, err
}

// classify names the reason for an error of the SDK.
func (s *session) classify(ctx context.Context, err error) error {
	if err == nil {
		return nil
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if api, ok := errors.AsType[smithy.APIError](err); ok {
		if named := s.classifyCode(api.ErrorCode()); named != nil {
			return named
		}
	}
	if response, ok := errors.AsType[*awshttp.ResponseError](err); ok && response.HTTPStatusCode() != 0 {
		return poll.FailHTTP(response.HTTPStatusCode())
	}
	return err
}

func (s *session) classifyCode(code string) error {
	switch code = strings.TrimSuffix(code, "Exception"); code {
	case "QueueDoesNotExist", "AWS.SimpleQueueService.NonExistentQueue", "InvalidAddress":
		return poll.Fail(workload.StatusNotFound)
	case "RequestThrottled", "Throttling", "OverLimit":
		return poll.Fail(workload.StatusThrottled)
	case "ExpiredToken", "InvalidClientTokenId", "UnrecognizedClient", "SignatureDoesNotMatch", "InvalidSignature", "InvalidSecurity":
		s.refused.Store(true)
		return poll.Fail(workload.StatusDenied)
	case "AccessDenied", "NotAuthorized", "RequestExpired":
		return poll.Fail(workload.StatusDenied)
	}
	return nil
}
