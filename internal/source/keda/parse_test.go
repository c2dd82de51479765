package keda

import (
	"fmt"
	"io"
	"math"
	"reflect"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"keda-backlog-exporter/internal/source/poll"
	"keda-backlog-exporter/internal/workload"
)

var (
	orders = workload.Key{Namespace: "shop", Kind: workload.ScaledJob, Name: "orders"}
	// A ScaledObject may share a ScaledJob's name.
	namesake = workload.Key{Namespace: "shop", Kind: workload.ScaledObject, Name: "orders"}
)

// The names and labels are those of pkg/metricscollector/prommetrics.go at each release's tag.
const (
	job    = `{metric="s0-aws-sqs-orders",namespace="shop",scaledObject="orders",scaler="awsSqsQueueScaler",triggerIndex="0",type="scaledjob"}`
	object = `{metric="s1-redis-orders",namespace="shop",scaledObject="orders",scaler="redisScaler",triggerIndex="1",type="scaledobject"}`

	everyRelease = `# HELP go_goroutines Number of goroutines that currently exist.
# TYPE go_goroutines gauge
go_goroutines 212
# TYPE keda_scaler_metrics_value gauge
keda_scaler_metrics_value` + job + ` 41
keda_scaler_metrics_value` + object + ` 0
keda_scaler_active` + job + ` 1
keda_scaler_active` + object + ` 0
keda_scaled_object_paused{namespace="shop",scaledObject="orders"} 0
`
	until216 = `keda_internal_scale_loop_latency{namespace="shop",resource="orders",type="scaledjob"} 1
keda_scaled_job_errors{namespace="shop",scaledJob="orders"} 2
keda_scaled_object_errors{namespace="shop",scaledObject="orders"} 3
keda_scaler_errors` + object + ` 4
keda_scaler_errors_total 4
keda_scaler_metrics_latency` + job + ` 12
keda_resource_totals{namespace="shop",type="scaled_job"} 1
`
	since214 = `keda_internal_scale_loop_latency_seconds{namespace="shop",resource="orders",type="scaledjob"} 0.0015
keda_scaled_job_errors_total{namespace="shop",scaledJob="orders"} 2
keda_scaled_object_errors_total{namespace="shop",scaledObject="orders"} 3
keda_scaler_detail_errors_total` + object + ` 4
keda_scaler_metrics_latency_seconds` + job + ` 0.0125
keda_resource_registered_total{namespace="shop",type="scaled_job"} 1
`
	since220 = `keda_scaler_http_requests_total{metric_name="s0-aws-sqs-orders",namespace="shop",scaled_resource="orders",scaler="aws-sqs-queue",status_code="200",trigger_name=""} 9
keda_scaler_http_request_duration_seconds_bucket{scaler="aws-sqs-queue",status_code="200",le="+Inf"} 9
`
)

func build(version string) string {
	return fmt.Sprintf(`keda_build_info{git_commit="0",goarch="amd64",goos="linux",goversion="go1",version=%q} 1`+"\n", version)
}

func mustParse(t *testing.T, text string) *workload.Scrape {
	t.Helper()
	scrape, err := parse(strings.NewReader(text))
	if err != nil {
		t.Fatal(err)
	}
	slices.SortFunc(scrape.Workloads, func(a, b workload.Scaler) int { return a.Compare(b.Key) })
	return scrape
}

func expectEqual[T any](t *testing.T, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("\n got %+v\nwant %+v", got, want)
	}
}

func known(value float64) number { return workload.Some(value) }

func TestEveryReleasesPageIsRead(t *testing.T) {
	// Enough to put what comes before it and after it in different batches.
	filler := strings.Repeat("keda_scaler_active"+job+" 1\n", batchBytes/len(job))
	for _, release := range []struct {
		version, names string
		loop, latency  float64
	}{
		{"2.13.1", until216, 1, 12},
		{"2.14.0", until216 + since214, 0.0015, 0.0125},
		{"2.15.1", until216 + filler + since214, 0.0015, 0.0125},
		{"2.16.1", since214 + filler + until216, 0.0015, 0.0125},
		{"2.17.3", since214, 0.0015, 0.0125},
		{"2.20.2", since214 + since220, 0.0015, 0.0125},
	} {
		t.Run(release.version, func(t *testing.T) {
			expectEqual(t, mustParse(t, build(release.version)+everyRelease+release.names), &workload.Scrape{
				Version: release.version,
				Workloads: []workload.Scaler{
					{Key: orders, Errors: known(2), LoopLatency: known(release.loop), Triggers: []workload.ScalerMetric{
						{Index: 0, Metric: "s0-aws-sqs-orders", Scaler: "awsSqsQueueScaler", Value: known(41), Active: workload.Some(true), Latency: known(release.latency)},
					}},
					{Key: namesake, Errors: known(3), Triggers: []workload.ScalerMetric{
						{Index: 1, Metric: "s1-redis-orders", Scaler: "redisScaler", Value: known(0), Active: workload.Some(false), Errors: known(4)},
					}},
				},
			})
		})
	}
}

func value(scaler, metric, index, value string) string {
	return fmt.Sprintf(`keda_scaler_metrics_value{metric=%q,namespace="shop",scaledObject="orders",scaler=%q,triggerIndex=%q,type="scaledjob"} %s`+"\n", metric, scaler, index, value)
}

func TestSeriesOfOneWorkload(t *testing.T) {
	for name, c := range map[string]struct {
		page string
		want workload.Scaler
	}{
		"a formula's result is not the first trigger's value": {
			value("composite-metric", "composite-metric", "0", "9") + value("a", "s0", "0", "1"),
			workload.Scaler{Composite: known(9), Triggers: []workload.ScalerMetric{{Metric: "s0", Scaler: "a", Value: known(1)}}},
		},
		"what is not a finite number is unknown": {
			value("a", "s0", "0", "NaN") + value("a", "s1", "1", "+Inf"),
			workload.Scaler{Triggers: []workload.ScalerMetric{{Metric: "s0", Scaler: "a"}, {Index: 1, Metric: "s1", Scaler: "a"}}},
		},
		"a renamed trigger's old series stays apart from its new one": {
			value("old", "s0", "0", "1") + value("new", "s0", "0", "2"),
			workload.Scaler{Triggers: []workload.ScalerMetric{{Metric: "s0", Scaler: "new", Value: known(2)}, {Metric: "s0", Scaler: "old", Value: known(1)}}},
		},
		"a series with no usable index is passed over": {value("a", "s0", "", "1") + value("a", "s0", "-1", "1"), workload.Scaler{}},
		"a line that is too long is passed over": {
			value(strings.Repeat("n", 5*maxLineBytes), "s0", "0", "1") + value("a", "s1", "1", "2"),
			workload.Scaler{Triggers: []workload.ScalerMetric{{Index: 1, Metric: "s1", Scaler: "a", Value: known(2)}}},
		},
		"the end of a long line is not taken for a series": {
			strings.Repeat("#", maxLineBytes) + value("a", "s0", "0", "1") + value("a", "s1", "1", "2"),
			workload.Scaler{Triggers: []workload.ScalerMetric{{Index: 1, Metric: "s1", Scaler: "a", Value: known(2)}}},
		},
	} {
		t.Run(name, func(t *testing.T) {
			c.want.Key = orders
			expectEqual(t, mustParse(t, c.page).Workloads, []workload.Scaler{c.want})
		})
	}
}

func TestOneWorkloadsSeriesAreBounded(t *testing.T) {
	var page strings.Builder
	for i := range 2 * maxMetrics {
		page.WriteString(value("external", fmt.Sprint("s0-", i), "0", "1"))
	}
	expectEqual(t, len(mustParse(t, page.String()).Workloads[0].Triggers), maxMetrics)
}

func TestSeriesBefore213NameNoWorkload(t *testing.T) {
	page := build("2.12.1") + `keda_scaler_metrics_value{metric="s0",namespace="shop",scaledObject="orders",scaler="a",scalerIndex="0"} 1` + "\n"
	expectEqual(t, mustParse(t, page), &workload.Scrape{Version: "2.12.1"})
}

func TestWhatIsNotAWholePageIsRefused(t *testing.T) {
	good := build("2.20.2") + value("a", "s0", "0", "412")
	for name, body := range map[string]io.Reader{
		"nothing":                 strings.NewReader(""),
		"a web page":              strings.NewReader("<html>\n</html>\n"),
		"another program's page":  strings.NewReader("# TYPE up gauge\nup 1\n"),
		"a broken series":         strings.NewReader(good + "keda_scaler_active{a=\"b 1\n"),
		"a number cut short":      strings.NewReader(good[:len(good)-2]),
		"a connection that broke": io.MultiReader(strings.NewReader(good), iotest.ErrReader(io.ErrUnexpectedEOF)),
	} {
		if _, err := parse(body); poll.StatusOf(err) != workload.StatusMalformed {
			t.Errorf("%s gives %v", name, err)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add(build("2.20.2") + everyRelease + since214 + since220)
	f.Add(everyRelease + until216)
	f.Add(value("composite-metric", "", "0", "NaN"))
	f.Fuzz(func(t *testing.T, page string) {
		scrape, err := parse(strings.NewReader(page))
		if err != nil {
			expectEqual(t, poll.StatusOf(err), workload.StatusMalformed)
			return
		}
		seen := map[workload.Key]bool{}
		for _, scaler := range scrape.Workloads {
			if seen[scaler.Key] || scaler.Name == "" || scaler.Kind == "" || len(scaler.Triggers) > maxMetrics {
				t.Fatalf("a bad workload: %+v", scaler)
			}
			seen[scaler.Key] = true
			for _, metric := range scaler.Triggers {
				if metric.Index < 0 || math.IsNaN(metric.Value.Value) || math.IsInf(metric.Value.Value, 0) {
					t.Fatalf("a bad metric: %+v", metric)
				}
			}
		}
	})
}
