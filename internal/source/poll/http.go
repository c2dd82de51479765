package poll

import (
	"cmp"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/url"
	"strings"

	promconfig "github.com/prometheus/common/config"

	"keda-backlog-exporter/internal/config"
	"keda-backlog-exporter/internal/workload"
)

// MaxReplyBytes is the size of the largest reply that is read.
const MaxReplyBytes = 16 << 20

// Client returns a client that follows no redirect, since one could lead a
// credential anywhere, and that gives up on a reply longer than limit.
func Client(transport http.RoundTripper, limit int64) *http.Client {
	return &http.Client{
		Transport:     limitedTransport{transport, limit},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
}

// Pooled lets a transport keep a connection for every call of a lane.
func Pooled(transport *http.Transport) *http.Transport {
	transport.MaxIdleConns, transport.MaxIdleConnsPerHost = 0, MaxCalls
	return transport
}

type limitedTransport struct {
	next  http.RoundTripper
	limit int64
}

func (t limitedTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := t.next.RoundTrip(request)
	if err == nil {
		response.Body = http.MaxBytesReader(nil, response.Body, t.limit)
	}
	return response, err
}

// Body sends a request and returns the body of a successful reply.
func Body(client *http.Client, request *http.Request) ([]byte, error) {
	response, err := client.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode != http.StatusOK {
		return body, cmp.Or(request.Context().Err(), FailHTTP(response.StatusCode))
	}
	return body, nil
}

// Endpoint is an HTTP server in the configuration file, with Prometheus's client settings.
type Endpoint struct {
	URL      string                      `yaml:"url"`
	Settings promconfig.HTTPClientConfig `yaml:",inline"`
}

// Server is an Endpoint that is ready for use.
type Server struct {
	URL    *url.URL
	client *http.Client
}

// ParseURL checks an address in the configuration file.
func ParseURL(at config.Place, text string) (*url.URL, error) {
	address, err := url.Parse(text)
	if err != nil || address.Scheme != "http" && address.Scheme != "https" || address.Hostname() == "" {
		return nil, at.Errorf("must be an http:// or https:// address")
	}
	if address.User != nil || address.RawQuery != "" || address.Fragment != "" {
		return nil, at.Errorf("must hold no credentials, query or fragment")
	}
	return address, nil
}

// Connect checks the endpoint and makes its client, which rereads credential files as they change.
func (e *Endpoint) Connect(at config.Place) (*Server, error) {
	address, err := ParseURL(at.At("url"), e.URL)
	if err != nil {
		return nil, err
	}
	if e.Settings.FollowRedirects {
		return nil, at.At("follow_redirects").Errorf("redirects are never followed: give the final address as url")
	}
	e.Settings.SetDirectory(at.Dir())
	if err := e.Settings.Validate(); err != nil {
		return nil, at.Errorf("%w", err)
	}
	transport, err := promconfig.NewRoundTripperFromConfig(e.Settings, "broker")
	if err != nil {
		return nil, at.Errorf("%w", err)
	}
	return &Server{URL: address, client: Client(transport, MaxReplyBytes)}, nil
}

// GetJSON decodes the reply to a path, whose segments must be escaped already.
func GetJSON[T any](ctx context.Context, server *Server, path string, query url.Values) (T, error) {
	var reply T
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, strings.TrimSuffix(server.URL.String(), "/")+path, nil)
	if err != nil {
		return reply, Fail(workload.StatusError)
	}
	request.URL.RawQuery = query.Encode()
	body, err := Body(server.client, request)
	if err == nil && json.Unmarshal(body, &reply) != nil {
		err = Fail(workload.StatusMalformed)
	}
	return reply, err
}
