package assess

import (
	"math"
	"slices"
	"sort"
	"time"

	"keda-backlog-exporter/internal/workload"
)

// minRunTimes is how many successes it takes to learn a run time.
const minRunTimes = 5

// runTimes describes the latest successes, in seconds. It is zero until they are enough.
type runTimes struct{ mean, median, p99, longest float64 }

func summarise(runs []float64) runTimes {
	sorted, sum := append(make([]float64, 0, 128), runs...), 0.0
	slices.Sort(sorted)
	for _, run := range sorted {
		sum += run
	}
	return runTimes{sum / float64(len(sorted)), rank(sorted, 0.5), rank(sorted, 0.99), rank(sorted, 1)}
}

// readEnds counts the Jobs of the window, and their throughput.
func (j *judge) readEnds() {
	if !j.visible || !j.Workload.Kind.RunsJobs() {
		return
	}
	recent := tally(j.endsSince(j.now.Add(-j.env.Window)))
	j.out.Jobs = &Jobs{Succeeded: recent.succeeded, Failed: recent.failed, Interrupted: recent.interrupted, LastSuccess: j.LastSuccess}
	if len(j.RunTimes) >= minRunTimes {
		j.runTimes = summarise(j.RunTimes)
		j.out.Jobs.P99Seconds = workload.Some(j.runTimes.p99)
	}
	if j.memory.firstSuccess.IsZero() {
		if first := slices.IndexFunc(j.Ends, func(e End) bool { return e.Outcome == workload.Succeeded }); first >= 0 {
			j.memory.firstSuccess = j.Ends[first].At
		}
	}
	// Retained Jobs are only what the history limits left, so they give no rate.
	from := latest(j.now.Add(-j.env.Window), j.Watched)
	if span := j.now.Sub(from); span >= j.env.Window/4 {
		j.out.Flow.JobsPerSecond = workload.Some(float64(tally(j.endsSince(from)).succeeded) / span.Seconds())
	}
}

func (j *judge) endsSince(from time.Time) []End {
	return j.Ends[sort.Search(len(j.Ends), func(i int) bool { return !j.Ends[i].At.Before(from) }):]
}

type endCounts struct{ succeeded, failed, interrupted, spare int }

func tally(ends []End) (counts endCounts) {
	for i := range ends {
		switch ends[i].Outcome {
		case workload.Succeeded:
			counts.succeeded++
		case workload.Failed:
			counts.failed++
		case workload.Interrupted:
			counts.interrupted++
		}
		if ends[i].Spare {
			counts.spare++
		}
	}
	return counts
}

// The more the run times spread, the further the next may lie beyond those seen.
const leastMargin, mostMargin = 3, 6

func (r runTimes) spread() float64 { return r.p99 / max(r.median, 1) }

// overrunAfter is the run time past which a Job is overrun, and whether it was only learned.
func (j *judge) overrunAfter() (limit workload.Opt[time.Duration], learned bool) {
	if j.Options.Unbounded || j.Options.ExpectedDuration.Known || j.out.Jobs == nil || !j.out.Jobs.P99Seconds.Known {
		return j.Options.ExpectedDuration, false
	}
	const pastLongest = 1.5
	runs := j.runTimes
	margin := min(max(runs.spread(), leastMargin), mostMargin)
	return workload.Some(max(j.grace(), seconds(margin*runs.p99), seconds(pastLongest*runs.longest))), true
}

func seconds(count float64) time.Duration { return time.Duration(count * float64(time.Second)) }

// quantile sorts values, and returns the one at or just above share q of them.
func quantile(values []float64, q float64) float64 {
	slices.Sort(values)
	return rank(values, q)
}

func rank(sorted []float64, q float64) float64 {
	return sorted[max(int(math.Ceil(q*float64(len(sorted))))-1, 0)]
}
