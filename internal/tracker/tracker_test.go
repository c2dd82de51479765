package tracker

import (
	"maps"
	"math/rand/v2"
	"reflect"
	"slices"
	"strconv"
	"testing"
	"time"

	"keda-backlog-exporter/internal/assess"
	"keda-backlog-exporter/internal/workload"
)

var key = workload.Key{Namespace: "shop", Kind: workload.ScaledJob, Name: "orders"}

type rig struct {
	*Tracker
	clock time.Time
}

func newRig() *rig {
	r := &rig{clock: time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)}
	r.Tracker = New(assess.Defaults, func() time.Time { return r.clock })
	return r
}

func (r *rig) owner(key workload.Key, uid string) workload.Input {
	return workload.Input{Workload: &workload.Workload{
		Key: key, UID: uid, Platform: workload.SourceKubernetes, Created: r.clock, Spec: workload.Spec{Triggers: []workload.Trigger{{Type: "redis"}}},
	}}
}

func (r *rig) apply(inputs ...workload.Input) {
	for _, input := range inputs {
		r.Apply(input)
	}
}

func (r *rig) tick(after time.Duration) *Snapshot {
	r.clock = r.clock.Add(after)
	r.Apply(workload.Input{Health: &workload.Health{Source: workload.SourceKubernetes, Status: workload.StatusOK}})
	return r.Tick()
}

func (r *rig) job(uid string, change workload.Change, outcome workload.Outcome) workload.Input {
	job := &workload.Job{Owner: key, OwnerUID: "first", UID: uid, Name: uid, Created: r.clock, Started: r.clock, Outcome: outcome}
	if outcome != "" {
		job.Finished = r.clock
	}
	return workload.Input{Change: change, Job: job}
}

func (r *rig) pod(job string, change workload.Change, phase workload.Phase) workload.Input {
	return workload.Input{Change: change, Pod: &workload.Pod{
		Owner: key, JobUID: job, UID: job + "-pod", Created: r.clock, Began: r.clock, Phase: phase, Working: phase == workload.PodRunning,
	}}
}

func TestEachJobCountsOnceInAnyOrderOfEvents(t *testing.T) {
	for seed := range uint64(300) {
		random, r := rand.New(rand.NewPCG(seed, 0)), newRig()
		// Each watch keeps the order of one object's events; between streams there is none.
		streams := [][]workload.Input{{r.owner(key, "first")}}
		want, unfinished, unseen := map[workload.Outcome]uint64{}, 0, uint64(0)
		for n := range 20 {
			uid, outcome := strconv.Itoa(n), workload.Outcomes[random.IntN(2)]
			open, ended := r.job(uid, workload.Seen, ""), r.job(uid, workload.Seen, outcome)
			var life []workload.Input
			switch random.IntN(8) {
			case 0:
				life = []workload.Input{open}
				unfinished++
			case 1: // It had ended before the start, and is relisted and pruned.
				life = []workload.Input{r.job(uid, workload.Existing, outcome), ended, r.job(uid, workload.Deleted, outcome)}
			case 2:
				life = []workload.Input{open, r.job(uid, workload.Vanished, "")}
				unseen++
			case 3:
				life = []workload.Input{open, r.job(uid, workload.Deleted, "")}
				want[workload.Interrupted]++
			case 4: // Only its deletion carries its end.
				life = []workload.Input{r.job(uid, workload.Existing, ""), r.job(uid, workload.Deleted, outcome)}
				want[outcome]++
			case 5: // A stale replica of the API server shows it unfinished again.
				life = []workload.Input{open, ended, open, ended}
				want[outcome]++
			default:
				life = []workload.Input{open, ended, r.job(uid, workload.Vanished, outcome)}[random.IntN(2):]
				want[outcome]++
			}
			pod := []workload.Input{r.pod(uid, workload.Seen, workload.PodRunning), r.pod(uid, workload.Seen, workload.PodFailed), r.pod(uid, workload.Deleted, workload.PodFailed)}
			streams = append(streams, life, pod[:1+random.IntN(3)])
		}

		for len(streams) > 0 {
			i := random.IntN(len(streams))
			r.Apply(streams[i][0])
			if repeat := random.IntN(4) == 0; !repeat {
				streams[i] = streams[i][1:]
			}
			streams = slices.DeleteFunc(streams, func(s []workload.Input) bool { return len(s) == 0 })
			if random.IntN(10) == 0 {
				for outcome, count := range finished(r.tick(time.Second)) {
					if count > want[outcome] {
						t.Fatalf("seed %d: %d Jobs %s on the way to %d", seed, count, outcome, want[outcome])
					}
				}
			}
		}
		r.tick(time.Second)
		last := r.tick(15 * time.Second)
		if got := finished(last); !maps.Equal(got, want) || last.UnseenEnds != unseen {
			t.Fatalf("seed %d: counted %v and %d unseen, want %v and %d", seed, got, last.UnseenEnds, want, unseen)
		}
		if len(last.Workloads) != 1 || last.Workloads[0].Verdict.Reason == "" || last.Workloads[0].Slots.Total() != unfinished {
			t.Fatalf("seed %d: want one verdict and %d slots, got %+v", seed, unfinished, last.Workloads[0].Slots)
		}
	}
}

func finished(s *Snapshot) map[workload.Outcome]uint64 {
	if counters := s.Counters[key]; counters != nil {
		return counters.Finished
	}
	return nil
}

func TestAWorkloadRecreatedUnderItsNameStartsAfresh(t *testing.T) {
	r := newRig()
	first := r.owner(key, "first")
	r.apply(first, r.job("done", workload.Seen, workload.Succeeded), r.job("left", workload.Seen, ""))
	if got := finished(r.tick(time.Minute)); got[workload.Succeeded] != 1 {
		t.Fatalf("counted %v", got)
	}
	first.Change = workload.Deleted
	r.apply(r.owner(key, "second"), first)
	if s := r.tick(time.Minute); len(finished(s)) != 0 || s.Workloads[0].Slots.Total() != 1 {
		t.Errorf("want no count and the old Job's slot, got %v and %+v", finished(s), s.Workloads[0].Slots)
	}
	r.apply(r.job("left", workload.Deleted, ""))
	if got := finished(r.tick(time.Minute)); len(got) != 0 {
		t.Errorf("the first workload's Job counts for the second: %v", got)
	}
}

func TestASourceThatGoesQuietIsDown(t *testing.T) {
	r := newRig()
	r.apply(r.owner(key, "first"))
	r.tick(0)
	r.clock = r.clock.Add(assess.Defaults.Freshness() + time.Second)
	if s := r.Tick(); s.Sources[0].Status != workload.StatusStale || s.Workloads[0].Slots != nil || s.Counters[key] != nil {
		t.Errorf("got %+v with slots %+v", s.Sources, s.Workloads[0].Slots)
	}
}

func TestAClockJumpRestartsTheWindowAndKeepsTheCounters(t *testing.T) {
	for _, jump := range []time.Duration{-time.Hour, time.Hour} {
		r := newRig()
		owner := r.owner(key, "first")
		owner.Workload.Created = r.clock.Add(-24 * time.Hour)
		r.apply(owner, r.job("done", workload.Seen, workload.Succeeded))
		for range 20 {
			r.tick(time.Minute)
		}
		if s := r.tick(jump); !s.Workloads[0].WarmingUp || len(s.Workloads[0].History) != 1 || finished(s)[workload.Succeeded] != 1 {
			t.Errorf("after a jump of %s: %+v, %v", jump, s.Workloads[0], finished(s))
		}
	}
}

func TestTheFirstDeadLetterCountsWhenItCreatesItsQueue(t *testing.T) {
	r := newRig()
	r.apply(r.owner(key, "first"))
	var last *Snapshot
	for poll := range 12 {
		report := &workload.QueueReport{Key: key, UID: "first", AwaitsDeadLetters: poll < 2}
		if !report.AwaitsDeadLetters {
			report.DeadLetters = []workload.Queue{{Path: "orders-poison", Status: workload.StatusOK, Depth: workload.Some(1.0)}}
		}
		r.Apply(workload.Input{Queues: report})
		last = r.tick(assess.Defaults.PollInterval)
	}
	if got := last.Workloads[0].DeadLetters.New; got != workload.Some(1.0) {
		t.Errorf("got %v new dead letters, want 1", got)
	}
}

// size counts the elements of every map and slice that a value leads to.
func size(v reflect.Value) (elements int) {
	switch v.Kind() {
	case reflect.Pointer:
		return size(v.Elem())
	case reflect.Struct:
		for i := range v.NumField() {
			elements += size(v.Field(i))
		}
	case reflect.Map, reflect.Slice:
		for _, element := range v.Seq2() {
			elements += 1 + size(element)
		}
	default:
	}
	return elements
}

func TestAnHourOfChurnLeavesTheStateNoLarger(t *testing.T) {
	r, serial := newRig(), 0
	r.apply(r.owner(key, "first"))
	hour := func() int {
		for range time.Hour / assess.Defaults.PollInterval {
			for _, outcome := range []workload.Outcome{workload.Succeeded, workload.Failed, ""} {
				serial++
				uid := "job-" + strconv.Itoa(serial)
				r.apply(r.pod(uid, workload.Seen, workload.PodRunning), r.job(uid, workload.Seen, ""), r.job(uid, workload.Deleted, outcome), r.pod(uid, workload.Deleted, workload.PodFailed))
			}
			passing := r.owner(workload.Key{Namespace: "preview", Kind: workload.ScaledJob, Name: strconv.Itoa(serial)}, "uid")
			r.apply(passing, workload.Input{Event: &workload.Event{Namespace: "preview", Kind: "ScaledJob", Name: passing.Workload.Name, Reason: "KEDAScalerFailed", Last: r.clock}})
			r.tick(assess.Defaults.PollInterval)
			passing.Change = workload.Deleted
			r.apply(passing, workload.Input{Queues: &workload.QueueReport{Key: passing.Workload.Key, UID: "uid"}})
		}
		return size(reflect.ValueOf(r.Tracker))
	}
	if first, second := hour(), hour(); first == 0 || second > first {
		t.Errorf("the state holds %d elements after one hour, and %d after two", first, second)
	}
}

func TestAnAuthenticationMayGiveAnyKeyUntilItIsLookedUp(t *testing.T) {
	r := newRig()
	owner := r.owner(key, "first")
	owner.Workload.Spec.Triggers = []workload.Trigger{{Type: "rabbitmq", Auth: workload.AuthRef{Name: "login"}}, {Type: "rabbitmq"}}
	expect := func(want ...string) {
		t.Helper()
		if requests := r.QueueRequests(); !slices.Equal(requests[0].AuthKeys, want) || requests[1].AuthKeys != nil {
			t.Errorf("got %+v, want the keys %v for the first trigger alone", requests, want)
		}
	}
	r.apply(owner)
	expect("connection", "host", "vhostName")
	r.apply(workload.Input{References: &workload.References{Key: key, AuthKeys: map[int][]string{0: {"host"}}}})
	expect("host")
}
