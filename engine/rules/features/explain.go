package features

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/engine/cluster"
	"github.com/berth-sched/berth/engine/rule"
)

// Explain implements rule.Explainer.
func (Rule) Explain(c *rule.Cycle, node *cluster.Node) []rule.Finding {
	missing := slices.DeleteFunc(Needs(c.Pod), func(feature string) bool { return slices.Contains(node.Status.DeclaredFeatures, feature) })
	return []rule.Finding{{
		Text: "does not declare the feature " + rule.List(missing),
		Changes: []rule.Change{rule.Update("enable "+rule.List(missing)+" in the kubelet of "+node.Name, node.Node, func(n *corev1.Node) {
			n.Status.DeclaredFeatures = slices.Sorted(slices.Values(slices.Concat(n.Status.DeclaredFeatures, missing)))
		})},
	}}
}
