// Package volumesafety keeps pods off nodes that kube-scheduler accepts although their volumes would fail there.
// It rejects a node where that is certain, and steers away from one where it is only likely.
package volumesafety

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-sched/berth/engine/internal/rule"
	"github.com/berth-sched/berth/engine/internal/volumeplan"
)

// Name is the rule's name in profiles.
const Name = "VolumeSafety"

// The rule's messages.
const (
	pinnedElsewhere   = "node(s) didn't match the node name in a PersistentVolume's node affinity"
	attachedElsewhere = "node(s) could not attach a volume that is in use on another node"
	capacityTooSmall  = "node(s) had a storage pool with less capacity than the claim"
	capacityExceeded  = "node(s) did not have enough free storage for all of the pod's claims together"
	capacityTaken     = "node(s) had their free storage promised to other claims"
	driverMissing     = "node(s) did not run the CSI driver of one of the pod's volumes"
	attachLimitFilled = "node(s) had their attach limit filled by migrated in-tree volumes"
)

// Args are the rule's arguments.
type Args struct {
	metav1.TypeMeta `json:",inline"`
	// StrictCapacity says that every published capacity is a total which PVCs use up. A node that is short of it is
	// then rejected, even if it is the last.
	StrictCapacity bool `json:"strictCapacity"`
}

// Rule is VolumeSafety.
type Rule struct {
	planner        *volumeplan.Planner
	strictCapacity bool
}

var _ rule.Steerer = Rule{}

// New configures the rule from Args.
func New(config rule.Config) (rule.Rule, error) {
	args, err := rule.DecodeArgs[Args](config)
	return Rule{volumeplan.NewPlanner(nil, true), args.StrictCapacity}, err
}

// Name implements rule.Rule.
func (Rule) Name() string { return Name }

// Filter implements rule.Filter. It rejects only nodes where the pod is certain not to start.
func (r Rule) Filter(c *rule.Cycle, statuses *rule.NodeStatuses) {
	if !c.Pod.HasVolumes() {
		return
	}
	r.rejectUnreachable(c, statuses)
	for _, disk := range disksInUse(c) {
		if !statuses.Open.Empty() {
			statuses.Keep(c.Expand(holders(c.Cluster, disk)), rule.Unresolvable, attachedElsewhere)
		}
	}
}

// rejectUnreachable is the part of Filter that other pods have no say in.
func (r Rule) rejectUnreachable(c *rule.Cycle, statuses *rule.NodeStatuses) {
	for _, volume := range volumeplan.Of(c).BoundVolumes(c) {
		if volume != nil && volume.Affinity.HasFields {
			excluded := volumeplan.Reaching(c, volume, false).Subtract(volumeplan.Reaching(c, volume, true))
			statuses.Reject(excluded, rule.Unresolvable, pinnedElsewhere)
		}
	}
	if outcomes := r.planner.Outcomes(c); outcomes != nil {
		statuses.Reject(outcomes.Nodes[volumeplan.PinnedElsewhere], rule.Unresolvable, pinnedElsewhere)
	}
	if r.strictCapacity {
		r.rejectShortOfCapacity(c, statuses)
	}
}

// Steer implements rule.Steerer.
func (r Rule) Steer(c *rule.Cycle, statuses *rule.NodeStatuses) {
	if !c.Pod.HasVolumes() {
		return
	}
	r.rejectShortOfCapacity(c, statuses)
	for _, missing := range r.missingDrivers(c) {
		statuses.Reject(missing.nodes, rule.Unresolvable, driverMissing)
	}
	for _, filled := range filledAttachLimits(c) {
		statuses.Reject(filled.nodes, rule.Unresolvable, attachLimitFilled)
	}
}

func (r Rule) rejectShortOfCapacity(c *rule.Cycle, statuses *rule.NodeStatuses) {
	if outcomes := r.planner.Outcomes(c); outcomes != nil {
		statuses.Reject(outcomes.Nodes[volumeplan.CapacityTooSmall], rule.Unresolvable, capacityTooSmall)
		statuses.Reject(outcomes.Nodes[volumeplan.CapacityExceeded], rule.Unresolvable, capacityExceeded)
		statuses.Reject(outcomes.Nodes[volumeplan.CapacityTaken], rule.Unresolvable, capacityTaken)
	}
}
