package containerapps

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/runtime"
	"golang.org/x/time/rate"

	"keda-backlog-exporter/internal/source/azure"
	"keda-backlog-exporter/internal/source/poll"
	"keda-backlog-exporter/internal/workload"
)

const (
	apiVersion = "2025-01-01"
	// maxPages ends a list that never does. A page has some twenty jobs.
	maxPages = 250
	// maxRetryAfter keeps one wild header from blinding the exporter for good.
	maxRetryAfter = 10 * time.Minute
)

// subscription reads Resource Manager within one subscription's allowance.
type subscription struct {
	env      poll.Env
	endpoint *url.URL
	pipeline runtime.Pipeline
	id       string
	// suffix follows a resource group's name to make a namespace.
	suffix string
	reads  *rate.Limiter
	// quietUntil is when Retry-After ends.
	quietUntil atomic.Pointer[time.Time]
}

type page[T any] struct {
	Value    []T
	NextLink string
}

// list returns a whole list or an error, since part of one would look like deletions.
func list[T any](ctx context.Context, s *subscription, operation, path string) ([]T, error) {
	address := strings.TrimSuffix(s.endpoint.String(), "/") + path + "?api-version=" + apiVersion
	var items []T
	for range maxPages {
		if err := s.wait(ctx); err != nil {
			return nil, err
		}
		got, err := poll.Send(ctx, s.env, sourceName, operation, func(ctx context.Context) (got page[T], err error) {
			err = azure.Classify(s.get(ctx, address, &got))
			return got, err
		})
		if err != nil {
			return nil, err
		}
		if got.Value == nil {
			break
		}
		if items = append(items, got.Value...); got.NextLink == "" {
			return items, nil
		}
		// The token goes with every page, so a link may lead nowhere else.
		next, err := url.Parse(got.NextLink)
		if err != nil || next.Scheme != s.endpoint.Scheme || !poll.SameServer(next, "", s.endpoint) || got.NextLink == address {
			break
		}
		next.Host = s.endpoint.Host
		address = next.String()
	}
	return nil, poll.Fail(workload.StatusMalformed)
}

func (s *subscription) wait(ctx context.Context) error {
	if until := s.quietUntil.Load(); until != nil && time.Now().Before(*until) {
		return poll.Fail(workload.StatusThrottled)
	}
	return s.reads.Wait(ctx)
}

func (s *subscription) get(ctx context.Context, address string, reply any) error {
	request, err := runtime.NewRequest(ctx, http.MethodGet, address)
	if err != nil {
		return err
	}
	response, err := s.pipeline.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode == http.StatusTooManyRequests {
		seconds, _ := strconv.ParseUint(response.Header.Get("Retry-After"), 10, 32)
		s.quietUntil.Store(new(time.Now().Add(min(cmp.Or(time.Duration(seconds)*time.Second, s.env.Interval), maxRetryAfter))))
	}
	if response.StatusCode != http.StatusOK {
		return runtime.NewResponseError(response)
	}
	return runtime.UnmarshalAsJSON(response, reply)
}
