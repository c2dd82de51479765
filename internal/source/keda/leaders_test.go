package keda

import (
	"strings"
	"testing"

	"keda-backlog-exporter/internal/workload"
)

func TestTheOperatorThatPollsIsBelieved(t *testing.T) {
	// A step has a character for each of two operators, then the one taken. A digit
	// is its latest poll, a dash a page with no series, and x no answer.
	for name, steps := range map[string]string{
		"a standby says nothing":                      "-11 -22 -22",
		"the new leader is taken at once":             "1-1 x-- x55 x66",
		"series that move beat those that stand":      "151 166 166 177",
		"the leader is kept between its polls":        "5-5 515 515 616",
		"frozen series do not stand in for a silence": "5-5 515 x1- x1- 717",
		"nor for a leader that has restarted":         "5-5 515 -1- 212",
		"an old leader can lead again":                "5-5 515 x1- x22",
	} {
		t.Run(name, func(t *testing.T) {
			var l leaders
			for i, step := range strings.Fields(steps) {
				scrapes := make([]*workload.Scrape, 2)
				for operator := range scrapes {
					switch state := step[operator]; state {
					case 'x':
					case '-':
						scrapes[operator] = &workload.Scrape{}
					default:
						scrapes[operator] = &workload.Scrape{Workloads: []workload.Scaler{{Key: orders, LoopLatency: known(float64(state))}}}
					}
				}
				taken := byte('-')
				for _, scaler := range l.merge([]Endpoint{{URL: "a"}, {URL: "b"}}, scrapes).Workloads {
					taken = byte(scaler.LoopLatency.Value)
				}
				if taken != step[2] {
					t.Fatalf("step %d of %q took %c", i+1, steps, taken)
				}
			}
		})
	}
}

func TestTheVersionIsTheLeadersDuringAnUpgrade(t *testing.T) {
	leader, standby := &workload.Scrape{Version: "2.19.0", Workloads: []workload.Scaler{{Key: orders}}}, &workload.Scrape{Version: "2.20.2"}
	for _, scrapes := range [][]*workload.Scrape{{leader, standby}, {standby, leader}} {
		expectEqual(t, new(leaders).merge([]Endpoint{{URL: "a"}, {URL: "b"}}, scrapes).Version, "2.19.0")
	}
}
