package external

import (
	"cmp"
	"context"
	"net/http"
	"time"

	"connectrpc.com/connect"
	promconfig "github.com/prometheus/common/config"

	"keda-backlog-exporter/internal/source/poll"
	"keda-backlog-exporter/internal/workload"
)

const maxReplyBytes = 64 << 10

// client speaks gRPC over net/http, which spares the binary a second HTTP/2 stack.
type client struct {
	*connect.Client[metricsRequest, metricsReply]
}

func newClient(address string, tls *promconfig.TLSConfig) (_ client, err error) {
	transport := &http.Transport{
		Protocols: new(http.Protocols),
		// All calls share one connection, so a dead one must be noticed. gRPC servers punish more frequent pings.
		HTTP2: &http.HTTP2Config{SendPingTimeout: 5 * time.Minute}, IdleConnTimeout: 5 * time.Minute,
	}
	transport.Protocols.SetUnencryptedHTTP2(tls == nil)
	transport.Protocols.SetHTTP2(tls != nil)
	scheme := "http"
	if tls != nil {
		scheme = "https"
		if transport.TLSClientConfig, err = promconfig.NewTLSConfig(tls); err != nil {
			return client{}, err
		}
	}
	return client{connect.NewClient[metricsRequest, metricsReply](
		poll.Client(transport, maxReplyBytes), scheme+"://"+address+"/externalscaler.ExternalScaler/GetMetrics",
		connect.WithGRPC(), connect.WithCodec(codec{}), connect.WithReadMaxBytes(maxReplyBytes),
	)}, nil
}

var reasons = map[connect.Code]workload.Reason{
	connect.CodeUnauthenticated: workload.StatusDenied, connect.CodePermissionDenied: workload.StatusDenied,
	connect.CodeNotFound: workload.StatusNotFound, connect.CodeDeadlineExceeded: workload.StatusTimeout,
	connect.CodeResourceExhausted: workload.StatusThrottled, connect.CodeUnavailable: workload.StatusUnreachable,
	connect.CodeUnimplemented: workload.StatusMalformed,
}

func (c client) getMetrics(ctx context.Context, request *metricsRequest) (float64, error) {
	reply, err := c.CallUnary(ctx, connect.NewRequest(request))
	if err != nil {
		reason := cmp.Or(reasons[connect.CodeOf(err)], workload.StatusError)
		// Errors that the client makes up for a garbled or oversized reply get these two.
		if !connect.IsWireError(err) && (reason == workload.StatusError || reason == workload.StatusThrottled) {
			reason = workload.StatusMalformed
		}
		return 0, cmp.Or(ctx.Err(), poll.Fail(reason))
	}
	switch values := reply.Msg.values; {
	case len(values) == 0:
		return 0, poll.Fail(workload.StatusNoData)
	case len(values) > 1:
		return 0, poll.Fail(workload.StatusAmbiguous)
	case !poll.Amount(values[0]).Known:
		return 0, poll.Fail(workload.StatusMalformed)
	default:
		return values[0], nil
	}
}
