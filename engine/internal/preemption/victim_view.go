package preemption

import (
	"maps"
	"sync"
	"unsafe"

	"github.com/berth-sched/berth/engine/internal/cluster"
	"github.com/berth-sched/berth/engine/internal/nodeset"
	"github.com/berth-sched/berth/engine/internal/rule"
	"github.com/berth-sched/berth/engine/internal/selector"
	"github.com/berth-sched/berth/internal/kinds"
)

// victimView holds every node's potential victims for one priority.
type victimView struct {
	cluster  *cluster.Cluster
	priority int32

	loadSeen, startsSeen, budgetsSeen cluster.Revision

	// CatchUp only notes what changed. The work is left to refresh, which a caller's deadline can stop.
	mu sync.Mutex
	// budgets are those that the nodes outside stale reflect.
	budgets map[cluster.Key]*cluster.Budget
	stale   nodeset.Set
	// byNode is nil where there are none. A node gets a new entry whenever its pods or resources change.
	byNode []*potentialVictims
	// order lists the nodes that have any, the lowest floor first.
	order nodeOrder
}

type victimViewKey int32

// revision rises with every change that the views of this package depend on.
func revision(c *cluster.Cluster) cluster.Revision {
	return c.LoadChanges.Now() + c.StartChanges.Now() + c.BudgetRevision()
}

// victimsFor returns a view that must not be read if the cycle is cancelled.
func victimsFor(c *rule.Cycle) *victimView {
	state := c.Cluster
	view := cluster.Derive(state, victimViewKey(c.Pod.Priority), revision(state), func() *victimView {
		return &victimView{
			cluster:     state,
			priority:    c.Pod.Priority,
			budgets:     maps.Clone(state.Budgets()),
			budgetsSeen: state.BudgetRevision(),
			stale:       nodeset.New(state.Capacity()),
			byNode:      make([]*potentialVictims, state.Capacity()),
		}
	})
	view.refresh(c)
	return view
}

func (v *victimView) Bytes() int {
	const perNode, perBudget = 96, 64
	perPod := int(unsafe.Sizeof(Victim{}))
	return perNode*len(v.byNode) + perPod*v.cluster.Count(kinds.Pod) + perBudget*len(v.budgets)
}

func (v *victimView) CatchUp(cluster.Revision) {
	for id := range v.cluster.LoadChanges.Since(v.loadSeen) {
		v.stale.Add(id)
	}
	for id := range v.cluster.StartChanges.Since(v.startsSeen) {
		v.stale.Add(id)
	}
	v.loadSeen = v.cluster.LoadChanges.Now()
	v.startsSeen = v.cluster.StartChanges.Now()
}

func (v *victimView) refresh(c *rule.Cycle) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.refreshBudgets(c)
	changed, occupied := c.Set(), c.Set()
	for id := range v.stale.All() {
		if c.Cancelled() {
			break
		}
		v.byNode[id] = nil
		if node := v.cluster.Node(id); node != nil {
			v.byNode[id] = findPotentialVictims(v.cluster, node, v.priority)
		}
		changed.Add(id)
		occupied.Put(id, v.byNode[id] != nil)
	}
	v.stale.Subtract(changed)
	v.order.update(changed, occupied, func(id nodeset.ID) *cost { return &v.byNode[id].floor })
}

func (v *victimView) refreshBudgets(c *rule.Cycle) {
	if v.budgetsSeen == v.cluster.BudgetRevision() {
		return
	}
	current := v.cluster.Budgets()
	for _, budgets := range []map[cluster.Key]*cluster.Budget{v.budgets, current} {
		for key := range budgets {
			if c.Cancelled() {
				return
			}
			was, now := v.budgets[key], current[key]
			if was == now {
				continue
			}
			v.markWhereExceeded(was)
			v.markWhereExceeded(now)
			v.budgets[key] = now
			if now == nil {
				delete(v.budgets, key)
			}
		}
	}
	v.budgetsSeen = v.cluster.BudgetRevision()
}

// markWhereExceeded marks the nodes with more of a budget's pods than it allows. It has no effect on the others.
func (v *victimView) markWhereExceeded(budget *cluster.Budget) {
	if budget == nil {
		return
	}
	for id, count := range v.cluster.PodCounts(cluster.PodQuery{Selectors: []*selector.Pod{budget.Pods}}).All() {
		if count > budget.Allowed {
			v.stale.Add(id)
		}
	}
}
