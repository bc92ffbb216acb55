package engine

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/engine/internal/cluster"
	"github.com/berth-sched/berth/engine/internal/object"
)

const maxLabelKeys = 200

// NodeMap says how full every node is.
type NodeMap struct {
	// Rooms are those of the whole cluster: CPU, memory, pods, devices, then storage.
	Rooms []Room
	// Groups are ordered by value, and end with the nodes that lack the label.
	Groups []NodeGroup
	// LabelKeys are the ones that most nodes have, sorted.
	LabelKeys []string
}

// NodeGroup is the nodes that have one value of a label, by name.
type NodeGroup struct {
	Value      string
	Unlabelled bool
	Room       Room
	Nodes      []MappedNode
}

// MappedNode is how full a node is in one resource.
type MappedNode struct {
	Name        string
	Total, Used int64
	Cordoned    bool
	// Tainted says that it has a NoSchedule or NoExecute taint, other than that of a cordon.
	Tainted bool
}

// MapNodes groups the nodes by a label, and measures them in a resource. It visits every node and volume.
func (in Inspector) MapNodes(ctx context.Context, groupBy string, resource Resource) (NodeMap, error) {
	in.engine.mu.RLock()
	defer in.engine.mu.RUnlock()
	meter, err := newMeter(ctx, in.engine.cluster)
	if err != nil {
		return NodeMap{}, err
	}
	whole := rooms{}
	labelled := map[string]*NodeGroup{}
	unlabelled := &NodeGroup{Unlabelled: true, Room: Room{Resource: resource}}
	for _, node := range nodesByName(in.engine.cluster) {
		if err := ctx.Err(); err != nil {
			return NodeMap{}, err
		}
		group := unlabelled
		if value, has := node.Labels[groupBy]; has {
			if labelled[value] == nil {
				labelled[value] = &NodeGroup{Value: value, Room: Room{Resource: resource}}
			}
			group = labelled[value]
		}
		measured := meter.measure(node)
		whole.add(measured)
		group.add(measured)
	}

	result := NodeMap{Rooms: whole.list(), LabelKeys: commonLabelKeys(in.engine.cluster)}
	for _, value := range slices.Sorted(maps.Keys(labelled)) {
		result.Groups = append(result.Groups, *labelled[value])
	}
	if len(unlabelled.Nodes) > 0 {
		result.Groups = append(result.Groups, *unlabelled)
	}
	return result, nil
}

func (g *NodeGroup) add(node measuredNode) {
	u := usageOf(node.usages, g.Room.Resource)
	g.Room.add(node, u)
	g.Nodes = append(g.Nodes, MappedNode{
		Name: node.Name, Total: u.total, Used: u.used, Cordoned: node.Spec.Unschedulable, Tainted: node.tainted,
	})
}

func nodesByName(c *cluster.Cluster) []*cluster.Node {
	nodes := make([]*cluster.Node, 0, c.Nodes().Len())
	for id := range c.Nodes().All() {
		nodes = append(nodes, c.Node(id))
	}
	slices.SortFunc(nodes, func(a, b *cluster.Node) int { return cmp.Compare(a.Name, b.Name) })
	return nodes
}

func commonLabelKeys(c *cluster.Cluster) []string {
	counts := map[string]int{}
	for key := range c.NodeLabels() {
		counts[key] = c.WithLabelKey(key).Len()
	}
	keys := slices.SortedFunc(maps.Keys(counts), func(a, b string) int {
		return cmp.Or(counts[b]-counts[a], cmp.Compare(a, b))
	})
	keys = keys[:min(len(keys), maxLabelKeys)]
	slices.Sort(keys)
	return keys
}

// NodeDescription is a node with its pods.
type NodeDescription struct {
	// Node is trimmed, and must not be changed.
	Node  *corev1.Node
	Rooms []Room
	// Pods are those that are bound or assumed, by namespace and name.
	Pods []NodePod
}

// NodePod is a pod that holds room on a node.
type NodePod struct {
	Key Key
	// ControllerKind and ControllerName are empty for a pod without one.
	ControllerKind, ControllerName string
	Priority                       int32
	Terminating                    bool
	Requests                       map[Resource]int64
}

// DescribeNode returns the named node with its pods. It visits every volume.
func (in Inspector) DescribeNode(ctx context.Context, name string) (NodeDescription, error) {
	in.engine.mu.RLock()
	defer in.engine.mu.RUnlock()
	node := in.engine.cluster.NodeNamed(name)
	if node == nil {
		return NodeDescription{}, fmt.Errorf("node %q: %w", name, ErrNotFound)
	}
	meter, err := newMeter(ctx, in.engine.cluster)
	if err != nil {
		return NodeDescription{}, err
	}
	own := rooms{}
	own.add(meter.measure(node))
	description := NodeDescription{Node: node.Node, Rooms: own.list()}
	for _, pod := range node.Pods {
		description.Pods = append(description.Pods, describePod(pod))
	}
	slices.SortFunc(description.Pods, func(a, b NodePod) int {
		return cmp.Or(cmp.Compare(a.Key.Namespace, b.Key.Namespace), cmp.Compare(a.Key.Name, b.Key.Name))
	})
	return description, nil
}

func describePod(pod *object.Pod) NodePod {
	described := NodePod{
		Key:            pod.Key,
		ControllerKind: pod.Owner().Kind,
		ControllerName: pod.Owner().Name,
		Priority:       pod.Priority,
		Terminating:    pod.Terminating,
		Requests:       map[Resource]int64{},
	}
	for _, amount := range pod.Usage {
		described.Requests[Resource(amount.Name)] = amount.Value
	}
	return described
}
