package devices

import (
	"cmp"
	"fmt"
	"slices"

	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

// Outcome is the allocator's answer for one node.
type Outcome struct {
	Fits bool
	// InvalidPool says of a node that does not fit that it has an invalid pool.
	InvalidPool bool
	// Failure is what would end kube-scheduler's cycle with an error.
	Failure error
	// Score is higher the earlier the subrequests that were taken.
	Score int64

	picks []pick
}

// pick gives one device to one alternative.
type pick struct {
	alternative *Alternative
	// position is an index into a list of candidates.
	position int
	device   *Device
	share    bool
	consumes map[resourcev1.QualifiedName]resource.Quantity
}

// Solve allocates the demand on one node. It fails only for lack of budget.
func (d *Demand) Solve(supply Supply, budget *Budget) (Outcome, error) {
	pools, faults := supply.gather(d.features.PartitionableDevices)
	if d.wantsAll != nil && len(faults) > 0 {
		return Outcome{Failure: fmt.Errorf("request %s asks for all devices, but %s", d.wantsAll.Name, faults[0])}, nil
	}
	var candidates []candidate
	var err error
	if len(d.alternatives) > 0 {
		candidates, err = d.candidates(supply, pools, budget)
	}
	if err != nil {
		return Outcome{}, err
	}
	outcome, err := d.choose(candidates, budget)
	if !outcome.Fits {
		outcome.InvalidPool = slices.ContainsFunc(faults, func(f Fault) bool { return !f.Incomplete })
	}
	for i, p := range outcome.picks {
		if i == 0 || p.alternative != outcome.picks[i-1].alternative {
			outcome.Score += p.alternative.score
		}
	}
	return outcome, err
}

// choose solves each part of the candidates by itself. The allocator takes the first fit of a
// depth-first search, so its answer for the whole is the earliest of its answers for the parts.
func (d *Demand) choose(candidates []candidate, budget *Budget) (best Outcome, err error) {
	all := make([]int, len(candidates))
	for i := range all {
		all[i] = i
	}
	if !d.regular || slices.ContainsFunc(candidates, func(c candidate) bool { return c.failure != nil }) {
		return d.search(problem{candidates, all}, budget)
	}
	for _, part := range d.split(candidates, all) {
		p := problem{candidates, part}
		if !d.enough(p) || best.Fits && len(d.alternatives) == 1 && best.picks[0].position < part[0] {
			continue
		}
		outcome, err := d.search(p, budget)
		if err != nil || outcome.Failure != nil {
			return outcome, err
		}
		if outcome.Fits && (!best.Fits || slices.CompareFunc(outcome.picks, best.picks, comparePicks) < 0) {
			best = outcome
		}
	}
	return best, nil
}

func comparePicks(a, b pick) int {
	return cmp.Or(cmp.Compare(a.alternative.index, b.alternative.index), cmp.Compare(a.position, b.position))
}

// split returns parts of the candidates such that any allocation lies within one. Few nodes are alike
// in the state of all their partitioned GPUs, but one GPU has few states.
func (d *Demand) split(candidates []candidate, all []int) [][]int {
	if len(d.alternatives) == 0 {
		return [][]int{all}
	}
	if len(d.Requests) == 1 && !slices.ContainsFunc(d.alternatives, func(a *Alternative) bool { return a.Count != 1 }) {
		return slices.Collect(slices.Chunk(all, 1))
	}
	for i := range d.constraints {
		constraint := &d.constraints[i]
		exempt := func(a *Alternative) bool { return !constraint.covers(a) }
		if constraint.MatchAttribute == nil || slices.ContainsFunc(d.alternatives, exempt) {
			continue
		}
		values, count := problem{candidates, all}.valuesOf(constraint)
		parts := make([][]int, count)
		for position, value := range values {
			if value != noValue {
				parts[value] = append(parts[value], position)
			}
		}
		return parts
	}
	return [][]int{all}
}

// enough counts devices. If it says no, a search would too, after trying every combination.
func (d *Demand) enough(p problem) bool {
	var needed int64
	for _, request := range d.Requests {
		fewest := int64(-1)
		for _, a := range request.Alternatives {
			if p.eligibleFor(a) >= a.Count && (fewest < 0 || a.Count < fewest) {
				fewest = a.Count
			}
		}
		if fewest < 0 {
			return false
		}
		needed += fewest
	}
	return needed <= int64(len(p.members)) || slices.ContainsFunc(d.alternatives, (*Alternative).isAdmin) ||
		slices.ContainsFunc(p.members, func(position int) bool { return p.candidates[position].shared })
}
