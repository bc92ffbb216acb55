package cluster

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/engine/internal/nodeset"
	"github.com/berth-sched/berth/engine/internal/object"
)

// Load is how much of one resource a node has, and how much its pods request.
type Load struct {
	Allocatable int64
	Requested   int64
	// NonZeroRequested is Requested with NonZeroRequests for containers that lack one.
	NonZeroRequested int64
}

// Free is below zero on a node that is overcommitted.
func (l Load) Free() int64 { return l.Allocatable - l.Requested }

// Resource holds each node's load of one resource.
type Resource = nodeset.Column[Load]

// noResource stands for the resources that no node has and no placed pod requests.
var noResource Resource

// Resource returns the named resource's column, valid until the next write.
func (c *Cluster) Resource(name corev1.ResourceName) *Resource {
	if column := c.resources[name]; column != nil {
		return column
	}
	return &noResource
}

// addLoad adds change to a node's load of one resource, or takes it away.
// Sums wrap around as kube-scheduler's do, so a removal always undoes its addition.
func (c *Cluster) addLoad(node *Node, name corev1.ResourceName, change Load, add bool) {
	factor := int64(sign(add))
	load := c.resources.At(name, node.ID)
	load.Allocatable += factor * change.Allocatable
	load.Requested += factor * change.Requested
	load.NonZeroRequested += factor * change.NonZeroRequested
	c.resources.Set(name, node.ID, load)
}

func (c *Cluster) indexAllocatable(node *Node, add bool) {
	for _, amount := range object.AmountsOf(node.Status.Allocatable) {
		c.addLoad(node, amount.Name, Load{Allocatable: amount.Value}, add)
	}
	c.LoadChanges.touch(node.ID)
}

func (c *Cluster) indexUsage(node *Node, pod *object.Pod, add bool) {
	if pod.UsageVaries() {
		c.varyingPods += sign(add)
	}
	if slices.Equal(pod.Usage, pod.NonZeroUsage) {
		for _, amount := range pod.Usage {
			c.addLoad(node, amount.Name, Load{Requested: amount.Value, NonZeroRequested: amount.Value}, add)
		}
	} else {
		for _, amount := range pod.Usage {
			c.addLoad(node, amount.Name, Load{Requested: amount.Value}, add)
		}
		for _, amount := range pod.NonZeroUsage {
			c.addLoad(node, amount.Name, Load{NonZeroRequested: amount.Value}, add)
		}
	}
	c.LoadChanges.touch(node.ID)
}
