package devices

import (
	"context"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/dynamic-resource-allocation/resourceclaim"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"

	"github.com/berth-sched/berth/engine"
	"github.com/berth-sched/berth/internal/kinds"
)

// ClaimsOf returns those of pod's claims that exist, as the scheduler has them.
func (m *Manager) ClaimsOf(pod *corev1.Pod) (claims []*resourcev1.ResourceClaim) {
	if m == nil {
		return nil
	}
	for i := range pod.Spec.ResourceClaims {
		name, _, err := resourceclaim.Name(pod, &pod.Spec.ResourceClaims[i])
		if err != nil || name == nil {
			continue
		}
		if claim, err := m.claims.Get(pod.Namespace, *name); err == nil {
			claims = append(claims, claim)
		}
	}
	return append(claims, m.claims.extendedResourceClaims(pod)...)
}

// Pending returns the allocations of pod's claims that are reserved and not yet written.
func (m *Manager) Pending(pod *corev1.Pod) (allocations []engine.DeviceAllocation) {
	if m == nil {
		return nil
	}
	for _, claim := range m.ClaimsOf(pod) {
		if result := m.claims.GetPendingAllocation(claim.UID); result != nil {
			allocations = append(allocations, engine.DeviceAllocation{
				Claim: claim.Name, ClaimUID: claim.UID, ClaimVersion: claim.ResourceVersion, Result: result,
			})
		}
	}
	for _, claim := range m.claims.pendingFor(pod.UID) {
		allocations = append(allocations, engine.DeviceAllocation{Result: claim.Status.Allocation})
	}
	return allocations
}

// MayDeallocate reports whether the plugin's PostFilter could take back an allocation
// if pod fits nowhere: one that no other pod uses, such as a failed binding leaves.
func (m *Manager) MayDeallocate(pod *corev1.Pod) bool {
	byOther := func(user resourcev1.ResourceClaimConsumerReference) bool { return user.UID != pod.UID }
	return slices.ContainsFunc(m.ClaimsOf(pod), func(claim *resourcev1.ResourceClaim) bool {
		unshared := claim.Status.Allocation != nil && !slices.ContainsFunc(claim.Status.ReservedFor, byOther)
		_, extended := kinds.ExtendedClaimOwner(claim)
		return unshared || extended
	})
}

// AwaitWrites waits while another pod is writing the allocation of one of pod's claims.
// It reports whether all are written.
func (m *Manager) AwaitWrites(ctx context.Context, pod *corev1.Pod, timeout time.Duration) bool {
	beingWritten := func(claim *resourcev1.ResourceClaim) bool {
		return claim.Status.Allocation == nil && m.claims.GetPendingAllocation(claim.UID) != nil
	}
	err := wait.PollUntilContextTimeout(ctx, time.Millisecond, timeout, true, func(context.Context) (bool, error) {
		return !slices.ContainsFunc(m.ClaimsOf(pod), beingWritten), nil
	})
	return err == nil
}

// Observe must be told of each event of the claims' informer. claim is nil for a deletion.
// It reports whether the event is the scheduler's own write.
func (m *Manager) Observe(claim *resourcev1.ResourceClaim, version string) (own bool) {
	return m != nil && m.claims.observe(claim, version)
}
