package devices

import (
	"math"

	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

// Comparing a quantity such as 1e9999999, which the API server accepts, writes out all its digits.
const maxExponent = 100

func isHuge(q resource.Quantity) bool {
	return math.Abs(q.AsApproximateFloat64()) > math.Pow10(maxExponent)
}

// capped returns a copy of q that is cheap to compute with.
func capped(q resource.Quantity) resource.Quantity {
	if isHuge(q) {
		return *resource.NewScaledQuantity(int64(q.Sign()), maxExponent)
	}
	return q.DeepCopy()
}

func cappedAmounts(amounts map[resourcev1.QualifiedName]resource.Quantity) map[resourcev1.QualifiedName]resource.Quantity {
	if amounts == nil {
		return nil
	}
	result := make(map[resourcev1.QualifiedName]resource.Quantity, len(amounts))
	for name, amount := range amounts {
		result[name] = capped(amount)
	}
	return result
}

// withCappedQuantities copies slice only if it must.
func withCappedQuantities(slice *resourcev1.ResourceSlice) *resourcev1.ResourceSlice {
	huge := false
	editQuantities(&slice.Spec, func(q *resource.Quantity) bool {
		huge = huge || isHuge(*q)
		return false
	})
	if !huge {
		return slice
	}
	slice = slice.DeepCopy()
	editQuantities(&slice.Spec, func(q *resource.Quantity) bool {
		*q = capped(*q)
		return true
	})
	return slice
}

// editQuantities shows edit every quantity of a slice. It reports whether it changed one.
func editQuantities(spec *resourcev1.ResourceSliceSpec, edit func(*resource.Quantity) bool) {
	editCounters := func(counters map[string]resourcev1.Counter) {
		for name, counter := range counters {
			if edit(&counter.Value) {
				counters[name] = counter
			}
		}
	}
	for _, set := range spec.SharedCounters {
		editCounters(set.Counters)
	}
	for i := range spec.Devices {
		device := &spec.Devices[i]
		for _, consumption := range device.ConsumesCounters {
			editCounters(consumption.Counters)
		}
		for name, capacity := range device.Capacity {
			if edit(&capacity.Value) {
				device.Capacity[name] = capacity
			}
			for _, q := range quantitiesOf(capacity.RequestPolicy) {
				if q != nil {
					edit(q)
				}
			}
		}
	}
}

func quantitiesOf(policy *resourcev1.CapacityRequestPolicy) []*resource.Quantity {
	if policy == nil {
		return nil
	}
	quantities := []*resource.Quantity{policy.Default}
	for i := range policy.ValidValues {
		quantities = append(quantities, &policy.ValidValues[i])
	}
	if valid := policy.ValidRange; valid != nil {
		quantities = append(quantities, valid.Min, valid.Max, valid.Step)
	}
	return quantities
}
