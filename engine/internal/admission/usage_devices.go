package admission

import (
	"math"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/berth-sched/berth/engine/internal/object"
	"github.com/berth-sched/berth/internal/kinds"
)

// extendedClaim is the claim that a scheduler makes for a pod's extended resources.
type extendedClaim struct {
	*resourcev1.ResourceClaim
	pod *object.Pod
}

// ClaimOf returns what to Charge or Release for a claim that pod controls. pod may be nil.
func ClaimOf(pod *object.Pod, claim *resourcev1.ResourceClaim) kinds.Object {
	if _, extended := kinds.ExtendedClaimOwner(claim); extended && pod != nil {
		return extendedClaim{claim, pod}
	}
	return claim
}

func readExtendedNames(cluster Cluster) map[string][]corev1.ResourceName {
	names := map[string][]corev1.ResourceName{}
	for _, class := range list[*resourcev1.DeviceClass](cluster, kinds.DeviceClass) {
		names[class.Name] = object.ExtendedNames(class)
	}
	return names
}

// claimUsage counts a claim's devices by class, and as the extended resources that their classes back.
// It leaves out of those what a pod has been charged for already.
func (c *Chain) claimUsage(claim *resourcev1.ResourceClaim, charged object.Amounts) corev1.ResourceList {
	usage := corev1.ResourceList{}
	extended := map[corev1.ResourceName]int64{}
	for class, count := range devicesByClass(claim) {
		usage[corev1.ResourceName(class+corev1.ResourceClaimsPerClass)] = *resource.NewQuantity(count, resource.DecimalSI)
		for _, name := range c.extendedNames[class] {
			extended[name] = saturatingAdd(extended[name], count)
		}
	}
	for name, count := range extended {
		rest := max(count-charged.Of(name), 0)
		usage[corev1.DefaultResourceRequestsPrefix+name] = *resource.NewQuantity(rest, resource.DecimalSI)
	}
	return usage
}

// saturatingAdd keeps absurd counts, which an API server accepts, from adding up to a negative one.
func saturatingAdd(a, b int64) int64 { return a + min(b, math.MaxInt64-max(a, 0)) }

// devicesByClass is the most devices of each class that a claim could get.
func devicesByClass(claim *resourcev1.ResourceClaim) map[string]int64 {
	most := func(mode resourcev1.DeviceAllocationMode, count int64) int64 {
		if mode == resourcev1.DeviceAllocationModeAll {
			return resourcev1.AllocationResultsMaxSize
		}
		return count
	}
	total := map[string]int64{}
	for _, request := range claim.Spec.Devices.Requests {
		byClass := map[string]int64{}
		if exactly := request.Exactly; exactly != nil {
			byClass[exactly.DeviceClassName] = most(exactly.AllocationMode, exactly.Count)
		}
		for _, option := range request.FirstAvailable {
			byClass[option.DeviceClassName] = max(byClass[option.DeviceClassName], most(option.AllocationMode, option.Count))
		}
		for class, count := range byClass {
			total[class] = saturatingAdd(total[class], count)
		}
	}
	return total
}
