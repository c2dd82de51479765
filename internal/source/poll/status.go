package poll

import (
	"context"
	"errors"
	"io/fs"
	"math"
	"net"
	"net/http"

	"keda-backlog-exporter/internal/workload"
)

type failure workload.Reason

func (f failure) Error() string { return string(f) }

// Fail returns an error that StatusOf reads as the reason.
func Fail(reason workload.Reason) error { return failure(reason) }

// StatusOf names the reason for an error.
func StatusOf(err error) workload.Reason {
	if err == nil {
		return workload.StatusOK
	}
	if reason, ok := errors.AsType[failure](err); ok {
		return workload.Reason(reason)
	}
	if _, ok := errors.AsType[*fs.PathError](err); ok {
		return workload.StatusNoCredentials
	}
	network, isNetwork := errors.AsType[net.Error](err)
	switch {
	case errors.Is(err, context.DeadlineExceeded), isNetwork && network.Timeout():
		return workload.StatusTimeout
	case isNetwork:
		return workload.StatusUnreachable
	}
	return workload.StatusError
}

// FailHTTP returns the error for a response that was of no use. If its code is
// one of success, the fault must lie in its body.
func FailHTTP(code int) error {
	switch code {
	case http.StatusOK:
		return Fail(workload.StatusMalformed)
	case http.StatusUnauthorized, http.StatusForbidden:
		return Fail(workload.StatusDenied)
	case http.StatusNotFound:
		return Fail(workload.StatusNotFound)
	case http.StatusTooManyRequests:
		return Fail(workload.StatusThrottled)
	case http.StatusRequestTimeout, http.StatusGatewayTimeout:
		return Fail(workload.StatusTimeout)
	case http.StatusBadGateway, http.StatusServiceUnavailable:
		return Fail(workload.StatusUnreachable)
	}
	return Fail(workload.StatusError)
}

// Amount passes a number that can be a count, an age or a rate.
func Amount(value float64) workload.Opt[float64] {
	if value < 0 || math.IsNaN(value) || math.IsInf(value, 0) {
		return workload.Opt[float64]{}
	}
	return workload.Some(value)
}

var generalAdvice = map[workload.Reason]string{
	workload.StatusDenied:        "The exporter's credentials were refused, or lack the permission to read.",
	workload.StatusNoCredentials: "The exporter's credentials could not be loaded. Check the files that the configuration names.",
	workload.StatusTimeout:       "It did not answer in time. Check its load and any network policy in between.",
	workload.StatusThrottled:     "It is throttling the exporter. A longer --poll-interval sends fewer requests.",
	workload.StatusUnreachable:   "It cannot be reached. Check its address, its TLS certificate and any network policy in between.",
	workload.StatusMalformed:     "Its reply could not be understood. Check that the address is the right one for its API.",
	workload.StatusError:         "It answered with an error or a redirect. Check its address and its own logs.",
}

// Health returns the source's health with the advice that fits. No status means that it is retired.
func (s *Source) Health(status workload.Reason) workload.Health {
	if status == "" {
		return workload.Health{Source: s.Name, Status: workload.StatusOK, Retired: true}
	}
	advice, own := s.Advice[status]
	if !own {
		advice = generalAdvice[status]
	}
	return workload.Health{Source: s.Name, Status: status, Advice: advice}
}
