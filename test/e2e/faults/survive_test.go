//go:build e2e

package faults

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"keda-backlog-exporter/alerts"
	"keda-backlog-exporter/test/lab"
)

// A fault is something that breaks, and what should come of it.
type fault struct {
	inject, heal func()
	// seen must come to hold within a few polls, and still hold once the alert has fired.
	seen check
	// advice, if set, is part of what the exporter must say meanwhile.
	advice string
	// meanwhile, if set, runs during the fault.
	meanwhile func()
	// alert has the labels of the one alert that must fire and resolve.
	alert labels
}

type labels = map[string]string

func (s *scene) survive(f fault) {
	s.t.Helper()
	began := time.Now()
	f.inject()
	s.within(noticeWithin, f.seen)
	s.t.Logf("seen after %s", time.Since(began).Round(time.Second))
	if f.advice != "" {
		s.expectAdvice(f.advice)
	}
	if f.meanwhile != nil {
		f.meanwhile()
	}
	s.awaitAlert("firing", f.alert)
	s.within(noticeWithin, f.seen)

	f.heal()
	s.awaitWell()
	s.awaitAlert("resolved", f.alert)
	s.expectAlerts(f.alert["alertname"])
}

// neverSeen waits for a warning about each source that has been down from the start, and then for a mend to end them.
func (s *scene) neverSeen(sources []string, mend func()) {
	s.t.Helper()
	await := func(status string) {
		for _, source := range sources {
			s.awaitAlert(status, labels{"alertname": alerts.SourceNeverSeen, "source": source})
		}
	}
	await("firing")
	mend()
	await("resolved")
	s.expectAlerts(slices.Repeat([]string{alerts.SourceNeverSeen}, len(sources))...)
}

// newAlerts returns the latest word on each alert for a cluster that has not been accounted for.
func (s *scene) newAlerts(cluster string) map[string]lab.Alert {
	found := map[string]lab.Alert{}
	for _, a := range monitoring.Alertmanager.Alerts() {
		if id := fmt.Sprint(a.Labels, a.StartsAt); a.Labels["cluster"] == cluster && !s.alerted[id] {
			found[id] = a
		}
	}
	return found
}

func (s *scene) awaitAlert(status string, want labels) {
	s.t.Helper()
	for _, o := range s.observers {
		s.until(func() error { return s.hasAlert(o.cluster, status, want) })
	}
}

func (s *scene) hasAlert(cluster, status string, want labels) error {
	found := s.newAlerts(cluster)
	for _, a := range found {
		with := maps.Clone(a.Labels)
		if maps.Copy(with, want); a.Status == status && maps.Equal(with, a.Labels) {
			return nil
		}
	}
	return fmt.Errorf("no %s alert has %v among %v", status, want, slices.Collect(maps.Keys(found)))
}

// expectAlerts fails the test unless, since it was last called, these alerts fired once each and no other did.
func (s *scene) expectAlerts(want ...string) {
	s.t.Helper()
	byCluster := map[string]map[string]lab.Alert{}
	for _, o := range s.observers {
		byCluster[o.cluster] = s.newAlerts(o.cluster)
	}
	for cluster, found := range byCluster {
		var names, texts []string
		for id, a := range found {
			s.alerted[id], names, texts = true, append(names, a.Labels["alertname"]), append(texts, a.Annotations["description"])
		}
		if slices.Sort(names); !slices.Equal(names, slices.Sorted(slices.Values(want))) {
			s.t.Errorf("%s had the alerts %v, want %v:\n%s", cluster, names, want, strings.Join(texts, "\n"))
		}
	}
}

// expectAdvice checks that the log, the API and the page all say what to do.
func (s *scene) expectAdvice(text string) {
	s.t.Helper()
	for _, o := range s.observers {
		s.until(func() error {
			for _, output := range []string{o.Log(), get(s.t, o.URL+"/api/v1/workloads"), get(s.t, o.URL+"/")} {
				if !strings.Contains(output, text) {
					return fmt.Errorf("%q is not in:\n%s", text, output)
				}
			}
			return nil
		})
	}
}

func get(t *testing.T, url string) string {
	t.Helper()
	return string(must(lab.Get(t.Context(), url))(t))
}
