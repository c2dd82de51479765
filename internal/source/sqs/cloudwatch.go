package sqs

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"keda-backlog-exporter/internal/config"
	"keda-backlog-exporter/internal/source/poll"
	"keda-backlog-exporter/internal/workload"
)

// CloudWatchSettings turns on message age and throughput, which AWS charges for.
type CloudWatchSettings struct {
	Enabled  bool            `yaml:"enabled"`
	Interval config.Duration `yaml:"interval"`
}

// queuesPerBatch fills a request, which takes 500 metrics.
const queuesPerBatch = 250

var cloudWatchSource = poll.Source{Name: "cloudwatch", Advice: map[workload.Reason]string{
	workload.StatusDenied: "AWS refused the exporter, so message age is unseen. Allow cloudwatch:GetMetricData.",
}}

type statistics struct{ age, throughput workload.Opt[float64] }

// cloudWatch keeps statistics for the queues that visits ask about, on a slower clock than theirs.
type cloudWatch struct {
	env      poll.Env
	interval time.Duration
	sessions *sessions

	mu     sync.Mutex
	queues map[queue]*watchedQueue
}

type watchedQueue struct {
	statistics
	status      workload.Reason
	wanted, due time.Time
}

func newCloudWatch(settings CloudWatchSettings, env poll.Env, sessions *sessions) *cloudWatch {
	return &cloudWatch{env: env, interval: cmp.Or(time.Duration(settings.Interval), 5*time.Minute), sessions: sessions, queues: map[queue]*watchedQueue{}}
}

func (c *cloudWatch) lookUp(q queue) statistics {
	q.origin = nil
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.queues[q] == nil {
		c.queues[q] = &watchedQueue{}
	}
	c.queues[q].wanted = time.Now()
	return c.queues[q].statistics
}

func (c *cloudWatch) run(ctx context.Context, sink workload.Sink) {
	inUse := false
	poll.Every(ctx, c.env.Interval, func() {
		var batches sync.WaitGroup
		for _, queues := range c.due(time.Now()) {
			batches.Go(func() {
				for batch := range slices.Chunk(queues, queuesPerBatch) {
					c.refresh(ctx, batch)
				}
			})
		}
		batches.Wait()
		status := c.status()
		if ctx.Err() == nil && (inUse || status != "") {
			sink.Apply(workload.Input{Health: new(cloudWatchSource.Health(status))})
		}
		inUse = status != ""
	})
}

// due forgets the queues that no visit wants, and groups those to refresh by region and account.
func (c *cloudWatch) due(now time.Time) map[queue][]queue {
	c.mu.Lock()
	defer c.mu.Unlock()
	maps.DeleteFunc(c.queues, func(_ queue, w *watchedQueue) bool { return now.Sub(w.wanted) > 3*(c.env.Interval+c.env.Timeout) })
	groups := map[queue][]queue{}
	for q, watched := range c.queues {
		if !watched.due.After(now) {
			group := queue{region: q.region, account: q.account}
			groups[group] = append(groups[group], q)
		}
	}
	return groups
}

func (c *cloudWatch) refresh(ctx context.Context, batch []queue) {
	now := time.Now()
	found, err := poll.Send(ctx, c.env, cloudWatchSource.Name, "GetMetricData", func(ctx context.Context) (map[string]statistics, error) {
		s, err := c.sessions.get(ctx)
		if err != nil {
			return nil, err
		}
		return s.getMetricData(ctx, batch, now)
	})
	// A common deadline gathers queues that appeared one by one into full batches.
	due := now.Truncate(c.interval).Add(c.interval)
	if err != nil {
		due = now.Add(min(c.interval, 4*c.env.Interval))
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, q := range batch {
		watched := c.queues[q]
		watched.statistics, watched.status, watched.due = found[q.name], poll.StatusOf(err), due
	}
}

// status is a failure only when every queue's is, and is empty when none has been asked for.
func (c *cloudWatch) status() (status workload.Reason) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, watched := range c.queues {
		if watched.status == workload.StatusOK {
			return workload.StatusOK
		}
		status = max(status, watched.status)
	}
	return status
}
