package dynamicresources

import (
	"slices"

	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/berth-sched/berth/engine/internal/nodeset"
	"github.com/berth-sched/berth/engine/internal/rule"
	"github.com/berth-sched/berth/engine/internal/selector"
)

// availableOn lends the set of nodes on which a pod can use an allocated claim.
func (r *Rule) availableOn(c *rule.Cycle, claim *resourcev1.ResourceClaim) nodeset.Set {
	if r.bindingFault(claim) != "" {
		return c.Set()
	}
	nodes, _ := selector.ParseNode(claim.Status.Allocation.NodeSelector) // a broken term matches nothing
	return c.Select(nodes)
}

// bindingFault says why an allocated claim's devices will never be ready, or returns "". Like kube-scheduler,
// it looks no further than the first device that is not ready.
func (r *Rule) bindingFault(claim *resourcev1.ResourceClaim) string {
	if !r.features.BindingConditions {
		return ""
	}
	allocation := claim.Status.Allocation
	for _, result := range allocation.Devices.Results {
		if len(result.BindingConditions) == 0 {
			continue
		}
		at := slices.IndexFunc(claim.Status.Devices, func(s resourcev1.AllocatedDeviceStatus) bool {
			return s.Driver == result.Driver && s.Pool == result.Pool && s.Device == result.Device
		})
		holds := func(condition string) bool {
			return at >= 0 && meta.IsStatusConditionTrue(claim.Status.Devices[at].Conditions, condition)
		}
		if failed := slices.IndexFunc(result.BindingFailureConditions, holds); failed >= 0 {
			return "device " + result.Device + " reports " + result.BindingFailureConditions[failed]
		}
		awaited := slices.IndexFunc(result.BindingConditions, func(condition string) bool { return !holds(condition) })
		switch since := allocation.AllocationTimestamp; {
		case awaited < 0:
		case since != nil && r.clock != nil && r.clock.Since(since.Time) > r.bindingTimeout:
			return "device " + result.Device + " has not reported " + result.BindingConditions[awaited] + " in time"
		default:
			return ""
		}
	}
	return ""
}
