package workload

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/component-helpers/storage/volume"
)

const (
	localClass  = "local"
	pooledClass = "pooled"
	zonalClass  = "zonal"
	poolDriver  = "pool.csi.example"
	zonalDriver = "disk.csi.example"
	attachLimit = 39
)

func localVolumes(c *Cluster) {
	c.addLocalDisks()
	for i := range c.Pending {
		c.addClaim(i, localClass)
	}
}

func boundVolumes(c *Cluster) {
	c.addDriver(zonalDriver, zonalClass, corev1.LabelTopologyZone)
	for i := range c.Pending {
		c.addBoundClaim(i)
	}
}

func mixedVolumes(c *Cluster) {
	c.addLocalDisks()
	c.addDriver(zonalDriver, zonalClass, corev1.LabelTopologyZone)
	for i := range c.Pending {
		if i%2 == 0 {
			c.addBoundClaim(i)
		} else {
			c.addClaim(i, localClass)
		}
	}
}

// provisioned gives each node a storage pool, and each pod claims on such a pool.
func provisioned(claims int) func(*Cluster) {
	return func(c *Cluster) {
		c.addDriver(poolDriver, pooledClass, corev1.LabelHostname).Spec.StorageCapacity = new(true)
		for n, node := range c.Nodes {
			c.Others = append(c.Others, &storagev1.CSIStorageCapacity{
				TypeMeta:         storageType("CSIStorageCapacity"),
				ObjectMeta:       namespaced("pool-" + node.Name),
				StorageClassName: pooledClass,
				NodeTopology:     &metav1.LabelSelector{MatchLabels: map[string]string{corev1.LabelHostname: node.Name}},
				Capacity:         new(gibibytes(1024 + 128*(n%8))),
			})
		}
		for i := range c.Pending {
			for range claims {
				c.addClaim(i, pooledClass)
			}
		}
	}
}

// addLocalDisks gives each node two free volumes.
func (c *Cluster) addLocalDisks() {
	c.addClass(localClass, volume.NotSupportedProvisioner)
	for n, node := range c.Nodes {
		for disk := range 2 {
			name := fmt.Sprintf("%s-disk-%d", node.Name, disk)
			pv := c.addVolume(name, localClass, gibibytes(100<<((n+disk)%3)), corev1.LabelHostname, node.Name)
			pv.Spec.Local = &corev1.LocalVolumeSource{Path: "/mnt/" + name}
		}
	}
}

// addDriver installs a CSI driver on every node, with a class that uses it.
func (c *Cluster) addDriver(name, class, topologyKey string) *storagev1.CSIDriver {
	c.addClass(class, name)
	for _, node := range c.Nodes {
		c.Others = append(c.Others, &storagev1.CSINode{
			TypeMeta:   storageType("CSINode"),
			ObjectMeta: metav1.ObjectMeta{Name: node.Name},
			Spec: storagev1.CSINodeSpec{Drivers: []storagev1.CSINodeDriver{{
				Name: name, NodeID: node.Name, TopologyKeys: []string{topologyKey},
				Allocatable: &storagev1.VolumeNodeResources{Count: new(int32(attachLimit))},
			}}},
		})
	}
	driver := &storagev1.CSIDriver{TypeMeta: storageType("CSIDriver"), ObjectMeta: metav1.ObjectMeta{Name: name}}
	c.Others = append(c.Others, driver)
	return driver
}

func (c *Cluster) addClass(name, provisioner string) {
	c.Others = append(c.Others, &storagev1.StorageClass{
		TypeMeta:          storageType("StorageClass"),
		ObjectMeta:        metav1.ObjectMeta{Name: name},
		Provisioner:       provisioner,
		VolumeBindingMode: new(storagev1.VolumeBindingWaitForFirstConsumer),
	})
}

// addVolume adds a free volume that the nodes with one label can reach.
func (c *Cluster) addVolume(name, class string, size resource.Quantity, key, value string) *corev1.PersistentVolume {
	pv := &corev1.PersistentVolume{
		TypeMeta:   coreType("PersistentVolume"),
		ObjectMeta: metav1.ObjectMeta{Name: name, UID: types.UID(name)},
		Spec: corev1.PersistentVolumeSpec{
			StorageClassName: class,
			Capacity:         corev1.ResourceList{corev1.ResourceStorage: size},
			AccessModes:      []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
			VolumeMode:       new(corev1.PersistentVolumeFilesystem),
			NodeAffinity: &corev1.VolumeNodeAffinity{Required: &corev1.NodeSelector{
				NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchExpressions: []corev1.NodeSelectorRequirement{
					{Key: key, Operator: corev1.NodeSelectorOpIn, Values: []string{value}},
				}}},
			}},
		},
		Status: corev1.PersistentVolumeStatus{Phase: corev1.VolumeAvailable},
	}
	c.Others = append(c.Others, pv)
	return pv
}

// addClaim gives pending pod i an unbound claim, whose size depends on its app.
func (c *Cluster) addClaim(i int, class string) *corev1.PersistentVolumeClaim {
	pod := c.Pending[i]
	mount := fmt.Sprintf("data-%d", len(pod.Spec.Volumes))
	claim := &corev1.PersistentVolumeClaim{
		TypeMeta:   coreType("PersistentVolumeClaim"),
		ObjectMeta: namespaced(mount + "-" + pod.Name),
		Spec: corev1.PersistentVolumeClaimSpec{
			StorageClassName: &class,
			AccessModes:      []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
			VolumeMode:       new(corev1.PersistentVolumeFilesystem),
			Resources: corev1.VolumeResourceRequirements{
				Requests: corev1.ResourceList{corev1.ResourceStorage: gibibytes(10 + i%pendingApps)},
			},
		},
		Status: corev1.PersistentVolumeClaimStatus{Phase: corev1.ClaimPending},
	}
	pod.Spec.Volumes = append(pod.Spec.Volumes, corev1.Volume{Name: mount, VolumeSource: corev1.VolumeSource{
		PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: claim.Name},
	}})
	container := &pod.Spec.Containers[0]
	container.VolumeMounts = append(container.VolumeMounts, corev1.VolumeMount{Name: mount, MountPath: "/mnt/" + mount})
	c.Others = append(c.Others, claim)
	return claim
}

// addBoundClaim gives pending pod i a disk that already exists in one zone.
func (c *Cluster) addBoundClaim(i int) {
	claim := c.addClaim(i, zonalClass)
	// Shifting by the round puts each app's disks in every zone.
	zone := zoneName(i + i/pendingApps)
	pv := c.addVolume("pv-"+claim.Name, zonalClass, *claim.Spec.Resources.Requests.Storage(), corev1.LabelTopologyZone, zone)
	pv.Spec.CSI = &corev1.CSIPersistentVolumeSource{Driver: zonalDriver, VolumeHandle: pv.Name}
	pv.Spec.ClaimRef = &corev1.ObjectReference{Namespace: claim.Namespace, Name: claim.Name, UID: claim.UID}
	pv.Status.Phase = corev1.VolumeBound
	claim.Annotations = map[string]string{volume.AnnBindCompleted: "yes"}
	claim.Spec.VolumeName = pv.Name
	claim.Status.Phase = corev1.ClaimBound
}

func gibibytes(n int) resource.Quantity {
	return *resource.NewQuantity(int64(n)<<30, resource.BinarySI)
}

func storageType(kind string) metav1.TypeMeta {
	return metav1.TypeMeta{APIVersion: storagev1.SchemeGroupVersion.String(), Kind: kind}
}
