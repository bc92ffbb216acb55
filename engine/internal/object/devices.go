package object

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
)

// IsExtended reports whether a DeviceClass could back the resource.
func IsExtended(name corev1.ResourceName) bool {
	text := string(name)
	return strings.HasPrefix(text, resourcev1.ResourceDeviceClassPrefix) ||
		strings.Contains(text, "/") && !strings.Contains(text, corev1.ResourceDefaultNamespacePrefix)
}

// ExtendedNames lists the resources that a class offers to back: the implicit one, then the one that it names, if any.
func ExtendedNames(class *resourcev1.DeviceClass) []corev1.ResourceName {
	names := []corev1.ResourceName{corev1.ResourceName(resourcev1.ResourceDeviceClassPrefix + class.Name)}
	if explicit := class.Spec.ExtendedResourceName; explicit != nil {
		names = append(names, corev1.ResourceName(*explicit))
	}
	return names
}

// MayUseDevices reports whether the pod has a ResourceClaim or requests an extended resource.
func (p *PendingPod) MayUseDevices() bool {
	return len(p.Object.Spec.ResourceClaims) > 0 ||
		slices.ContainsFunc(p.Requests, func(a Amount) bool { return IsExtended(a.Name) })
}
