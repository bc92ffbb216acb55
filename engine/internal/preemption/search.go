// Package preemption finds the node and the victims that kube-scheduler's
// DefaultPreemption would choose if it tried every node.
//
// It rarely has to try more than a few. The search runs the filters on nodes in the order of
// a lower bound on their cost, until none that is left can beat the best. Views keep two such
// orders: by the floor, which holds for every pod of one priority, and by a closer bound
// for one set of requests. The second is made only if the first does not settle the search.
package preemption

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/berth-sched/berth/engine/internal/cluster"
	"github.com/berth-sched/berth/engine/internal/nodeset"
	"github.com/berth-sched/berth/engine/internal/object"
	"github.com/berth-sched/berth/engine/internal/rule"
	"github.com/berth-sched/berth/engine/internal/rules/resources"
)

// kube-scheduler's reasons.
const (
	reasonNever       = "not eligible due to preemptionPolicy=Never."
	reasonTerminating = "not eligible due to a terminating pod on the nominated node."
	reasonNoVictims   = "No preemption victims found for incoming pod"
	reasonNotHelpful  = "Preemption is not helpful for scheduling"
)

// The floors are given up for closer bounds after this many tries, or this many after the first candidate.
const (
	maxTriesByFloor    = 64
	maxTriesAboveFloor = 8
)

// Result is a node with its victims or, if Node is nil, why there is none.
type Result struct {
	Node *cluster.Node
	// Victims has the most important first.
	Victims []Victim
	// Reasons counts nodes by why no eviction helps there.
	Reasons map[string]int
}

// Ineligible says why the pod may not preempt, or "" if it may.
func Ineligible(c *rule.Cycle, statuses *rule.NodeStatuses) string {
	if ptr.Deref(c.Pod.Object.Spec.PreemptionPolicy, "") == corev1.PreemptNever {
		return reasonNever
	}
	nominated := c.Cluster.NodeNamed(c.Pod.NominatedNode)
	if nominated == nil || statuses.Of(nominated.ID).Code != rule.Unschedulable {
		return ""
	}
	isEarlierVictim := func(pod *object.Pod) bool { return pod.Preempted && pod.Priority < c.Pod.Priority }
	if slices.ContainsFunc(nominated.Pods, isEarlierVictim) {
		return reasonTerminating
	}
	return ""
}

// Search looks for victims on the nodes that filters rejected in statuses. The result
// means nothing if the cycle is cancelled.
func Search(c *rule.Cycle, filters []rule.Filter, statuses *rule.NodeStatuses) Result {
	s := search{cycle: c, untried: c.Set(), reasons: map[string]int{}}
	for _, rejection := range statuses.Rejections {
		if rejection.Code == rule.Unschedulable {
			s.untried.Union(rejection.Nodes)
		} else {
			s.count(reasonNotHelpful, rejection.Nodes.Len())
		}
	}
	if !c.Cluster.HasPodBelow(s.untried, c.Pod.Priority) {
		s.count(reasonNoVictims, s.untried.Len())
		return Result{Reasons: s.reasons}
	}

	s.dryRun = c.NewDryRun(filters, s.untried)
	s.promising = s.dryRun.Promising()
	s.potential = victimsFor(c)
	if c.Cancelled() {
		return Result{}
	}
	probed := s.dryRun.Probed()
	if at := slices.IndexFunc(probed, isFit); at >= 0 {
		s.requests = probed[at].(*resources.Fit).Checked(c.Pod)
	}
	if !s.tryByFloor() {
		s.tryByBound()
	}
	if s.best.Node != nil {
		slices.SortFunc(s.best.Victims, byImportance)
		return s.best
	}
	// The message counts every node's reasons.
	s.countShortages(statuses)
	for id := range c.Copy(s.untried).All() {
		if c.Cancelled() {
			break
		}
		s.try(id)
	}
	return Result{Reasons: s.reasons}
}

type search struct {
	cycle     *rule.Cycle
	dryRun    *rule.DryRun
	potential *victimView
	// ranking is nil unless the search needed it.
	ranking   *ranking
	promising nodeset.Set
	untried   nodeset.Set
	victims   []Victim
	// requests are those that NodeResourcesFit checks.
	requests object.Amounts

	best     Result
	bestCost cost
	reasons  map[string]int
}

// tryByFloor reports whether it has finished the search, as it soon does if one victim is enough.
//
// Earlier preemptors are nominated to the nodes with the lowest floors, and count on the cheapest
// victims there. Those nodes come last, when most can be ruled out without a try.
func (s *search) tryByFloor() bool {
	e := estimator{probe: resources.NewRoomProbe(s.cycle, s.requests)}
	var crowded []nodeset.ID
	left := maxTriesByFloor
	for _, id := range s.potential.order {
		if !s.promising.Has(id) {
			continue
		}
		if !s.beatsBest(&s.potential.byNode[id].floor) || s.cycle.Cancelled() {
			break
		}
		if e.nomineesNeedSeveral(s.cycle, s.cycle.Cluster.Node(id), s.potential.byNode[id]) {
			crowded = append(crowded, id)
			continue
		}
		if left == 0 {
			return false
		}
		s.try(id)
		left--
		if s.best.Node != nil {
			left = min(left, maxTriesAboveFloor)
		}
	}
	for _, id := range crowded {
		floor := s.potential.byNode[id].floorOfSeveral()
		if s.beatsBest(&floor) && !s.cycle.Cancelled() {
			s.try(id)
		}
	}
	return true
}

func (s *search) tryByBound() {
	s.ranking = rankingFor(s.cycle, s.potential, s.requests)
	if s.cycle.Cancelled() {
		return
	}
	probed := s.dryRun.Probed()
	resourcesDecide := len(probed) == 1 && isFit(probed[0])
	for _, id := range s.ranking.order {
		if !s.promising.Has(id) || !s.untried.Has(id) {
			continue
		}
		estimate := &s.ranking.estimates[id]
		if !s.beatsBest(&estimate.bound) || s.cycle.Cancelled() {
			return
		}
		if s.beatsBest(&estimate.exact) || !resourcesDecide || s.hasNominees(id) {
			s.try(id)
		}
	}
}

// countShortages takes from the ranking the reasons of the nodes that lack resources even without their
// potential victims. Those are the first reasons, unless removing pods can sway an earlier filter.
func (s *search) countShortages(statuses *rule.NodeStatuses) {
	probed := s.dryRun.Probed()
	if s.ranking == nil || len(probed) == 0 || !isFit(probed[0]) || s.cycle.Cancelled() {
		return
	}
	for _, rejection := range statuses.Rejections {
		if rejection.Rule != probed[0].Name() {
			continue
		}
		for id := range s.cycle.Copy(rejection.Nodes).Intersect(s.untried).All() {
			shortages := s.ranking.estimates[id].shortages
			if shortages != nil && !s.hasNominees(id) {
				s.untried.Remove(id)
				s.countNode(shortages)
			}
		}
	}
}

func isFit(filter rule.Filter) bool {
	_, ok := filter.(*resources.Fit)
	return ok
}

func (s *search) hasNominees(id nodeset.ID) bool {
	return len(s.cycle.NomineesOf(s.cycle.Cluster.Node(id))) > 0
}

func (s *search) beatsBest(c *cost) bool { return s.best.Node == nil || c.less(&s.bestCost) }

// try selects the victims on one node, with all filters.
func (s *search) try(id nodeset.ID) {
	s.untried.Remove(id)
	potential := s.potential.byNode[id]
	if potential == nil {
		s.count(reasonNoVictims, 1)
		return
	}
	node := s.cycle.Cluster.Node(id)
	victims, status := potential.selectVictims(s.victims[:0], dryRunProbe{s.dryRun}, node)
	s.victims = victims
	s.countNode(status.Reasons)
	if len(victims) == 0 {
		return
	}
	if cost := costOf(node.Name, victims); s.beatsBest(&cost) {
		s.best = Result{Node: node, Victims: append(s.best.Victims[:0], victims...)}
		s.bestCost = cost
	}
}

func (s *search) count(reason string, nodes int) {
	if nodes > 0 {
		s.reasons[reason] += nodes
	}
}

func (s *search) countNode(reasons []string) {
	for _, reason := range reasons {
		s.reasons[reason]++
	}
}

// dryRunProbe is all filters as one probe.
type dryRunProbe struct{ *rule.DryRun }

func (p dryRunProbe) Update(pod *object.Pod, delta int32) {
	if delta > 0 {
		p.AddPod(pod)
	} else {
		p.RemovePod(pod)
	}
}

func (p dryRunProbe) Status() rule.Status {
	_, status := p.DryRun.Status()
	return status
}
