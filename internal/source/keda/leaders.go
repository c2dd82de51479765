package keda

import (
	"reflect"
	"slices"

	"keda-backlog-exporter/internal/workload"
)

// leaders remembers which operator last polled each workload. Only a leader has
// scaler series, but one that has lost its lease can serve frozen ones for a while.
type leaders struct {
	operator map[workload.Key]string
	series   map[sighting]*workload.Scaler
}

type sighting struct {
	operator string
	workload.Key
}

// claim is how good a reason there is to take an operator's series.
type claim int

const (
	// Series that lost to another's and stand still are never taken: the switch would pass for a poll.
	leftOver claim = iota
	unproven
	incumbent
	moving
)

func (l *leaders) claim(at sighting, scaler *workload.Scaler) claim {
	switch before := l.series[at]; {
	case before != nil && !reflect.DeepEqual(before, scaler):
		return moving
	case l.operator[at.Key] == at.operator:
		return incumbent
	case before == nil:
		return unproven
	}
	return leftOver
}

// merge takes each workload from the operator with the best claim. A scrape is nil where its endpoint failed.
func (l *leaders) merge(endpoints []Endpoint, scrapes []*workload.Scrape) *workload.Scrape {
	merged := &workload.Scrape{}
	next := leaders{map[workload.Key]string{}, map[sighting]*workload.Scaler{}}
	best := map[workload.Key]claim{}
	for i, scrape := range scrapes {
		if scrape == nil {
			continue
		}
		if merged.Version == "" || len(scrape.Workloads) > 0 {
			merged.Version = scrape.Version
		}
		for j := range scrape.Workloads {
			scaler := &scrape.Workloads[j]
			at := sighting{endpoints[i].URL, scaler.Key}
			next.series[at] = scaler
			if claim := l.claim(at, scaler); claim > best[at.Key] {
				best[at.Key], next.operator[at.Key] = claim, at.operator
			}
		}
	}
	*l = next
	for key, operator := range l.operator {
		merged.Workloads = append(merged.Workloads, *l.series[sighting{operator, key}])
	}
	slices.SortFunc(merged.Workloads, func(a, b workload.Scaler) int { return a.Compare(b.Key) })
	return merged
}
