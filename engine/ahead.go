package engine

import (
	"context"
	"fmt"
	"iter"
	"slices"

	"github.com/berth-sched/berth/engine/internal/cluster"
)

// To answer for a pod ahead of its turn, the engine supposes that the answers
// before it have been assumed. They usually are, moments later, so suppositions
// stay in the cluster until they are confirmed or could be noticed. Events pass
// over them as over any assumption. Any other call that does not build on them
// takes them back first.

// Answer is a pod with its placement.
type Answer struct {
	Pod *cluster.PendingPod
	ScheduleResult
}

// ChangesNothing reports whether a is a refusal that no change of nomination can follow.
func (a Answer) ChangesNothing() bool {
	return a.Node == "" && !a.Evictable && a.Pod.NominatedNode == ""
}

func (a Answer) places(pod *cluster.PendingPod, node string, volumes []cluster.ClaimPlan) bool {
	return a.Pod == pod && a.Node == node && slices.Equal(a.Volumes, volumes)
}

// ErrCannotLookAhead says that what follows an earlier answer cannot be known.
var ErrCannotLookAhead = fmt.Errorf("what follows an earlier answer is %w", ErrNotModelled)

// PlaceInTurn answers Place for each query as if every earlier answer, from
// given on, had been assumed. No other call can tell that it ran. It stops early
// where it cannot know what follows, as after a refusal that may lead to preemption,
// and fails only if it has no answer at all. Other calls wait until queries ends.
func (e *Engine) PlaceInTurn(ctx context.Context, given []Answer, queries iter.Seq[Query]) (answers []Answer, err error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	standing := 0
	for standing < min(len(given), len(e.supposed)) && e.supposed[standing].places(given[standing].Pod, given[standing].Node, given[standing].Volumes) {
		standing++
	}
	e.retract(standing)
	for _, earlier := range given[standing:] {
		if !e.suppose(earlier) {
			return nil, ErrCannotLookAhead
		}
	}

	for q := range queries {
		if len(answers) > 0 && !e.suppose(answers[len(answers)-1]) {
			break
		}
		placement, err := decideLocked(ctx, e, q, (*cycle).place)
		if err != nil && len(answers) == 0 {
			return nil, err
		}
		if err != nil {
			break
		}
		answers = append(answers, Answer{q.Pod, placement})
	}
	return answers, nil
}

func (e *Engine) suppose(a Answer) bool {
	if a.Node == "" {
		return a.ChangesNothing()
	}
	if !e.cluster.Suppose(a.Pod, a.Node, a.Volumes) {
		return false
	}
	e.supposed = append(e.supposed, a)
	return true
}

// confirm turns the oldest supposition into owner's assumption, if that is what it supposed.
func (e *Engine) confirm(owner cluster.Owner, pod *cluster.PendingPod, node string, volumes []cluster.ClaimPlan) bool {
	if len(e.supposed) == 0 || !e.supposed[0].places(pod, node, volumes) {
		return false
	}
	e.cluster.Confirm(owner, pod.UID)
	e.supposed = e.supposed[1:]
	return true
}

// retract takes back all suppositions but the first few.
func (e *Engine) retract(keep int) {
	withdrawn := e.supposed[keep:]
	e.supposed = e.supposed[:keep]
	for _, a := range withdrawn {
		e.cluster.Forget(a.Pod.UID)
	}
}

// read runs use on the cluster as it really is. A reader that finds suppositions
// keeps the lock to itself, or a busy scheduler could bring them back for ever.
func (e *Engine) read(use func(*cluster.Cluster)) {
	if e.mu.RLock(); len(e.supposed) == 0 {
		defer e.mu.RUnlock()
	} else {
		e.mu.RUnlock()
		e.mu.Lock()
		defer e.mu.Unlock()
		e.retract(0)
	}
	use(e.cluster)
}

// revise is write for a change that must not meet suppositions.
func (e *Engine) revise(change func(*cluster.Cluster)) {
	e.write(func(c *cluster.Cluster) {
		e.retract(0)
		change(c)
	})
}
