//go:build e2e

package install

import (
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"keda-backlog-exporter/dashboards"
	"keda-backlog-exporter/dashboards/dashboardtest"
	"keda-backlog-exporter/test/cases"
	"keda-backlog-exporter/test/lab"
)

// The scrapes are written out here, because one lab cannot be several clusters
// and real replicas differ only for an instant. The fleet suite has real ones.
const (
	// Two workloads share a dead-letter queue, and one has none.
	eastCommon = `
verdict{$refunds,reason="poison_messages"} 1
verdict{$mail,reason="idle"} 1
messages{$orders} 40
messages{$mail} 0
drain_seconds{$orders} +Inf
dead_letter_messages{$orders,queue="r/1/shared"} 5
dead_letter_messages{$refunds,queue="r/1/shared"} 5
dead_letter_queue_configured{$orders} 1
dead_letter_queue_configured{$mail} 0
queue_up{$refunds,queue="r/1/refunds",reason="denied"} 0
source_up{source="kubernetes"} 1
source_status{source="kubernetes",reason="ok"} 1
`
	eastWarm = eastCommon + `
verdict{$orders,reason="slots_stuck"} 1
verdict{$search,reason="healthy"} 1
slots{$orders,state="running"} 1
slots{$orders,state="stuck"} 3
stuck_slots{$orders,reason="overrun"} 3
queue_up{$orders,queue="r/1/orders",reason="ok"} 1
jobs_finished_total{$orders,outcome="succeeded"} $seconds
job_duration_seconds_bucket{$orders,le="10"} $seconds
job_duration_seconds_bucket{$orders,le="+Inf"} $seconds
job_duration_seconds_sum{$orders} $seconds
job_duration_seconds_count{$orders} $seconds
`
	// This replica has just started: it has not learned the run times, and one read failed.
	eastCold = eastCommon + `
verdict{$orders,reason="unknown"} 1
verdict{$search,reason="unknown"} 1
slots{$orders,state="running"} 4
slots{$orders,state="stuck"} 0
queue_up{$orders,queue="r/1/orders",reason="timeout"} 0
jobs_finished_total{$orders,outcome="succeeded"} $seconds
`
	west = `
verdict{$orders,reason="healthy"} 1
messages{$orders} 2
dead_letter_messages{$orders,queue="r/1/shared"} 5
dead_letter_messages{$orders,queue="r/2/own"} 1
source_up{source="kubernetes"} 1
source_status{source="kubernetes",reason="ok"} 1
`
	blind = `
verdict{$orders,reason="unknown"} 1
source_up{source="kubernetes"} 0
source_status{source="kubernetes",reason="denied"} 1
`
)

var metricName = regexp.MustCompile(`(?m)^\w`)

func serveScrape(t *testing.T, prometheus *lab.PrometheusServer, text string, labels map[string]string) {
	t.Helper()
	addr, start := lab.FreeAddr(), time.Now()
	text = metricName.ReplaceAllString(text, "keda_backlog_$0")
	for name, kind := range map[string]string{"orders": "ScaledJob", "refunds": "ContainerAppJob", "mail": "ScaledJob", "search": "ScaledObject"} {
		text = strings.ReplaceAll(text, "$"+name, fmt.Sprintf(`workload_namespace="shop",workload_kind=%q,workload=%q`, kind, name))
	}
	lab.Must(t, cluster.Serve(addr, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/plain; version=0.0.4")
		_, _ = fmt.Fprint(w, strings.ReplaceAll(text, "$seconds", fmt.Sprint(time.Since(start).Seconds())))
	})))
	lab.Must(t, prometheus.AddTarget(t.Context(), addr, labels))
}

const interval, span = time.Second, 8 * time.Second

var oldestPrometheus = lab.Debian("prometheus=2.42.*")

func startPrometheus(t *testing.T, path string) *lab.PrometheusServer {
	t.Helper()
	prometheus := got(cluster.StartPrometheus(t.Context(), lab.PrometheusOptions{Interval: interval, Path: path}))(t)
	t.Cleanup(prometheus.Stop)
	return prometheus
}

// awaitHistory waits until the targets have each been scraped for longer than the span.
func awaitHistory(t *testing.T, prometheus *lab.PrometheusServer, targets int) {
	t.Helper()
	lab.Eventually(t, patience, func() error {
		if ready := got(prometheus.Query(t.Context(), "count_over_time((up == 1)[1m:1s]) > 10"))(t); len(ready) != targets {
			return fmt.Errorf("only these have been scraped for long enough: %v", ready)
		}
		return nil
	})
}

func TestRunTimesComeFromNativeHistogramsToo(t *testing.T) {
	t.Parallel()
	prometheus := startPrometheus(t, got(oldestPrometheus.Path(t.Context(), "prometheus"))(t))
	// This version then keeps the native histograms in place of the classic buckets.
	prometheus.Args = append(prometheus.Args, "--enable-feature=native-histograms")
	lab.Must(t, prometheus.Restart(t.Context()))
	lab.Must(t, prometheus.AddTarget(t.Context(), startDemo(t, got(lab.ExporterBinary())(t)).Addr, map[string]string{"job": "demo"}))
	awaitHistory(t, prometheus, 1)
	if classic := got(prometheus.Query(t.Context(), "keda_backlog_job_duration_seconds_bucket"))(t); len(classic) > 0 {
		t.Fatal("Prometheus keeps classic buckets, so this would prove nothing")
	}

	// This case's Jobs take two seconds.
	c, board := cases.ByID("jobs-at-capacity"), dashboardtest.Load(t, dashboards.Options{})[dashboards.ScaledJobUID]
	view := dashboardtest.Open(t, prometheus.API, board, time.Now(), span, 2*interval, "namespace", c.Namespace)
	view.ExpectLatest("Run time", "mean", 1, 5)
	view.ExpectLatest("Run time", "95th percentile, estimated", 1, 5)
}

func TestDashboardsOnAStoreWithReplicasAndClusters(t *testing.T) {
	t.Parallel()
	for version, path := range map[string]string{"current": "", "oldest": got(oldestPrometheus.Path(t.Context(), "prometheus"))(t)} {
		t.Run(version, func(t *testing.T) {
			t.Parallel()
			expectDashboards(t, startPrometheus(t, path))
		})
	}
}

func expectDashboards(t *testing.T, prometheus *lab.PrometheusServer) {
	serveScrape(t, prometheus, eastWarm, map[string]string{"job": "many", "cluster": "east", "pod": "a"})
	serveScrape(t, prometheus, eastCold, map[string]string{"job": "many", "cluster": "east", "pod": "b"})
	serveScrape(t, prometheus, west, map[string]string{"job": "many", "cluster": "west"})
	serveScrape(t, prometheus, west, map[string]string{"job": "unlabelled"})
	serveScrape(t, prometheus, blind, map[string]string{"job": "blind"})
	serveScrape(t, prometheus, "", map[string]string{"job": "stranger"})
	awaitHistory(t, prometheus, 6)

	boards, now := dashboardtest.Load(t, dashboards.Options{}), time.Now().Add(-interval)
	open := func(uid string, chosen ...string) dashboardtest.View {
		view := dashboardtest.Open(t, prometheus.API, boards[uid], now, span, interval, chosen...)
		view.Read()
		return view
	}
	type row = dashboardtest.Row

	fleet := open(dashboards.FleetUID, "job", "many")
	fleet.ExpectNumbers(row{"Not keeping up": "2", "Unknown": "0", "Workloads": "5", "Stuck slots": "3", "Dead letters": "6", "New dead letters": "0"})
	fleet.ExpectTable("Workloads, worst first",
		row{"Cluster": "east", "Workload": "orders", "Verdict": "slots_stuck", "Backlog": "40", "Drain time": "not draining", "Running": "1", "Stuck": "3", "Dead letters": "5", "Dashboard": dashboards.ScaledJobUID},
		row{"Cluster": "west", "Workload": "orders", "Verdict": "healthy", "Backlog": "2", "Stuck": "no data", "Dead letters": "6"},
		row{"Workload": "refunds", "Backlog": "no data", "Dashboard": dashboards.ScaledJobUID},
		row{"Workload": "mail", "Backlog": "0", "Dead letters": "no DLQ"},
		row{"Workload": "search", "Verdict": "healthy", "Dead letters": "no data", "Dashboard": dashboards.ScaledObjectUID})
	if faulty := slices.Sorted(maps.Keys(fleet.Curves("Verdicts"))); !slices.Equal(faulty, []string{"east shop/orders", "east shop/refunds"}) {
		t.Errorf("the timeline shows %q", faulty)
	}
	open(dashboards.FleetUID, "cluster", "west").ExpectNumbers(row{"Not keeping up": "0", "Workloads": "1"})
	open(dashboards.FleetUID).ExpectNumbers(row{"Workloads": "6"})
	open(dashboards.FleetUID, "job", "unlabelled").ExpectTable("Workloads, worst first", row{"Workload": "orders", "Backlog": "2"})
	open(dashboards.FleetUID, "job", "blind").ExpectNumbers(row{"Not keeping up": "no data", "Unknown": "1", "Stuck slots": "no data", "Dead letters": "no data"})

	orders := open(dashboards.ScaledJobUID, "cluster", "east", "workload", "orders")
	orders.ExpectNumbers(row{"Verdict": "slots_stuck", "Backlog": "40", "Running": "1", "Stuck": "3", "Drain time": "not draining", "Growth": "no data"})
	orders.ExpectTable("What to do", row{"Avoid": "Do not raise the maximum: new slots will stick in the same way."})
	orders.ExpectTable("Why slots are stuck", row{"Slots": "3", "Reason": "overrun", "Meaning": "the Job runs far longer than normal"})
	orders.ExpectTable("Queues that cannot be read")
	orders.ExpectLatest("Jobs finished", "succeeded", 0.5, 1.5)
	orders.ExpectLatest("Run time", "mean", 0.99, 1.01)
	orders.ExpectLatest("Run time", "95th percentile, estimated", 9.49, 9.51)
	if offered := orders.Choices("workload"); !slices.Equal(offered, []string{"mail", "orders", "refunds"}) {
		t.Errorf("the ScaledJob dashboard offers %q", offered)
	}
	open(dashboards.ScaledJobUID, "cluster", "west").ExpectNumbers(row{"Verdict": "healthy", "Backlog": "2"})
	open(dashboards.ScaledJobUID, "job", "unlabelled").ExpectNumbers(row{"Verdict": "healthy", "Backlog": "2"})
	open(dashboards.ScaledJobUID, "job", "blind").ExpectNumbers(row{"Verdict": "unknown", "Backlog": "no data", "Stuck": "no data"})
	open(dashboards.ScaledObjectUID).ExpectNumbers(row{"Verdict": "healthy"})

	deadLetters := open(dashboards.DeadLettersUID, "job", "many")
	deadLetters.ExpectNumbers(row{"Dead letters": "6", "Queues with dead letters": "2", "Workloads not covered": "1", "Workloads with no DLQ": "1"})
	deadLetters.ExpectTable("Dead letters by workload",
		row{"Cluster": "east", "Workload": "orders", "Messages": "5", "New": "0", "Oldest": "no data", "Verdict": "slots_stuck"},
		row{"Workload": "refunds", "Messages": "5", "Verdict": "poison_messages"},
		row{"Cluster": "west", "Queue": "r/1/shared"}, row{"Cluster": "west", "Queue": "r/2/own", "Messages": "1"})
	deadLetters.ExpectTable("Queues that cannot be read", row{"Workload": "refunds", "Reason": "denied"})

	open(dashboards.ExporterUID).ExpectNumbers(row{"Exporters up": "5", "Exporters down": "0", "Sources down": "1", "Inputs": "live"})
	open(dashboards.ExporterUID, "job", "blind").ExpectTable("Sources", row{"State": "down", "Reason": "denied", "Since last read": "no data"})

	// With no exporter at all, no panel has anything to show: not even a zero.
	for uid := range boards {
		for title, size := range open(uid, "job", "stranger").Read() {
			if size > 0 {
				t.Errorf("%s: %s shows something with no exporter", uid, title)
			}
		}
	}
}
