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
			AWSElasticBlockStore: trimEBS(from.AWSElasticBlockStore),
			GCEPersistentDisk:    trimGCEDisk(from.GCEPersistentDisk),
			AzureDisk:            trimAzureDisk(from.AzureDisk),
			PortworxVolume:       trimPortworx(from.PortworxVolume),
		},
	}
	if ref := from.ClaimRef; ref != nil {
		spec.ClaimRef = &corev1.ObjectReference{Namespace: ref.Namespace, Name: ref.Name, UID: ref.UID}
	}
	if s := from.CSI; s != nil {
		spec.CSI = &corev1.CSIPersistentVolumeSource{Driver: s.Driver, VolumeHandle: handleDigest(s.VolumeHandle)}
	}
	if s := from.Cinder; s != nil {
		spec.Cinder = &corev1.CinderPersistentVolumeSource{VolumeID: handleDigest(s.VolumeID)}
	}
	if s := from.ISCSI; s != nil {
		spec.ISCSI = &corev1.ISCSIPersistentVolumeSource{IQN: digest(s.IQN), Lun: s.Lun}
	}
	if s := from.VsphereVolume; s != nil {
		spec.VsphereVolume = &corev1.VsphereVirtualDiskVolumeSource{VolumePath: handleDigest(s.VolumePath)}
	}
	if s := from.FC; s != nil {
		spec.FC = &corev1.FCVolumeSource{TargetWWNs: digests(s.TargetWWNs), Lun: s.Lun, WWIDs: digests(s.WWIDs)}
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
			AWSElasticBlockStore: trimEBS(from.AWSElasticBlockStore),
			GCEPersistentDisk:    trimGCEDisk(from.GCEPersistentDisk),
			AzureDisk:            trimAzureDisk(from.AzureDisk),
			PortworxVolume:       trimPortworx(from.PortworxVolume),
		}
		if s := from.PersistentVolumeClaim; s != nil {
			source.PersistentVolumeClaim = &corev1.PersistentVolumeClaimVolumeSource{
				ClaimName: escapeInvalidUTF8(s.ClaimName),
				ReadOnly:  s.ReadOnly,
			}
		}
		if s := from.Image; s != nil {
			source.Image = &corev1.ImageVolumeSource{Reference: escapeInvalidUTF8(s.Reference)}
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
			source.Cinder = &corev1.CinderVolumeSource{VolumeID: handleDigest(s.VolumeID)}
		}
		if s := from.ISCSI; s != nil {
			source.ISCSI = &corev1.ISCSIVolumeSource{IQN: digest(s.IQN), ReadOnly: s.ReadOnly}
		}
		if s := from.RBD; s != nil {
			source.RBD = &corev1.RBDVolumeSource{
				CephMonitors: digests(s.CephMonitors),
				RBDPool:      digest(s.RBDPool),
				RBDImage:     digest(s.RBDImage),
				ReadOnly:     s.ReadOnly,
			}
		}
		if source != (corev1.VolumeSource{}) {
			trimmed = append(trimmed, corev1.Volume{Name: from.Name, VolumeSource: source})
		}
	}
	return trimmed
}

func trimEBS(s *corev1.AWSElasticBlockStoreVolumeSource) *corev1.AWSElasticBlockStoreVolumeSource {
	if s == nil {
		return nil
	}
	return &corev1.AWSElasticBlockStoreVolumeSource{VolumeID: ebsDigest(s.VolumeID), ReadOnly: s.ReadOnly}
}

func trimGCEDisk(s *corev1.GCEPersistentDiskVolumeSource) *corev1.GCEPersistentDiskVolumeSource {
	if s == nil {
		return nil
	}
	return &corev1.GCEPersistentDiskVolumeSource{PDName: digest(s.PDName), ReadOnly: s.ReadOnly}
}

// trimAzureDisk keeps the kind, since only managed disks are migrated to CSI.
func trimAzureDisk(s *corev1.AzureDiskVolumeSource) *corev1.AzureDiskVolumeSource {
	if s == nil {
		return nil
	}
	return &corev1.AzureDiskVolumeSource{
		DiskName:    digest(s.DiskName),
		DataDiskURI: handleDigest(s.DataDiskURI),
		Kind:        s.Kind,
		ReadOnly:    s.ReadOnly,
	}
}

func trimPortworx(s *corev1.PortworxVolumeSource) *corev1.PortworxVolumeSource {
	if s == nil {
		return nil
	}
	return &corev1.PortworxVolumeSource{VolumeID: handleDigest(s.VolumeID), ReadOnly: s.ReadOnly}
}
