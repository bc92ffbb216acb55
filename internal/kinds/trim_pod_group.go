package kinds

import schedulingv1beta1 "k8s.io/api/scheduling/v1beta1"

func trimPodGroup(group *schedulingv1beta1.PodGroup) *schedulingv1beta1.PodGroup {
	spec := &group.Spec
	return &schedulingv1beta1.PodGroup{ObjectMeta: nameOf(group), Spec: schedulingv1beta1.PodGroupSpec{
		ParentCompositePodGroupName: spec.ParentCompositePodGroupName,
		SchedulingPolicy:            spec.SchedulingPolicy,
		SchedulingConstraints:       spec.SchedulingConstraints,
		PriorityClassName:           spec.PriorityClassName,
		Priority:                    spec.Priority,
	}}
}
