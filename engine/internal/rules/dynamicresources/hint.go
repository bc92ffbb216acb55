package dynamicresources

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/dynamic-resource-allocation/resourceclaim"

	"github.com/berth-sched/berth/engine/internal/cluster"
	"github.com/berth-sched/berth/engine/internal/object"
	"github.com/berth-sched/berth/engine/internal/rule"
	"github.com/berth-sched/berth/internal/kinds"
)

// Hint implements rule.QueueingHinter.
func (*Rule) Hint(_ *cluster.Cluster, e rule.Event) rule.Hint {
	switch e.Kind() {
	case kinds.Node:
		if e.Relabelled() || extendedResourcesChanged(e) {
			return forDeviceUsers("a node was added, or its labels or extended resources changed")
		}
	case kinds.ResourceSlice:
		// Even one that goes can leave its pool valid.
		return forDeviceUsers("a ResourceSlice changed")
	case kinds.DeviceClass:
		return rule.DeviceClassHint(e)
	case kinds.DeviceTaintRule:
		if e.Old.Exists() {
			return forDeviceUsers("a DeviceTaintRule was changed or deleted")
		}
	case kinds.ResourceClaim:
		return claimHint(e)
	}
	return nil
}

func forDeviceUsers(reason string) rule.Hint {
	return rule.When(reason, (*object.PendingPod).MayUseDevices)
}

// extendedResourcesChanged reports whether a node has gained or lost a device plugin.
func extendedResourcesChanged(e rule.Event) bool {
	plugins := func(node *corev1.Node) map[corev1.ResourceName]bool {
		hasAny := map[corev1.ResourceName]bool{}
		for name, quantity := range node.Status.Allocatable {
			if object.IsExtended(name) {
				hasAny[name] = !quantity.IsZero()
			}
		}
		return hasAny
	}
	was, now := e.Nodes()
	return was != nil && now != nil && !maps.Equal(plugins(was), plugins(now))
}

func claimHint(e rule.Event) rule.Hint {
	was, now := rule.Objects[*resourcev1.ResourceClaim](e)
	var freed rule.Hint
	if was != nil && was.Status.Allocation != nil && (now == nil || !sameResults(was, now)) {
		freed = forDeviceUsers("a ResourceClaim gave up its devices")
	}
	key := e.Key()
	return rule.Either(freed, rule.When("the pod's ResourceClaim changed", func(pod *object.PendingPod) bool {
		if was != nil {
			if owner, extended := kinds.ExtendedClaimOwner(was); extended && owner == pod.UID {
				return true
			}
		}
		return now != nil && uses(pod.Object, key)
	}))
}

// sameResults is for a claim that was allocated.
func sameResults(was, now *resourcev1.ResourceClaim) bool {
	return now.Status.Allocation != nil &&
		equality.Semantic.DeepEqual(was.Status.Allocation.Devices.Results, now.Status.Allocation.Devices.Results)
}

// uses reports whether pod names a claim, in its spec or its status.
func uses(pod *corev1.Pod, claim cluster.Key) bool {
	if pod.Namespace != claim.Namespace {
		return false
	}
	extended := pod.Status.ExtendedResourceClaimStatus
	return extended != nil && extended.ResourceClaimName == claim.Name ||
		slices.ContainsFunc(pod.Spec.ResourceClaims, func(entry corev1.PodResourceClaim) bool {
			name, _, _ := resourceclaim.Name(pod, &entry) // nil if there is no claim yet
			return name != nil && *name == claim.Name
		})
}

// SelfHint implements rule.SelfHinter.
func (*Rule) SelfHint(_ *cluster.Cluster, was, now *object.PendingPod) string {
	if !equality.Semantic.DeepEqual(was.Object.Status.ResourceClaimStatuses, now.Object.Status.ResourceClaimStatuses) {
		return "the pod's ResourceClaims were created"
	}
	lessOfExtended := func(a object.Amount) bool { return object.IsExtended(a.Name) && now.Requests.Of(a.Name) < a.Value }
	if slices.ContainsFunc(was.Requests, lessOfExtended) {
		return "the pod requests fewer devices now"
	}
	return ""
}
