package taints

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/engine/internal/cluster"
	"github.com/berth-sched/berth/engine/internal/object"
	"github.com/berth-sched/berth/engine/internal/rule"
	"github.com/berth-sched/berth/internal/prose"
)

// Cordon is NodeUnschedulable, which treats spec.unschedulable as a taint.
type Cordon struct{}

// Name implements rule.Rule.
func (Cordon) Name() string { return "NodeUnschedulable" }

func toleratesCordon(pod *object.PendingPod) bool {
	return tolerates(pod, corev1.Taint{Key: corev1.TaintNodeUnschedulable, Effect: corev1.TaintEffectNoSchedule})
}

// Filter implements rule.Filter.
func (Cordon) Filter(c *rule.Cycle, statuses *rule.NodeStatuses) {
	if cordoned := c.Cluster.WithProperty(cluster.Cordoned()); !cordoned.Empty() && !toleratesCordon(c.Pod) {
		statuses.Reject(c.Expand(cordoned), rule.Unresolvable, "node(s) were unschedulable")
	}
}

// Hint implements rule.QueueingHinter.
func (Cordon) Hint(_ *cluster.Cluster, e rule.Event) rule.Hint {
	return rule.NodeAdmits(e, "a node became schedulable", func(node *corev1.Node, pod *object.PendingPod) bool {
		return !node.Spec.Unschedulable || toleratesCordon(pod)
	})
}

// SelfHint implements rule.SelfHinter.
func (Cordon) SelfHint(_ *cluster.Cluster, was, now *object.PendingPod) string {
	return prose.If(toleratesCordon(now) && !toleratesCordon(was), "the pod tolerates cordoned nodes now")
}
