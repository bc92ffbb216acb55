package devices

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/dynamic-resource-allocation/cel"
	"k8s.io/dynamic-resource-allocation/structured"
)

// The allocator sees a problem as one slice of numbered devices. What is already known of a device
// is written into it: an attribute says whether it suits an alternative, and is missing where the real
// selector fails, so that the allocator fails only if it gets there. A taint blocks it for the mode All.

// placeholder names the driver, the pool, the class and every claim.
const placeholder = "berth"

// programs holds the selectors that read those attributes, one for each position of an alternative.
var programs = sync.OnceValue(func() *cel.Cache { return cel.NewCache(maxSelectors, celFeatures) })

func fitName(a *Alternative) string { return "fits" + strconv.Itoa(a.index) }

func valueName(constraint int) string { return "value" + strconv.Itoa(constraint) }

func memberID(member int) structured.DeviceID {
	return structured.MakeDeviceID(placeholder, placeholder, "#"+strconv.Itoa(member)+"#")
}

// anyClass has no selectors, since the devices carry the verdicts of the real classes.
type anyClass struct{}

func (anyClass) List() ([]*resourcev1.DeviceClass, error) { return nil, nil }

func (anyClass) Get(string) (*resourcev1.DeviceClass, error) { return &resourcev1.DeviceClass{}, nil }

// allocate runs the allocator. It fails only for lack of budget.
func (d *Demand) allocate(p problem, budget *Budget) (*solution, error) {
	if err := budget.Err(); err != nil {
		return nil, err
	}
	features := structured.Features{
		AdminAccess:             d.features.AdminAccess,
		PrioritizedList:         d.features.PrioritizedList,
		ConsumableCapacity:      d.features.ConsumableCapacity,
		FractionalCapacityRange: d.features.FractionalCapacityRange,
		PartitionableDevices:    true,
		DeviceTaints:            true,
		// No device here has conditions. This selects the implementation that kube-scheduler runs by default.
		DeviceBindingAndStatus: true,
	}
	described, state := d.describe(p)
	ctx := &searchContext{Context: budget.ctx}
	allocator, err := structured.NewAllocator(ctx, features, state, anyClass{}, described, programs())
	if err != nil {
		return &solution{failure: err}, nil //nolint:nilerr // It is the answer, as in kube-scheduler.
	}
	results, failure := allocator.Allocate(ctx, &corev1.Node{}, d.describeClaims(p))
	budget.steps += ctx.steps + len(p.members)
	switch {
	case budget.ctx.Err() != nil:
		return nil, budget.ctx.Err()
	case failure != nil && ctx.steps > maxNodeSteps:
		return &solution{failure: errLongSearch}, nil
	}
	return &solution{fits: len(results) == len(d.claims), picks: d.picksOf(results), failure: failure}, nil
}

func (d *Demand) picksOf(results []resourcev1.AllocationResult) (picks []pick) {
	for claim, allocation := range results {
		for _, result := range allocation.Devices.Results {
			at := slices.IndexFunc(d.alternatives, func(a *Alternative) bool {
				return a.Claim == claim && a.Name == result.Request
			})
			member, _ := strconv.Atoi(strings.Trim(result.Device, "#")) // from memberID
			picks = append(picks, pick{
				alternative: d.alternatives[at],
				position:    member,
				share:       result.ShareID != nil,
				consumes:    result.ConsumedCapacity,
			})
		}
	}
	return picks
}

// describe writes a problem's devices and counters as a pool. What it reads, digestOf must cover.
func (d *Demand) describe(p problem) ([]*resourcev1.ResourceSlice, structured.AllocatedState) {
	state := structured.AllocatedState{
		AllocatedDevices:         sets.New[structured.DeviceID](),
		AllocatedSharedDeviceIDs: sets.New[structured.SharedDeviceID](),
		AggregatedCapacity:       structured.NewConsumedCapacityCollection(),
	}
	spec := resourcev1.ResourceSliceSpec{
		Driver:   placeholder,
		Pool:     resourcev1.ResourcePool{Name: placeholder, ResourceSliceCount: 2},
		AllNodes: new(true),
	}
	ofDevices := &resourcev1.ResourceSlice{ObjectMeta: metav1.ObjectMeta{Name: "devices"}, Spec: spec}
	ofCounters := &resourcev1.ResourceSlice{ObjectMeta: metav1.ObjectMeta{Name: "counters"}, Spec: spec}

	var used counterSets
	for member, position := range p.members {
		c := &p.candidates[position]
		ofDevices.Spec.Devices = append(ofDevices.Spec.Devices, d.describeDevice(c, member, &used))
		if len(c.consumed) > 0 {
			state.AggregatedCapacity.Insert(structured.NewDeviceConsumedCapacity(memberID(member), c.consumed))
		}
	}
	for i, set := range used {
		ofCounters.Spec.SharedCounters = append(ofCounters.Spec.SharedCounters,
			resourcev1.CounterSet{Name: strconv.Itoa(i), Counters: set.left})
	}
	for i := range d.constraints {
		values, _ := p.valuesOf(&d.constraints[i])
		for member, value := range values {
			if value != noValue {
				attributes := ofDevices.Spec.Devices[member].Attributes
				attributes[resourcev1.QualifiedName(valueName(i))] = resourcev1.DeviceAttribute{IntValue: new(int64(value))}
			}
		}
	}
	// The allocator changes the form of quantities that it compares, and others share these.
	return []*resourcev1.ResourceSlice{ofDevices.DeepCopy(), ofCounters.DeepCopy()}, state
}

func (d *Demand) describeDevice(c *candidate, member int, used *counterSets) resourcev1.Device {
	device := resourcev1.Device{
		Name:                     memberID(member).Device.String(),
		Attributes:               map[resourcev1.QualifiedName]resourcev1.DeviceAttribute{},
		Capacity:                 c.Capacity,
		AllowMultipleAllocations: &c.shared,
	}
	for i, a := range d.alternatives {
		if c.fits[i] != failing {
			suits := c.fits[i] != unfit
			device.Attributes[resourcev1.QualifiedName(fitName(a))] = resourcev1.DeviceAttribute{BoolValue: &suits}
		}
		if c.fits[i] == blocked {
			device.Taints = append(device.Taints,
				resourcev1.DeviceTaint{Key: fitName(a), Effect: resourcev1.DeviceTaintEffectNoSchedule})
		}
	}
	if c.counters != nil {
		for _, consumption := range c.ConsumesCounters {
			set := strconv.Itoa(used.numberOf(c.counters.sets[consumption.CounterSet]))
			device.ConsumesCounters = append(device.ConsumesCounters,
				resourcev1.DeviceCounterConsumption{CounterSet: set, Counters: consumption.Counters})
		}
	}
	return device
}

func (d *Demand) describeClaims(p problem) []*resourcev1.ResourceClaim {
	claims := make([]*resourcev1.ResourceClaim, len(d.claims))
	for i := range claims {
		claims[i] = &resourcev1.ResourceClaim{ObjectMeta: metav1.ObjectMeta{Name: placeholder}}
	}
	for _, request := range d.Requests {
		claim := &claims[request.Alternatives[0].Claim].Spec.Devices
		claim.Requests = append(claim.Requests, d.describeRequest(request, p))
	}
	for i, constraint := range d.constraints {
		described := resourcev1.DeviceConstraint{Requests: constraint.Requests}
		name := resourcev1.FullyQualifiedName(placeholder + "/" + valueName(i))
		if constraint.MatchAttribute != nil {
			described.MatchAttribute = &name
		} else {
			described.DistinctAttribute = &name
		}
		claim := &claims[constraint.claim].Spec.Devices
		claim.Constraints = append(claim.Constraints, described)
	}
	return claims
}

func (d *Demand) describeRequest(request Request, p problem) resourcev1.DeviceRequest {
	first := request.Alternatives[0]
	described := resourcev1.DeviceRequest{Name: first.request}
	for _, a := range request.Alternatives {
		described.FirstAvailable = append(described.FirstAvailable, d.describeAlternative(a, p))
	}
	if first.Name != first.request {
		return described
	}
	only := described.FirstAvailable[0]
	return resourcev1.DeviceRequest{Name: first.request, Exactly: &resourcev1.ExactDeviceRequest{
		DeviceClassName: only.DeviceClassName,
		Selectors:       only.Selectors,
		AllocationMode:  only.AllocationMode,
		Count:           only.Count,
		AdminAccess:     first.adminAccess,
		Tolerations:     only.Tolerations,
		Capacity:        only.Capacity,
	}}
}

func (d *Demand) describeAlternative(a *Alternative, p problem) resourcev1.DeviceSubRequest {
	described := resourcev1.DeviceSubRequest{
		Name:            strings.TrimPrefix(a.Name, a.request+"/"),
		DeviceClassName: placeholder,
		AllocationMode:  a.AllocationMode,
		Count:           a.Count,
	}
	if p.eligibleFor(a) < int64(len(p.members)) {
		expression := fmt.Sprintf("device.attributes[%q].%s", placeholder, fitName(a))
		described.Selectors = []resourcev1.DeviceSelector{{CEL: &resourcev1.CELDeviceSelector{Expression: expression}}}
	}
	for _, other := range d.alternatives {
		if other != a && other.WantsAll() {
			described.Tolerations = append(described.Tolerations, resourcev1.DeviceToleration{Key: fitName(other)})
		}
	}
	if a.Capacity != nil {
		described.Capacity = &resourcev1.CapacityRequirements{Requests: cappedAmounts(a.Capacity.Requests)}
	}
	return described
}

// withRealNames rewrites an error of the allocator for the node that p is from.
func (p problem) withRealNames(failure error) error {
	text := failure.Error()
	for member, position := range p.members {
		c := &p.candidates[position]
		id := memberID(member).String()
		if c.failure != nil && strings.Contains(text, id+": CEL") {
			return c.failure
		}
		text = strings.ReplaceAll(text, id, c.String())
	}
	return errors.New(strings.TrimPrefix(text, "claim "+placeholder+", "))
}
