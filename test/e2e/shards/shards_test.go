//go:build e2e

package shards

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"keda-backlog-exporter/test/lab"
	"keda-backlog-exporter/test/load"
)

// moving is the metrics that depend on the instant of a poll, which differs between exporters.
var moving = []string{"keda_backlog_throughput_jobs_per_second", "keda_backlog_warming_up"}

func TestTwoShardsTogetherGiveWhatOneExporterGives(t *testing.T) {
	ctx := t.Context()
	l := lab.New(t, lab.Options{Parts: lab.CRDs})
	loaded, err := load.Start(ctx, l, load.Shape{ScaledJobs: 2 * load.Namespaces, Jobs: 8 * load.Namespaces})
	lab.Must(t, err)
	start := func(args ...string) *lab.Exporter {
		exporter, err := l.StartExporter(ctx, lab.ExporterOptions{Args: append(args, loaded.Args()...), Env: loaded.Env()})
		lab.Must(t, err)
		return exporter
	}
	var halves [2][]string
	for i := range load.Namespaces {
		halves[i%2] = append(halves[i%2], "--namespace="+load.Namespace(i))
	}
	whole := start()
	splits := map[string][]*lab.Exporter{
		"namespace": {start(halves[0]...), start(halves[1]...)},
		"selector":  {start("--selector=shard=0"), start("--selector=shard!=0")},
	}
	const churned = 100
	lab.Must(t, loaded.Churn(ctx, churned, 20*time.Millisecond, time.Second, time.Second))

	series := func(exporters ...*lab.Exporter) (map[string]float64, error) {
		all := map[string]float64{}
		for _, exporter := range exporters {
			samples, err := exporter.Scrape(ctx)
			if err != nil {
				return nil, err
			}
			for _, sample := range samples {
				name := sample.Metric.String()
				if _, twice := all[name]; twice {
					return nil, fmt.Errorf("both shards have %s", name)
				}
				if sample.Metric["workload"] != "" && !slices.Contains(moving, string(sample.Metric["__name__"])) {
					all[name] = float64(sample.Value)
				}
			}
		}
		return all, nil
	}
	for by, shards := range splits {
		lab.Eventually(t, 2*time.Minute, func() error {
			want, err := series(whole)
			if err != nil {
				return err
			}
			got, err := series(shards...)
			if err != nil {
				return err
			}
			finished := 0.0
			for _, name := range slices.Sorted(maps.Keys(want)) {
				if value, present := got[name]; !present || value != want[name] {
					return fmt.Errorf("split by %s: %s is %v (present: %v), want %v", by, name, value, present, want[name])
				}
				if strings.HasPrefix(name, "keda_backlog_jobs_finished_total") {
					finished += got[name]
				}
			}
			if len(got) != len(want) || finished != churned {
				return fmt.Errorf("split by %s: %d series and %v finished Jobs, want %d and %d", by, len(got), finished, len(want), churned)
			}
			return nil
		})
	}
}
