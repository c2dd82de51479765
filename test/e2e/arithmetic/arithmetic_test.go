//go:build e2e

// Package arithmetic compares package scaling with the real KEDA operator and
// HPA, on seeded random specs and queue depths.
package arithmetic

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strconv"
	"sync"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"keda-backlog-exporter/internal/manifest"
	"keda-backlog-exporter/internal/scaling"
	"keda-backlog-exporter/internal/workload"
	"keda-backlog-exporter/test/lab"
)

var seed = flag.Uint64("seed", 1, "seed of the random specs and depths")

// eachSpec runs count subtests at once, each with a random source of its own.
// They mostly wait, so t.Parallel's limit of one for each core does not suit.
func eachSpec(t *testing.T, count int, test func(t *testing.T, index int, random *rand.Rand)) {
	t.Helper()
	var group sync.WaitGroup
	for index := range count {
		group.Go(func() {
			t.Run(strconv.Itoa(index), func(t *testing.T) { test(t, index, rand.New(rand.NewPCG(*seed, uint64(index)))) })
		})
	}
	group.Wait()
}

func oneOf[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

// serveTriggers returns metrics-api triggers with random targets, whose values come from a function.
func serveTriggers(t *testing.T, l *lab.Lab, random *rand.Rand, value func(r *http.Request, index int) float64) []lab.Trigger {
	t.Helper()
	addr, mux := lab.FreeAddr(), http.NewServeMux()
	triggers := make([]lab.Trigger, oneOf(random, 1, 1, 2, 3))
	for index := range triggers {
		path := "/" + strconv.Itoa(index)
		mux.HandleFunc(path, func(w http.ResponseWriter, r *http.Request) {
			_, _ = fmt.Fprintf(w, `{"depth": %g}`, value(r, index))
		})
		triggers[index] = lab.Trigger{Type: "metrics-api", Metadata: map[string]string{
			"url": "http://" + addr + path, "valueLocation": "depth",
			"targetValue":           oneOf(random, "0.5", "1", "1", "2", "2.5", "5", "10"),
			"activationTargetValue": oneOf(random, "0", "0", "0", "1", "5"),
		}}
	}
	lab.Must(t, l.Serve(addr, mux))
	return triggers
}

// specOf reads a deployed workload as the exporter does.
func specOf(t *testing.T, l *lab.Lab, resource schema.GroupVersionResource, w lab.Workload) *workload.Spec {
	t.Helper()
	object, err := l.Dynamic.Resource(resource).Namespace(w.Namespace).Get(t.Context(), w.Name, metav1.GetOptions{})
	lab.Must(t, err)
	return &manifest.Parse(object.Object).Spec
}

func readingsOf(spec *workload.Spec, values []float64) []scaling.Reading {
	readings := make([]scaling.Reading, len(values))
	for index, trigger := range spec.Triggers {
		traits := scaling.TraitsOf(trigger)
		readings[index] = scaling.Reading{
			Index: index, Value: values[index], Target: traits.Target.Value,
			Active: values[index] > traits.Activation.Value, Total: trigger.MetricType == "Value",
		}
	}
	return readings
}

// factors counts the rounds by what limited them, to show that the random specs reach each branch.
type factors struct {
	mu     sync.Mutex
	rounds map[scaling.Factor]int
}

func (f *factors) add(factor scaling.Factor) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.rounds == nil {
		f.rounds = map[scaling.Factor]int{}
	}
	f.rounds[factor]++
}

func (f *factors) require(t *testing.T, wanted ...scaling.Factor) {
	t.Helper()
	t.Logf("rounds by limiting factor: %v", f.rounds)
	for _, factor := range wanted {
		if f.rounds[factor] == 0 {
			t.Errorf("no round was limited by %s", factor)
		}
	}
}
