package volumebinding

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	storagehelpers "k8s.io/component-helpers/storage/volume"

	"github.com/berth-sched/berth/engine/internal/cluster"
	"github.com/berth-sched/berth/engine/internal/object"
	"github.com/berth-sched/berth/engine/internal/rule"
	"github.com/berth-sched/berth/engine/internal/volumeplan"
	"github.com/berth-sched/berth/internal/kinds"
)

// Hint implements rule.QueueingHinter.
func (Rule) Hint(c *cluster.Cluster, e rule.Event) rule.Hint { return Hint(c, e) }

// Hint wakes the pods whose claims the event may give a volume.
func Hint(c *cluster.Cluster, e rule.Event) rule.Hint {
	name := e.Key().Name
	switch e.Kind() {
	case kinds.Node:
		if e.Relabelled() {
			return rule.Always("a node was added or relabelled")
		}
	case kinds.PersistentVolume:
		return volumeHint(c, e)
	case kinds.StorageClass:
		was, now := rule.Objects[*storagev1.StorageClass](e)
		if now != nil && (was == nil || !sameTerms(was, now)) {
			return WaitingOn(c, name, "the class of the pod's claim was added or changed")
		}
	case kinds.CSINode:
		was, now := rule.Objects[*storagev1.CSINode](e)
		if was == nil || !slices.Equal(cluster.MigratedPlugins(was), cluster.MigratedPlugins(now)) {
			return rule.Always("a node's migrated plugins may have changed")
		}
	case kinds.CSIDriver:
		was, now := rule.Objects[*storagev1.CSIDriver](e)
		if volumeplan.PublishesCapacity(was) && !volumeplan.PublishesCapacity(now) {
			return rule.When("one of the pod's drivers stopped tracking capacity", func(pod *object.PendingPod) bool {
				return usesDriver(c, pod, name)
			})
		}
	case kinds.CSIStorageCapacity:
		was, now := rule.Objects[*storagev1.CSIStorageCapacity](e)
		if now != nil && (was == nil || Moved(was, now) ||
			cluster.NewStorageCapacity(now).MaxVolumeSize > cluster.NewStorageCapacity(was).MaxVolumeSize) {
			return WaitingOn(c, now.StorageClassName, "a pool was added or grew")
		}
	default:
		return rule.OwnPVC(e)
	}
	return nil
}

// usesDriver also counts inline volumes, which are all that kube-scheduler's hint looks at.
func usesDriver(c *cluster.Cluster, pod *object.PendingPod, driver string) bool {
	inline := func(v corev1.Volume) bool { return v.CSI != nil && v.CSI.Driver == driver }
	return slices.ContainsFunc(pod.Object.Spec.Volumes, inline) ||
		rule.AnyPVC(c, pod, func(claim *corev1.PersistentVolumeClaim) bool {
			class := c.ClassOf(claim)
			return class != nil && class.Provisioner == driver
		})
}

func sameTerms(a, b *storagev1.StorageClass) bool {
	return a.Provisioner == b.Provisioner && cluster.WaitsForConsumer(a) == cluster.WaitsForConsumer(b) &&
		equality.Semantic.DeepEqual(a.AllowedTopologies, b.AllowedTopologies)
}

// Moved reports whether a capacity now serves another class or other nodes.
func Moved(was, now *storagev1.CSIStorageCapacity) bool {
	return was.StorageClassName != now.StorageClassName || !equality.Semantic.DeepEqual(was.NodeTopology, now.NodeTopology)
}

// WaitingOn wakes the pods that have an unbound claim of class.
func WaitingOn(c *cluster.Cluster, class, reason string) rule.Hint {
	return rule.When(reason, func(pod *object.PendingPod) bool {
		return rule.AnyPVC(c, pod, func(claim *corev1.PersistentVolumeClaim) bool {
			return claim.Spec.VolumeName == "" && storagehelpers.GetPersistentVolumeClaimClass(claim) == class
		})
	})
}

func volumeHint(c *cluster.Cluster, e rule.Event) rule.Hint {
	was, now := e.Old.Volume(), e.New.Volume()
	name := e.Key().Name
	namesVolume := func(claim *corev1.PersistentVolumeClaim) bool { return claim.Spec.VolumeName == name }
	before, _ := was.Claimant()
	after, _ := now.Claimant()
	own := rule.When("the volume of the pod's claim changed", func(pod *object.PendingPod) bool {
		return pod.Mounts(before) || pod.Mounts(after) || now != nil && rule.AnyPVC(c, pod, namesVolume)
	})
	if now == nil || !now.Free() {
		return own
	}
	return rule.Either(own, WaitingOn(c, now.Class, "a volume of the claim's class is free"))
}
