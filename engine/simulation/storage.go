package simulation

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	storagehelpers "k8s.io/component-helpers/storage/volume"

	"github.com/berth-sched/berth/engine/internal/admission"
	"github.com/berth-sched/berth/engine/internal/cluster"
	"github.com/berth-sched/berth/engine/internal/object"
	"github.com/berth-sched/berth/engine/internal/selector"
	"github.com/berth-sched/berth/engine/internal/volumeplan"
	"github.com/berth-sched/berth/engine/manifest"
	"github.com/berth-sched/berth/internal/kinds"
)

// storage is read when the first claim is made, once the manifests' classes and volumes are in.
type storage struct {
	defaultClass *storagev1.StorageClass
	// unbound holds, by class, the volumes that no claim is bound to.
	unbound map[string][]*corev1.PersistentVolume
	// capacities is made when it is first needed.
	capacities capacityIndex
}

func (w *world) readStorage() {
	w.storage.defaultClass = manifest.DefaultClass(sorted[*storagev1.StorageClass](w, kinds.StorageClass))
	w.storage.unbound = map[string][]*corev1.PersistentVolume{}
	isUnbound := func(volume *corev1.PersistentVolume) bool { return volume.Status.Phase != corev1.VolumeBound }
	for _, volume := range sortedWhere(w, kinds.PersistentVolume, isUnbound) {
		class := storagehelpers.GetPersistentVolumeClass(volume)
		w.storage.unbound[class] = append(w.storage.unbound[class], volume)
	}
}

func (w *world) class(name string) *storagev1.StorageClass {
	return object.As[*storagev1.StorageClass](w.engine.Store().Lookup(kinds.StorageClass, cluster.Key{Name: name}))
}

// createClaim gives a claim the default class and, unless that is left to the
// scheduler, the volume that the volume controller or a provisioner would.
// It reports whether that is a volume that existed, or why admission refuses the claim.
func (w *world) createClaim(template *corev1.PersistentVolumeClaim, quotas *admission.Chain) (existed bool, err error) {
	if w.storage.unbound == nil {
		w.readStorage()
	}
	claim := template.DeepCopy()
	claim.UID = w.newUID()
	claim.ResourceVersion = ""
	if w.storage.defaultClass != nil && !storagehelpers.PersistentVolumeClaimHasClass(claim) {
		claim.Spec.StorageClassName = new(w.storage.defaultClass.Name)
	}
	if err := quotas.Charge(claim); err != nil {
		return false, err
	}
	w.put(claim)
	className := storagehelpers.GetPersistentVolumeClaimClass(claim)
	class := w.class(className)
	if volumeplan.IsBound(claim) || claim.Spec.VolumeName == "" && cluster.WaitsForConsumer(class) {
		return false, nil
	}

	offered := slices.DeleteFunc(slices.Clone(w.storage.unbound[className]), func(volume *corev1.PersistentVolume) bool {
		namesAnother := claim.Spec.VolumeName != "" && claim.Spec.VolumeName != volume.Name
		return namesAnother || !storagehelpers.CheckAccessModes(claim, volume)
	})
	// Its only error is a bad selector, which matches nothing.
	if volume, _ := storagehelpers.FindMatchingVolume(claim, offered, nil, nil, false, true); volume != nil {
		chosen := func(v *corev1.PersistentVolume) bool { return v == volume }
		w.storage.unbound[className] = slices.DeleteFunc(w.storage.unbound[className], chosen)
		w.bind(claim.DeepCopy(), volume.DeepCopy())
		return true, nil
	}
	if claim.Spec.VolumeName == "" && class != nil && class.Provisioner != storagehelpers.NotSupportedProvisioner {
		w.warn("StorageClass %s binds at once, so its driver picks each volume's place; "+
			"Berth assumes that every allowed node reaches it", class.Name)
		w.provision(claim.DeepCopy(), class, selector.ConvertTopologies(class.AllowedTopologies))
	}
	return false, nil
}

// bindVolumes carries out the plans of a pod on node, as the volume controller and the drivers would.
func (w *world) bindVolumes(node, namespace string, plans []cluster.ClaimPlan) {
	for _, plan := range plans {
		claim := lookup[*corev1.PersistentVolumeClaim](w, kinds.PersistentVolumeClaim, namespace, plan.Claim).DeepCopy()
		if plan.Volume != "" {
			w.bind(claim, lookup[*corev1.PersistentVolume](w, kinds.PersistentVolume, "", plan.Volume).DeepCopy())
			continue
		}
		class := w.class(storagehelpers.GetPersistentVolumeClaimClass(claim))
		size := claim.Spec.Resources.Requests.Storage().Value()
		capacity := w.capacityFor(class, size, node)
		switch {
		case capacity != nil:
			w.useUp(capacity, size)
			w.provision(claim, class, nodeSelectorOf(capacity.NodeTopology))
		case object.TraitsOf(claim).Modes&(object.ReadWriteMany|object.ReadOnlyMany) != 0:
			// Left with its selected node, the claim would tie all its pods to that one.
			w.provision(claim, class, selector.ConvertTopologies(class.AllowedTopologies))
		default:
			// How far the volume would reach is not known, so it counts as on this node.
			metav1.SetMetaDataAnnotation(&claim.ObjectMeta, storagehelpers.AnnSelectedNode, node)
			w.put(claim)
		}
	}
}

// provision binds claim to a new volume that the selected nodes reach.
func (w *world) provision(claim *corev1.PersistentVolumeClaim, class *storagev1.StorageClass, nodes *corev1.NodeSelector) {
	name := "pvc-" + string(w.newUID())
	w.bind(claim, &corev1.PersistentVolume{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec: corev1.PersistentVolumeSpec{
			StorageClassName: class.Name,
			Capacity:         claim.Spec.Resources.Requests,
			AccessModes:      claim.Spec.AccessModes,
			NodeAffinity:     &corev1.VolumeNodeAffinity{Required: nodes},
			PersistentVolumeSource: corev1.PersistentVolumeSource{
				CSI: &corev1.CSIPersistentVolumeSource{Driver: object.DriverOf(class).Name, VolumeHandle: name},
			},
		},
	})
}

func (w *world) bind(claim *corev1.PersistentVolumeClaim, volume *corev1.PersistentVolume) {
	volume.Spec.ClaimRef = &corev1.ObjectReference{Namespace: claim.Namespace, Name: claim.Name, UID: claim.UID}
	volume.Status.Phase = corev1.VolumeBound
	w.put(volume)
	claim.Spec.VolumeName = volume.Name
	claim.Status.Phase = corev1.ClaimBound
	metav1.SetMetaDataAnnotation(&claim.ObjectMeta, storagehelpers.AnnBindCompleted, "yes")
	w.put(claim)
}
