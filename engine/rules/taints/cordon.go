package taints

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/engine/cluster"
	"github.com/berth-sched/berth/engine/rule"
)

// Cordon is NodeUnschedulable, which treats spec.unschedulable as a taint.
type Cordon struct{}

// Name implements rule.Rule.
func (Cordon) Name() string { return "NodeUnschedulable" }

func toleratesCordon(pod *cluster.Candidate) bool {
	return tolerates(pod, corev1.Taint{Key: corev1.TaintNodeUnschedulable, Effect: corev1.TaintEffectNoSchedule})
}

// Filter implements rule.Filter.
func (Cordon) Filter(c *rule.Cycle, v *rule.Verdicts) {
	if cordoned := c.Cluster.WithTrait(cluster.Cordoned()); !cordoned.Empty() && !toleratesCordon(c.Pod) {
		v.Refuse(c.Expand(cordoned), rule.Unresolvable, "node(s) were unschedulable")
	}
}

// Hint implements rule.Waker.
func (Cordon) Hint(_ *cluster.Cluster, e rule.Event) rule.Hint {
	return rule.NodeAdmits(e, "a node became schedulable", func(node *corev1.Node, pod *cluster.Candidate) bool {
		return !node.Spec.Unschedulable || toleratesCordon(pod)
	})
}

// SelfHint implements rule.SelfWaker.
func (Cordon) SelfHint(_ *cluster.Cluster, was, now *cluster.Candidate) string {
	return rule.If(toleratesCordon(now) && !toleratesCordon(was), "the pod tolerates cordoned nodes now")
}
