package devices

import (
	"fmt"
	"slices"

	resourcev1 "k8s.io/api/resource/v1"
)

// counters is what allocated devices leave of a pool's counter sets.
type counters struct {
	sets map[string]*counterSet
	// overdrawn says that some counter is below zero. The allocator then takes no device that consumes any.
	overdrawn bool
	// fault says why the pool is invalid, or is empty.
	fault string
}

type counterSet struct {
	left map[string]resourcev1.Counter
	// digest is equal for sets that have the same left.
	digest digest
	// holds are those of the devices that draw on the set.
	holds []Hold
}

var noCounters = &counters{}

func newCounters(pool *Pool, poolSlices []*Slice) *counters {
	if !slices.ContainsFunc(poolSlices, hasCounters) {
		return noCounters
	}
	c := &counters{sets: map[string]*counterSet{}}
	for _, slice := range poolSlices {
		for _, set := range slice.Spec.SharedCounters {
			if c.sets[set.Name] != nil {
				return &counters{fault: "it has two counter sets named " + set.Name}
			}
			c.sets[set.Name] = &counterSet{left: set.DeepCopy().Counters}
		}
	}
	for _, slice := range poolSlices {
		for i := range slice.Devices {
			device := &slice.Devices[i]
			c.fault = c.subtract(device, pool.Holds(device))
			if c.fault != "" {
				return c
			}
		}
	}
	for _, set := range c.sets {
		set.digest = digestOf(&resourcev1.CounterSet{Counters: set.left})
		for _, counter := range set.left {
			c.overdrawn = c.overdrawn || counter.Value.Sign() < 0
		}
	}
	return c
}

func hasCounters(slice *Slice) bool {
	consumes := func(d Device) bool { return len(d.ConsumesCounters) > 0 }
	return len(slice.Spec.SharedCounters) > 0 || slices.ContainsFunc(slice.Devices, consumes)
}

// subtract takes away what a device consumes if it is allocated. In any case it names a counter that does not exist.
func (c *counters) subtract(device *Device, holds []Hold) (fault string) {
	for _, consumption := range device.ConsumesCounters {
		set := c.sets[consumption.CounterSet]
		if set == nil {
			return fmt.Sprintf("device %s uses counter set %s, which it lacks", device.Name, consumption.CounterSet)
		}
		set.holds = append(set.holds, holds...)
		for name, amount := range consumption.Counters {
			counter, exists := set.left[name]
			if !exists {
				return fmt.Sprintf("device %s uses a counter that set %s lacks", device.Name, consumption.CounterSet)
			}
			if len(holds) > 0 {
				counter.Value.Sub(amount.Value)
				set.left[name] = counter
			}
		}
	}
	return ""
}

// suffice reports whether the device could be allocated by itself.
func (c *counters) suffice(device *Device) bool {
	for _, consumption := range device.ConsumesCounters {
		set := c.sets[consumption.CounterSet]
		if set == nil || c.overdrawn {
			return false
		}
		for name, amount := range consumption.Counters {
			left := set.left[name].Value
			if left.Cmp(amount.Value) < 0 {
				return false
			}
		}
	}
	return true
}
