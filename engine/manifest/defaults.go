package manifest

import (
	"cmp"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-sched/berth/internal/kinds"
)

// Default fills in what an API server would, as far as scheduling reads it.
// Unlike an API server it keeps the status. Calling it again changes nothing.
func Default(obj kinds.Object) {
	if kind, ok := kinds.Of(obj); ok {
		info, _ := kinds.Lookup(kind)
		obj.GetObjectKind().SetGroupVersionKind(info.Resource.GroupVersion().WithKind(string(kind)))
		if info.Is(kinds.Namespaced) {
			obj.SetNamespace(cmp.Or(obj.GetNamespace(), metav1.NamespaceDefault))
		} else {
			obj.SetNamespace(metav1.NamespaceNone)
		}
	}
	switch o := obj.(type) {
	case *corev1.Pod:
		defaultPod(o)
	case *corev1.Node:
		if o.Status.Allocatable == nil {
			o.Status.Allocatable = o.Status.Capacity.DeepCopy()
		}
		roundUp(o.Status.Capacity, o.Status.Allocatable)
	case *corev1.Namespace:
		if o.Name != "" {
			metav1.SetMetaDataLabel(&o.ObjectMeta, corev1.LabelMetadataName, o.Name)
		}
	case *corev1.PersistentVolume:
		defaultVolume(o)
	case *corev1.PersistentVolumeClaim:
		defaultClaim(o)
	case *storagev1.StorageClass:
		fillPointer(&o.VolumeBindingMode, storagev1.VolumeBindingImmediate)
	case *storagev1.CSIDriver:
		fillPointer(&o.Spec.AttachRequired, true)
		fillPointer(&o.Spec.StorageCapacity, false)
		fillPointer(&o.Spec.PreventPodSchedulingIfMissing, false)
	default:
		defaultWorkload(obj)
		defaultPolicy(obj)
		defaultDevices(obj)
	}
}

// Stored reports whether obj has been through an API server, and so through
// everything that happens only on creation. A UID alone does not show that:
// people write one for other objects to refer to.
func Stored(obj metav1.Object) bool {
	return obj.GetUID() != "" && obj.GetResourceVersion() != ""
}

func defaultVolume(volume *corev1.PersistentVolume) {
	fillPointer(&volume.Spec.VolumeMode, corev1.PersistentVolumeFilesystem)
	roundUp(volume.Spec.Capacity)
	if rbd := volume.Spec.RBD; rbd != nil {
		fill(&rbd.RBDPool, defaultRBDPool)
	}
	defaultAzureDisk(volume.Spec.AzureDisk)
	// An API server says Pending, which matches no claim, and the volume
	// controller corrects it at once. A reference without a UID only reserves.
	if claim := volume.Spec.ClaimRef; claim != nil && claim.UID != "" {
		fill(&volume.Status.Phase, corev1.VolumeBound)
	} else {
		fill(&volume.Status.Phase, corev1.VolumeAvailable)
	}
}

const defaultRBDPool = "rbd"

// defaultAzureDisk matters to attach limits: a shared disk is not migrated to CSI.
func defaultAzureDisk(disk *corev1.AzureDiskVolumeSource) {
	if disk != nil {
		fillPointer(&disk.Kind, corev1.AzureSharedBlobDisk)
		fillPointer(&disk.ReadOnly, false)
	}
}

func defaultClaim(claim *corev1.PersistentVolumeClaim) {
	defaultClaimSpec(&claim.Spec)
	fill(&claim.Status.Phase, corev1.ClaimPending)
	roundUp(claim.Status.Capacity, claim.Status.AllocatedResources)
}

func defaultClaimSpec(spec *corev1.PersistentVolumeClaimSpec) {
	fillPointer(&spec.VolumeMode, corev1.PersistentVolumeFilesystem)
	roundUp(spec.Resources.Requests, spec.Resources.Limits)
}

// roundUp rounds to thousandths, the finest unit that an API server stores.
func roundUp(lists ...corev1.ResourceList) {
	for _, list := range lists {
		for name, amount := range list {
			exact := amount.RoundUp(resource.Milli)
			if !exact {
				list[name] = amount
			}
		}
	}
}

func fill[T comparable](field *T, value T) {
	*field = cmp.Or(*field, value)
}

func fillPointer[T any](field **T, value T) {
	if *field == nil {
		*field = new(value)
	}
}
