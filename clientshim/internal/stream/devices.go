package stream

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	schedutil "k8s.io/kubernetes/pkg/scheduler/util"

	"github.com/berth-sched/berth/engine"
	"github.com/berth-sched/berth/internal/deviceproto"
	berthv1 "github.com/berth-sched/berth/proto/berth/v1"
)

// hasDevices reports whether pod has ResourceClaims, or requests what a DeviceClass could back.
func hasDevices(pod *corev1.Pod) bool {
	requestsExtended := func(container corev1.Container) bool { return hasExtended(container.Resources.Requests) }
	return len(pod.Spec.ResourceClaims) > 0 || hasExtended(pod.Spec.Overhead) ||
		slices.ContainsFunc(pod.Spec.Containers, requestsExtended) ||
		slices.ContainsFunc(pod.Spec.InitContainers, requestsExtended)
}

func hasExtended(resources corev1.ResourceList) bool {
	for name := range resources {
		if schedutil.IsDRAExtendedResourceName(name) {
			return true
		}
	}
	return false
}

// sameDevices reports whether the scheduler has reserved the devices that the service expected it to.
func sameDevices(expected []*berthv1.DeviceAllocation, reserved []engine.DeviceAllocation) bool {
	decoded, err := deviceproto.Decode(expected)
	// The rest of a result follows from these, but for the ID of a share, which is random.
	same := func(a, b resourcev1.DeviceRequestAllocationResult) bool {
		return a.Request == b.Request && a.Driver == b.Driver && a.Pool == b.Pool && a.Device == b.Device
	}
	return err == nil && slices.EqualFunc(resultsOf(decoded), resultsOf(reserved), same)
}

func resultsOf(allocations []engine.DeviceAllocation) (results []resourcev1.DeviceRequestAllocationResult) {
	for _, allocation := range allocations {
		results = append(results, allocation.Result.Devices.Results...)
	}
	return results
}
