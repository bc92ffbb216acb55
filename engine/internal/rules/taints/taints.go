// Package taints keeps pods off tainted and cordoned nodes.
package taints

import (
	"slices"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"

	"github.com/berth-sched/berth/engine/internal/cluster"
	"github.com/berth-sched/berth/engine/internal/nodeset"
	"github.com/berth-sched/berth/engine/internal/object"
	"github.com/berth-sched/berth/engine/internal/rule"
	"github.com/berth-sched/berth/internal/prose"
)

// Rule is TaintToleration.
type Rule struct{}

// Name implements rule.Rule.
func (Rule) Name() string { return "TaintToleration" }

// Filter implements rule.Filter.
func (Rule) Filter(c *rule.Cycle, statuses *rule.NodeStatuses) {
	statuses.Reject(Repelling(c), rule.Unresolvable, "node(s) had untolerated taint(s)")
}

// Repelling lends the set of nodes with a hard taint that the pod does not tolerate.
func Repelling(c *rule.Cycle) nodeset.Set {
	nodes := c.Set()
	for taint, carriers := range c.Cluster.Taints() {
		if c.Cancelled() {
			break
		}
		if repels(corev1.Taint{Key: taint.Key, Value: taint.Value, Effect: taint.Effect}, c.Pod) {
			nodes.Include(carriers)
		}
	}
	return nodes
}

// Admits reports whether pod tolerates every hard taint of node.
func Admits(node *corev1.Node, pod *object.PendingPod) bool {
	return !slices.ContainsFunc(node.Spec.Taints, func(taint corev1.Taint) bool { return repels(taint, pod) })
}

func repels(taint corev1.Taint, pod *object.PendingPod) bool {
	hard := taint.Effect == corev1.TaintEffectNoSchedule || taint.Effect == corev1.TaintEffectNoExecute
	return hard && !tolerates(pod, taint)
}

func tolerates(pod *object.PendingPod, taint corev1.Taint) bool {
	tolerations := pod.Object.Spec.Tolerations
	return corev1helpers.TolerationsTolerateTaint(logr.Discard(), tolerations, &taint, pod.ComparesTolerations)
}

// Score implements rule.Scorer: the fewer untolerated soft taints, the better.
func (Rule) Score(c *rule.Cycle) rule.Scores {
	var untolerated []int64
	for taint, carriers := range c.Cluster.Taints() {
		if c.Cancelled() {
			break
		}
		if taint.Effect != corev1.TaintEffectPreferNoSchedule ||
			tolerates(c.Pod, corev1.Taint{Key: taint.Key, Value: taint.Value, Effect: taint.Effect}) {
			continue
		}
		if untolerated == nil {
			untolerated = c.Int64s()
		}
		for id := range carriers.All() {
			untolerated[id]++
		}
	}
	if untolerated == nil {
		return rule.Uniform(rule.MaxScore)
	}
	return c.Normalize(c.Feasible, untolerated, func(value, lowest, highest int64) int64 {
		return rule.MaxScore - rule.ShareOfHighest(value, lowest, highest)
	})
}

// Hint implements rule.QueueingHinter.
func (Rule) Hint(_ *cluster.Cluster, e rule.Event) rule.Hint {
	return rule.NodeAdmits(e, "the pod tolerates the node's taints now", Admits)
}

// SelfHint implements rule.SelfHinter.
func (Rule) SelfHint(_ *cluster.Cluster, was, now *object.PendingPod) string {
	same := equality.Semantic.DeepEqual(was.Object.Spec.Tolerations, now.Object.Spec.Tolerations)
	return prose.If(!same, "the pod's tolerations changed")
}
