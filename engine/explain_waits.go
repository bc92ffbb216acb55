package engine

import (
	"fmt"
	"slices"

	"github.com/berth-sched/berth/engine/internal/object"
	"github.com/berth-sched/berth/engine/internal/volumeplan"
	"github.com/berth-sched/berth/internal/kinds"
	"github.com/berth-sched/berth/internal/prose"
)

// Wait is a reason, other than the lack of a node, for a pod to be pending.
type Wait struct {
	Reason WaitReason
	Text   string
}

// WaitReason is a kind of Wait that programs can tell apart.
type WaitReason string

// The reasons to wait.
const (
	WaitTerminating    WaitReason = "Terminating"
	WaitGated          WaitReason = "SchedulingGated"
	WaitOtherScheduler WaitReason = "OtherScheduler"
	WaitProvisioning   WaitReason = "Provisioning"
	WaitPreemption     WaitReason = "Preemption"
	WaitNeverStarts    WaitReason = "NeverStarts"
)

// explainPlaced answers for a pod of the cluster that has its node.
func (c *cycle) explainPlaced() (Explanation, bool) {
	stored := c.Cluster.Lookup(kinds.Pod, c.Pod.Key).Pod()
	if stored == nil || stored.UID != c.Pod.UID {
		return Explanation{}, false
	}
	if stored.NodeName != "" {
		return explainBound(c.Context, c.Cluster, c.Cluster.Lookup(kinds.Pod, c.Pod.Key), c.Features), true
	}
	node := c.Cluster.AssumedNode(stored.UID)
	if node == "" {
		return Explanation{}, false
	}
	headline := "the scheduler has chosen " + node + " and is binding the pod"
	return Explanation{Node: node, Headline: headline, Waits: c.provisioning()}, true
}

func (c *cycle) waits() []Wait {
	var waits []Wait
	add := func(reason WaitReason, format string, args ...any) {
		waits = append(waits, Wait{reason, fmt.Sprintf(format, args...)})
	}
	if c.Pod.Terminating {
		add(WaitTerminating, "the pod is being deleted, so no scheduler will place it")
	}
	var gates []string
	for _, gate := range c.Pod.Object.Spec.SchedulingGates {
		gates = append(gates, gate.Name)
	}
	if len(gates) > 0 {
		add(WaitGated, "no scheduler will try the pod until its scheduling gates are removed: %s", prose.List(gates))
	}
	if !slices.Contains(c.profile.SchedulerNames, c.Pod.SchedulerName) {
		add(WaitOtherScheduler, "the pod's schedulerName is %q, which is not in this configuration; "+
			"it waits unless such a scheduler runs", c.Pod.SchedulerName)
	}
	if node := c.Cluster.NodeNamed(c.Pod.NominatedNode); node != nil {
		leaving := c.Occupants(node, func(pod *object.Pod) bool {
			return pod.Terminating && pod.Priority < c.Pod.Priority
		})
		if len(leaving) > 0 {
			add(WaitPreemption, "the pod is nominated to %s, and waits for %s to terminate", node.Name, c.NamePods(leaving))
		}
	}
	return slices.Concat(waits, c.neverStarts(), c.provisioning())
}

func (c *cycle) provisioning() []Wait {
	var waits []Wait
	for _, pvc := range volumeplan.Of(&c.Cycle).Unbound {
		if pvc.Selected && c.Cluster.NodeNamed(pvc.SelectedNode) != nil {
			waits = append(waits, Wait{WaitProvisioning, fmt.Sprintf("claim %s waits for %s to provision its volume for %s",
				pvc.Object.Name, c.Cluster.Class(pvc.Class).Provisioner, pvc.SelectedNode)})
		}
	}
	return slices.Compact(waits)
}
