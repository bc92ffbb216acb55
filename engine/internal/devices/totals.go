package devices

import resourcev1 "k8s.io/api/resource/v1"

// Totals counts a node's devices of one class, for the scores of an extended resource that the class backs.
type Totals struct{ Devices, Allocated int32 }

// TotalsOf returns a function that counts as kube-scheduler does: in all slices, complete or current
// or not, and nothing on a node where a selector fails.
func TotalsOf(class *resourcev1.DeviceClass) func(Supply, *Budget) (Totals, error) {
	list := selectorsOf(class.Spec.Selectors)
	return func(supply Supply, budget *Budget) (totals Totals, err error) {
		for _, pool := range supply.Pools {
			for _, slice := range pool.Slices {
				matches := make([]match, len(slice.Devices))
				if err := matchAll(list, slice, matches, budget); err != nil {
					return Totals{}, err
				}
				for i, m := range matches {
					switch device := &slice.Devices[i]; {
					case !device.Reaches(supply.Node):
					case m.err != nil:
						return Totals{}, nil //nolint:nilerr // kube-scheduler logs it, and goes on.
					case m.passed == len(list):
						totals.Devices++
						totals.Allocated += int32(min(len(pool.Holds(device)), 1))
					}
				}
			}
		}
		return totals, nil
	}
}
