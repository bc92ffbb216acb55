package object

import (
	corev1 "k8s.io/api/core/v1"
	storagehelpers "k8s.io/component-helpers/storage/volume"
	"k8s.io/utils/ptr"

	"github.com/berth-sched/berth/engine/internal/selector"
)

// Volume is a PersistentVolume, parsed. It is immutable.
type Volume struct {
	*corev1.PersistentVolume
	Class    string
	Size     int64
	Traits   VolumeTraits
	Disk     Disk
	Affinity VolumeAffinity
	// MigratedAffinity replaces Affinity on nodes that have moved Disk's in-tree plugin to CSI.
	// It is nil for other volumes.
	MigratedAffinity *VolumeAffinity
}

// HasAffinity reports whether some node may be unable to reach the volume.
func (v *Volume) HasAffinity() bool {
	return v.Affinity.Exact.Restricted() || v.MigratedAffinity != nil
}

// VolumeAffinity is a volume's node affinity.
type VolumeAffinity struct {
	// Exact is where the volume can be mounted.
	Exact selector.Node
	// ByLabels is how kube-scheduler reads it, blind to matchFields.
	ByLabels selector.Node
	// HasFields says whether the two differ.
	HasFields bool
}

// Selector returns Exact or ByLabels.
func (a *VolumeAffinity) Selector(exact bool) selector.Node {
	if exact {
		return a.Exact
	}
	return a.ByLabels
}

// VolumeTraits is what must agree between a PVC and a volume, besides class, size and labels.
type VolumeTraits struct {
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

// TraitsOf returns what claim asks of a volume.
func TraitsOf(claim *corev1.PersistentVolumeClaim) VolumeTraits {
	return newVolumeTraits(claim.Spec.AccessModes, claim.Spec.VolumeMode, claim.Spec.VolumeAttributesClassName)
}

func newVolumeTraits(
	modes []corev1.PersistentVolumeAccessMode, volumeMode *corev1.PersistentVolumeMode, attributesClass *string,
) VolumeTraits {
	traits := VolumeTraits{
		Block:           ptr.Deref(volumeMode, "") == corev1.PersistentVolumeBlock,
		AttributesClass: ptr.Deref(attributesClass, ""),
	}
	for _, mode := range modes {
		traits.Modes |= accessModes[mode]
	}
	return traits
}

func newVolume(object *corev1.PersistentVolume) *Volume {
	spec := &object.Spec
	v := &Volume{
		PersistentVolume: object,
		Class:            storagehelpers.GetPersistentVolumeClass(object),
		Size:             spec.Capacity.Storage().Value(),
		Traits:           newVolumeTraits(spec.AccessModes, spec.VolumeMode, spec.VolumeAttributesClassName),
		Affinity:         affinityOf(object),
	}
	disk, migrated := diskOf(object)
	v.Disk = disk
	if migrated != nil {
		v.MigratedAffinity = new(affinityOf(migrated))
	} else if v.Disk.InTree != (DiskID{}) {
		// The kubelet will fail to translate it too. kube-scheduler gives up on the pod.
		nowhere := selector.NoNode()
		v.MigratedAffinity = &VolumeAffinity{Exact: nowhere, ByLabels: nowhere}
	}
	// The attach controller lets a volume onto several nodes if any mode says so.
	if v.Traits.Modes == 0 || v.Traits.Modes&(ReadOnlyMany|ReadWriteMany) != 0 {
		v.Disk.SingleNode = DiskID{}
	}
	return v
}

func affinityOf(volume *corev1.PersistentVolume) VolumeAffinity {
	var parsed VolumeAffinity
	if affinity := volume.Spec.NodeAffinity; affinity != nil {
		parsed.Exact, _ = selector.ParseNode(affinity.Required)
	}
	parsed.ByLabels, parsed.HasFields = parsed.Exact.WithoutNames()
	return parsed
}

// Free reports whether any claim may take the volume, going by the object alone.
func (v *Volume) Free() bool {
	return v.Spec.ClaimRef == nil && v.DeletionTimestamp == nil && v.Status.Phase == corev1.VolumeAvailable
}

// Claimant names the PVC in the volume's claimRef.
func (v *Volume) Claimant() (Key, bool) {
	if v == nil || v.Spec.ClaimRef == nil {
		return Key{}, false
	}
	return Key{Namespace: v.Spec.ClaimRef.Namespace, Name: v.Spec.ClaimRef.Name}, true
}
