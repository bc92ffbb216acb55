package devices

import (
	"slices"

	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/util/sets"
)

// Stage is a test that a device must pass to serve a request.
type Stage uint8

// The stages, in order.
const (
	// Selected devices match the class and the request's selectors.
	Selected Stage = iota
	// Published ones are in a complete and valid pool.
	Published
	// Tolerated ones have no taint that the request does not tolerate.
	Tolerated
	// Free ones belong to no claim.
	Free
	// WithinCounters are partitions whose counters other partitions have left.
	WithinCounters
	// WithinCapacity have the capacity that the request asks for.
	WithinCapacity

	stages
)

// Census says where the devices went that one alternative could have had, on some nodes.
type Census struct {
	Total int
	// BySelector counts the devices that are left after each of the alternative's selectors, and Left after each stage.
	BySelector []int
	Left       [stages]int
	// Holds are those that are in the way. Taints and Faults are too, each once.
	Holds  []Hold
	Taints []Taint
	Faults []Fault

	available []*Device
	seen      sets.Set[*Device]
}

// Taint is a device's taint, with the DeviceTaintRule that it is from, if any.
type Taint struct {
	resourcev1.DeviceTaint
	Rule *resourcev1.DeviceTaintRule
}

// maxExamples bounds a census's lists of taints and faults.
const maxExamples = 20

// Available counts the devices that passed every stage.
func (c *Census) Available() int { return c.Left[WithinCapacity] }

// Counter takes censuses for one alternative.
type Counter struct {
	*Alternative
	demand *Demand
	// single asks for one device with the alternative's capacity, so that the allocator can judge that.
	single *Demand
}

// CounterOf returns a counter for one of the demand's alternatives.
func (d *Demand) CounterOf(a *Alternative) *Counter {
	request := resourcev1.DeviceRequest{Name: a.request, Exactly: &resourcev1.ExactDeviceRequest{
		AllocationMode: resourcev1.DeviceAllocationModeExactCount,
		Count:          1,
		Capacity:       a.Capacity,
	}}
	claims := []resourcev1.DeviceClaim{{Requests: []resourcev1.DeviceRequest{request}}}
	unrestricted := func(string) *resourcev1.DeviceClass { return &resourcev1.DeviceClass{} }
	return &Counter{Alternative: a, demand: d, single: NewDemand(claims, unrestricted, d.features)}
}

// Add adds a node's devices to each of censuses, which count a device that several nodes reach once.
func (c *Counter) Add(supply Supply, budget *Budget, censuses ...*Census) error {
	for _, census := range censuses {
		if census.seen == nil {
			census.seen = sets.New[*Device]()
			census.BySelector = make([]int, len(c.AllSelectors))
		}
	}
	for _, reached := range supply.Pools {
		pool, fault := reached.check(c.demand.features.PartitionableDevices)
		listed := pool.slices
		if fault != nil {
			listed = newest(reached.Slices)
		}
		// The slices that are missing could hold anything.
		if fault != nil && !slices.ContainsFunc(listed, func(s *Slice) bool { return len(s.Devices) > 0 }) {
			for _, census := range censuses {
				census.Faults = withExample(census.Faults, *fault)
			}
		}
		for _, slice := range listed {
			if err := c.countSlice(supply, pool, fault, slice, budget, censuses); err != nil {
				return err
			}
		}
	}
	return nil
}

func (c *Counter) countSlice(
	supply Supply, pool usablePool, fault *Fault, slice *Slice, budget *Budget, censuses []*Census,
) error {
	matches := make([]match, len(slice.Devices))
	if err := matchAll(c.AllSelectors, slice, matches, budget); err != nil {
		return err
	}
	for i, m := range matches {
		device := &slice.Devices[i]
		if !device.Reaches(supply.Node) || !c.demand.canBind(device) {
			continue
		}
		failed := Selected
		switch {
		case m.passed < len(c.AllSelectors):
		case fault != nil:
			failed = Published
		default:
			var err error
			failed, err = c.firstFailed(pool, device, budget)
			if err != nil {
				return err
			}
		}
		for _, census := range censuses {
			if !census.seen.Has(device) {
				census.add(device, m, failed)
				c.blame(census, pool, fault, device, failed)
			}
		}
	}
	return nil
}

// firstFailed returns stages for a device that fails none.
func (c *Counter) firstFailed(pool usablePool, device *Device, budget *Budget) (Stage, error) {
	d := c.demand
	_, _, tainted := d.untolerated(c.Alternative, pool, device)
	switch {
	case tainted:
		return Tolerated, nil
	case d.isTaken(c.Alternative, pool, device):
		return Free, nil
	case d.lacksCounters(pool, device):
		return WithinCounters, nil
	case c.Capacity == nil && !d.isShared(device):
		return stages, nil
	}
	alone := d.withAmounts(candidate{Device: device, fits: []fit{eligible}}, pool)
	outcome, err := c.single.search(problem{[]candidate{alone}, []int{0}}, budget)
	if !outcome.Fits {
		return WithinCapacity, err
	}
	return stages, nil
}

func (c *Census) add(device *Device, m match, failed Stage) {
	c.seen.Insert(device)
	c.Total++
	for i := range m.passed {
		c.BySelector[i]++
	}
	for stage := range failed {
		c.Left[stage]++
	}
	if failed == stages {
		c.available = append(c.available, device)
	}
}

// blame notes what made a device fail a stage.
func (c *Counter) blame(census *Census, pool usablePool, fault *Fault, device *Device, failed Stage) {
	switch failed {
	case Published:
		census.Faults = withExample(census.Faults, *fault)
	case Tolerated:
		taint, rule, _ := c.demand.untolerated(c.Alternative, pool, device)
		census.Taints = withExample(census.Taints, Taint{taint, rule})
	case Free, WithinCapacity:
		census.Holds = append(census.Holds, pool.Holds(device)...)
	case WithinCounters:
		for _, consumption := range device.ConsumesCounters {
			if set := pool.counters.sets[consumption.CounterSet]; set != nil {
				census.Holds = append(census.Holds, set.holds...)
			}
		}
	case Selected, stages:
	}
}

func withExample[T comparable](examples []T, example T) []T {
	if len(examples) == maxExamples || slices.Contains(examples, example) {
		return examples
	}
	return append(examples, example)
}

// AfterConstraint says how many of one node's available devices the counter's alternative could have
// together under a constraint, and whether that applies to it.
func (c *Counter) AfterConstraint(census *Census, constraint *Constraint) (count int, applies bool) {
	var p problem
	for i, device := range census.available {
		p.candidates = append(p.candidates, candidate{Device: device})
		p.members = append(p.members, i)
	}
	values, distinct := p.valuesOf(constraint)
	if constraint.MatchAttribute == nil {
		return distinct, constraint.covers(c.Alternative)
	}
	sizes := make([]int, distinct)
	for _, value := range values {
		if value != noValue {
			sizes[value]++
			count = max(count, sizes[value])
		}
	}
	return count, constraint.covers(c.Alternative)
}
