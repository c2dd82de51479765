//go:build e2e

// Package fleet stages every case side by side on one lab, watched by one
// exporter. All of the package's tests share that lab, and run in parallel.
package fleet

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"keda-backlog-exporter/test/cases/stage"
	"keda-backlog-exporter/test/lab"
)

// fleet is the running lab. Tests may add workloads in namespaces of their own,
// but must leave the cases and the shared processes alone.
var fleet struct {
	Lab      *lab.Lab
	Exporter *lab.Exporter
	Cases    *stage.Fleet
}

// A file of this package takes part in the set-up by appending to these in an init function.
var (
	// beforeLab may change the lab's options, such as the rule files. The directory lasts for the run.
	beforeLab []func(dir string, options *lab.Options) error
	// beforeExporter may change the exporter's options, such as its identity.
	beforeExporter []func(ctx context.Context, l *lab.Lab, options *lab.ExporterOptions) error
)

func TestMain(m *testing.M) {
	flag.Parse()
	if err := runFleet(context.Background(), m); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func runFleet(ctx context.Context, m *testing.M) (err error) {
	// The tests mostly wait, so the number of cores must not limit them.
	if err := flag.Set("test.parallel", "256"); err != nil {
		return err
	}
	exporterOptions := lab.ExporterOptions{Args: []string{"--workload-labels=team"}}
	recording := os.Getenv("RECORD")
	if recording != "" {
		if !filepath.IsAbs(recording) {
			recording = lab.RepoPath(recording)
		}
		exporterOptions.Args = append(exporterOptions.Args, "--record="+recording)
		// Other tests add workloads, which do not belong in the recording.
		if err := errors.Join(flag.Set("test.run", "^TestEveryCaseGetsItsVerdict$"), os.MkdirAll(filepath.Dir(recording), 0o750)); err != nil {
			return err
		}
	}

	dir, err := os.MkdirTemp("", "keda-backlog-fleet-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	options := lab.Options{Parts: lab.Everything}
	for _, hook := range beforeLab {
		if err := hook(dir, &options); err != nil {
			return err
		}
	}
	if fleet.Lab, err = lab.Start(ctx, options); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, fleet.Lab.Stop(err != nil)) }()
	if err := stageCases(ctx, exporterOptions); err != nil {
		return err
	}

	if m.Run() != 0 {
		err = errors.New("the fleet's tests failed")
	}
	if recording != "" {
		err = errors.Join(err, finishRecording(recording))
	}
	return errors.Join(err, fleet.Cases.Err())
}

func stageCases(ctx context.Context, options lab.ExporterOptions) (err error) {
	for _, hook := range beforeExporter {
		if err := hook(ctx, fleet.Lab, &options); err != nil {
			return err
		}
	}
	if fleet.Cases, err = stage.Prepare(ctx, fleet.Lab); err != nil {
		return err
	}
	if fleet.Exporter, err = fleet.Lab.StartExporter(ctx, options); err != nil {
		return err
	}
	fleet.Cases.Start()
	go observe(fleet.Lab.Context())
	return nil
}

// finishRecording has the exporter flush x.jsonl.gz, and writes x.timeline.json beside it.
func finishRecording(recording string) error {
	fleet.Exporter.Stop()
	if code := fleet.Exporter.ExitCode(); code != 0 {
		return fmt.Errorf("the exporter exited with code %d, so the recording may be cut short", code)
	}
	timeline, err := json.MarshalIndent(fleet.Cases.Timeline(), "", "  ")
	if err != nil {
		return err
	}
	return os.WriteFile(strings.TrimSuffix(recording, ".jsonl.gz")+".timeline.json", append(timeline, '\n'), 0o600)
}
