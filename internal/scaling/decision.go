package scaling

import (
	"fmt"
	"strconv"
	"strings"

	"keda-backlog-exporter/internal/workload"
)

const defaultMaximum = 100

// Factor is what sets the number of slots.
type Factor string

// The limiting factors.
const (
	ByDemand     Factor = "demand"
	ByMaximum    Factor = "maximum"
	ByMinimum    Factor = "minimum"
	ByActivation Factor = "activation"
	ByStrategy   Factor = "strategy"
	ByCooldown   Factor = "cooldown"
	ByPause      Factor = "pause"
	ByFallback   Factor = "fallback"
	ByResources  Factor = "resources"
)

// Reading is one trigger's contribution. A failing trigger has none.
type Reading struct {
	Index  int
	Value  float64
	Target float64
	Active bool
	// Total means metricType Value: the target is not per replica.
	Total bool
}

// Decision is the outcome of KEDA's sum.
type Decision struct {
	// Wanted is how many slots the sum asks for; fewer than are held is possible.
	Wanted int `json:"wanted"`
	// Create is how many slots would be added now.
	Create    int    `json:"create"`
	LimitedBy Factor `json:"limitedBy"`
	// Steps is the sum in words, with its numbers.
	Steps []string `json:"steps"`
}

func (d *Decision) step(format string, args ...any) {
	d.Steps = append(d.Steps, fmt.Sprintf(format, args...))
}

// Ceiling is the most slots that KEDA fills. A ScaledJob without a maximum
// gets 100 on top of its minimum.
func Ceiling(kind workload.Kind, spec *workload.Spec) int {
	if kind.RunsJobs() {
		floor, room := jobBounds(spec)
		return floor + room
	}
	return spec.Max.Or(defaultMaximum)
}

// Floor is the fewest slots that KEDA keeps while a trigger is active.
func Floor(kind workload.Kind, spec *workload.Spec) int {
	return min(spec.Min.Value, Ceiling(kind, spec))
}

// Version is a KEDA release. The zero Version stands for the newest.
type Version struct{ major, minor int }

// ParseVersion reads the version label of keda_build_info.
func ParseVersion(text string) Version {
	var v Version
	if _, err := fmt.Sscanf(strings.TrimPrefix(text, "v"), "%d.%d", &v.major, &v.minor); err != nil {
		return Version{}
	}
	return v
}

// Before reports whether v is older than release 2.minor.
func (v Version) Before(minor int) bool { return v.major == 2 && v.minor < minor }

func number(value float64) string {
	if value == float64(int64(value)) {
		return strconv.FormatInt(int64(value), 10)
	}
	return strconv.FormatFloat(value, 'f', 2, 64)
}
