package devices

import (
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/tools/cache"
	"k8s.io/dynamic-resource-allocation/structured"
	"k8s.io/utils/ptr"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/berth-sched/berth/internal/kinds"
)

// claimTracker passes every call on to the scheduler's, and keeps the allocations by pool.
//
// An allocation is pending from Reserve, written from PreBind, and then watched.
// It enters each stage before it leaves the last, and leaves one only under mu,
// so a reader that holds mu cannot miss it.
type claimTracker struct {
	fwk.ResourceClaimTracker
	watched cache.Indexer
	onWrite func(version string)

	mu sync.Mutex
	// pending holds claims by UID.
	pending cache.Indexer
	// written holds what the API server returned, until observed reaches its version.
	written  []*resourcev1.ResourceClaim
	observed string
}

func newClaimTracker(stock fwk.ResourceClaimTracker, watched cache.Indexer, onWrite func(string)) *claimTracker {
	uidOf := func(object any) (string, error) { return string(object.(*resourcev1.ResourceClaim).UID), nil }
	return &claimTracker{
		ResourceClaimTracker: stock,
		watched:              watched,
		onWrite:              onWrite,
		pending:              cache.NewIndexer(uidOf, claimIndexers()),
	}
}

func claimIndexers() cache.Indexers {
	return cache.Indexers{
		byPool: func(object any) ([]string, error) { return poolsOf(object.(*resourcev1.ResourceClaim)), nil },
		byPod: func(object any) ([]string, error) {
			if pod, extended := kinds.ExtendedClaimOwner(object.(*resourcev1.ResourceClaim)); extended {
				return []string{string(pod)}, nil
			}
			return nil, nil
		},
	}
}

func poolsOf(claim *resourcev1.ResourceClaim) (pools []string) {
	if claim.Status.Allocation == nil {
		return nil
	}
	for _, result := range claim.Status.Allocation.Devices.Results {
		pools = append(pools, poolKey(result.Driver, result.Pool))
	}
	return pools
}

// SignalClaimPendingAllocation implements fwk.ResourceClaimTracker.
func (t *claimTracker) SignalClaimPendingAllocation(uid types.UID, claim *resourcev1.ResourceClaim) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if err := t.ResourceClaimTracker.SignalClaimPendingAllocation(uid, claim); err != nil {
		return err
	}
	// The scheduler's ignores a claim that has an allocation by now, pending or not.
	if t.GetPendingAllocation(uid) != claim.Status.Allocation {
		return nil
	}
	return t.pending.Add(claim)
}

// MaybeRemoveClaimPendingAllocation implements fwk.ResourceClaimTracker.
func (t *claimTracker) MaybeRemoveClaimPendingAllocation(uid types.UID, force bool) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	removed := t.ResourceClaimTracker.MaybeRemoveClaimPendingAllocation(uid, force)
	if removed {
		_ = t.pending.Delete(&resourcev1.ResourceClaim{ObjectMeta: metav1.ObjectMeta{UID: uid}})
	}
	return removed
}

// AssumeClaimAfterAPICall implements fwk.ResourceClaimTracker.
func (t *claimTracker) AssumeClaimAfterAPICall(claim *resourcev1.ResourceClaim) error {
	t.mu.Lock()
	if kinds.Newer(claim.ResourceVersion, t.observed) {
		t.written = append(t.written, claim)
	}
	t.mu.Unlock()
	t.onWrite(claim.ResourceVersion)
	return t.ResourceClaimTracker.AssumeClaimAfterAPICall(claim)
}

// GatherAllocatedState implements fwk.ResourceClaimTracker.
func (t *claimTracker) GatherAllocatedState() (*structured.AllocatedState, error) {
	state, err := t.ResourceClaimTracker.GatherAllocatedState()
	if err != nil {
		return nil, err
	}
	t.addWatchedDevices(state.AllocatedDevices)
	return state, nil
}

// ListAllAllocatedDevices implements fwk.ResourceClaimTracker.
func (t *claimTracker) ListAllAllocatedDevices() (sets.Set[structured.DeviceID], error) {
	allocated, err := t.ResourceClaimTracker.ListAllAllocatedDevices()
	if err != nil {
		return nil, err
	}
	t.addWatchedDevices(allocated)
	return allocated, nil
}

// addWatchedDevices adds those that a claim holds whole. A deposed leader's late write can put
// a device in two claims, and the scheduler's tracker frees it as soon as either lets go.
func (t *claimTracker) addWatchedDevices(allocated sets.Set[structured.DeviceID]) {
	for _, object := range t.watched.List() {
		allocation := object.(*resourcev1.ResourceClaim).Status.Allocation
		if allocation == nil {
			continue
		}
		for _, result := range allocation.Devices.Results {
			if result.ShareID == nil && !ptr.Deref(result.AdminAccess, false) {
				allocated.Insert(structured.MakeDeviceID(result.Driver, result.Pool, result.Device))
			}
		}
	}
}

// observe notes that the informer has reached version. It reports whether that is a write of the scheduler's, to claim.
func (t *claimTracker) observe(claim *resourcev1.ResourceClaim, version string) (own bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.observed = version
	t.written = slices.DeleteFunc(t.written, func(written *resourcev1.ResourceClaim) bool {
		own = own || written.ResourceVersion == version
		return !kinds.Newer(written.ResourceVersion, version)
	})
	if own || claim == nil || claim.Status.Allocation == nil {
		return own
	}
	// The watch can be quicker than the API server's response.
	pod, extended := kinds.ExtendedClaimOwner(claim)
	return t.GetPendingAllocation(claim.UID) != nil || extended && len(t.pendingFor(pod)) > 0
}

// pendingFor returns the pending claim for a pod's extended resources, if there is one.
func (t *claimTracker) pendingFor(pod types.UID) []*resourcev1.ResourceClaim {
	return appendIndexed[*resourcev1.ResourceClaim](nil, t.pending, byPod, string(pod))
}

// extendedResourceClaims returns those that earlier attempts to bind pod have left.
func (t *claimTracker) extendedResourceClaims(pod *corev1.Pod) (claims []*resourcev1.ResourceClaim) {
	for _, watched := range appendIndexed[*resourcev1.ResourceClaim](nil, t.watched, byPod, string(pod.UID)) {
		if claim, err := t.Get(watched.Namespace, watched.Name); err == nil {
			claims = append(claims, claim)
		}
	}
	return claims
}

// holders returns every claim with a device of pools. It may add others, and repeat some.
func (t *claimTracker) holders(pools sets.Set[string]) (claims []*resourcev1.ResourceClaim) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for pool := range pools {
		claims = appendIndexed(claims, t.pending, byPool, pool)
		claims = appendIndexed(claims, t.watched, byPool, pool)
	}
	for _, claim := range t.written {
		if pools.HasAny(poolsOf(claim)...) {
			claims = append(claims, claim)
		}
	}
	return claims
}

// allocatedStateOf counts a share of a device once, however often its claim is listed.
func allocatedStateOf(claims []*resourcev1.ResourceClaim) *structured.AllocatedState {
	state := &structured.AllocatedState{
		AllocatedDevices:         sets.New[structured.DeviceID](),
		AllocatedSharedDeviceIDs: sets.New[structured.SharedDeviceID](),
		AggregatedCapacity:       structured.NewConsumedCapacityCollection(),
	}
	for _, claim := range claims {
		for _, result := range claim.Status.Allocation.Devices.Results {
			device := structured.MakeDeviceID(result.Driver, result.Pool, result.Device)
			switch {
			case ptr.Deref(result.AdminAccess, false): // takes nothing from others
			case result.ShareID == nil:
				state.AllocatedDevices.Insert(device)
			default:
				addShare(state, device, result)
			}
		}
	}
	return state
}

func addShare(
	state *structured.AllocatedState, device structured.DeviceID, result resourcev1.DeviceRequestAllocationResult,
) {
	share := structured.MakeSharedDeviceID(device, result.ShareID)
	if state.AllocatedSharedDeviceIDs.Has(share) {
		return
	}
	state.AllocatedSharedDeviceIDs.Insert(share)
	if result.ConsumedCapacity != nil {
		state.AggregatedCapacity.Insert(structured.NewDeviceConsumedCapacity(device, result.ConsumedCapacity))
	}
}
