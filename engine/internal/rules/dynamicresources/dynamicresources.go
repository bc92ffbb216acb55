// Package dynamicresources finds the nodes on which a pod's ResourceClaims can be allocated, or already are.
// It has no probe: evicting a pod frees no device until a controller deallocates its claim, so preemption never tries.
package dynamicresources

import (
	"errors"
	"time"

	configv1 "k8s.io/kube-scheduler/config/v1"
	"k8s.io/utils/clock"

	"github.com/berth-sched/berth/engine/internal/cluster"
	"github.com/berth-sched/berth/engine/internal/devices"
	"github.com/berth-sched/berth/engine/internal/nodeset"
	"github.com/berth-sched/berth/engine/internal/rule"
)

const name = "DynamicResources"

// kube-scheduler's reasons.
const (
	reasonCannotAllocate = "cannot allocate all claims"
	reasonInvalidPool    = "invalid resource pools were encountered"
	reasonNotAvailable   = "resourceclaim not available on the node"
	reasonStaleClaim     = "cannot schedule extended resource claim"
	reasonCannotFit      = "cannot fit resource"
)

const defaultBindingTimeout = 10 * time.Minute

// Rule is DynamicResources.
type Rule struct {
	features          devices.Features
	extendedResources bool
	scores            bool
	bindingTimeout    time.Duration
	clock             clock.PassiveClock
}

// New configures the rule from DynamicResourcesArgs. Its filterTimeout has no say: searches are bounded in steps.
func New(config rule.Config) (rule.Rule, error) {
	args, err := rule.DecodeArgs[configv1.DynamicResourcesArgs](config)
	if err != nil {
		return nil, err
	}
	f := config.Features
	r := &Rule{
		features: devices.Features{
			AdminAccess:             f.DRAAdminAccess,
			PrioritizedList:         f.DRAPrioritizedList,
			PartitionableDevices:    f.DRAPartitionableDevices,
			ConsumableCapacity:      f.DRAConsumableCapacity,
			FractionalCapacityRange: f.DRAFractionalCapacityRange,
			Taints:                  f.DRADeviceTaints,
			TaintRules:              f.DRADeviceTaintRules,
			BindingConditions:       f.DRADeviceBindingConditions && f.DRAResourceClaimDeviceStatus,
		},
		extendedResources: f.DRAExtendedResource,
		// The score comes from what the filter found.
		scores:         f.ScoresPrioritizedLists && f.DRAPrioritizedList && config.Filters(name),
		bindingTimeout: defaultBindingTimeout,
		clock:          config.Clock,
	}
	if args.BindingTimeout != nil {
		r.bindingTimeout = args.BindingTimeout.Duration
	}
	if r.bindingTimeout < time.Second {
		return nil, errors.New("bindingTimeout: must be at least 1s")
	}
	return r, nil
}

// Name implements rule.Rule.
func (*Rule) Name() string { return name }

// PreFilter implements rule.PreFilter.
func (r *Rule) PreFilter(c *rule.Cycle) (names []string, reason string) {
	return nil, r.claimsOf(c).obstacle.reason
}

// Filter implements rule.Filter.
func (r *Rule) Filter(c *rule.Cycle, statuses *rule.NodeStatuses) {
	claims := r.claimsOf(c)
	switch {
	case claims == noClaims:
		return
	case claims.obstacle.reason != "":
		statuses.Reject(statuses.Open, rule.Unresolvable, claims.obstacle.reason)
		return
	case claims.staleExtended != nil:
		statuses.Reject(statuses.Open, rule.Unresolvable, reasonStaleClaim)
		return
	}
	for _, resource := range claims.unbacked {
		statuses.Reject(withoutEntry(c, statuses.Open, resource), rule.Unresolvable, reasonCannotFit)
	}
	for _, group := range claims.groups {
		nodes := c.Copy(group.nodes).Intersect(statuses.Open)
		if !nodes.Empty() {
			view := r.outcomesOf(c, group)
			view.Read(c, nodes, func() { view.reject(c, statuses, nodes) })
		}
	}
	if c.Failure != nil {
		statuses.Reject(statuses.Open, rule.Unresolvable, rule.ReasonFailed)
	}
	for _, claim := range claims.allocated {
		statuses.Keep(r.availableOn(c, claim), rule.Unresolvable, reasonNotAvailable)
	}
}

// Score implements rule.Scorer: the earlier the subrequests that a node satisfies, the better.
func (r *Rule) Score(c *rule.Cycle) rule.Scores {
	claims := r.claimsOf(c)
	if !r.scores || len(claims.groups) == 0 || !claims.prioritized() {
		return rule.Scores{}
	}
	var allocated int64
	for _, claim := range claims.allocated {
		allocated += devices.ScoreOf(claim)
	}
	raw := c.Int64s()
	for _, group := range claims.groups {
		nodes := c.Copy(group.nodes).Intersect(c.Feasible)
		view := r.outcomesOf(c, group)
		view.Read(c, nodes, func() {
			for id := range nodes.All() {
				raw[id] = allocated + int64(view.scores[id])
			}
		})
	}
	return c.Normalize(c.Feasible, raw, rule.ShareOfHighest)
}

// Allocate implements rule.DeviceAllocator.
func (r *Rule) Allocate(c *rule.Cycle, node *cluster.Node) (allocations []cluster.DeviceAllocation) {
	claims := r.claimsOf(c)
	group := claims.groupOf(node.ID)
	if group == nil || len(group.specs) == 0 {
		return nil
	}
	outcome, known := solve(c, r.outcomesOf(c, group).demand, node)
	if !known {
		return nil
	}
	for i := range group.specs {
		allocation := cluster.DeviceAllocation{Requests: group.specs[i].Requests}
		if i < len(claims.unallocated) {
			claim := claims.unallocated[i]
			allocation = cluster.DeviceAllocation{Claim: claim.Name, ClaimUID: claim.UID, ClaimVersion: claim.ResourceVersion}
		}
		allocation.Result = outcome.Allocation(i, node.Name, c.Pod.String()+" "+allocation.Claim)
		allocations = append(allocations, allocation)
	}
	return allocations
}

func solve(c *rule.Cycle, demand *devices.Demand, node *cluster.Node) (_ devices.Outcome, known bool) {
	supply := c.Cluster.DeviceSupply(node)
	var outcome devices.Outcome
	known = c.WithBudget(func(budget *devices.Budget) (err error) {
		outcome, err = demand.Solve(supply, budget)
		return err
	})
	return outcome, known
}

func (c *podClaims) groupOf(id nodeset.ID) *group {
	for _, g := range c.groups {
		if g.nodes.Has(id) {
			return g
		}
	}
	return nil
}
