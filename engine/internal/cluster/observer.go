package cluster

import (
	"k8s.io/apimachinery/pkg/types"

	"github.com/berth-sched/berth/engine/internal/object"
	"github.com/berth-sched/berth/internal/kinds"
)

// Change is something that could let a rejected pod fit.
type Change struct {
	// Old and New are an object before and after. A side that does not exist is the zero Record.
	Old, New object.Record
	// Version is the resourceVersion of the event behind the change, if it has one.
	Version string
	// Released says that no watch shows the change: a scheduler gave up the room of
	// the pod in Old or, without one, volumes that it had assumed.
	Released bool
	// Devices says that what it gave up was a pending allocation.
	Devices bool
}

func (c *Cluster) notify(change Change) {
	if c.Observer != nil {
		c.Observer(change)
	}
}

// unboundPod returns a pod as it takes up room without being bound: assumed, nominated, or else nil.
func (c *Cluster) unboundPod(uid types.UID) *object.Pod {
	if assumption, ok := c.assumed[uid]; ok {
		return assumption.pod
	}
	return c.nominees[uid]
}

// notifyIfReleased reports that the room of was is free, unless the pod still has it.
// Callers defer it, so that was is the result of unboundPod from before their change.
func (c *Cluster) notifyIfReleased(was *object.Pod) {
	if was == nil || c.Observer == nil {
		return
	}
	now := c.unboundPod(was.UID)
	stored := c.Lookup(kinds.Pod, was.Key).Pod()
	if now == nil && stored != nil && stored.UID == was.UID && stored.NodeName != "" {
		now = stored
	}
	// A nominee keeps out only pods of equal or lower priority, so it holds less than a placed pod.
	placed := now != nil && now.NodeName == was.NodeName+was.NominatedNode
	stillNominated := now != nil && was.NominatedNode != "" && now.NominatedNode == was.NominatedNode
	if !placed && !stillNominated {
		c.notify(Change{Old: was.Record(), Released: true})
	}
}
