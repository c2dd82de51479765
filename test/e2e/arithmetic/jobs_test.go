//go:build e2e

package arithmetic

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"keda-backlog-exporter/internal/scaling"
	"keda-backlog-exporter/test/lab"
)

const (
	jobSpecs    = 48
	jobRounds   = 6
	mostRunning = 6
	patience    = 3 * time.Minute
)

// No Job controller runs here, so the Jobs stay just as each round lays them out.
func TestScaledJobsCreateWhatTheSumSays(t *testing.T) {
	l := lab.New(t, lab.Options{
		Parts:    lab.KEDA | lab.Node,
		Operator: lab.OperatorOptions{Env: []string{fmt.Sprint("KEDA_HTTP_DEFAULT_TIMEOUT=", patience.Milliseconds())}},
	})
	var limits factors
	eachSpec(t, jobSpecs, func(t *testing.T, index int, random *rand.Rand) {
		s := deploySteppedJob(t, l, index, random)
		spec := specOf(t, l, lab.ScaledJobs, s.Workload)
		for range jobRounds {
			running, pending := random.IntN(mostRunning+1), oneOf(random, 0, 0, 1, 2, 4)
			values := make([]float64, len(s.Triggers))
			for i := range values {
				values[i] = float64(oneOf(random, 0, 1, random.IntN(8), random.IntN(20), random.IntN(60)))
			}
			state := scaling.JobState{Unfinished: running + pending, Pending: pending}
			want := scaling.Jobs(spec, readingsOf(spec, values), state, scaling.ParseVersion(lab.KEDAVersion))
			limits.add(want.LimitedBy)

			got := s.poll(t, running, pending, values, time.Second)
			if got != want.Create {
				// KEDA counts from a cache that cannot be seen from outside. On a busy
				// machine it may have lagged; a wrong sum is wrong again.
				t.Logf("KEDA created %d, not %d; trying again", got, want.Create)
				got = s.poll(t, running, pending, values, 10*time.Second)
			}
			if got != want.Create {
				t.Errorf("KEDA created %d Jobs, want %d\nspec: %+v\nvalues %v, %+v\n%s", got, want.Create, *spec, values, state, strings.Join(want.Steps, "\n"))
			}
		}
	})
	limits.require(t, scaling.ByDemand, scaling.ByMaximum, scaling.ByMinimum, scaling.ByStrategy, scaling.ByActivation)
}

// A steppedJob is a ScaledJob that KEDA polls one step at a time: the read of
// its first trigger is held until the test lets it go.
type steppedJob struct {
	lab.Workload
	lab      *lab.Lab
	values   atomic.Pointer[[]float64]
	stepping atomic.Bool
	reads    atomic.Int32
	// polls receives, for each poll that begins, the channel that lets it go on.
	polls chan chan struct{}
	held  chan struct{}
}

func deploySteppedJob(t *testing.T, l *lab.Lab, index int, random *rand.Rand) *steppedJob {
	t.Helper()
	s := &steppedJob{lab: l, polls: make(chan chan struct{})}
	s.Workload = lab.Workload{Namespace: fmt.Sprint("jobs-", index), Name: "worker", Spec: randomJobSpec(index, random)}
	s.Triggers = serveTriggers(t, l, random, s.answer)
	lab.Must(t, l.Deploy(t.Context(), s.Workload))

	pods := l.Client.CoreV1().Pods(s.Namespace)
	for i := range mostRunning {
		name := fmt.Sprint("running-", i)
		_, err := pods.Create(t.Context(), &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{"job-name": name}},
			Spec:       lab.Worker{Mode: lab.Idle}.PodSpec("worker:v1"),
		}, metav1.CreateOptions{})
		lab.Must(t, err)
	}
	// KEDA restarts the loop of a new ScaledJob, which would upset the stepping.
	lab.Eventually(t, patience, func() error {
		time.Sleep(2 * time.Second)
		if s.reads.Load() < 5 {
			return errors.New("KEDA's loop has not settled")
		}
		running, err := pods.List(t.Context(), metav1.ListOptions{FieldSelector: "status.phase=Running"})
		if err == nil && len(running.Items) < mostRunning {
			return errors.New("the pods are not running")
		}
		return err
	})
	s.stepping.Store(true)
	s.awaitPoll(t)
	return s
}

func randomJobSpec(index int, random *rand.Rand) lab.Fields {
	strategy := lab.Fields{"strategy": []string{"default", "custom", "accurate", "eager"}[index%4]}
	if calculation := oneOf(random, "", "max", "min", "avg", "sum"); calculation != "" {
		strategy["multipleScalersCalculation"] = calculation
	}
	if strategy["strategy"] == "custom" {
		strategy["customScalingQueueLengthDeduction"] = random.IntN(3)
		strategy["customScalingRunningJobPercentage"] = oneOf(random, "0", "0.3", "0.5", "1.0", "1.5", "half")
	}
	spec := lab.Fields{"pollingInterval": 1, "scalingStrategy": strategy, "minReplicaCount": oneOf(random, 0, 0, 0, 1, 2, 5)}
	if random.IntN(8) > 0 {
		spec["maxReplicaCount"] = 1 + random.IntN(14)
	}
	return spec
}

func (s *steppedJob) answer(r *http.Request, index int) float64 {
	if index == 0 {
		s.reads.Add(1)
	}
	if index == 0 && s.stepping.Load() {
		proceed := make(chan struct{})
		select {
		case s.polls <- proceed:
		case <-r.Context().Done():
		}
		select {
		case <-proceed:
		case <-r.Context().Done():
		}
	}
	if values := s.values.Load(); values != nil {
		return (*values)[index]
	}
	return 0
}

// awaitPoll returns when KEDA begins a poll, which shows that the one before is over.
func (s *steppedJob) awaitPoll(t *testing.T) {
	t.Helper()
	select {
	case s.held = <-s.polls:
	case <-time.After(patience):
		t.Fatal("KEDA does not poll")
	}
}

// poll lays out the Jobs, lets one poll read the values, and returns how many Jobs it created.
func (s *steppedJob) poll(t *testing.T, running, pending int, values []float64, cacheDelay time.Duration) int {
	t.Helper()
	jobs := s.lab.Client.BatchV1().Jobs(s.Namespace)
	lab.Must(t, jobs.DeleteCollection(t.Context(), metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationBackground)}, metav1.ListOptions{}))
	pod := lab.Worker{}.PodSpec("worker:v1")
	pod.RestartPolicy = corev1.RestartPolicyNever
	for state, count := range map[string]int{"running": running, "pending": pending} {
		for i := range count {
			_, err := jobs.Create(t.Context(), &batchv1.Job{
				ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint(state, "-", i), Labels: map[string]string{"scaledjob.keda.sh/name": s.Name}},
				Spec:       batchv1.JobSpec{Template: corev1.PodTemplateSpec{Spec: pod}},
			}, metav1.CreateOptions{})
			lab.Must(t, err)
		}
	}
	time.Sleep(cacheDelay)

	s.values.Store(&values)
	close(s.held)
	s.awaitPoll(t)
	after, err := s.lab.CountJobs(t.Context(), s.Namespace)
	lab.Must(t, err)
	return after["unfinished"] - running - pending
}
