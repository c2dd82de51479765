//go:build e2e

package fleet

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"keda-backlog-exporter/test/cases"
	"keda-backlog-exporter/test/lab"
)

func TestEveryCaseGetsItsVerdict(t *testing.T) {
	t.Parallel()
	awaitSettled(t)
	for _, c := range cases.All {
		t.Run(c.ID, func(t *testing.T) {
			times, spells := fleet.Cases.Timeline()[c.ID], spellsOf(c)
			t.Log(describe(spells, times.Staged))
			if c.Fixed {
				afterFix := slices.IndexFunc(spells, func(s spell) bool { return s.from.After(times.Fixed) })
				if afterFix < 0 {
					t.Fatal("the verdict did not change after the fix")
				}
				if slices.ContainsFunc(spells[afterFix:], func(s spell) bool { return !cases.Well(s.verdict) }) {
					t.Error("after the fix it must be idle or healthy")
				}
				spells = spells[:afterFix]
			}
			if err := reachedThenSteady(c, times, spells); err != nil {
				a, apiErr := assessment(t.Context(), c)
				lab.Must(t, apiErr)
				t.Errorf("%v; the exporter now says: %s %q", err, a.Verdict.Summary, a.Verdict.Evidence)
			}
		})
	}
	observed.Lock()
	defer observed.Unlock()
	lab.Must(t, errors.Join(observed.errors...))
}

// reachedThenSteady allows only verdicts that blame nothing before the right one, and no other after it.
func reachedThenSteady(c cases.Case, times cases.Times, spells []spell) error {
	reached := false
	for _, s := range spells {
		switch {
		case c.Accepts(s.verdict):
			if !reached && s.from.Sub(times.Onset) > reachWithin {
				return fmt.Errorf("%s came too late", c.Verdict)
			}
			reached = true
		case c.Healthy() && s.verdict == "unknown" && s.from.Sub(spells[0].from) < lab.Window:
			// Work that arrives during the warm-up turns idle into unknown.
			reached = false
		case reached:
			return fmt.Errorf("%s gave way to %q", c.Verdict, s.verdict)
		case !cases.Well(s.verdict) && s.verdict != "unknown":
			return fmt.Errorf("the verdict was %q, want %s", s.verdict, c.Verdict)
		}
	}
	if !reached {
		return fmt.Errorf("the verdict never became %s", c.Verdict)
	}
	return nil
}

func TestTroubleIsTiedToARolloutOnlyWhenThereWasOne(t *testing.T) {
	t.Parallel()
	awaitSettled(t)
	for _, c := range cases.All {
		a, err := assessment(t.Context(), c)
		lab.Must(t, err)
		if a.Verdict.AfterRollout != c.AfterRollout {
			t.Errorf("%s: afterRollout is %t, want %t", c.ID, a.Verdict.AfterRollout, c.AfterRollout)
		}
	}
}

func TestRecoveryIsShownAfterAFix(t *testing.T) {
	t.Parallel()
	c := cases.ByID("fixed-midway")
	lab.Eventually(t, runLimit, func() error {
		if fleet.Cases.Timeline()[c.ID].Fixed.IsZero() {
			return errors.New("the case has not been fixed")
		}
		return nil
	})
	lab.Eventually(t, lab.Window, func() error {
		time.Sleep(lab.PollInterval)
		a, err := assessment(t.Context(), c)
		if err != nil {
			return err
		}
		r := a.Recovery
		if r == nil || string(r.From) != c.Verdict || r.Succeeded.Value == 0 || r.Failed.Or(-1) != 0 ||
			r.BacklogChange.Value >= 0 || r.NewDeadLetters.Or(-1) != 0 {
			return fmt.Errorf("want successes, no failure, a falling backlog and no new dead letters since %s, got %+v", c.Verdict, r)
		}
		return nil
	})
}

func TestCapacityAdviceWouldKeepUp(t *testing.T) {
	t.Parallel()
	c := cases.ByID("jobs-at-capacity")
	awaitSettled(t)
	a, err := assessment(t.Context(), c)
	lab.Must(t, err)
	// Messages arrive at 1.5 a second. A Job takes 2 s, and its slot is filled again within two polls.
	if n := a.SuggestedSlots.Value; n < 4 || n > 12 {
		t.Errorf("suggested slots are %+v, want about 6", a.SuggestedSlots)
	}
}
