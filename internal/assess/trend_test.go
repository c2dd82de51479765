package assess

import (
	"math"
	"math/rand/v2"
	"testing"
)

const pollSeconds, shortestTrend = 15, 150

// readings samples a depth over a window; at runs from 0 to 600 s, and NaN is a missed poll.
func readings(depth func(at float64) float64) (points []point) {
	for at := 0.0; at <= 600; at += pollSeconds {
		if value := depth(at); !math.IsNaN(value) {
			points = append(points, point{at - 600, math.Round(value)})
		}
	}
	return points
}

// poisson returns the number of arrivals up to a time, for times that do not go back.
func poisson(r *rand.Rand, perSecond float64) func(at float64) float64 {
	var next, count float64
	return func(at float64) float64 {
		for ; next < at; count++ {
			next += r.ExpFloat64() / perSecond
		}
		return count
	}
}

func after(start, at float64) float64 { return max(at-start, 0) }

func TestTheTrendIsWithinAFifthOfTheTruth(t *testing.T) {
	type depth = func(at float64) float64
	for _, c := range []struct {
		name  string
		want  float64
		depth func(*rand.Rand) depth
	}{
		{"a steady drain", -2, func(*rand.Rand) depth { return func(at float64) float64 { return 5000 - 2*at } }},
		{"a message a minute", -1.0 / 60, func(*rand.Rand) depth { return func(at float64) float64 { return 50 - at/60 } }},
		{"a drain against Poisson arrivals", -2, func(r *rand.Rand) depth {
			arrived := poisson(r, 2)
			return func(at float64) float64 { return 5000 + arrived(at) - 4*at }
		}},
		{"Poisson growth", 2, func(r *rand.Rand) depth { return poisson(r, 2) }},
		{"counts that are off by 2%", -3, func(r *rand.Rand) depth {
			return func(at float64) float64 { return (4000 - 3*at) * (0.98 + 0.04*r.Float64()) }
		}},
		{"counts that lag by up to a minute", -3, func(r *rand.Rand) depth {
			return func(at float64) float64 { return 4000 - 3*(at-60*r.Float64()) }
		}},
		{"one count of zero", -2, func(r *rand.Rand) depth {
			wrong := float64(pollSeconds * (1 + r.IntN(38)))
			return func(at float64) float64 { return (5000 - 2*at) * math.Min(math.Abs(at-wrong), 1) }
		}},
		{"a burst in mid-window", -2, func(r *rand.Rand) depth {
			burst := 100 + 300*r.Float64()
			return func(at float64) float64 { return 2000 - 2*at + 3000*min(after(burst, at)*1000, 1) }
		}},
		{"a gap of three minutes", -2, func(r *rand.Rand) depth {
			gap := 30 + 350*r.Float64()
			return func(at float64) float64 {
				if at > gap && at < gap+180 {
					return math.NaN()
				}
				return 5000 - 2*at
			}
		}},
		{"more workers four minutes ago", -6, func(r *rand.Rand) depth {
			arrived := poisson(r, 1)
			return func(at float64) float64 { return 9000 + arrived(at) - 2*at - 5*after(360, at) }
		}},
		{"a fix after growth", -3, func(*rand.Rand) depth { return func(at float64) float64 { return 1000 + at - 4*after(380, at) } }},
		{"a stall after a drain", 0, func(*rand.Rand) depth { return func(at float64) float64 { return 2000 - 2*min(at, 380) } }},
		{"a level that wobbles", 0, func(r *rand.Rand) depth { return func(float64) float64 { return 500 + 10*r.NormFloat64() } }},
		{"bursts that are each cleared", 0, func(*rand.Rand) depth {
			return func(at float64) float64 { return max(300-4*math.Mod(at, 120), 0) }
		}},
	} {
		t.Run(c.name, func(t *testing.T) {
			// Chance alone puts a few windows of a random flow further out.
			const windows, allowed = 100, 3
			var wrong []Number
			for seed := range uint64(windows) {
				got := trend(readings(c.depth(rand.New(rand.NewPCG(seed, 0)))), shortestTrend)
				if !got.Known || math.Abs(got.Value-c.want) > 0.2*math.Abs(c.want) {
					wrong = append(wrong, got)
				}
			}
			if len(wrong) > allowed {
				t.Errorf("%d of %d trends are not about %g: %v", len(wrong), windows, c.want, wrong[:allowed])
			}
		})
	}
}

func TestThereIsNoTrendWithoutEnoughData(t *testing.T) {
	drain := readings(func(at float64) float64 { return 5000 - at })
	for name, points := range map[string][]point{
		"no readings":            nil,
		"two minutes":            drain[len(drain)-9:],
		"three readings":         {drain[0], drain[20], drain[40]},
		"a minute after a burst": readings(func(at float64) float64 { return 1000 - at + 5000*min(after(530, at), 1) }),
	} {
		if got := trend(points, shortestTrend); got.Known {
			t.Errorf("%s: the trend is %g", name, got.Value)
		}
	}
}
