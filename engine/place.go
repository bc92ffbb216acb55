package engine

import (
	"context"

	"github.com/berth-sched/berth/engine/internal/cluster"
	"github.com/berth-sched/berth/engine/internal/rule"
)

// ScheduleResult is the outcome of a scheduling cycle: a node, or why there is none.
type ScheduleResult struct {
	Node string
	// Volumes says what must happen to the pod's unbound claims on Node.
	Volumes []ClaimPlan
	// Devices has an entry for each of the pod's ResourceClaims that must be allocated on Node.
	Devices []DeviceAllocation
	// Feasible counts the nodes that could take the pod.
	Feasible int

	// Rejections count their nodes, and do not list them.
	Rejections []Rejection
	Summary    string
	// Preemption says whose eviction would make room for the pod.
	Preemption Preemption
}

// Place picks the pod's nominated node if it is feasible, and else the best one.
func (e *Engine) Place(ctx context.Context, q Query) (ScheduleResult, error) {
	return decide(ctx, e, q, (*cycle).place)
}

func (c *cycle) place() ScheduleResult {
	if c.Feasible.Empty() {
		return c.noNode()
	}
	node := c.bestNode()
	result := ScheduleResult{Node: node.Name, Feasible: c.Feasible.Len()}
	for _, filter := range c.profile.Filters {
		if planner, ok := filter.(rule.VolumePlanner); ok {
			result.Volumes = append(result.Volumes, planner.Plan(&c.Cycle, node)...)
		}
		if allocator, ok := filter.(rule.DeviceAllocator); ok {
			result.Devices = append(result.Devices, allocator.Allocate(&c.Cycle, node)...)
		}
	}
	return result
}

// bestNode is for a cycle with a feasible node.
func (c *cycle) bestNode() *cluster.Node {
	if nominated := c.Cluster.NodeNamed(c.Pod.NominatedNode); nominated != nil && c.Feasible.Has(nominated.ID) {
		return nominated
	}
	return c.Cluster.Node(c.score().best(c.Feasible, 1)[0].id)
}

// noNode is the result when no node is feasible.
func (c *cycle) noNode() ScheduleResult {
	result := ScheduleResult{Summary: c.summary(), Preemption: c.preempt()}
	result.Rejections = c.rejections(c.statuses.Rejections, false)
	return result
}

func (c *cycle) barred() []Rejection {
	statuses := c.NewStatuses(c.asked)
	c.RunFilters(c.profile.OwnFilters, &statuses)
	return c.rejections(statuses.Rejections, true)
}
