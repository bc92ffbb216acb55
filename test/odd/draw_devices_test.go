package odd

import (
	"fmt"

	resourcev1 "k8s.io/api/resource/v1"

	"github.com/berth-sched/berth/internal/kinds"
	"github.com/berth-sched/berth/internal/nvidia"
)

func drawResourceSlice(d drawer) kinds.Object {
	slice := nvidia.WholeGPUs(nodeName(0), resourcev1.ResourceSliceMaxDevicesWithAdvancedFeatures, 40)
	slice.ObjectMeta = meta("", oddName)
	spec := &slice.Spec
	spec.Pool.ResourceSliceCount = oneOf[int64](d, 1, 1<<62)
	if d.IntN(2) == 0 {
		spec.NodeName = nil
		spec.NodeSelector = d.nodeSelector()
		spec.NodeSelector.NodeSelectorTerms = spec.NodeSelector.NodeSelectorTerms[:1]
	}
	for i := range spec.Devices {
		spec.Devices[i].Capacity["memory"] = resourcev1.DeviceCapacity{Value: d.quantity()}
		spec.Devices[i].ConsumesCounters = []resourcev1.DeviceCounterConsumption{
			{CounterSet: "absent", Counters: map[string]resourcev1.Counter{"memory": {Value: d.quantity()}}},
		}
	}
	return slice
}

func (d drawer) deviceClaim() resourcev1.ResourceClaimSpec {
	requests := listOf(resourcev1.DeviceRequestsMaxSize, func(i int) resourcev1.DeviceRequest {
		return nvidia.Request(fmt.Sprint("r", i), oddName, oneOf[int64](d, 1, 1<<62), "true")
	})
	return resourcev1.ResourceClaimSpec{Devices: resourcev1.DeviceClaim{Requests: requests}}
}

func drawResourceClaim(d drawer) kinds.Object {
	return &resourcev1.ResourceClaim{ObjectMeta: meta(namespace, oddName), Spec: d.deviceClaim()}
}

func drawResourceClaimTemplate(d drawer) kinds.Object {
	template := &resourcev1.ResourceClaimTemplate{ObjectMeta: meta(namespace, oddName)}
	template.Spec.Labels = d.labels()
	template.Spec.Spec = d.deviceClaim()
	return template
}

func drawDeviceTaintRule(d drawer) kinds.Object {
	rule := &resourcev1.DeviceTaintRule{ObjectMeta: meta("", oddName)}
	rule.Labels = d.labels()
	rule.Spec.DeviceSelector = oneOf(d, &resourcev1.DeviceTaintSelector{}, nil)
	rule.Spec.Taint = resourcev1.DeviceTaint{Key: oddName, Effect: resourcev1.DeviceTaintEffectNoExecute}
	return rule
}
