package kube

import (
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"

	"keda-backlog-exporter/internal/assess"
	"keda-backlog-exporter/internal/tracker"
	"keda-backlog-exporter/internal/workload"
)

// story plays statuses that real kubelets and controllers write, and the lab's node does not, through
// to the verdict at default settings. The same happens to each of its slots, while the queue grows.
type story struct {
	t       *testing.T
	tracker *tracker.Tracker
	key     workload.Key
	second  int
	// faults holds each faulty verdict so far, and stuck each reason for a stuck slot.
	faults map[assess.Reason]bool
	stuck  map[workload.StuckReason]bool
	last   *assess.Assessment
}

const storySlots = 4

func newStory(t *testing.T, kind workload.Kind) *story {
	s := &story{t: t, key: orders, faults: map[assess.Reason]bool{}, stuck: map[workload.StuckReason]bool{}}
	s.key.Kind, s.tracker = kind, tracker.New(assess.Defaults, func() time.Time { return at(s.second) })
	s.wait(1)
	if kind == workload.ScaledJob {
		s.jobs("", "")
	} else {
		s.tracker.Apply(workload.Input{Target: &workload.Target{Owner: s.key, Replicas: workload.Some(storySlots)}})
	}
	return s
}

func stamp(second int) string { return at(second).Format(`"` + time.RFC3339 + `"`) }

func (s *story) jobs(labels, rest string) {
	for i := range storySlots {
		job := shrinkJob(decode[batchv1.Job](s.t, fmt.Sprintf(`{metadata: {uid: j%d, creationTimestamp: %s, labels: {%s}}, %s}`, i, stamp(0), labels, rest)))
		job.Owner = s.key
		s.tracker.Apply(workload.Input{Job: job})
	}
}

func (s *story) pods(name string, created int, metadata, status string) {
	for i := range storySlots {
		pod := shrinkPod(decode[corev1.Pod](s.t, fmt.Sprintf(`{metadata: {uid: %s-%d, creationTimestamp: %s, %s},
			spec: {restartPolicy: OnFailure, containers: [{name: a}]}, status: {%s}}`, name, i, stamp(created), metadata, status)), s.key)
		if s.key.Kind == workload.ScaledJob {
			pod.JobUID = fmt.Sprint("j", i)
		}
		s.tracker.Apply(workload.Input{Pod: pod})
	}
}

func (s *story) wait(seconds int) {
	for end := s.second + seconds; s.second < end; s.second++ {
		if s.second%int(assess.Defaults.PollInterval.Seconds()) == 0 {
			s.poll()
		}
	}
}

func (s *story) poll() {
	s.tracker.Apply(workload.Input{Health: &workload.Health{Source: workload.SourceKubernetes, Status: workload.StatusOK}})
	s.tracker.Apply(workload.Input{Workload: &workload.Workload{
		Key: s.key, UID: "w", Platform: workload.SourceKubernetes, Created: at(0),
		Spec:   workload.Spec{Max: workload.Some(storySlots), Triggers: []workload.Trigger{{Type: "aws-sqs-queue"}}},
		Status: workload.Status{Ready: workload.Condition{Status: "True"}, Active: workload.Condition{Status: "True"}, LastActive: at(s.second)},
	}})
	waiting := float64(100 + s.second/3)
	s.tracker.Apply(workload.Input{Queues: &workload.QueueReport{Key: s.key, UID: "w", Source: "sqs", Queues: []workload.Queue{{
		Path: "a/b/q", Status: workload.StatusOK, VisibilitySeconds: workload.Some(180.0),
		Waiting: workload.Some(waiting), InFlight: workload.Some[float64](storySlots), Depth: workload.Some(waiting + storySlots),
	}}}})
	s.last = s.tracker.Tick().Workloads[0]
	if reason := s.last.Verdict.Reason; !slices.Contains([]assess.Reason{assess.Idle, assess.Healthy, assess.Unknown}, reason) {
		s.faults[reason] = true
	}
	if s.last.Slots != nil {
		for reason := range s.last.Slots.StuckBy {
			s.stuck[reason] = true
		}
	}
}

func (s *story) expectSoFar(faults, stuck string) {
	s.t.Helper()
	expectEqual(s.t, fmt.Sprint(slices.Sorted(maps.Keys(s.faults)), slices.Sorted(maps.Keys(s.stuck))), "["+faults+"] ["+stuck+"]")
}

func runningSince(second int) string { return `state: {running: {startedAt: ` + stamp(second) + `}}` }

// restartInPlace has the worker fail after each run, with the kubelet's back-off between runs.
func (s *story) restartInPlace(run int) {
	before := ""
	for restarts, backOff := range []int{1, 10, 20, 40, 80, 160} {
		show := func(state string) {
			s.pods("p", 0, "", fmt.Sprintf(`phase: Running, containerStatuses: [{name: a, restartCount: %d, %s%s}]`, restarts, state, before))
		}
		show(runningSince(s.second))
		s.wait(run)
		ended := fmt.Sprintf(`{terminated: {exitCode: 137, reason: OOMKilled, startedAt: %s, finishedAt: %s}}`, stamp(s.second-run), stamp(s.second))
		show("state: " + ended)
		if before = ", lastState: " + ended; restarts > 0 {
			show("state: {waiting: {reason: CrashLoopBackOff}}")
		}
		s.wait(backOff)
	}
}

func TestWorkersThatFailInPlaceAfterAWhileAreFailingJobs(t *testing.T) {
	for _, run := range []int{90, 120, 300} {
		s := newStory(t, workload.ScaledJob)
		s.restartInPlace(run)
		s.expectSoFar("jobs_failing", "")
	}
}

func TestWorkersThatFailInPlaceAtOnceAreACrashLoop(t *testing.T) {
	s := newStory(t, workload.ScaledJob)
	s.restartInPlace(2)
	s.expectSoFar("slots_stuck", "crash_loop")
}

func TestFailuresThatAPolicyIgnoresStillDelayTheNextPod(t *testing.T) {
	s := newStory(t, workload.ScaledJob)
	for attempt := range 8 {
		s.wait(5)
		s.pods(fmt.Sprint("p", attempt), s.second-5, "", fmt.Sprintf(
			`phase: Failed, containerStatuses: [{name: a, state: {terminated: {exitCode: 75, startedAt: %s, finishedAt: %s}}}]`, stamp(s.second-5), stamp(s.second)))
		s.wait(min(10<<attempt, 600))
	}
	s.expectSoFar("jobs_failing", "")
}

func TestAnInitContainerThatCameThroughIsNoCrashLoop(t *testing.T) {
	s := newStory(t, workload.ScaledJob)
	s.pods("p", 0, "", `phase: Pending, initContainerStatuses: [{name: i, restartCount: 1, state: {waiting: {reason: CrashLoopBackOff}}}]`)
	s.wait(10)
	s.pods("p", 0, "", `phase: Pending, initContainerStatuses: [{name: i, restartCount: 2, state: {terminated: {exitCode: 0}}}]`)
	s.wait(240)
	s.expectSoFar("", "")
}

func TestReplicasOnALostNodeDoNotRunNorCountOnceReplaced(t *testing.T) {
	s := newStory(t, workload.ScaledObject)
	lost := `phase: Running, containerStatuses: [{name: a, ` + runningSince(0) + `}],
		conditions: [{type: Ready, status: "False", lastTransitionTime: ` + stamp(1) + `}, {type: ContainersReady, status: "True"}]`
	s.pods("old", 0, "", lost)
	s.wait(300)
	expectEqual(t, s.last.Slots.Running, 0)
	s.pods("old", 0, "deletionTimestamp: "+stamp(s.second+30), lost)
	s.pods("new", s.second, "", `phase: Running, containerStatuses: [{name: a, `+runningSince(s.second)+`}]`)
	s.wait(400)
	expectEqual(t, [2]int{s.last.Slots.Running, s.last.Slots.Total()}, [2]int{storySlots, storySlots})
}

func TestAPodThatBlocksItsReplacementHoldsItsSlot(t *testing.T) {
	s := newStory(t, workload.ScaledObject)
	s.pods("p", 0, "deletionTimestamp: "+stamp(30), "phase: Running")
	s.wait(400)
	expectEqual(t, s.last.Slots.StuckBy, map[workload.StuckReason]int{workload.StuckTerminating: storySlots})
}

func TestAJobThatKueueHoldsWaitsForCapacity(t *testing.T) {
	for labels, want := range map[string]string{"": "suspended", kueueLabel + ": batch": "unschedulable"} {
		s := newStory(t, workload.ScaledJob)
		s.jobs(labels, "spec: {suspend: true}")
		s.wait(400)
		s.expectSoFar("slots_stuck", want)
	}
}
