package object

import (
	"slices"
	"strconv"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/component-helpers/storage/ephemeral"
	csitranslation "k8s.io/csi-translation-lib"
	"k8s.io/csi-translation-lib/plugins"
)

// DiskID identifies a disk to one CSI driver or in-tree plugin. The zero value
// means that there is no such identity.
type DiskID struct{ Driver, Handle string }

// Disk is what lies behind a pod's volume, under each identity that rules count by.
type Disk struct {
	// CSI is the disk to its CSI driver, after migration if it has InTree too.
	CSI DiskID
	// InTree is the disk to the in-tree plugin that it was written for.
	InTree DiskID
	// SingleNode is set if the disk can be attached to only one node at a time.
	SingleNode DiskID
}

// Migrated reports whether the disk was written for an in-tree plugin and is served by a CSI driver.
func (d Disk) Migrated() bool { return d.InTree != (DiskID{}) && d.CSI != (DiskID{}) }

// DriverRef names a CSI driver, and the in-tree plugin whose volumes it serves on migrated nodes, if any.
type DriverRef struct{ Name, InTreePlugin string }

// Driver returns the disk's CSI driver. The name is empty without one.
func (d Disk) Driver() DriverRef { return DriverRef{d.CSI.Driver, d.InTree.Driver} }

// PVCRef is a pod's reference to a claim.
type PVCRef struct {
	Key
	// Ephemeral says that the claim is made for the pod from a template.
	Ephemeral bool
}

// InlineDisk is a disk named in a pod's spec.
type InlineDisk struct {
	Disk
	// Locks conflict with other pods' on the same node, unless both are shared.
	Locks []DiskLock
}

// DiskLock is a pod's use of an inline disk.
type DiskLock struct {
	DiskID
	Shared bool
}

// HasVolumes reports whether the pod lists PVCs or inline disks.
func (p *Pod) HasVolumes() bool { return len(p.PVCs)+len(p.InlineDisks) > 0 }

// Mounts reports whether the pod lists the named PVC among its volumes.
func (p *Pod) Mounts(claim Key) bool {
	return slices.ContainsFunc(p.PVCs, func(use PVCRef) bool { return use.Key == claim })
}

// WithMountedVolumes returns the pod with only those PVCs and inline disks that a container mounts or uses as a
// device. The kubelet does not wait for the others.
func (p *PendingPod) WithMountedVolumes() *Pod {
	mounted := sets.New[string]()
	for container := range p.Containers() {
		for _, mount := range container.VolumeMounts {
			mounted.Insert(mount.Name)
		}
		for _, device := range container.VolumeDevices {
			mounted.Insert(device.Name)
		}
	}
	object := *p.Object
	object.Spec.Volumes = slices.DeleteFunc(slices.Clone(object.Spec.Volumes), func(volume corev1.Volume) bool {
		return !mounted.Has(volume.Name)
	})
	pod := *p.Pod
	pod.PVCs, pod.InlineDisks = volumesOf(&object)
	return &pod
}

// DriverOf names the CSI driver, or other provisioner, that makes the volumes of class.
func DriverOf(class *storagev1.StorageClass) DriverRef {
	if !translator.IsMigratableIntreePluginByName(class.Provisioner) {
		return DriverRef{Name: class.Provisioner}
	}
	driver, _ := translator.GetCSINameFromInTreeName(class.Provisioner) // it fails only for other names
	return DriverRef{driver, class.Provisioner}
}

var translator = csitranslation.New()

func volumesOf(pod *corev1.Pod) (claims []PVCRef, disks []InlineDisk) {
	for i := range pod.Spec.Volumes {
		volume := &pod.Spec.Volumes[i]
		switch {
		case volume.PersistentVolumeClaim != nil:
			key := Key{Namespace: pod.Namespace, Name: volume.PersistentVolumeClaim.ClaimName}
			claims = append(claims, PVCRef{Key: key})
		case volume.Ephemeral != nil:
			key := Key{Namespace: pod.Namespace, Name: ephemeral.VolumeClaimName(pod, volume)}
			claims = append(claims, PVCRef{Key: key, Ephemeral: true})
		case volume.Image == nil && volume.CSI == nil:
			disks = append(disks, inlineDiskOf(pod.Namespace, volume))
		}
	}
	return claims, disks
}

func inlineDiskOf(namespace string, v *corev1.Volume) InlineDisk {
	var disk InlineDisk
	multiAttach := false
	switch {
	case v.AWSElasticBlockStore != nil:
		disk.InTree = DiskID{plugins.AWSEBSInTreePluginName, v.AWSElasticBlockStore.VolumeID}
		disk.Locks = []DiskLock{{DiskID: disk.InTree}}
	case v.GCEPersistentDisk != nil:
		disk.InTree = DiskID{plugins.GCEPDInTreePluginName, v.GCEPersistentDisk.PDName}
		multiAttach = v.GCEPersistentDisk.ReadOnly
		disk.Locks = []DiskLock{{disk.InTree, multiAttach}}
	case v.AzureDisk != nil:
		disk.InTree = DiskID{plugins.AzureDiskInTreePluginName, v.AzureDisk.DiskName}
	case v.Cinder != nil:
		disk.InTree = DiskID{plugins.CinderInTreePluginName, v.Cinder.VolumeID}
	case v.PortworxVolume != nil:
		disk.InTree = DiskID{plugins.PortworxVolumePluginName, v.PortworxVolume.VolumeID}
		multiAttach = true
	case v.ISCSI != nil:
		disk.Locks = []DiskLock{{DiskID{"iscsi", v.ISCSI.IQN}, v.ISCSI.ReadOnly}}
	case v.RBD != nil:
		// Any monitor in common means the same Ceph cluster.
		image := strconv.Quote(v.RBD.RBDPool) + v.RBD.RBDImage
		for _, monitor := range v.RBD.CephMonitors {
			disk.Locks = append(disk.Locks, DiskLock{DiskID{"rbd " + monitor, image}, v.RBD.ReadOnly})
		}
	}
	if disk.InTree != (DiskID{}) {
		if migrated, err := translator.TranslateInTreeInlineVolumeToCSI(logr.Discard(), v, namespace); err == nil {
			disk.CSI = csiID(migrated)
		}
		if !multiAttach {
			disk.SingleNode = disk.InTree
		}
	}
	return disk
}

// diskOf identifies a PersistentVolume's disk as if it were for a single node.
// For an in-tree volume it also returns the CSI form.
func diskOf(volume *corev1.PersistentVolume) (disk Disk, migrated *corev1.PersistentVolume) {
	switch spec := &volume.Spec; {
	case spec.CSI != nil:
		return Disk{CSI: csiID(volume), SingleNode: csiID(volume)}, nil
	case spec.AWSElasticBlockStore != nil:
		disk.InTree = DiskID{plugins.AWSEBSInTreePluginName, spec.AWSElasticBlockStore.VolumeID}
	case spec.GCEPersistentDisk != nil:
		disk.InTree = DiskID{plugins.GCEPDInTreePluginName, spec.GCEPersistentDisk.PDName}
	case spec.AzureDisk != nil:
		disk.InTree = DiskID{plugins.AzureDiskInTreePluginName, spec.AzureDisk.DiskName}
	case spec.Cinder != nil:
		disk.InTree = DiskID{plugins.CinderInTreePluginName, spec.Cinder.VolumeID}
	case spec.PortworxVolume != nil:
		disk.InTree = DiskID{plugins.PortworxVolumePluginName, spec.PortworxVolume.VolumeID}
	case spec.ISCSI != nil, spec.FC != nil, spec.VsphereVolume != nil:
		return Disk{SingleNode: DiskID{"volume", volume.Name}}, nil
	default:
		return Disk{}, nil
	}
	if volume.Spec.PortworxVolume == nil {
		disk.SingleNode = disk.InTree
	}
	migrated, err := translator.TranslateInTreePVToCSI(logr.Discard(), volume)
	if err != nil {
		return disk, nil
	}
	disk.CSI = csiID(migrated)
	return disk, migrated
}

func csiID(volume *corev1.PersistentVolume) DiskID {
	if volume == nil || volume.Spec.CSI == nil || volume.Spec.CSI.VolumeHandle == "" {
		return DiskID{}
	}
	return DiskID{volume.Spec.CSI.Driver, volume.Spec.CSI.VolumeHandle}
}
