package admission

import (
	"strings"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	resourcehelper "k8s.io/component-helpers/resource"
	volumehelpers "k8s.io/component-helpers/storage/volume"

	"github.com/berth-sched/berth/internal/kinds"
)

// usageOf is what an object counts for, under every name that a quota can give it.
func (c *Chain) usageOf(obj kinds.Object) corev1.ResourceList {
	one := *resource.NewQuantity(1, resource.DecimalSI)
	usage := corev1.ResourceList{}
	switch o := obj.(type) {
	case *corev1.Pod:
		options := resourcehelper.PodResourcesOptions{UseStatusResources: true}
		usage = computeUsage(resourcehelper.PodRequests(o, options), resourcehelper.PodLimits(o, options))
	case *resourcev1.ResourceClaim:
		usage = c.claimUsage(o, nil)
	case extendedClaim:
		usage = c.claimUsage(o.ResourceClaim, o.pod.Usage)
		obj = o.ResourceClaim
	case *corev1.PersistentVolumeClaim:
		size := o.Spec.Resources.Requests.Storage().DeepCopy()
		size.RoundUp(0)
		usage[corev1.ResourceRequestsStorage] = size
		if class := volumehelpers.GetPersistentVolumeClaimClass(o); class != "" {
			prefix := corev1.ResourceName(class + ".storageclass.storage.k8s.io/")
			usage[prefix+corev1.ResourceRequestsStorage] = size
			usage[prefix+corev1.ResourcePersistentVolumeClaims] = one
		}
	}
	kind, _ := kinds.Of(obj)
	info, _ := kinds.Lookup(kind)
	usage[corev1.ResourceName("count/"+info.Resource.GroupResource().String())] = one
	if info.Resource.Group == corev1.GroupName {
		usage[corev1.ResourceName(info.Resource.Resource)] = one
	}
	return usage
}

func computeUsage(requests, limits corev1.ResourceList) corev1.ResourceList {
	usage := corev1.ResourceList{}
	for name, amount := range requests {
		usage["requests."+name] = amount
		if !isExtended(name) {
			usage[name] = amount
		}
	}
	for _, name := range []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory, corev1.ResourceEphemeralStorage} {
		if amount, set := limits[name]; set {
			usage["limits."+name] = amount
		}
	}
	return usage
}

func isExtended(name corev1.ResourceName) bool { return strings.Contains(string(name), "/") }
