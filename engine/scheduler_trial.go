package engine

import (
	"context"
	"slices"

	"github.com/berth-sched/berth/engine/internal/cluster"
)

// kube-scheduler places a pod group in trials. It asks about each member in turn and
// reserves a node for it, then rolls all of them back, and assumes them again if the
// trial is the one that it keeps. A group that fails is tried again after its backoff,
// whatever happens in the cluster, so its members are never woken.

// PlaceMember answers for a member of a pod group within the query's nodes, with the
// members before it counted as Try reported them. It looks for no victims.
func (s *Scheduler) PlaceMember(ctx context.Context, q Query) (ScheduleResult, error) {
	q.skipsMissingNodes = true // The scheduler may not have seen a deletion yet.
	s.Retract()
	return decide(ctx, s.engine, q, (*cycle).placeMember)
}

func (c *cycle) placeMember() ScheduleResult {
	if c.Feasible.Empty() {
		return ScheduleResult{Summary: c.summary(), Rejections: c.rejections(c.statuses.Rejections, false)}
	}
	return c.place()
}

// Try is Assume for a member in a trial. Forget rolls it back, and wakes no pod
// unless another scheduler has been told meanwhile that one does not fit.
func (s *Scheduler) Try(pod *PendingPod, node string, volumes []ClaimPlan, devices ...DeviceAllocation) {
	s.report(func(c *cluster.Cluster) {
		if len(s.trial) == 0 {
			s.trialSeen.Store(false)
		}
		s.trial[pod.UID] = pod
		unobserved(c, func() { c.AssumeMember(s.owner, pod, node, volumes, devices...) })
	})
}

func (s *Scheduler) rollBack(c *cluster.Cluster, pod *PendingPod) {
	delete(s.trial, pod.UID)
	switch {
	case !c.AssumedBy(s.owner, pod.UID): // the watch has shown it bound or gone
	case s.trialSeen.Load():
		s.ignoresChanges = true
		c.RollBack(pod.Pod)
		s.ignoresChanges = false
	default:
		unobserved(c, func() { c.RollBack(pod.Pod) })
	}
}

// park remembers a pod's rejections, which may rest on another scheduler's trial. The caller holds the engine's lock.
func (s *Scheduler) park(c *cluster.Cluster, q Query, result ScheduleResult) {
	s.parked.add(c, q, result)
	for _, other := range s.engine.schedulers {
		if other != s && len(result.Rejections) > 0 {
			other.trialSeen.Store(true)
		}
	}
}

// inTrial reports whether any scheduler's trial holds room. The caller holds the lock.
func (e *Engine) inTrial() bool {
	return slices.ContainsFunc(e.schedulers, func(s *Scheduler) bool { return len(s.trial) > 0 })
}

// unobserved makes a change that no scheduler hears of.
func unobserved(c *cluster.Cluster, change func()) {
	observer := c.Observer
	c.Observer = nil
	defer func() { c.Observer = observer }()
	change()
}
