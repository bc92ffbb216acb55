package cluster

import storagev1 "k8s.io/api/storage/v1"

// AttachmentsOf returns the VolumeAttachments of the named PersistentVolume, which the caller must not change.
func (c *Cluster) AttachmentsOf(volume string) []*storagev1.VolumeAttachment {
	return c.attachmentsByVolume[volume]
}
