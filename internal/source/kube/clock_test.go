package kube

import (
	"net/http"
	"testing"
	"testing/synctest"
	"time"
)

func TestTheClockFollowsTheCluster(t *testing.T) {
	const hour, quick = time.Hour, time.Millisecond
	for name, c := range map[string]struct {
		// replies holds how far each reply's Date is from the local clock.
		replies   []time.Duration
		roundTrip time.Duration
		want      time.Duration
	}{
		"the first reply sets a clock that is behind": {[]time.Duration{hour}, quick, hour},
		"or one that is ahead":                        {[]time.Duration{-hour}, quick, -hour},
		"a second's difference is left alone":         {[]time.Duration{time.Second}, quick, 0},
		"a slow reply proves nothing":                 {[]time.Duration{-9 * time.Second}, 10 * time.Second, 0},
		"one server of several does not move it":      {[]time.Duration{0, hour, hour, 0, hour, hour}, quick, 0},
		"a lasting step does":                         {[]time.Duration{0, hour, hour, hour}, quick, hour},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				clock := newClock()
				for _, skew := range c.replies {
					clock.observe("not a date", quick)
					clock.observe(time.Now().Add(skew).UTC().Format(http.TimeFormat), c.roundTrip)
					time.Sleep(15 * time.Second)
				}
				expectEqual(t, time.Until(clock.Now()).Truncate(time.Millisecond).Round(2*time.Second), c.want)
			})
		})
	}
}

func TestAnErrorPageDoesNotSetTheClock(t *testing.T) {
	for code, want := range map[int]time.Duration{http.StatusOK: time.Hour, http.StatusBadGateway: 0} {
		s := newAPIServer(t)
		s.answer("probe", func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Date", time.Now().Add(time.Hour).UTC().Format(http.TimeFormat))
			w.WriteHeader(code)
		})
		s.cluster.Probe(t.Context(), "", time.Minute)
		expectEqual(t, time.Until(s.cluster.Clock.Now()).Round(time.Hour), want)
	}
}
