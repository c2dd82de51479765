package workload

import (
	"encoding/json"
	"math"
	"reflect"
	"strings"
	"testing"
	"time"
)

func annotated(kind Kind, name, value string) *Workload {
	return &Workload{
		Key: Key{Kind: kind}, Annotations: map[string]string{name: value},
		Spec: Spec{Triggers: []Trigger{{Type: "cron"}, {Type: "mysql", Name: "rows"}, {Type: "mysql"}}},
	}
}

var defaults = Options{DrainObjective: time.Hour}

func TestGoodAnnotations(t *testing.T) {
	for _, c := range []struct {
		name, value string
		want        func(*Options)
	}{
		{AnnotationExpectedDuration, " 1h30m ", func(o *Options) { o.ExpectedDuration = Some(90 * time.Minute) }},
		{AnnotationExpectedDuration, "Unbounded", func(o *Options) { o.Unbounded = true }},
		{AnnotationStartGrace, "90s", func(o *Options) { o.StartGrace = Some(90 * time.Second) }},
		{AnnotationDrainObjective, "5m", func(o *Options) { o.DrainObjective = 5 * time.Minute }},
		{AnnotationQueue, "orders", func(o *Options) { o.Queue = "orders" }},
		{AnnotationDeadLetterQueue, "dlq", func(o *Options) { o.DeadLetterQueue = "dlq" }},
		{AnnotationBacklogTriggers, "0, rows", func(o *Options) { o.BacklogTriggers = []int{0, 1} }},
		{AnnotationBacklogTriggers, "mysql", func(o *Options) { o.BacklogTriggers = []int{1, 2} }},
		{AnnotationBacklogTriggers, "all,all,1", func(o *Options) { o.BacklogTriggers = []int{0, 1, 2} }},
		{AnnotationIgnore, "true", func(o *Options) { o.Ignore = true }},
		{AnnotationSkipChecks, "a,b", func(o *Options) { o.SkipChecks = []string{"a", "b"} }},
		{"example.test/queue", "", func(*Options) {}},
	} {
		want := defaults
		c.want(&want)
		if got, bad := annotated(ScaledJob, c.name, c.value).Options(); bad != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: %q gives %+v and %v, want %+v", c.name, c.value, got, bad, want)
		}
	}
}

func TestBadAnnotationsAreReported(t *testing.T) {
	for name, values := range map[string][]string{
		AnnotationExpectedDuration: {"", "90", "0s", "-1m", "1d"},
		AnnotationDrainObjective:   {"unbounded"},
		AnnotationQueue:            {"", "a\nb", strings.Repeat("q", maxQueueNameBytes+1)},
		AnnotationBacklogTriggers:  {"", "3", "rows,redis"},
		AnnotationIgnore:           {"yes"},
		AnnotationPrefix + "typo":  {"1"},
	} {
		for _, value := range values {
			if got, bad := annotated(ScaledJob, name, value).Options(); len(bad) != 1 || bad[0].Name != name || !reflect.DeepEqual(got, defaults) {
				t.Errorf("%s: %q gives %+v and %v, want the defaults and one problem", name, value, got, bad)
			}
		}
	}
}

func FuzzAnnotations(f *testing.F) {
	for _, value := range []string{"", "90s", "unbounded", "all", "0,rows", "true", "9999999h", "\x00"} {
		f.Add(value)
	}
	f.Fuzz(func(t *testing.T, value string) {
		const secret = "hunter2"
		for _, name := range AnnotationNames {
			w := annotated(ScaledJob, name, value)
			got, bad := w.Options()
			if bad != nil && !reflect.DeepEqual(got, defaults) {
				t.Errorf("%s was set aside, yet gives %+v", name, got)
			}
			if got.DrainObjective <= 0 || got.StartGrace.Or(1) <= 0 || got.ExpectedDuration.Or(1) <= 0 || len(got.BacklogTriggers) > len(w.Spec.Triggers) {
				t.Errorf("%s gives %+v", name, got)
			}
			if _, bad := annotated(ScaledJob, name, value+secret).Options(); bad != nil && strings.Contains(bad[0].Problem.Error(), secret) {
				t.Errorf("the problem with %s quotes its value", name)
			}
		}
	})
}

func TestPausesAreReadAsKEDAReadsThem(t *testing.T) {
	for _, c := range []struct {
		kind        Kind
		name, value string
		want        Pause
	}{
		{ScaledJob, "paused", "true", Pause{Full: true}},
		{ScaledJob, "paused", "no", Pause{Full: true}},
		{ScaledJob, "paused", "False", Pause{}},
		{ScaledJob, "paused-replicas", "0", Pause{}},
		{ScaledObject, "paused-replicas", "0", Pause{Full: true, Replicas: Some(0)}},
		{ScaledObject, "paused-scale-in", "true", Pause{ScaleIn: true}},
		{ScaledObject, "paused-scale-out", "true", Pause{ScaleOut: true}},
	} {
		if got := annotated(c.kind, KEDAAnnotationPrefix+c.name, c.value).Pause(); got != c.want {
			t.Errorf("%s with %s: %q gives %+v, want %+v", c.kind, c.name, c.value, got, c.want)
		}
	}
}

func TestUnknownIsNullAndNeverZero(t *testing.T) {
	text, err := json.Marshal([]Opt[float64]{{}, Some(0.0), Some(math.Inf(1)), Finite(math.NaN())})
	if err != nil || string(text) != "[null,0,null,null]" {
		t.Fatalf("got %s, %v", text, err)
	}
	var back []Opt[float64]
	if err := json.Unmarshal(text, &back); err != nil || !reflect.DeepEqual(back, []Opt[float64]{{}, Some(0.0), {}, {}}) {
		t.Errorf("got %v, %v", back, err)
	}
}
