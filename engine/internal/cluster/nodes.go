package cluster

import (
	"hash/fnv"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/berth-sched/berth/engine/internal/nodeset"
)

// Node is a node that exists, with the pods placed or assumed on it.
type Node struct {
	*corev1.Node
	ID   nodeset.ID
	Pods []*Pod
	// Segments are the free volumes and pools that the node reaches.
	Segments []*TopologySegment
}

// Trait is a fact about a node other than a label or taint.
type Trait struct {
	kind traitKind
	name string
}

type traitKind uint8

const (
	cordoned traitKind = iota
	declaresFeature
	hasCSINode
	hasDriver
	limitsDriver
	migratedPlugin
)

// Cordoned marks nodes with spec.unschedulable.
func Cordoned() Trait { return Trait{kind: cordoned} }

// DeclaresFeature marks nodes that list feature in status.declaredFeatures.
func DeclaresFeature(feature string) Trait { return Trait{declaresFeature, feature} }

// Taint identifies a taint.
type Taint struct {
	Key, Value string
	Effect     corev1.TaintEffect
}

// Image is a container image that some nodes hold.
type Image struct {
	Nodes nodeset.Posting
	sizes map[int64]int // how many nodes report each size
}

// Size is the largest size that any node reports.
func (i *Image) Size() int64 {
	var largest int64
	for size := range i.sizes {
		largest = max(largest, size)
	}
	return largest
}

type nodeIndex struct {
	nodes       []*Node // by id; nil where the id is free
	nodesByName map[string]*Node
	freeIDs     []nodeset.ID
	present     nodeset.Set
	nameHashes  []uint64

	labelKeys   nodeset.Postings[string]
	labelValues map[string]nodeset.Postings[string]
	taints      nodeset.Postings[Taint]
	traits      nodeset.Postings[Trait]
	images      map[string]*Image
	resources   nodeset.Columns[corev1.ResourceName, Load]
}

func newNodeIndex() nodeIndex {
	return nodeIndex{
		nodesByName: map[string]*Node{},
		labelKeys:   nodeset.Postings[string]{},
		labelValues: map[string]nodeset.Postings[string]{},
		taints:      nodeset.Postings[Taint]{},
		traits:      nodeset.Postings[Trait]{},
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

// NameHashes is a column of Hash of each node's name.
func (c *Cluster) NameHashes() []uint64 { return c.nameHashes }

// Labelled returns the nodes that have the label key with value.
func (c *Cluster) Labelled(key, value string) *nodeset.Posting { return c.labelValues[key][value] }

// WithLabelKey returns the nodes that have the label key.
func (c *Cluster) WithLabelKey(key string) *nodeset.Posting { return c.labelKeys[key] }

// WithTrait returns the nodes that have trait.
func (c *Cluster) WithTrait(trait Trait) *nodeset.Posting { return c.traits[trait] }

// Taints maps each taint to the nodes that carry it.
func (c *Cluster) Taints() nodeset.Postings[Taint] { return c.taints }

// Image returns the named image, or nil if no node holds it.
func (c *Cluster) Image(name string) *Image { return c.images[name] }

// Hash is a hash that is the same in every process.
func Hash(text string) uint64 {
	h := fnv.New64a()
	_, _ = h.Write([]byte(text))
	return h.Sum64()
}

// grow makes room for more nodes in every column.
func (c *Cluster) grow() {
	before := len(c.nodes)
	capacity := before + 64*(1+before/1024)
	for id := capacity - 1; id >= before; id-- {
		c.freeIDs = append(c.freeIDs, nodeset.ID(id))
	}
	c.nodes, c.nameHashes = extend(c.nodes, capacity), extend(c.nameHashes, capacity)
	c.present, c.lowestPriority = extend(c.present, capacity/64), extend(c.lowestPriority, capacity)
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
	{func(a, b *corev1.Node) bool { return maps.Equal(a.Labels, b.Labels) }, (*Cluster).indexLabels},
	{func(a, b *corev1.Node) bool { return equality.Semantic.DeepEqual(a.Spec, b.Spec) }, (*Cluster).indexSpec},
	{func(a, b *corev1.Node) bool {
		return equality.Semantic.DeepEqual(a.Status.Allocatable, b.Status.Allocatable)
	}, (*Cluster).indexAllocatable},
	{func(a, b *corev1.Node) bool {
		return slices.EqualFunc(a.Status.Images, b.Status.Images, func(x, y corev1.ContainerImage) bool {
			return x.SizeBytes == y.SizeBytes && slices.Equal(x.Names, y.Names)
		})
	}, (*Cluster).indexImages},
	{func(a, b *corev1.Node) bool {
		return slices.Equal(a.Status.DeclaredFeatures, b.Status.DeclaredFeatures)
	}, (*Cluster).indexFeatures},
}

func (c *Cluster) addNode(object *corev1.Node) {
	if len(c.freeIDs) == 0 {
		c.grow()
	}
	last := len(c.freeIDs) - 1
	node := &Node{Node: object, ID: c.freeIDs[last]}
	c.freeIDs = c.freeIDs[:last]
	c.nodes[node.ID], c.nodesByName[node.Name], c.nameHashes[node.ID] = node, node, Hash(node.Name)
	c.indexNode(node, true)

	for _, pod := range c.stranded[node.Name] {
		c.place(pod)
	}
	delete(c.stranded, node.Name)
}

func (c *Cluster) removeNode(node *Node) {
	pods := slices.Clone(node.Pods)
	for _, pod := range pods {
		c.unplace(pod)
	}
	if len(pods) > 0 {
		c.stranded[node.Name] = pods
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
	for key, value := range node.Labels {
		if c.labelValues[key] == nil {
			c.labelValues[key] = nodeset.Postings[string]{}
		}
		c.labelKeys.Put(key, node.ID, add)
		c.labelValues[key].Put(value, node.ID, add)
		if len(c.labelValues[key]) == 0 {
			delete(c.labelValues, key)
		}
	}
	if add {
		c.joinSegments(node)
	} else {
		c.leaveSegments(node)
	}
	c.touchAll(node.ID)
}

func (c *Cluster) indexSpec(node *Node, add bool) {
	c.traits.Put(Cordoned(), node.ID, add && node.Spec.Unschedulable)
	for _, taint := range node.Spec.Taints {
		c.taints.Put(Taint{taint.Key, taint.Value, taint.Effect}, node.ID, add)
	}
}

func (c *Cluster) indexFeatures(node *Node, add bool) {
	for _, feature := range node.Status.DeclaredFeatures {
		c.traits.Put(DeclaresFeature(feature), node.ID, add)
	}
}

func (c *Cluster) indexImages(node *Node, add bool) {
	for _, held := range node.Status.Images {
		for _, name := range held.Names {
			image := c.images[name]
			if image == nil {
				image = &Image{sizes: map[int64]int{}}
				c.images[name] = image
			}
			if add {
				image.Nodes.Add(node.ID)
			} else {
				image.Nodes.Remove(node.ID)
			}
			if count(image.sizes, held.SizeBytes, add); len(image.sizes) == 0 {
				delete(c.images, name)
			}
		}
	}
}

func (c *Cluster) touchAll(id nodeset.ID) {
	for _, journal := range c.journals() {
		journal.touch(id)
	}
}

// count keeps a reference count, and no entry for zero.
func count[K comparable](counts map[K]int, key K, add bool) {
	if counts[key] += int(sign(add)); counts[key] == 0 {
		delete(counts, key)
	}
}

func sign(add bool) int32 {
	if add {
		return 1
	}
	return -1
}

// Names returns the names of the nodes in set, sorted.
func (c *Cluster) Names(set nodeset.Set) []string {
	order := Derive(c, nameOrderKey{}, c.LabelChanges.now, func() *nameOrder { return &nameOrder{cluster: c} })
	names := make([]string, 0, set.Len())
	for _, node := range order.nodes {
		if set.Has(node.id) {
			names = append(names, node.name)
		}
	}
	return names
}

type nameOrderKey struct{}

type nameOrder struct {
	cluster *Cluster
	nodes   []namedID
}

type namedID struct {
	name string
	id   nodeset.ID
}

func (o *nameOrder) CatchUp(Revision) {
	o.nodes = o.nodes[:0]
	for id := range o.cluster.present.All() {
		o.nodes = append(o.nodes, namedID{o.cluster.nodes[id].Name, id})
	}
	slices.SortFunc(o.nodes, func(a, b namedID) int { return strings.Compare(a.name, b.name) })
}

func (o *nameOrder) Bytes() int { return 24 * cap(o.nodes) }

func extend[S ~[]T, T any](column S, size int) S {
	return append(column, make(S, size-len(column))...)
}
