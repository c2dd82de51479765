//go:build e2e

package fleet

import (
	"errors"
	"fmt"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"keda-backlog-exporter/test/cases"
	"keda-backlog-exporter/test/lab"
)

// heldSlots counts a case's slots from the API server.
func heldSlots(t *testing.T, c cases.Case) float64 {
	t.Helper()
	if c.Kind == "ScaledObject" {
		pods, err := fleet.Lab.Client.CoreV1().Pods(c.Namespace).List(t.Context(), metav1.ListOptions{})
		lab.Must(t, err)
		return float64(len(pods.Items))
	}
	jobs, err := fleet.Lab.CountJobs(t.Context(), c.Namespace)
	lab.Must(t, err)
	return float64(jobs["unfinished"])
}

func TestStuckSlotsHaveTheRightReason(t *testing.T) {
	t.Parallel()
	awaitSettled(t)
	for _, c := range cases.All {
		if c.Stuck == "" || c.Fixed {
			continue
		}
		t.Run(c.ID, func(t *testing.T) {
			held := heldSlots(t, c)
			all, err := fleet.Exporter.Scrape(t.Context())
			lab.Must(t, err)
			s := all.Workload(c.Namespace, c.Name)
			lab.Must(t, errors.Join(
				s.Expect(held, "keda_backlog_stuck_slots"),
				s.Expect(held, "keda_backlog_stuck_slots", "reason", c.Stuck),
				s.Expect(held, "keda_backlog_slots", "state", "stuck"),
				s.Expect(0, "keda_backlog_slots", "state", "running"),
				s.Expect(0, "keda_backlog_slots", "state", "starting"),
			))
		})
	}
}

func TestNoOtherSlotIsEverStuck(t *testing.T) {
	t.Parallel()
	awaitSettled(t)
	for _, c := range cases.All {
		for _, o := range observations() {
			if err := o.of(c).ExpectAbsent("keda_backlog_stuck_slots"); c.Stuck == "" && err != nil {
				t.Errorf("%s: %v", c.ID, err)
				break
			}
		}
	}
}

func TestAWarmPoolIsRunning(t *testing.T) {
	t.Parallel()
	c := cases.ByID("warm-pool")
	awaitSettled(t)
	held := heldSlots(t, c)
	lab.Must(t, fleet.Exporter.Check(t.Context(), func(s lab.Samples) error {
		if held < 2 {
			return fmt.Errorf("the pool holds %v Jobs, want 2", held)
		}
		return s.Workload(c.Namespace, c.Name).Expect(held, "keda_backlog_slots", "state", "running")
	})())
}
