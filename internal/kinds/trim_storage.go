package kinds

import (
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	storagehelpers "k8s.io/component-helpers/storage/volume"
)

// Either annotation marks the StorageClass of claims that name none.
const (
	DefaultClassAnnotation     = "storageclass.kubernetes.io/is-default-class"
	BetaDefaultClassAnnotation = "storageclass.beta.kubernetes.io/is-default-class"
)

func trimPVC(claim *corev1.PersistentVolumeClaim) *corev1.PersistentVolumeClaim {
	meta := nameOf(claim)
	meta.UID = claim.UID
	meta.DeletionTimestamp = claim.DeletionTimestamp
	meta.OwnerReferences = controllerOf(claim)
	return &corev1.PersistentVolumeClaim{
		ObjectMeta: withAnnotations(meta, claim,
			storagehelpers.AnnBindCompleted, storagehelpers.AnnSelectedNode, corev1.BetaStorageClassAnnotation),
		Spec: corev1.PersistentVolumeClaimSpec{
			AccessModes:               claim.Spec.AccessModes,
			Selector:                  claim.Spec.Selector,
			Resources:                 corev1.VolumeResourceRequirements{Requests: claim.Spec.Resources.Requests},
			VolumeName:                claim.Spec.VolumeName,
			StorageClassName:          claim.Spec.StorageClassName,
			VolumeMode:                claim.Spec.VolumeMode,
			VolumeAttributesClassName: claim.Spec.VolumeAttributesClassName,
		},
		Status: corev1.PersistentVolumeClaimStatus{Phase: claim.Status.Phase},
	}
}

func trimStorageClass(class *storagev1.StorageClass) *storagev1.StorageClass {
	meta := nameOf(class)
	meta.CreationTimestamp = class.CreationTimestamp // the newest default counts
	return &storagev1.StorageClass{
		ObjectMeta:        withAnnotations(meta, class, DefaultClassAnnotation, BetaDefaultClassAnnotation),
		Provisioner:       class.Provisioner,
		VolumeBindingMode: class.VolumeBindingMode,
		AllowedTopologies: class.AllowedTopologies,
	}
}

func trimCSINode(node *storagev1.CSINode) *storagev1.CSINode {
	trimmed := &storagev1.CSINode{ObjectMeta: withAnnotations(nameOf(node), node, corev1.MigratedPluginsAnnotationKey)}
	for _, driver := range node.Spec.Drivers {
		kept := storagev1.CSINodeDriver{Name: driver.Name, Allocatable: driver.Allocatable}
		trimmed.Spec.Drivers = append(trimmed.Spec.Drivers, kept)
	}
	return trimmed
}

func trimCSIDriver(driver *storagev1.CSIDriver) *storagev1.CSIDriver {
	return &storagev1.CSIDriver{ObjectMeta: nameOf(driver), Spec: storagev1.CSIDriverSpec{
		AttachRequired:                driver.Spec.AttachRequired,
		StorageCapacity:               driver.Spec.StorageCapacity,
		PreventPodSchedulingIfMissing: driver.Spec.PreventPodSchedulingIfMissing,
	}}
}

func trimStorageCapacity(capacity *storagev1.CSIStorageCapacity) *storagev1.CSIStorageCapacity {
	return &storagev1.CSIStorageCapacity{
		ObjectMeta:        nameOf(capacity),
		StorageClassName:  capacity.StorageClassName,
		NodeTopology:      capacity.NodeTopology,
		Capacity:          capacity.Capacity,
		MaximumVolumeSize: capacity.MaximumVolumeSize,
	}
}

func trimAttachment(attachment *storagev1.VolumeAttachment) *storagev1.VolumeAttachment {
	spec := &attachment.Spec
	return &storagev1.VolumeAttachment{ObjectMeta: nameOf(attachment), Spec: storagev1.VolumeAttachmentSpec{
		Attacher: spec.Attacher,
		NodeName: spec.NodeName,
		Source:   storagev1.VolumeAttachmentSource{PersistentVolumeName: spec.Source.PersistentVolumeName},
	}}
}
