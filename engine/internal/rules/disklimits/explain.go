package disklimits

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/berth-sched/berth/engine/internal/cluster"
	"github.com/berth-sched/berth/engine/internal/rule"
	"github.com/berth-sched/berth/engine/internal/rules/volumelimits"
)

// Explain implements rule.Explainer.
func (r *Rule) Explain(c *rule.Cycle, node *cluster.Node) []rule.Finding {
	if missing := volumelimits.ExplainMissingClaim(c); missing != nil {
		return missing
	}
	return r.slots(c).Explain(c, node, r.disks(c), func(text string, limit int32) rule.Change {
		return rule.Update(text, node.Node, func(n *corev1.Node) {
			if n.Status.Allocatable == nil {
				n.Status.Allocatable = corev1.ResourceList{}
			}
			n.Status.Allocatable[r.allocatable] = *resource.NewQuantity(int64(limit), resource.DecimalSI)
		})
	})
}
