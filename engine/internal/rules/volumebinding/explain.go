package volumebinding

import (
	"slices"

	"github.com/berth-sched/berth/engine/internal/cluster"
	"github.com/berth-sched/berth/engine/internal/nodeset"
	"github.com/berth-sched/berth/engine/internal/rule"
	"github.com/berth-sched/berth/engine/internal/volumeplan"
)

// Explain implements rule.Explainer.
func (r Rule) Explain(c *rule.Cycle, node *cluster.Node) []rule.Finding {
	return slices.Concat(
		volumeplan.ExplainUnusable(c),
		volumeplan.ExplainBound(c, node, false),
		r.planner.ExplainUnbound(c, node, false),
	)
}

// Pins implements rule.Pinner.
func (Rule) Pins(c *rule.Cycle) []rule.Pin { return volumeplan.Pins(c, false) }

// Distance implements rule.DistanceRater.
func (Rule) Distance(c *rule.Cycle) func(nodeset.ID) float64 { return volumeplan.Distance(c) }
