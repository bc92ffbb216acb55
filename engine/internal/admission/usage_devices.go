package admission

import (
	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

// deviceUsage is the most devices of each class that a claim could get.
func deviceUsage(claim *resourcev1.ResourceClaim) corev1.ResourceList {
	most := func(mode resourcev1.DeviceAllocationMode, count int64) int64 {
		if mode == resourcev1.DeviceAllocationModeAll {
			return resourcev1.AllocationResultsMaxSize
		}
		return count
	}
	usage := corev1.ResourceList{}
	for _, request := range claim.Spec.Devices.Requests {
		byClass := map[string]int64{}
		if exactly := request.Exactly; exactly != nil {
			byClass[exactly.DeviceClassName] = most(exactly.AllocationMode, exactly.Count)
		}
		for _, option := range request.FirstAvailable {
			byClass[option.DeviceClassName] = max(byClass[option.DeviceClassName], most(option.AllocationMode, option.Count))
		}
		for class, count := range byClass {
			name := corev1.ResourceName(class + corev1.ResourceClaimsPerClass)
			sum := *resource.NewQuantity(count, resource.DecimalSI)
			sum.Add(usage[name])
			usage[name] = sum
		}
	}
	return usage
}
