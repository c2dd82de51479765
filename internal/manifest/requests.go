package manifest

import (
	"cmp"
	"regexp"

	"k8s.io/apimachinery/pkg/api/resource"

	"keda-backlog-exporter/internal/workload"
)

// ParseQuantity works through every digit that an exponent implies, so 1e-999999999 must not reach it.
var modestQuantity = regexp.MustCompile(`^[+-]?[0-9.]{1,24}(?:[eE][+-]?[0-9]{1,2}|[a-zA-Z]{0,2})$`)

// Quantity reads a Kubernetes quantity such as 250m or 1Gi.
func Quantity(text string) workload.Opt[float64] {
	if !modestQuantity.MatchString(text) {
		return workload.Opt[float64]{}
	}
	quantity, err := resource.ParseQuantity(text)
	if err != nil {
		return workload.Opt[float64]{}
	}
	return workload.Some(quantity.AsApproximateFloat64())
}

// PodRequests is what the scheduler reserves for a pod of the given spec.
func PodRequests(pod Field) workload.Requests {
	return workload.Requests{Cores: podRequest(pod, "cpu"), Bytes: podRequest(pod, "memory")}
}

func podRequest(pod Field, name string) float64 {
	if whole := Quantity(pod.At("resources", "requests", name).Text()); whole.Value > 0 {
		return whole.Value
	}
	var lasting, startup float64
	for _, container := range pod.At("initContainers").List() {
		request := containerRequest(container, name)
		startup = max(startup, lasting+request)
		if container.At("restartPolicy").Text() == "Always" {
			lasting += request
		}
	}
	for _, container := range pod.At("containers").List() {
		lasting += containerRequest(container, name)
	}
	return max(lasting, startup)
}

// containerRequest falls back on the limit, as Kubernetes does.
func containerRequest(container Field, name string) float64 {
	resources := container.At("resources")
	return max(Quantity(cmp.Or(resources.At("requests", name).Text(), resources.At("limits", name).Text())).Value, 0)
}
