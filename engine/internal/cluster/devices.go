package cluster

import (
	"cmp"
	"maps"
	"slices"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"github.com/berth-sched/berth/engine/internal/devices"
	"github.com/berth-sched/berth/engine/internal/nodeset"
	"github.com/berth-sched/berth/engine/internal/object"
	"github.com/berth-sched/berth/engine/internal/selector"
	"github.com/berth-sched/berth/internal/kinds"
)

// deviceIndex holds the kinds of dynamic resource allocation. Its lists of slices and of rules
// are replaced, never changed, since a devices.Supply shares them beyond the lock.
type deviceIndex struct {
	pools        map[devices.PoolID]*devicePool
	sliceNodes   map[*devices.Slice]*nodeset.Posting
	slicesByNode selector.NodeIndex[*devices.Slice]
	taintRules   []*resourcev1.DeviceTaintRule
	// backingClasses maps each extended resource to the class that backs it.
	backingClasses map[corev1.ResourceName]*resourcev1.DeviceClass
	// extendedClaims holds the claims that schedulers made for extended resources, by pod.
	extendedClaims map[types.UID][]*resourcev1.ResourceClaim

	pendingByPod   map[types.UID][]*pendingAllocation
	pendingByClaim map[Key]*pendingAllocation
}

// devicePool exists while it has a slice or an allocated device.
type devicePool struct {
	slices []*devices.Slice
	holds  sets.Set[devices.Hold]
	// copied is the pool's immutable form, made by the first reader after a change.
	copied atomic.Pointer[devices.Pool]
}

func newDeviceIndex() deviceIndex {
	return deviceIndex{
		pools:          map[devices.PoolID]*devicePool{},
		sliceNodes:     map[*devices.Slice]*nodeset.Posting{},
		slicesByNode:   selector.NewNodeIndex[*devices.Slice](),
		extendedClaims: map[types.UID][]*resourcev1.ResourceClaim{},
		pendingByPod:   map[types.UID][]*pendingAllocation{},
		pendingByClaim: map[Key]*pendingAllocation{},
	}
}

// ResourceClaim returns the named claim, or nil.
func (c *Cluster) ResourceClaim(key Key) *resourcev1.ResourceClaim {
	return object.As[*resourcev1.ResourceClaim](c.Lookup(kinds.ResourceClaim, key))
}

// DeviceClass returns the named class, or nil.
func (c *Cluster) DeviceClass(name string) *resourcev1.DeviceClass {
	return object.As[*resourcev1.DeviceClass](c.Lookup(kinds.DeviceClass, Key{Name: name}))
}

// BackingClass returns the class whose devices stand in for an extended resource on nodes that lack it, or nil.
func (c *Cluster) BackingClass(name corev1.ResourceName) *resourcev1.DeviceClass {
	return c.backingClasses[name]
}

// ExtendedClaims lists the claims that schedulers have made for a pod's extended resources.
func (c *Cluster) ExtendedClaims(pod types.UID) []*resourcev1.ResourceClaim {
	return c.extendedClaims[pod]
}

// DeviceSupply returns what a node can reach. It may be read after the cluster has changed.
func (c *Cluster) DeviceSupply(node *Node) devices.Supply {
	supply := devices.Supply{Node: node.Node}
	for rest := node.slices; len(rest) > 0; {
		id := rest[0].Pool
		count := 1
		for count < len(rest) && rest[count].Pool == id {
			count++
		}
		supply.Pools = append(supply.Pools, devices.Reached{Pool: c.copyOfPool(id), Slices: rest[:count]})
		rest = rest[count:]
	}
	return supply
}

func (c *Cluster) copyOfPool(id devices.PoolID) *devices.Pool {
	pool := c.pools[id]
	if pool.copied.Load() == nil {
		pool.copied.CompareAndSwap(nil, devices.NewPool(id, pool.slices, maps.Keys(pool.holds), c.taintRules))
	}
	return pool.copied.Load()
}

// setDeviceObject is set for the kinds of dynamic resource allocation.
func (c *Cluster) setDeviceObject(kind kinds.Kind, was, now object.Record) {
	switch kind {
	case kinds.ResourceSlice:
		c.indexSlice(was.Slice(), false)
		c.indexSlice(now.Slice(), true)
	case kinds.ResourceClaim:
		before := object.As[*resourcev1.ResourceClaim](was)
		after := object.As[*resourcev1.ResourceClaim](now)
		c.indexResourceClaim(before, false)
		c.indexResourceClaim(after, true)
		c.endAllocationsOfClaim(before, after)
	case kinds.DeviceTaintRule:
		c.indexTaintRule(object.As[*resourcev1.DeviceTaintRule](was), false)
		c.indexTaintRule(object.As[*resourcev1.DeviceTaintRule](now), true)
	case kinds.DeviceClass:
		if was.Exists() && now.Exists() && !kinds.Changed(was.Object(), now.Object()) {
			return
		}
		c.findBackingClasses()
		// Rare, and the views of resources as well as of devices depend on classes.
		c.views.Clear()
	}
}

// editPool changes a pool, and notes the nodes that it reached.
func (c *Cluster) editPool(id devices.PoolID, edit func(*devicePool)) {
	pool := c.pools[id]
	if pool == nil {
		pool = &devicePool{holds: sets.New[devices.Hold]()}
		c.pools[id] = pool
	}
	c.touchPool(pool)
	edit(pool)
	if len(pool.slices)+len(pool.holds) == 0 {
		delete(c.pools, id)
	}
}

func (c *Cluster) touchPool(pool *devicePool) {
	// If nobody has read the pool since its last change, that change's note is still enough.
	if pool.copied.Swap(nil) == nil {
		return
	}
	for _, slice := range pool.slices {
		for id := range c.sliceNodes[slice].All() {
			c.DeviceChanges.touch(id)
		}
	}
}

func (c *Cluster) indexSlice(slice *devices.Slice, add bool) {
	if slice == nil {
		return
	}
	c.editPool(slice.Pool, func(pool *devicePool) { pool.slices = withSlice(pool.slices, slice, add) })
	nodes := c.sliceNodes[slice]
	if add {
		nodes = &nodeset.Posting{}
		for _, reach := range slice.Reach {
			c.slicesByNode.Add(slice, reach)
			c.scratch.Reset(c.Capacity())
			for id := range c.Select(&c.scratch, reach).All() {
				nodes.Add(id)
			}
		}
	} else {
		c.slicesByNode.Remove(slice)
	}
	put(c.sliceNodes, slice, nodes, add)
	for id := range nodes.All() {
		c.nodes[id].slices = withSlice(c.nodes[id].slices, slice, add)
		c.DeviceChanges.touch(id)
	}
}

// withSlice returns a copy of an ordered list, with slice added or removed.
func withSlice(list []*devices.Slice, slice *devices.Slice, add bool) []*devices.Slice {
	at, _ := slices.BinarySearchFunc(list, slice, devices.CompareSlices)
	if add {
		return slices.Concat(list[:at], []*devices.Slice{slice}, list[at:])
	}
	return slices.Concat(list[:at], list[at+1:])
}

// indexReachedSlices follows a node's labels.
func (c *Cluster) indexReachedSlices(node *Node, add bool) {
	if add {
		matches := func(reach selector.Node) bool { return reach.Matches(node.Node) }
		candidates := slices.Compact(slices.SortedFunc(c.slicesByNode.Candidates(node.Node), devices.CompareSlices))
		node.slices = slices.DeleteFunc(candidates, func(s *devices.Slice) bool {
			return !slices.ContainsFunc(s.Reach, matches)
		})
	}
	for _, slice := range node.slices {
		c.sliceNodes[slice].Put(node.ID, add)
	}
}

func (c *Cluster) indexResourceClaim(claim *resourcev1.ResourceClaim, add bool) {
	if claim == nil {
		return
	}
	c.indexAllocation(devices.Hold{Claim: kinds.KeyOf(claim)}, claim.Status.Allocation, add)
	if pod, extended := kinds.ExtendedClaimOwner(claim); extended {
		putInList(c.extendedClaims, pod, claim, add)
	}
}

func (c *Cluster) indexAllocation(hold devices.Hold, allocation *resourcev1.AllocationResult, add bool) {
	if allocation == nil {
		return
	}
	for i := range allocation.Devices.Results {
		hold.Result = &allocation.Devices.Results[i]
		if !ptr.Deref(hold.Result.AdminAccess, false) {
			id := devices.PoolID{Driver: hold.Result.Driver, Name: hold.Result.Pool}
			c.editPool(id, func(pool *devicePool) { put(pool.holds, hold, sets.Empty{}, add) })
		}
	}
}

func (c *Cluster) indexTaintRule(rule *resourcev1.DeviceTaintRule, add bool) {
	if rule == nil {
		return
	}
	c.taintRules = without(slices.Clone(c.taintRules), rule)
	if add {
		c.taintRules = append(c.taintRules, rule)
		slices.SortFunc(c.taintRules, func(a, b *resourcev1.DeviceTaintRule) int { return cmp.Compare(a.Name, b.Name) })
	}
	for id, pool := range c.pools {
		if id.SelectedBy(rule) {
			c.touchPool(pool)
		}
	}
}

// findBackingClasses gives a resource that several classes name to the newest, and then to the first by name.
func (c *Cluster) findBackingClasses() {
	c.backingClasses = map[corev1.ResourceName]*resourcev1.DeviceClass{}
	for _, record := range c.records[kinds.DeviceClass] {
		class := object.As[*resourcev1.DeviceClass](record)
		for _, name := range object.ExtendedNames(class) {
			rival := c.backingClasses[name]
			if rival == nil ||
				cmp.Or(rival.CreationTimestamp.Compare(class.CreationTimestamp.Time), cmp.Compare(class.Name, rival.Name)) < 0 {
				c.backingClasses[name] = class
			}
		}
	}
}
