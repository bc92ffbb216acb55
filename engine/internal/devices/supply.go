package devices

import (
	"fmt"
	"iter"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
)

// Supply is all that one node can reach, at one moment.
type Supply struct {
	Node *corev1.Node
	// Pools are in order of driver and name.
	Pools []Reached
}

// Reached is a pool, with those of its slices that reach a node, by name.
type Reached struct {
	*Pool
	Slices []*Slice
}

// Devices yields the devices that the node can use, of each pool's newest generation, whether or not it is complete.
func (s Supply) Devices() iter.Seq2[*Pool, *Device] {
	return func(yield func(*Pool, *Device) bool) {
		for _, reached := range s.Pools {
			for _, slice := range newest(reached.Slices) {
				for i := range slice.Devices {
					if slice.Devices[i].Reaches(s.Node) && !yield(reached.Pool, &slice.Devices[i]) {
						return
					}
				}
			}
		}
	}
}

// Fault is what makes the allocator pass over a pool.
type Fault struct {
	Pool PoolID
	// Incomplete means that slices are missing. Otherwise the pool is invalid.
	Incomplete bool
	Detail     string
}

func (f Fault) String() string {
	if f.Incomplete {
		return fmt.Sprintf("pool %s is incomplete: %s", f.Pool, f.Detail)
	}
	return fmt.Sprintf("pool %s is invalid: %s", f.Pool, f.Detail)
}

// usablePool is a complete and valid pool, as one node sees it.
type usablePool struct {
	*Pool
	slices   []*Slice
	counters *counters
}

// gather sorts the node's pools into usable ones, in the order in which the allocator tries them, and faulty ones.
func (s Supply) gather(partitionable bool) (usable []usablePool, faults []Fault) {
	var waitToBind []usablePool
	for _, reached := range s.Pools {
		pool, fault := reached.check(partitionable)
		switch {
		case fault != nil:
			faults = append(faults, *fault)
		case slices.ContainsFunc(pool.slices, hasBindingConditions):
			waitToBind = append(waitToBind, pool)
		case len(pool.slices) > 0:
			usable = append(usable, pool)
		}
	}
	return append(usable, waitToBind...), faults
}

func hasBindingConditions(slice *Slice) bool {
	return slices.ContainsFunc(slice.Devices, func(d Device) bool { return len(d.BindingConditions) > 0 })
}

type checked struct {
	pool  usablePool
	fault *Fault
}

// check returns a pool without slices if a newer generation has left the node.
func (r Reached) check(partitionable bool) (usablePool, *Fault) {
	if !partitionable || len(r.Slices) < len(r.slices) {
		return r.checkAnew(partitionable)
	}
	known := r.whole.Load()
	if known == nil {
		known = &checked{}
		known.pool, known.fault = r.checkAnew(partitionable)
		r.whole.Store(known)
	}
	return known.pool, known.fault
}

func (r Reached) checkAnew(partitionable bool) (usablePool, *Fault) {
	local := r.Slices
	if !partitionable {
		local = keep(local, func(s *Slice) bool {
			return s.Spec.PerDeviceNodeSelection == nil && len(s.Spec.SharedCounters) == 0
		})
	}
	local = newest(local)
	if len(local) == 0 {
		return usablePool{}, nil
	}
	declared := local[0].Spec.Pool
	generation := keep(r.slices, func(s *Slice) bool { return s.Spec.Pool.Generation == declared.Generation })
	// The allocator looks beyond the node's own slices only if those are not the declared number.
	selfContained := int64(len(local)) == declared.ResourceSliceCount
	switch {
	case selfContained:
	case newestGeneration(r.slices) > declared.Generation:
		return usablePool{}, nil
	case int64(len(generation)) != declared.ResourceSliceCount:
		detail := fmt.Sprintf("it has %d of %d slices", len(generation), declared.ResourceSliceCount)
		return usablePool{}, &Fault{Pool: r.ID, Incomplete: true, Detail: detail}
	}

	if name := repeatedName(local); name != "" {
		return usablePool{}, &Fault{Pool: r.ID, Detail: "it has two devices named " + name}
	}
	pool := usablePool{Pool: r.Pool, slices: local, counters: noCounters}
	switch {
	case !partitionable:
	case selfContained && len(local) < len(generation):
		pool.counters = newCounters(r.Pool, local)
	default:
		pool.counters = r.countersOf(generation)
	}
	if pool.counters.fault != "" {
		return usablePool{}, &Fault{Pool: r.ID, Detail: pool.counters.fault}
	}
	return pool, nil
}

func newest(all []*Slice) []*Slice {
	generation := newestGeneration(all)
	return keep(all, func(s *Slice) bool { return s.Spec.Pool.Generation == generation })
}

func newestGeneration(all []*Slice) (generation int64) {
	for i, slice := range all {
		if i == 0 || slice.Spec.Pool.Generation > generation {
			generation = slice.Spec.Pool.Generation
		}
	}
	return generation
}

// keep returns the slices for which test holds, and copies the list only if it must.
func keep(all []*Slice, test func(*Slice) bool) []*Slice {
	fails := func(s *Slice) bool { return !test(s) }
	if !slices.ContainsFunc(all, fails) {
		return all
	}
	return slices.DeleteFunc(slices.Clone(all), fails)
}

func repeatedName(local []*Slice) string {
	seen := make(sets.Set[string], len(local)*len(local[len(local)-1].Devices))
	for _, slice := range local {
		for i := range slice.Devices {
			name := slice.Devices[i].Name
			if seen.Has(name) {
				return name
			}
			seen.Insert(name)
		}
	}
	return ""
}
