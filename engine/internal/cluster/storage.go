package cluster

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	storagehelpers "k8s.io/component-helpers/storage/volume"
	"k8s.io/utils/ptr"

	"github.com/berth-sched/berth/engine/internal/nodeset"
	"github.com/berth-sched/berth/engine/internal/object"
	"github.com/berth-sched/berth/engine/internal/selector"
	"github.com/berth-sched/berth/internal/kinds"
)

type storageIndex struct {
	segments       map[segmentKey]*TopologySegment
	segmentsByNode selector.NodeIndex[*TopologySegment]
	lastSegmentID  uint64
	// preBound lists the volumes set aside for each PVC, by claimRef or by an assumed binding.
	preBound map[Key][]*object.Volume
	// provisioningByNode lists the unbound PVCs by their selected node.
	provisioningByNode map[string][]provisioningPVC
	// migratedVolumes counts the in-tree volumes by the CSI driver that serves them.
	migratedVolumes map[string]int32

	pvcsByVolume        map[string][]Key
	attachmentsByNode   map[string][]*storagev1.VolumeAttachment
	attachmentsByVolume map[string][]*storagev1.VolumeAttachment
	attachLimits        nodeset.Columns[string, int32] // by driver
}

func newStorageIndex() storageIndex {
	return storageIndex{
		segments:            map[segmentKey]*TopologySegment{},
		segmentsByNode:      selector.NewNodeIndex[*TopologySegment](),
		preBound:            map[Key][]*object.Volume{},
		provisioningByNode:  map[string][]provisioningPVC{},
		migratedVolumes:     map[string]int32{},
		pvcsByVolume:        map[string][]Key{},
		attachmentsByNode:   map[string][]*storagev1.VolumeAttachment{},
		attachmentsByVolume: map[string][]*storagev1.VolumeAttachment{},
		attachLimits:        nodeset.Columns[string, int32]{},
	}
}

// PVC returns the named PersistentVolumeClaim, or nil.
func (c *Cluster) PVC(key Key) *corev1.PersistentVolumeClaim {
	return object.As[*corev1.PersistentVolumeClaim](c.Lookup(kinds.PersistentVolumeClaim, key))
}

// Volume returns the named volume, or nil.
func (c *Cluster) Volume(name string) *object.Volume {
	return c.Lookup(kinds.PersistentVolume, Key{Name: name}).Volume()
}

// Class returns the named StorageClass, or nil.
func (c *Cluster) Class(name string) *storagev1.StorageClass {
	return object.As[*storagev1.StorageClass](c.Lookup(kinds.StorageClass, Key{Name: name}))
}

// ClassOf returns claim's StorageClass, or nil.
func (c *Cluster) ClassOf(claim *corev1.PersistentVolumeClaim) *storagev1.StorageClass {
	return c.Class(storagehelpers.GetPersistentVolumeClaimClass(claim))
}

// WaitsForConsumer reports whether class, which may be nil, leaves binding to the scheduler.
func WaitsForConsumer(class *storagev1.StorageClass) bool {
	return class != nil && ptr.Deref(class.VolumeBindingMode, "") == storagev1.VolumeBindingWaitForFirstConsumer
}

// Driver returns the named CSIDriver, or nil.
func (c *Cluster) Driver(name string) *storagev1.CSIDriver {
	return object.As[*storagev1.CSIDriver](c.Lookup(kinds.CSIDriver, Key{Name: name}))
}

// CSINode returns the named node's CSINode, or nil.
func (c *Cluster) CSINode(name string) *storagev1.CSINode {
	return object.As[*storagev1.CSINode](c.Lookup(kinds.CSINode, Key{Name: name}))
}

// SelectedNode names the node that claim is being provisioned for.
func (c *Cluster) SelectedNode(claim *corev1.PersistentVolumeClaim) (string, bool) {
	if assumed := c.assumedPVCs[kinds.KeyOf(claim)]; assumed != nil {
		return assumed.node, true
	}
	node, ok := claim.Annotations[storagehelpers.AnnSelectedNode]
	return node, ok
}

// PreBoundVolumes returns the volumes of claim's class that are set aside for it, by name.
func (c *Cluster) PreBoundVolumes(claim *corev1.PersistentVolumeClaim) []*object.Volume {
	var volumes []*object.Volume
	for _, v := range c.preBound[kinds.KeyOf(claim)] {
		forThisClaim := storagehelpers.IsVolumeBoundToClaim(v.PersistentVolume, claim)
		if v.Spec.ClaimRef == nil {
			assumedFor := c.assumedPVs[v.Name].claimUID
			forThisClaim = assumedFor == "" || assumedFor == claim.UID
		}
		if forThisClaim && v.DeletionTimestamp == nil && v.Class == storagehelpers.GetPersistentVolumeClaimClass(claim) {
			volumes = append(volumes, v)
		}
	}
	slices.SortFunc(volumes, func(a, b *object.Volume) int { return strings.Compare(a.Name, b.Name) })
	return volumes
}

// VolumeInUse reports whether a placed pod's claim or an attachment names the volume.
func (c *Cluster) VolumeInUse(name string) bool {
	return len(c.attachmentsByVolume[name]) > 0 ||
		slices.ContainsFunc(c.pvcsByVolume[name], func(claim Key) bool { return len(c.podsByPVC[claim]) > 0 })
}

// HasMigratedVolumes reports whether driver serves any in-tree PersistentVolume.
func (c *Cluster) HasMigratedVolumes(driver string) bool { return c.migratedVolumes[driver] > 0 }

// Attachments returns the named node's VolumeAttachments.
func (c *Cluster) Attachments(node string) []*storagev1.VolumeAttachment {
	return c.attachmentsByNode[node]
}

func (c *Cluster) setVolume(name string, was, now *object.Volume) {
	c.indexVolume(was, false)
	if assumed := c.assumedPVs[name]; assumed != nil && (now == nil || c.volumeObserved(assumed)) {
		putInList(c.assumedVolumes, assumed.pod, assumed, false)
		delete(c.assumedPVs, name)
	}
	c.indexVolume(now, true)

	for _, claim := range c.pvcsByVolume[name] {
		c.touchUsers(claim)
	}
	for _, attachment := range c.attachmentsByVolume[name] {
		c.touchDisks(attachment.Spec.NodeName)
	}
}

func (c *Cluster) indexVolume(v *object.Volume, add bool) {
	if v == nil {
		return
	}
	if v.Disk.Migrated() {
		c.migratedVolumes[v.Disk.CSI.Driver] += sign(add)
	}
	claim, reserved := v.Claimant()
	if assumed := c.assumedPVs[v.Name]; assumed != nil && !reserved {
		claim, reserved = assumed.claim, true
	}
	switch {
	case reserved:
		putInList(c.preBound, claim, v, add)
		c.touchUsers(claim)
	case !v.Free():
	case v.Affinity.HasFields:
		c.indexFreeVolume(v, v.Affinity.Exact, MatchExactOnly, add)
		c.indexFreeVolume(v, v.Affinity.ByLabels, MatchLabelsOnly, add)
	default:
		c.indexFreeVolume(v, v.Affinity.Exact, MatchAlways, add)
	}
}

func (c *Cluster) setPVC(key Key, was, now *corev1.PersistentVolumeClaim) {
	c.indexPVC(was, false)
	if assumed := c.assumedPVCs[key]; assumed != nil && (now == nil || c.volumeObserved(assumed)) {
		putInList(c.assumedVolumes, assumed.pod, assumed, false)
		delete(c.assumedPVCs, key)
	}
	c.indexPVC(now, true)
	c.touchUsers(key)
}

func (c *Cluster) indexPVC(claim *corev1.PersistentVolumeClaim, add bool) {
	if claim == nil {
		return
	}
	if claim.Spec.VolumeName != "" {
		putInList(c.pvcsByVolume, claim.Spec.VolumeName, kinds.KeyOf(claim), add)
	} else if node, selected := c.SelectedNode(claim); selected {
		c.indexProvisioning(node, provisioningPVC{
			key:   kinds.KeyOf(claim),
			class: storagehelpers.GetPersistentVolumeClaimClass(claim),
			size:  claim.Spec.Resources.Requests.Storage().Value(),
		}, add)
	}
}

func (c *Cluster) setAttachment(was, now *storagev1.VolumeAttachment) {
	index := func(attachment *storagev1.VolumeAttachment, add bool) {
		if attachment != nil && attachment.Spec.Source.PersistentVolumeName != nil {
			putInList(c.attachmentsByNode, attachment.Spec.NodeName, attachment, add)
			putInList(c.attachmentsByVolume, *attachment.Spec.Source.PersistentVolumeName, attachment, add)
			c.touchDisks(attachment.Spec.NodeName)
		}
	}
	index(was, false)
	index(now, true)
}

func (c *Cluster) touchUsers(claim Key) {
	for _, node := range c.podsByPVC[claim] {
		c.diskChanges.touch(node)
	}
}

func (c *Cluster) touchDisks(name string) {
	if node := c.nodesByName[name]; node != nil {
		c.diskChanges.touch(node.ID)
	}
}

// HasCSINode marks nodes that have a CSINode.
func HasCSINode() NodeProperty { return NodeProperty{kind: hasCSINode} }

// HasDriver marks nodes whose CSINode lists driver.
func HasDriver(driver string) NodeProperty { return NodeProperty{hasDriver, driver} }

// HasMigrated marks nodes whose CSINode lists the in-tree plugin as migrated.
func HasMigrated(plugin string) NodeProperty { return NodeProperty{migratedPlugin, plugin} }

// AttachLimits returns the nodes that limit driver's volumes, and a column of the limits.
func (c *Cluster) AttachLimits(driver string) (*nodeset.Posting, *nodeset.Column[int32]) {
	return c.properties[NodeProperty{limitsDriver, driver}], c.attachLimits[driver]
}

// MigratedPlugins lists the in-tree plugins that csiNode, which may be nil, has moved to CSI.
func MigratedPlugins(csiNode *storagev1.CSINode) []string {
	if csiNode == nil {
		return nil
	}
	list := csiNode.Annotations[corev1.MigratedPluginsAnnotationKey]
	return strings.FieldsFunc(list, func(r rune) bool { return r == ',' })
}

func (c *Cluster) setCSINode(name string, was, now *storagev1.CSINode) {
	if node := c.nodesByName[name]; node != nil {
		c.indexCSINode(node, was, false)
		c.indexCSINode(node, now, true)
		c.diskChanges.touch(node.ID)
	}
}

func (c *Cluster) indexCSINode(node *Node, csiNode *storagev1.CSINode, add bool) {
	if csiNode == nil {
		return
	}
	c.properties.Put(HasCSINode(), node.ID, add)
	for _, plugin := range MigratedPlugins(csiNode) {
		c.properties.Put(HasMigrated(plugin), node.ID, add)
	}
	for _, driver := range csiNode.Spec.Drivers {
		c.properties.Put(HasDriver(driver.Name), node.ID, add)
		if driver.Allocatable == nil || driver.Allocatable.Count == nil {
			continue
		}
		c.properties.Put(NodeProperty{limitsDriver, driver.Name}, node.ID, add)
		if add {
			c.attachLimits.Set(driver.Name, node.ID, *driver.Allocatable.Count)
		} else {
			c.attachLimits.Set(driver.Name, node.ID, 0)
		}
	}
}
