package features

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/engine/internal/cluster"
	"github.com/berth-sched/berth/engine/internal/rule"
	"github.com/berth-sched/berth/internal/prose"
)

// Explain implements rule.Explainer.
func (r Rule) Explain(c *rule.Cycle, node *cluster.Node) []rule.Finding {
	missing := r.missingOn(node.Node, c.Pod)
	list := prose.List(missing)
	enable := rule.Update("enable "+list+" in the kubelet of "+node.Name, node.Node, func(n *corev1.Node) {
		n.Status.DeclaredFeatures = slices.Concat(n.Status.DeclaredFeatures, missing)
		slices.Sort(n.Status.DeclaredFeatures)
	})
	return []rule.Finding{{
		Cause: "FeatureMissing", Subject: list, Text: "does not declare the feature " + list, Changes: []rule.Change{enable},
	}}
}
