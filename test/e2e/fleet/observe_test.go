//go:build e2e

package fleet

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"keda-backlog-exporter/internal/assess"
	"keda-backlog-exporter/test/cases"
	"keda-backlog-exporter/test/lab"
)

const (
	// hold is how long each verdict must last: over 17 minutes at default
	// timings, which is long enough for the slowest alert.
	hold = 70 * time.Second
	// reachWithin is generous, so that a busy machine passes.
	reachWithin = 3 * lab.Window
	// runLimit ends the wait for a case that never gets its verdict.
	runLimit = reachWithin + hold + 30*time.Second
)

// An observation is one scrape of the exporter, by namespace.
type observation struct {
	at         time.Time
	namespaces map[string]lab.Samples
}

func (o observation) of(c cases.Case) lab.Samples { return o.namespaces[c.Namespace] }

func (o observation) verdict(c cases.Case) string { return o.of(c).Verdict(c.Namespace, c.Name) }

var observed struct {
	sync.Mutex
	all    []observation
	errors []error
}

// settled is closed once every case has held its verdict, or the run is out of time.
var settled = make(chan struct{})

// observe scrapes the exporter once a poll for as long as the lab runs.
func observe(ctx context.Context) {
	start, settle := time.Now(), sync.OnceFunc(func() { close(settled) })
	for lab.Sleep(ctx, lab.PollInterval) {
		samples, err := fleet.Exporter.Scrape(ctx)
		o := observation{at: time.Now(), namespaces: map[string]lab.Samples{}}
		for _, sample := range samples {
			namespace := string(sample.Metric["workload_namespace"])
			o.namespaces[namespace] = append(o.namespaces[namespace], sample)
		}
		observed.Lock()
		if err != nil {
			observed.errors = append(observed.errors, err)
		} else {
			observed.all = append(observed.all, o)
		}
		observed.Unlock()

		if time.Since(start) > runLimit || fleet.Cases.Err() != nil || !slices.ContainsFunc(cases.All, stillToHold) {
			settle()
		}
	}
}

func observations() []observation {
	observed.Lock()
	defer observed.Unlock()
	return observed.all
}

// firstRight is when a case first had its verdict after being staged.
func firstRight(c cases.Case) (time.Time, bool) {
	times, staged := fleet.Cases.Timeline()[c.ID]
	for _, o := range observations() {
		if staged && o.at.After(times.Staged) && c.Accepts(o.verdict(c)) {
			return o.at, true
		}
	}
	return time.Time{}, false
}

func stillToHold(c cases.Case) bool {
	if c.Fixed {
		fixed := fleet.Cases.Timeline()[c.ID].Fixed
		return fixed.IsZero() || time.Since(fixed) < lab.Window/2
	}
	since, ok := firstRight(c)
	return !ok || time.Since(since) < hold
}

// awaitSettled waits until every fault has shown its verdict for the whole hold.
func awaitSettled(t *testing.T) {
	t.Helper()
	<-settled
	lab.Must(t, fleet.Cases.Err())
}

// awaitVerdict waits until the cases have each had their verdict.
func awaitVerdict(t *testing.T, of ...cases.Case) {
	t.Helper()
	for _, c := range of {
		lab.Eventually(t, runLimit, func() error {
			if _, ok := firstRight(c); !ok {
				return fmt.Errorf("%s has not been %s: %s", c.ID, c.Verdict, describe(spellsOf(c), time.Now()))
			}
			return nil
		})
	}
}

// A spell is a stretch of time with one verdict.
type spell struct {
	verdict string
	from    time.Time
}

// spellsOf starts when the exporter first shows the workload.
func spellsOf(c cases.Case) (spells []spell) {
	last := ""
	for _, o := range observations() {
		if verdict := o.verdict(c); verdict != last {
			spells, last = append(spells, spell{verdict, o.at}), verdict
		}
	}
	return spells
}

func describe(spells []spell, origin time.Time) string {
	var parts []string
	for _, s := range spells {
		parts = append(parts, fmt.Sprintf("%q at %+.0fs", s.verdict, s.from.Sub(origin).Seconds()))
	}
	return strings.Join(parts, ", ")
}

// assessment reads one case from the exporter's API.
func assessment(ctx context.Context, c cases.Case) (*assess.Assessment, error) {
	body, err := lab.Get(ctx, fleet.Exporter.URL+"/api/v1/workloads")
	if err != nil {
		return nil, err
	}
	var all assess.Fleet
	if err := json.Unmarshal(body, &all); err != nil {
		return nil, err
	}
	for _, a := range all.Workloads {
		if a.Namespace == c.Namespace && a.Name == c.Name {
			return a, nil
		}
	}
	return nil, fmt.Errorf("the API does not list %s/%s", c.Namespace, c.Name)
}
