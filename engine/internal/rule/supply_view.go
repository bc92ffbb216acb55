package rule

import (
	"context"
	"sync"

	"github.com/berth-sched/berth/engine/internal/cluster"
	"github.com/berth-sched/berth/engine/internal/devices"
	"github.com/berth-sched/berth/engine/internal/nodeset"
)

// maxLockedSupplies is how many nodes a SupplyView brings up to date under the lock.
const maxLockedSupplies = 32

// SupplyView is the part of a view that follows each node's devices, at the revisions of DeviceChanges.
// It looks only at nodes that a decision asks about. CEL, searches and many nodes at once go through Unlocked.
type SupplyView[T any] struct {
	cluster *cluster.Cluster
	compute func(devices.Supply, *devices.Budget) (T, error)
	store   func(nodeset.ID, T)

	// mu also guards what store writes, since unlocked work may end at any time.
	mu      sync.Mutex
	unknown nodeset.Set
	// changes counts each node's, so that work on an older supply is not stored.
	changes []uint32
}

// NewSupplyView returns a view that passes what compute says of a node to store.
func NewSupplyView[T any](
	c *cluster.Cluster, compute func(devices.Supply, *devices.Budget) (T, error), store func(nodeset.ID, T),
) *SupplyView[T] {
	return &SupplyView[T]{
		cluster: c,
		compute: compute,
		store:   store,
		unknown: nodeset.New(c.Capacity()),
		changes: make([]uint32, c.Capacity()),
	}
}

// CatchUp implements cluster.View.
func (v *SupplyView[T]) CatchUp(seen cluster.Revision) {
	v.mu.Lock()
	defer v.mu.Unlock()
	for id := range v.cluster.DeviceChanges.Since(seen) {
		v.unknown.Add(id)
		v.changes[id]++
	}
}

// Bytes implements cluster.View.
func (v *SupplyView[T]) Bytes() int { return 5 * len(v.changes) }

// unknownNode is a node's supply at one of its changes.
type unknownNode struct {
	id     nodeset.ID
	change uint32
	supply devices.Supply
}

// Read calls read once all of nodes are stored, unless the cycle is cancelled or has failed.
func (v *SupplyView[T]) Read(c *Cycle, nodes nodeset.Set, read func()) {
	left := v.storeRemembered(c, nodes)
	if len(left) > 0 && !c.Unlocked(func(ctx context.Context) error { return v.work(left, devices.NewBudget(ctx)) }) {
		return
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	read()
}

// storeRemembered returns the nodes that need more than a look at caches.
func (v *SupplyView[T]) storeRemembered(c *Cycle, nodes nodeset.Set) (left []unknownNode) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if !nodes.Intersects(v.unknown) {
		return nil
	}
	wanted := c.Copy(nodes).Intersect(v.unknown)
	few := wanted.Len() <= maxLockedSupplies
	for id := range wanted.All() {
		supply := c.Cluster.DeviceSupply(c.Cluster.Node(id))
		if few || len(supply.Pools) == 0 {
			value, err := v.compute(supply, nil)
			if err == nil {
				v.storeLocked(id, value)
				continue
			}
		}
		left = append(left, unknownNode{id, v.changes[id], supply})
	}
	return left
}

func (v *SupplyView[T]) work(nodes []unknownNode, budget *devices.Budget) error {
	for _, node := range nodes {
		if err := budget.Err(); err != nil {
			return err
		}
		value, err := v.compute(node.supply, budget)
		if err != nil {
			return err
		}
		v.mu.Lock()
		if v.changes[node.id] == node.change {
			v.storeLocked(node.id, value)
		}
		v.mu.Unlock()
	}
	return nil
}

func (v *SupplyView[T]) storeLocked(id nodeset.ID, value T) {
	v.store(id, value)
	v.unknown.Remove(id)
}

// WithBudget runs work, which must not read the cluster, and reports whether it has finished. The work
// gets no budget at first. If it needs one it is run again through Unlocked, which fills its caches.
func (c *Cycle) WithBudget(work func(*devices.Budget) error) (done bool) {
	return work(nil) == nil || c.Unlocked(func(ctx context.Context) error { return work(devices.NewBudget(ctx)) })
}
