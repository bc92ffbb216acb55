package volumesafety

import (
	"slices"

	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/utils/ptr"

	"github.com/berth-sched/berth/engine/internal/cluster"
	"github.com/berth-sched/berth/engine/internal/nodeset"
	"github.com/berth-sched/berth/engine/internal/object"
	"github.com/berth-sched/berth/engine/internal/rule"
)

// disksInUse lists the single-node disks that the pod mounts and that are attached to a node for another pod.
func disksInUse(c *rule.Cycle) []object.DiskID {
	inUse := func(pod *object.Pod) []object.DiskID {
		return slices.DeleteFunc(singleNodeDisks(c.Cluster, pod), func(disk object.DiskID) bool {
			return holders(c.Cluster, disk).Empty()
		})
	}
	if len(inUse(c.Pod.Pod)) == 0 {
		return nil // the usual case, which need not look at mounts
	}
	return inUse(c.Pod.WithMountedVolumes())
}

// holders returns the nodes that have a single-node disk attached for a pod that is not terminating.
// The attach controller attaches every volume that such a pod lists, mounted or not.
func holders(c *cluster.Cluster, disk object.DiskID) *nodeset.Posting {
	if !needsAttaching(c.Driver(disk.Driver)) {
		return nil
	}
	inventory := c.Inventory("single-node disks", func(node *cluster.Node) []object.DiskID {
		live := slices.DeleteFunc(slices.Clone(node.Pods), func(pod *object.Pod) bool { return pod.Terminating })
		return singleNodeDisks(c, live...)
	})
	return inventory.Holders(disk)
}

// singleNodeDisks lists the pods' disks that only one node can attach.
func singleNodeDisks(c *cluster.Cluster, pods ...*object.Pod) []object.DiskID {
	return c.DistinctDisks(nil, func(_ *object.Pod, disk object.Disk) object.DiskID { return disk.SingleNode }, pods...)
}

// needsAttaching follows the attach controller: yes, unless a CSIDriver says no.
func needsAttaching(driver *storagev1.CSIDriver) bool {
	return driver == nil || ptr.Deref(driver.Spec.AttachRequired, true)
}
