package devices

import (
	"slices"

	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/dynamic-resource-allocation/resourceclaim"
	"k8s.io/utils/ptr"
)

// candidate is a device that the allocator would stop at for some alternative.
type candidate struct {
	*Device
	// fits has an entry for each alternative.
	fits []fit
	// failure is the first among fits.
	failure *SelectorError
	// shared says that several requests can have the device, and consumed how much others have.
	shared   bool
	consumed map[resourcev1.QualifiedName]resource.Quantity
	// counters is nil if taking the device consumes none.
	counters *counters
}

// fit is what one device is to one alternative.
type fit uint8

const (
	unfit fit = iota
	eligible
	// blocked is a device that the mode All includes, and that cannot be had.
	blocked
	// failing is a device on which a selector fails.
	failing
)

// candidates lists, in the allocator's order, the devices of a node that matter to the demand.
func (d *Demand) candidates(supply Supply, pools []usablePool, budget *Budget) (found []candidate, err error) {
	width := len(d.alternatives)
	for _, pool := range pools {
		for _, slice := range pool.slices {
			count := len(slice.Devices)
			matches := make([]match, width*count)
			for i, a := range d.alternatives {
				if err := matchAll(a.AllSelectors, slice, matches[i*count:][:count], budget); err != nil {
					return nil, err
				}
			}
			fits := make([]fit, width*count)
			found = slices.Grow(found, count)
			for at := range slice.Devices {
				c := candidate{Device: &slice.Devices[at], fits: fits[at*width:][:width]}
				for i, a := range d.alternatives {
					m := matches[i*count+at]
					c.fits[i] = d.fitOf(a, supply, pool, c.Device, m)
					if c.fits[i] == failing && c.failure == nil {
						c.failure = &SelectorError{a.AllSelectors[m.passed], c.Device, m.err}
					}
				}
				if slices.Max(c.fits) != unfit {
					found = append(found, d.withAmounts(c, pool))
				}
			}
		}
	}
	return found, nil
}

func (d *Demand) withAmounts(c candidate, pool usablePool) candidate {
	if d.features.ConsumableCapacity {
		c.shared = d.isShared(c.Device)
		c.consumed = pool.consumed(c.Device)
	}
	if d.drawsOnCounters(pool, c.Device) {
		c.counters = pool.counters
	}
	return c
}

func (d *Demand) fitOf(a *Alternative, supply Supply, pool usablePool, device *Device, m match) fit {
	switch {
	case !d.canBind(device):
		return unfit
	case m.err != nil:
		// The search passes over a device that is taken before it looks at selectors. The mode All does not.
		if !a.WantsAll() && d.isTaken(a, pool, device) {
			return unfit
		}
		return failing
	case m.passed < len(a.AllSelectors) || !device.Reaches(supply.Node):
		return unfit
	}
	_, _, tainted := d.untolerated(a, pool, device)
	switch {
	case !tainted && !d.isTaken(a, pool, device) && !d.lacksCounters(pool, device):
		return eligible
	case a.WantsAll():
		return blocked
	}
	return unfit
}

func (d *Demand) canBind(device *Device) bool {
	return d.features.BindingConditions || len(device.BindingConditions) == 0
}

func (d *Demand) isShared(device *Device) bool {
	return d.features.ConsumableCapacity && ptr.Deref(device.AllowMultipleAllocations, false)
}

func (d *Demand) isTaken(a *Alternative, pool usablePool, device *Device) bool {
	return !a.isAdmin() && pool.taken(device, d.features.ConsumableCapacity)
}

// drawsOnCounters is false for a shared device whose first share has already consumed them.
func (d *Demand) drawsOnCounters(pool usablePool, device *Device) bool {
	return len(device.ConsumesCounters) > 0 && (!d.isShared(device) || pool.consumed(device) == nil)
}

func (d *Demand) lacksCounters(pool usablePool, device *Device) bool {
	if len(device.ConsumesCounters) > 0 && !d.features.PartitionableDevices {
		return true
	}
	return d.drawsOnCounters(pool, device) && !pool.counters.suffice(device)
}

// untolerated finds a taint that keeps the alternative from the device, and its rule if it has one.
func (d *Demand) untolerated(
	a *Alternative, pool usablePool, device *Device,
) (_ resourcev1.DeviceTaint, _ *resourcev1.DeviceTaintRule, found bool) {
	for taint, rule := range pool.taints(device) {
		applies := d.features.Taints && (rule == nil || d.features.TaintRules)
		repels := taint.Effect == resourcev1.DeviceTaintEffectNoSchedule ||
			taint.Effect == resourcev1.DeviceTaintEffectNoExecute
		tolerates := func(t resourcev1.DeviceToleration) bool { return resourceclaim.ToleratesTaint(t, taint) }
		if applies && repels && !slices.ContainsFunc(a.Tolerations, tolerates) {
			return taint, rule, true
		}
	}
	return resourcev1.DeviceTaint{}, nil, false
}
