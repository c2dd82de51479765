// Package replay records what the sources see, and plays it back through a
// tracker on a fake clock. A recording holds inputs only, never results.
package replay

import (
	"compress/gzip"
	"encoding/json"
	"errors"
	"os"
	"sync"
	"time"

	"keda-backlog-exporter/internal/assess"
	"keda-backlog-exporter/internal/workload"
)

// header is a recording's first line.
type header struct {
	Settings assess.Settings
	Started  time.Time
}

// Step is an input, or with no input a tick.
type Step struct {
	At    time.Time
	Input *workload.Input `json:",omitempty"`
}

// Recorder writes a recording.
type Recorder struct {
	now func() time.Time

	mu      sync.Mutex
	file    *os.File
	gzip    *gzip.Writer
	encoder *json.Encoder
	err     error
}

// NewRecorder creates the file at path.
func NewRecorder(path string, settings assess.Settings, now func() time.Time) (*Recorder, error) {
	file, err := os.Create(path)
	if err != nil {
		return nil, err
	}
	r := &Recorder{now: now, file: file, gzip: gzip.NewWriter(file)}
	r.encoder = json.NewEncoder(r.gzip)
	r.err = r.encoder.Encode(header{settings, now()})
	return r, nil
}

// Record writes a step and does it, so that the file's order is the tracker's.
func (r *Recorder) Record(input *workload.Input, do func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.err == nil {
		r.err = r.encoder.Encode(Step{r.now().Truncate(time.Millisecond), input})
	}
	do()
}

// Close finishes the file, and returns the first error in writing it.
func (r *Recorder) Close() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	return errors.Join(r.err, r.gzip.Close(), r.file.Close())
}
