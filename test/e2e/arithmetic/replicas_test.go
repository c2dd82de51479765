//go:build e2e

package arithmetic

import (
	"fmt"
	"math"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"keda-backlog-exporter/internal/scaling"
	"keda-backlog-exporter/internal/workload"
	"keda-backlog-exporter/test/lab"
)

const (
	objectSpecs  = 24
	objectRounds = 6
)

func TestScaledObjectsSettleWhereTheSumSays(t *testing.T) {
	l := lab.New(t, lab.Options{Parts: lab.Cluster | lab.Adapter})
	var limits factors
	eachSpec(t, objectSpecs, func(t *testing.T, index int, random *rand.Rand) {
		var served atomic.Pointer[[]float64]
		w := randomObject(index, random)
		w.Triggers = serveTriggers(t, l, random, func(_ *http.Request, i int) float64 { return (*served.Load())[i] })
		if index%6 == 5 {
			w.Triggers[0].MetricType = "Value"
		}
		served.Store(new(make([]float64, len(w.Triggers))))
		lab.Must(t, l.Deploy(t.Context(), w))
		spec := specOf(t, l, lab.ScaledObjects, w)

		replicas := 1
		for round := range objectRounds + 1 {
			values := slices.Clone(*served.Load())
			if round > 0 {
				// One trigger changes at a time, since the HPA does not read them all at one instant.
				i := random.IntN(len(values))
				values[i] = randomDepth(random, scaling.TraitsOf(spec.Triggers[i]).Target.Value, replicas)
				served.Store(&values)
			}
			want := settle(spec, readingsOf(spec, values), replicas)
			limits.add(want.LimitedBy)
			isAtWanted := func(allReady bool) error {
				time.Sleep(time.Second)
				deployment, err := l.Client.AppsV1().Deployments(w.Namespace).Get(t.Context(), w.Name, metav1.GetOptions{})
				if err == nil && (int(*deployment.Spec.Replicas) != want.Wanted || allReady && int(deployment.Status.ReadyReplicas) != want.Wanted) {
					return fmt.Errorf("%d replicas (%d ready), want %d\nspec: %+v\nvalues %v, from %d replicas\n%s",
						*deployment.Spec.Replicas, deployment.Status.ReadyReplicas, want.Wanted, *spec, values, replicas, strings.Join(want.Steps, "\n"))
				}
				return err
			}
			lab.Eventually(t, time.Minute, func() error { return isAtWanted(true) })
			// Only KEDA's count must hold. The status lags, and may yet show the first pod that was scaled away as it started.
			lab.Consistently(t, 3*lab.PollingInterval, func() error { return isAtWanted(false) })
			replicas = want.Wanted
		}
	})
	limits.require(t, scaling.ByDemand, scaling.ByMaximum, scaling.ByMinimum)
}

func randomObject(index int, random *rand.Rand) lab.Workload {
	atOnce := lab.Fields{"stabilizationWindowSeconds": 0, "policies": []lab.Fields{{"type": "Pods", "value": 100, "periodSeconds": 1}}}
	w := lab.Workload{
		Kind: "ScaledObject", Namespace: fmt.Sprint("replicas-", index), Name: "worker",
		Min: oneOf(random, 0, 0, 1, 3), Max: 4 + random.IntN(10),
		Spec: lab.Fields{
			"cooldownPeriod": 0,
			"advanced":       lab.Fields{"horizontalPodAutoscalerConfig": lab.Fields{"behavior": lab.Fields{"scaleUp": atOnce, "scaleDown": atOnce}}},
		},
	}
	if w.Min > 0 && random.IntN(3) == 0 {
		w.Spec["idleReplicaCount"] = 0
	}
	return w
}

// randomDepth favours the edges: nothing, the activation thresholds, and the HPA's tolerance.
func randomDepth(random *rand.Rand, target float64, replicas int) float64 {
	nearPresent := target * float64(replicas) * oneOf(random, 0.88, 0.92, 1.08, 1.12)
	return math.Round(100*oneOf(random, 0, 1, 5, nearPresent, nearPresent, target*random.Float64()*8, target*random.Float64()*16)) / 100
}

// settle repeats the sum as KEDA and the HPA do, until the count stands still.
func settle(spec *workload.Spec, readings []scaling.Reading, replicas int) scaling.Decision {
	for {
		decision := scaling.Replicas(spec, readings, scaling.ReplicaState{Replicas: replicas, Ready: replicas})
		switch {
		case decision.Wanted == replicas:
			return decision
		case replicas == 0:
			// KEDA wakes a workload to its minimum, and only then does the HPA act.
			replicas = max(spec.Min.Value, 1)
		default:
			replicas = decision.Wanted
		}
	}
}
