package preemption

import (
	"slices"

	"github.com/berth-sched/berth/engine/internal/cluster"
	"github.com/berth-sched/berth/engine/internal/object"
	"github.com/berth-sched/berth/engine/internal/rule"
	"github.com/berth-sched/berth/engine/internal/rules/resources"
)

// floorOf is the cost of the cheapest single victim among pods, which has the most important first.
func floorOf(nodeName string, pods []Victim) cost {
	cheapest := pods[len(pods)-1]
	for _, pod := range pods {
		if pod.Violates == nil {
			cheapest = pod
		}
	}
	return costOf(nodeName, []Victim{cheapest})
}

// floorOfSeveral is the least that two or more victims can cost.
func (p *potentialVictims) floorOfSeveral() cost {
	floor := p.floor
	floor.prioritySum += weight(p.pods[len(p.pods)-1])
	floor.victims = 2
	floor.startTime = notStarted
	return floor
}

// estimate is what resources alone say about preempting on one node.
type estimate struct {
	// bound is the least that it can cost, whatever other filters and nominees demand.
	bound cost
	// exact is what it costs if they demand nothing.
	exact cost
	// shortages is set instead if no eviction frees enough, and holds the reasons of NodeResourcesFit.
	shortages []string
}

// estimator makes estimates for one set of requests.
type estimator struct {
	probe   resources.RoomProbe
	victims []Victim
	pods    []*object.Pod
	// shortages are the last node's, which the next will often share.
	shortages []string
}

// estimate finds the exact cost by selecting victims, and derives the bound from them.
//
// Further demands can change the victims in any way, and even make them fewer. But
// the victims still free enough resources, so there is a least number of them and of
// violations. And up to the first victim the same pods are put back in the same order,
// so the first victim is the one that resources call for, or one that was tried before it.
func (e *estimator) estimate(node *cluster.Node, potential *potentialVictims) estimate {
	victims, status := potential.selectVictims(e.victims[:0], e.probe, node)
	e.victims = victims
	if !status.Fits() {
		if !slices.Equal(e.shortages, status.Reasons) {
			e.shortages = slices.Clone(status.Reasons)
		}
		return estimate{shortages: e.shortages}
	}
	if len(victims) == 0 {
		return estimate{bound: potential.floor, exact: potential.floor}
	}

	pods := potential.pods
	bound := costOf(node.Name, victims[:1])
	bound.victims = e.fewestOf(node, pods, func(Victim) bool { return true })
	for _, pod := range pods[len(pods)-max(bound.victims-1, 0):] {
		bound.prioritySum += weight(pod)
	}
	if bound.violations > 0 {
		bound.violations = int32(e.fewestOf(node, pods, func(v Victim) bool { return v.Violates != nil }))
	}
	return estimate{bound: bound, exact: costOf(node.Name, victims)}
}

// nomineesNeedSeveral reports whether node has nominees, beside which no single victim frees enough.
func (e *estimator) nomineesNeedSeveral(c *rule.Cycle, node *cluster.Node, potential *potentialVictims) bool {
	if len(c.NomineesOf(node)) == 0 {
		return false
	}
	c.ResetWithNominees(e.probe, node)
	e.pods = e.pods[:0]
	for _, pod := range potential.pods {
		e.pods = append(e.pods, pod.Pod)
	}
	return e.probe.FewestToRemove(e.pods) > 1
}

// fewestOf says how many of the counted pods must go, at the least, if all the others do.
func (e *estimator) fewestOf(node *cluster.Node, pods []Victim, counted func(Victim) bool) int {
	e.probe.Reset(node)
	e.pods = e.pods[:0]
	for _, pod := range pods {
		if counted(pod) {
			e.pods = append(e.pods, pod.Pod)
		} else {
			e.probe.Update(pod.Pod, -1)
		}
	}
	return e.probe.FewestToRemove(e.pods)
}
