package cluster

import (
	"math"
	"slices"

	"github.com/berth-sched/berth/engine/internal/nodeset"
)

// podSet holds placed pods with their nodes.
type podSet map[*Pod]nodeset.ID

type label struct{ key, value string }

// podIndex indexes the pods that are bound or assumed on nodes that exist.
type podIndex struct {
	// stranded holds pods by the name of a node that does not exist. As in
	// kube-scheduler, they count for nothing until it does.
	stranded map[string][]*Pod

	podsByNamespace map[string]podSet
	podsByLabel     map[label]podSet
	podsByPVC       map[Key]podSet
	moves           podLog
	lowestPriority  []int32 // valid for nodes with pods

	ports      nodeset.Counters[Port] // on whatever address
	hostPorts  nodeset.Counters[HostPort]
	diskLocks  nodeset.Counters[DiskLock]
	heldTerms  map[termKey]*HeldTerm
	termsByPod selectorIndex[*HeldTerm]
}

func newPodIndex() podIndex {
	return podIndex{
		stranded:        map[string][]*Pod{},
		podsByNamespace: map[string]podSet{},
		podsByLabel:     map[label]podSet{},
		podsByPVC:       map[Key]podSet{},
		ports:           nodeset.Counters[Port]{},
		hostPorts:       nodeset.Counters[HostPort]{},
		diskLocks:       nodeset.Counters[DiskLock]{},
		heldTerms:       map[termKey]*HeldTerm{},
		termsByPod:      newSelectorIndex[*HeldTerm](),
	}
}

// PodsOn returns the pods bound to or assumed on the named node, even if it is gone.
func (c *Cluster) PodsOn(name string) []*Pod {
	if node := c.nodesByName[name]; node != nil {
		return node.Pods
	}
	return c.stranded[name]
}

// PVCUsers returns the placed pods that mount a claim, with their nodes.
func (c *Cluster) PVCUsers(claim Key) map[*Pod]nodeset.ID { return c.podsByPVC[claim] }

// PortUsers returns the nodes where port is open on any address.
func (c *Cluster) PortUsers(port Port) []nodeset.ID { return c.ports[port].IDs() }

// HostPortUsers returns the nodes where exactly this address and port is open.
func (c *Cluster) HostPortUsers(port HostPort) []nodeset.ID { return c.hostPorts[port].IDs() }

// LockHolders returns the nodes where a pod holds exactly this lock.
func (c *Cluster) LockHolders(lock DiskLock) []nodeset.ID { return c.diskLocks[lock].IDs() }

// HasPodBelow reports whether any node in set holds a pod of lower priority.
func (c *Cluster) HasPodBelow(set nodeset.Set, priority int32) bool {
	for id := range set.All() {
		if c.lowestPriority[id] < priority && len(c.nodes[id].Pods) > 0 {
			return true
		}
	}
	return false
}

func (c *Cluster) setPod(was, now *Pod) {
	if was == now {
		return
	}
	if was != nil {
		if was.NodeName != "" {
			c.unplace(was)
		}
		if now == nil || now.UID != was.UID {
			c.settle(was.UID)
		}
	}
	switch {
	case now == nil:
	case now.NodeName != "":
		c.settle(now.UID)
		c.place(now)
	default:
		c.refreshNominee(now.Key, now.UID)
	}
}

func (c *Cluster) place(pod *Pod) {
	node := c.nodesByName[pod.NodeName]
	if node == nil {
		c.stranded[pod.NodeName] = append(c.stranded[pod.NodeName], pod)
		return
	}
	if len(node.Pods) == 0 || pod.Priority < c.lowestPriority[node.ID] {
		c.lowestPriority[node.ID] = pod.Priority
	}
	node.Pods = append(node.Pods, pod)
	c.indexPod(node, pod, true)
}

func (c *Cluster) unplace(pod *Pod) {
	node := c.nodesByName[pod.NodeName]
	if node == nil {
		link(c.stranded, pod.NodeName, pod, false)
		return
	}
	node.Pods = without(node.Pods, pod)
	c.lowestPriority[node.ID] = math.MaxInt32
	for _, other := range node.Pods {
		c.lowestPriority[node.ID] = min(c.lowestPriority[node.ID], other.Priority)
	}
	c.indexPod(node, pod, false)
}

func (c *Cluster) indexPod(node *Node, pod *Pod, add bool) {
	c.indexUsage(node, pod, add)
	c.moves.record(pod, node.ID, sign(add))
	file(c.podsByNamespace, pod.Namespace, pod, node.ID, add)
	for key, value := range pod.Labels {
		file(c.podsByLabel, label{key, value}, pod, node.ID, add)
	}
	for _, port := range pod.Ports {
		c.ports.Add(port.Port, node.ID, sign(add))
		c.hostPorts.Add(port, node.ID, sign(add))
	}
	for _, term := range pod.Terms {
		c.indexTerm(term, node.ID, add)
	}
	for _, use := range pod.PVCs {
		file(c.podsByPVC, use.Key, pod, node.ID, add)
	}
	for _, disk := range pod.InlineDisks {
		for _, lock := range disk.Locks {
			c.diskLocks.Add(lock, node.ID, sign(add))
		}
	}
	if pod.HasVolumes() {
		c.diskChanges.touch(node.ID)
	}
}

// file puts pod into the set under key or takes it out, and keeps no empty set.
func file[K comparable](sets map[K]podSet, key K, pod *Pod, node nodeset.ID, add bool) {
	set := sets[key]
	switch {
	case !add:
		if delete(set, pod); len(set) == 0 {
			delete(sets, key)
		}
	case set == nil:
		sets[key] = podSet{pod: node}
	default:
		set[pod] = node
	}
}

// link is file for short lists.
func link[K, T comparable](lists map[K][]T, key K, item T, add bool) {
	if add {
		lists[key] = append(lists[key], item)
	} else if lists[key] = without(lists[key], item); len(lists[key]) == 0 {
		delete(lists, key)
	}
}

func without[T comparable](list []T, item T) []T {
	if at := slices.Index(list, item); at >= 0 {
		return slices.Delete(list, at, at+1)
	}
	return list
}
