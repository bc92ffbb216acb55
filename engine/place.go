package engine

import (
	"context"

	"github.com/berth-sched/berth/engine/internal/cluster"
	"github.com/berth-sched/berth/engine/internal/rule"
	"github.com/berth-sched/berth/engine/internal/rules/volumebinding"
)

// ScheduleResult is the outcome of a scheduling cycle: a node, or why there is none.
type ScheduleResult struct {
	Node string
	// Volumes says what must happen to the pod's unbound claims on Node.
	Volumes []cluster.ClaimPlan

	// Rejections list their nodes only if Evictable.
	Rejections []Rejection
	Summary    string
	// Evictable says that a node refused as Unschedulable holds a pod of lower priority.
	Evictable bool
	// Barred is set if Evictable; see Scheduler.Barred.
	Barred []Rejection
}

// Place picks the pod's nominated node if it is feasible, and else the best one.
func (e *Engine) Place(ctx context.Context, q Query) (ScheduleResult, error) {
	return decide(ctx, e, q, (*cycle).place)
}

func (c *cycle) place() ScheduleResult {
	if c.Feasible.Empty() {
		return c.refuse()
	}
	node := c.Cluster.NodeNamed(c.Pod.NominatedNode)
	if node == nil || !c.Feasible.Has(node.ID) {
		node = c.Cluster.Node(c.score().best(c.Feasible, 1)[0].id)
	}
	placement := ScheduleResult{Node: node.Name}
	if binding, ok := c.profile.rules["VolumeBinding"].(volumebinding.Rule); ok {
		placement.Volumes = binding.Plan(&c.Cycle, node)
	}
	return placement
}

func (c *cycle) refuse() ScheduleResult {
	placement := ScheduleResult{Summary: c.summary()}
	for _, r := range c.statuses.Rejections {
		if r.Code == rule.Unschedulable && c.Cluster.HasPodBelow(r.Nodes, c.Pod.Priority) {
			placement.Evictable, placement.Barred = true, c.barred()
			break
		}
	}
	placement.Rejections = c.rejections(c.statuses.Rejections, placement.Evictable)
	return placement
}

func (c *cycle) barred() []Rejection {
	v := c.NewStatuses(c.asked)
	c.RunFilters(c.profile.ownFilters, &v)
	return c.rejections(v.Rejections, true)
}
