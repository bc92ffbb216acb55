package engine

import (
	"iter"
	"slices"

	"github.com/berth-sched/berth/engine/internal/cluster"
	"github.com/berth-sched/berth/internal/kinds"
)

// Refused is a pod that fitted nowhere when it was last tried.
type Refused struct {
	Pod *cluster.PendingPod
	// RejectedBy names the rules that refused it. Empty means any of them.
	RejectedBy []string
}

// RefusedGroup names pods of the cluster that the same rules refused.
type RefusedGroup struct {
	Size int
	// Pods yields Size names, each with its position. It runs only if they matter.
	Pods       iter.Seq2[int, cluster.Key]
	RejectedBy []string
}

// Wake says whether an event is worth another try for one pod, and why.
type Wake struct {
	Requeue      bool
	Rule, Reason string
}

// ShouldRequeue judges one event for each of pods. was is nil for an add, now
// for a delete. If a pod fits after the event, the answer is yes.
func (e *Engine) ShouldRequeue(profile *Profile, was, now kinds.Object, pods []Refused) []Wake {
	h, wakes := newHints(profile, NewRecord(was), NewRecord(now)), make([]Wake, len(pods))
	e.inSteps(h, len(pods), func(i int) { wakes[i] = h.judge(pods[i].Pod, pods[i].RejectedBy) })
	return wakes
}

// ShouldRequeueGroups is ShouldRequeue for pods by name. It looks a pod up only
// if the answer depends on it, and then wakes one that it does not hold as pending.
func (e *Engine) ShouldRequeueGroups(profile *Profile, was, now kinds.Object, groups []RefusedGroup) [][]bool {
	h, wakes, settled := newHints(profile, NewRecord(was), NewRecord(now)), make([][]bool, len(groups)), make([]bool, len(groups))
	e.inSteps(h, len(groups), func(i int) {
		everyone, nobody := h.reach(groups[i].RejectedBy)
		wakes[i], settled[i] = slices.Repeat([]bool{everyone}, groups[i].Size), everyone || nobody
	})

	type member struct {
		key       cluster.Key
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
	e.inSteps(h, len(open), func(i int) {
		m := open[i]
		stored := h.cluster.Lookup(kinds.Pod, m.key).Pod()
		wakes[m.group][m.at] = stored == nil || stored.Pending() == nil || h.judge(stored.Pending(), groups[m.group].RejectedBy).Requeue
	})
	return wakes
}

// stepsPerLock keeps cycles and events from waiting behind thousands of pods. A
// hint is right on any state, so the pods need not all see the same one.
const stepsPerLock = 512

func (e *Engine) inSteps(h *hints, count int, step func(int)) {
	for first := 0; first < count; first += stepsPerLock {
		e.read(func(c *cluster.Cluster) {
			h.lookAt(c)
			for i := first; i < min(first+stepsPerLock, count); i++ {
				step(i)
			}
		})
	}
}
