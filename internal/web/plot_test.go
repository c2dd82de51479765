package web

import (
	"slices"
	"testing"
	"time"

	"keda-backlog-exporter/internal/assess"
	"keda-backlog-exporter/internal/report/reporttest"
	"keda-backlog-exporter/internal/workload"
)

const (
	unread   = -1
	unpolled = -2
)

// backlogs is a timeline with a sample a minute, the last of them now.
func backlogs(values ...float64) timeline {
	a := &assess.Assessment{}
	for i, value := range values {
		if value != unpolled {
			at := reporttest.Now.Add(time.Duration(i+1-len(values)) * time.Minute)
			a.History = append(a.History, assess.Sample{At: at, Backlog: assess.Number{Value: value, Known: value != unread}})
		}
	}
	return newTimeline(reporttest.Fleet(a), a)
}

func TestLinesBreakWhereNothingIsKnown(t *testing.T) {
	for name, c := range map[string]struct {
		plot plot
		line string
		gaps []segment
	}{
		"a short history stays at the right": {backlogPlot(backlogs(0, 5, 10)), "M240,100 270,50 300,0 h0", []segment{{Width: 240}}},
		"failed readings":                    {backlogPlot(backlogs(10, 10, unread, 5, unread)), "M180,0 210,0 h0M270,50 h0", []segment{{Width: 180}, {X: 210, Width: 60}, {X: 270, Width: 30}}},
		"missed polls":                       {backlogPlot(backlogs(4, 4, unpolled, unpolled, unpolled, 4)), "M150,0 180,0 h0M300,0 h0", []segment{{Width: 150}, {X: 180, Width: 120}}},
		"a true zero is a line":              {backlogPlot(backlogs(0, 0)), "M270,100 300,100 h0", []segment{{Width: 270}}},
		"no change is made up across a gap":  {changePlot(backlogs(9, 5, unread, 90, 94)), "M210,100 h0M300,0 h0", []segment{{Width: 210}, {X: 210, Width: 90}}},
	} {
		if len(c.plot.Layers) != 1 || c.plot.Layers[0].Line != c.line || !slices.Equal(c.plot.Gaps, c.gaps) {
			t.Errorf("%s: got %+v, want %q and gaps %v", name, c.plot, c.line, c.gaps)
		}
	}
}

func TestSlotsStackUpToTheLimit(t *testing.T) {
	count := workload.Some[int32]
	a := &assess.Assessment{Limit: workload.Some(10), History: []assess.Sample{{At: reporttest.Now, Running: count(2), Starting: count(1), Stuck: count(4)}}}
	p := slotsPlot(newTimeline(reporttest.Fleet(a), a), a)
	var lines []string
	for _, layer := range p.Layers {
		lines = append(lines, layer.Class+" "+layer.Line)
	}
	if want := []string{"stuck M300,30 h0", "starting M300,70 h0", "running M300,80 h0"}; !slices.Equal(lines, want) || p.Top != "10" || p.Rule == "" {
		t.Errorf("got %+v, want %v under a limit of 10", p, want)
	}
}

func TestALongWindowIsThinnedToItsNewestSample(t *testing.T) {
	thinned := backlogs(make([]float64, 5000)...)
	if n := len(thinned.samples); n > mostPoints || !thinned.samples[n-1].At.Equal(reporttest.Now) {
		t.Errorf("%d samples, the last at %v", n, thinned.samples[n-1].At)
	}
}
