package parity

import (
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/berth-sched/berth/internal/nvidia"
)

const (
	// sharedClaims is how many claims pods can name. Others are a pod's own, and named after it.
	sharedClaims    = 10
	generatedSuffix = "-generated"
	extendedSuffix  = "-extended"
)

// askForDevices gives a waiting pod claims or extended resources.
func (g *generator) askForDevices(pod *corev1.Pod) {
	pod.Spec.ResourceClaims = nil
	if g.uses("extended resources", 0.3) {
		g.requestExtended(pod)
		if g.chance(0.7) {
			return
		}
	}
	for _, i := range g.Perm(sharedClaims)[:pick(g.dice, 0, 1, 1, 1, 2)] {
		name := fmt.Sprint("wanted", i)
		pod.Spec.ResourceClaims = append(pod.Spec.ResourceClaims, corev1.PodResourceClaim{Name: name, ResourceClaimName: &name})
	}
	if len(pod.Spec.ResourceClaims) == 0 {
		pod.Spec.ResourceClaims = []corev1.PodResourceClaim{{Name: "own", ResourceClaimTemplateName: new("template")}}
		if g.chance(0.9) {
			pod.Status.ResourceClaimStatuses = generatedClaims(pod)
		}
	}
}

func (g *generator) requestExtended(pod *corev1.Pod) {
	implicit := corev1.ResourceName(resourcev1.ResourceDeviceClassPrefix + nvidia.MIGClass)
	if g.chance(0.3) && len(pod.Spec.InitContainers) == 0 {
		pod.Spec.InitContainers = []corev1.Container{{Name: "first"}, {Name: "second"}}
		pod.Spec.InitContainers[g.IntN(2)].RestartPolicy = maybe(g.dice, 0.4, corev1.ContainerRestartPolicyAlways)
	}
	for _, containers := range [][]corev1.Container{pod.Spec.InitContainers, pod.Spec.Containers[:1]} {
		for i := range containers {
			requests := containers[i].Resources.Requests.DeepCopy()
			if requests == nil {
				requests = corev1.ResourceList{}
			}
			for range g.between(1, 2) {
				requests[pick(g.dice, gpu, gpu, gpu, gpu, fpga, implicit)] = g.quantity("1", "1", "2")
			}
			containers[i].Resources.Requests = requests
		}
	}
}

func generatedClaims(pod *corev1.Pod) (statuses []corev1.PodResourceClaimStatus) {
	for _, entry := range pod.Spec.ResourceClaims {
		if entry.ResourceClaimTemplateName != nil {
			statuses = append(statuses,
				corev1.PodResourceClaimStatus{Name: entry.Name, ResourceClaimName: new(pod.Name + generatedSuffix)})
		}
	}
	return statuses
}

func (g *generator) wantedClaimNames() []types.NamespacedName {
	names := numbered(g.homes, "wanted", sharedClaims)()
	for _, pod := range g.world.waiting() {
		if len(generatedClaims(pod)) > 0 {
			names = append(names, types.NamespacedName{Namespace: pod.Namespace, Name: pod.Name + generatedSuffix})
		}
	}
	return append(names, types.NamespacedName{Namespace: g.homes[0], Name: "waiting0" + extendedSuffix})
}

func (g *generator) wantedClaim(meta metav1.ObjectMeta) *resourcev1.ResourceClaim {
	claim := &resourcev1.ResourceClaim{ObjectMeta: meta}
	podName, _, _ := strings.Cut(meta.Name, "-")
	if pod, exists := find[*corev1.Pod](g.world, meta.Namespace, podName); exists && g.chance(0.9) {
		claim.OwnerReferences = ownedBy(pod)
	}
	if strings.HasSuffix(meta.Name, extendedSuffix) {
		claim.Annotations = map[string]string{resourcev1.ExtendedResourceClaimAnnotation: "true"}
	}
	if g.chance(0.02) {
		claim.DeletionTimestamp = &epoch
	}
	// Claims with equal specs share what the engine remembers.
	if others := all[*resourcev1.ResourceClaim](g.world); len(others) > 0 && g.chance(0.2) {
		claim.Spec = pick(g.dice, others...).Spec
	} else {
		claim.Spec.Devices = g.deviceClaim()
	}
	if g.uses("allocated claims", 0.15) {
		g.allocate(claim)
	}
	return claim
}

func ownedBy(pod *corev1.Pod) []metav1.OwnerReference {
	return []metav1.OwnerReference{{APIVersion: "v1", Kind: "Pod", Name: pod.Name, UID: pod.UID, Controller: new(true)}}
}

func (g *generator) deviceClaim() (claim resourcev1.DeviceClaim) {
	class := g.deviceClassName()
	var names []string
	for i := range pick(g.dice, 1, 1, 2) {
		request := resourcev1.DeviceRequest{Name: fmt.Sprint("r", i)}
		names = append(names, request.Name)
		if g.uses("prioritized lists", 0.25) {
			for j := range g.between(2, 3) {
				request.FirstAvailable = append(request.FirstAvailable, g.subrequest(fmt.Sprint("s", j), g.deviceClassName()))
			}
			names = append(names, request.Name+"/s0")
		} else {
			request.Exactly = g.exactRequest(pick(g.dice, class, class, g.deviceClassName()))
		}
		claim.Requests = append(claim.Requests, request)
	}
	for len(claim.Constraints) < 2 && g.uses("device constraints", 0.25) {
		attribute := pick[resourcev1.FullyQualifiedName](g.dice,
			"resource.kubernetes.io/pcieRoot", "resource.kubernetes.io/pcieRoot", nvidia.ParentUUID, nicDriver+"/port")
		constraint := resourcev1.DeviceConstraint{MatchAttribute: &attribute}
		if g.chance(0.3) {
			constraint = resourcev1.DeviceConstraint{DistinctAttribute: &attribute}
		}
		if g.chance(0.3) {
			constraint.Requests = distinct(g.dice, 1, 2, names...)
		}
		claim.Constraints = append(claim.Constraints, constraint)
	}
	return claim
}

func (g *generator) deviceClassName() string {
	return pick(g.dice, nvidia.GPUClass, nvidia.GPUClass, nvidia.MIGClass, nvidia.MIGClass, nicClass, nicClass, anyClass)
}

func (g *generator) exactRequest(class string) *resourcev1.ExactDeviceRequest {
	drawn := g.subrequest("", class)
	request := &resourcev1.ExactDeviceRequest{
		DeviceClassName: class,
		Selectors:       drawn.Selectors,
		AllocationMode:  drawn.AllocationMode,
		Count:           drawn.Count,
		Tolerations:     drawn.Tolerations,
		Capacity:        drawn.Capacity,
	}
	if g.uses("admin access", 0.1) {
		request.AdminAccess = new(true)
	}
	return request
}

func (g *generator) subrequest(name, class string) resourcev1.DeviceSubRequest {
	request := resourcev1.DeviceSubRequest{
		Name:            name,
		DeviceClassName: class,
		AllocationMode:  resourcev1.DeviceAllocationModeExactCount,
		Count:           pick[int64](g.dice, 1, 1, 1, 2),
	}
	switch {
	case g.uses("mode All", 0.1):
		request.AllocationMode = resourcev1.DeviceAllocationModeAll
		request.Count = 0
	case g.uses("failing claims", 0.01):
		request.Count = 40
	case class == nvidia.GPUClass && g.chance(0.15):
		request.Count = 3
	}
	if g.chance(0.5) {
		request.Selectors = nvidia.Selectors(several(g.dice, 1, 2, func() string { return g.deviceSelector(class) })...)
	}
	if g.uses("device taints", 0.3) {
		taint := g.deviceTaint()
		request.Tolerations = []resourcev1.DeviceToleration{pick(g.dice,
			resourcev1.DeviceToleration{Operator: resourcev1.DeviceTolerationOpExists},
			resourcev1.DeviceToleration{Key: taint.Key, Operator: resourcev1.DeviceTolerationOpEqual, Value: taint.Value},
			resourcev1.DeviceToleration{Operator: resourcev1.DeviceTolerationOpExists, Effect: resourcev1.DeviceTaintEffectNoSchedule},
		)}
	}
	switch {
	case class == nicClass && g.chance(0.7):
		request.Capacity = capacityOf(bandwidth, g.quantity("500M", "1G", "2500M", "4G", "6G"))
	case g.chance(0.07):
		request.Capacity = capacityOf("memory", g.quantity("1Gi", "30Gi"))
	}
	return request
}

func capacityOf(name resourcev1.QualifiedName, amount resource.Quantity) *resourcev1.CapacityRequirements {
	return &resourcev1.CapacityRequirements{Requests: map[resourcev1.QualifiedName]resource.Quantity{name: amount}}
}

// deviceSelector draws expressions that reach a device's fields in each way that CEL has.
func (g *generator) deviceSelector(class string) string {
	const gpuAttributes = `device.attributes["gpu.nvidia.com"]`
	switch {
	case g.uses("failing claims", 0.05):
		return pick(g.dice, nvidia.Has("profile", "1g.5gb"), nvidia.MemoryAtLeast(10))
	case class == nvidia.GPUClass:
		return pick(g.dice,
			nvidia.MemoryAtLeast(40), nvidia.MemoryAtLeast(80),
			gpuAttributes+`["uuid"].endsWith("-1")`,
			`cel.bind(g, `+gpuAttributes+`, !g.uuid.endsWith("-0"))`,
			gpuAttributes+`.driverVersion.isGreaterThan(semver("550.0.0"))`)
	case class == nvidia.MIGClass:
		return pick(g.dice,
			nvidia.Has("profile", "1g.5gb"), nvidia.Has("profile", "2g.10gb"), nvidia.MemoryAtLeast(10),
			gpuAttributes+`.profile in ["1g.5gb", "3g.20gb"]`)
	}
	return pick(g.dice,
		`device.allowMultipleAllocations`,
		`device.attributes["nic.example.com"].?port.orValue(0) == 0`,
		`!has(`+gpuAttributes+`.profile)`,
		`"port" in device.attributes[device.driver]`)
}
