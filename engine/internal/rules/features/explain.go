package features

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/engine/internal/cluster"
	"github.com/berth-sched/berth/engine/internal/rule"
	"github.com/berth-sched/berth/internal/prose"
)

// Explain implements rule.Explainer.
func (Rule) Explain(c *rule.Cycle, node *cluster.Node) []rule.Finding {
	missing := slices.DeleteFunc(Needs(c.Pod), func(feature string) bool { return slices.Contains(node.Status.DeclaredFeatures, feature) })
	return []rule.Finding{{
		Text: "does not declare the feature " + prose.List(missing),
		Changes: []rule.Change{rule.Update("enable "+prose.List(missing)+" in the kubelet of "+node.Name, node.Node, func(n *corev1.Node) {
			n.Status.DeclaredFeatures = slices.Sorted(slices.Values(slices.Concat(n.Status.DeclaredFeatures, missing)))
		})},
	}}
}
