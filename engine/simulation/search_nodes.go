package simulation

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"math"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"
)

// FewestNodes is the answer to Copies.Auto.
type FewestNodes struct {
	// Found is false if no number of nodes helps. The result then has the nodes that place as much as can be.
	Found bool
	// Models has one entry for each model with Auto.
	Models []ModelCount
	// Exhaustive says that every mix of fewer nodes was tried. Otherwise it is only known that no node can be left out.
	Exhaustive bool
	// Reason says what stops it, if nothing was found.
	Reason string
}

// ModelCount is how many copies of one model are added.
type ModelCount struct {
	Like  string
	Count int
	// Reason is set if nothing was found. It says why another copy is of no use to the first pod that lacks a node.
	Reason string
}

// These bound what a search spends on finding a better mix of models than its first.
const (
	exchangeBudget   = 500_000
	exhaustiveBudget = 50_000
)

// nodeSearch adds nodes until everything fits, and then takes away what it can.
type nodeSearch struct {
	*search
	// auto has the position of each of models in the request's AddNodes.
	auto   []int
	models []*model
	// room is how many nodes it may add.
	room  int
	tried map[string]mixTrial
	// lenient accepts a mix that fits in the usual order, whatever the others say.
	lenient bool
	// tolerated is how many pods a mix may lack, since no mix places them.
	tolerated int
}

type mixTrial struct {
	trial
	// spare has the models of which a copy stayed empty in the run that failed.
	spare sets.Set[*model]
}

func newNodeSearch(shared *search) (*nodeSearch, error) {
	s := &nodeSearch{search: shared, room: MaxAddedNodes - shared.request.copies(), tried: map[string]mixTrial{}}
	for i, copies := range s.request.AddNodes {
		m, err := s.base.modelOf(copies)
		if err != nil {
			return nil, err
		}
		if copies.Auto && !slices.Contains(s.models, m) {
			s.auto = append(s.auto, i)
			s.models = append(s.models, m)
		}
	}
	return s, nil
}

func findFewestNodes(ctx context.Context, shared *search) (*Result, error) {
	s, err := newNodeSearch(shared)
	if err != nil {
		return nil, err
	}
	best, t, err := s.findEnough(ctx)
	if err != nil {
		return nil, err
	}
	if t.result == nil {
		// Some pods can never fit. The others should still get no more nodes than they need.
		limited := best.total()+len(best) > s.room
		s.tolerated = t.lack
		best, err = s.improve(ctx, best)
		if err != nil {
			return nil, err
		}
		s.tolerated = 0
		t = s.tried[fmt.Sprint(best)]
		if limited {
			t.reason = fmt.Sprintf("a simulation adds at most %d nodes", MaxAddedNodes)
		}
	}
	if t.result == nil {
		return s.reportFailure(ctx, best, t.reason)
	}
	// If no mix fits in every order, the usual one decides, and the verdict says that it is not certain.
	s.lenient = t.lack > 0

	best, err = s.improve(ctx, best)
	if err != nil {
		return nil, err
	}
	best, exhaustive, err := s.tryAllSmaller(ctx, best)
	if err != nil {
		return nil, err
	}
	result, err := s.report(ctx, s.requestFor(best), s.tried[fmt.Sprint(best)].result)
	if err != nil {
		return nil, err
	}
	result.FewestNodes = &FewestNodes{Found: true, Models: s.countsOf(best), Exhaustive: exhaustive}
	return result, nil
}

func (s *nodeSearch) requestFor(counts mix) *Request {
	req := s.request
	req.AddNodes = slices.Clone(req.AddNodes)
	for i, count := range counts {
		req.AddNodes[s.auto[i]].Count = count
	}
	return &req
}

func (s *nodeSearch) countsOf(counts mix) (models []ModelCount) {
	for i, count := range counts {
		models = append(models, ModelCount{Like: s.models[i].Name, Count: count})
	}
	return models
}

// at tries a mix, once.
func (s *nodeSearch) at(ctx context.Context, counts mix) (t mixTrial, err error) {
	key := fmt.Sprint(counts)
	t, known := s.tried[key]
	if !known {
		err = s.try(ctx, s.requestFor(counts), func(usual *run) error {
			t.trial, err = usual.judgeTrial(ctx)
			t.spare = cmp.Or(usual.dissent, usual).spareModels()
			return err
		})
		s.tried[key] = t
	}
	if s.lenient && t.result != nil {
		t.lack = 0
	}
	t.lack = max(t.lack-s.tolerated, 0)
	return t, err
}

// spareModels are those of which a copy got no pod but daemons.
func (r *run) spareModels() sets.Set[*model] {
	used := sets.New[string]()
	for _, g := range r.groups {
		for _, p := range g.pods {
			if p.placed && !p.isDaemon() {
				used.Insert(p.node)
			}
		}
	}
	spare := sets.New[*model]()
	for _, node := range r.added {
		if !used.Has(node.Name) {
			spare.Insert(node.model)
		}
	}
	return spare
}

// isCloser reports whether t is a better attempt than other.
func (t mixTrial) isCloser(other mixTrial) bool {
	if (t.result == nil) != (other.result == nil) {
		return t.result != nil
	}
	return t.lack < other.lack
}

// findEnough returns a mix that fits, or else the closest. A model can also do harm: a DaemonSet may not fit on it,
// or it may bring a zone that holds back spreading. So if all together fail, each is left out in turn.
func (s *nodeSearch) findEnough(ctx context.Context) (best mix, closest mixTrial, err error) {
	unused := sets.New[int]()
	best, closest, err = s.grow(ctx, unused)
	improves := func(without sets.Set[int]) bool {
		if err != nil || closest.lack == 0 || s.spent > exchangeBudget {
			return false
		}
		counts, t, growErr := s.grow(ctx, without)
		err = growErr
		if !t.isCloser(closest) {
			return false
		}
		best = counts
		closest = t
		return true
	}
	for model := range s.models {
		if improves(unused.Clone().Insert(model)) {
			unused.Insert(model)
		}
	}
	// Two harmful models can hide each other.
	for model := range s.models {
		improves(s.allBut(model))
	}
	return best, closest, err
}

func (s *nodeSearch) allBut(model int) sets.Set[int] {
	others := sets.New[int]()
	for i := range s.models {
		others.Insert(i)
	}
	return others.Delete(model)
}

// grow adds copies of all models but the unused, and returns the closest mix on the way.
// Once a copy stays empty, more of its model are of no use.
func (s *nodeSearch) grow(ctx context.Context, unused sets.Set[int]) (best mix, closest mixTrial, err error) {
	counts := make(mix, len(s.models))
	last, err := s.at(ctx, counts)
	best = counts
	closest = last
	for step := 1; err == nil && last.lack > 0; {
		var growing []int
		for i, m := range s.models {
			if !unused.Has(i) && !last.spare.Has(m) {
				growing = append(growing, i)
			}
		}
		if len(growing) == 0 || counts.total()+len(growing) > s.room {
			break
		}
		step = min(step, (s.room-counts.total())/len(growing))
		for _, i := range growing {
			counts = counts.with(i, counts[i]+step)
		}
		before := last.lack
		last, err = s.at(ctx, counts)
		if last.isCloser(closest) {
			best = counts
			closest = last
		}
		if last.lack < before {
			step = min(stepsToEnd(last.lack, before-last.lack, step), max(last.lack, step))
		} else {
			step *= 4
		}
	}
	return best, closest, err
}

// improve takes away nodes, and exchanges some of one model for fewer of another, for as long as that works.
func (s *nodeSearch) improve(ctx context.Context, counts mix) (mix, error) {
	// Often one model is better than all others, which saves trimming them.
	alone, err := s.firstThatFits(ctx, eachAlone(counts), exchangeBudget)
	if err != nil {
		return nil, err
	}
	if alone != nil {
		counts = alone
	}
	for {
		trimmed, err := s.trim(ctx, counts)
		if err != nil {
			return nil, err
		}
		counts, err = s.firstThatFits(ctx, exchanges(trimmed), exchangeBudget)
		if counts == nil {
			return trimmed, err
		}
	}
}

// trim returns a mix from which no one node can be left out. Of equal models, the first is kept.
func (s *nodeSearch) trim(ctx context.Context, counts mix) (mix, error) {
	for before := -1; before != counts.total(); {
		before = counts.total()
		for model := len(counts) - 1; model >= 0; model-- {
			fewest, err := fewestThatWork(counts[model], func(count int) (int, error) {
				t, err := s.at(ctx, counts.with(model, count))
				return t.lack, err
			})
			if err != nil {
				return nil, err
			}
			counts = counts.with(model, fewest)
		}
	}
	return counts, nil
}

// firstThatFits returns nil if none does before the search has spent budget.
func (s *nodeSearch) firstThatFits(ctx context.Context, mixes iter.Seq[mix], budget int) (mix, error) {
	for counts := range mixes {
		if s.spent > budget {
			break
		}
		t, err := s.at(ctx, counts)
		if err != nil {
			return nil, err
		}
		if t.lack == 0 {
			return counts, nil
		}
	}
	return nil, nil
}

// tryAllSmaller returns the smallest mix of all, and true, if there are few enough to try.
func (s *nodeSearch) tryAllSmaller(ctx context.Context, best mix) (_ mix, exhaustive bool, err error) {
	result := s.tried[fmt.Sprint(best)].result
	affordable := max(exhaustiveBudget/(result.Placed+best.total()+trialCost), 1)
	var smaller []mix
	for total := range best.total() {
		for counts := range mixesOf(total, len(best)) {
			if len(smaller) == affordable {
				return best, false, nil
			}
			smaller = append(smaller, counts)
		}
	}
	smallest, err := s.firstThatFits(ctx, slices.Values(smaller), math.MaxInt)
	if smallest == nil {
		return best, true, err
	}
	return smallest, true, nil
}
