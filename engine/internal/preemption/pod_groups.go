package preemption

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/berth-sched/berth/engine/internal/rule"
)

// InvolvesGroups reports whether the pod, or one that it might evict, is a member of a pod group. Search does not
// apply then: a group preempts as a whole, and its members rank apart as victims, and may have to go together.
func InvolvesGroups(c *rule.Cycle, statuses *rule.NodeStatuses) bool {
	if ptr.Deref(c.Pod.Object.Spec.PreemptionPolicy, "") == corev1.PreemptNever {
		return false
	}
	if c.Pod.Group != "" {
		return true
	}
	for _, rejection := range statuses.Rejections {
		if rejection.Code == rule.Unschedulable && c.Cluster.HasMemberBelow(rejection.Nodes, c.Pod.Priority) {
			return true
		}
	}
	return false
}
