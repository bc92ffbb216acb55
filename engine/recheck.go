package engine

import (
	"context"
	"unique"

	"github.com/berth-sched/berth/engine/internal/cluster"
	"github.com/berth-sched/berth/engine/internal/object"
)

// maxChecksPerChange bounds the decisions that one change leads to. Further pods are woken unchecked.
const maxChecksPerChange = 256

// recheck tries parked pods again before they are woken, since a hint says only that a change
// may help, and each retry by a scheduler can cost a status write and an event.
type recheck struct {
	scheduler *Scheduler
	results   map[recheckKey]recheckResult
}

type recheckKey struct {
	profile *Profile
	shape   unique.Handle[object.Shape]
}

// recheckResult is the zero value unless the pod is rejected, with no eviction that would help.
type recheckResult struct {
	rejectors rejectors
	summary   string
	// since is the first change that the result does not reflect.
	since uint64
}

// canRecheck reports whether a retry that ends in the same rejection would have no effect. It could
// clear a nomination, free a claim's devices, or count towards a pod group.
func canRecheck(pod *PendingPod) bool {
	return pod.NominatedNode == "" && len(pod.Object.Spec.ResourceClaims) == 0 && pod.Object.Spec.SchedulingGroup == nil
}

// sort returns the pods to wake now, and those that stay parked but whose message has newly gone out of date.
// A pod that other rules now reject is woken, so that its condition names them.
func (r *recheck) sort(ctx context.Context, pods []*parkedPod) (wake, outdated []*parkedPod) {
	for _, parked := range pods {
		result := r.resultFor(ctx, parked)
		if result.rejectors != parked.rejectors {
			wake = append(wake, parked)
			continue
		}
		r.scheduler.parked.renew(parked, result.since)
		if result.summary != parked.summary && !parked.outdated {
			parked.outdated = true
			outdated = append(outdated, parked)
		}
	}
	return wake, outdated
}

func (r *recheck) resultFor(ctx context.Context, parked *parkedPod) recheckResult {
	s := r.scheduler
	if parked.summary == "" {
		return recheckResult{}
	}
	q := Query{Profile: parked.rejectors.profile}
	var read uint64
	s.engine.read(func(c *cluster.Cluster) {
		q.Pod = latestVersion(c, parked.pod)
		read = s.parked.nextNumber()
	})
	if !canRecheck(q.Pod) {
		return recheckResult{}
	}
	key := recheckKey{q.Profile, parked.shapeOf(q.Pod)}
	result, known := r.results[key]
	if !known && len(r.results) < maxChecksPerChange {
		result = r.decide(ctx, q)
		r.results[key] = result
	}
	// An edit of the pod since it was read is still to be judged.
	result.since = min(result.since, read)
	return result
}

func (r *recheck) decide(ctx context.Context, q Query) recheckResult {
	s := r.scheduler
	result, err := decide(ctx, s.engine, q, func(c *cycle) recheckResult {
		// The room that a trial holds comes back without an event.
		if !c.Feasible.Empty() || s.engine.inTrial() {
			return recheckResult{}
		}
		rejected := c.noNode()
		if rejected.Preemption.Outcome == PreemptionFound || rejected.Preemption.InvolvesGroups {
			return recheckResult{}
		}
		s.rechecked.Store(true)
		return recheckResult{rejectorsOf(q.Profile, rejected.Rejections), rejected.Summary, s.parked.nextNumber()}
	})
	if err != nil {
		return recheckResult{}
	}
	return result
}
