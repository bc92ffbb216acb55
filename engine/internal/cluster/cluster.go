// Package cluster holds what scheduling decisions read, indexed so that a
// decision is set algebra and column arithmetic, not a walk over objects.
//
// Indexes come in two sorts. Those that every decision needs, such as resource
// columns and label postings, change with each event. Those that belong to one
// selector or pod shape are views (see Derive): an event only notes what it
// touched, and a view catches up when it is next used.
package cluster

import (
	"iter"
	"maps"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/util/resourceversion"

	"github.com/berth-sched/berth/engine/internal/nodeset"
	"github.com/berth-sched/berth/engine/internal/selector"
	"github.com/berth-sched/berth/internal/kinds"
)

// Cluster is the state behind decisions. Any number of goroutines may read it
// at once; a write needs it alone.
type Cluster struct {
	// Observer, if set, hears of each change while the write is under way.
	Observer func(Change)

	// LabelChanges notes nodes that came, went or were relabelled. The other
	// journals note these too.
	LabelChanges Journal
	// LoadChanges notes nodes whose allocatable or requested resources changed.
	LoadChanges Journal
	// SupplyChanges notes nodes whose free volumes or pools changed.
	SupplyChanges Journal
	// diskChanges notes nodes whose pods' disks may have changed.
	diskChanges Journal

	records  map[kinds.Kind]map[Key]Record
	versions map[kinds.Kind]string
	views    viewCache
	scratch  nodeset.Scratch // for writes

	changeLogs []*ChangeLog

	nodeIndex
	podIndex
	storageIndex
	assumeCache
	services       selector.PodIndex[*corev1.Service]
	namespaceEpoch int // rises when any namespace's labels change
}

// New returns an empty cluster.
func New() *Cluster {
	c := &Cluster{
		records:      map[kinds.Kind]map[Key]Record{},
		versions:     map[kinds.Kind]string{},
		nodeIndex:    newNodeIndex(),
		podIndex:     newPodIndex(),
		storageIndex: newStorageIndex(),
		assumeCache:  newAssumeCache(),
		services:     selector.NewPodIndex[*corev1.Service](),
	}
	for _, info := range kinds.All {
		c.records[info.Kind] = map[Key]Record{}
	}
	c.grow()
	return c
}

// Put adds or updates an object.
func (c *Cluster) Put(r Record) {
	c.set(r.kind, r.Key(), r)
	c.Advance(r.kind, r.version)
}

// Delete removes an object.
func (c *Cluster) Delete(r Record) {
	c.set(r.kind, r.Key(), Record{version: r.version})
	c.Advance(r.kind, r.version)
}

// Replace makes records, as listed at version, the only objects of their kind.
func (c *Cluster) Replace(kind kinds.Kind, records []Record, version string) {
	gone := maps.Clone(c.records[kind])
	for _, r := range records {
		delete(gone, r.Key())
		c.set(kind, r.Key(), r)
	}
	for key := range gone {
		c.set(kind, key, Record{})
	}
	c.versions[kind] = version
	c.dropOvertakenIntentions()
}

// Advance notes that every change to kind up to version has been applied.
func (c *Cluster) Advance(kind kinds.Kind, version string) {
	if version != "" {
		c.versions[kind] = version
	}
}

// Version is the resourceVersion up to which kind has been applied.
func (c *Cluster) Version(kind kinds.Kind) string { return c.versions[kind] }

// Reflects reports whether every change to kind up to version has been applied.
func (c *Cluster) Reflects(kind kinds.Kind, version string) bool {
	order, err := resourceversion.CompareResourceVersion(c.versions[kind], version)
	return err == nil && order >= 0
}

// Lookup returns the named object's record, or the zero Record.
func (c *Cluster) Lookup(kind kinds.Kind, key Key) Record { return c.records[kind][key] }

// Records yields every object of kind, in no order.
func (c *Cluster) Records(kind kinds.Kind) iter.Seq[Record] { return maps.Values(c.records[kind]) }

// Count says how many objects of kind there are.
func (c *Cluster) Count(kind kinds.Kind) int { return len(c.records[kind]) }

// set is the one path by which an object's change reaches the indexes.
func (c *Cluster) set(kind kinds.Kind, key Key, now Record) {
	records, watched := c.records[kind]
	was := records[key]
	version := now.version
	switch {
	case !watched:
		return
	case now.Exists():
		if was.pod != nil && was.pod.wire == now.pod.wire {
			now.pod = was.pod // the indexes hold this pointer
		}
		records[key] = now
	case was.Exists():
		now = Record{}
		delete(records, key)
	default:
		return
	}
	c.logChange(kind, key)
	if kind != kinds.Pod || was.pod != now.pod {
		c.notify(Change{Old: was, New: now, Version: version})
	}

	switch kind {
	case kinds.Node:
		c.setNode(key.Name, As[*corev1.Node](now))
	case kinds.Pod:
		c.setPod(was.pod, now.pod)
	case kinds.Namespace:
		if before, after := As[*corev1.Namespace](was), As[*corev1.Namespace](now); before == nil || after == nil || !maps.Equal(before.Labels, after.Labels) {
			c.namespaceEpoch++
		}
	case kinds.Service:
		c.setService(As[*corev1.Service](was), As[*corev1.Service](now))
	case kinds.PersistentVolume:
		c.setVolume(key.Name, was.volume, now.volume)
	case kinds.PersistentVolumeClaim:
		c.setPVC(key, As[*corev1.PersistentVolumeClaim](was), As[*corev1.PersistentVolumeClaim](now))
	case kinds.CSINode:
		c.setCSINode(key.Name, As[*storagev1.CSINode](was), As[*storagev1.CSINode](now))
	case kinds.CSIStorageCapacity:
		c.setStorageCapacity(As[*storagev1.CSIStorageCapacity](was), As[*storagev1.CSIStorageCapacity](now))
	case kinds.VolumeAttachment:
		c.setAttachment(As[*storagev1.VolumeAttachment](was), As[*storagev1.VolumeAttachment](now))
	case kinds.StorageClass, kinds.CSIDriver:
		// Rare, and any storage view may depend on them.
		c.views.Clear()
	case kinds.ReplicationController, kinds.ReplicaSet, kinds.StatefulSet, kinds.DeviceClass:
		// Only ever looked up.
	}
}

// BackedByDevices reports whether a DeviceClass offers the extended resource.
func (c *Cluster) BackedByDevices(name corev1.ResourceName) bool {
	for _, r := range c.records[kinds.DeviceClass] {
		class := As[*resourcev1.DeviceClass](r)
		explicit := class.Spec.ExtendedResourceName
		if string(name) == resourcev1.ResourceDeviceClassPrefix+class.Name || explicit != nil && *explicit == string(name) {
			return true
		}
	}
	return false
}
