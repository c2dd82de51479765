package report

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/common/config"

	"keda-backlog-exporter/internal/assess"
	"keda-backlog-exporter/internal/human"
	"keda-backlog-exporter/internal/workload"
)

// APIPath is where an exporter lists its workloads, below its root.
const APIPath = "api/v1/workloads"

const (
	requestTimeout = 30 * time.Second
	// maxAnswerBytes is room for some 100,000 workloads.
	maxAnswerBytes = 256 << 20
)

// KeyPath is a workload's place below APIPath, and below the status page's workloads/.
func KeyPath(key workload.Key) string {
	return url.PathEscape(key.Namespace) + "/" + url.PathEscape(string(key.Kind)) + "/" + url.PathEscape(key.Name)
}

// Client asks a running exporter.
type Client struct {
	root *url.URL
	http *http.Client
}

// NewClient takes the exporter's address, with any path prefix, and the optional
// path of a file of Prometheus HTTP client settings.
func NewClient(address, configFile string) (*Client, error) {
	root, err := url.Parse(address)
	if err != nil || root.Host == "" || root.Scheme != "http" && root.Scheme != "https" {
		// The address may hold a password, so neither it nor the parser's error is shown.
		return nil, errors.New("--exporter-url must be an http or https address, such as http://localhost:9877")
	}
	settings := new(config.DefaultHTTPClientConfig)
	if configFile != "" {
		if settings, _, err = config.LoadHTTPConfigFile(configFile); err != nil {
			return nil, fmt.Errorf("reading --http.config.file: %w", err)
		}
	}
	client, err := config.NewClientFromConfig(*settings, "exporter")
	if err != nil {
		return nil, fmt.Errorf("applying --http.config.file: %w", err)
	}
	client.Timeout = requestTimeout
	root.RawQuery, root.Fragment = "", ""
	root.Path = strings.TrimSuffix(root.Path, "/"+APIPath)
	return &Client{root, client}, nil
}

// URL is the exporter's address without credentials.
func (c *Client) URL() string {
	public := *c.root
	public.User = nil
	return public.String()
}

// List returns the workloads that the query picks, without their history.
func (c *Client) List(ctx context.Context, query Query) (*assess.Fleet, error) {
	address := c.root.JoinPath(APIPath)
	address.RawQuery = query.Values().Encode()
	return c.get(ctx, address)
}

// One returns the workload that the query names, with its history.
func (c *Client) One(ctx context.Context, query Query) (*assess.Fleet, error) {
	// Namesakes elsewhere, or else similar names, make for a better message when the name is not found.
	fleet, err := c.List(ctx, Query{Name: query.Name})
	if err == nil && len(fleet.Workloads) == 0 {
		fleet, err = c.List(ctx, Query{})
	}
	if err == nil {
		fleet, err = query.One(fleet)
	}
	if err == nil {
		fleet, err = c.get(ctx, c.root.JoinPath(APIPath, KeyPath(fleet.Workloads[0].Key)))
	}
	if err != nil {
		return nil, err
	}
	return query.One(fleet)
}

// APIError is the body of the API's every answer but 200.
type APIError struct {
	Error string `json:"error"`
}

func (c *Client) get(ctx context.Context, address *url.URL) (*assess.Fleet, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address.String(), nil)
	if err != nil {
		return nil, err
	}
	response, err := c.http.Do(request)
	if err != nil {
		return nil, fmt.Errorf("cannot reach the exporter at %s: %s", c.URL(), human.Printable(errors.Unwrap(err).Error()))
	}
	defer func() { _ = response.Body.Close() }()

	var answer struct {
		assess.Fleet
		APIError
	}
	err = json.NewDecoder(http.MaxBytesReader(nil, response.Body, maxAnswerBytes)).Decode(&answer)
	answered := fmt.Sprintf("%s answered %d %s", c.URL(), response.StatusCode, http.StatusText(response.StatusCode))
	switch {
	case response.StatusCode == http.StatusUnauthorized, response.StatusCode == http.StatusForbidden:
		return nil, fmt.Errorf("%s; give valid credentials with --http.config.file", answered)
	case answer.Error != "":
		return nil, fmt.Errorf("%s: %s", answered, human.Printable(answer.Error))
	case response.StatusCode != http.StatusOK:
		return nil, fmt.Errorf("%s; check the scheme, and that --exporter-url is the address of the status page", answered)
	case err != nil:
		return nil, fmt.Errorf("%s, but not with a list of workloads: %s", answered, human.Printable(err.Error()))
	case answer.At.IsZero(), slices.Contains(answer.Workloads, nil):
		return nil, fmt.Errorf("%s, but not with a list of workloads", answered)
	}
	return &answer.Fleet, nil
}
