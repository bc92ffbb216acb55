package engine

import (
	"context"
	"iter"
	"slices"

	"github.com/berth-sched/berth/engine/internal/cluster"
	"github.com/berth-sched/berth/internal/kinds"
)

// RejectedPod is a pod that fitted nowhere when it was last tried.
type RejectedPod struct {
	Pod *PendingPod
	// RejectedBy names the rules that rejected it. Empty means any of them.
	RejectedBy []string
}

// RejectedGroup names pods of the cluster that the same rules rejected.
type RejectedGroup struct {
	Size int
	// Pods yields Size names, each with its position. It runs only if they matter.
	Pods       iter.Seq2[int, Key]
	RejectedBy []string
}

// Wake says whether an event is worth another try for one pod, and why.
type Wake struct {
	Requeue      bool
	Rule, Reason string
}

// ShouldRequeue judges one event for each of pods. was is nil for an add, now
// for a delete. If a pod fits after the event, the answer is yes.
func (e *Engine) ShouldRequeue(ctx context.Context, profile *Profile, was, now Object, pods []RejectedPod) ([]Wake, error) {
	h := newHints(profile, NewRecord(was), NewRecord(now))
	wakes := make([]Wake, len(pods))
	err := e.inSteps(ctx, h, len(pods), func(i int) { wakes[i] = h.judge(pods[i].Pod, pods[i].RejectedBy) })
	if err != nil {
		return nil, err
	}
	return wakes, nil
}

// ShouldRequeueGroups is ShouldRequeue for pods by name. It looks a pod up only
// if the answer depends on it, and then wakes one that it does not hold as pending.
func (in Inspector) ShouldRequeueGroups(
	ctx context.Context, profile *Profile, was, now Object, groups []RejectedGroup,
) ([][]bool, error) {
	h := newHints(profile, NewRecord(was), NewRecord(now))
	wakes := make([][]bool, len(groups))
	settled := make([]bool, len(groups))
	err := in.engine.inSteps(ctx, h, len(groups), func(i int) {
		everyone, nobody := h.wakesAllOrNone(groups[i].RejectedBy)
		wakes[i] = slices.Repeat([]bool{everyone}, groups[i].Size)
		settled[i] = everyone || nobody
	})
	if err != nil {
		return nil, err
	}

	type member struct {
		key       Key
		group, at int
	}
	var open []member
	for i, group := range groups {
		if settled[i] && h.updated == nil {
			continue
		}
		if !settled[i] {
			open = slices.Grow(open, group.Size)
		}
		for at, key := range group.Pods {
			if !settled[i] || h.updates(key) {
				open = append(open, member{key, i, at})
			}
		}
	}
	err = in.engine.inSteps(ctx, h, len(open), func(i int) {
		m := open[i]
		stored := h.cluster.Lookup(kinds.Pod, m.key).Pod()
		unknown := stored == nil || stored.Pending() == nil
		wakes[m.group][m.at] = unknown || h.judge(stored.Pending(), groups[m.group].RejectedBy).Requeue
	})
	if err != nil {
		return nil, err
	}
	return wakes, nil
}

// stepsPerLock keeps cycles and events from waiting behind thousands of pods. A
// hint is right on any state, so the pods need not all see the same one.
const stepsPerLock = 512

// inSteps runs count steps, a few under each hold of the read lock, until ctx ends.
func (e *Engine) inSteps(ctx context.Context, h *hints, count int, step func(int)) error {
	for first := 0; first < count && ctx.Err() == nil; first += stepsPerLock {
		e.read(func(c *cluster.Cluster) {
			h.reset(c)
			for i := first; i < min(first+stepsPerLock, count) && ctx.Err() == nil; i++ {
				step(i)
			}
		})
	}
	return ctx.Err()
}
