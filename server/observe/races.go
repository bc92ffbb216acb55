package observe

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/berth-sched/berth/engine"
	"github.com/berth-sched/berth/internal/kinds"
)

// race looks for a state that the scheduler could have seen, and in which its decision was right.
// Events that have nothing to do with the decision excuse nothing, however many there are.
type race struct {
	*replay
	subject event
	// barred says that the objection is from one of Berth's own rules.
	barred bool
	// undo holds what the search has replaced in the engine, in was.
	undo []event
}

// raced reports whether the events around e's decision explain the objection to it.
func (r *replay) raced(ctx context.Context, e event, objection engine.Review) bool {
	s := &race{replay: r, subject: e, barred: objection.Barred}
	defer s.rollBack(0)
	return s.behind(ctx) || s.ahead(ctx) || s.behind(ctx)
}

// ahead applies the later events that the scheduler may have known of already: those of other
// watches, and what it did itself to pending pods. The engine is left with all of them.
func (s *race) ahead(ctx context.Context) bool {
	end := s.subject.at.Add(s.options.Delay)
	for _, e := range s.future {
		if e.at.After(end) {
			break
		}
		if !s.followsDecision(e) && s.try(ctx, e, e.now) {
			return true
		}
	}
	return false
}

// followsDecision reports whether a later event surely happened after the decision. One watch has
// one order, so no scheduler saw a pod leave before a binding that precedes that.
func (s *race) followsDecision(e event) bool {
	if d := s.subject.decision; d.byClaim {
		return e.kind == kinds.PersistentVolumeClaim && slices.Contains(claimsOf(d.query.Pod.Record()), e.key)
	}
	return e.kind == kinds.Pod && !isPending(s.engine.Store().Lookup(e.kind, e.key))
}

// behind takes back the earlier events that the scheduler may have missed, the newest first. Watches
// lag by different amounts, so it tries that for all kinds, for pods alone, and for all but pods.
func (s *race) behind(ctx context.Context) bool {
	return s.takeBack(ctx, func(kinds.Kind) bool { return true }) ||
		s.takeBack(ctx, func(kind kinds.Kind) bool { return kind == kinds.Pod }) ||
		s.takeBack(ctx, func(kind kinds.Kind) bool { return kind != kinds.Pod })
}

func (s *race) takeBack(ctx context.Context, lags func(kinds.Kind) bool) bool {
	defer s.rollBack(len(s.undo))
	start := s.subject.decision.notBefore.Add(-s.options.Delay)
	// A scheduler never misses its own placements, nor what led up to them.
	placed := sets.New[kinds.Key]()
	for _, e := range s.undo {
		if placedByScheduler(e) {
			placed.Insert(e.key)
		}
	}
	for _, e := range slices.Backward(s.past) {
		if e.at.Before(start) {
			break
		}
		if placedByScheduler(e) {
			placed.Insert(e.key)
		}
		known := e.kind == kinds.Pod && placed.Has(e.key)
		if lags(e.kind) && !known && s.try(ctx, e, e.was) {
			return true
		}
	}
	return false
}

func placedByScheduler(e event) bool {
	return e.decision != nil && e.decision.node != "" && e.decision.query.Profile != nil
}

// try makes record the state of e's object, and reports whether that ends the objection.
func (s *race) try(ctx context.Context, e event, record engine.Record) bool {
	if e.kind == kinds.Pod && e.key == s.subject.key {
		return false
	}
	e.was = s.swap(e, record)
	s.undo = append(s.undo, e)
	review, err := s.opinionOf(ctx, s.subject.decision)
	return err != nil || review.Objection == "" || review.Barred && !s.barred
}

func (s *race) rollBack(keep int) {
	for _, e := range slices.Backward(s.undo[keep:]) {
		s.swap(e, e.was)
	}
	s.undo = s.undo[:keep]
}
