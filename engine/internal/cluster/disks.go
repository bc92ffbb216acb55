package cluster

import (
	"iter"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/csi-translation-lib/plugins"

	"github.com/berth-sched/berth/engine/internal/nodeset"
	"github.com/berth-sched/berth/engine/internal/object"
)

// migratedPlugins are the in-tree plugins whose disks count as their CSI driver's.
var migratedPlugins = []string{
	plugins.AWSEBSInTreePluginName, plugins.GCEPDInTreePluginName, plugins.AzureDiskInTreePluginName,
	plugins.CinderInTreePluginName, plugins.PortworxVolumePluginName,
}

// DiskOf returns the disk behind claim. Until there is one, the claim stands
// for the disk that its class would provision.
func (c *Cluster) DiskOf(claim *corev1.PersistentVolumeClaim) object.Disk {
	if volume := c.Volume(claim.Spec.VolumeName); volume != nil {
		return volume.Disk
	}
	var disk object.Disk
	if preBound := c.PreBoundVolumes(claim); len(preBound) > 0 {
		disk.SingleNode = preBound[0].Disk.SingleNode
	}
	class := c.ClassOf(claim)
	if class == nil || class.Provisioner == "" {
		return disk
	}
	future := object.DiskID{Driver: class.Provisioner, Handle: "\x00" + claim.Namespace + "/" + claim.Name}
	if driver := object.DriverOf(class); driver.InTreePlugin == "" {
		disk.CSI = future
	} else if slices.Contains(migratedPlugins, class.Provisioner) {
		disk.InTree = future
		disk.CSI = object.DiskID{Driver: driver.Name, Handle: future.Handle}
	}
	return disk
}

// DisksOf yields the disk behind each of pod's volumes, but for missing claims.
func (c *Cluster) DisksOf(pod *object.Pod) iter.Seq[object.Disk] {
	return func(yield func(object.Disk) bool) {
		for _, inline := range pod.InlineDisks {
			if !yield(inline.Disk) {
				return
			}
		}
		for _, use := range pod.PVCs {
			if claim := c.PVC(use.Key); claim != nil && !yield(c.DiskOf(claim)) {
				return
			}
		}
	}
}

// Inventory knows which disks each node holds, by some rule's way of counting.
type Inventory struct {
	cluster *Cluster
	list    func(*Node) []object.DiskID
	held    [][]object.DiskID
	holders nodeset.Postings[object.DiskID]
	counts  nodeset.Columns[string, int32]
}

type inventoryKey string

// Inventory returns the inventory with the given name. list returns a node's
// distinct disks, reading only its pods, CSINode, attachments and what they name.
func (c *Cluster) Inventory(name string, list func(*Node) []object.DiskID) *Inventory {
	return Derive(c, inventoryKey(name), c.diskChanges.now, func() *Inventory {
		return &Inventory{
			cluster: c, list: list, held: make([][]object.DiskID, c.Capacity()),
			holders: nodeset.Postings[object.DiskID]{}, counts: nodeset.Columns[string, int32]{},
		}
	})
}

// CatchUp lists the disks of the changed nodes again.
func (inv *Inventory) CatchUp(seen Revision) {
	for id := range inv.cluster.diskChanges.Since(seen) {
		var now []object.DiskID
		if node := inv.cluster.nodes[id]; node != nil {
			now = inv.list(node)
		}
		// Pods come and go at the end of a node's list, so most of it stands.
		was, same := inv.held[id], 0
		for same < min(len(was), len(now)) && was[same] == now[same] {
			same++
		}
		inv.index(id, was[same:], false)
		inv.index(id, now[same:], true)
		inv.held[id] = now
	}
}

func (inv *Inventory) index(id nodeset.ID, disks []object.DiskID, add bool) {
	for _, disk := range disks {
		inv.holders.Put(disk, id, add)
		inv.counts.Set(disk.Driver, id, inv.counts.At(disk.Driver, id)+sign(add))
	}
}

// Holders returns the nodes that hold disk.
func (inv *Inventory) Holders(disk object.DiskID) *nodeset.Posting { return inv.holders[disk] }

// Counts is a column of how many of driver's disks each node holds.
func (inv *Inventory) Counts(driver string) *nodeset.Column[int32] { return inv.counts[driver] }

// Bytes implements View. It leaves out the disks: there is one inventory for
// each rule, so they grow with the cluster and not with what is asked of it.
func (inv *Inventory) Bytes() int { return 24 * len(inv.held) }

// DistinctDisks appends to ids each identity that pick finds among pods' disks
// and that ids lacks.
func (c *Cluster) DistinctDisks(
	ids []object.DiskID, pick func(*object.Pod, object.Disk) object.DiskID, pods ...*object.Pod,
) []object.DiskID {
	const short = 32 // a list up to this length is quicker to search than to index
	var index sets.Set[object.DiskID]
	for _, pod := range pods {
		for disk := range c.DisksOf(pod) {
			if index == nil && len(ids) > short {
				index = sets.New(ids...)
			}
			id := pick(pod, disk)
			if id == (object.DiskID{}) || index.Has(id) || index == nil && slices.Contains(ids, id) {
				continue
			}
			ids = append(ids, id)
			if index != nil {
				index.Insert(id)
			}
		}
	}
	return ids
}
