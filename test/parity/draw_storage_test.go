package parity

import (
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/storage/volume"
	csiplugins "k8s.io/csi-translation-lib/plugins"
)

const ephemeralVolume = "scratch"

var (
	classNames = []string{"local", "fast", "slow"}
	drivers    = []string{
		"a.csi.test",
		"b.csi.test",
		csiplugins.AWSEBSDriverName,
		csiplugins.GCEPDDriverName,
		csiplugins.AzureDiskDriverName,
		csiplugins.CinderDriverName,
		csiplugins.PortworxDriverName,
	}
	inTreePlugins = []string{
		csiplugins.AWSEBSInTreePluginName,
		csiplugins.GCEPDInTreePluginName,
		csiplugins.AzureDiskInTreePluginName,
		csiplugins.CinderInTreePluginName,
		csiplugins.PortworxVolumePluginName,
	}
	sizes = []string{"1Gi", "1Gi", "2Gi", "3G", "5Gi"}
)

func (g *generator) driver() string { return pick(g.dice, drivers[:pick(g.dice, 1, 2, 3)]...) }

// diskID is shared by inline disks, in-tree volumes and CSI handles, so that one disk can be reached in several ways.
func (g *generator) diskID() string { return fmt.Sprint("vol-", g.IntN(5)) }

func (g *generator) podVolumes() []corev1.Volume {
	var volumes []corev1.Volume
	add := func(source corev1.VolumeSource) {
		volumes = append(volumes, corev1.Volume{Name: fmt.Sprint("v", len(volumes)), VolumeSource: source})
	}
	if g.uses("claims", 0.35) {
		for range pick(g.dice, 1, 1, 1, 2, 2, 3) {
			add(
				corev1.VolumeSource{
					PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{
						ClaimName: g.claimName(),
						ReadOnly:  g.chance(0.1),
					},
				},
			)
		}
	}
	if g.uses("ephemeral volumes", 0.12) {
		volumes = append(volumes, corev1.Volume{Name: ephemeralVolume, VolumeSource: corev1.VolumeSource{
			Ephemeral: &corev1.EphemeralVolumeSource{VolumeClaimTemplate: &corev1.PersistentVolumeClaimTemplate{}},
		}})
	}
	if g.uses("inline disks", 0.15) {
		for range g.between(1, 3) {
			add(g.inlineDisk())
		}
	}
	if g.chance(0.1) {
		add(pick(g.dice,
			corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}},
			corev1.VolumeSource{CSI: &corev1.CSIVolumeSource{Driver: g.driver()}},
			corev1.VolumeSource{Image: &corev1.ImageVolumeSource{Reference: pick(g.dice, images...)}},
		))
	}
	return volumes
}

func (g *generator) inlineDisk() corev1.VolumeSource {
	id := g.diskID()
	readOnly := g.chance(0.5)
	ebs := corev1.VolumeSource{
		AWSElasticBlockStore: &corev1.AWSElasticBlockStoreVolumeSource{
			VolumeID: pick(g.dice, id, id, "aws://"+zones[0]+"/"+id),
			ReadOnly: readOnly,
		},
	}
	return pick(
		g.dice,
		ebs,
		ebs,
		corev1.VolumeSource{GCEPersistentDisk: &corev1.GCEPersistentDiskVolumeSource{PDName: id, ReadOnly: readOnly}},
		corev1.VolumeSource{AzureDisk: azureDisk(id)},
		corev1.VolumeSource{Cinder: &corev1.CinderVolumeSource{VolumeID: id}},
		corev1.VolumeSource{PortworxVolume: &corev1.PortworxVolumeSource{VolumeID: id}},
		corev1.VolumeSource{
			ISCSI: &corev1.ISCSIVolumeSource{IQN: pick(g.dice, "iqn.a", "iqn.b"), Lun: g.Int32N(2), ReadOnly: readOnly},
		},
		corev1.VolumeSource{
			RBD: &corev1.RBDVolumeSource{
				CephMonitors: distinct(g.dice, 1, 2, "m1", "m2", "m3"),
				RBDPool:      pick(g.dice, "rbd", "rbd", "other"),
				RBDImage:     pick(g.dice, "a", "a", "b"),
				ReadOnly:     readOnly,
			},
		},
	)
}

func azureDisk(id string) *corev1.AzureDiskVolumeSource {
	return &corev1.AzureDiskVolumeSource{
		DiskName:    id,
		DataDiskURI: "/subscriptions/s/resourceGroups/g/providers/Microsoft.Compute/disks/" + id,
		Kind:        new(corev1.AzureManagedDisk),
	}
}

func (g *generator) accessModes(most int) []corev1.PersistentVolumeAccessMode {
	switch {
	case g.uses("ReadWriteOncePod", 0.15):
		return []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOncePod}
	case g.chance(0.25):
		return distinct(g.dice, 1, most, corev1.ReadWriteOnce, corev1.ReadOnlyMany, corev1.ReadWriteMany)
	}
	return []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce}
}

func (g *generator) volumeMode() *corev1.PersistentVolumeMode {
	if g.uses("block volumes", 0.12) {
		return new(corev1.PersistentVolumeBlock)
	}
	return new(corev1.PersistentVolumeFilesystem)
}

func (g *generator) attributesClass() *string {
	if g.uses("attributes classes", 0.12) {
		return new(pick(g.dice, "gold", "gold", ""))
	}
	return nil
}

// className puts the class in the beta annotation now and then, where it overrides the field.
func (g *generator) className(meta *metav1.ObjectMeta) string {
	if g.uses("beta class annotation", 0.06) {
		metav1.SetMetaDataAnnotation(meta, corev1.BetaStorageClassAnnotation, pick(g.dice, classNames...))
		return pick(g.dice, "", "", classNames[0])
	}
	if g.uses("broken storage", 0.05) {
		return pick(g.dice, "", "absent")
	}
	return pick(g.dice, classNames...)
}

func (g *generator) claim(meta metav1.ObjectMeta) *corev1.PersistentVolumeClaim {
	claim := &corev1.PersistentVolumeClaim{ObjectMeta: meta}
	if class := g.className(&claim.ObjectMeta); class != "" {
		claim.Spec.StorageClassName = &class
	}
	claim.Spec.AccessModes = g.accessModes(2)
	claim.Spec.VolumeMode = g.volumeMode()
	claim.Spec.VolumeAttributesClassName = g.attributesClass()
	claim.Spec.Resources.Requests = corev1.ResourceList{corev1.ResourceStorage: g.quantity(sizes...)}
	if g.uses("claim selectors", 0.15) {
		claim.Spec.Selector = g.labelSelector("media", "ssd", "hdd")
	}
	claim.Status.Phase = corev1.ClaimPending
	switch {
	case g.chance(0.15) || g.uses("bound claims", 0.25):
		claim.Spec.VolumeName = g.volumeName()
		if g.chance(0.95) {
			metav1.SetMetaDataAnnotation(&claim.ObjectMeta, volume.AnnBindCompleted, "yes")
			claim.Status.Phase = corev1.ClaimBound
		}
		if g.uses("broken storage", 0.05) {
			claim.Status.Phase = corev1.ClaimLost
		}
	case g.uses("selected nodes", 0.2):
		metav1.SetMetaDataAnnotation(&claim.ObjectMeta, volume.AnnSelectedNode, g.nodeName())
	}
	if g.uses("broken storage", 0.03) {
		claim.DeletionTimestamp = &epoch
	}
	if name, ephemeral := strings.CutSuffix(meta.Name, "-"+ephemeralVolume); ephemeral {
		if pod, ok := find[*corev1.Pod](g.world, meta.Namespace, name); ok && !g.uses("broken storage", 0.05) {
			claim.OwnerReferences = []metav1.OwnerReference{
				*metav1.NewControllerRef(pod, corev1.SchemeGroupVersion.WithKind("Pod")),
			}
		}
	}
	return claim
}

func (g *generator) volume(meta metav1.ObjectMeta) *corev1.PersistentVolume {
	pv := &corev1.PersistentVolume{ObjectMeta: meta}
	pv.Labels = map[string]string{"media": pick(g.dice, "ssd", "hdd")}
	if g.uses("zone labels", 0.3) {
		pv.Labels[pick(g.dice, corev1.LabelTopologyZone, corev1.LabelFailureDomainBetaZone)] = strings.Join(
			distinct(g.dice, 1, 2, zones...),
			pick(g.dice, "__", "__", "__", "____"),
		)
		if g.chance(0.3) {
			pv.Labels[pick(g.dice, corev1.LabelTopologyRegion, corev1.LabelFailureDomainBetaRegion)] = pick(
				g.dice,
				"eu-west1",
				"eu-west1__us-east1",
			)
		}
	}
	pv.Spec.StorageClassName = g.className(&pv.ObjectMeta)
	pv.Spec.AccessModes = g.accessModes(3)
	pv.Spec.VolumeMode = g.volumeMode()
	pv.Spec.VolumeAttributesClassName = g.attributesClass()
	pv.Spec.Capacity = corev1.ResourceList{corev1.ResourceStorage: g.quantity("1Gi", "2Gi", "5Gi", "5Gi", "8Gi", "20Gi")}
	pv.Spec.PersistentVolumeSource = g.volumeSource(meta.Name)
	if !g.uses("volumes that reach every node", 0.25) {
		pv.Spec.NodeAffinity = &corev1.VolumeNodeAffinity{Required: g.volumeReach()}
	}
	pv.Status.Phase = corev1.VolumeAvailable
	if g.chance(0.1) {
		pv.Status.Phase = pick(g.dice, corev1.VolumePending, corev1.VolumeBound, corev1.VolumeReleased)
	}
	if claims := all[*corev1.PersistentVolumeClaim](g.world); len(claims) > 0 && g.uses("pre-bound volumes", 0.2) {
		claim := pick(g.dice, claims...)
		pv.Spec.ClaimRef = &corev1.ObjectReference{
			Namespace: claim.Namespace,
			Name:      claim.Name,
			UID:       pick(g.dice, claim.UID, claim.UID, "", "former"),
		}
	}
	if g.chance(0.04) {
		pv.DeletionTimestamp = &epoch
	}
	return pv
}

func (g *generator) volumeSource(name string) corev1.PersistentVolumeSource {
	id := g.diskID()
	if g.uses("in-tree storage", 0.25) {
		ebs := corev1.PersistentVolumeSource{AWSElasticBlockStore: &corev1.AWSElasticBlockStoreVolumeSource{VolumeID: id}}
		return pick(g.dice, ebs, ebs,
			corev1.PersistentVolumeSource{GCEPersistentDisk: &corev1.GCEPersistentDiskVolumeSource{PDName: id}},
			corev1.PersistentVolumeSource{AzureDisk: azureDisk(id)},
			corev1.PersistentVolumeSource{Cinder: &corev1.CinderPersistentVolumeSource{VolumeID: id}},
			corev1.PersistentVolumeSource{PortworxVolume: &corev1.PortworxVolumeSource{VolumeID: id}},
		)
	}
	if g.chance(0.25) {
		return corev1.PersistentVolumeSource{Local: &corev1.LocalVolumeSource{Path: "/mnt/" + name}}
	}
	return corev1.PersistentVolumeSource{
		CSI: &corev1.CSIPersistentVolumeSource{Driver: g.driver(), VolumeHandle: pick(g.dice, name, name, id)},
	}
}

func (g *generator) volumeReach() *corev1.NodeSelector {
	if g.chance(0.35) {
		return g.nodeSelector()
	}
	key := pick(g.dice, corev1.LabelHostname, corev1.LabelHostname, corev1.LabelTopologyZone)
	return &corev1.NodeSelector{
		NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchExpressions: []corev1.NodeSelectorRequirement{
			{
				Key:      key,
				Operator: corev1.NodeSelectorOpIn,
				Values:   several(g.dice, 1, pick(g.dice, 1, 3), func() string { return g.nodeLabelValue(key) }),
			},
		}}},
	}
}

func (g *generator) class(meta metav1.ObjectMeta) *storagev1.StorageClass {
	class := &storagev1.StorageClass{
		ObjectMeta:        meta,
		Provisioner:       g.driver(),
		VolumeBindingMode: new(storagev1.VolumeBindingWaitForFirstConsumer),
	}
	switch {
	case meta.Name == classNames[0] && g.chance(0.8):
		class.Provisioner = volume.NotSupportedProvisioner
	case g.uses("in-tree storage", 0.2):
		class.Provisioner = pick(g.dice, inTreePlugins...)
	}
	if g.chance(0.08) {
		class.VolumeBindingMode = new(storagev1.VolumeBindingImmediate)
	}
	if g.chance(0.3) {
		class.AllowedTopologies = several(g.dice, 1, 2, func() (term corev1.TopologySelectorTerm) {
			for _, key := range distinct(g.dice, 1, 2, corev1.LabelTopologyZone, corev1.LabelTopologyRegion, corev1.LabelHostname) {
				values := several(g.dice, 1, 3, func() string { return g.nodeLabelValue(key) })
				term.MatchLabelExpressions = append(
					term.MatchLabelExpressions,
					corev1.TopologySelectorLabelRequirement{Key: key, Values: values},
				)
			}
			return term
		})
	}
	return class
}

func (g *generator) csiDriver(meta metav1.ObjectMeta) *storagev1.CSIDriver {
	return &storagev1.CSIDriver{ObjectMeta: meta, Spec: storagev1.CSIDriverSpec{
		AttachRequired:                new(g.chance(0.8)),
		StorageCapacity:               new(g.chance(0.6) || g.uses("plenty of pools", 0.08)),
		PreventPodSchedulingIfMissing: new(g.uses("drivers that must be present", 0.3)),
	}}
}

func (g *generator) csiNode(meta metav1.ObjectMeta) *storagev1.CSINode {
	csiNode := &storagev1.CSINode{ObjectMeta: meta}
	if g.chance(0.5) {
		csiNode.Annotations = map[string]string{
			corev1.MigratedPluginsAnnotationKey: strings.Join(distinct(g.dice, 0, 5, inTreePlugins...), ","),
		}
	}
	for _, name := range distinct(g.dice, 3, len(drivers), drivers...) {
		driver := storagev1.CSINodeDriver{Name: name, NodeID: meta.Name}
		if g.uses("attach limits", 0.5) {
			driver.Allocatable = &storagev1.VolumeNodeResources{Count: maybe[int32](g.dice, 0.95, 0, 1, 1, 2, 2, 3)}
		}
		csiNode.Spec.Drivers = append(csiNode.Spec.Drivers, driver)
	}
	return csiNode
}

func (g *generator) pool(meta metav1.ObjectMeta) *storagev1.CSIStorageCapacity {
	pool := &storagev1.CSIStorageCapacity{ObjectMeta: meta, StorageClassName: pick(g.dice, classNames...)}
	key := g.topologyKey()
	pool.NodeTopology = g.labelSelector(key, g.nodeLabelValue(key), g.nodeLabelValue(key))
	if g.chance(0.1) {
		pool.NodeTopology = pick(g.dice, nil, &metav1.LabelSelector{})
	}
	if !g.uses("pools without a figure", 0.05) {
		pool.Capacity = new(g.quantity("0", "1Gi", "3Gi", "6Gi", "10Gi", "50Gi"))
	}
	if g.chance(0.25) {
		pool.MaximumVolumeSize = new(g.quantity(sizes...))
	}
	return pool
}

func (g *generator) attachment(meta metav1.ObjectMeta) *storagev1.VolumeAttachment {
	return &storagev1.VolumeAttachment{ObjectMeta: meta, Spec: storagev1.VolumeAttachmentSpec{
		Attacher: g.driver(),
		NodeName: g.nodeName(),
		Source:   storagev1.VolumeAttachmentSource{PersistentVolumeName: maybe(g.dice, 0.95, g.volumeName())},
	}}
}
