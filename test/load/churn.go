package load

import (
	"context"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"

	"keda-backlog-exporter/test/lab"
)

// KEDAPoll is KEDA's default polling interval.
const KEDAPoll = 30 * time.Second

// ChurnPrefix starts the name of each Job that Churn runs.
const ChurnPrefix = "churn-"

// Churn runs count Jobs, one each interval, and returns when the last is deleted.
// Each succeeds after runTime. As with history limits of 0, KEDA's next poll then
// deletes it, anything up to linger later.
func (l *Load) Churn(ctx context.Context, count int, interval, runTime, linger time.Duration) error {
	group, ctx := errgroup.WithContext(ctx)
	pace := time.NewTicker(interval)
	defer pace.Stop()
	for n := 0; n < count && ctx.Err() == nil; n++ {
		<-pace.C
		group.Go(func() error {
			r, err := l.startRun(ctx, n%l.ScaledJobs, fmt.Sprint(ChurnPrefix, n))
			if err == nil && lab.Sleep(ctx, runTime) {
				r, err = l.finishRun(ctx, r)
			}
			// The multiplier spreads the waits evenly without a random source.
			if err == nil && lab.Sleep(ctx, linger*time.Duration(n*37%100)/100) {
				err = l.deleteRun(ctx, r)
			}
			return err
		})
	}
	return group.Wait()
}

// KeepPolling writes each ScaledJob's status once a poll, as KEDA does for an active one, until ctx ends.
func (l *Load) KeepPolling(ctx context.Context) {
	if l.Jobs == 0 {
		return
	}
	pace := time.NewTicker(KEDAPoll / time.Duration(l.ScaledJobs))
	defer pace.Stop()
	for i := 0; ctx.Err() == nil; i++ {
		<-pace.C
		_ = l.reportPoll(ctx, i%l.ScaledJobs) // The API server may be restarting; KEDA too would only try again.
	}
}
