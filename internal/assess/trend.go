package assess

import (
	"math"
	"slices"

	"keda-backlog-exporter/internal/workload"
)

// point is a backlog reading; at is in seconds, and is 0 now.
type point struct{ at, depth float64 }

const (
	minTrendPoints = 5
	// maxTrendPoints bounds the fit, whose cost is quadratic.
	maxTrendPoints = 24
	// routineBursts in one window are the workload's rhythm, not an event.
	routineBursts = 3
)

// inTrend reports whether a sample has a backlog from the present source.
func (j *judge) inTrend(sample *Sample) bool {
	return sample.Backlog.Known && !sample.At.Before(j.memory.trendFrom)
}

func (j *judge) backlogPoints() []point {
	if j.points == nil {
		j.points = make([]point, 0, len(j.memory.history))
		for i := range j.memory.history {
			if sample := &j.memory.history[i]; j.inTrend(sample) {
				j.points = append(j.points, point{sample.At.Sub(j.now).Seconds(), sample.Backlog.Value})
			}
		}
	}
	return j.points
}

func (j *judge) readTrend() {
	depth := j.out.Backlog.Messages
	if !depth.Known {
		return
	}
	shortest := j.env.Window / 4
	if j.out.Backlog.Source == workload.SourceKEDA {
		// KEDA's value moves in steps, and a trend needs more than one.
		shortest = min(max(shortest, 2*j.kedaPoll()), j.env.Window)
	}
	flow := &j.out.Flow
	flow.Growth = trend(j.backlogPoints(), shortest.Seconds())
	switch {
	case !flow.Growth.Known:
	case depth.Value == 0:
		flow.Growth.Value, flow.DrainSeconds = max(flow.Growth.Value, 0), workload.Some(0.0)
	case flow.Growth.Value < 0:
		flow.DrainSeconds = workload.Some(depth.Value / -flow.Growth.Value)
	default:
		flow.NotDraining = true
	}
}

// trend is the backlog's present slope. A burst restarts it, and after a change
// of pace it follows the longest recent stretch that a straight line fits.
func trend(points []point, shortest float64) Number {
	enough := func(points []point) bool { return len(points) >= minTrendPoints && -points[0].at >= shortest }
	if !enough(points) {
		return Number{}
	}
	if !slices.ContainsFunc(points, func(p point) bool { return p.depth != points[0].depth }) {
		return workload.Some(0.0)
	}
	usual, noise := steps(points)
	jumps := bursts(points, usual, noise)
	if len(jumps) >= routineBursts {
		// The low points just before each burst show whether the bursts are cleared.
		troughs := make([]point, len(jumps))
		for i, jump := range jumps {
			troughs[i] = points[jump-1]
		}
		if sinceLast := -troughs[len(troughs)-1].at; sinceLast < shortest {
			return workload.Some(significant(troughs, noise))
		}
	}
	if len(jumps) > 0 {
		if points = points[jumps[len(jumps)-1]:]; !enough(points) {
			return Number{}
		}
	}
	for recent := points; enough(recent); recent = recent[(len(recent)+2)/3:] {
		if straight(recent, noise) {
			return workload.Some(significant(recent, noise))
		}
	}
	return workload.Some(significant(points, noise))
}

// steps gives the usual change from one reading to the next, and how much that varies.
func steps(points []point) (usual, noise float64) {
	changes := make([]float64, len(points)-1)
	for i := range changes {
		changes[i] = points[i+1].depth - points[i].depth
	}
	usual = quantile(changes, 0.5)
	// Second differences ignore a change of pace.
	changes = changes[:len(changes)-1]
	for i := range changes {
		changes[i] = math.Abs(points[i+2].depth - 2*points[i+1].depth + points[i].depth)
	}
	return usual, quantile(changes, 0.6) / 2
}

// bursts finds the readings that jump far above the one before and stay there.
func bursts(points []point, usual, noise float64) (at []int) {
	for i := 1; i < len(points); i++ {
		before, after := points[i-1].depth, points[i].depth
		if i > 1 {
			before = max(before, points[i-2].depth+min(usual, 0))
		}
		if i+1 < len(points) {
			after = min(after, points[i+1].depth-min(usual, 0))
		}
		gap := i > 1 && points[i].at-points[i-1].at > 2*(points[i-1].at-points[i-2].at)
		if gap && usual > 0 || after-before <= max(8*noise+3*math.Abs(usual), after/5, 5) {
			continue
		}
		if len(at) > 0 && at[len(at)-1] == i-1 {
			at = at[:len(at)-1]
		}
		at = append(at, i)
	}
	return at
}

// straight reports whether a line fits the points, and above all the latest ones.
func straight(points []point, noise float64) bool {
	slope := theilSen(points)
	offsets := make([]float64, len(points))
	for i, p := range points {
		offsets[i] = p.depth - slope*p.at
	}
	newest := quantile(slices.Clone(offsets[len(offsets)-3:]), 0.5)
	middle := quantile(offsets, 0.5)
	spread := quantile(offsets, 0.9) - quantile(offsets, 0.15)
	tolerance := max(2*noise, 1) + 0.03*math.Abs(slope*points[0].at)
	return math.Abs(newest-middle) <= tolerance && spread <= 2*tolerance
}

// significant is the slope, or 0 if over the whole stretch it amounts to less than the noise.
func significant(points []point, noise float64) float64 {
	slope := theilSen(points)
	if math.Abs(slope*(points[len(points)-1].at-points[0].at)) < max(3*noise, 1) {
		return 0
	}
	return slope
}

// theilSen is the median slope between pairs of points, which a few wrong counts cannot move.
// Close pairs are left out: with whole messages they are mostly flat.
func theilSen(points []point) float64 {
	stride := (len(points) + maxTrendPoints - 1) / maxTrendPoints
	apart := max(len(points)/3, 1)
	slopes := make([]float64, 0, maxTrendPoints*maxTrendPoints/4)
	for b := len(points) - 1; b > 0; b -= stride {
		for a := b - apart; a >= 0; a -= stride {
			if span := points[b].at - points[a].at; span > 0 {
				slopes = append(slopes, (points[b].depth-points[a].depth)/span)
			}
		}
	}
	if len(slopes) == 0 {
		return 0
	}
	return quantile(slopes, 0.5)
}

// A rise must be this share of the backlog to start a verdict, or to bear one out.
const clearGrowth, slightGrowth = 1.0 / 20, 1.0 / 50

// keepsGrowing reports whether each third of the window is clearly deeper than the
// one before: by a share of the backlog, or by more than a random walk would stray.
func keepsGrowing(points []point, share float64) bool {
	if len(points) < 2*minTrendPoints {
		return false
	}
	_, noise := steps(points)
	var lows [3]float64
	for third := range lows {
		part := points[third*len(points)/3 : (third+1)*len(points)/3]
		depths := make([]float64, len(part))
		for i, p := range part {
			depths[i] = p.depth
		}
		lows[third] = quantile(depths, 0.25)
	}
	// The noise is half a message at least, since they come whole.
	rise, stray := lows[2]-lows[0], 20*max(noise, 0.5)
	// Growth that is all in one third is a step, or has only just begun.
	return min(lows[1]-lows[0], lows[2]-lows[1]) > rise/8 && rise > max(3*noise, min(share*lows[0], stray), 1)
}

func meanDepth(points []point) (mean float64) {
	for _, p := range points {
		mean += p.depth / float64(len(points))
	}
	return mean
}
