package clientshim

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework"
)

// kube-scheduler runs a pod group's cycle itself, in trials. In each it calls schedulePod and Reserve
// for one member after another, within the nodes of a placement, and then Unreserve for all of them.
// A group that fails is retried after its backoff, so members need no wake-ups.

// inTrial reports whether the cycle is a member's, in a trial of its group.
func (c *cycle) inTrial() bool { return c.state.IsPodGroupSchedulingCycle() }

// memberIneligible says why the service cannot decide a member, or "" if it may be asked.
func (c *cycle) memberIneligible(ctx context.Context) fallbackReason {
	switch {
	case !c.inTrial():
		return ""
	case ctx.Value(withoutVictims{}) != nil:
		return groupPreemption
	case slices.ContainsFunc(c.pod.Spec.ResourceClaims, mayBeShared):
		return notModelled
	case time.Now().Before(c.shim.standbyPlansUntil) && len(c.shim.storage.unboundClaims(c.pod)) > 0:
		return classLocked
	}
	return ""
}

// mayBeShared reports whether other members could use a claim. Within a trial they may, before its allocation is written.
func mayBeShared(claim corev1.PodResourceClaim) bool { return claim.ResourceClaimName != nil }

// noteClassLocked leaves members' volumes to the standby for a while. The lock may be held by
// an earlier member of this very trial, which would be in the way at every retry.
func (c *cycle) noteClassLocked() {
	if c.inTrial() {
		c.shim.standbyPlansUntil = time.Now().Add(c.shim.waker.maxBackoff + time.Minute)
	}
}

// placementNodes names the nodes that the trial is confined to. None means all.
func (c *cycle) placementNodes() (names []string) {
	if placement := snapshotOf(c.profile.framework).GetPlacement(); placement != nil {
		for _, node := range placement.Nodes {
			names = append(names, node.Node().Name)
		}
	}
	return names
}

// withoutVictims marks the context of a trial for which a group's preemption has taken pods off the snapshot.
// The service still counts those, and the plugins need their own state to put them back.
type withoutVictims struct{}

// groupFramework is a profile's framework, which marks such trials.
type groupFramework struct{ framework.Framework }

func (f groupFramework) RunPodGroupPostFilterPlugins(
	ctx context.Context, state *framework.CycleState, group fwk.PodGroupInfo, trial fwk.PodGroupSchedulingFunc,
) (*fwk.PodGroupPostFilterResult, *fwk.Status) {
	marked := func(ctx context.Context) (*fwk.PodGroupAssignments, *fwk.Status) {
		return trial(context.WithValue(ctx, withoutVictims{}, true))
	}
	return f.Framework.RunPodGroupPostFilterPlugins(ctx, state, group, marked)
}
