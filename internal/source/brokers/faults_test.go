package brokers_test

import (
	"encoding/base64"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"

	"keda-backlog-exporter/internal/source/poll/polltest"
	"keda-backlog-exporter/internal/workload"
)

func status(code int) http.HandlerFunc {
	return func(out http.ResponseWriter, _ *http.Request) { http.Error(out, secret, code) }
}

func hang(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }

func endless(out http.ResponseWriter, r *http.Request) {
	out.Header().Set("Content-Type", r.Header.Get("Content-Type"))
	_, err := fmt.Fprint(out, `{"value":"`)
	for chunk := []byte(strings.Repeat(secret, 1<<14)); err == nil; {
		_, err = out.Write(chunk)
	}
}

var sources = []string{"sqs", "cloudwatch", "rabbitmq", "azure_queue", "promql", "external_scaler", "container_apps"}

func (w *world) expectWell(sources ...string) {
	w.t.Helper()
	for _, source := range sources {
		w.expectHealth(source, workload.StatusOK)
		if want, readsQueues := healthy[source]; readsQueues {
			w.expect(source, want)
		}
	}
}

func (w *world) expectFault(source string, want workload.Reason) {
	w.t.Helper()
	w.expectHealth(source, want)
	if w.Health(source).Advice == "" {
		w.t.Errorf("%s gives no advice for %s", source, want)
	}
	if _, readsQueues := healthy[source]; readsQueues {
		path, _, _ := strings.Cut(healthy[source], "=")
		polltest.Await(w.t, source+"'s queue", workload.Queue{Path: path, Status: want}, func() workload.Queue {
			return append(slices.Clone(w.Report(source).Queues), workload.Queue{})[0]
		})
	}
}

func TestAFaultIsNamedHarmsNoOtherSourceAndHeals(t *testing.T) {
	type fault struct {
		want   workload.Reason
		answer http.HandlerFunc
		// overGRPC differs where gRPC gives an HTTP status another meaning.
		overGRPC http.HandlerFunc
	}
	grpcStatus := func(code string) http.HandlerFunc {
		return func(out http.ResponseWriter, _ *http.Request) {
			maps.Copy(out.Header(), http.Header{"Content-Type": {"application/grpc"}, "Grpc-Status": {code}, "Grpc-Message": {secret}})
		}
	}
	for name, f := range map[string]fault{
		"wrong credentials": {workload.StatusDenied, status(http.StatusUnauthorized), grpcStatus("16")},
		"no permission":     {workload.StatusDenied, status(http.StatusForbidden), grpcStatus("7")},
		"throttling":        {workload.StatusThrottled, status(http.StatusTooManyRequests), grpcStatus("8")},
		"server error":      {workload.StatusError, status(http.StatusInternalServerError), grpcStatus("13")},
		"dropped":           {workload.StatusUnreachable, func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }, grpcStatus("14")},
		"garbage":           {workload.StatusMalformed, status(http.StatusOK), nil},
		"empty object":      {workload.StatusMalformed, func(out http.ResponseWriter, _ *http.Request) { reply(out, object{}) }, nil},
		"endless reply":     {workload.StatusMalformed, endless, nil},
	} {
		for _, source := range sources {
			t.Run(name+"/"+source, func(t *testing.T) {
				w := newWorld(t)
				if w.servers[source].set(f.answer); source == "external_scaler" && f.overGRPC != nil {
					w.servers[source].set(f.overGRPC)
				}
				w.start(everything, w.requests()...)
				w.expectFault(source, f.want)
				w.expectWell(slices.DeleteFunc(slices.Clone(sources), func(other string) bool { return other == source || source == "sqs" && other == "cloudwatch" })...)
				w.servers[source].set(nil)
				w.expectWell(source)
			})
		}
	}
}

func TestHungSourcesTimeOutAndHeal(t *testing.T) {
	w := newWorld(t)
	w.start(everything, w.requests()...)
	w.expectWell(sources...)
	for _, source := range sources {
		w.servers[source].set(hang)
	}
	for _, source := range sources {
		w.expectFault(source, workload.StatusTimeout)
	}
	for _, source := range sources {
		w.servers[source].set(nil)
	}
	w.expectWell(sources...)
}

func TestAgeGoesWithCloudWatch(t *testing.T) {
	w := newWorld(t)
	w.start(everything, w.requests()...)
	w.expectWell("sqs")
	hasAge := func() bool { return w.Report("sqs").Queues[0].OldestAgeSeconds.Known }
	polltest.Await(t, "an age", true, hasAge)
	w.servers["cloudwatch"].set(func(out http.ResponseWriter, _ *http.Request) {
		http.Error(out, "<ErrorResponse><Error><Code>Throttling</Code></Error></ErrorResponse>", http.StatusBadRequest)
	})
	w.expectFault("cloudwatch", workload.StatusThrottled)
	polltest.Await(t, "an age", false, hasAge)
}

func TestRedirectsAreNotFollowed(t *testing.T) {
	for _, faulty := range [][]string{sources[:1], sources[1:]} {
		t.Run(faulty[0], func(t *testing.T) {
			w := newWorld(t)
			for _, source := range faulty {
				w.servers[source].set(http.RedirectHandler(w.stranger.url, http.StatusTemporaryRedirect).ServeHTTP)
			}
			w.start(everything, w.requests()...)
			for _, source := range faulty {
				want := workload.StatusError
				if source == "external_scaler" {
					want = workload.StatusMalformed
				}
				w.expectFault(source, want)
			}
		})
	}
}

func TestADeletedQueueIsAbsentUntilItIsMadeAgain(t *testing.T) {
	w := newWorld(t)
	w.start(everything, w.requests()...)
	w.expectWell(sources...)
	w.depths.Delete("orders")
	w.expect("sqs", "eu-west-1/111111111111/orders=not_found |")
	w.expect("rabbitmq", "rabbit/%2F/orders=not_found |")
	w.expect("azure_queue", "azure/store/orders=not_found |")
	w.expect("promql", "promql:kafka/billing/orders=no_data | promql:kafka/-/orders-poison=2")
	w.depths.Store("orders", 7)
	w.expectWell(sources...)
	for _, input := range w.Inputs() {
		if h := input.Health; h != nil && h.Status != workload.StatusOK && h.Status != workload.StatusStarting {
			t.Errorf("a missing queue counted against its source: %+v", h)
		}
	}
}

func TestAChangedDeadLetterRouteIsFollowed(t *testing.T) {
	w := newWorld(t)
	w.start(everything, w.requests()...)
	w.expectWell(sources...)
	w.depths.Store("parked", 4)
	w.deadLetterOf.Store("orders", "parked")
	w.expect("sqs", "eu-west-1/111111111111/orders=7 | eu-west-1/111111111111/parked=4")
	w.expect("rabbitmq", "rabbit/%2F/orders=7 | rabbit/%2F/parked=4")
	w.depths.Delete("parked")
	w.expect("sqs", "eu-west-1/111111111111/orders=7 | eu-west-1/111111111111/parked=not_found")
	polltest.Await(t, "RabbitMQ's routing", workload.RoutingDropped, func() workload.Routing { return w.Report("rabbitmq").Routing })
	w.deadLetterOf.Delete("orders")
	for _, name := range []string{"sqs", "rabbitmq"} {
		polltest.Await(t, name+"'s routing", workload.RoutingNone, func() workload.Routing { return w.Report(name).Routing })
	}
}

func TestCredentialFilesAreReadAgain(t *testing.T) {
	w := newWorld(t)
	w.start(everything, w.requests()...)
	w.expectWell(sources...)
	w.write("password", "rotated\n")
	w.write("connection", "QueueEndpoint="+w.servers["azure_queue"].url+"/store;SharedAccessSignature=sig=rotated")
	w.servers["rabbitmq"].await(t, base64.StdEncoding.EncodeToString([]byte("monitor:rotated")))
	for _, source := range []string{"promql", "external_scaler", "azure_queue"} {
		w.servers[source].await(t, "rotated")
	}

	w.servers["sqs"].set(func(out http.ResponseWriter, r *http.Request) {
		if strings.Contains(r.Header.Get("Authorization"), "FIRSTKEY") {
			awsError("ExpiredToken")(out, r)
		} else {
			w.serveSQS(out, r)
		}
	})
	w.expect("sqs", "eu-west-1/111111111111/orders=denied |")
	w.write("aws-keys", "[default]\naws_access_key_id=SECONDKEY\naws_secret_access_key="+secret)
	w.expectWell("sqs")
}

func TestMissingCredentialsAreNamed(t *testing.T) {
	w := newWorld(t)
	w.write("aws-keys", "")
	w.write("connection", "garbled "+secret)
	w.identity.set(status(http.StatusBadRequest))
	// The SDK keeps a managed identity's token for the whole process, so this one is new.
	t.Setenv("AZURE_CLIENT_ID", "never-issued")
	w.start(strings.ReplaceAll(everything, ": password}", ": no-such-file}"), w.requests()...)
	for _, source := range slices.DeleteFunc(slices.Clone(sources), func(source string) bool { return source == "cloudwatch" }) {
		w.expectFault(source, workload.StatusNoCredentials)
	}
	w.expectNote("sqs", "dead letters are unseen")
}
