package volumesafety

import (
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/berth-sched/berth/engine/internal/cluster"
	"github.com/berth-sched/berth/engine/internal/nodeset"
	"github.com/berth-sched/berth/engine/internal/object"
	"github.com/berth-sched/berth/engine/internal/rule"
	"github.com/berth-sched/berth/engine/internal/volumeplan"
)

// driverNodes are the nodes on which one CSI driver may be unable to serve the pod.
type driverNodes struct {
	driver string
	nodes  nodeset.Set
}

// missingDrivers lists, by name, the drivers that the pod needs on nodes where they have not registered.
// One that has registered nowhere is left out: it may be no CSI driver, and it makes no node better than another.
func (r Rule) missingDrivers(c *rule.Cycle) []driverNodes {
	needed := map[object.DriverRef]nodeset.Set{}
	if outcomes := r.planner.Outcomes(c); outcomes != nil {
		maps.Copy(needed, outcomes.Drivers)
	}
	for _, inline := range c.Pod.InlineDisks {
		needed[inline.Driver()] = c.Cluster.Nodes()
	}
	for _, volume := range volumeplan.Of(c).BoundVolumes(c) {
		if volume != nil {
			needed[volume.Disk.Driver()] = c.Cluster.Nodes()
		}
	}
	var missing []driverNodes
	for driver, nodes := range needed {
		registered := c.Cluster.WithProperty(cluster.HasDriver(driver.Name))
		if registered.Empty() {
			continue
		}
		without := c.Copy(nodes).Subtract(c.Expand(registered))
		if driver.InTreePlugin != "" {
			without.Intersect(c.Expand(c.Cluster.WithProperty(cluster.HasMigrated(driver.InTreePlugin))))
		}
		missing = append(missing, driverNodes{driver.Name, without})
	}
	slices.SortFunc(missing, func(a, b driverNodes) int { return strings.Compare(a.driver, b.driver) })
	return missing
}

// filledAttachLimits lists, by name, the drivers whose limit on some nodes has no room for the pod once the
// VolumeAttachments of migrated in-tree volumes are counted. NodeVolumeLimits counts only those of CSI volumes.
func filledAttachLimits(c *rule.Cycle) []driverNodes {
	migrated := func(_ *object.Pod, disk object.Disk) object.DiskID {
		if c.Cluster.HasMigratedVolumes(disk.CSI.Driver) {
			return disk.CSI
		}
		return object.DiskID{}
	}
	byDriver := map[string][]object.DiskID{}
	for _, disk := range c.Cluster.DistinctDisks(nil, migrated, c.Pod.Pod) {
		byDriver[disk.Driver] = append(byDriver[disk.Driver], disk)
	}
	var filled []driverNodes
	for driver, disks := range byDriver {
		filled = append(filled, driverNodes{driver, withoutRoom(c, driver, disks)})
	}
	slices.SortFunc(filled, func(a, b driverNodes) int { return strings.Compare(a.driver, b.driver) })
	return filled
}

// withoutRoom lends the set of nodes that would exceed driver's limit by attaching disks.
func withoutRoom(c *rule.Cycle, driver string, disks []object.DiskID) nodeset.Set {
	full := c.Set()
	limited, limits := c.Cluster.AttachLimits(driver)
	if limited.Empty() {
		return full
	}
	state := c.Cluster // the inventory outlives the cycle
	inventory := state.Inventory("attached disks", func(node *cluster.Node) []object.DiskID {
		return attachedDisks(state, node)
	})
	present := c.Int32s()
	for _, disk := range disks {
		for id := range inventory.Holders(disk).All() {
			present[id]++
		}
	}
	attached := inventory.Counts(driver).Expand(c.Int32s())
	limit := limits.Expand(c.Int32s())
	for id := range limited.All() {
		needed := int32(len(disks)) - present[id]
		full.Put(id, needed > 0 && attached[id]+needed > limit[id])
	}
	return full
}

// attachedDisks lists the CSI disks of node's VolumeAttachments and pods.
func attachedDisks(c *cluster.Cluster, node *cluster.Node) []object.DiskID {
	attached := sets.New[object.DiskID]()
	for _, attachment := range c.Attachments(node.Name) {
		volume := c.Volume(*attachment.Spec.Source.PersistentVolumeName)
		if volume != nil && volume.Disk.CSI != (object.DiskID{}) {
			attached.Insert(volume.Disk.CSI)
		}
	}
	csiID := func(_ *object.Pod, disk object.Disk) object.DiskID { return disk.CSI }
	return c.DistinctDisks(attached.UnsortedList(), csiID, node.Pods...)
}
