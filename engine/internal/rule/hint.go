package rule

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"

	"github.com/berth-sched/berth/engine/internal/cluster"
	"github.com/berth-sched/berth/engine/internal/object"
)

// Hint lists the ways in which one event may help a rejected pod.
type Hint []chance

type chance struct {
	reason string
	test   func(*object.PendingPod) bool // nil holds for every pod
}

// Reason says why the event is worth another try for pod, or "" if it is not.
func (h Hint) Reason(pod *object.PendingPod) string {
	for _, c := range h {
		if c.test == nil || c.test(pod) {
			return c.reason
		}
	}
	return ""
}

// WakesAll reports whether Reason has one for any pod at all.
func (h Hint) WakesAll() bool {
	return slices.ContainsFunc(h, func(c chance) bool { return c.test == nil })
}

// Always is a hint that wakes every pod.
func Always(reason string) Hint { return Hint{{reason: reason}} }

// When is a hint that wakes the pods for which test holds.
func When(reason string, test func(*object.PendingPod) bool) Hint { return Hint{{reason, test}} }

// Either joins hints, any of which may be nil.
func Either(hints ...Hint) Hint { return slices.Concat(hints...) }

// NodeAdded is the hint of rules that any new node may satisfy. It is nil for other events.
func NodeAdded(e Event) Hint {
	if was, now := e.Nodes(); was == nil && now != nil {
		return Always("a node was added")
	}
	return nil
}

// NodeAdmits is the hint of rules that read only the node: it wakes the pods
// that the node admits now and did not before.
func NodeAdmits(e Event, reason string, admits func(*corev1.Node, *object.PendingPod) bool) Hint {
	was, now := e.Nodes()
	if now == nil {
		return nil
	}
	return When(reason, func(pod *object.PendingPod) bool { return admits(now, pod) && (was == nil || !admits(was, pod)) })
}

// OwnPVC is the hint for an add or update of a claim that the pod mounts.
func OwnPVC(e Event) Hint {
	if _, now := Objects[*corev1.PersistentVolumeClaim](e); now != nil {
		key := e.Key()
		return When("the pod's claim was added or changed", func(pod *object.PendingPod) bool { return pod.Mounts(key) })
	}
	return nil
}

// AnyPVC reports whether test holds for one of pod's claims that exist.
func AnyPVC(c *cluster.Cluster, pod *object.PendingPod, test func(*corev1.PersistentVolumeClaim) bool) bool {
	for _, use := range pod.PVCs {
		if claim := c.PVC(use.Key); claim != nil && test(claim) {
			return true
		}
	}
	return false
}

// DeviceClassHint wakes the pods that a DeviceClass may give devices: through a
// claim, or for an extended resource, which nodes then need not have.
func DeviceClassHint(e Event) Hint {
	was, now := Objects[*resourcev1.DeviceClass](e)
	var names []corev1.ResourceName
	for _, class := range []*resourcev1.DeviceClass{was, now} {
		if class != nil {
			names = append(names, object.ExtendedNames(class)...)
		}
	}
	return When("a DeviceClass that may serve the pod changed", func(pod *object.PendingPod) bool {
		requested := func(name corev1.ResourceName) bool { return pod.Requests.Of(name) != 0 }
		return len(pod.Object.Spec.ResourceClaims) > 0 || slices.ContainsFunc(names, requested)
	})
}
