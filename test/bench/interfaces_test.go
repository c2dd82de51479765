//go:build e2e

package bench

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"keda-backlog-exporter/alerts"
	"keda-backlog-exporter/dashboards"
	"keda-backlog-exporter/dashboards/dashboardtest"
	"keda-backlog-exporter/internal/human"
	"keda-backlog-exporter/test/lab"
	"keda-backlog-exporter/test/load"
)

var shapes = []load.Shape{
	{Name: "small", ScaledJobs: 10, Jobs: 200},
	mainLoad,
	{Name: "1 ScaledJob, 20,000 Jobs", ScaledJobs: 1, Jobs: 20_000},
	{Name: "5,000 idle", ScaledJobs: 5000},
	{Name: "20,000 unrelated pods", ScaledJobs: 10, Jobs: 200, UnrelatedPods: 20_000},
	{Name: "1,000 queues at 500 ms", ScaledJobs: 500, BrokerDelay: 500 * time.Millisecond},
}

// BenchmarkInterfaces times every interface on each shape of load.
func BenchmarkInterfaces(b *testing.B) {
	rows := [][]string{{"Measure"}}
	for _, shape := range shapes {
		b.Run(shape.Name, func(b *testing.B) {
			rows[0] = append(rows[0], shape.Name)
			timeInterfaces(b, shape, func(measure string, value float64) {
				at := slices.IndexFunc(rows, func(row []string) bool { return row[0] == measure })
				if at < 0 {
					at, rows = len(rows), append(rows, []string{measure})
				}
				rows[at] = append(rows[at], human.Count(value))
			})
		})
	}
	printTable(rows)
}

func timeInterfaces(b *testing.B, shape load.Shape, report func(measure string, value float64)) {
	l, loaded := startLoad(b, shape)
	var exporter *lab.Exporter
	report("Start to ready, ms", medianMillis(1, func() { exporter = startExporter(b, l, loaded) }))
	awaitWholeLoad(b, exporter, loaded)

	store := startStore(b, l, contender{exporter.Process, exporter.Addr}, 1)
	calls, cpu, since := loaded.BrokerCalls(), cpuSeconds(b, exporter.Process), time.Now()
	rules, err := alerts.Rules(alerts.Defaults())
	lab.Must(b, err)
	ruleFile := filepath.Join(b.TempDir(), "rules.yaml")
	lab.Must(b, os.WriteFile(ruleFile, rules, 0o600))
	lab.Must(b, store.SetRuleFiles(b.Context(), ruleFile))
	const polls = 2
	time.Sleep(time.Until(since.Add(polls * scrapeInterval)))
	report("Broker calls for each queue in a poll", float64(loaded.BrokerCalls()-calls)/polls/float64(2*shape.ScaledJobs))
	report("CPU at rest, millicores", (cpuSeconds(b, exporter.Process)-cpu)/time.Since(since).Seconds()*1000)
	report("Peak memory, MiB", peakMiB(b, exporter.Process))

	one := "/" + load.Namespace(0) + "/ScaledJob/" + load.Name(0)
	report("Scrape, text, ms", fetchMillis(b, exporter.URL+"/metrics"))
	report("Scrape, gzip, ms", fetchMillis(b, exporter.URL+"/metrics", "Accept-Encoding", "gzip"))
	report("Scrape, protobuf, ms", fetchMillis(b, exporter.URL+"/metrics",
		"Accept", "application/vnd.google.protobuf;proto=io.prometheus.client.MetricFamily;encoding=delimited"))
	report("Fleet page, ms", fetchMillis(b, exporter.URL+"/"))
	report("Workload page, ms", fetchMillis(b, exporter.URL+"/workloads"+one))
	report("API list, ms", fetchMillis(b, exporter.URL+"/api/v1/workloads"))

	binary, err := lab.ExporterBinary()
	lab.Must(b, err)
	run := func(runs int, args ...string) float64 {
		return medianMillis(runs, func() {
			command := exec.CommandContext(b.Context(), binary, args...)
			command.Env = append(l.Env(), loaded.Env()...)
			// Exit codes 1 and 3 are verdicts.
			_, err := command.Output()
			if exit, ok := errors.AsType[*exec.ExitError](err); err != nil && (!ok || exit.ExitCode() == 2) {
				b.Fatalf("%v: %v", args, err)
			}
		})
	}
	explain := []string{"explain", "-n", load.Namespace(0), load.Name(0)}
	ask, look := "--exporter-url="+exporter.URL, append(loaded.Args(), "--kubeconfig="+l.Kubeconfig)
	report("status from the exporter, ms", run(5, "status", "-A", ask))
	report("explain from the exporter, ms", run(5, append(explain, ask)...))
	report("status from a kubeconfig, ms", run(1, slices.Concat([]string{"status", "-A"}, look)...))
	report("explain from a kubeconfig, ms", run(1, slices.Concat(explain, look)...))
	report("lint of the cluster, ms", run(1, slices.Concat([]string{"lint", "-A"}, look)...))
	manifests, err := l.Kubectl(b.Context(), "get", "scaledjobs", "-n", load.Namespace(0), "-o", "yaml")
	lab.Must(b, err)
	manifestFile := filepath.Join(b.TempDir(), "list.yaml")
	lab.Must(b, os.WriteFile(manifestFile, []byte(manifests), 0o600))
	report("lint of one namespace's YAML, ms", run(5, "lint", manifestFile))

	own, err := lab.Scrape(b.Context(), store.URL+"/metrics")
	lab.Must(b, err)
	if sum(own.Select("prometheus_rule_evaluations_total")) == 0 {
		b.Fatal("Prometheus has evaluated no rules")
	}
	report("All rules, one evaluation, ms", 1000*sum(own.Select("prometheus_rule_group_last_duration_seconds")))
	boards := dashboardtest.Load(b, dashboards.Options{})
	for _, board := range [][2]string{{"Fleet", dashboards.FleetUID}, {"ScaledJob", dashboards.ScaledJobUID}, {"Dead-letter", dashboards.DeadLettersUID}} {
		report(board[0]+" dashboard, all queries, ms", medianMillis(3, func() {
			view := dashboardtest.Open(b, store.API, boards[board[1]], time.Now(), time.Hour, scrapeInterval)
			for _, panel := range view.Panels {
				for _, target := range panel.Targets {
					view.Run(target)
				}
			}
		}))
	}
}
