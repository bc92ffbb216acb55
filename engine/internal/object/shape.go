package object

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Shape is equal for pods that fit the same nodes for the same reasons, as the replicas of a workload do.
type Shape string

// Shape leaves out the pod's identity, unless the pod has claims or a nomination of its own. It does
// not depend on the cluster, so it holds for as long as the pod does not change.
func (p *PendingPod) Shape() Shape {
	pod := corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: p.Namespace, Labels: p.Labels, OwnerReferences: p.Object.OwnerReferences},
		Spec:       p.Object.Spec,
		Status:     p.Object.Status,
	}
	isEphemeral := func(v corev1.Volume) bool { return v.Ephemeral != nil }
	if p.NominatedNode != "" || len(pod.Spec.ResourceClaims) > 0 || slices.ContainsFunc(pod.Spec.Volumes, isEphemeral) {
		pod.Name = p.Name
	}
	encoded, _ := pod.Marshal() // generated code, which cannot fail
	return Shape(encoded)
}
