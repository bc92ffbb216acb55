package object

import (
	"maps"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

// Adding to a quantity such as 1e9999999, which the API server accepts, writes
// out all its digits. Any multiple of 1e64 wraps around to the same int64, zero,
// so a much smaller one can take its place.
const (
	maxQuantityExponent = 300
	maxQuantity         = 1e300
)

// capQuantities caps what a trimmed pod's requests are summed from. It replaces
// lists and changes none, since they are shared with the caller's pod.
func capQuantities(pod *corev1.Pod) {
	capRequests := func(resources *corev1.ResourceRequirements) {
		if resources != nil {
			resources.Requests = capped(resources.Requests)
		}
	}
	pod.Spec.Overhead = capped(pod.Spec.Overhead)
	capRequests(pod.Spec.Resources)
	for container := range ContainersOf(pod) {
		capRequests(&container.Resources)
	}

	pod.Status.AllocatedResources = capped(pod.Status.AllocatedResources)
	capRequests(pod.Status.Resources)
	for _, statuses := range [][]corev1.ContainerStatus{pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses} {
		for i := range statuses {
			statuses[i].AllocatedResources = capped(statuses[i].AllocatedResources)
			capRequests(statuses[i].Resources)
		}
	}
}

func capped(list corev1.ResourceList) corev1.ResourceList {
	result := list
	cloned := false
	for name, quantity := range list {
		if size := quantity.AsApproximateFloat64(); size > maxQuantity || size < -maxQuantity {
			if !cloned {
				result = maps.Clone(list)
				cloned = true
			}
			result[name] = *resource.NewScaledQuantity(int64(quantity.Sign()), maxQuantityExponent)
		}
	}
	return result
}
