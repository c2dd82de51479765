package poll_test

import (
	"testing"
	"testing/synctest"
	"time"

	"keda-backlog-exporter/internal/source/poll/polltest"
)

func TestAnInquiryCountsWhatIsStillToBeAnswered(t *testing.T) {
	for name, c := range map[string]struct {
		delay, wait time.Duration
	}{"slow": {2 * time.Second, 3 * time.Second}, "hung": {time.Hour, 3 * interval}} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				poller := (&fakeBroker{answer: after(c.delay)}).poller()
				poller.Inquiries = make(chan chan<- int)
				r := polltest.Start(t, poller.Run)
				expect := func(want int) {
					t.Helper()
					reply := make(chan int)
					poller.Inquiries <- reply
					if got := <-reply; got != want {
						t.Fatalf("%d are awaited, want %d", got, want)
					}
				}
				expect(0)
				r.Ask(request("a", ""), polltest.Request("unclaimed", "cron"))
				expect(1)
				time.Sleep(c.wait)
				expect(0)
				// A late request is awaited too, unless its source is known to be down.
				r.Ask(request("a", ""), request("late", ""))
				expect(map[string]int{"slow": 1}[name])
			})
		})
	}
}
