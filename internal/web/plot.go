package web

import (
	"math"
	"slices"
	"strconv"
	"time"

	"keda-backlog-exporter/internal/assess"
	"keda-backlog-exporter/internal/report"
	"keda-backlog-exporter/internal/workload"
)

// A plot is drawn in these units, and stretched to fit.
const (
	plotWidth  = 300
	plotHeight = 100
	// mostPoints bounds a line, however long the window.
	mostPoints = 100
	// A pause of more than so many polls between samples is a gap.
	gapPolls = 3
)

// plot is a set of lines over the window. It has no layers when nothing is known.
type plot struct {
	Layers []layer
	// Gaps are the spans in which nothing is known.
	Gaps        []segment
	Top, Bottom string
	// Rule is the path of a dashed line, and RuleLabel says what it marks.
	Rule, RuleLabel string
}

type layer struct {
	Class, Label string
	// Line and Area are SVG paths.
	Line, Area string
}

// segment is a stretch of the x axis.
type segment struct {
	Class    string
	X, Width int
}

// timeline places a workload's samples on the x axis.
type timeline struct {
	samples []assess.Sample
	x       []int
}

// newTimeline thins the samples out, and puts an empty one wherever polls are missing.
func newTimeline(fleet *assess.Fleet, a *assess.Assessment) timeline {
	var t timeline
	history, poll := a.History, usualStep(a.History)
	stride := len(history)/mostPoints + 1
	add := func(sample assess.Sample, at time.Time) {
		age := fleet.At.Sub(at).Seconds() / fleet.WindowSeconds
		t.samples, t.x = append(t.samples, sample), append(t.x, int(math.Round(plotWidth*min(max(1-age, 0), 1))))
	}
	for i, sample := range history {
		if i > 0 && sample.At.Sub(history[i-1].At) > gapPolls*poll {
			add(assess.Sample{}, history[i-1].At)
		}
		if (len(history)-1-i)%stride == 0 {
			add(sample, sample.At)
		}
	}
	return t
}

func usualStep(history []assess.Sample) time.Duration {
	if len(history) < 2 {
		return 0
	}
	steps := make([]time.Duration, len(history)-1)
	for i := range steps {
		steps[i] = history[i+1].At.Sub(history[i].At)
	}
	slices.Sort(steps)
	return steps[(len(steps)-1)/2]
}

// series is a line's value at each sample of a timeline.
type series struct {
	class, label string
	values       []assess.Number
}

func (t timeline) series(class, label string, value func(s *assess.Sample) assess.Number) series {
	values := make([]assess.Number, len(t.samples))
	for i := range t.samples {
		values[i] = value(&t.samples[i])
	}
	return series{class, label, values}
}

func backlogPlot(t timeline) plot {
	return t.plot(0, t.series("total", "messages", func(s *assess.Sample) assess.Number { return s.Backlog }),
		t.series("running", "of them in flight", func(s *assess.Sample) assess.Number { return s.InFlight }))
}

func deadLetterPlot(t timeline) plot {
	return t.plot(0, t.series("stuck", "messages", func(s *assess.Sample) assess.Number { return s.DeadLetters }))
}

func throughputPlot(t timeline) plot {
	return t.plot(0, t.series("running", "Jobs a minute", func(s *assess.Sample) assess.Number {
		return assess.Number{Value: s.JobsPerSecond.Value * 60, Known: s.JobsPerSecond.Known}
	}))
}

// changePlot measures over several samples, since from one to the next is mostly noise, but never across a gap.
func changePlot(t timeline) plot {
	const span = 8
	var run []*assess.Sample
	return t.plot(0, t.series("total", "net messages a minute", func(s *assess.Sample) (change assess.Number) {
		if !s.Backlog.Known {
			run = nil
			return change
		}
		run = append(run, s)
		from := run[max(len(run)-1-span, 0)]
		if minutes := s.At.Sub(from.At).Minutes(); minutes > 0 {
			change = workload.Some((s.Backlog.Value - from.Backlog.Value) / minutes)
		}
		return change
	}))
}

// slotsPlot stacks the states by drawing their running totals, the largest first.
func slotsPlot(t timeline, a *assess.Assessment) plot {
	stack := func(class string, depth int) series {
		return t.series(class, class, func(s *assess.Sample) assess.Number {
			total := workload.Some(0.0)
			for _, count := range []workload.Opt[int32]{s.Running, s.Starting, s.Stuck}[:depth] {
				total = assess.Number{Value: total.Value + float64(count.Value), Known: total.Known && count.Known}
			}
			return total
		})
	}
	return t.plot(float64(a.Limit.Or(0)), stack("stuck", 3), stack("starting", 2), stack("running", 1))
}

// plot draws the series from zero. The first one says where the gaps are. A limit
// is drawn only where it is near enough not to flatten them.
func (t timeline) plot(limit float64, all ...series) plot {
	var p plot
	var low, high float64
	for _, s := range all {
		for _, value := range s.values {
			low, high = min(low, value.Or(0)), max(high, value.Or(0))
		}
	}
	limited := limit > 0 && high >= limit/4
	if limited {
		high = max(high, limit)
	}
	if high == low {
		high = 1
	}
	y := func(value float64) int { return int(math.Round(plotHeight * (high - value) / (high - low))) }
	if limited {
		p.Rule, p.RuleLabel = string(appendPoint([]byte{'M'}, 0, y(limit)))+"H"+strconv.Itoa(plotWidth), "limit"
	}
	p.Top, p.Bottom = report.Decimal(high), report.Decimal(low)
	for i, s := range all {
		runs := knownRuns(s.values)
		if i == 0 {
			p.Gaps = t.gaps(runs)
		}
		if len(runs) > 0 {
			p.Layers = append(p.Layers, t.layer(s, runs, y))
		}
	}
	return p
}

// knownRuns gives the first and last index of each run of known values.
func knownRuns(values []assess.Number) (runs [][2]int) {
	for i, value := range values {
		if value.Known && (i == 0 || !values[i-1].Known) {
			runs = append(runs, [2]int{i, i})
		} else if value.Known {
			runs[len(runs)-1][1] = i
		}
	}
	return runs
}

func (t timeline) gaps(runs [][2]int) (gaps []segment) {
	from := 0
	for _, run := range runs {
		// A full window's first sample is up to a poll short of the edge, which is no gap.
		if to := t.x[run[0]]; run[0] > 0 || to > plotWidth/20 {
			gaps = append(gaps, segment{X: from, Width: to - from})
		}
		from = t.x[run[1]]
	}
	if len(runs) == 0 || runs[len(runs)-1][1] < len(t.x)-1 {
		gaps = append(gaps, segment{X: from, Width: plotWidth - from})
	}
	return gaps
}

func (t timeline) layer(s series, runs [][2]int, y func(float64) int) layer {
	var line, area []byte
	for _, run := range runs {
		start := len(line)
		line = append(line, 'M')
		for i := run[0]; i <= run[1]; i++ {
			line = appendPoint(line, t.x[i], y(s.values[i].Value))
		}
		area = append(appendPoint(appendPoint(append(area, line[start:]...), t.x[run[1]], y(0)), t.x[run[0]], y(0)), 'Z')
		// A stroke of no length shows a lone sample as a dot.
		line = append(line, "h0"...)
	}
	return layer{s.class, s.label, string(line), string(area)}
}

func appendPoint(path []byte, x, y int) []byte {
	path = append(strconv.AppendInt(path, int64(x), 10), ',')
	return append(strconv.AppendInt(path, int64(y), 10), ' ')
}

// slotBar splits a bar, as wide as a plot and as long as the limit, by the slots' states.
func slotBar(a *assess.Assessment) (bar []segment) {
	if a.Slots == nil {
		return nil
	}
	whole, held := max(a.Limit.Or(0), a.Slots.Total()), 0
	for i, count := range []int{a.Slots.Running, a.Slots.Starting, a.Slots.Stuck} {
		if count > 0 {
			// Rounding up keeps one slot of a thousand in sight.
			bar = append(bar, segment{[]string{"running", "starting", "stuck"}[i], plotWidth * held / whole, max((plotWidth*count+whole-1)/whole, plotWidth/30)})
			held += count
		}
	}
	return bar
}
