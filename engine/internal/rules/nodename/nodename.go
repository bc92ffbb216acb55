// Package nodename holds a pod to the node in its spec.nodeName.
package nodename

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/engine/internal/cluster"
	"github.com/berth-sched/berth/engine/internal/object"
	"github.com/berth-sched/berth/engine/internal/rule"
)

// Rule is NodeName.
type Rule struct{}

// Name implements rule.Rule.
func (Rule) Name() string { return "NodeName" }

// PreFilter implements rule.PreFilter.
func (Rule) PreFilter(c *rule.Cycle) ([]string, string) {
	if c.Pod.NodeName == "" || !c.Features.NodeNameFirst {
		return nil, ""
	}
	return []string{c.Pod.NodeName}, ""
}

// Filter implements rule.Filter.
func (Rule) Filter(c *rule.Cycle, statuses *rule.NodeStatuses) {
	if c.Pod.NodeName == "" {
		return
	}
	named := c.Set()
	if node := c.Cluster.NodeNamed(c.Pod.NodeName); node != nil {
		named.Add(node.ID)
	}
	statuses.Keep(named, rule.Unresolvable, "node(s) didn't match the requested node name")
}

// Hint implements rule.QueueingHinter.
func (Rule) Hint(_ *cluster.Cluster, e rule.Event) rule.Hint {
	return rule.NodeAdmits(e, "a node was added", func(node *corev1.Node, pod *object.PendingPod) bool {
		return pod.NodeName == "" || pod.NodeName == node.Name
	})
}
