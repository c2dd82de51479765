package stage

import (
	"net/http"
	"slices"
	"time"

	"keda-backlog-exporter/test/lab"
)

// In lab time, four seconds stand for a minute.
const (
	minute = time.Minute / lab.Speedup
	// FixAfter is how long the case that is fixed midway stays broken.
	FixAfter = 24 * minute
)

var (
	quickJob = lab.Worker{Mode: lab.Succeed, Work: time.Second}
	slowJob  = lab.Worker{Mode: lab.Succeed, Work: time.Hour}

	inFlightUncounted = map[string]string{"scaleOnInFlight": "false"}
)

// backlog is the script of a workload that meets a pile of messages with the given workers.
func backlog(limit, messages int, worker lab.Worker) func(*scene) {
	return func(s *scene) {
		s.deploy(limit, worker)
		s.send(messages)
		s.staged()
	}
}

// arrivals is the script of a workload that meets a steady stream.
func arrivals(limit int, interval time.Duration, worker lab.Worker) func(*scene) {
	return func(s *scene) {
		s.deploy(limit, worker)
		s.feed(interval)
		s.staged()
	}
}

var scripts = map[string]func(*scene){
	"all-slots-hang": func(s *scene) {
		const expected = 3 * minute
		s.Annotations["keda-backlog/expected-duration"] = expected.String()
		s.deploy(6, lab.Worker{Mode: lab.Hang})
		s.send(57)
		s.untilDepth(51, 6)
		s.stagedWithThreshold(expected)
	},
	// The message comes back into view, but KEDA takes the hung Job to cover it.
	"one-hung-job": func(s *scene) {
		s.keepHistory(20)
		s.useQueue(lab.QueueOptions{Visibility: 2 * minute}, nil)
		s.deploy(30, quickJob)
		s.send(8)
		s.untilJobs(8, 0)
		s.untilDepth(0, 0)
		s.do(func() error { return s.queue.SendBodies(s.ctx, lab.Endless) })
		s.untilDepth(0, 1)
		s.stagedWithThreshold(lab.StartGrace)
	},
	"unpullable": func(s *scene) {
		s.Image = "thumbs:v2.1"
		s.useQueueWithDeadLetters()
		s.deploy(20, quickJob)
		s.feed(2 * time.Second)
		s.untilJobs(5, 0)
		s.rollOut("thumbs:v2.2", lab.Worker{Mode: lab.Unpullable})
		s.staged()
		s.wait(minute)
		s.send(350)
	},
	"unschedulable": backlog(4, 9, lab.Worker{Mode: lab.Unschedulable}),
	"podless": func(s *scene) {
		s.forbid("pods")
		backlog(3, 31, quickJob)(s)
	},
	"sidecar-held": backlog(3, 44, lab.Worker{Mode: lab.Succeed, Work: time.Second, Sidecar: true}),
	"config-error": backlog(5, 120, lab.Worker{Mode: lab.ConfigError}),
	"never-starts": backlog(2, 6, lab.Worker{Mode: lab.NeverStart}),
	"suspended": func(s *scene) {
		s.JobSpec = lab.Fields{"suspend": true}
		backlog(2, 14, quickJob)(s)
	},
	// The deadline deletes the pod, and the Job cannot fail until the pod has gone.
	"terminating": func(s *scene) {
		s.JobSpec = lab.Fields{"activeDeadlineSeconds": minute / time.Second}
		s.deploy(2, lab.Worker{Mode: lab.Hang, WillNotTerminate: true})
		s.send(23)
		s.wait(minute + lab.PollingInterval)
		s.staged()
	},
	"crash-loop": backlog(3, 86, lab.Worker{Mode: lab.CrashLoop}),
	"jobs-refused": func(s *scene) {
		s.forbid("count/jobs.batch")
		backlog(2, 38, quickJob)(s)
	},
	"queue-deleted": func(s *scene) {
		s.deploy(10, quickJob)
		s.untilPolled()
		s.do(func() error { return s.queue.Delete(s.ctx) })
		s.staged()
	},
	"external-scaler-down": func(s *scene) {
		s.Triggers = []lab.Trigger{{Type: "external", Metadata: map[string]string{"scalerAddress": lab.FreeAddr()}}}
		s.deploy(10, quickJob)
		s.staged()
	},
	// A read that never returns holds up KEDA's loop for this workload alone, with no error.
	"polling-stopped": func(s *scene) {
		s.deploy(10, quickJob)
		s.untilPolled()
		s.lab.SQS.Intercept(lab.KEDAAccessKey, QueueName(s.c), lab.NeverAnswer)
		s.wait(lab.PollingInterval)
		s.feed(time.Second)
		s.staged()
	},
	"fallback": func(s *scene) {
		s.Min = 1
		s.Spec["fallback"] = lab.Fields{"failureThreshold": 3, "replicas": 2}
		s.deploy(8, lab.Worker{Mode: lab.Drain, Work: time.Second})
		s.feed(2 * time.Second)
		s.untilPolled()
		s.lab.SQS.Intercept(lab.KEDAAccessKey, QueueName(s.c), func(w http.ResponseWriter, _ *http.Request) {
			http.Error(w, `{"__type": "AccessDeniedException", "message": "not authorized"}`, http.StatusForbidden)
		})
		s.staged()
	},
	"below-activation": func(s *scene) {
		s.useQueue(lab.QueueOptions{}, map[string]string{"activationQueueLength": "1"})
		backlog(10, 1, quickJob)(s)
	},
	"starved": func(s *scene) {
		s.useQueue(lab.QueueOptions{}, inFlightUncounted)
		s.deploy(10, slowJob)
		s.send(1)
		s.untilDepth(0, 1)
		// KEDA can make a second Job from a stale count. It must be gone before the second message comes.
		s.wait(2 * lab.PollingInterval)
		s.send(1)
		s.staged()
	},
	"over-scaling": func(s *scene) {
		s.Spec["scalingStrategy"] = lab.Fields{"strategy": "accurate"}
		backlog(10, 1, slowJob)(s)
	},
	"flapping": func(s *scene) {
		s.Spec["cooldownPeriod"] = minute / time.Second
		s.useQueue(lab.QueueOptions{Visibility: 2 * minute}, inFlightUncounted)
		backlog(5, 1, lab.Worker{Mode: lab.Drain, Work: 10 * minute})(s)
	},
	"bad-rollout": func(s *scene) {
		s.keepHistory(0)
		s.deploy(3, quickJob)
		s.feed(2 * time.Second)
		s.wait(4 * minute)
		s.rollOut("refunds:v1.5", lab.Worker{Mode: lab.Fail, Work: 2 * time.Second})
		s.staged()
	},
	"poison": func(s *scene) {
		s.useQueueWithDeadLetters()
		s.deploy(8, quickJob)
		s.send(4)
		s.feed(2*time.Second, append([]string{lab.Poison}, slices.Repeat([]string{"work"}, 9)...)...)
		s.staged()
	},
	"no-progress":      backlog(3, 64, lab.Worker{Mode: lab.Idle}),
	"jobs-at-capacity": arrivals(2, time.Second*2/3, lab.Worker{Mode: lab.Succeed, Work: 2 * time.Second}),
	"replicas-at-capacity": func(s *scene) {
		// Whether a poll sees the depth fall is chance. Messages held past this timeout show that the workers take new ones.
		s.useQueue(lab.QueueOptions{Visibility: 3 * minute}, nil)
		arrivals(3, time.Second/2, lab.Worker{Mode: lab.Drain, Work: 3 * time.Second})(s)
	},
	"fixed-midway": func(s *scene) {
		s.useQueueWithDeadLetters()
		backlog(3, 90, lab.Worker{Mode: lab.ConfigError})(s)
		s.wait(FixAfter)
		s.rollOut("price-import:v1.5", quickJob)
		s.fixed()
	},
	"paused": func(s *scene) {
		s.deploy(10, quickJob)
		s.untilPolled()
		s.Annotations["autoscaling.keda.sh/paused"] = "true"
		s.deploy(10, quickJob)
		s.wait(lab.PollingInterval)
		s.feed(time.Second)
		s.staged()
	},

	"warm-pool": func(s *scene) {
		s.Min = 2
		s.deploy(10, lab.Worker{Mode: lab.Await, Work: time.Second})
		s.staged()
	},
	"old-workers": func(s *scene) {
		s.useQueueWithDeadLetters()
		backlog(3, 300, lab.Worker{Mode: lab.Drain, Work: 2 * time.Second})(s)
	},
	"waiting-for-node": arrivals(10, 2*minute, lab.Worker{Mode: lab.Succeed, Work: time.Second, ScheduleAfter: 3 * minute}),
	"burst": func(s *scene) {
		s.deploy(5, quickJob)
		s.staged()
		s.wait(lab.Window + minute)
		s.send(40)
	},
	"old-failures": (*scene).staged,
	"cron": func(s *scene) {
		// Two windows that overlap keep it active at any time of day.
		for _, window := range [][2]string{{"0 0 * * *", "0 13 * * *"}, {"0 12 * * *", "0 1 * * *"}} {
			s.Triggers = append(s.Triggers, lab.Trigger{Type: "cron", Metadata: map[string]string{
				"timezone": "UTC", "start": window[0], "end": window[1], "desiredReplicas": "2",
			}})
		}
		s.deploy(2, lab.Worker{Mode: lab.Idle})
		s.staged()
	},
}

func leaveOldFailures(s *scene) {
	const failures = 100
	s.keepHistory(failures)
	s.deploy(10, quickJob)
	s.untilPolled()
	failing := s.Workload
	failing.Worker = lab.Worker{Mode: lab.Fail}
	s.do(func() error { return s.lab.CreateJobs(s.ctx, failing, failures) })
	s.untilJobs(0, failures)
}
