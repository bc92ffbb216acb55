package simulation

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/storage/ephemeral"
	storagehelpers "k8s.io/component-helpers/storage/volume"

	"github.com/berth-sched/berth/engine/internal/cluster"
	"github.com/berth-sched/berth/internal/kinds"
)

func (r *run) createEphemeralClaims(pod *corev1.Pod) error {
	for i := range pod.Spec.Volumes {
		volume := &pod.Spec.Volumes[i]
		if volume.Ephemeral == nil || volume.Ephemeral.VolumeClaimTemplate == nil {
			continue
		}
		owner := metav1.NewControllerRef(pod, corev1.SchemeGroupVersion.WithKind(kindPod))
		claim := &corev1.PersistentVolumeClaim{
			ObjectMeta: metav1.ObjectMeta{
				Namespace:       pod.Namespace,
				Name:            ephemeral.VolumeClaimName(pod, volume),
				OwnerReferences: []metav1.OwnerReference{*owner},
			},
			Spec: volume.Ephemeral.VolumeClaimTemplate.Spec,
		}
		if _, err := r.createClaim(claim, r.quotas); err != nil {
			return err
		}
	}
	return nil
}

// deleteEphemeralClaims deletes the claims of a pod that is gone. A driver then takes back the volumes that it made.
func (r *run) deleteEphemeralClaims(p *pod) {
	for _, ref := range p.parsed.PVCs {
		claim := lookup[*corev1.PersistentVolumeClaim](r.world, kinds.PersistentVolumeClaim, ref.Namespace, ref.Name)
		if !ref.Ephemeral || claim == nil {
			continue
		}
		r.delete(kinds.PersistentVolumeClaim, ref.Key)
		r.quotas.Release(claim)
		class := r.class(storagehelpers.GetPersistentVolumeClaimClass(claim))
		if claim.Spec.VolumeName == "" || class == nil || class.Provisioner == storagehelpers.NotSupportedProvisioner {
			continue
		}
		r.delete(kinds.PersistentVolume, cluster.Key{Name: claim.Spec.VolumeName})
		if !r.has(kinds.Node, cluster.Key{Name: p.node}) {
			continue
		}
		if capacity := r.capacityFor(class, 0, p.node); capacity != nil {
			r.useUp(capacity, -claim.Spec.Resources.Requests.Storage().Value())
		}
	}
}
