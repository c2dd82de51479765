//go:build e2e

// Package bench measures the built binary. Run it with make bench, on a quiet Linux machine.
package bench

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"testing"
	"text/tabwriter"
	"time"

	"github.com/prometheus/procfs"

	"keda-backlog-exporter/internal/assess"
	"keda-backlog-exporter/test/lab"
	"keda-backlog-exporter/test/load"
)

const patience = 5 * time.Minute

var mainLoad = load.Shape{Name: "500 ScaledJobs, 20,000 Jobs", ScaledJobs: 500, Jobs: 20_000}

func startLoad(b *testing.B, shape load.Shape) (*lab.Lab, *load.Load) {
	l := lab.New(b, lab.Options{Parts: lab.CRDs})
	loaded, err := load.Start(b.Context(), l, shape)
	lab.Must(b, err)
	go loaded.KeepPolling(l.Context())
	return l, loaded
}

// startExporter runs the exporter at its default timings, and waits until it shows the whole load.
func startExporter(b *testing.B, l *lab.Lab, loaded *load.Load, env ...string) *lab.Exporter {
	defaults := assess.Defaults
	exporter, err := l.StartExporter(b.Context(), lab.ExporterOptions{
		Env: append(loaded.Env(), env...),
		Args: append(loaded.Args(), "--poll-interval="+defaults.PollInterval.String(), "--window="+defaults.Window.String(),
			"--start-grace="+defaults.StartGrace.String(), "--web.enable-pprof"),
	})
	lab.Must(b, err)
	return exporter
}

func awaitWholeLoad(b *testing.B, exporter *lab.Exporter, loaded *load.Load) {
	lab.Eventually(b, patience, func() error {
		time.Sleep(time.Second)
		samples, err := exporter.Scrape(b.Context())
		if err != nil {
			return err
		}
		running, queues := sum(samples.Select("keda_backlog_slots", "workload_kind", "ScaledJob", "state", "running")), len(samples.Select("keda_backlog_dead_letter_messages"))
		if int(running) != loaded.Jobs/2 || queues != loaded.ScaledJobs {
			return fmt.Errorf("the exporter shows %v running slots and %d dead-letter queues", running, queues)
		}
		return nil
	})
}

func sum(samples lab.Samples) (total float64) {
	for _, sample := range samples {
		total += float64(sample.Value)
	}
	return total
}

func inspect[T any](b *testing.B, p *lab.Process, read func(procfs.Proc) (T, error)) T {
	proc, err := procfs.NewProc(p.PID())
	lab.Must(b, err)
	value, err := read(proc)
	lab.Must(b, err)
	return value
}

func peakMiB(b *testing.B, p *lab.Process) float64 {
	return float64(inspect(b, p, procfs.Proc.NewStatus).VmHWM) / (1 << 20)
}

func cpuSeconds(b *testing.B, p *lab.Process) float64 {
	return inspect(b, p, procfs.Proc.Stat).CPUTime()
}

func bytesRead(b *testing.B, p *lab.Process) uint64 { return inspect(b, p, procfs.Proc.IO).RChar }

// medianMillis times an action several times.
func medianMillis(runs int, action func()) float64 {
	times := make([]float64, runs)
	for i := range times {
		start := time.Now()
		action()
		times[i] = time.Since(start).Seconds() * 1000
	}
	slices.Sort(times)
	return times[runs/2]
}

var plainClient = &http.Client{Transport: &http.Transport{DisableCompression: true}}

// fetchMillis is the median time to read all of a page; headers go name, value.
func fetchMillis(b *testing.B, url string, headers ...string) float64 {
	return medianMillis(15, func() {
		request, err := http.NewRequestWithContext(b.Context(), http.MethodGet, url, nil)
		lab.Must(b, err)
		for header := range slices.Chunk(headers, 2) {
			request.Header.Set(header[0], header[1])
		}
		response, err := plainClient.Do(request)
		lab.Must(b, err)
		defer response.Body.Close()
		if _, err := io.Copy(io.Discard, response.Body); err != nil || response.StatusCode != http.StatusOK {
			b.Fatalf("%s: %s %v", url, response.Status, err)
		}
	})
}

func printTable(rows [][]string) {
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 1, ' ', 0)
	fmt.Fprintln(table)
	for _, row := range rows {
		for _, cell := range row {
			fmt.Fprintf(table, "| %s\t", cell)
		}
		fmt.Fprintln(table, "|")
	}
	table.Flush()
}
