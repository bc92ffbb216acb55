package engine

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	schedulingv1beta1 "k8s.io/api/scheduling/v1beta1"
	"k8s.io/utils/ptr"

	"github.com/berth-sched/berth/engine/internal/cluster"
	"github.com/berth-sched/berth/engine/internal/object"
	"github.com/berth-sched/berth/engine/manifest"
	"github.com/berth-sched/berth/internal/kinds"
)

// Hold is why kube-scheduler tries no member of a pod group.
type Hold struct {
	Wait
	// Fix says what would end it.
	Fix string
}

// The reasons for which a member waits for its group.
const (
	// WaitPodGroupUnknown means that the PodGroup may exist, although the engine lacks it.
	WaitPodGroupUnknown WaitReason = "PodGroupUnknown"
	WaitPodGroupMissing WaitReason = "PodGroupMissing"
	WaitPodGroupInvalid WaitReason = "PodGroupInvalid"
	// WaitMinCount means that a gang has too few pods.
	WaitMinCount WaitReason = "MinCount"
)

// WaitMemberVictims means that the scheduler may preempt members of a pod group for the pod.
const WaitMemberVictims WaitReason = "MemberVictims"

func newHold(reason WaitReason, fix, format string, args ...any) Hold {
	return Hold{Wait{Reason: reason, Text: fmt.Sprintf(format, args...)}, fix}
}

func missingGroup(c *cluster.Cluster, group kinds.Key) Hold {
	neverRead := c.Count(kinds.PodGroup) == 0 && c.Version(kinds.PodGroup) == ""
	if neverRead || slices.Contains(c.Unlisted(), kinds.PodGroup) {
		return newHold(WaitPodGroupUnknown, "include podgroups.scheduling.k8s.io in what Berth reads",
			"the pod is placed only with its PodGroup, %s, which is not among the objects that were read", group.Name)
	}
	return newHold(WaitPodGroupMissing, "create the PodGroup, or correct the pod's schedulingGroup",
		"no scheduler will try the pod until its PodGroup, %s, exists", group.Name)
}

func noDomain(g GroupResult) Hold {
	if g.Scheduled == 0 {
		return newHold(WaitPodGroupInvalid, "label the nodes, or correct the group's topology key",
			"PodGroup %s must stay within one %s, and no node has that label", g.Group.Name, g.TopologyKey)
	}
	return newHold(WaitPodGroupInvalid, "add a node beside the members that run, or recreate them",
		"PodGroup %s must stay within one %s, and no node shares one with all its members that have a node",
		g.Group.Name, g.TopologyKey)
}

// holdOf returns the zero Hold if the scheduler would try the pending members.
func holdOf(c *cluster.Cluster, group *schedulingv1beta1.PodGroup, g GroupResult, pending []*PendingPod) Hold {
	if pods := g.Scheduled + len(pending); pods < g.MinCount {
		return newHold(WaitMinCount, "create the other members, or lower minCount",
			"gang %s has only %d of the %d pods that it needs, so no scheduler will try any", group.Name, pods, g.MinCount)
	}
	const fix = "give the PodGroup and all its pods the same priorityClassName, and the pods the same schedulerName"
	first := pending[0]
	priority, known := priorityOf(c, group)
	policyOf := func(pod *PendingPod) corev1.PreemptionPolicy {
		return ptr.Deref(pod.Object.Spec.PreemptionPolicy, corev1.PreemptLowerPriority)
	}
	for _, member := range pending {
		switch {
		case known && member.Priority != priority:
			return newHold(WaitPodGroupInvalid, fix, "the scheduler refuses PodGroup %s, whose priority is %d, "+
				"because pod %s has priority %d", group.Name, priority, member.Name, member.Priority)
		case member.SchedulerName != first.SchedulerName, policyOf(member) != policyOf(first):
			return newHold(WaitPodGroupInvalid, fix, "the scheduler refuses PodGroup %s, "+
				"because pods %s and %s differ in schedulerName or preemptionPolicy", group.Name, first.Name, member.Name)
		}
	}
	return Hold{}
}

// priorityOf does what admission would for a group that no API server has seen.
func priorityOf(c *cluster.Cluster, group *schedulingv1beta1.PodGroup) (priority int32, known bool) {
	var classes []*schedulingv1.PriorityClass
	for record := range c.Records(kinds.PriorityClass) {
		classes = append(classes, object.As[*schedulingv1.PriorityClass](record))
	}
	like := corev1.Pod{Spec: corev1.PodSpec{Priority: group.Spec.Priority, PriorityClassName: group.Spec.PriorityClassName}}
	known = manifest.NewPriorities(classes).Resolve(&like)
	return ptr.Deref(like.Spec.Priority, 0), known
}
