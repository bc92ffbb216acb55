package cluster

import (
	"cmp"
	"slices"

	"github.com/berth-sched/berth/engine/internal/nodeset"
	"github.com/berth-sched/berth/engine/internal/object"
	"github.com/berth-sched/berth/engine/internal/selector"
)

// TopologySegment gathers the free volumes and the capacities of one class that share a node selector.
// Each node lists its segments, so it meets only the storage that it can reach, whatever the form of the affinity.
type TopologySegment struct {
	// ID tells segments apart. A node lists them in its order.
	ID    uint64
	Class string
	Match AffinityMatch
	// Volumes are ordered by size, then name.
	Volumes []*object.Volume
	// Capacities are ordered by name.
	Capacities []StorageCapacity

	key      segmentKey
	selector selector.Node
	nodes    nodeset.Posting
	// provisioning holds the sizes of the class's PVCs whose selected node is in the segment.
	provisioning      map[Key]int64
	provisioningTotal int64
}

// AffinityMatch says by which form of their node affinity a segment's volumes match its nodes.
// A volume with matchFields is in two segments, one for each form; see VolumeAffinity.
type AffinityMatch uint8

// The ways to match.
const (
	MatchAlways AffinityMatch = iota
	MatchExactOnly
	MatchLabelsOnly
)

type segmentKey struct {
	class, selector string
	match           AffinityMatch
}

// editSegment changes the segment for a class and selector, which exists only while it holds something.
func (c *Cluster) editSegment(class string, nodes selector.Node, match AffinityMatch, edit func(*TopologySegment)) {
	key := segmentKey{class, nodes.String(), match}
	segment := c.segments[key]
	if segment == nil {
		segment = c.openSegment(key, nodes)
	}
	edit(segment)
	c.touchSegment(segment)
	if len(segment.Volumes)+len(segment.Capacities) == 0 {
		for id := range segment.nodes.All() {
			c.nodes[id].Segments = without(c.nodes[id].Segments, segment)
		}
		delete(c.segments, key)
		c.segmentsByNode.Remove(segment)
	}
}

func (c *Cluster) openSegment(key segmentKey, nodes selector.Node) *TopologySegment {
	c.lastSegmentID++
	segment := &TopologySegment{ID: c.lastSegmentID, Class: key.class, Match: key.match, key: key, selector: nodes}
	c.segments[key] = segment
	c.segmentsByNode.Add(segment, nodes)
	c.scratch.Reset(c.Capacity())
	for id := range c.Select(&c.scratch, nodes).All() {
		c.join(c.nodes[id], segment)
	}
	return segment
}

func (c *Cluster) touchSegment(segment *TopologySegment) {
	for id := range segment.nodes.All() {
		c.SupplyChanges.touch(id)
	}
}

func (c *Cluster) joinSegments(node *Node) {
	candidates := slices.Collect(c.segmentsByNode.Candidates(node.Node))
	slices.SortFunc(candidates, func(a, b *TopologySegment) int { return cmp.Compare(a.ID, b.ID) })
	for _, segment := range slices.Compact(candidates) {
		if segment.selector.Matches(node.Node) {
			c.join(node, segment)
		}
	}
}

func (c *Cluster) join(node *Node, segment *TopologySegment) {
	node.Segments = append(node.Segments, segment)
	segment.nodes.Add(node.ID)
	c.countProvisioningOn(node, segment, true)
}

func (c *Cluster) leaveSegments(node *Node) {
	for _, segment := range node.Segments {
		segment.nodes.Remove(node.ID)
		c.countProvisioningOn(node, segment, false)
	}
	node.Segments = nil
}

func (c *Cluster) countProvisioningOn(node *Node, segment *TopologySegment, add bool) {
	changed := false
	for _, pvc := range c.provisioningByNode[node.Name] {
		if segment.countProvisioning(pvc, add) {
			changed = true
		}
	}
	if changed {
		c.touchSegment(segment)
	}
}

// CompareVolumes is the order in which free volumes are chosen.
func CompareVolumes(a, b *object.Volume) int {
	if a.Size != b.Size {
		return cmp.Compare(a.Size, b.Size)
	}
	return cmp.Compare(a.Name, b.Name)
}

// indexFreeVolume adds a volume to its segment or takes it out.
func (c *Cluster) indexFreeVolume(v *object.Volume, nodes selector.Node, match AffinityMatch, add bool) {
	c.editSegment(v.Class, nodes, match, func(segment *TopologySegment) {
		at, _ := slices.BinarySearchFunc(segment.Volumes, v, CompareVolumes)
		if add {
			segment.Volumes = slices.Insert(segment.Volumes, at, v)
		} else {
			segment.Volumes = slices.Delete(segment.Volumes, at, at+1)
		}
	})
}
