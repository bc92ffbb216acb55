package kinds

import corev1 "k8s.io/api/core/v1"

func trimVolume(volume *corev1.PersistentVolume) *corev1.PersistentVolume {
	meta := nameOf(volume)
	meta.Labels = volume.Labels
	meta.DeletionTimestamp = volume.DeletionTimestamp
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

func trimPodVolumes(volumes []corev1.Volume) []corev1.Volume {
	var trimmed []corev1.Volume
	for i := range volumes {
		from := &volumes[i]
		source := corev1.VolumeSource{
			PersistentVolumeClaim: from.PersistentVolumeClaim,
			Image:                 from.Image,
			AWSElasticBlockStore:  from.AWSElasticBlockStore,
			GCEPersistentDisk:     from.GCEPersistentDisk,
			AzureDisk:             from.AzureDisk,
			PortworxVolume:        from.PortworxVolume,
		}
		if s := from.Ephemeral; s != nil {
			source.Ephemeral = &corev1.EphemeralVolumeSource{}
			if s.VolumeClaimTemplate != nil {
				claim := trimPVC(&corev1.PersistentVolumeClaim{Spec: s.VolumeClaimTemplate.Spec})
				source.Ephemeral.VolumeClaimTemplate = &corev1.PersistentVolumeClaimTemplate{Spec: claim.Spec}
			}
		}
		if s := from.CSI; s != nil {
			source.CSI = &corev1.CSIVolumeSource{Driver: s.Driver}
		}
		if s := from.Cinder; s != nil {
			source.Cinder = &corev1.CinderVolumeSource{VolumeID: s.VolumeID}
		}
		if s := from.ISCSI; s != nil {
			source.ISCSI = &corev1.ISCSIVolumeSource{IQN: s.IQN, ReadOnly: s.ReadOnly}
		}
		if s := from.RBD; s != nil {
			source.RBD = &corev1.RBDVolumeSource{CephMonitors: s.CephMonitors, RBDPool: s.RBDPool, RBDImage: s.RBDImage, ReadOnly: s.ReadOnly}
		}
		if source != (corev1.VolumeSource{}) {
			trimmed = append(trimmed, corev1.Volume{Name: from.Name, VolumeSource: source})
		}
	}
	return trimmed
}
