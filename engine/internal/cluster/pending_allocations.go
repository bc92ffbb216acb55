package cluster

import (
	"slices"

	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/types"

	"github.com/berth-sched/berth/engine/internal/devices"
	"github.com/berth-sched/berth/engine/internal/object"
	"github.com/berth-sched/berth/internal/kinds"
)

// DeviceAllocation gives devices to one of a pod's ResourceClaims. It is immutable.
type DeviceAllocation struct {
	// Claim is empty for the claim that a scheduler makes for the pod's extended resources.
	Claim string
	// ClaimUID tells the claim from a later one of its name. Empty means the present one.
	ClaimUID types.UID
	// ClaimVersion is the resourceVersion that was read, if it is known.
	ClaimVersion string
	Result       *resourcev1.AllocationResult
	// Requests are those of the claim for extended resources, in a decision's result.
	Requests []resourcev1.DeviceRequest
}

// pendingAllocation is a DeviceAllocation that a scheduler is writing. It outlives its pod's
// assumption until the claim's own watch shows the outcome, since the pod's watch may be ahead.
type pendingAllocation struct {
	DeviceAllocation
	// report has the pod as it was when it was assumed.
	report
}

func (p *pendingAllocation) claimKey() Key { return Key{Namespace: p.pod.Namespace, Name: p.Claim} }

// AllocationPending reports whether a scheduler has chosen devices for a claim that does not show them yet.
func (c *Cluster) AllocationPending(claim *resourcev1.ResourceClaim) bool {
	pending := c.pendingByClaim[kinds.KeyOf(claim)]
	return pending != nil && pending.isFor(claim)
}

func (p *pendingAllocation) isFor(claim *resourcev1.ResourceClaim) bool {
	return p.ClaimUID == "" || p.ClaimUID == claim.UID
}

func (c *Cluster) assumeAllocations(owner Owner, pod *object.PendingPod, allocations []DeviceAllocation) {
	for _, allocation := range allocations {
		pending := &pendingAllocation{allocation, report{owner, pod.Pod, pod.Version}}
		if !c.allocationObserved(pending) {
			c.forgetAllocation(c.pendingByClaim[pending.claimKey()])
			c.indexPending(pending, true)
		}
	}
}

// replacesAllocations reports whether assuming allocations for pod would end earlier ones.
func (c *Cluster) replacesAllocations(pod *object.PendingPod, allocations []DeviceAllocation) bool {
	return len(c.pendingByPod[pod.UID]) > 0 || slices.ContainsFunc(allocations, func(a DeviceAllocation) bool {
		return c.pendingByClaim[Key{Namespace: pod.Namespace, Name: a.Claim}] != nil
	})
}

// allocationObserved reports whether the watches show the claim allocated, replaced or gone, or the pod gone.
// Other updates say nothing: a scheduler writes the claim's finalizer first.
func (c *Cluster) allocationObserved(p *pendingAllocation) bool {
	stored := c.Lookup(kinds.Pod, p.pod.Key).Pod()
	if (stored == nil || stored.UID != p.pod.UID) && c.Reflects(kinds.Pod, p.version) {
		return true
	}
	if p.Claim == "" {
		return slices.ContainsFunc(c.extendedClaims[p.pod.UID], func(claim *resourcev1.ResourceClaim) bool {
			return claim.Status.Allocation != nil
		})
	}
	claim := c.ResourceClaim(p.claimKey())
	if claim == nil {
		return c.Reflects(kinds.ResourceClaim, p.ClaimVersion)
	}
	behind := claim.ResourceVersion != "" && kinds.Newer(p.ClaimVersion, claim.ResourceVersion)
	return !behind && (claim.Status.Allocation != nil || !p.isFor(claim))
}

// endAllocationsOfClaim follows a claim's event.
func (c *Cluster) endAllocationsOfClaim(was, now *resourcev1.ResourceClaim) {
	if now == nil {
		if c.AllocationPending(was) {
			c.forgetAllocation(c.pendingByClaim[kinds.KeyOf(was)])
		}
		return
	}
	pending := c.pendingByClaim[kinds.KeyOf(now)]
	if pod, extended := kinds.ExtendedClaimOwner(now); extended {
		at := slices.IndexFunc(c.pendingByPod[pod], func(p *pendingAllocation) bool { return p.Claim == "" })
		if at >= 0 {
			pending = c.pendingByPod[pod][at]
		}
	}
	switch {
	case pending == nil || !c.allocationObserved(pending):
	case sameDevices(pending.Result, now.Status.Allocation):
		c.indexPending(pending, false)
	default:
		c.forgetAllocation(pending)
	}
}

func sameDevices(a, b *resourcev1.AllocationResult) bool {
	same := func(x, y resourcev1.DeviceRequestAllocationResult) bool {
		return x.Driver == y.Driver && x.Pool == y.Pool && x.Device == y.Device &&
			equality.Semantic.DeepEqual(x.ConsumedCapacity, y.ConsumedCapacity)
	}
	return a != nil && b != nil && slices.EqualFunc(a.Devices.Results, b.Devices.Results, same)
}

func (c *Cluster) forgetAllocationsOfPod(uid types.UID) {
	for len(c.pendingByPod[uid]) > 0 {
		c.forgetAllocation(c.pendingByPod[uid][0])
	}
}

func (c *Cluster) forgetAllocations(test func(*pendingAllocation) bool) {
	for _, pending := range c.pendingAllocations() {
		if test(pending) {
			c.forgetAllocation(pending)
		}
	}
}

func (c *Cluster) forgetAllocation(p *pendingAllocation) {
	if p != nil {
		c.indexPending(p, false)
		c.notify(Change{Released: true, Devices: true})
	}
}

func (c *Cluster) pendingAllocations() (all []*pendingAllocation) {
	for _, ofPod := range c.pendingByPod {
		all = append(all, ofPod...)
	}
	return all
}

// restoreAllocations makes wanted the only pending allocations, and touches only those that differ.
func (c *Cluster) restoreAllocations(wanted []*pendingAllocation) {
	missing := make(map[*pendingAllocation]bool, len(wanted))
	for _, pending := range wanted {
		missing[pending] = true
	}
	c.forgetAllocations(func(p *pendingAllocation) bool {
		kept := missing[p]
		delete(missing, p)
		return !kept
	})
	for pending := range missing {
		c.indexPending(pending, true)
	}
}

func (c *Cluster) indexPending(p *pendingAllocation, add bool) {
	putInList(c.pendingByPod, p.pod.UID, p, add)
	if p.Claim != "" {
		put(c.pendingByClaim, p.claimKey(), p, add)
	}
	c.indexAllocation(devices.Hold{Claim: p.claimKey(), Pod: p.pod.Key}, p.Result, add)
}
