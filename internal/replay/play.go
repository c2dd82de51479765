package replay

import (
	"compress/gzip"
	"context"
	"embed"
	"encoding/json"
	"fmt"
	"io"
	"iter"
	"time"

	"keda-backlog-exporter/internal/assess"
	"keda-backlog-exporter/internal/tracker"
)

//go:embed recordings
var recordings embed.FS

// Fleet names the recording of every staged case.
const Fleet = "fleet"

// Recording is a run of the exporter's sources.
type Recording struct {
	Settings assess.Settings
	Started  time.Time
	Steps    []Step
}

// Load reads a recording that is built into the binary.
func Load(name string) (*Recording, error) {
	file, err := recordings.Open("recordings/" + name + ".jsonl.gz")
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return Read(file)
}

// Read reads what a Recorder wrote.
func Read(file io.Reader) (*Recording, error) {
	lines, err := gzip.NewReader(file)
	if err != nil {
		return nil, err
	}
	decoder := json.NewDecoder(lines)
	// A field that has since been renamed would otherwise replay as unknown.
	decoder.DisallowUnknownFields()
	var first header
	err = decoder.Decode(&first)
	recording := &Recording{Settings: first.Settings, Started: first.Started}
	for err == nil && decoder.More() {
		var step Step
		err = decoder.Decode(&step)
		recording.Steps = append(recording.Steps, step)
	}
	if err != nil {
		return nil, fmt.Errorf("reading the recording, which make record writes anew: %w", err)
	}
	return recording, nil
}

// Play feeds the recording to a new tracker, and yields each tick's snapshot.
func (r *Recording) Play() iter.Seq[*tracker.Snapshot] {
	return func(yield func(*tracker.Snapshot) bool) {
		now := r.Started
		t := tracker.New(r.Settings, func() time.Time { return now })
		for _, step := range r.Steps {
			if now = step.At; step.Input != nil {
				t.Apply(*step.Input)
				continue
			}
			snapshot := *t.Tick()
			snapshot.Replay = true
			if !yield(&snapshot) {
				return
			}
		}
	}
}

// Loop plays the last stretch of the recording at its own pace, over and over
// until ctx ends. All before it is played at once, so the window is always warm.
func (r *Recording) Loop(ctx context.Context, stretch time.Duration, publish func(*tracker.Snapshot)) {
	from := r.Steps[len(r.Steps)-1].At.Add(-stretch)
	pace := time.NewTicker(r.Settings.PollInterval)
	defer pace.Stop()
	for {
		for snapshot := range r.Play() {
			if snapshot.At.Before(from) {
				continue
			}
			publish(snapshot)
			select {
			case <-ctx.Done():
				return
			case <-pace.C:
			}
		}
	}
}
