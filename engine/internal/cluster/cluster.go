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
	policyv1 "k8s.io/api/policy/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/util/resourceversion"

	"github.com/berth-sched/berth/engine/internal/nodeset"
	"github.com/berth-sched/berth/engine/internal/object"
	"github.com/berth-sched/berth/engine/internal/selector"
	"github.com/berth-sched/berth/internal/kinds"
)

// Key names an object within its kind.
type Key = kinds.Key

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
	// SupplyChanges notes nodes whose free volumes or storage capacities changed.
	SupplyChanges Journal
	// StartChanges notes nodes where a pod's startTime changed.
	StartChanges Journal
	// DeviceChanges notes nodes whose devices changed, or were allocated, freed or tainted.
	DeviceChanges Journal
	// diskChanges notes nodes whose pods' disks may have changed.
	diskChanges Journal

	records  map[kinds.Kind]map[Key]object.Record
	versions map[kinds.Kind]string
	// unlisted are the kinds whose objects are not known, in order. The slice is replaced, never changed.
	unlisted []kinds.Kind
	views    viewCache
	scratch  nodeset.Scratch // for writes

	changeLogs []*ChangeLog

	nodeIndex
	podIndex
	storageIndex
	budgetIndex
	deviceIndex
	assumeCache
	services       selector.PodIndex[*corev1.Service]
	namespaceEpoch int // rises when any namespace's labels change
}

// New returns an empty cluster.
func New() *Cluster {
	c := &Cluster{
		records:      map[kinds.Kind]map[Key]object.Record{},
		versions:     map[kinds.Kind]string{},
		nodeIndex:    newNodeIndex(),
		podIndex:     newPodIndex(),
		storageIndex: newStorageIndex(),
		budgetIndex:  newBudgetIndex(),
		deviceIndex:  newDeviceIndex(),
		assumeCache:  newAssumeCache(),
		services:     selector.NewPodIndex[*corev1.Service](),
	}
	for _, info := range kinds.All {
		c.records[info.Kind] = map[Key]object.Record{}
	}
	c.grow()
	return c
}

// Put adds or updates an object.
func (c *Cluster) Put(r object.Record) {
	c.set(r.Kind(), r.Key(), r)
	c.Advance(r.Kind(), r.Version())
}

// Delete removes an object.
func (c *Cluster) Delete(r object.Record) {
	c.set(r.Kind(), r.Key(), object.Deleted(r.Version()))
	c.Advance(r.Kind(), r.Version())
}

// Replace makes records, as listed at version, the only objects of their kind.
func (c *Cluster) Replace(kind kinds.Kind, records []object.Record, version string) {
	gone := maps.Clone(c.records[kind])
	c.reserve(kind, len(records))
	for _, r := range records {
		delete(gone, r.Key())
		c.set(kind, r.Key(), r)
	}
	for key := range gone {
		c.set(kind, key, object.Record{})
	}
	c.versions[kind] = version
	c.dropObserved()
}

// reserve makes room for the first objects of a kind. A map that grows hashes its keys
// again and again, which for a large cluster is a good part of the start and of a fork.
func (c *Cluster) reserve(kind kinds.Kind, count int) {
	if records, watched := c.records[kind]; !watched || len(records) > 0 {
		return
	}
	c.records[kind] = make(map[Key]object.Record, count)
	if kind == kinds.Node {
		c.nodesByName = make(map[string]*Node, count)
	}
}

// Advance notes that every change to kind up to version has been applied.
func (c *Cluster) Advance(kind kinds.Kind, version string) {
	if version != "" {
		c.versions[kind] = version
	}
}

// SetUnlisted says which kinds' objects are not known. It keeps the slice.
func (c *Cluster) SetUnlisted(unlisted []kinds.Kind) { c.unlisted = unlisted }

// Unlisted returns what SetUnlisted was given, which the caller must not change.
func (c *Cluster) Unlisted() []kinds.Kind { return c.unlisted }

// Version is the resourceVersion up to which kind has been applied.
func (c *Cluster) Version(kind kinds.Kind) string { return c.versions[kind] }

// Reflects reports whether every change to kind up to version has been applied.
func (c *Cluster) Reflects(kind kinds.Kind, version string) bool {
	order, err := resourceversion.CompareResourceVersion(c.versions[kind], version)
	return err == nil && order >= 0
}

// Lookup returns the named object's record, or the zero Record.
func (c *Cluster) Lookup(kind kinds.Kind, key Key) object.Record { return c.records[kind][key] }

// Records yields every object of kind, in no order.
func (c *Cluster) Records(kind kinds.Kind) iter.Seq[object.Record] {
	return maps.Values(c.records[kind])
}

// Count says how many objects of kind there are.
func (c *Cluster) Count(kind kinds.Kind) int { return len(c.records[kind]) }

// advisory holds the kinds whose changes the Observer does not hear of.
var advisory = func() map[kinds.Kind]bool {
	is := map[kinds.Kind]bool{}
	for _, info := range kinds.All {
		is[info.Kind] = info.Is(kinds.Advisory)
	}
	return is
}()

// set is the one path by which an object's change reaches the indexes.
func (c *Cluster) set(kind kinds.Kind, key Key, now object.Record) {
	records, watched := c.records[kind]
	was := records[key]
	version := now.Version()
	switch {
	case !watched:
		return
	case now.Exists():
		now = now.Replacing(was)
		records[key] = now
	case was.Exists():
		now = object.Record{}
		delete(records, key)
	default:
		return
	}
	c.logChange(kind, key)
	if !advisory[kind] && (kind != kinds.Pod || was.Pod() != now.Pod()) {
		c.notify(Change{Old: was, New: now, Version: version})
	}

	switch kind {
	case kinds.Node:
		c.setNode(key.Name, object.As[*corev1.Node](now))
	case kinds.Pod:
		c.setPod(was.Pod(), now.Pod())
		c.noteStart(was, now)
	case kinds.Namespace:
		c.setNamespace(object.As[*corev1.Namespace](was), object.As[*corev1.Namespace](now))
	case kinds.Service:
		c.setService(object.As[*corev1.Service](was), object.As[*corev1.Service](now))
	case kinds.PersistentVolume:
		c.setVolume(key.Name, was.Volume(), now.Volume())
	case kinds.PersistentVolumeClaim:
		c.setPVC(key, object.As[*corev1.PersistentVolumeClaim](was), object.As[*corev1.PersistentVolumeClaim](now))
	case kinds.CSINode:
		c.setCSINode(key.Name, object.As[*storagev1.CSINode](was), object.As[*storagev1.CSINode](now))
	case kinds.CSIStorageCapacity:
		c.setStorageCapacity(object.As[*storagev1.CSIStorageCapacity](was), object.As[*storagev1.CSIStorageCapacity](now))
	case kinds.VolumeAttachment:
		c.setAttachment(object.As[*storagev1.VolumeAttachment](was), object.As[*storagev1.VolumeAttachment](now))
	case kinds.PodDisruptionBudget:
		c.setBudget(key, object.As[*policyv1.PodDisruptionBudget](now))
	case kinds.DeviceClass, kinds.DeviceTaintRule, kinds.ResourceClaim, kinds.ResourceSlice:
		c.setDeviceObject(kind, was, now)
	case kinds.StorageClass, kinds.CSIDriver:
		// Rare, and any storage view may depend on them.
		c.views.Clear()
	case kinds.ReplicationController, kinds.ReplicaSet, kinds.StatefulSet:
		// Only ever looked up.
	}
}

func (c *Cluster) setNamespace(was, now *corev1.Namespace) {
	if was == nil || now == nil || !maps.Equal(was.Labels, now.Labels) {
		c.namespaceEpoch++
	}
}
