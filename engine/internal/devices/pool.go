package devices

import (
	"iter"
	"slices"
	"sync"
	"sync/atomic"

	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
)

// Hold is a claim's use of a device, or of a share of one.
type Hold struct {
	// Claim has no name while a scheduler has yet to create it for extended resources.
	Claim types.NamespacedName
	// Pod is set while the allocation is pending.
	Pod    types.NamespacedName
	Result *resourcev1.DeviceRequestAllocationResult
}

// Pool is a pool at one moment: its slices of all generations, and what is allocated or tainted.
type Pool struct {
	ID     PoolID
	slices []*Slice
	holds  map[string][]Hold // by device
	rules  []*resourcev1.DeviceTaintRule

	// whole is what check says to a node that reaches every slice, as most that reach any do.
	whole atomic.Pointer[checked]

	mu sync.Mutex
	// counters holds what is left in each generation that a node has used whole.
	counters map[int64]*counters
}

// NewPool keeps poolSlices, which are in order, and those of rules that concern the pool.
func NewPool(id PoolID, poolSlices []*Slice, holds iter.Seq[Hold], rules []*resourcev1.DeviceTaintRule) *Pool {
	p := &Pool{ID: id, slices: poolSlices, holds: map[string][]Hold{}}
	for hold := range holds {
		p.holds[hold.Result.Device] = append(p.holds[hold.Result.Device], hold)
	}
	for _, rule := range rules {
		if id.SelectedBy(rule) {
			p.rules = append(p.rules, rule)
		}
	}
	return p
}

// SelectedBy reports whether rule may taint devices of the pool.
func (id PoolID) SelectedBy(rule *resourcev1.DeviceTaintRule) bool {
	s := rule.Spec.DeviceSelector
	return s != nil && ptr.Deref(s.Driver, id.Driver) == id.Driver && ptr.Deref(s.Pool, id.Name) == id.Name
}

// Holds lists who has a device, in no order. Admin access holds nothing.
func (p *Pool) Holds(device *Device) []Hold { return p.holds[device.Name] }

// taken reports whether a claim has the device to itself. Without sharing, any that has a share does.
func (p *Pool) taken(device *Device, sharing bool) bool {
	return slices.ContainsFunc(p.Holds(device), func(h Hold) bool { return !sharing || h.Result.ShareID == nil })
}

// consumed adds up the shares of a device. It is nil if there are none.
func (p *Pool) consumed(device *Device) (sum map[resourcev1.QualifiedName]resource.Quantity) {
	for _, hold := range p.Holds(device) {
		if hold.Result.ShareID == nil {
			continue
		}
		if sum == nil {
			sum = map[resourcev1.QualifiedName]resource.Quantity{}
		}
		for name, amount := range hold.Result.ConsumedCapacity {
			total := sum[name]
			total.Add(capped(amount))
			sum[name] = total
		}
	}
	return sum
}

// taints yields a device's own taints, then those of rules, each with its rule.
func (p *Pool) taints(device *Device) iter.Seq2[resourcev1.DeviceTaint, *resourcev1.DeviceTaintRule] {
	return func(yield func(resourcev1.DeviceTaint, *resourcev1.DeviceTaintRule) bool) {
		for _, taint := range device.Taints {
			if !yield(taint, nil) {
				return
			}
		}
		for _, rule := range p.rules {
			if ptr.Deref(rule.Spec.DeviceSelector.Device, device.Name) == device.Name && !yield(rule.Spec.Taint, rule) {
				return
			}
		}
	}
}

// countersOf returns what is left of the counters of one whole generation.
func (p *Pool) countersOf(generation []*Slice) *counters {
	p.mu.Lock()
	defer p.mu.Unlock()
	number := generation[0].Spec.Pool.Generation
	if p.counters[number] == nil {
		if p.counters == nil {
			p.counters = map[int64]*counters{}
		}
		p.counters[number] = newCounters(p, generation)
	}
	return p.counters[number]
}
