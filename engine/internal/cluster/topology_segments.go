package cluster

import (
	"cmp"
	"slices"

	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/berth-sched/berth/engine/internal/nodeset"
)

// TopologySegment gathers the free volumes and capacity pools of one class that share a
// node selector. Nodes and sites know each other, so what a node can reach is
// a short list, whatever the number of volumes and the form of their affinity.
type TopologySegment struct {
	Class   string
	Reading Reading
	// Volumes are ordered by size, then name.
	Volumes []*Volume
	// Pools are ordered by name, and Room says what promises leave of each.
	Capacities []StorageCapacity
	Room       []int64

	key      segmentKey
	selector NodeSelector
	nodes    nodeset.Posting
	promises map[Key]int64
	promised int64 // the sum of promises
}

// Reading says under which reading of node affinity a site's volumes are there.
type Reading uint8

// The readings; see Reach.
const (
	EitherReading Reading = iota
	ExactOnly
	ByLabelsOnly
)

type segmentKey struct {
	class, selector string
	reading         Reading
}

// nameScope files the sites that select a node by name.
const nameScope = "name"

// editSite changes the site for a class and selector, which exists only while
// it holds something.
func (c *Cluster) editSegment(class string, selector NodeSelector, reading Reading, edit func(*TopologySegment)) {
	key := segmentKey{class, selector.String(), reading}
	segment := c.segments[key]
	if segment == nil {
		segment = c.openSegment(key, selector)
	}
	edit(segment)
	c.touchSegment(segment)
	if len(segment.Volumes)+len(segment.Capacities) == 0 {
		for id := range segment.nodes.All() {
			c.nodes[id].Segments = without(c.nodes[id].Segments, segment)
		}
		delete(c.segments, key)
		c.segmentsByNode.remove(segment)
	}
}

func (c *Cluster) openSegment(key segmentKey, selector NodeSelector) *TopologySegment {
	segment := &TopologySegment{Class: key.class, Reading: key.reading, key: key, selector: selector}
	c.segments[key] = segment
	for _, term := range selector.alternatives() {
		if at := slices.IndexFunc(term.names, func(n nameRequirement) bool { return n.equal }); at >= 0 {
			c.segmentsByNode.addAt(segment, anchor{nameScope, label{nameScope, term.names[at].name}})
		} else {
			c.segmentsByNode.add(segment, everyScope, term.labels)
		}
	}
	c.scratch.Reset(c.Capacity())
	for id := range c.Select(&c.scratch, selector).All() {
		c.connect(c.nodes[id], segment, true)
	}
	return segment
}

func (c *Cluster) touchSegment(segment *TopologySegment) {
	for id := range segment.nodes.All() {
		c.SupplyChanges.touch(id)
	}
}

func (c *Cluster) joinSegments(node *Node) {
	for scope, set := range map[string]labels.Set{everyScope: node.Labels, nameScope: {nameScope: node.Name}} {
		for segment := range c.segmentsByNode.candidates(scope, set) {
			if segment.selector.Matches(node.Node) && !slices.Contains(node.Segments, segment) {
				c.connect(node, segment, true)
			}
		}
	}
}

func (c *Cluster) leaveSegments(node *Node) {
	for len(node.Segments) > 0 {
		c.connect(node, node.Segments[0], false)
	}
}

func (c *Cluster) connect(node *Node, segment *TopologySegment, add bool) {
	if add {
		node.Segments = append(node.Segments, segment)
		segment.nodes.Add(node.ID)
	} else {
		node.Segments = without(node.Segments, segment)
		segment.nodes.Remove(node.ID)
	}
	for _, p := range c.promised[node.Name] {
		c.charge(segment, p, add)
	}
}

// CompareVolumes is the order in which free volumes are chosen.
func CompareVolumes(a, b *Volume) int {
	if a.Size != b.Size {
		return cmp.Compare(a.Size, b.Size)
	}
	return cmp.Compare(a.Name, b.Name)
}

// stock adds a free volume to its site or takes it out.
func (c *Cluster) stock(v *Volume, selector NodeSelector, reading Reading, add bool) {
	c.editSegment(v.Class, selector, reading, func(segment *TopologySegment) {
		at, _ := slices.BinarySearchFunc(segment.Volumes, v, CompareVolumes)
		if add {
			segment.Volumes = slices.Insert(segment.Volumes, at, v)
		} else {
			segment.Volumes = slices.Delete(segment.Volumes, at, at+1)
		}
	})
}

func (c *Cluster) setStorageCapacity(was, now *storagev1.CSIStorageCapacity) {
	index := func(object *storagev1.CSIStorageCapacity, add bool) {
		if object == nil {
			return
		}
		c.editSegment(object.StorageClassName, labelSelector(object.NodeTopology), EitherReading, func(segment *TopologySegment) {
			if add {
				segment.Capacities = append(segment.Capacities, NewStorageCapacity(object))
				slices.SortFunc(segment.Capacities, func(a, b StorageCapacity) int {
					return cmp.Or(cmp.Compare(a.Object.Name, b.Object.Name), cmp.Compare(a.Object.Namespace, b.Object.Namespace))
				})
			} else {
				segment.Capacities = slices.DeleteFunc(segment.Capacities, func(p StorageCapacity) bool { return p.Object == object })
			}
			segment.Room = segment.RoomWithout(nil)
		})
	}
	// In this order, an update does not close the site only to open it again.
	index(now, true)
	index(was, false)
}
