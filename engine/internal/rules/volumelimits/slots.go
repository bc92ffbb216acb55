package volumelimits

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/berth-sched/berth/engine/internal/cluster"
	"github.com/berth-sched/berth/engine/internal/nodeset"
	"github.com/berth-sched/berth/engine/internal/rule"
	"github.com/berth-sched/berth/internal/kinds"
)

// Slots is one driver's attach limit on each node, and how to count against it.
type Slots struct {
	// Ledger names the way of counting that List implements.
	Ledger string
	// List returns the distinct disks that node holds if it runs pods.
	List   func(node *cluster.Node, pods []*cluster.Pod) []cluster.DiskID
	Driver string
	// Limits is a column.
	Limits []int32
}

// Refuse refuses those of nodes that lack the slots for the driver's share of
// disks. A disk that a node already holds needs none.
func (s Slots) Refuse(c *rule.Cycle, v *rule.NodeStatuses, nodes nodeset.Set, disks []cluster.DiskID) {
	inventory := c.Cluster.Inventory(s.Ledger, func(node *cluster.Node) []cluster.DiskID { return s.List(node, node.Pods) })
	disks = slices.DeleteFunc(slices.Clone(disks), func(disk cluster.DiskID) bool { return disk.Driver != s.Driver })
	exceeds := func(id nodeset.ID, held, present int32) bool {
		needed := int32(len(disks)) - present
		return needed > 0 && held+needed > s.Limits[id]
	}

	// Few nodes are near their limit, so only those are searched for the pod's disks.
	full, counts := c.Set(), inventory.Counts(s.Driver)
	for id, limit := range s.Limits[:len(counts)] {
		if counts[id]+int32(len(disks)) > limit {
			full.Add(nodeset.ID(id))
		}
	}
	if !full.Intersect(nodes.Intersect(v.Open)).Empty() {
		present := c.Int32s()
		for _, disk := range disks {
			for id := range inventory.Holders(disk).All() {
				present[id]++
				full.Put(id, full.Has(id) && exceeds(id, counts[id], present[id]))
			}
		}
	}
	for _, nominees := range c.Nominees {
		if node := c.Cluster.Node(nominees.Node); nodes.Has(node.ID) {
			var held, present int32
			for _, disk := range s.List(node, slices.Concat(node.Pods, nominees.Pods)) {
				if disk.Driver == s.Driver {
					held++
				}
				if slices.Contains(disks, disk) {
					present++
				}
			}
			full.Put(node.ID, exceeds(node.ID, held, present))
		}
	}
	v.Refuse(full, rule.Unschedulable, "node(s) exceed max volume count")
}

// SlotHint is the hint for events that change which disks, as pick identifies
// them, a node holds or a pod wants.
func SlotHint(c *cluster.Cluster, e rule.Event, pick func(*cluster.Pod, cluster.Disk) cluster.DiskID) rule.Hint {
	switch key := e.Key(); e.Kind() {
	case kinds.Pod:
		if gone := e.Departed(); gone != nil && gone.HasVolumes() {
			return rule.Always("a pod with volumes left its node")
		}
		if was, now := e.Pods(); now != nil && now.HasVolumes() && !rule.SamePlace(was, now) {
			brought := c.DistinctDisks(nil, pick, now)
			return rule.When("a pod brought one of the pod's disks to a node", func(pod *cluster.PendingPod) bool {
				return slices.ContainsFunc(c.DistinctDisks(nil, pick, pod.Pod), func(disk cluster.DiskID) bool { return slices.Contains(brought, disk) })
			})
		}
	case kinds.PersistentVolumeClaim:
		was, now := rule.Objects[*corev1.PersistentVolumeClaim](e)
		switch {
		case was != nil && now != nil && pick(nil, c.DiskOf(was)) == pick(nil, c.DiskOf(now)):
			if !equality.Semantic.DeepEqual(was.OwnerReferences, now.OwnerReferences) {
				return rule.OwnPVC(e)
			}
		case inUse(c, key):
			return rule.Always("a claim that a placed pod mounts changed")
		default:
			return rule.OwnPVC(e)
		}
	case kinds.PersistentVolume:
		was, now := e.Old.Volume(), e.New.Volume()
		if was != nil && now != nil && was.Disk == now.Disk {
			return nil
		}
		if c.VolumeInUse(key.Name) || anyNominee(c, func(pod *cluster.Pod) bool { return len(pod.PVCs) > 0 }) {
			return rule.Always("a volume in use came or went")
		}
		return rule.When("the pod's volume came or went", func(pod *cluster.PendingPod) bool {
			return rule.AnyPVC(c, pod, func(claim *corev1.PersistentVolumeClaim) bool { return claim.Spec.VolumeName == key.Name })
		})
	case kinds.StorageClass:
		if was, now := rule.Objects[*storagev1.StorageClass](e); was != nil && (now == nil || now.Provisioner != was.Provisioner) {
			return rule.Always("a class went, so its unbound claims no longer count")
		}
	default:
		return rule.NodeAdded(e)
	}
	return nil
}

func inUse(c *cluster.Cluster, claim cluster.Key) bool {
	return len(c.PVCUsers(claim)) > 0 || anyNominee(c, func(pod *cluster.Pod) bool { return pod.Mounts(claim) })
}

func anyNominee(c *cluster.Cluster, test func(*cluster.Pod) bool) bool {
	for pod := range c.Nominees() {
		if test(pod) {
			return true
		}
	}
	return false
}
