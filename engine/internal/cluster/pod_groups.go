package cluster

import (
	"context"
	"iter"
	"maps"
	"slices"

	schedulingv1beta1 "k8s.io/api/scheduling/v1beta1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"github.com/berth-sched/berth/engine/internal/nodeset"
	"github.com/berth-sched/berth/engine/internal/object"
	"github.com/berth-sched/berth/internal/kinds"
)

// memberIndex holds pods by the PodGroup that they name.
type memberIndex map[Key]sets.Set[*object.Pod]

// put passes over nil, and pods without a group.
func (m memberIndex) put(pod *object.Pod, add bool) {
	if pod == nil || pod.Group == "" {
		return
	}
	key := pod.GroupKey()
	if m[key] == nil {
		m[key] = sets.New[*object.Pod]()
	}
	put(m[key], pod, sets.Empty{}, add)
	if len(m[key]) == 0 {
		delete(m, key)
	}
}

// PodGroup returns the named group, or nil.
func (c *Cluster) PodGroup(key Key) *schedulingv1beta1.PodGroup {
	return object.As[*schedulingv1beta1.PodGroup](c.Lookup(kinds.PodGroup, key))
}

// Members yields the pods that name a group, as the watch has them.
func (c *Cluster) Members(group Key) iter.Seq[*object.Pod] { return maps.Keys(c.storedMembers[group]) }

// PlacedMembers yields the members of a group that are bound or assumed.
func (c *Cluster) PlacedMembers(group Key) iter.Seq[*object.Pod] {
	return maps.Keys(c.placedMembers[group])
}

// HasMemberBelow reports whether any node in set holds a member of a pod group whose priority may be lower.
// To preemption a member has the priority of its group or, if that has a parent, of a CompositePodGroup.
func (c *Cluster) HasMemberBelow(set nodeset.Set, priority int32) bool {
	for key, members := range c.placedMembers {
		group := c.PodGroup(key)
		allBelow := group != nil &&
			(ptr.Deref(group.Spec.Priority, priority) < priority || group.Spec.ParentCompositePodGroupName != nil)
		for pod := range members {
			if (allBelow || pod.Priority < priority) && set.Has(c.nodesByName[pod.NodeName].ID) {
				return true
			}
		}
	}
	return false
}

// AssumeMember is Assume for a member in a trial of its group. RollBack undoes it without a trace.
func (c *Cluster) AssumeMember(
	owner Owner, pod *object.PendingPod, node string, volumes []ClaimPlan, devices ...DeviceAllocation,
) {
	// Another pod's assumption of a shared claim must outlast the trial.
	var free []ClaimPlan
	for _, plan := range volumes {
		if c.assumedPVs[plan.Volume] == nil && c.assumedPVCs[Key{Namespace: pod.Namespace, Name: plan.Claim}] == nil {
			free = append(free, plan)
		}
	}
	devices = slices.DeleteFunc(slices.Clone(devices), func(allocation DeviceAllocation) bool {
		return c.pendingByClaim[Key{Namespace: pod.Namespace, Name: allocation.Claim}] != nil
	})
	c.keepingNomination(pod.Pod, func() { c.Assume(owner, pod, node, free, devices...) })
}

// RollBack undoes AssumeMember.
func (c *Cluster) RollBack(pod *object.Pod) { c.keepingNomination(pod, func() { c.Forget(pod.UID) }) }

func (c *Cluster) keepingNomination(pod *object.Pod, change func()) {
	nomination, reported := c.nominated[pod.UID]
	change()
	if reported {
		c.nominated[pod.UID] = nomination
		c.refreshNominee(pod.Key, pod.UID)
	}
}

// WithoutPodsBelow calls use while the placed pods of lower priority are off their nodes, unless there
// are none or ctx ends first.
func (c *Cluster) WithoutPodsBelow(ctx context.Context, priority int32, use func()) {
	var lower []*object.Pod
	defer func() {
		for _, pod := range lower {
			c.place(pod)
		}
	}()
	for _, placed := range c.placed {
		if placed.pod == nil || placed.pod.Priority >= priority {
			continue
		}
		if ctx.Err() != nil {
			return
		}
		c.unplace(placed.pod)
		lower = append(lower, placed.pod)
	}
	if len(lower) > 0 {
		use()
	}
}
