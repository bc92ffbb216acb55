package cluster

import (
	"hash/fnv"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/berth-sched/berth/engine/internal/devices"
	"github.com/berth-sched/berth/engine/internal/nodeset"
	"github.com/berth-sched/berth/engine/internal/object"
	"github.com/berth-sched/berth/engine/internal/selector"
)

// Node is a node that exists, with the pods placed or assumed on it.
type Node struct {
	*corev1.Node
	// Name is a copy, made in the order of ids. The objects lie scattered, so
	// a loop that compared their names would wait for memory at every node.
	Name string
	ID   nodeset.ID
	Pods []*object.Pod
	// Segments are the free volumes and storage capacities that the node reaches.
	Segments []*TopologySegment
	// slices are the ResourceSlices that reach the node, in the allocator's order.
	slices []*devices.Slice
}

// NodeProperty is a fact about a node other than a label or taint.
type NodeProperty struct {
	kind propertyKind
	name string
}

type propertyKind uint8

const (
	cordoned propertyKind = iota
	declaresFeature
	hasCSINode
	hasDriver
	limitsDriver
	migratedPlugin
)

// Cordoned marks nodes with spec.unschedulable.
func Cordoned() NodeProperty { return NodeProperty{kind: cordoned} }

// DeclaresFeature marks nodes that list feature in status.declaredFeatures.
func DeclaresFeature(feature string) NodeProperty { return NodeProperty{declaresFeature, feature} }

// Taint identifies a taint.
type Taint struct {
	Key, Value string
	Effect     corev1.TaintEffect
}

type nodeIndex struct {
	nodes       []*Node // by id; nil where the id is free
	nodesByName map[string]*Node
	freeIDs     []nodeset.ID
	present     nodeset.Set
	nameHashes  []uint64

	nodeLabels selector.LabelIndex
	taints     nodeset.Postings[Taint]
	properties nodeset.Postings[NodeProperty]
	images     map[string]*Image
	resources  nodeset.Columns[corev1.ResourceName, Load]
}

func newNodeIndex() nodeIndex {
	return nodeIndex{
		nodesByName: map[string]*Node{},
		nodeLabels:  selector.LabelIndex{},
		taints:      nodeset.Postings[Taint]{},
		properties:  nodeset.Postings[NodeProperty]{},
		images:      map[string]*Image{},
		resources:   nodeset.Columns[corev1.ResourceName, Load]{},
	}
}

// Capacity is the length of every column. All ids are below it.
func (c *Cluster) Capacity() int { return len(c.nodes) }

// Nodes is the set of nodes that exist. The caller must not change it.
func (c *Cluster) Nodes() nodeset.Set { return c.present }

// Node returns the node with id, or nil if the id is free.
func (c *Cluster) Node(id nodeset.ID) *Node { return c.nodes[id] }

// NodeNamed returns the named node, or nil.
func (c *Cluster) NodeNamed(name string) *Node { return c.nodesByName[name] }

// NodeID returns the named node's id, if it exists.
func (c *Cluster) NodeID(name string) (nodeset.ID, bool) {
	if node := c.nodesByName[name]; node != nil {
		return node.ID, true
	}
	return 0, false
}

// NodeLabels is the index of nodes' labels. The caller must not change it.
func (c *Cluster) NodeLabels() selector.LabelIndex { return c.nodeLabels }

// Select lends the set of nodes that s matches.
func (c *Cluster) Select(scratch *nodeset.Scratch, s selector.Node) nodeset.Set {
	return s.Select(scratch, c)
}

// NameHashes is a column of Hash of each node's name.
func (c *Cluster) NameHashes() []uint64 { return c.nameHashes }

// WithLabel returns the nodes that have the label key with value.
func (c *Cluster) WithLabel(key, value string) *nodeset.Posting {
	return c.nodeLabels.ByValue(key)[value]
}

// WithLabelKey returns the nodes that have the label key.
func (c *Cluster) WithLabelKey(key string) *nodeset.Posting { return c.nodeLabels.WithKey(key) }

// WithProperty returns the nodes that have property.
func (c *Cluster) WithProperty(property NodeProperty) *nodeset.Posting { return c.properties[property] }

// Taints maps each taint to the nodes that carry it.
func (c *Cluster) Taints() nodeset.Postings[Taint] { return c.taints }

// Hash is a hash that is the same in every process.
func Hash(text string) uint64 {
	h := fnv.New64a()
	_, _ = h.Write([]byte(text))
	return h.Sum64()
}

// grow makes room for more nodes in every column.
func (c *Cluster) grow() {
	before := len(c.nodes)
	capacity := before + 64*(1+before/1024) // whole words of a set, and about 6% more
	for id := capacity - 1; id >= before; id-- {
		c.freeIDs = append(c.freeIDs, nodeset.ID(id))
	}
	c.nodes = extend(c.nodes, capacity)
	c.nameHashes = extend(c.nameHashes, capacity)
	c.present = extend(c.present, capacity/64)
	c.lowestPriority = extend(c.lowestPriority, capacity)
	for _, journal := range c.journals() {
		journal.grow(capacity)
	}
	c.views.Clear()
}

func (c *Cluster) setNode(name string, object *corev1.Node) {
	node := c.nodesByName[name]
	switch {
	case node == nil:
		c.addNode(object)
	case object == nil:
		c.removeNode(node)
	default:
		c.updateNode(node, object)
	}
}

// nodeAspect is one independently indexed part of a node.
type nodeAspect struct {
	equal func(a, b *corev1.Node) bool
	index func(c *Cluster, node *Node, add bool)
}

var nodeAspects = []nodeAspect{
	{sameLabels, (*Cluster).indexLabels},
	{sameSpec, (*Cluster).indexSpec},
	{sameAllocatable, (*Cluster).indexAllocatable},
	{sameImages, (*Cluster).indexImages},
	{sameFeatures, (*Cluster).indexFeatures},
}

func sameLabels(a, b *corev1.Node) bool { return maps.Equal(a.Labels, b.Labels) }

func sameSpec(a, b *corev1.Node) bool { return equality.Semantic.DeepEqual(a.Spec, b.Spec) }

// sameAllocatable compares integers, since comparing quantities takes time in
// proportion to their exponents.
func sameAllocatable(a, b *corev1.Node) bool {
	return slices.Equal(object.AmountsOf(a.Status.Allocatable), object.AmountsOf(b.Status.Allocatable))
}

func sameImages(a, b *corev1.Node) bool {
	return slices.EqualFunc(a.Status.Images, b.Status.Images, func(x, y corev1.ContainerImage) bool {
		return x.SizeBytes == y.SizeBytes && slices.Equal(x.Names, y.Names)
	})
}

func sameFeatures(a, b *corev1.Node) bool {
	return slices.Equal(a.Status.DeclaredFeatures, b.Status.DeclaredFeatures)
}

func (c *Cluster) addNode(object *corev1.Node) {
	if len(c.freeIDs) == 0 {
		c.grow()
	}
	last := len(c.freeIDs) - 1
	node := &Node{Node: object, Name: strings.Clone(object.Name), ID: c.freeIDs[last]}
	c.freeIDs = c.freeIDs[:last]
	c.nodes[node.ID] = node
	c.nodesByName[node.Name] = node
	c.nameHashes[node.ID] = Hash(node.Name)
	c.indexNode(node, true)

	for _, pod := range c.podsOnMissingNodes[node.Name] {
		c.place(pod)
	}
	delete(c.podsOnMissingNodes, node.Name)
}

func (c *Cluster) removeNode(node *Node) {
	pods := slices.Clone(node.Pods)
	for _, pod := range pods {
		c.unplace(pod)
	}
	if len(pods) > 0 {
		c.podsOnMissingNodes[node.Name] = pods
	}

	c.indexNode(node, false)
	c.nodes[node.ID] = nil
	delete(c.nodesByName, node.Name)
	c.freeIDs = append(c.freeIDs, node.ID)
}

func (c *Cluster) indexNode(node *Node, add bool) {
	c.present.Put(node.ID, add)
	for _, aspect := range nodeAspects {
		aspect.index(c, node, add)
	}
	c.indexCSINode(node, c.CSINode(node.Name), add)
}

func (c *Cluster) updateNode(node *Node, object *corev1.Node) {
	before := node.Node
	for _, aspect := range nodeAspects {
		if !aspect.equal(before, object) {
			node.Node = before
			aspect.index(c, node, false)
			node.Node = object
			aspect.index(c, node, true)
		}
	}
	node.Node = object
}

func (c *Cluster) indexLabels(node *Node, add bool) {
	c.nodeLabels.Put(node.ID, node.Labels, add)
	if add {
		c.joinSegments(node)
	} else {
		c.leaveSegments(node)
	}
	c.indexReachedSlices(node, add)
	c.touchAll(node.ID)
}

func (c *Cluster) indexSpec(node *Node, add bool) {
	c.properties.Put(Cordoned(), node.ID, add && node.Spec.Unschedulable)
	for _, taint := range node.Spec.Taints {
		c.taints.Put(Taint{taint.Key, taint.Value, taint.Effect}, node.ID, add)
	}
}

func (c *Cluster) indexFeatures(node *Node, add bool) {
	for _, feature := range node.Status.DeclaredFeatures {
		c.properties.Put(DeclaresFeature(feature), node.ID, add)
	}
}

func (c *Cluster) touchAll(id nodeset.ID) {
	for _, journal := range c.journals() {
		journal.touch(id)
	}
}
