package containerapps

import (
	"cmp"
	"context"
	"net/url"
	"reflect"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"keda-backlog-exporter/internal/source/poll"
	"keda-backlog-exporter/internal/workload"
)

const (
	concurrentLists = 16
	// A list that shifts between its pages can skip an item, so one miss is no deletion.
	missesToVanish = 2
	// history is how many finished executions Azure keeps. Neither paging nor a filter reaches older ones.
	history = 100
)

// scope follows the jobs of a resource group, or of a whole subscription.
type scope struct {
	*subscription
	group  string
	listed bool
	jobs   map[workload.Key]*followedJob
}

type followedJob struct {
	job
	misses int
	// first is how the first list of executions is reported, and then becomes Seen.
	first      workload.Change
	executions map[string]*followedExecution
}

type followedExecution struct {
	record workload.Job
	misses int
}

func newScope(sub *subscription, group string) *scope {
	return &scope{subscription: sub, group: group, jobs: map[workload.Key]*followedJob{}}
}

func (s *scope) poll(ctx context.Context, sink workload.Sink) state {
	jobs, err := list[job](ctx, s.subscription, "ListJobs", jobsPath(s.id, s.group))
	if err != nil {
		failed := state{status: poll.StatusOf(err)}
		// A whole subscription that has never been listed has no names to give, but must still count.
		if s.group != "" || len(s.jobs) == 0 {
			failed.blind = []string{cmp.Or(s.group, "*") + s.suffix}
		}
		for key := range s.jobs {
			failed.blind = append(failed.blind, key.Namespace)
		}
		return failed
	}
	s.syncJobs(jobs, sink)

	result := state{status: workload.StatusOK}
	var seen []string
	var mu sync.Mutex
	var lists errgroup.Group
	lists.SetLimit(concurrentLists)
	// After a timeout the rest are given up, or a hung server would keep the last state current for minutes.
	ctx, giveUp := context.WithCancel(ctx)
	defer giveUp()
	for key, followed := range s.jobs {
		lists.Go(func() error {
			status := poll.StatusOf(s.pollExecutions(ctx, followed, sink))
			mu.Lock()
			defer mu.Unlock()
			if status == workload.StatusOK {
				seen = append(seen, key.Namespace)
				return nil
			}
			if result.blind = append(result.blind, key.Namespace); result.status == workload.StatusOK {
				result.status = status
			}
			if status == workload.StatusTimeout && len(result.blind) >= concurrentLists {
				giveUp()
			}
			return nil
		})
	}
	_ = lists.Wait() // Failures are in the result.
	result.seeing = len(result.blind) == 0 || slices.ContainsFunc(seen, func(namespace string) bool { return !slices.Contains(result.blind, namespace) })
	return result
}

func (s *scope) syncJobs(jobs []job, sink workload.Sink) {
	change := workload.Seen
	if !s.listed {
		s.listed, change = true, workload.Existing
	}
	for _, followed := range s.jobs {
		followed.misses++
	}
	for _, j := range jobs {
		w := j.workload
		if w == nil {
			continue
		}
		w.Namespace, w.Generation = j.group+s.suffix, 1
		followed := s.jobs[w.Key]
		if followed != nil && followed.workload.UID != w.UID {
			followed.remove(sink)
			followed = nil
		}
		if followed == nil {
			followed = &followedJob{first: change, executions: map[string]*followedExecution{}}
			s.jobs[w.Key] = followed
		} else if w.Generation = followed.workload.Generation; j.digest != followed.digest {
			w.Generation++
		}
		if !reflect.DeepEqual(w, followed.workload) {
			sink.Apply(workload.Input{Change: change, Workload: w})
		}
		followed.job, followed.misses = j, 0
	}
	for key, followed := range s.jobs {
		if followed.misses >= missesToVanish {
			followed.remove(sink)
			delete(s.jobs, key)
		}
	}
}

func (f *followedJob) remove(sink workload.Sink) {
	for _, e := range f.executions {
		sink.Apply(workload.Input{Change: workload.Vanished, Job: new(e.record)})
	}
	sink.Apply(workload.Input{Change: workload.Deleted, Workload: f.workload})
}

func (s *scope) pollExecutions(ctx context.Context, f *followedJob, sink workload.Sink) error {
	executions, err := list[execution](ctx, s.subscription, "ListExecutions", jobsPath(s.id, f.group)+"/"+url.PathEscape(f.workload.Name)+"/executions")
	if poll.StatusOf(err) == workload.StatusNotFound {
		// The job has just been deleted, as the next list will show.
		return nil
	}
	if err == nil {
		f.syncExecutions(executions, time.Now(), sink)
	}
	return err
}

func (f *followedJob) syncExecutions(executions []execution, now time.Time, sink workload.Sink) {
	for _, followed := range f.executions {
		followed.misses++
	}
	// Pages of a busy history overlap, and each repeat stands for an end that was pushed off the last.
	ended, news := 0, map[string]bool{}
	for _, e := range executions {
		record, known := e.record(f.workload, now)
		if !known || e.Name == "" {
			continue
		}
		followed := f.executions[e.Name]
		if followed == nil {
			followed = &followedExecution{}
			f.executions[e.Name] = followed
		}
		followed.misses = 0
		if record.Outcome != "" && (followed.record.Outcome == "" || news[e.Name]) {
			ended, news[e.Name] = ended+1, true
		}
		if f.complete(&record, followed.record, now); followed.record.Outcome == "" && record != followed.record {
			followed.record = record
			sink.Apply(workload.Input{Change: f.first, Job: &record})
		}
	}
	// A whole history of new ends may have pushed others out unseen.
	if ended >= history && f.first == workload.Seen {
		sink.Apply(workload.Input{Overflow: new(f.workload.Key)})
	}
	f.first = workload.Seen
	for name, followed := range f.executions {
		if followed.misses >= missesToVanish {
			sink.Apply(workload.Input{Change: workload.Vanished, Job: new(followed.record)})
			delete(f.executions, name)
		}
	}
}

// complete fills in what Azure does not say, from the execution's previous record and the clock.
func (f *followedJob) complete(record *workload.Job, previous workload.Job, now time.Time) {
	if previous.UID != "" {
		record.Created, record.Generation = previous.Created, previous.Generation
		record.Started = cmp.Or(previous.Started, record.Started)
	} else if record.Generation = f.workload.Generation; record.Created.Before(f.workload.Changed) {
		record.Generation--
	}
	if record.Outcome != "" && record.Finished.IsZero() {
		record.Finished = now
		if f.first == workload.Existing {
			record.Finished = record.Created
		}
	}
}
