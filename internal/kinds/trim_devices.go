package kinds

import (
	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// A driver's configuration, and the data that it reports, are opaque and may hold secrets. None of it stays.

func trimDeviceClass(class *resourcev1.DeviceClass) *resourcev1.DeviceClass {
	meta := nameOf(class)
	meta.CreationTimestamp = class.CreationTimestamp // the newest class backs an extended resource
	return &resourcev1.DeviceClass{
		ObjectMeta: meta,
		Spec: resourcev1.DeviceClassSpec{
			Selectors:            class.Spec.Selectors,
			ExtendedResourceName: class.Spec.ExtendedResourceName,
		},
	}
}

func trimDeviceTaintRule(rule *resourcev1.DeviceTaintRule) *resourcev1.DeviceTaintRule {
	return &resourcev1.DeviceTaintRule{
		ObjectMeta: nameOf(rule),
		Spec: resourcev1.DeviceTaintRuleSpec{
			DeviceSelector: rule.Spec.DeviceSelector,
			Taint:          trimDeviceTaint(&rule.Spec.Taint),
		},
	}
}

func trimDeviceTaint(taint *resourcev1.DeviceTaint) resourcev1.DeviceTaint {
	return resourcev1.DeviceTaint{Key: taint.Key, Value: taint.Value, Effect: taint.Effect}
}

func trimResourceSlice(slice *resourcev1.ResourceSlice) *resourcev1.ResourceSlice {
	spec := &slice.Spec
	return &resourcev1.ResourceSlice{
		ObjectMeta: nameOf(slice),
		Spec: resourcev1.ResourceSliceSpec{
			Driver:                 spec.Driver,
			Pool:                   spec.Pool,
			NodeName:               spec.NodeName,
			NodeSelector:           spec.NodeSelector,
			AllNodes:               spec.AllNodes,
			PerDeviceNodeSelection: spec.PerDeviceNodeSelection,
			SharedCounters:         spec.SharedCounters,
			Devices:                trimEach(spec.Devices, trimDevice),
		},
	}
}

func trimDevice(device *resourcev1.Device) resourcev1.Device {
	return resourcev1.Device{
		Name:                     device.Name,
		Attributes:               device.Attributes,
		Capacity:                 device.Capacity,
		ConsumesCounters:         device.ConsumesCounters,
		NodeName:                 device.NodeName,
		NodeSelector:             device.NodeSelector,
		AllNodes:                 device.AllNodes,
		Taints:                   trimEach(device.Taints, trimDeviceTaint),
		BindsToNode:              device.BindsToNode,
		BindingConditions:        device.BindingConditions,
		BindingFailureConditions: device.BindingFailureConditions,
		AllowMultipleAllocations: device.AllowMultipleAllocations,
	}
}

func trimResourceClaim(claim *resourcev1.ResourceClaim) *resourcev1.ResourceClaim {
	meta := nameOf(claim)
	meta.UID = claim.UID
	meta.DeletionTimestamp = claim.DeletionTimestamp
	meta.OwnerReferences = controllerOf(claim)
	trimmed := &resourcev1.ResourceClaim{
		ObjectMeta: withAnnotations(meta, claim, resourcev1.ExtendedResourceClaimAnnotation),
		Spec:       trimResourceClaimSpec(&claim.Spec),
		Status: resourcev1.ResourceClaimStatus{
			ReservedFor: claim.Status.ReservedFor,
			Devices:     trimEach(claim.Status.Devices, trimDeviceStatus),
		},
	}
	if allocation := claim.Status.Allocation; allocation != nil {
		trimmed.Status.Allocation = &resourcev1.AllocationResult{
			Devices:             resourcev1.DeviceAllocationResult{Results: allocation.Devices.Results},
			NodeSelector:        allocation.NodeSelector,
			AllocationTimestamp: allocation.AllocationTimestamp,
		}
	}
	return trimmed
}

func trimResourceClaimSpec(spec *resourcev1.ResourceClaimSpec) resourcev1.ResourceClaimSpec {
	return resourcev1.ResourceClaimSpec{
		Devices: resourcev1.DeviceClaim{Requests: spec.Devices.Requests, Constraints: spec.Devices.Constraints},
	}
}

// trimDeviceStatus keeps what binding conditions are checked against.
func trimDeviceStatus(status *resourcev1.AllocatedDeviceStatus) resourcev1.AllocatedDeviceStatus {
	return resourcev1.AllocatedDeviceStatus{
		Driver: status.Driver,
		Pool:   status.Pool,
		Device: status.Device,
		Conditions: trimEach(status.Conditions, func(condition *metav1.Condition) metav1.Condition {
			return metav1.Condition{Type: condition.Type, Status: condition.Status}
		}),
	}
}

func trimResourceClaimTemplate(template *resourcev1.ResourceClaimTemplate) *resourcev1.ResourceClaimTemplate {
	return &resourcev1.ResourceClaimTemplate{
		ObjectMeta: nameOf(template),
		Spec:       resourcev1.ResourceClaimTemplateSpec{Spec: trimResourceClaimSpec(&template.Spec.Spec)},
	}
}

// trimExtendedClaimStatus keeps the name of the claim that a scheduler made for a pod's extended resources.
func trimExtendedClaimStatus(status *corev1.PodExtendedResourceClaimStatus) *corev1.PodExtendedResourceClaimStatus {
	if status == nil {
		return nil
	}
	return &corev1.PodExtendedResourceClaimStatus{ResourceClaimName: status.ResourceClaimName}
}

func trimEach[T any](items []T, trim func(*T) T) []T {
	if len(items) == 0 {
		return nil
	}
	trimmed := make([]T, len(items))
	for i := range items {
		trimmed[i] = trim(&items[i])
	}
	return trimmed
}

// ExtendedClaimOwner returns the pod for whose extended resources a scheduler made claim, if it did.
func ExtendedClaimOwner(claim *resourcev1.ResourceClaim) (pod types.UID, extended bool) {
	owner := metav1.GetControllerOfNoCopy(claim)
	if owner == nil || claim.Annotations[resourcev1.ExtendedResourceClaimAnnotation] != "true" {
		return "", false
	}
	return owner.UID, true
}
