package volumesafety

import (
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	storagehelpers "k8s.io/component-helpers/storage/volume"

	"github.com/berth-sched/berth/engine/internal/cluster"
	"github.com/berth-sched/berth/engine/internal/object"
	"github.com/berth-sched/berth/engine/internal/rule"
	"github.com/berth-sched/berth/engine/internal/rules/volumebinding"
	"github.com/berth-sched/berth/internal/kinds"
)

// Hint implements rule.QueueingHinter. Whatever gives PVCs new volumes counts here too.
// Steering needs no hint, since it leaves no pod pending.
func (r Rule) Hint(c *cluster.Cluster, e rule.Event) rule.Hint {
	hint := rule.Either(volumebinding.Hint(c, e), holderHint(c, e))
	if r.strictCapacity {
		return rule.Either(hint, capacityHint(c, e))
	}
	return hint
}

func capacityHint(c *cluster.Cluster, e rule.Event) rule.Hint {
	switch e.Kind() {
	case kinds.CSIStorageCapacity:
		// Even a loss can help, by moving the PVCs that are being provisioned to another capacity.
		was, now := rule.Objects[*storagev1.CSIStorageCapacity](e)
		if was != nil && (now == nil || volumebinding.Moved(was, now) || resized(was, now)) {
			return volumebinding.WaitingOn(c, was.StorageClassName, "a pool changed")
		}
	case kinds.PersistentVolumeClaim:
		// Its selected node may only have been assumed, which the old object does not show.
		was, _ := rule.Objects[*corev1.PersistentVolumeClaim](e)
		if was != nil && was.Spec.VolumeName == "" {
			class := storagehelpers.GetPersistentVolumeClaimClass(was)
			return volumebinding.WaitingOn(c, class, "a promise of storage may have ended")
		}
	default:
	}
	return nil
}

func resized(was, now *storagev1.CSIStorageCapacity) bool {
	before, after := cluster.NewStorageCapacity(was), cluster.NewStorageCapacity(now)
	return before.Total != after.Total || before.MaxVolumeSize != after.MaxVolumeSize
}

func holderHint(c *cluster.Cluster, e rule.Event) rule.Hint {
	hasDisks := func(pod *object.PendingPod) bool { return len(singleNodeDisks(c, pod.Pod)) > 0 }
	key := e.Key()
	switch e.Kind() {
	case kinds.Pod:
		return podHint(c, e)
	case kinds.Node:
		if _, now := e.Nodes(); now == nil {
			return rule.Always("a node left with its claims and disks")
		}
	case kinds.CSIDriver:
		was, now := rule.Objects[*storagev1.CSIDriver](e)
		if needsAttaching(was) && !needsAttaching(now) {
			return rule.When("a driver needs no attaching now", hasDisks)
		}
	case kinds.PersistentVolumeClaim:
		if len(c.PVCUsers(key)) > 0 {
			return rule.When("a claim that a placed pod mounts changed", hasDisks)
		}
	case kinds.PersistentVolume:
		was, now := e.Old.Volume(), e.New.Volume()
		before, _ := was.Claimant()
		after, _ := now.Claimant()
		changed := was == nil || now == nil || was.Disk != now.Disk || before != after || now.DeletionTimestamp != nil
		if changed && (c.VolumeInUse(key.Name) || len(c.PVCUsers(before))+len(c.PVCUsers(after)) > 0) {
			return rule.Always("a volume in use changed")
		}
	default:
	}
	return nil
}

func podHint(c *cluster.Cluster, e rule.Event) rule.Hint {
	holds := func(pod *object.Pod) bool {
		return pod != nil && pod.NodeName != "" && !pod.Terminating && pod.HasVolumes()
	}
	was, now := e.Pods()
	if holds(was) == holds(now) && (!holds(was) || rule.SamePlace(was, now)) {
		return nil
	}
	disks := sets.New[object.DiskID]()
	for _, pod := range []*object.Pod{was, now} {
		if holds(pod) {
			disks.Insert(singleNodeDisks(c, pod)...)
		}
	}
	return rule.When("a holder of the pod's disk came, went or began to terminate", func(pod *object.PendingPod) bool {
		return disks.HasAny(singleNodeDisks(c, pod.Pod)...)
	})
}
