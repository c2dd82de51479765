package lab

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/prometheus/common/model"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"
)

// A Mode is what a pod's worker does.
type Mode string

const (
	// Idle runs for ever and takes nothing. It is the default.
	Idle Mode = ""
	// Succeed handles one message, if there is one, and exits 0. On a poison message it exits 1.
	Succeed Mode = "succeed"
	// Await is Succeed, but waits for its message, as in a warm pool.
	Await Mode = "await"
	// Drain handles messages for ever, and gives poison messages back.
	Drain Mode = "drain"
	// Fail takes a message, gives it back and exits 1.
	Fail Mode = "fail"
	// OOM is Fail, but killed for memory.
	OOM Mode = "oom"
	// Hang takes a message and never finishes.
	Hang Mode = "hang"
	// CrashLoop exits 1 at once. The pod's restart policy makes it a loop.
	CrashLoop Mode = "crash-loop"
	// NeverStart stays in ContainerCreating.
	NeverStart Mode = "never-start"
	// Unpullable has an image that cannot be pulled.
	Unpullable Mode = "unpullable"
	// ConfigError refers to a Secret that is missing.
	ConfigError Mode = "config-error"
	// Unschedulable never finds a node.
	Unschedulable Mode = "unschedulable"
)

// Message bodies that no worker can handle.
const (
	// Poison makes its worker fail.
	Poison = "poison"
	// Endless makes its worker hang.
	Endless = "endless"
)

// WorkerEnv names the variable of a pod's first container that holds its
// Worker as YAML, such as {mode: succeed, queue: orders, work: 2s}.
const WorkerEnv = "LAB_WORKER"

// A Worker tells the stand-in node how a pod behaves.
type Worker struct {
	Mode Mode
	// Queue is an SQS queue's name, or a name given to StandInNode.AddQueue.
	// Without one, a worker acts as if it always had a message.
	Queue string
	// Work is the time that one message takes.
	Work time.Duration
	// ScheduleAfter is how long the pod is unschedulable first.
	ScheduleAfter time.Duration
	// Init is the fault of an init container: CrashLoop, Unpullable, ConfigError or Hang.
	// Succeed gives an init container with no fault.
	Init Mode
	// Sidecar adds a container that never exits.
	Sidecar bool
	// WillNotTerminate keeps a deleted pod in Terminating.
	WillNotTerminate bool
}

// workerText is a Worker as it stands in WorkerEnv.
type workerText struct {
	Mode             Mode           `json:"mode,omitempty"`
	Queue            string         `json:"queue,omitempty"`
	Work             model.Duration `json:"work,omitempty"`
	ScheduleAfter    model.Duration `json:"scheduleAfter,omitempty"`
	Init             Mode           `json:"init,omitempty"`
	WillNotTerminate bool           `json:"willNotTerminate,omitempty"`
}

// PodSpec returns the spec of a pod that behaves as the worker does.
func (w Worker) PodSpec(image string) corev1.PodSpec {
	// Strings, durations and booleans always marshal.
	text, _ := json.Marshal(workerText{w.Mode, w.Queue, model.Duration(w.Work), model.Duration(w.ScheduleAfter), w.Init, w.WillNotTerminate})
	spec := corev1.PodSpec{
		TerminationGracePeriodSeconds: new(int64(30 / Speedup)),
		Containers:                    []corev1.Container{{Name: "worker", Image: image, Env: []corev1.EnvVar{{Name: WorkerEnv, Value: string(text)}}}},
	}
	if w.Init != Idle {
		spec.InitContainers = []corev1.Container{{Name: "migrate", Image: "migrate:v1"}}
	}
	if w.Sidecar {
		spec.Containers = append(spec.Containers, corev1.Container{Name: "proxy", Image: "proxy:v1"})
	}
	return spec
}

func workerOf(pod *corev1.Pod) (Worker, error) {
	var w workerText
	for _, env := range pod.Spec.Containers[0].Env {
		if env.Name != WorkerEnv {
			continue
		}
		if err := yaml.UnmarshalStrict([]byte(env.Value), &w); err != nil {
			return Worker{}, fmt.Errorf("%s: %w", WorkerEnv, err)
		}
	}
	return Worker{
		Mode: w.Mode, Queue: w.Queue, Work: time.Duration(w.Work), ScheduleAfter: time.Duration(w.ScheduleAfter),
		Init: w.Init, WillNotTerminate: w.WillNotTerminate,
	}, nil
}

// A Queue is where stand-in workers get their messages. It must be safe for concurrent use.
type Queue interface {
	// Receive takes one message without waiting, or returns nil if there is none.
	Receive(ctx context.Context) (*Message, error)
}

// A Message is one that a worker holds.
type Message struct {
	Body string
	// Ack removes the message for good, and Reject gives it up as failed. Either may be nil.
	Ack, Reject func(context.Context) error
}

// bottomless is the queue of a worker that names none.
type bottomless struct{}

func (bottomless) Receive(context.Context) (*Message, error) { return &Message{}, nil }

const (
	exitFailed     = 1
	exitOOM        = 137
	exitTerminated = 143
)

// work is one run of the worker's container, and returns its exit code.
func (w Worker) work(ctx context.Context, queue Queue) int32 {
	if w.Mode == CrashLoop {
		return exitFailed
	}
	// Work includes the calls to the queue, so that a slow emulator does not change a worker's pace.
	due := time.Now()
	for w.Mode != Idle && ctx.Err() == nil {
		message, err := queue.Receive(ctx)
		if err != nil || message == nil {
			if err == nil && w.Mode != Await && w.Mode != Drain && w.Mode != Hang {
				return w.exitCode(nil)
			}
			Sleep(ctx, PollingInterval)
			due = time.Now()
			continue
		}
		due = due.Add(w.Work)
		if w.Mode == Hang || message.Body == Endless || !Sleep(ctx, max(time.Until(due), w.Work/2, 10*time.Millisecond)) {
			break
		}
		code, settle := w.exitCode(message), message.Ack
		if code != 0 {
			settle = message.Reject
		}
		if settle != nil && settle(ctx) != nil {
			code = exitFailed
		}
		if w.Mode != Drain {
			return code
		}
	}
	<-ctx.Done()
	return exitTerminated
}

func (w Worker) exitCode(message *Message) int32 {
	switch {
	case w.Mode == OOM:
		return exitOOM
	case w.Mode == Fail, message != nil && message.Body == Poison:
		return exitFailed
	default:
		return 0
	}
}
