package poll

import (
	"sync"
	"time"

	"keda-backlog-exporter/internal/workload"
)

// sourceState is what the poller knows about a source as a whole.
type sourceState struct {
	Source
	// silence is how long a working source can go without an answer.
	silence time.Duration

	mu sync.Mutex
	// claimed counts the source's requests, and unvisited those with no report yet.
	claimed, unvisited int
	inUseSince         time.Time
	answered, failed   time.Time
	failure            workload.Reason
	// published is empty while the source is not in use.
	published workload.Reason
}

// observe notes how a call ended. A missing queue is an answer like any other.
func (s *sourceState) observe(status workload.Reason, now time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if _, sourceAtFault := generalAdvice[status]; sourceAtFault {
		s.failed, s.failure = now, status
	} else {
		s.answered = now
	}
}

func (s *sourceState) count(claimed, unvisited int, now time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.claimed == 0 && claimed > 0 {
		s.inUseSince = now
	}
	s.claimed += claimed
	s.unvisited += unvisited
}

// status is a failure only when calls fail and none is answered.
func (s *sourceState) status(now time.Time) workload.Reason {
	first := s.published == "" || s.published == workload.StatusStarting
	switch {
	case s.claimed == 0:
		return ""
	case first && s.unvisited > 0 && now.Sub(s.inUseSince) < s.silence:
		return workload.StatusStarting
	case now.Sub(s.answered) < s.silence, s.answered.After(s.failed), now.Sub(s.failed) > 2*s.silence:
		return workload.StatusOK
	}
	return s.failure
}

// awaited is 0 for a source that is down, whose every call might take the whole timeout.
func (s *sourceState) awaited(now time.Time) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	if status := s.status(now); status != workload.StatusOK && status != workload.StatusStarting {
		return 0
	}
	return s.unvisited
}

// publish reports the source's health when it has changed, or always.
func (s *sourceState) publish(sink workload.Sink, now time.Time, always bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	status := s.status(now)
	if s.Unconfigured || status == s.published && (status == "" || !always) {
		return
	}
	s.published = status
	sink.Apply(workload.Input{Health: new(s.Health(status))})
}
