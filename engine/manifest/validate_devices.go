package manifest

import (
	"maps"
	"slices"

	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"github.com/berth-sched/berth/internal/kinds"
)

// CEL is not compiled here. The engine names an expression that fails, when a pod needs it.

// devices is for the kinds of dynamic resource allocation.
func (r *report) devices(obj kinds.Object) {
	switch o := obj.(type) {
	case *resourcev1.DeviceClass:
		r.deviceSelectors("spec.selectors", o.Spec.Selectors)
	case *resourcev1.DeviceTaintRule:
		within(r, "spec.taint", &o.Spec.Taint, (*report).deviceTaint)
	case *resourcev1.ResourceSlice:
		within(r, "spec", &o.Spec, (*report).sliceSpec)
	case *resourcev1.ResourceClaim:
		within(r, "spec.devices", &o.Spec.Devices, (*report).deviceClaim)
		within(r, "status.allocation", o.Status.Allocation, (*report).allocation)
	case *resourcev1.ResourceClaimTemplate:
		within(r, "spec.spec.devices", &o.Spec.Spec.Devices, (*report).deviceClaim)
	}
}

func (r *report) atMostItems(name string, count, most int) {
	if count > most {
		r.add(field.TooMany(field.NewPath(name), count, most))
	}
}

// exactlyOne checks a union, of which set says which members are there.
func (r *report) exactlyOne(members string, set ...bool) {
	first := slices.Index(set, true)
	if first < 0 || slices.Contains(set[first+1:], true) {
		r.add(field.Invalid(here, field.OmitValueType{}, "must have exactly one of "+members))
	}
}

func (r *report) sliceSpec(spec *resourcev1.ResourceSliceSpec) {
	r.required("driver", spec.Driver)
	r.required("pool.name", spec.Pool.Name)
	if spec.Pool.ResourceSliceCount < 1 {
		r.add(field.Invalid(field.NewPath("pool.resourceSliceCount"), spec.Pool.ResourceSliceCount, "must be at least 1"))
	}
	perDevice := ptr.Deref(spec.PerDeviceNodeSelection, false)
	r.exactlyOne("nodeName, nodeSelector, allNodes and perDeviceNodeSelection",
		ptr.Deref(spec.NodeName, "") != "", spec.NodeSelector != nil, ptr.Deref(spec.AllNodes, false), perDevice)
	within(r, "nodeSelector", spec.NodeSelector, (*report).nodeSelector)
	if len(spec.Devices) > 0 && len(spec.SharedCounters) > 0 && !r.stored {
		r.add(field.Forbidden(field.NewPath("sharedCounters"), "a slice has either devices or sharedCounters"))
	}
	r.atMostItems("devices", len(spec.Devices), resourcev1.ResourceSliceMaxDevices)
	each(r, "devices", spec.Devices, func(r *report, device *resourcev1.Device) {
		r.device(device)
		if perDevice {
			r.exactlyOne("nodeName, nodeSelector and allNodes",
				ptr.Deref(device.NodeName, "") != "", device.NodeSelector != nil, ptr.Deref(device.AllNodes, false))
		}
	})
}

func (r *report) device(device *resourcev1.Device) {
	r.required("name", device.Name)
	within(r, "nodeSelector", device.NodeSelector, (*report).nodeSelector)
	each(r, "taints", device.Taints, (*report).deviceTaint)
	entries(r, "attributes", device.Attributes, func(r *report, a resourcev1.DeviceAttribute) {
		isList := len(a.IntValues)+len(a.BoolValues)+len(a.StringValues)+len(a.VersionValues) > 0
		r.exactlyOne("int, bool, string and version",
			a.IntValue != nil, a.BoolValue != nil, a.StringValue != nil, a.VersionValue != nil, isList)
	})
	entries(r, "capacity", device.Capacity, func(r *report, capacity resourcev1.DeviceCapacity) {
		if capacity.RequestPolicy != nil {
			within(r, "requestPolicy.validRange", capacity.RequestPolicy.ValidRange, (*report).capacityRange)
		}
	})
}

// entries checks the values of a map, and reports them by key.
func entries[T any](r *report, name string, values map[resourcev1.QualifiedName]T, check func(*report, T)) {
	for _, key := range slices.Sorted(maps.Keys(values)) {
		before := len(r.faults)
		check(r, values[key])
		if len(r.faults) > before {
			r.prefix(before, name+"["+Printable(string(key))+"]")
		}
	}
}

// capacityRange checks what the allocator computes with.
func (r *report) capacityRange(valid *resourcev1.CapacityRequestPolicyRange) {
	if valid.Min == nil {
		r.add(field.Required(field.NewPath("min"), ""))
	}
	within(r, "step", valid.Step, func(r *report, step *resource.Quantity) {
		if step.Sign() <= 0 {
			r.add(field.Invalid(here, field.OmitValueType{}, "must be above zero"))
		}
	})
}

// deviceTaint accepts any effect in a stored object, since a scheduler passes over those that it does not know.
func (r *report) deviceTaint(taint *resourcev1.DeviceTaint) {
	r.required("key", taint.Key)
	if !r.stored {
		oneOf(r, "effect", taint.Effect, resourcev1.DeviceTaintEffectNone,
			resourcev1.DeviceTaintEffectNoSchedule, resourcev1.DeviceTaintEffectNoExecute)
	}
}

func (r *report) deviceClaim(claim *resourcev1.DeviceClaim) {
	r.atMostItems("requests", len(claim.Requests), resourcev1.DeviceRequestsMaxSize)
	var names []string
	each(r, "requests", claim.Requests, func(r *report, request *resourcev1.DeviceRequest) {
		r.deviceRequest(request)
		if len(names) <= resourcev1.DeviceRequestsMaxSize && slices.Contains(names, request.Name) {
			r.add(field.Duplicate(field.NewPath("name"), request.Name))
		}
		names = append(names, request.Name)
	})
	r.atMostItems("constraints", len(claim.Constraints), resourcev1.DeviceConstraintsMaxSize)
	each(r, "constraints", claim.Constraints, func(r *report, constraint *resourcev1.DeviceConstraint) {
		r.exactlyOne("matchAttribute and distinctAttribute",
			constraint.MatchAttribute != nil, constraint.DistinctAttribute != nil)
	})
}

func (r *report) deviceRequest(request *resourcev1.DeviceRequest) {
	r.required("name", request.Name)
	r.exactlyOne("exactly and firstAvailable", request.Exactly != nil, len(request.FirstAvailable) > 0)
	within(r, "exactly", request.Exactly, func(r *report, exact *resourcev1.ExactDeviceRequest) {
		r.required("deviceClassName", exact.DeviceClassName)
		r.deviceSelectors("selectors", exact.Selectors)
		r.deviceCount(exact.AllocationMode, exact.Count)
		each(r, "tolerations", exact.Tolerations, (*report).deviceToleration)
	})
	r.atMostItems("firstAvailable", len(request.FirstAvailable), resourcev1.FirstAvailableDeviceRequestMaxSize)
	each(r, "firstAvailable", request.FirstAvailable, func(r *report, subrequest *resourcev1.DeviceSubRequest) {
		r.required("name", subrequest.Name)
		r.required("deviceClassName", subrequest.DeviceClassName)
		r.deviceSelectors("selectors", subrequest.Selectors)
		r.deviceCount(subrequest.AllocationMode, subrequest.Count)
		each(r, "tolerations", subrequest.Tolerations, (*report).deviceToleration)
	})
}

func (r *report) deviceCount(mode resourcev1.DeviceAllocationMode, count int64) {
	oneOf(r, "allocationMode", mode, resourcev1.DeviceAllocationModeExactCount, resourcev1.DeviceAllocationModeAll)
	if count < 0 {
		r.add(field.Invalid(field.NewPath("count"), count, "must be at least 1"))
	}
}

func (r *report) deviceToleration(toleration *resourcev1.DeviceToleration) {
	oneOf(r, "operator", toleration.Operator, resourcev1.DeviceTolerationOpEqual, resourcev1.DeviceTolerationOpExists)
}

func (r *report) deviceSelectors(name string, selectors []resourcev1.DeviceSelector) {
	r.atMostItems(name, len(selectors), resourcev1.DeviceSelectorsMaxSize)
	each(r, name, selectors, func(r *report, selector *resourcev1.DeviceSelector) {
		expression := ptr.Deref(selector.CEL, resourcev1.CELDeviceSelector{}).Expression
		r.required("cel.expression", expression)
		if len(expression) > resourcev1.CELSelectorExpressionMaxLength {
			r.add(field.TooLong(field.NewPath("cel.expression"), "", resourcev1.CELSelectorExpressionMaxLength))
		}
	})
}

func (r *report) allocation(allocation *resourcev1.AllocationResult) {
	within(r, "nodeSelector", allocation.NodeSelector, (*report).nodeSelector)
	each(r, "devices.results", allocation.Devices.Results,
		func(r *report, result *resourcev1.DeviceRequestAllocationResult) {
			r.required("driver", result.Driver)
			r.required("pool", result.Pool)
			r.required("device", result.Device)
		})
}
