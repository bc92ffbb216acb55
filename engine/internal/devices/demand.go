package devices

import (
	"slices"
	"sync"

	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/utils/ptr"
)

// Features are the feature gates that change an allocation.
type Features struct {
	AdminAccess, PrioritizedList, PartitionableDevices, ConsumableCapacity bool
	Taints, TaintRules, BindingConditions, FractionalCapacityRange         bool
}

// Demand is claims that must be allocated together. All pods whose claims have the same specs share one.
type Demand struct {
	// Requests are those of all claims, in order.
	Requests []Request

	features     Features
	claims       []resourcev1.DeviceClaim
	alternatives []*Alternative
	constraints  []Constraint
	// regular says that only a selector can make the allocator fail, as opposed to find nothing.
	regular bool
	// wantsAll is an alternative with the mode All, if there is one.
	wantsAll *Alternative

	mu        sync.Mutex
	solutions map[digest]*solution
}

// Request is satisfied by the first of its alternatives that can be.
type Request struct {
	Alternatives []*Alternative
}

// Alternative is a subrequest, or all there is to a request without any. Its Name is as in an allocation.
type Alternative struct {
	resourcev1.DeviceSubRequest
	// Claim is an index into the demand's claims.
	Claim int
	// AllSelectors are the class's, of which there are ClassSelectors, and then the request's.
	AllSelectors   []*Selector
	ClassSelectors int

	index       int
	request     string
	adminAccess *bool
	score       int64
}

// Constraint is one of a claim's constraints.
type Constraint struct {
	resourcev1.DeviceConstraint
	claim int
}

// Attribute names what the devices must have in common, or must not.
func (c *Constraint) Attribute() string {
	return string(ptr.Deref(c.MatchAttribute, ptr.Deref(c.DistinctAttribute, "")))
}

func (c *Constraint) covers(a *Alternative) bool {
	named := slices.Contains(c.Requests, a.request) || slices.Contains(c.Requests, a.Name)
	return c.claim == a.Claim && (len(c.Requests) == 0 || named)
}

// NewDemand prepares claims, for which classOf must know every class.
func NewDemand(claims []resourcev1.DeviceClaim, classOf func(string) *resourcev1.DeviceClass, f Features) *Demand {
	d := &Demand{features: f, claims: claims, regular: true, solutions: map[digest]*solution{}}
	for at, claim := range claims {
		var most int64
		for _, request := range claim.Requests {
			alternatives := alternativesOf(request)
			var largest int64
			for _, a := range alternatives {
				d.addAlternative(a, at, classOf(a.DeviceClassName))
				largest = max(largest, min(a.Count, resourcev1.AllocationResultsMaxSize+1))
			}
			most += largest
			d.Requests = append(d.Requests, Request{alternatives})
		}
		d.regular = d.regular && most <= resourcev1.AllocationResultsMaxSize
		for _, constraint := range claim.Constraints {
			d.constraints = append(d.constraints, Constraint{constraint, at})
		}
	}
	return d
}

func alternativesOf(request resourcev1.DeviceRequest) []*Alternative {
	if exact := request.Exactly; exact != nil {
		return []*Alternative{{
			DeviceSubRequest: resourcev1.DeviceSubRequest{
				Name:            request.Name,
				DeviceClassName: exact.DeviceClassName,
				Selectors:       exact.Selectors,
				AllocationMode:  exact.AllocationMode,
				Count:           exact.Count,
				Tolerations:     exact.Tolerations,
				Capacity:        exact.Capacity,
			},
			request:     request.Name,
			adminAccess: exact.AdminAccess,
		}}
	}
	alternatives := make([]*Alternative, len(request.FirstAvailable))
	for i, subrequest := range request.FirstAvailable {
		subrequest.Name = request.Name + "/" + subrequest.Name
		score := int64(resourcev1.FirstAvailableDeviceRequestMaxSize - i)
		alternatives[i] = &Alternative{DeviceSubRequest: subrequest, request: request.Name, score: score}
	}
	return alternatives
}

func (d *Demand) addAlternative(a *Alternative, claim int, class *resourcev1.DeviceClass) {
	a.Claim = claim
	a.index = len(d.alternatives)
	a.AllSelectors = selectorsOf(slices.Concat(class.Spec.Selectors, a.Selectors))
	a.ClassSelectors = len(class.Spec.Selectors)
	d.alternatives = append(d.alternatives, a)
	if a.WantsAll() && d.wantsAll == nil {
		d.wantsAll = a
	}
	allowed := (a.adminAccess == nil || d.features.AdminAccess) && (a.Capacity == nil || d.features.ConsumableCapacity)
	d.regular = d.regular && allowed && a.AllocationMode == resourcev1.DeviceAllocationModeExactCount
}

// WantsAll reports whether the mode is All.
func (a *Alternative) WantsAll() bool { return a.AllocationMode == resourcev1.DeviceAllocationModeAll }

func (a *Alternative) isAdmin() bool { return ptr.Deref(a.adminAccess, false) }

// WithoutConstraints returns the same requests without their claims' constraints, or nil if there are none.
func (d *Demand) WithoutConstraints(classOf func(string) *resourcev1.DeviceClass) *Demand {
	if len(d.constraints) == 0 {
		return nil
	}
	claims := make([]resourcev1.DeviceClaim, len(d.claims))
	for i, claim := range d.claims {
		claims[i].Requests = claim.Requests
	}
	return NewDemand(claims, classOf, d.features)
}

// Constraints lists those of all claims.
func (d *Demand) Constraints() []Constraint { return d.constraints }

// Bytes estimates the memory of the demand and of the solutions that it remembers.
func (d *Demand) Bytes() int {
	const perAlternative, perSolution = 512, 128
	d.mu.Lock()
	defer d.mu.Unlock()
	return perAlternative*len(d.alternatives) + perSolution*(1+len(d.Requests))*len(d.solutions)
}

// ScoreOf rates an allocated claim as Outcome.Score does a new allocation.
func ScoreOf(claim *resourcev1.ResourceClaim) (score int64) {
	for _, request := range claim.Spec.Devices.Requests {
		for _, a := range alternativesOf(request) {
			taken := func(result resourcev1.DeviceRequestAllocationResult) bool { return result.Request == a.Name }
			if slices.ContainsFunc(claim.Status.Allocation.Devices.Results, taken) {
				score += a.score
			}
		}
	}
	return score
}
