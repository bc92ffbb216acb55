package simulation

import (
	"cmp"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	schedulingv1beta1 "k8s.io/api/scheduling/v1beta1"
	"k8s.io/utils/ptr"
)

// jobScheduling returns spec.scheduling of a Job whose controller makes a PodGroup for it, or nil.
// It makes none for a Job that another controller owns, nor for pods that name a group of their own.
func (w *workload) jobScheduling() *batchv1.JobSchedulingConfiguration {
	job, isJob := w.object.(*batchv1.Job)
	if !isJob || w.Kind != kindJob || w.derived || w.pod.Spec.SchedulingGroup != nil {
		return nil
	}
	return job.Spec.Scheduling
}

// createJobGroup makes the PodGroup that a Job's spec.scheduling asks for, and has the Job's pods name it.
func (w *world) createJobGroup(u *update, replicas *int32) {
	scheduling := u.jobScheduling()
	if scheduling == nil {
		return
	}
	group := &schedulingv1beta1.PodGroup{}
	group.Namespace = u.Namespace
	group.Name = "job-" + u.Name
	if len(u.running) > 0 {
		group.Name = u.running[0].Group
	}
	if group.Name == "" { // the Job started without one
		return
	}
	group.Spec.PriorityClassName = u.pod.Spec.PriorityClassName
	group.Spec.Priority = u.pod.Spec.Priority
	if policy := scheduling.SchedulingPolicy; policy != nil && policy.Gang != nil {
		minCount := cmp.Or(policy.Gang.MinCount, replicas, u.object.(*batchv1.Job).Spec.Parallelism)
		group.Spec.SchedulingPolicy.Gang = &schedulingv1beta1.GangSchedulingPolicy{MinCount: max(ptr.Deref(minCount, 1), 1)}
	}
	if constraints := scheduling.SchedulingConstraints; constraints != nil && len(constraints.Topology) > 0 {
		group.Spec.SchedulingConstraints = &schedulingv1beta1.PodGroupSchedulingConstraints{
			Topology: []schedulingv1beta1.TopologyConstraint{{Key: constraints.Topology[0].Key}},
		}
	}
	w.put(group)

	member := *u.workload
	member.pod = u.pod.DeepCopy()
	member.pod.Spec.SchedulingGroup = &corev1.PodSchedulingGroup{PodGroupName: &group.Name}
	u.workload = &member
}
