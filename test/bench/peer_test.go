//go:build e2e

package bench

import (
	"bytes"
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"keda-backlog-exporter/internal/human"
	"keda-backlog-exporter/test/lab"
	"keda-backlog-exporter/test/load"
)

// peerFamilies is all that a hand-made join of KEDA's Jobs and pods needs.
var peerFamilies = []string{
	"kube_job_owner", "kube_job_status_active", "kube_job_status_succeeded", "kube_job_status_failed",
	"kube_job_status_start_time", "kube_job_status_completion_time", "kube_job_created",
	"kube_pod_owner", "kube_pod_status_phase", "kube_pod_status_unschedulable", "kube_pod_container_status_waiting_reason",
}

const (
	pagedLists     = "KUBE_FEATURE_WatchListClient=false"
	scrapeInterval = 15 * time.Second
	// Ten Jobs a second for two minutes.
	churnJobs, churnInterval, churnRunTime = 1200, 100 * time.Millisecond, 5 * time.Second
)

// contender is a process that serves metrics.
type contender struct {
	*lab.Process
	addr string
}

func (c contender) metricsURL() string { return "http://" + c.addr + "/metrics" }

func (c contender) series(b *testing.B) (count float64) {
	page, err := lab.Get(b.Context(), c.metricsURL())
	lab.Must(b, err)
	for line := range bytes.Lines(page) {
		if line[0] != '#' {
			count++
		}
	}
	return count
}

func startPair(b *testing.B, l *lab.Lab, loaded *load.Load, env ...string) (ours, peer contender) {
	exporter := startExporter(b, l, loaded, env...)
	awaitWholeLoad(b, exporter, loaded)

	port := lab.FreePort()
	peer = contender{addr: lab.Loopback(port), Process: &lab.Process{Name: "kube-state-metrics", Env: env, Ready: lab.ReadyTCP(lab.Loopback(port)), Args: []string{
		"--kubeconfig=" + l.Kubeconfig, "--host=127.0.0.1", "--port=" + strconv.Itoa(port),
		"--telemetry-host=127.0.0.1", "--telemetry-port=" + strconv.Itoa(lab.FreePort()),
		"--resources=jobs,pods", "--metric-allowlist=" + strings.Join(peerFamilies, ","),
	}}}
	lab.Must(b, l.Run(b.Context(), peer.Process))
	lab.Eventually(b, patience, func() error {
		time.Sleep(time.Second)
		page, err := lab.Get(b.Context(), peer.metricsURL())
		if owned := bytes.Count(page, []byte("\nkube_job_owner{")) + bytes.Count(page, []byte("\nkube_pod_owner{")); err == nil && owned != 2*loaded.Jobs {
			err = fmt.Errorf("the peer shows %d objects", owned)
		}
		return err
	})
	return contender{exporter.Process, exporter.Addr}, peer
}

// forceRelist restarts the API server, whose new cache cannot resume the old watches, and waits until each contender has read everything again.
func forceRelist(b *testing.B, l *lab.Lab, contenders ...contender) {
	firstList := make([]uint64, len(contenders))
	for i, c := range contenders {
		firstList[i] = bytesRead(b, c.Process)
	}
	l.APIServer.Kill()
	lab.Must(b, l.APIServer.Start(b.Context()))
	for i, c := range contenders {
		lab.Eventually(b, patience, func() error {
			before := cpuSeconds(b, c.Process)
			time.Sleep(3 * time.Second)
			if again := bytesRead(b, c.Process) - firstList[i]; again < firstList[i]*7/10 || cpuSeconds(b, c.Process)-before > 0.3 {
				return fmt.Errorf("%s has read %d bytes again of %d, or is still busy", c.Name, again, firstList[i])
			}
			return nil
		})
	}
}

type comparison struct {
	b    *testing.B
	rows [][]string
}

func (c *comparison) add(measure string, ours, peer, target float64) {
	goal := ""
	if target > 0 {
		goal = human.Count(target)
	}
	c.rows = append(c.rows, []string{measure, human.Count(ours), human.Count(peer), fmt.Sprintf("%.1f", peer/ours), goal})
	if peer/ours < target {
		c.b.Errorf("%s: the ratio is %.1f, and the target %v", measure, peer/ours, target)
	}
}

// BenchmarkPeer runs the exporter beside a tuned kube-state-metrics on one API server, and fails if a target is missed.
func BenchmarkPeer(b *testing.B) {
	l, loaded := startLoad(b, mainLoad)
	result := &comparison{b: b, rows: [][]string{{"Measure", "Exporter", "kube-state-metrics", "Ratio", "Target"}}}
	defer func() { printTable(result.rows) }()

	oursPaged, peerPaged := startPair(b, l, loaded, pagedLists)
	ours, peer := startPair(b, l, loaded)
	forceRelist(b, l, oursPaged, peerPaged, ours, peer)
	result.add("Peak memory with paged lists, MiB", peakMiB(b, oursPaged.Process), peakMiB(b, peerPaged.Process), 5)
	oursPaged.Kill()
	peerPaged.Kill()

	oursStore, peerStore := startStore(b, l, ours, 1), startStore(b, l, peer, 2)
	spent := func(processes ...*lab.Process) (seconds float64) {
		for _, p := range processes {
			seconds += cpuSeconds(b, p)
		}
		return seconds
	}
	oursBefore, peerBefore := spent(ours.Process, oursStore.Process), spent(peer.Process, peerStore.Process)
	oursStoreBefore, peerStoreBefore := spent(oursStore.Process), spent(peerStore.Process)
	lab.Must(b, loaded.Churn(b.Context(), churnJobs, churnInterval, churnRunTime, load.KEDAPoll))
	result.add("CPU with Prometheus under churn, s", spent(ours.Process, oursStore.Process)-oursBefore, spent(peer.Process, peerStore.Process)-peerBefore, 4)
	result.add("Of which Prometheus, s", spent(oursStore.Process)-oursStoreBefore, spent(peerStore.Process)-peerStoreBefore, 0)
	result.add("Series", ours.series(b), peer.series(b), 8)
	result.add("Scrape, ms", fetchMillis(b, ours.metricsURL()), fetchMillis(b, peer.metricsURL()), 3)
	result.add("Peak memory, MiB", peakMiB(b, ours.Process), peakMiB(b, peer.Process), 7)

	awaitScrapes(b, oursStore, 2)
	counted := query(b, oursStore, `sum(keda_backlog_jobs_finished_total{outcome="succeeded"})`)
	seen := query(b, peerStore, `count(max_over_time(kube_job_status_succeeded{job_name=~"`+load.ChurnPrefix+`.*"}[1h]) > 0)`)
	result.rows = append(result.rows, []string{"Outcomes counted, of " + human.Count(churnJobs), human.Count(counted), human.Count(seen), "", "all"})
	if counted != churnJobs {
		b.Errorf("counted %v of %d outcomes", counted, churnJobs)
	}

	// By now every rate and trend has appeared, so any further series would come from the churn.
	oursSeries, peerSeries := storedSeries(b, oursStore), storedSeries(b, peerStore)
	lab.Must(b, loaded.Churn(b.Context(), churnJobs/4, churnInterval, churnRunTime, load.KEDAPoll))
	oursSeries, peerSeries = storedSeries(b, oursStore)-oursSeries, storedSeries(b, peerStore)-peerSeries
	result.rows = append(result.rows, []string{"New series from " + human.Count(churnJobs/4) + " more Jobs", human.Count(oursSeries), human.Count(peerSeries), "", "none"})
	if oursSeries > 0 {
		b.Errorf("the churn made %v new series", oursSeries)
	}
}

// startStore gives a contender a Prometheus of its own, and waits out the cost of its first scrapes.
func startStore(b *testing.B, l *lab.Lab, c contender, scrapes float64) *lab.PrometheusServer {
	store, err := l.StartPrometheus(b.Context(), lab.PrometheusOptions{Interval: scrapeInterval})
	lab.Must(b, err)
	lab.Must(b, store.AddTarget(b.Context(), c.addr, map[string]string{"job": lab.ExporterJob}))
	awaitScrapes(b, store, scrapes)
	return store
}

func awaitScrapes(b *testing.B, store *lab.PrometheusServer, count float64) {
	const scrapes = `sum(sum_over_time(up[1h])) or vector(0)`
	want := query(b, store, scrapes) + count
	lab.Eventually(b, patience, func() error {
		time.Sleep(time.Second)
		if got := query(b, store, scrapes); got < want {
			return fmt.Errorf("%v of %v scrapes are done", got, want)
		}
		return nil
	})
}

func query(b *testing.B, store *lab.PrometheusServer, promQL string) float64 {
	samples, err := store.Query(b.Context(), promQL)
	lab.Must(b, err)
	return sum(samples)
}

func storedSeries(b *testing.B, store *lab.PrometheusServer) float64 {
	own, err := lab.Scrape(b.Context(), store.URL+"/metrics")
	lab.Must(b, err)
	return sum(own.Select("prometheus_tsdb_head_series_created_total"))
}
