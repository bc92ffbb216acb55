package volumelimits

import (
	"k8s.io/csi-translation-lib/plugins"

	"github.com/berth-sched/berth/engine/internal/cluster"
	"github.com/berth-sched/berth/engine/internal/nodeset"
	"github.com/berth-sched/berth/engine/internal/object"
	"github.com/berth-sched/berth/engine/internal/rule"
)

// demand is a driver's limit on some nodes, with the pod's disks as they count there.
type demand struct {
	Slots
	disks []object.DiskID
}

// demandsOn returns what the pod's disks ask of driver. No node is limited by two of them.
func demandsOn(c *rule.Cycle, driver string, disks []object.DiskID) []demand {
	slots := csiSlots(c, driver)
	if driver != plugins.PortworxDriverName || c.Features.PortworxAlwaysMigrated {
		return []demand{{slots, disks}}
	}
	unmigrated := slots
	unmigrated.Rule += " without in-tree Portworx"
	unmigrated.Identify = withoutInTreePortworx
	unmigrated.Limited = c.Copy(slots.Limited).Subtract(countingInTree(c, driver))
	slots.Limited.Subtract(unmigrated.Limited)
	return []demand{{slots, disks}, {unmigrated, c.Cluster.DistinctDisks(nil, withoutInTreePortworx, c.Pod.Pod)}}
}

// countingInTree lends the set of nodes on which in-tree disks count as driver's.
func countingInTree(c *rule.Cycle, driver string) nodeset.Set {
	property := cluster.HasCSINode()
	if driver == plugins.PortworxDriverName && !c.Features.PortworxAlwaysMigrated {
		property = cluster.HasMigrated(plugins.PortworxVolumePluginName)
	}
	return c.Expand(c.Cluster.WithProperty(property))
}

func withoutInTreePortworx(_ *object.Pod, disk object.Disk) object.DiskID {
	if disk.InTree.Driver == plugins.PortworxVolumePluginName {
		return object.DiskID{}
	}
	return disk.CSI
}
