package object

import corev1 "k8s.io/api/core/v1"

// GroupOf names the PodGroup that a pod is a member of, or is empty.
func GroupOf(pod *corev1.Pod) string {
	if group := pod.Spec.SchedulingGroup; group != nil && group.PodGroupName != nil {
		return *group.PodGroupName
	}
	return ""
}

// GroupKey names the PodGroup of a pod that has one.
func (p *Pod) GroupKey() Key { return Key{Namespace: p.Namespace, Name: p.Group} }
