package cluster

import (
	corev1 "k8s.io/api/core/v1"
	storagehelpers "k8s.io/component-helpers/storage/volume"
	"k8s.io/utils/ptr"
)

// Volume is a PersistentVolume, parsed. It is immutable.
type Volume struct {
	*corev1.PersistentVolume
	Class string
	Size  int64
	Shape Shape
	Disk  Disk
	Reach Reach
	// MigratedReach replaces Reach on nodes that have moved Disk's in-tree
	// plugin to CSI. It is nil for other volumes.
	MigratedReach *Reach
}

// Reach is a volume's node affinity.
type Reach struct {
	// Exact is where the volume can be mounted.
	Exact NodeSelector
	// ByLabels is how kube-scheduler reads it, blind to matchFields.
	ByLabels NodeSelector
	// ByName says whether the two differ.
	ByName bool
}

// Shape is what must agree between a claim and a volume, besides class and size.
type Shape struct {
	Modes           AccessModes
	Block           bool
	AttributesClass string
}

// AccessModes is a set of access modes.
type AccessModes uint8

// The access modes.
const (
	ReadWriteOnce AccessModes = 1 << iota
	ReadWriteOncePod
	ReadOnlyMany
	ReadWriteMany
)

var accessModes = map[corev1.PersistentVolumeAccessMode]AccessModes{
	corev1.ReadWriteOnce:    ReadWriteOnce,
	corev1.ReadWriteOncePod: ReadWriteOncePod,
	corev1.ReadOnlyMany:     ReadOnlyMany,
	corev1.ReadWriteMany:    ReadWriteMany,
}

// ShapeOf returns what claim asks of a volume.
func ShapeOf(claim *corev1.PersistentVolumeClaim) Shape {
	return newShape(claim.Spec.AccessModes, claim.Spec.VolumeMode, claim.Spec.VolumeAttributesClassName)
}

func newShape(modes []corev1.PersistentVolumeAccessMode, volumeMode *corev1.PersistentVolumeMode, attributesClass *string) Shape {
	shape := Shape{Block: ptr.Deref(volumeMode, "") == corev1.PersistentVolumeBlock, AttributesClass: ptr.Deref(attributesClass, "")}
	for _, mode := range modes {
		shape.Modes |= accessModes[mode]
	}
	return shape
}

func newVolume(object *corev1.PersistentVolume) *Volume {
	spec := &object.Spec
	v := &Volume{
		PersistentVolume: object,
		Class:            storagehelpers.GetPersistentVolumeClass(object),
		Size:             spec.Capacity.Storage().Value(),
		Shape:            newShape(spec.AccessModes, spec.VolumeMode, spec.VolumeAttributesClassName),
		Reach:            reachOf(object),
	}
	var migrated *corev1.PersistentVolume
	if v.Disk, migrated = diskOf(object); migrated != nil {
		v.MigratedReach = new(reachOf(migrated))
	} else if v.Disk.InTree != (DiskID{}) {
		// The kubelet will fail to translate it too. kube-scheduler gives up on the pod.
		nowhere := NodeSelector{restricted: true}
		v.MigratedReach = &Reach{Exact: nowhere, ByLabels: nowhere}
	}
	// The attach controller lets a volume onto several nodes if any mode says so.
	if v.Shape.Modes == 0 || v.Shape.Modes&(ReadOnlyMany|ReadWriteMany) != 0 {
		v.Disk.SingleNode = DiskID{}
	}
	return v
}

func reachOf(volume *corev1.PersistentVolume) Reach {
	var reach Reach
	if affinity := volume.Spec.NodeAffinity; affinity != nil {
		reach.Exact, _ = ParseNodeSelector(affinity.Required)
	}
	reach.ByLabels, reach.ByName = reach.Exact.withoutNames()
	return reach
}

// Free reports whether any claim may take the volume, going by the object alone.
func (v *Volume) Free() bool {
	return v.Spec.ClaimRef == nil && v.DeletionTimestamp == nil && v.Status.Phase == corev1.VolumeAvailable
}

// Claimant names the claim in the volume's claimRef.
func (v *Volume) Claimant() (Key, bool) {
	if v == nil || v.Spec.ClaimRef == nil {
		return Key{}, false
	}
	return Key{Namespace: v.Spec.ClaimRef.Namespace, Name: v.Spec.ClaimRef.Name}, true
}
