package poll_test

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"keda-backlog-exporter/internal/source/poll"
	"keda-backlog-exporter/internal/source/poll/polltest"
	"keda-backlog-exporter/internal/workload"
)

const interval = 15 * time.Second

// fakeBroker reads a request's queue and dead-letter queue, each as answer says.
type fakeBroker struct {
	answer                func(ctx context.Context, queue string) error
	calls, inFlight, peak atomic.Int64
}

func (*fakeBroker) Claim(request *workload.QueueRequest) (string, bool) {
	return request.Trigger.Metadata["server"], request.Trigger.Type == "fake"
}

func (b *fakeBroker) Read(ctx context.Context, v *poll.Visit) {
	for _, name := range []string{v.Request.Trigger.Metadata["queue"], v.Request.DeadLetterQueue} {
		if name == "" {
			continue
		}
		_, err := poll.ReadQueue(ctx, v, "Read", name, func(ctx context.Context) (bool, error) {
			if now := b.inFlight.Add(1); now > b.peak.Load() {
				b.peak.Store(now)
			}
			defer b.inFlight.Add(-1)
			return true, b.answer(ctx, name)
		})
		v.Report.Queues = append(v.Report.Queues, v.Failed(name, err))
	}
}

func (b *fakeBroker) poller() *poll.Poller {
	return &poll.Poller{
		Env:     poll.Env{Interval: interval, Timeout: max(interval, 3*time.Second), Logger: slog.New(slog.DiscardHandler), CountRequest: func(string, string) { b.calls.Add(1) }},
		Sources: []poll.Source{{Name: "fake", Reader: b}},
	}
}

func request(name, server string) workload.QueueRequest {
	return polltest.Request(name, "fake", "queue", name, "server", server)
}

// fleet returns requests with a dead-letter queue each.
func fleet(size int, server string) []workload.QueueRequest {
	requests := make([]workload.QueueRequest, size)
	for i := range requests {
		requests[i] = request(fmt.Sprint(server, i), server)
		requests[i].DeadLetterQueue = requests[i].Name + "-dead"
	}
	return requests
}

func after(delay time.Duration) func(context.Context, string) error {
	return func(ctx context.Context, _ string) error {
		select {
		case <-time.After(delay):
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func atOnce(context.Context, string) error { return nil }

func TestEachDistinctQueueIsReadOncePerPoll(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		broker := &fakeBroker{answer: atOnce}
		a, b, twin := request("a", ""), request("b", ""), polltest.Request("twin", "fake", "queue", "a")
		a.DeadLetterQueue, b.DeadLetterQueue = "dead", "dead"
		r := polltest.Start(t, broker.poller().Run, a, b, twin, polltest.Request("unclaimed", "cron"))
		time.Sleep(4*interval - time.Second)
		if calls := broker.calls.Load(); calls != 4*3 || r.Count("twin") != 4 || r.Count("unclaimed") != 0 {
			t.Errorf("four polls of three queues made %d calls and %d reports", calls, r.Count("twin"))
		}
	})
}

func TestAChangedRequestIsAnsweredWithinASecondEvenIfItsOldQueueHangs(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		broker := &fakeBroker{answer: func(ctx context.Context, queue string) error {
			if queue == "old" {
				return after(time.Hour)(ctx, queue)
			}
			return nil
		}}
		r := polltest.Start(t, broker.poller().Run, polltest.Request("a", "fake", "queue", "old"))
		time.Sleep(2100 * time.Millisecond)
		r.Ask(request("a", ""), request("added", ""))
		time.Sleep(time.Second)
		if r.Count("a") != 1 || r.Count("added") != 1 {
			t.Fatalf("got %d and %d reports, want one each", r.Count("a"), r.Count("added"))
		}
		time.Sleep(10 * time.Second)
		if queue := r.Report("a").Queues[0]; queue.Path != "a" {
			t.Errorf("the old request's late answer was sent: %+v", queue)
		}
	})
}

func TestAHungServerDelaysNoOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		broker := &fakeBroker{answer: func(ctx context.Context, queue string) error {
			if queue == "well" {
				return nil
			}
			return after(time.Hour)(ctx, queue)
		}}
		r := polltest.Start(t, broker.poller().Run, append(fleet(1000, "hung"), request("well", "other"))...)
		time.Sleep(10*interval - time.Second)
		if r.Count("well") != 10 || r.Health("fake").Status != workload.StatusOK || broker.peak.Load() > poll.MaxCalls+1 {
			t.Errorf("%d reports in ten polls, health %+v, %d calls at once", r.Count("well"), r.Health("fake"), broker.peak.Load())
		}
	})
}

func TestThousandsOfQueuesStayFreshOverFewConnections(t *testing.T) {
	for _, c := range []struct {
		size       int
		latency    time.Duration
		mostAtOnce int64
	}{{1000, 10 * time.Millisecond, 8}, {1000, 800 * time.Millisecond, poll.MaxCalls}, {5000, 20 * time.Millisecond, 64}} {
		synctest.Test(t, func(t *testing.T) {
			broker := &fakeBroker{answer: after(c.latency)}
			r := polltest.Start(t, broker.poller().Run, fleet(c.size, "slow")...)
			time.Sleep(4*interval - time.Millisecond)
			reports := slices.DeleteFunc(r.Inputs(), func(input workload.Input) bool { return input.Queues == nil })
			if len(reports) != 4*c.size || broker.calls.Load() != int64(8*c.size) || broker.peak.Load() > c.mostAtOnce {
				t.Errorf("at %s a call: %d reports and %d calls in four polls, %d at once", c.latency, len(reports), broker.calls.Load(), broker.peak.Load())
			}
		})
	}
}

func TestHealthFollowsTheSourceAsAWhole(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var failures sync.Map
		broker := &fakeBroker{answer: func(_ context.Context, queue string) error {
			if reason, fails := failures.Load(queue); fails {
				return poll.Fail(reason.(workload.Reason))
			}
			return nil
		}}
		r := polltest.Start(t, broker.poller().Run)
		expect := func(when string, want workload.Reason) {
			t.Helper()
			time.Sleep(2*interval + time.Second)
			if got := r.Health("fake"); got.Status != want || (got.Advice == "") != (want == "" || want == workload.StatusOK) {
				t.Errorf("%s: got %+v, want %q", when, got, want)
			}
		}
		expect("unused", "")
		failures.Store("a", workload.StatusDenied)
		r.Ask(request("a", ""), request("b", ""))
		expect("one queue refused", workload.StatusOK)
		for _, input := range r.Inputs() {
			if input.Health != nil && input.Health.Status == workload.StatusDenied {
				t.Error("one queue's refusal showed as the source's")
			}
		}
		failures.Store("b", workload.StatusDenied)
		expect("every queue refused", workload.StatusDenied)
		failures.Store("a", workload.StatusNotFound)
		failures.Store("b", workload.StatusNotFound)
		expect("every queue missing", workload.StatusOK)
		r.Ask()
		time.Sleep(2 * time.Second)
		if !r.Health("fake").Retired {
			t.Error("an unused source was not retired")
		}
	})
}

func TestOnlyAPassingFaultIsTriedAgain(t *testing.T) {
	for reason, want := range map[workload.Reason]int64{workload.StatusUnreachable: 2, workload.StatusError: 2, workload.StatusThrottled: 1, workload.StatusDenied: 1} {
		synctest.Test(t, func(t *testing.T) {
			broker := &fakeBroker{answer: func(context.Context, string) error { return poll.Fail(reason) }}
			polltest.Start(t, broker.poller().Run, request("a", ""))
			if time.Sleep(time.Second); broker.calls.Load() != want {
				t.Errorf("%s: %d calls, want %d", reason, broker.calls.Load(), want)
			}
		})
	}
}

func FuzzPath(f *testing.F) {
	f.Add("broker", "/", "a%2Fb")
	f.Fuzz(func(t *testing.T, system, scope, name string) {
		a, b, c, ok := poll.SplitPath(poll.Path(system, scope, name))
		if system != "" && scope != "" && name != "" && (!ok || a != system || b != scope || c != name) {
			t.Errorf("came back as %q %q %q", a, b, c)
		}
	})
}

// BenchmarkSlowBroker times one poll of 1,000 queues and their dead-letter queues at the default interval.
func BenchmarkSlowBroker(b *testing.B) {
	for _, latency := range []time.Duration{20 * time.Millisecond, 200 * time.Millisecond, 800 * time.Millisecond} {
		b.Run(latency.String(), func(b *testing.B) {
			broker, requests := &fakeBroker{answer: after(latency)}, fleet(1000, "slow")
			for b.Loop() {
				ctx, stop := context.WithCancel(b.Context())
				sink := &countdown{done: stop}
				sink.left.Store(int64(len(requests)))
				broker.poller().Run(ctx, func() []workload.QueueRequest { return requests }, sink)
			}
			b.ReportMetric(float64(broker.calls.Load())/float64(b.N), "calls/op")
			b.ReportMetric(float64(broker.peak.Load()), "calls-at-once")
		})
	}
}

type countdown struct {
	left atomic.Int64
	done func()
}

func (c *countdown) Apply(input workload.Input) {
	if input.Queues != nil && c.left.Add(-1) == 0 {
		c.done()
	}
}
