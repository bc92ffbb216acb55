package devices

import (
	"slices"

	"github.com/google/uuid"
	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
)

// Allocation writes what an outcome that fits on node gives to one of the demand's claims. It has no
// configuration. The IDs of shares, which are random in a cluster, are made from seed.
func (o Outcome) Allocation(claim int, node, seed string) *resourcev1.AllocationResult {
	allocation := &resourcev1.AllocationResult{}
	var allocated []*Device
	for _, p := range o.picks {
		if p.alternative.Claim != claim {
			continue
		}
		result := resourcev1.DeviceRequestAllocationResult{
			Request:                  p.alternative.Name,
			Driver:                   p.device.Slice.Pool.Driver,
			Pool:                     p.device.Slice.Pool.Name,
			Device:                   p.device.Name,
			Tolerations:              p.alternative.Tolerations,
			BindingConditions:        p.device.BindingConditions,
			BindingFailureConditions: p.device.BindingFailureConditions,
			ConsumedCapacity:         cappedAmounts(p.consumes),
		}
		if p.alternative.isAdmin() {
			result.AdminAccess = new(true)
		}
		if p.share {
			id := uuid.NewSHA1(uuid.Nil, []byte(seed+" "+result.Request+" "+p.device.String()))
			result.ShareID = new(types.UID(id.String()))
		}
		allocation.Devices.Results = append(allocation.Devices.Results, result)
		allocated = append(allocated, p.device)
	}
	allocation.NodeSelector = nodesReaching(allocated, node)
	return allocation
}

// nodesReaching selects the nodes that can use all of the devices allocated for node. Nil means all.
func nodesReaching(allocated []*Device, node string) *corev1.NodeSelector {
	var common corev1.NodeSelectorTerm
	for _, device := range allocated {
		name := device.Slice.Spec.NodeName
		nodes := device.Slice.Spec.NodeSelector
		if device.nodes != nil {
			name = device.NodeName
			nodes = device.NodeSelector
		}
		if name != nil || ptr.Deref(device.BindsToNode, false) {
			return onlyNode(node)
		}
		// The API allows a slice one term.
		for _, term := range ptr.Deref(nodes, corev1.NodeSelector{}).NodeSelectorTerms {
			common.MatchExpressions = withRequirements(common.MatchExpressions, term.MatchExpressions)
			common.MatchFields = withRequirements(common.MatchFields, term.MatchFields)
		}
	}
	if len(common.MatchExpressions)+len(common.MatchFields) == 0 {
		return nil
	}
	return &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{common}}
}

func withRequirements(list, more []corev1.NodeSelectorRequirement) []corev1.NodeSelectorRequirement {
	for _, requirement := range more {
		same := func(r corev1.NodeSelectorRequirement) bool { return equality.Semantic.DeepEqual(r, requirement) }
		if !slices.ContainsFunc(list, same) {
			list = append(list, requirement)
		}
	}
	return list
}
