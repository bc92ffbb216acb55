package cluster

import (
	"math"
	"slices"

	storagev1 "k8s.io/api/storage/v1"
)

// StorageCapacity is a CSIStorageCapacity, parsed.
type StorageCapacity struct {
	Object *storagev1.CSIStorageCapacity
	// Largest is the largest volume that kube-scheduler expects of the pool:
	// maximumVolumeSize if set, else capacity. It is negative without either.
	Largest int64
	// Capacity is how much the pool holds in all; unbounded if it does not say.
	Capacity int64
	// Scored is the size that scoring compares a claim with.
	Scored int64
}

// NewStorageCapacity parses object.
func NewStorageCapacity(object *storagev1.CSIStorageCapacity) StorageCapacity {
	pool := StorageCapacity{Object: object, Largest: -1, Capacity: math.MaxInt64}
	if object.MaximumVolumeSize != nil {
		pool.Largest = object.MaximumVolumeSize.Value()
		pool.Scored = pool.Largest
	}
	if object.Capacity != nil {
		pool.Capacity = object.Capacity.Value()
		pool.Scored = pool.Capacity
		if object.MaximumVolumeSize == nil {
			pool.Largest = pool.Capacity
		}
	}
	return pool
}

// promise is a claim being provisioned, which published capacity does not show yet.
type promise struct {
	claim Key
	class string
	size  int64
}

func (c *Cluster) indexPromise(name string, p promise, add bool) {
	link(c.promised, name, p, add)
	if node := c.nodesByName[name]; node != nil {
		// Only the driver knows which pool it will use, so each site is charged.
		for _, segment := range node.Segments {
			c.charge(segment, p, add)
		}
	}
}

func (c *Cluster) charge(segment *TopologySegment, p promise, add bool) {
	if segment.Class != p.class {
		return
	}
	if segment.promises == nil {
		segment.promises = map[Key]int64{}
	}
	put(segment.promises, p.claim, p.size, add)
	segment.promised += int64(sign(add)) * p.size
	if len(segment.Capacities) > 0 {
		segment.Room = segment.RoomWithout(nil)
		c.touchSegment(segment)
	}
}

// Promises maps the claims being provisioned from the site to their sizes.
func (s *TopologySegment) Promises() map[Key]int64 { return s.promises }

// RoomWithout returns Room as it would be without the given, distinct claims.
// Promises go largest first, each to the roomiest pool that could hold it.
func (s *TopologySegment) RoomWithout(claims []Key) []int64 {
	room := make([]int64, len(s.Capacities))
	for i, pool := range s.Capacities {
		room[i] = pool.Capacity
	}
	if len(s.Capacities) == 1 {
		room[0] -= s.promised
		for _, claim := range claims {
			room[0] += s.promises[claim]
		}
		return room
	}

	var sizes []int64
	for claim, size := range s.promises {
		if !slices.Contains(claims, claim) {
			sizes = append(sizes, size)
		}
	}
	slices.Sort(sizes)
	for _, size := range slices.Backward(sizes) {
		best := -1
		for i, pool := range s.Capacities {
			if pool.Largest >= size && (best < 0 || room[i] > room[best]) {
				best = i
			}
		}
		if best >= 0 {
			room[best] -= size
		}
	}
	return room
}
