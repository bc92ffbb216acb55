package manifest

import (
	resourcev1 "k8s.io/api/resource/v1"

	"github.com/berth-sched/berth/internal/kinds"
)

// defaultDevices is for the kinds of dynamic resource allocation.
func defaultDevices(obj kinds.Object) {
	switch o := obj.(type) {
	case *resourcev1.ResourceClaim:
		defaultDeviceRequests(o.Spec.Devices.Requests)
		if allocation := o.Status.Allocation; allocation != nil {
			for _, result := range allocation.Devices.Results {
				defaultDeviceTolerations(result.Tolerations)
			}
		}
	case *resourcev1.ResourceClaimTemplate:
		defaultDeviceRequests(o.Spec.Spec.Devices.Requests)
	}
}

func defaultDeviceRequests(requests []resourcev1.DeviceRequest) {
	for _, request := range requests {
		if exact := request.Exactly; exact != nil {
			defaultDeviceCount(&exact.AllocationMode, &exact.Count)
			defaultDeviceTolerations(exact.Tolerations)
		}
		for i := range request.FirstAvailable {
			subrequest := &request.FirstAvailable[i]
			defaultDeviceCount(&subrequest.AllocationMode, &subrequest.Count)
			defaultDeviceTolerations(subrequest.Tolerations)
		}
	}
}

func defaultDeviceCount(mode *resourcev1.DeviceAllocationMode, count *int64) {
	fill(mode, resourcev1.DeviceAllocationModeExactCount)
	if *mode == resourcev1.DeviceAllocationModeExactCount {
		fill(count, 1)
	}
}

func defaultDeviceTolerations(tolerations []resourcev1.DeviceToleration) {
	for i := range tolerations {
		fill(&tolerations[i].Operator, resourcev1.DeviceTolerationOpEqual)
	}
}
