// Package volumesafety refuses nodes that kube-scheduler accepts although the
// pod's volumes could never be mounted there.
package volumesafety

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	storagehelpers "k8s.io/component-helpers/storage/volume"
	"k8s.io/utils/ptr"

	"github.com/berth-sched/berth/engine/internal/cluster"
	"github.com/berth-sched/berth/engine/internal/nodeset"
	"github.com/berth-sched/berth/engine/internal/rule"
	"github.com/berth-sched/berth/engine/internal/rules/volumebinding"
	"github.com/berth-sched/berth/engine/internal/volumeplan"
	"github.com/berth-sched/berth/internal/kinds"
)

// The rule's refusals.
const (
	PinnedElsewhere   = "node(s) didn't match the node name in a PersistentVolume's node affinity"
	PoolTooSmall      = "node(s) had a storage pool with less capacity than the claim"
	ClaimsExceedPools = "node(s) did not have enough free storage for all of the pod's claims together"
	SpacePromised     = "node(s) had their free storage promised to other claims"
	AttachedElsewhere = "node(s) could not attach a volume that is in use on another node"
)

// Rule is VolumeSafety.
type Rule struct{ planner *volumeplan.Planner }

// New configures the rule from VolumeBinding's arguments: the two share one plan.
func New(config rule.Config) (rule.Rule, error) {
	planner, err := volumeplan.NewPlanner(config)
	return Rule{planner}, err
}

// Name implements rule.Rule.
func (Rule) Name() string { return "VolumeSafety" }

// Filter implements rule.Filter.
func (r Rule) Filter(c *rule.Cycle, v *rule.NodeStatuses) {
	if !c.Pod.HasVolumes() {
		return
	}
	for _, claim := range volumeplan.Of(c).Bound {
		if volume := c.Cluster.Volume(claim.Spec.VolumeName); volume != nil && volume.Reach.ByName {
			v.Refuse(volumeplan.Reaching(c, volume, false).Subtract(volumeplan.Reaching(c, volume, true)), rule.Unresolvable, PinnedElsewhere)
		}
	}
	if outcomes := r.planner.Outcomes(c); outcomes != nil {
		v.Refuse(outcomes.Nodes[volumeplan.PinnedElsewhere], rule.Unresolvable, PinnedElsewhere)
		v.Refuse(outcomes.Nodes[volumeplan.PoolTooSmall], rule.Unresolvable, PoolTooSmall)
		v.Refuse(outcomes.Nodes[volumeplan.ClaimsExceedPools], rule.Unresolvable, ClaimsExceedPools)
		v.Refuse(outcomes.Nodes[volumeplan.SpacePromised], rule.Unresolvable, SpacePromised)
	}

	for _, disk := range SingleNodeDisks(c.Cluster, c.Pod.Pod) {
		if holders := r.holders(c.Cluster, disk); !holders.Empty() {
			v.Keep(c.Expand(holders), rule.Unresolvable, AttachedElsewhere)
		}
	}
}

// holders returns the nodes that have a single-node disk attached for a live pod.
func (r Rule) holders(c *cluster.Cluster, disk cluster.DiskID) *nodeset.Posting {
	if !needsAttaching(c.Driver(disk.Driver)) {
		return nil
	}
	return c.Inventory(r.Name(), func(node *cluster.Node) []cluster.DiskID {
		return SingleNodeDisks(c, slices.DeleteFunc(slices.Clone(node.Pods), func(pod *cluster.Pod) bool { return pod.Terminating })...)
	}).Holders(disk)
}

// SingleNodeDisks lists the pods' disks that only one node can attach.
func SingleNodeDisks(c *cluster.Cluster, pods ...*cluster.Pod) []cluster.DiskID {
	return c.DistinctDisks(nil, func(_ *cluster.Pod, disk cluster.Disk) cluster.DiskID { return disk.SingleNode }, pods...)
}

// needsAttaching follows the attach controller: yes, unless a CSIDriver says no.
func needsAttaching(driver *storagev1.CSIDriver) bool {
	return driver == nil || ptr.Deref(driver.Spec.AttachRequired, true)
}

// Hint implements rule.QueueingHinter. Whatever gives claims new volumes counts here too.
func (Rule) Hint(c *cluster.Cluster, e rule.Event) rule.Hint {
	return rule.Either(volumebinding.Hint(c, e), spaceHint(c, e), holderHint(c, e))
}

func spaceHint(c *cluster.Cluster, e rule.Event) rule.Hint {
	switch e.Kind() {
	case kinds.CSIStorageCapacity:
		// Any change can move promises between the pools that a node reaches.
		if was, now := rule.Objects[*storagev1.CSIStorageCapacity](e); was != nil && (now == nil || volumebinding.Moved(was, now) ||
			cluster.NewStorageCapacity(now).Capacity != cluster.NewStorageCapacity(was).Capacity || cluster.NewStorageCapacity(now).Largest != cluster.NewStorageCapacity(was).Largest) {
			return volumebinding.WaitingOn(c, was.StorageClassName, "a pool changed")
		}
	case kinds.PersistentVolumeClaim:
		// The promise may have been a scheduler's, which the old claim does not show.
		if was, _ := rule.Objects[*corev1.PersistentVolumeClaim](e); was != nil && was.Spec.VolumeName == "" {
			return volumebinding.WaitingOn(c, storagehelpers.GetPersistentVolumeClaimClass(was), "a promise of storage may have ended")
		}
	case kinds.Node:
		if _, now := e.Nodes(); now == nil {
			return rule.Always("a node left with its promises and disks")
		}
	default:
	}
	return nil
}

func holderHint(c *cluster.Cluster, e rule.Event) rule.Hint {
	hasDisks := func(pod *cluster.PendingPod) bool { return len(SingleNodeDisks(c, pod.Pod)) > 0 }
	switch key := e.Key(); e.Kind() {
	case kinds.Pod:
		holds := func(pod *cluster.Pod) bool {
			return pod != nil && pod.NodeName != "" && !pod.Terminating && pod.HasVolumes()
		}
		was, now := e.Pods()
		if holds(was) == holds(now) && (!holds(was) || rule.SamePlace(was, now)) {
			return nil
		}
		disks := SingleNodeDisks(c, slices.DeleteFunc([]*cluster.Pod{was, now}, func(pod *cluster.Pod) bool { return !holds(pod) })...)
		return rule.When("a holder of the pod's disk came, went or began to terminate", func(pod *cluster.PendingPod) bool {
			return slices.ContainsFunc(SingleNodeDisks(c, pod.Pod), func(disk cluster.DiskID) bool { return slices.Contains(disks, disk) })
		})
	case kinds.CSIDriver:
		if was, now := rule.Objects[*storagev1.CSIDriver](e); needsAttaching(was) && !needsAttaching(now) {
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
