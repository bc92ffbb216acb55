package preemption

import (
	"cmp"
	"math"
	"slices"

	"github.com/berth-sched/berth/engine/internal/cluster"
	"github.com/berth-sched/berth/engine/internal/object"
	"github.com/berth-sched/berth/engine/internal/rule"
)

// notStarted is the start time of a pod without one. kube-scheduler takes the present moment.
const notStarted = math.MaxInt64

// Victim is a pod that preemption may evict.
type Victim struct {
	*object.Pod
	// Violates is the budget that the eviction counts as breaking, or nil.
	Violates *cluster.Budget

	startTime int64
}

// byImportance puts higher priorities first, then earlier starts. Names settle what kube-scheduler leaves to chance.
func byImportance(a, b Victim) int {
	order := cmp.Or(cmp.Compare(b.Priority, a.Priority), cmp.Compare(a.startTime, b.startTime))
	if order != 0 {
		return order
	}
	return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
}

// potentialVictims are one node's pods below some priority. They are immutable.
type potentialVictims struct {
	// pods has the most important first, and is not empty.
	pods []Victim
	// floor is the least that preempting there can cost, whatever the pod needs.
	floor cost
}

// findPotentialVictims returns nil if node has no pod below priority.
func findPotentialVictims(c *cluster.Cluster, node *cluster.Node, priority int32) *potentialVictims {
	var pods []Victim
	for i, pod := range node.Pods {
		if pod.Priority >= priority {
			continue
		}
		startTime, started := c.StartTime(pod)
		if !started {
			startTime = notStarted
		}
		pods = append(slices.Grow(pods, len(node.Pods)-i), Victim{Pod: pod, startTime: startTime})
	}
	if len(pods) == 0 {
		return nil
	}
	slices.SortFunc(pods, byImportance)
	chargeBudgets(c, pods)
	return &potentialVictims{pods, floorOf(node.Name, pods)}
}

// chargeBudgets sets Violates. As in kube-scheduler, every potential victim draws on its budgets,
// whether or not it is evicted in the end, and stops at the first that has run out.
func chargeBudgets(c *cluster.Cluster, pods []Victim) {
	charged := map[*cluster.Budget]int32{}
	budgets := make([]*cluster.Budget, 0, 4)
	for i := range pods {
		budgets = c.AppendBudgetsOf(budgets[:0], pods[i].Pod)
		for _, budget := range budgets {
			charged[budget]++
			if charged[budget] > budget.Allowed {
				pods[i].Violates = budget
				break
			}
		}
	}
}

// selectVictims takes all potential victims off node, and puts back each that leaves room for the
// pod: first those that would violate a budget, then the others. It appends the rest to victims in
// the order tried. The status is that of the node without any of them.
func (p *potentialVictims) selectVictims(
	victims []Victim, probe rule.Probe, node *cluster.Node,
) ([]Victim, rule.Status) {
	probe.Reset(node)
	for _, pod := range p.pods {
		probe.Update(pod.Pod, -1)
	}
	if status := probe.Status(); !status.Fits() {
		return victims, status
	}
	for _, violating := range []bool{true, false} {
		for _, pod := range p.pods {
			if violating != (pod.Violates != nil) {
				continue
			}
			probe.Update(pod.Pod, 1)
			if !probe.Status().Fits() {
				probe.Update(pod.Pod, -1)
				victims = append(victims, pod)
			}
		}
	}
	return victims, rule.Status{}
}
