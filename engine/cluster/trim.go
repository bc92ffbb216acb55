package cluster

import (
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	storagehelpers "k8s.io/component-helpers/storage/volume"
)

// trim copies the fields that decisions read. It lists what stays, not what
// goes, so that a field added to Kubernetes cannot leak into a snapshot.
func trim(object Object) Object {
	meta := metav1.ObjectMeta{
		Namespace:       object.GetNamespace(),
		Name:            object.GetName(),
		ResourceVersion: object.GetResourceVersion(),
	}
	switch o := object.(type) {
	case *corev1.Node:
		return trimNode(meta, o)
	case *corev1.Namespace:
		meta.Labels = o.Labels
		return &corev1.Namespace{ObjectMeta: meta}
	case *corev1.Service:
		return &corev1.Service{ObjectMeta: meta, Spec: corev1.ServiceSpec{Selector: o.Spec.Selector}}
	case *corev1.ReplicationController:
		return &corev1.ReplicationController{ObjectMeta: meta, Spec: corev1.ReplicationControllerSpec{Selector: o.Spec.Selector}}
	case *appsv1.ReplicaSet:
		return &appsv1.ReplicaSet{ObjectMeta: meta, Spec: appsv1.ReplicaSetSpec{Selector: o.Spec.Selector}}
	case *appsv1.StatefulSet:
		return &appsv1.StatefulSet{ObjectMeta: meta, Spec: appsv1.StatefulSetSpec{Selector: o.Spec.Selector}}
	case *corev1.PersistentVolume:
		return trimVolume(meta, o)
	case *corev1.PersistentVolumeClaim:
		return trimClaim(meta, o)
	case *storagev1.StorageClass:
		meta.CreationTimestamp = o.CreationTimestamp // the newest default counts
		return &storagev1.StorageClass{
			ObjectMeta:        withAnnotations(meta, o, DefaultClassAnnotation, BetaDefaultClassAnnotation),
			Provisioner:       o.Provisioner,
			VolumeBindingMode: o.VolumeBindingMode,
			AllowedTopologies: o.AllowedTopologies,
		}
	case *storagev1.CSINode:
		trimmed := &storagev1.CSINode{ObjectMeta: withAnnotations(meta, o, corev1.MigratedPluginsAnnotationKey)}
		for _, driver := range o.Spec.Drivers {
			trimmed.Spec.Drivers = append(trimmed.Spec.Drivers, storagev1.CSINodeDriver{Name: driver.Name, Allocatable: driver.Allocatable})
		}
		return trimmed
	case *storagev1.CSIDriver:
		return &storagev1.CSIDriver{ObjectMeta: meta, Spec: storagev1.CSIDriverSpec{
			AttachRequired:                o.Spec.AttachRequired,
			StorageCapacity:               o.Spec.StorageCapacity,
			PreventPodSchedulingIfMissing: o.Spec.PreventPodSchedulingIfMissing,
		}}
	case *storagev1.CSIStorageCapacity:
		return &storagev1.CSIStorageCapacity{
			ObjectMeta:        meta,
			StorageClassName:  o.StorageClassName,
			NodeTopology:      o.NodeTopology,
			Capacity:          o.Capacity,
			MaximumVolumeSize: o.MaximumVolumeSize,
		}
	case *storagev1.VolumeAttachment:
		return &storagev1.VolumeAttachment{ObjectMeta: meta, Spec: storagev1.VolumeAttachmentSpec{
			Attacher: o.Spec.Attacher,
			NodeName: o.Spec.NodeName,
			Source:   storagev1.VolumeAttachmentSource{PersistentVolumeName: o.Spec.Source.PersistentVolumeName},
		}}
	case *resourcev1.DeviceClass:
		return &resourcev1.DeviceClass{ObjectMeta: meta, Spec: resourcev1.DeviceClassSpec{ExtendedResourceName: o.Spec.ExtendedResourceName}}
	}
	return object
}

// Either annotation marks the StorageClass of claims that name none.
const (
	DefaultClassAnnotation     = "storageclass.kubernetes.io/is-default-class"
	BetaDefaultClassAnnotation = "storageclass.beta.kubernetes.io/is-default-class"
)

func withAnnotations(meta metav1.ObjectMeta, from Object, keys ...string) metav1.ObjectMeta {
	for _, key := range keys {
		if value, ok := from.GetAnnotations()[key]; ok {
			metav1.SetMetaDataAnnotation(&meta, key, value)
		}
	}
	return meta
}

func controllerOf(object Object) []metav1.OwnerReference {
	if owner := metav1.GetControllerOfNoCopy(object); owner != nil {
		return []metav1.OwnerReference{*owner}
	}
	return nil
}

func trimNode(meta metav1.ObjectMeta, node *corev1.Node) *corev1.Node {
	meta.Labels = node.Labels
	return &corev1.Node{
		ObjectMeta: meta,
		Spec:       corev1.NodeSpec{Unschedulable: node.Spec.Unschedulable, Taints: node.Spec.Taints},
		Status: corev1.NodeStatus{
			Allocatable:      node.Status.Allocatable,
			Images:           node.Status.Images,
			DeclaredFeatures: node.Status.DeclaredFeatures,
		},
	}
}

func trimClaim(meta metav1.ObjectMeta, claim *corev1.PersistentVolumeClaim) *corev1.PersistentVolumeClaim {
	meta.UID, meta.DeletionTimestamp, meta.OwnerReferences = claim.UID, claim.DeletionTimestamp, controllerOf(claim)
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

func trimVolume(meta metav1.ObjectMeta, volume *corev1.PersistentVolume) *corev1.PersistentVolume {
	meta.Labels, meta.DeletionTimestamp = volume.Labels, volume.DeletionTimestamp
	from := &volume.Spec
	spec := corev1.PersistentVolumeSpec{
		Capacity:                  from.Capacity,
		AccessModes:               from.AccessModes,
		StorageClassName:          from.StorageClassName,
		VolumeMode:                from.VolumeMode,
		VolumeAttributesClassName: from.VolumeAttributesClassName,
		NodeAffinity:              from.NodeAffinity,
		PersistentVolumeSource: corev1.PersistentVolumeSource{
			AWSElasticBlockStore: from.AWSElasticBlockStore,
			GCEPersistentDisk:    from.GCEPersistentDisk,
			AzureDisk:            from.AzureDisk,
			PortworxVolume:       from.PortworxVolume,
			VsphereVolume:        from.VsphereVolume,
			FC:                   from.FC,
		},
	}
	if ref := from.ClaimRef; ref != nil {
		spec.ClaimRef = &corev1.ObjectReference{Namespace: ref.Namespace, Name: ref.Name, UID: ref.UID}
	}
	if s := from.CSI; s != nil {
		spec.CSI = &corev1.CSIPersistentVolumeSource{Driver: s.Driver, VolumeHandle: s.VolumeHandle}
	}
	if s := from.Cinder; s != nil {
		spec.Cinder = &corev1.CinderPersistentVolumeSource{VolumeID: s.VolumeID}
	}
	if s := from.ISCSI; s != nil {
		spec.ISCSI = &corev1.ISCSIPersistentVolumeSource{IQN: s.IQN, Lun: s.Lun}
	}
	return &corev1.PersistentVolume{
		ObjectMeta: withAnnotations(meta, volume, corev1.BetaStorageClassAnnotation),
		Spec:       spec,
		Status:     corev1.PersistentVolumeStatus{Phase: volume.Status.Phase},
	}
}
