package keda

import (
	"slices"

	"keda-backlog-exporter/internal/workload"
)

// leaders remembers which operator last polled each workload. Only a leader has
// scaler series, but one that has lost its lease can serve frozen ones for a while.
type leaders struct {
	operator map[workload.Key]string
	latency  map[sighting]number
}

type sighting struct {
	operator string
	workload.Key
}

func (l *leaders) merge(endpoints []Endpoint, scrapes []*workload.Scrape) *workload.Scrape {
	merged := &workload.Scrape{}
	next := leaders{map[workload.Key]string{}, map[sighting]number{}}
	chosen := map[workload.Key]workload.Scaler{}
	ranks := map[workload.Key]int{}
	for i, scrape := range scrapes {
		if scrape == nil {
			continue
		}
		if merged.Version == "" || len(scrape.Workloads) > 0 {
			merged.Version = scrape.Version
		}
		for _, scaler := range scrape.Workloads {
			at := sighting{endpoints[i].URL, scaler.Key}
			next.latency[at] = scaler.LoopLatency
			rank := 1
			if before, seen := l.latency[at]; seen && before != scaler.LoopLatency {
				rank = 3
			} else if l.operator[scaler.Key] == at.operator {
				rank = 2
			}
			if rank > ranks[scaler.Key] {
				ranks[scaler.Key], chosen[scaler.Key], next.operator[scaler.Key] = rank, scaler, at.operator
			}
		}
	}
	*l = next
	for _, scaler := range chosen {
		merged.Workloads = append(merged.Workloads, scaler)
	}
	slices.SortFunc(merged.Workloads, func(a, b workload.Scaler) int { return a.Compare(b.Key) })
	return merged
}
