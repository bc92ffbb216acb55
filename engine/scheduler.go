package engine

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/types"

	"github.com/berth-sched/berth/engine/internal/cluster"
)

var lastOwner atomic.Uint64

// Scheduler holds what one kube-scheduler has decided and no watch has shown yet,
// and wakes the pods that it was told fit nowhere. It is safe for concurrent use.
type Scheduler struct {
	engine *Engine
	owner  cluster.Owner
	parked *parkedPods

	// mu keeps the scheduler's calls in order. It is taken before the engine's lock.
	mu     sync.Mutex
	closed bool
	batch  batch
	// ignoresChanges is set, under the engine's lock, during a change that must wake none of the parked pods.
	ignoresChanges bool
	// rechecked says that a recheck has left a pod parked since the last retraction.
	rechecked atomic.Bool
	// trial holds the members that Try has assumed.
	trial map[types.UID]*PendingPod
	// trialSeen says that another scheduler's rejection may rest on them.
	trialSeen atomic.Bool
}

// NewScheduler has e follow a scheduler. Close it when its connection ends.
func NewScheduler(e *Engine) *Scheduler {
	s := &Scheduler{engine: e, owner: cluster.Owner(lastOwner.Add(1)), parked: newParkedPods()}
	s.trial = map[types.UID]*PendingPod{}
	e.write(func(c *cluster.Cluster) {
		e.schedulers = append(e.schedulers, s)
		c.Observer = e.tellSchedulers
	})
	return s
}

func (e *Engine) tellSchedulers(change cluster.Change) {
	for _, s := range e.schedulers {
		if !s.ignoresChanges {
			s.parked.observe(change)
		}
	}
}

// Close withdraws all that the scheduler reported. Later reports are ignored.
func (s *Scheduler) Close() {
	s.report(func(c *cluster.Cluster) {
		s.closed = true
		s.engine.schedulers = slices.DeleteFunc(s.engine.schedulers, func(other *Scheduler) bool { return other == s })
		c.Release(s.owner)
	})
}

// report makes a change that the batch's answers did not foresee.
func (s *Scheduler) report(change func(*cluster.Cluster)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.reportLocked(change)
}

func (s *Scheduler) reportLocked(change func(*cluster.Cluster)) {
	if s.closed {
		return
	}
	s.engine.write(func(c *cluster.Cluster) {
		s.retract(c)
		change(c)
	})
}

// Assume counts pod as placed on node, and its planned volumes and devices as taken, until
// the watch shows the outcome or the scheduler forgets it.
func (s *Scheduler) Assume(pod *PendingPod, node string, volumes []ClaimPlan, devices ...DeviceAllocation) {
	s.report(func(c *cluster.Cluster) { c.Assume(s.owner, pod, node, volumes, devices...) })
	s.parked.remove(pod.UID)
}

// Forget withdraws the scheduler's assumption of a pod. Another's stays.
func (s *Scheduler) Forget(uid types.UID) {
	s.report(func(c *cluster.Cluster) { s.forget(c, uid) })
}

func (s *Scheduler) forget(c *cluster.Cluster, uid types.UID) {
	if member := s.trial[uid]; member != nil {
		s.rollBack(c, member)
	} else if c.AssumedBy(s.owner, uid) {
		c.Forget(uid)
	}
}

// Nominate overrides the nominated node in pod's status. Empty means none.
func (s *Scheduler) Nominate(pod *PendingPod, node string) {
	s.report(func(c *cluster.Cluster) { c.Nominate(s.owner, pod, node) })
}

// Barred lists every node that the rules which kube-scheduler lacks reject,
// whatever the other rules say. A scheduler that decides by its own plugins must
// leave these nodes out. It works for pods that are not modelled too. The pod is
// woken when one of the rejections may have been lifted.
func (s *Scheduler) Barred(ctx context.Context, q Query) (barred []Rejection, err error) {
	s.Retract()
	c := &cycle{}
	s.engine.read(func(state *cluster.Cluster) {
		_ = c.begin(ctx, state, q) // it fails only for a pod that is not modelled
		barred = c.barred()
		// If Place has parked the pod, its rejections cover every rule, and must stay.
		if !s.parked.has(q.Pod.UID) {
			s.park(state, q, ScheduleResult{Rejections: barred})
		}
	})
	return barred, ctx.Err()
}
