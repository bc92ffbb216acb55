package engine

import (
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/engine/internal/cluster"
)

// maxRooms is far above the resources of a real cluster. A node may name any number.
const maxRooms = 32

// Room is what some nodes have of one resource.
type Room struct {
	Resource    Resource
	Total, Used int64
	// Free is the sum of what each node has left. An overcommitted node has none.
	Free int64
	// Largest is the most that one pod without tolerations could still get.
	Largest LargestPod
	// LargestTolerating is the same for a pod that tolerates every taint.
	LargestTolerating LargestPod

	nodes int
}

// LargestPod is the room on one node that is not cordoned, and has a pod slot, CPU and memory left.
// It goes by requests alone, and holds no room for nominated pods. The zero value is no room.
type LargestPod struct {
	Node   string
	Amount int64
	// CPU and Memory are what else the pod could request there.
	CPU, Memory int64
}

func (p LargestPod) isLarger(other LargestPod) bool {
	order := cmp.Or(cmp.Compare(p.Amount, other.Amount), cmp.Compare(p.CPU, other.CPU), cmp.Compare(p.Memory, other.Memory))
	return order > 0
}

// measuredNode is a node with what decides whether it could take one more pod.
type measuredNode struct {
	*cluster.Node
	usages              []usage
	freeCPU, freeMemory int64
	tainted, takesPods  bool
}

func (m *meter) measure(node *cluster.Node) measuredNode {
	n := measuredNode{Node: node, usages: m.usages(node)}
	n.freeCPU = usageOf(n.usages, corev1.ResourceCPU).free()
	n.freeMemory = usageOf(n.usages, corev1.ResourceMemory).free()
	freeSlots := usageOf(n.usages, corev1.ResourcePods).free()
	n.takesPods = !node.Spec.Unschedulable && min(n.freeCPU, n.freeMemory, freeSlots) > 0
	n.tainted = slices.ContainsFunc(node.Spec.Taints, func(taint corev1.Taint) bool {
		isCordon := node.Spec.Unschedulable && taint.Key == corev1.TaintNodeUnschedulable
		return !isCordon && taint.Effect != corev1.TaintEffectPreferNoSchedule
	})
	return n
}

// add counts a node's usage of the room's resource. Of equal nodes, the first is named.
func (r *Room) add(node measuredNode, u usage) {
	r.nodes++
	r.Total = plus(r.Total, u.total)
	r.Used = plus(r.Used, u.used)
	r.Free = plus(r.Free, u.free())
	if !node.takesPods || u.largest <= 0 || r.Resource.Type() == PodsResource {
		return
	}
	pod := LargestPod{Node: node.Name, Amount: u.largest, CPU: node.freeCPU, Memory: node.freeMemory}
	if pod.isLarger(r.LargestTolerating) {
		r.LargestTolerating = pod
	}
	if !node.tainted && pod.isLarger(r.Largest) {
		r.Largest = pod
	}
}

// rooms adds up every resource of some nodes.
type rooms map[Resource]*Room

func (r rooms) add(node measuredNode) {
	for _, u := range node.usages {
		if r[u.resource] == nil {
			r[u.resource] = &Room{Resource: u.resource}
		}
		r[u.resource].add(node, u)
	}
}

// list returns the most widespread, in the order of their types.
func (r rooms) list() []Room {
	// CPU, memory and pods are always kept.
	priority := func(room *Room) int { return int(min(room.Resource.rank(), DeviceResource)) }
	kept := slices.SortedFunc(maps.Values(r), func(a, b *Room) int {
		return cmp.Or(priority(a)-priority(b), b.nodes-a.nodes, compareResources(a.Resource, b.Resource))
	})
	var list []Room
	for _, room := range kept[:min(len(kept), maxRooms)] {
		list = append(list, *room)
	}
	slices.SortFunc(list, func(a, b Room) int { return compareResources(a.Resource, b.Resource) })
	return list
}
